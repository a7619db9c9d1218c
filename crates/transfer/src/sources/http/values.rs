//! A config's parameters, as the text that templates get.

use jiff::Timestamp;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use rowonce_schedule::{Placeholder, Template};
use rowonce_wire::transfer::DataSourceParameter;

use crate::source::Params;

/// Nothing that is left has a meaning anywhere in a URL.
const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');
/// A time's format is the operator's, who may mean these.
const RESERVED_IN_TIMES: &AsciiSet = &RESERVED.remove(b'/').remove(b':');

pub(super) struct Values {
    run_time: Timestamp,
    values: Vec<Value>,
}

struct Value {
    id: String,
    /// One text, or those of a list.
    texts: Vec<String>,
    is_secret: bool,
}

impl Values {
    pub(super) fn new(
        declared: &[DataSourceParameter],
        secrets: &[String],
        params: &Params,
        run_time: Timestamp,
    ) -> Self {
        let value = |parameter: &DataSourceParameter| {
            let id = parameter.param_id.clone();
            let texts = params.texts(parameter, false).unwrap_or_default();
            Value { is_secret: secrets.contains(&id), id, texts }
        };
        Self { run_time, values: declared.iter().map(value).collect() }
    }

    /// With each value as it is, and commas in a list.
    pub(super) fn plain(&self, template: &Template) -> String {
        self.fill(template, |time| time.into(), |value| value.texts.join(","))
    }

    /// With each value escaped. If it is to be shown, a secret is left out.
    pub(super) fn in_url(&self, template: &Template, is_shown: bool) -> String {
        let time = |time: &str| utf8_percent_encode(time, RESERVED_IN_TIMES).to_string();
        self.fill(template, time, |value| match is_shown && value.is_secret {
            true => "***".into(),
            false => Vec::from_iter(value.texts.iter().map(|text| escape(text))).join(","),
        })
    }

    /// With `_` for what a table's name may not have, so that no value can name another place.
    pub(super) fn in_name(&self, template: &Template) -> String {
        let is_foreign = |char: char| !char.is_alphanumeric() && char != '-';
        self.fill(template, |time| time.into(), |it| it.texts.join("_").replace(is_foreign, "_"))
    }

    /// The parameters that hold nothing but dots, which a URL takes for steps through folders.
    pub(super) fn dotted(&self) -> impl Iterator<Item = &str> {
        let is_dotted = |value: &&Value| matches!(&value.texts.join(",")[..], "." | "..");
        self.values.iter().filter(is_dotted).map(|value| value.id.as_str())
    }

    /// The parameters that hold a line break or the like.
    pub(super) fn with_controls(&self) -> impl Iterator<Item = &str> {
        let has_control = |it: &&Value| it.texts.iter().any(|text| text.contains(char::is_control));
        self.values.iter().filter(has_control).map(|value| value.id.as_str())
    }

    pub(super) fn secrets(&self) -> Vec<String> {
        self.values.iter().filter(|it| it.is_secret).flat_map(|it| it.texts.clone()).collect()
    }

    fn fill(
        &self,
        template: &Template,
        time: impl Fn(&str) -> String,
        variable: impl Fn(&Value) -> String,
    ) -> String {
        template.render_with(self.run_time, |placeholder| match placeholder {
            Placeholder::Time(text) => time(text),
            Placeholder::Variable(id) => {
                self.values.iter().find(|value| value.id == id).map(&variable).unwrap_or_default()
            }
        })
    }
}

pub(super) fn escape(text: &str) -> String {
    utf8_percent_encode(text, RESERVED).to_string()
}
