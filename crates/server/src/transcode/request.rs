//! Makes a request's message from a path, parameters and a body.

use prost::{Message, Name};
use prost_reflect::{DynamicMessage, FieldDescriptor, Kind, MessageDescriptor};
use rowonce_api::reflect::snake_case;
use rowonce_transport::Result;
use rowonce_wire::{Unsupported, invalid};
use serde_json::{Map, Value, json};

use super::Rule;

/// Parameters that any of Google's APIs takes, and that mean nothing here. So does any with a `$`.
const SYSTEM: [&str; 7] =
    ["alt", "fields", "key", "prettyPrint", "pretty_print", "quotaUser", "quota_user"];

type Fields = Vec<(String, String)>;

pub(super) fn encode(
    input: &MessageDescriptor,
    rule: &Rule,
    names: Fields,
    parameters: Fields,
    body: Option<Value>,
) -> Result<Vec<u8>> {
    let mut json = match (&rule.body[..], body) {
        (_, None) | ("", _) => json!({}),
        ("*", Some(body)) => body,
        (field, Some(body)) => json!({ field: body }),
    };
    normalize(input, &mut json, "the body")?;
    let is_field =
        |(name, _): &(String, String)| !name.starts_with('$') && !SYSTEM.contains(&&name[..]);
    // The path comes last, so that nothing else can name another resource.
    for (name, text) in parameters.into_iter().filter(is_field).chain(names) {
        set(input, &mut json, &name, text)?;
    }
    // A mask that is a parameter may be in snake_case, which JSON's form of it does not allow.
    let mut masks = Vec::new();
    for field in input.fields().filter(is_mask) {
        if let Some(Value::Array(texts)) = json.get(field.name()) {
            let paths = texts.iter().filter_map(Value::as_str).flat_map(|text| text.split(','));
            let paths = paths.map(str::trim).filter(|path| !path.is_empty()).map(snake_case);
            masks.push((field.number(), prost_types::FieldMask { paths: paths.collect() }));
            json[field.name()] = Value::Null;
        }
    }
    let message = DynamicMessage::deserialize(input.clone(), json);
    let message = message.map_err(|error| invalid(format_args!("{:.300}", error.to_string())))?;
    let mut bytes = message.encode_to_vec();
    for (number, mask) in masks {
        prost::encoding::message::encode(number, &mask, &mut bytes);
    }
    Ok(bytes)
}

/// Spells each field as the proto does, and empties what is only there to be refused by its name.
/// Its errors name the field, and never its value, which may be a secret.
fn normalize(message: &MessageDescriptor, json: &mut Value, name: &str) -> Result<()> {
    if json.is_null() || message.package_name() == "google.protobuf" {
        return Ok(());
    }
    let Value::Object(object) = json else {
        return Err(invalid(format_args!("{name} must be a JSON object")));
    };
    let given = std::mem::take(object);
    if message.full_name() == Unsupported::full_name() {
        return Ok(());
    }
    for (key, mut value) in given {
        let field = field(message, &key)?;
        let values = match &mut value {
            Value::Null => &mut [],
            Value::Array(values) if field.is_list() => &mut values[..],
            one => std::slice::from_mut(one),
        };
        for value in values {
            match field.kind() {
                Kind::Message(inner) if !field.is_map() => normalize(&inner, value, &key)?,
                Kind::String if !value.is_string() => {
                    return Err(invalid(format_args!("{key} must be a JSON string")));
                }
                _ => {}
            }
        }
        if object.insert(field.name().into(), value).is_some() {
            return Err(invalid(format_args!("{key} is given twice")));
        }
    }
    Ok(())
}

fn set(input: &MessageDescriptor, mut json: &mut Value, path: &str, text: String) -> Result<()> {
    let (mut message, mut names) = (input.clone(), path.split('.').peekable());
    while let Some(name) = names.next() {
        let field = field(&message, name)?;
        if !json.is_object() {
            *json = Value::Object(Map::new());
        }
        json = &mut json[field.name()];
        match (field.kind(), names.peek()) {
            (Kind::Message(inner), Some(_))
                if !field.is_list() && !field.is_map() && !is_mask(&field) =>
            {
                message = inner;
            }
            (kind, None) => {
                let value = scalar(&kind, &text).ok_or_else(|| {
                    invalid(format_args!("{name} cannot be this parameter's value"))
                })?;
                match json {
                    Value::Array(values) => values.push(value),
                    _ if field.is_list() || is_mask(&field) => *json = json!([value]),
                    _ => *json = value,
                }
            }
            _ => {
                return Err(invalid(format_args!("{name} has no fields that a parameter can set")));
            }
        }
    }
    Ok(())
}

/// JSON takes numbers in quotes, but not these.
fn scalar(kind: &Kind, text: &str) -> Option<Value> {
    match kind {
        Kind::Bool => text.to_ascii_lowercase().parse::<bool>().ok().map(Value::from),
        Kind::Enum(_) => Some(text.parse::<i32>().map_or_else(|_| text.into(), Value::from)),
        Kind::Message(message) if message.package_name() != "google.protobuf" => None,
        _ => Some(text.into()),
    }
}

fn field(message: &MessageDescriptor, name: &str) -> Result<FieldDescriptor> {
    let field = message.get_field_by_json_name(name).or_else(|| message.get_field_by_name(name));
    field.ok_or_else(|| invalid(format_args!("{} has no field `{name:.100}`", message.name())))
}

fn is_mask(field: &FieldDescriptor) -> bool {
    field.kind().as_message().is_some_and(|it| it.full_name() == "google.protobuf.FieldMask")
}
