//! The TOML file as an operator writes it.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::Deserialize;
use toml::Spanned;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct File {
    pub(super) version: Option<u32>,
    #[serde(default, alias = "sources")]
    pub(super) source: Vec<Spanned<Declared>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Declared {
    #[serde(alias = "data_source_id")]
    pub(super) id: String,
    #[serde(default)]
    pub(super) display_name: String,
    #[serde(default)]
    pub(super) description: String,
    #[serde(default)]
    pub(super) help_url: String,

    pub(super) url: String,
    #[serde(default)]
    pub(super) headers: BTreeMap<String, String>,
    pub(super) oauth: Option<Oauth>,
    #[serde(default, alias = "parameters")]
    pub(super) parameter: Vec<Parameter>,

    pub(super) table: Option<String>,
    pub(super) schema: Option<String>,
    pub(super) partition_field: Option<String>,
    #[serde(alias = "format")]
    pub(super) file_format: Option<String>,
    pub(super) field_delimiter: Option<char>,
    pub(super) skip_leading_rows: Option<u64>,
    #[serde(default)]
    pub(super) max_bad_records: u64,
    #[serde(default)]
    pub(super) ignore_unknown_values: bool,

    pub(super) default_schedule: Option<String>,
    pub(super) supports_custom_schedule: Option<bool>,
    pub(super) minimum_schedule_interval: Option<String>,
    #[serde(default)]
    pub(super) manual_runs_disabled: bool,
    pub(super) update_deadline_seconds: Option<i32>,
    pub(super) data_refresh_type: Option<String>,
    pub(super) default_data_refresh_window_days: Option<i32>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Parameter {
    #[serde(alias = "param_id")]
    pub(super) id: String,
    pub(super) r#type: Option<String>,
    #[serde(default)]
    pub(super) display_name: String,
    #[serde(default)]
    pub(super) description: String,
    #[serde(default)]
    pub(super) required: bool,
    #[serde(default)]
    pub(super) validation_regex: String,
    #[serde(default)]
    pub(super) allowed_values: Vec<String>,
    pub(super) min_value: Option<f64>,
    pub(super) max_value: Option<f64>,
    #[serde(default)]
    pub(super) validation_description: String,
    #[serde(default)]
    pub(super) validation_help_url: String,
    #[serde(default)]
    pub(super) immutable: bool,
    #[serde(default)]
    pub(super) deprecated: bool,
    #[serde(default)]
    pub(super) secret: bool,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Oauth {
    pub(super) authorization_type: Option<String>,
    pub(super) client_id: String,
    /// Any value, since the parser's complaint about one of another type would quote it.
    pub(super) client_secret: Option<toml::Value>,
    pub(super) client_secret_file: Option<PathBuf>,
    pub(super) client_authentication: Option<String>,
    #[serde(default)]
    pub(super) scopes: Vec<String>,
    pub(super) token_url: String,
    pub(super) userinfo_url: Option<String>,
    pub(super) redirect_uri: Option<String>,
}

/// What a word stands for, in any letter case. An error names the key and the choices.
pub(super) fn choose<T: Copy>(
    key: &str,
    word: Option<&str>,
    choices: &[(&str, T)],
) -> Result<Option<T>, String> {
    let Some(word) = word else { return Ok(None) };
    let chosen = choices.iter().find(|(name, _)| name.eq_ignore_ascii_case(word));
    chosen.map(|&(_, value)| Some(value)).ok_or_else(|| {
        let names: Vec<_> = choices.iter().map(|&(name, _)| name).collect();
        format!("{key} is {word:?}; write one of {}", names.join(", "))
    })
}
