//! How sources describe their parameters, and refuse their values.

use rowonce_wire::Status;
use rowonce_wire::transfer::DataSourceParameter as Parameter;
use rowonce_wire::transfer::data_source_parameter::Type;

use crate::source::{invalid, parameter};

pub(super) fn text(id: &str, name: &str, description: &str) -> Parameter {
    parameter(id, Type::String, name, description)
}

pub(super) fn flag(id: &str, name: &str, description: &str) -> Parameter {
    parameter(id, Type::Boolean, name, description)
}

pub(super) fn list(id: &str, name: &str, description: &str) -> Parameter {
    parameter(id, Type::List, name, description)
}

pub(super) fn count(id: &str, name: &str, description: &str) -> Parameter {
    Parameter { min_value: Some(0.0), ..parameter(id, Type::Integer, name, description) }
}

pub(super) fn required(parameter: Parameter) -> Parameter {
    Parameter { required: true, ..parameter }
}

pub(super) fn one_of(parameter: Parameter, values: &[&str]) -> Parameter {
    Parameter { allowed_values: values.iter().map(|&value| value.into()).collect(), ..parameter }
}

pub(super) fn shaped(parameter: Parameter, regex: &str, rule: &str) -> Parameter {
    Parameter { validation_regex: regex.into(), validation_description: rule.into(), ..parameter }
}

pub(super) fn refuse(id: &str, problem: impl std::fmt::Display) -> Status {
    invalid(format_args!("params.{id}: {problem}"))
}
