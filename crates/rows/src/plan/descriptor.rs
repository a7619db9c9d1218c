//! The protobuf message type of a schema.

use std::borrow::Cow;
use std::collections::HashSet;

use rowonce_wire::descriptor::{
    DescriptorProto, FieldDescriptorProto, FieldOptions, Label, Type as ProtoType,
};

use crate::schema::{fold_name, is_plain_name};
use crate::{Field, Mode, Type};

pub(super) fn describe(name: &str, fields: &[Field]) -> DescriptorProto {
    let mut message = DescriptorProto { name: Some(name.into()), ..DescriptorProto::default() };
    // Fields and nested types share one scope, and BigQuery compares names ignoring case.
    let mut taken: HashSet<String> = fields.iter().map(|field| fold_name(&field.name)).collect();
    let mut unused = |mut name: String| {
        while !taken.insert(fold_name(&name)) {
            name.push('_');
        }
        name
    };
    for (field, number) in fields.iter().zip(1..) {
        let flexible = !is_plain_name(&field.name);
        let type_name = message_fields(&field.kind).map(|inner| {
            let type_name = unused(format!("{name}_{number}"));
            message.nested_type.push(describe(&type_name, &inner));
            type_name
        });
        let label = match field.mode {
            Mode::Nullable => Label::Optional,
            Mode::Required => Label::Required,
            Mode::Repeated => Label::Repeated,
        };
        message.field.push(FieldDescriptorProto {
            name: Some(if flexible { unused(format!("col_{number}")) } else { field.name.clone() }),
            number: Some(number),
            label: Some(label.into()),
            r#type: Some(proto_type(&field.kind).into()),
            type_name,
            options: flexible
                .then(|| FieldOptions { column_name: Some(field.name.clone()), packed: None }),
            ..FieldDescriptorProto::default()
        });
    }
    message
}

/// The fields of a type that travels as a message.
pub(crate) fn message_fields(kind: &Type) -> Option<Cow<'_, [Field]>> {
    match kind {
        Type::Struct(fields) => Some(fields.into()),
        Type::Range(of) => Some(of.bounds().to_vec().into()),
        _ => None,
    }
}

pub(super) fn proto_type(kind: &Type) -> ProtoType {
    match kind {
        Type::Bool => ProtoType::Bool,
        Type::Int64 | Type::Time | Type::DateTime | Type::Timestamp => ProtoType::Int64,
        Type::Date => ProtoType::Int32,
        Type::Float64 => ProtoType::Double,
        Type::Numeric | Type::BigNumeric | Type::Bytes => ProtoType::Bytes,
        Type::String | Type::Json | Type::Geography | Type::Interval => ProtoType::String,
        Type::Range(_) | Type::Struct(_) => ProtoType::Message,
    }
}
