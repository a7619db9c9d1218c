//! Parameters, from protobuf to JSON.

use prost_types::Struct;
use prost_types::value::Kind;
use rowonce_api::{Result, excerpt, invalid};
use serde_json::{Number, Value};

use crate::source::Params;

const MAX_DEPTH: usize = 8;
/// Up to it, a double holds every integer.
const EXACT: f64 = (1_u64 << 53) as f64;

pub(crate) fn params_of(given: Option<&Struct>) -> Result<Params> {
    let convert = |(id, value): (&String, _)| match json(value, MAX_DEPTH) {
        Some(value) => Ok((id.clone(), value)),
        None => Err(invalid(format_args!(
            "params.{} must have only finite numbers, and at most {MAX_DEPTH} levels",
            excerpt(id)
        ))),
    };
    given.iter().flat_map(|given| &given.fields).map(convert).collect::<Result<_>>().map(Params)
}

fn json(value: &prost_types::Value, depth: usize) -> Option<Value> {
    let inner = |value| json(value, depth.checked_sub(1)?);
    Some(match &value.kind {
        None | Some(Kind::NullValue(_)) => Value::Null,
        Some(Kind::BoolValue(flag)) => (*flag).into(),
        Some(Kind::StringValue(text)) => text.clone().into(),
        Some(Kind::NumberValue(it)) if it.fract() == 0.0 && it.abs() <= EXACT => {
            (*it as i64).into()
        }
        Some(Kind::NumberValue(number)) => Number::from_f64(*number)?.into(),
        Some(Kind::ListValue(list)) => list.values.iter().map(inner).collect::<Option<_>>()?,
        Some(Kind::StructValue(record)) => {
            let fields =
                record.fields.iter().map(|(key, value)| Some((key.clone(), inner(value)?)));
            Value::Object(fields.collect::<Option<_>>()?)
        }
    })
}
