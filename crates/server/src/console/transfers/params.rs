//! A data source's parameters as fields, and their values as text and back.

use prost_types::value::Kind;
use prost_types::{ListValue, Value};
use rowonce_api::invalid;
use rowonce_transfer::source::Rules;
use rowonce_transport::Result;
use rowonce_wire::transfer::DataSourceParameter;
use rowonce_wire::transfer::data_source_parameter::Type;

use crate::console::field::{Control, Field};

/// Stands for the empty string, since a blank field leaves its parameter out.
const EMPTY: &str = "\"\"";

/// One parameter of the config that a form makes or changes.
pub(super) struct Param<'a> {
    pub(super) metadata: &'a DataSourceParameter,
    pub(super) rules: &'a Rules,
    pub(super) stored: Option<&'a Value>,
    pub(super) is_edit: bool,
}

impl Param<'_> {
    pub(super) fn name(&self) -> String {
        format!("params.{}", self.metadata.param_id)
    }

    pub(super) fn is_secret(&self) -> bool {
        self.rules.secrets.contains(&self.metadata.param_id)
    }

    pub(super) fn field(&self) -> Field {
        let (it, value) = (self.metadata, self.stored.map(text).unwrap_or_default());
        let is_kept = self.is_edit && self.is_secret();
        Field {
            control: self.control(&value),
            placeholder: if is_kept { "Unchanged" } else { "" }.into(),
            is_required: it.required && !is_kept,
            is_fixed: it.immutable && self.is_edit,
            ..Field::new(&self.name(), &it.display_name, &self.hint(), &value)
        }
    }

    /// The value for what was typed. One that was left alone stays exactly as it is stored.
    pub(super) fn value(&self, typed: &str) -> Result<Option<Value>> {
        let typed = typed.replace("\r\n", "\n");
        if self.stored.is_some_and(|stored| text(stored) == typed) {
            return Ok(self.stored.cloned());
        }
        Ok(match self.metadata.r#type() {
            _ if typed.is_empty() => None,
            Type::Boolean if typed == "true" || typed == "false" => {
                Some(Kind::BoolValue(typed == "true").into())
            }
            // The service reads numbers from strings, which lose no digits.
            Type::Integer | Type::Double => Some(string(typed.trim())),
            Type::List => {
                let lines = typed.lines().filter(|line| !line.is_empty());
                Some(list(lines.map(|line| self.element(line)).collect::<Result<_>>()?))
            }
            _ => Some(string(&typed)),
        })
    }

    fn may_nest(&self) -> bool {
        self.rules.nested_lists.contains(&self.metadata.param_id)
    }

    fn element(&self, line: &str) -> Result<Value> {
        if !(self.may_nest() && line.starts_with('[')) {
            return Ok(string(line));
        }
        let inner: Vec<String> = serde_json::from_str(line).map_err(|_| {
            invalid(format_args!(r#"{}: write a list on one line, like ["a", "b"]"#, self.name()))
        })?;
        Ok(list(inner.iter().map(|it| string(it)).collect()))
    }

    fn control(&self, value: &str) -> Control {
        let it = self.metadata;
        let select = |options: Vec<(&str, &str)>| {
            let blank = [("", if it.required { "Choose…" } else { "Default" })];
            let options = blank.into_iter().chain(options);
            Control::Select(options.map(|(value, label)| (value.into(), label.into())).collect())
        };
        match it.r#type() {
            _ if self.is_secret() => Control::Secret,
            Type::List => Control::Lines,
            // Not a checkbox, since some are true unless they are set.
            Type::Boolean => select(vec![("true", "Yes"), ("false", "No")]),
            _ if !it.allowed_values.is_empty() => {
                select(it.allowed_values.iter().map(|value| (&value[..], &value[..])).collect())
            }
            // A field of one line would lose the breaks, and no type says that there may be any.
            _ if value.contains('\n') || it.description.contains("PEM") => Control::Lines,
            _ => Control::Text,
        }
    }

    fn hint(&self) -> String {
        let it = self.metadata;
        let is_list = it.r#type() == Type::List;
        let rules = [
            Some(it.description.clone()),
            match (it.min_value, it.max_value) {
                (Some(least), Some(most)) => Some(format!("From {least} to {most}.")),
                (Some(least), None) => Some(format!("At least {least}.")),
                (None, most) => most.map(|most| format!("At most {most}.")),
            },
            is_list.then(|| "One on each line.".into()),
            self.may_nest().then(|| r#"A line may be a list, like ["a", "b"]."#.into()),
            (is_list && !it.allowed_values.is_empty())
                .then(|| format!("Choose from {}.", it.allowed_values.join(", "))),
            it.immutable.then(|| "It cannot be changed once it is saved.".into()),
            it.deprecated.then(|| "It is deprecated.".into()),
        ];
        rules.into_iter().flatten().collect::<Vec<_>>().join(" ").trim().into()
    }
}

/// A value as a field shows it.
pub(super) fn text(value: &Value) -> String {
    match &value.kind {
        Some(Kind::StringValue(text)) if text.is_empty() => EMPTY.into(),
        Some(Kind::StringValue(text)) => text.replace("\r\n", "\n"),
        Some(Kind::NumberValue(number)) => number.to_string(),
        Some(Kind::BoolValue(flag)) => flag.to_string(),
        Some(Kind::ListValue(list)) => list.values.iter().map(line).collect::<Vec<_>>().join("\n"),
        Some(Kind::NullValue(_) | Kind::StructValue(_)) | None => String::new(),
    }
}

fn line(element: &Value) -> String {
    match &element.kind {
        Some(Kind::ListValue(inner)) => {
            serde_json::Value::from_iter(inner.values.iter().map(text)).to_string()
        }
        _ => text(element),
    }
}

fn string(typed: &str) -> Value {
    Kind::StringValue(if typed == EMPTY { "" } else { typed }.into()).into()
}

fn list(values: Vec<Value>) -> Value {
    Kind::ListValue(ListValue { values }).into()
}

#[cfg(test)]
mod tests {
    use rowonce_transfer::source::parameter;

    use super::*;

    fn value(kind: Type, stored: Option<&Value>, typed: &str) -> Result<Option<Value>> {
        let rules = Rules { nested_lists: vec!["p".into()], ..Rules::default() };
        let metadata = parameter("p", kind, "P", "");
        Param { metadata: &metadata, rules: &rules, stored, is_edit: true }.value(typed)
    }

    #[test]
    fn a_blank_field_is_left_out_and_two_quotes_are_empty() {
        assert_eq!(value(Type::String, None, ""), Ok(None));
        let empty = Value::from(Kind::StringValue(String::new()));
        assert_eq!(value(Type::String, None, &text(&empty)), Ok(Some(empty)));
    }

    #[test]
    fn a_value_that_was_left_alone_keeps_its_type() {
        let five = Value::from(Kind::NumberValue(5.0));
        assert_eq!(value(Type::Integer, Some(&five), "5"), Ok(Some(five.clone())));
        assert_eq!(value(Type::Integer, Some(&five), " 6"), Ok(Some(string("6"))));
    }

    #[test]
    fn a_list_has_an_element_on_each_line() {
        let keys = list(vec![string("id"), list(vec![string("a"), string("b")])]);
        assert_eq!(value(Type::List, None, "id\r\n\r\n[\"a\", \"b\"]"), Ok(Some(keys.clone())));
        assert_eq!(value(Type::List, None, &text(&keys)), Ok(Some(keys)));
        assert!(value(Type::List, None, "[a").unwrap_err().message.starts_with("params.p: "));
    }
}
