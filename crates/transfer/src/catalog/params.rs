//! Holds parameters to their metadata.

use rowonce_api::{Result, excerpt, invalid};
use rowonce_wire::Status;
use rowonce_wire::transfer::DataSourceParameter;
use rowonce_wire::transfer::data_source_parameter::Type;
use serde_json::Value;

use super::Entry;
use crate::source::Params;

impl Entry {
    /// An update keeps the secrets that it leaves out, since its caller cannot read them. But it
    /// cannot have them sent somewhere else.
    pub(crate) fn keep_secrets(&self, params: &mut Params, previous: &Params) -> Result<()> {
        let is_address = |it: &&DataSourceParameter| self.rules.addresses.contains(&it.param_id);
        let mut addresses = self.metadata.parameters.iter().filter(is_address);
        let moved = addresses.find(|it| meaning(it, params) != meaning(it, previous));
        for id in &self.rules.secrets {
            let Some(secret) = previous.get(id).filter(|_| !params.0.contains_key(id)) else {
                continue;
            };
            if let Some(address) = moved {
                return Err(invalid(format_args!(
                    "params.{id} must be given again, since params.{} changes where it is sent",
                    address.param_id
                )));
            }
            params.0.insert(id.clone(), secret.clone());
        }
        Ok(())
    }

    pub(crate) fn check_params(&self, params: &Params, previous: Option<&Params>) -> Result<()> {
        let (source, known) = (&self.metadata.data_source_id, &self.metadata.parameters);
        if let Some(id) = params.0.keys().find(|id| known.iter().all(|it| it.param_id != **id)) {
            let ids: Vec<_> =
                known.iter().filter(|it| !it.deprecated).map(|it| &*it.param_id).collect();
            let id = excerpt(id);
            let distances = ids.iter().map(|known| (strsim::osa_distance(id, known), known));
            let way_out = match distances.min() {
                Some((..=2, near)) => format!("; did you mean {near}?"),
                Some(_) => format!(", which has {}", ids.join(", ")),
                None => ", which has none".into(),
            };
            return Err(invalid(format_args!("params.{id} is no parameter of {source}{way_out}")));
        }
        let is_missing = |it: &&DataSourceParameter| {
            let is_blank =
                |value: &Value| value == "" || value.as_array().is_some_and(Vec::is_empty);
            it.required && !it.deprecated && params.get(&it.param_id).is_none_or(is_blank)
        };
        let missing: Vec<_> =
            known.iter().filter(is_missing).map(|it| format!("params.{}", it.param_id)).collect();
        if !missing.is_empty() {
            let verb = if missing.len() == 1 { "is" } else { "are" };
            return Err(invalid(format_args!(
                "{} {verb} required for {source}",
                missing.join(", ")
            )));
        }
        for parameter in known {
            let id = &parameter.param_id;
            if let Some(value) = params.get(id) {
                if parameter.deprecated && previous.is_none_or(|it| it.get(id).is_none()) {
                    return Err(invalid(format_args!(
                        "params.{id} is deprecated, and only configs that have it may keep it; \
                         leave it out"
                    )));
                }
                self.check_value(parameter, value, params)?;
            }
            let differs = |old| meaning(parameter, old) != meaning(parameter, params);
            if parameter.immutable && previous.is_some_and(differs) {
                return Err(invalid(format_args!(
                    "params.{id} is immutable; send it as it is, or put another config in the place of this one"
                )));
            }
        }
        Ok(())
    }

    pub(crate) fn check_value(
        &self,
        parameter: &DataSourceParameter,
        value: &Value,
        all: &Params,
    ) -> Result<()> {
        let (id, kind) = (&parameter.param_id, parameter.r#type());
        let quoted = |text: &str| match self.rules.secrets.contains(id) {
            true => "the value".into(),
            false => format!("{:?}", excerpt(text)),
        };
        let Some(texts) = all.texts(parameter, self.rules.nested_lists.contains(id)) else {
            let received = match value {
                Value::String(_) if kind == Type::List => "a string".into(),
                Value::String(text) => format!("a string, {}", quoted(text)),
                Value::Number(_) if kind == Type::Integer => {
                    "a number that is not an exact one".into()
                }
                Value::Number(_) => "a number".into(),
                Value::Bool(_) => "a boolean".into(),
                Value::Array(_) if kind == Type::List => "a list with more than strings".into(),
                Value::Array(_) => "a list".into(),
                _ => "an object".to_owned(),
            };
            let kind = kind.as_str_name();
            return Err(broken(parameter, format!("must be of type {kind}, and is {received}")));
        };
        let allowed = &parameter.allowed_values;
        for text in &texts {
            if !allowed.is_empty() && !allowed.contains(text) {
                let rule =
                    format!("must be one of {}, and {} is not", allowed.join(", "), quoted(text));
                return Err(broken(parameter, rule));
            }
            if self.patterns.get(id).is_some_and(|pattern| !pattern.is_match(text)) {
                let rule = format!(
                    "must match {}, and {} does not",
                    parameter.validation_regex,
                    quoted(text)
                );
                return Err(broken(parameter, rule));
            }
        }
        let number = all.double(id).filter(|_| matches!(kind, Type::Integer | Type::Double));
        let rule = match (number, parameter.min_value, parameter.max_value) {
            (Some(number), Some(least), _) if number < least => format!("at least {least}"),
            (Some(number), _, Some(most)) if number > most => format!("at most {most}"),
            _ => return Ok(()),
        };
        Err(broken(parameter, format!("must be {rule}, and {} is not", quoted(&texts[0]))))
    }
}

/// The same for 5 and "5".
fn meaning(parameter: &DataSourceParameter, params: &Params) -> Option<Value> {
    let sent = params.get(&parameter.param_id)?;
    Some(
        params
            .texts(parameter, false)
            .filter(|it| !it.is_empty())
            .map_or(sent.clone(), Value::from),
    )
}

fn broken(parameter: &DataSourceParameter, rule: String) -> Status {
    let mut message = format!("params.{} {rule}", parameter.param_id);
    if !parameter.validation_description.is_empty() {
        message += &format!(": {}", parameter.validation_description);
    }
    if !parameter.validation_help_url.is_empty() {
        message += &format!(" (see {})", parameter.validation_help_url);
    }
    invalid(message)
}
