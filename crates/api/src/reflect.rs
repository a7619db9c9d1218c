//! What is done to any message by its descriptor: paths, masks and refusals.

use std::sync::LazyLock;

use prost::Name;
use prost_reflect::{
    DescriptorPool, DynamicMessage, FieldDescriptor, MapKey, MessageDescriptor, ReflectMessage,
    Value,
};
use prost_types::FieldMask;
use rowonce_wire::{DESCRIPTOR_SET, Unsupported};

use crate::{Result, excerpt, invalid, unsupported};

static POOL: LazyLock<DescriptorPool> =
    LazyLock::new(|| DescriptorPool::decode(DESCRIPTOR_SET).expect("codegen wrote it"));

/// A field within nested messages, or an entry of a map there.
#[derive(Debug)]
pub struct Path {
    parents: Vec<FieldDescriptor>,
    /// The innermost field.
    pub field: FieldDescriptor,
    /// The entry, if that field is a map.
    pub key: Option<MapKey>,
}

impl Path {
    /// Takes names in camelCase or snake_case.
    pub fn parse<M: Name>(text: &str) -> Result<Self> {
        let unknown = || invalid(format_args!("{} has no field {:?}", M::NAME, excerpt(text)));
        let (mut message, mut parents, mut rest) = (descriptor::<M>(), Vec::new(), text);
        loop {
            let (name, tail) = rest.split_once('.').map_or((rest, None), |it| (it.0, Some(it.1)));
            let field = message.get_field_by_name(name).or(message.get_field_by_json_name(name));
            let field = field.ok_or_else(unknown)?;
            match (tail, field.kind().as_message()) {
                (Some(tail), Some(inner)) if !field.is_list() && !field.is_map() => {
                    (message, rest) = (inner.clone(), tail);
                    parents.push(field);
                }
                (Some(_), _) if !field.is_map() => return Err(unknown()),
                _ => {
                    let key = tail.map(|key| MapKey::String(key.trim_matches('`').into()));
                    return Ok(Self { parents, field, key });
                }
            }
        }
    }

    /// An entry of the map that this is.
    pub fn with_key(self, key: MapKey) -> Self {
        Self { key: Some(key), ..self }
    }

    /// `None` for what is not set, which includes a plain field that has its default.
    pub fn get(&self, message: &DynamicMessage) -> Option<Value> {
        fn set<'a>(message: &'a DynamicMessage, field: &FieldDescriptor) -> Option<&'a Value> {
            message.fields().find(|(it, _)| it == field).map(|(_, value)| value)
        }
        let inner = |outer, field| set(outer, field)?.as_message();
        let value = set(self.parents.iter().try_fold(message, inner)?, &self.field)?;
        self.key.as_ref().map_or(Some(value), |key| value.as_map()?.get(key)).cloned()
    }

    fn set(&self, mut message: &mut DynamicMessage, value: Option<Value>) {
        for parent in &self.parents {
            // Making it would unset the other members of its oneof.
            if value.is_none() && !message.has_field(parent) {
                return;
            }
            message =
                message.get_field_mut(parent).as_message_mut().expect("a parent is a message");
        }
        match (&self.key, value) {
            (None, Some(value)) => message.set_field(&self.field, value),
            (None, None) => message.clear_field(&self.field),
            (Some(key), value) => {
                let map = message.get_field_mut(&self.field).as_map_mut().expect("it has a key");
                match value {
                    Some(value) => map.insert(key.clone(), value),
                    None => map.remove(key),
                };
            }
        }
    }
}

/// The paths of a mask, or `None` if it stands for everything.
pub fn paths(mask: &Option<FieldMask>) -> Option<&[String]> {
    mask.as_ref().map(|mask| &mask.paths[..]).filter(|paths| !paths.is_empty() && *paths != ["*"])
}

/// `stored`, with the masked fields as `given` has them.
pub fn masked<M: Name + Default>(stored: &M, given: M, mask: &Option<FieldMask>) -> Result<M> {
    let Some(paths) = paths(mask) else { return Ok(given) };
    if paths.len() > 200 {
        return Err(invalid("updateMask may have 200 paths"));
    }
    let (mut merged, given) = (dynamic(stored), dynamic(&given));
    for path in paths {
        let path =
            Path::parse::<M>(path).map_err(|it| invalid(format_args!("updateMask: {it}")))?;
        path.set(&mut merged, path.get(&given));
    }
    merged.transcode_to().map_err(invalid)
}

/// A path as the protos spell it.
pub fn snake_case(path: &str) -> String {
    let mut snake = String::new();
    for letter in path.chars() {
        snake.extend(letter.is_ascii_uppercase().then_some('_'));
        snake.push(letter.to_ascii_lowercase());
    }
    snake
}

/// The same message, with its descriptor.
pub fn dynamic<M: Name>(message: &M) -> DynamicMessage {
    let bytes = message.encode_to_vec();
    DynamicMessage::decode(descriptor::<M>(), &bytes[..]).expect("both come from the same protos")
}

/// prost would drop what it does not know, and the caller would believe that it holds.
pub fn refuse_unsupported<M: Name>(request: &[u8], way_out: &str) -> Result<()> {
    look_over(&DynamicMessage::decode(descriptor::<M>(), request).map_err(invalid)?, way_out)
}

fn look_over(message: &DynamicMessage, way_out: &str) -> Result<()> {
    if let Some(field) = message.unknown_fields().next() {
        let what = format!("field {} of {}", field.number(), message.descriptor().name());
        return Err(unsupported(&what, way_out));
    }
    for (field, value) in message.fields() {
        if field.kind().as_message().is_some_and(|it| it.name() == Unsupported::NAME) {
            return Err(unsupported(field.json_name(), way_out));
        }
        let values = value.as_list().unwrap_or(std::slice::from_ref(value));
        values.iter().filter_map(Value::as_message).try_for_each(|it| look_over(it, way_out))?;
    }
    Ok(())
}

/// A message as the REST API writes it.
pub fn to_json<M: Name>(message: &M) -> Result<serde_json::Value> {
    serde_json::to_value(dynamic(message)).map_err(invalid)
}

/// The reverse.
pub fn from_json<M: Name + Default>(json: serde_json::Value) -> Result<M> {
    let message = DynamicMessage::deserialize(descriptor::<M>(), json).map_err(invalid)?;
    message.transcode_to().map_err(invalid)
}

fn descriptor<M: Name>() -> MessageDescriptor {
    POOL.get_message_by_name(&M::full_name()).expect("both come from the same protos")
}

#[cfg(test)]
mod tests {
    use rowonce_wire::datastream::connection_profile::Profile;
    use rowonce_wire::datastream::{ConnectionProfile, PostgresqlProfile};

    use super::*;

    fn profile(hostname: &str, port: i32, labels: &[(&str, &str)]) -> ConnectionProfile {
        let postgres = PostgresqlProfile { hostname: hostname.into(), port, ..<_>::default() };
        ConnectionProfile {
            labels: labels.iter().map(|&(key, value)| (key.into(), value.into())).collect(),
            profile: Some(Profile::PostgresqlProfile(postgres)),
            ..<_>::default()
        }
    }

    #[test]
    fn a_mask_changes_only_what_it_names() {
        let (stored, given) =
            (profile("a", 1, &[("x", "1"), ("y", "1")]), profile("b", 0, &[("z", "")]));
        let with = |paths: &str| {
            let mask = FieldMask { paths: paths.split(',').map(Into::into).collect() };
            masked(&stored, given.clone(), &Some(mask))
        };
        assert_eq!(with("postgresqlProfile.hostname,labels"), Ok(profile("b", 1, &[("z", "")])));
        assert_eq!(
            with("postgresql_profile.port,labels.x,labels.z,mysql_profile.port"),
            Ok(profile("a", 0, &[("y", "1"), ("z", "")]))
        );
        assert_eq!(with("*"), Ok(given.clone()));
        for path in ["nope", "name.x", "postgresql_profile.", ""] {
            assert!(with(path).is_err(), "{path}");
        }
    }
}
