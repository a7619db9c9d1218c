//! The schema that a load is given.

use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow};
use rowonce::Schema;
use rowonce_load::{MAX_TEXT_BYTES, read_text};
use serde_json::Value;

use crate::{Usage, output};

/// What tells a schema from records that happen to have a name and a type.
const KEYS_OF_A_COLUMN: [&str; 14] = [
    "collation",
    "dataPolicies",
    "defaultValueExpression",
    "description",
    "fields",
    "maxLength",
    "mode",
    "name",
    "policyTags",
    "precision",
    "rangeElementType",
    "roundingMode",
    "scale",
    "type",
];

/// Takes the schema out of `FILE SCHEMA`, which is how `bq load` is given one.
pub(super) fn take_last(files: &mut Vec<PathBuf>) -> Result<Option<Schema>> {
    let [_, last] = &files[..] else { return Ok(None) };
    let Some(name) = last.to_str() else { return Ok(None) };
    let schema = match last.metadata() {
        Ok(file) if file.is_file() && file.len() <= MAX_TEXT_BYTES => {
            let text = read_text(name).ok().filter(|text| describes_columns(text));
            text.and_then(|text| text.parse().ok()).inspect(|_| {
                output::note(format_args!(
                    "note: {name} is taken as the schema; to load it as rows, load it by itself"
                ));
            })
        }
        Err(_) if name.contains([':', ',']) && !name.contains(['/', '\\', '.', '*']) => {
            Some(read(name)?)
        }
        _ => None,
    };
    files.truncate(if schema.is_some() { 1 } else { 2 });
    Ok(schema)
}

pub(super) fn read(argument: &str) -> Result<Schema> {
    let is_json = argument.trim_start().starts_with(['[', '{']);
    let is_file = Path::new(argument).exists() || !is_json && argument.contains(['/', '.']);
    if !is_file {
        return Ok(argument.parse().map_err(|error| Usage(format!("--schema: {error}")))?);
    }
    let text = read_text(argument)
        .map_err(|error| anyhow!("cannot read the schema {argument}: {error}; check the file"))?;
    // What `show --json` prints holds one.
    let of_table = serde_json::from_str(&text)
        .ok()
        .and_then(|table: Value| table.get("schema").map(Value::to_string));
    of_table.unwrap_or(text).parse().map_err(|error| anyhow!("{argument}: {error}"))
}

fn describes_columns(text: &str) -> bool {
    let is_known = |key: &String| KEYS_OF_A_COLUMN.contains(&&**key);
    let is_column = |it: &Value| it.as_object().is_some_and(|it| it.keys().all(is_known));
    let Ok(json) = serde_json::from_str::<Value>(text) else { return false };
    json.get("fields").unwrap_or(&json).as_array().is_some_and(|all| all.iter().all(is_column))
}
