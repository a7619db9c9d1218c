//! A schema as the Storage API's `TableSchema`.

use rowonce_wire::storage::table_field_schema::{self as wire, FieldElementType};
use rowonce_wire::storage::{TableFieldSchema, TableSchema};

use super::{Field, Mode, Schema, SchemaError, Type};

impl From<&Schema> for TableSchema {
    fn from(schema: &Schema) -> Self {
        Self { fields: schema.fields().iter().map(to_wire).collect() }
    }
}

impl TryFrom<&TableSchema> for Schema {
    type Error = SchemaError;

    fn try_from(schema: &TableSchema) -> Result<Self, SchemaError> {
        Self::new(schema.fields.iter().map(from_wire).collect::<Result<Vec<_>, _>>()?)
    }
}

fn to_wire(field: &Field) -> TableFieldSchema {
    let (precision, scale) = field.digits.unwrap_or_default();
    let element = field.kind.element();
    TableFieldSchema {
        name: field.name.clone(),
        r#type: wire_type(&field.kind),
        mode: wire::Mode::from_str_name(field.mode.name()).unwrap_or_default().into(),
        fields: field.kind.fields().iter().map(to_wire).collect(),
        description: field.description.clone().unwrap_or_default(),
        max_length: field.max_length.map_or(0, |length| length.try_into().unwrap_or(i64::MAX)),
        precision: precision.into(),
        scale: scale.into(),
        default_value_expression: field.default.clone().unwrap_or_default(),
        range_element_type: element.map(|kind| FieldElementType { r#type: wire_type(&kind) }),
    }
}

fn wire_type(kind: &Type) -> i32 {
    match kind {
        Type::Float64 => wire::Type::Double.into(),
        _ => wire::Type::from_str_name(kind.name()).unwrap_or_default().into(),
    }
}

fn from_wire(field: &TableFieldSchema) -> Result<Field, SchemaError> {
    let fields = field.fields.iter().map(from_wire).collect::<Result<_, _>>()?;
    let element = field.range_element_type.map(|element| element.r#type().as_str_name());
    let non_empty = |text: &String| (!text.is_empty()).then(|| text.clone());
    // Too large a number saturates, and the schema's own check then refuses it.
    let narrow = |digits: i64| u8::try_from(digits).unwrap_or(u8::MAX);
    Ok(Field {
        name: field.name.clone(),
        kind: Type::assemble(field.r#type().as_str_name(), element, fields)
            .map_err(|problem| SchemaError::column(&field.name, problem))?,
        mode: Mode::parse(field.mode().as_str_name()).unwrap_or_default(),
        description: non_empty(&field.description),
        max_length: u64::try_from(field.max_length).ok().filter(|&length| length > 0),
        digits: (field.precision != 0).then(|| (narrow(field.precision), narrow(field.scale))),
        rounding: None,
        default: non_empty(&field.default_value_expression),
    })
}
