//! The controls of a form, and the services' messages about them.

use askama::Template;
use askama::filters::HtmlSafe;
use jiff::Timestamp;
use rowonce_api::invalid;
use rowonce_transport::Result;
use rowonce_wire::Status;

use super::link::Pairs;
use super::text;

#[derive(Default, Template)]
#[template(path = "widgets/field.html")]
pub(super) struct Field {
    /// The path of what it sets in a request, which is what a service's messages begin with.
    pub(super) name: String,
    pub(super) label: String,
    pub(super) hint: String,
    pub(super) control: Control,
    pub(super) value: String,
    pub(super) placeholder: String,
    pub(super) is_required: bool,
    pub(super) is_fixed: bool,
    pub(super) error: String,
}

#[derive(Default, PartialEq)]
pub(super) enum Control {
    #[default]
    Text,
    /// Its value never goes into a page.
    Secret,
    Lines,
    /// Each value, and its label.
    Select(Vec<(String, String)>),
    Checkbox,
    Time,
}

impl HtmlSafe for Field {}

impl Field {
    pub(super) fn new(name: &str, label: &str, hint: &str, value: &str) -> Self {
        let [name, label, hint, value] = [name, label, hint, value].map(String::from);
        Self { name, label, hint, value, ..Self::default() }
    }

    pub(super) fn time(name: &str, label: &str, hint: &str, seconds: Option<i64>) -> Self {
        let value = seconds.map(text::instant).unwrap_or_default().replace(' ', "T");
        Self { control: Control::Time, ..Self::new(name, label, hint, &value) }
    }

    /// Shows what was sent in it.
    pub(super) fn fill(&mut self, form: &Pairs) {
        if self.control != Control::Secret {
            self.value = form.get(&self.name).into();
        }
    }

    /// A stored value stays on offer, even if the source no longer allows it.
    fn options(&self) -> Vec<(&str, &str, bool)> {
        let Control::Select(known) = &self.control else { return Vec::new() };
        let known =
            known.iter().map(|(value, label)| (&value[..], &label[..], *value == self.value));
        let mut options: Vec<_> = known.filter(|it| it.2 || !self.is_fixed).collect();
        if options.iter().all(|it| !it.2) {
            options.push((&self.value, &self.value, true));
        }
        options
    }

    fn input_type(&self) -> &'static str {
        match self.control {
            Control::Secret => "password",
            Control::Time => "datetime-local",
            _ => "text",
        }
    }
}

/// What was sent in a [`Control::Time`], which is in UTC.
pub(super) fn posted_time(form: &Pairs, name: &str) -> Result<Option<prost_types::Timestamp>> {
    let Some(text) = Some(form.get(name).trim()).filter(|text| !text.is_empty()) else {
        return Ok(None);
    };
    let time = format!("{text}Z").parse::<Timestamp>();
    let time = time.map_err(|_| invalid(format_args!("{name} must be like 2026-01-05T15:30")))?;
    Ok(Some(prost_types::Timestamp { seconds: time.as_second(), nanos: 0 }))
}

/// Shows a refusal at the fields that it is about, under their labels. False if it names none.
pub(super) fn blame(fields: &mut [&mut Field], refusal: &Status) -> bool {
    let messages: Vec<_> = match refusal.message.split_once(" are required") {
        Some((names, _)) => names.split(", ").map(|name| format!("{name} is required")).collect(),
        None => vec![refusal.message.clone()],
    };
    let mut is_placed = false;
    for message in messages {
        let (name, rest) = message.split_at(message.find([' ', ':']).unwrap_or(0));
        if let Some(field) = fields.iter_mut().find(|field| field.name == name) {
            field.error = text::sentence(match rest.strip_prefix(": ") {
                Some(whole) => whole.into(),
                None if rest.starts_with(" \"") => rest.trim_start().into(),
                None => format!("“{}”{}", field.label, rest.replace(" start_time", " the start")),
            });
            is_placed = true;
        }
    }
    is_placed
}

#[cfg(test)]
mod tests {
    use super::*;

    fn errors(message: &str) -> Option<[String; 2]> {
        let [mut a, mut ab] = [("params.a", "A"), ("params.a.b", "B")]
            .map(|(name, label)| Field::new(name, label, "", ""));
        blame(&mut [&mut a, &mut ab], &invalid(message)).then_some([a.error, ab.error])
    }

    #[test]
    fn a_refusal_goes_to_the_fields_that_it_begins_with() {
        assert_eq!(errors("params.a.b must be 1").unwrap(), ["", "“B” must be 1."]);
        assert_eq!(errors("params.a: it is odd").unwrap(), ["It is odd.", ""]);
        assert_eq!(
            errors("params.a, params.a.b are required for s").unwrap(),
            ["“A” is required.", "“B” is required."]
        );
        assert_eq!(errors("params: params.a is odd"), None);
    }
}
