//! A schema as the JSON of BigQuery's REST API and of `bq`'s schema files.

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use super::{Field, Mode, Rounding, Schema, SchemaError, Type};

#[derive(Serialize, Deserialize)]
pub(super) struct RestSchema {
    #[serde(default)]
    pub(super) fields: Vec<RestField>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct RestField {
    name: String,
    r#type: String,
    mode: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    fields: Option<Vec<RestField>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    description: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    max_length: Option<Count>,
    #[serde(skip_serializing_if = "Option::is_none")]
    precision: Option<Count>,
    #[serde(skip_serializing_if = "Option::is_none")]
    scale: Option<Count>,
    #[serde(skip_serializing_if = "Option::is_none")]
    rounding_mode: Option<Rounding>,
    #[serde(skip_serializing_if = "Option::is_none")]
    default_value_expression: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    range_element_type: Option<RangeElement>,
}

#[derive(Serialize, Deserialize)]
struct RangeElement {
    r#type: String,
}

/// The API writes 64-bit numbers as strings, and people write them as numbers.
#[derive(Serialize, Deserialize)]
#[serde(untagged, expecting = "expected a whole number")]
enum Count {
    Text(String),
    Number(u64),
}

impl Serialize for Schema {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        RestSchema { fields: self.fields().iter().map(RestField::from).collect() }
            .serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Schema {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        RestSchema::deserialize(deserializer)?.into_schema().map_err(de::Error::custom)
    }
}

impl RestSchema {
    pub(super) fn into_schema(self) -> Result<Schema, SchemaError> {
        Schema::new(into_fields(self.fields)?)
    }
}

fn into_fields(fields: Vec<RestField>) -> Result<Vec<Field>, SchemaError> {
    fields.into_iter().map(RestField::into_field).collect()
}

impl RestField {
    fn into_field(self) -> Result<Field, SchemaError> {
        let refuse = |problem: String| SchemaError::column(&self.name, problem);
        let fields = into_fields(self.fields.unwrap_or_default())?;
        let element = self.range_element_type.map(|element| element.r#type);
        let digits = match (Count::read(self.precision), Count::read(self.scale)) {
            (Err(problem), _) | (_, Err(problem)) => return Err(refuse(problem)),
            (Ok(None), Ok(Some(_))) => return Err(refuse("has a scale but no precision".into())),
            (Ok(precision), Ok(scale)) => precision.map(|digits| (digits, scale.unwrap_or(0))),
        };
        Ok(Field {
            kind: Type::assemble(&self.r#type, element.as_deref(), fields).map_err(refuse)?,
            mode: self.mode.as_deref().map_or(Ok(Mode::Nullable), Mode::parse).map_err(refuse)?,
            max_length: Count::read(self.max_length).map_err(refuse)?,
            digits,
            description: self.description,
            rounding: self.rounding_mode,
            default: self.default_value_expression,
            name: self.name,
        })
    }
}

impl From<&Field> for RestField {
    fn from(field: &Field) -> Self {
        let count = |number: u64| Count::Text(number.to_string());
        let legacy_name = match field.kind {
            Type::Bool => "BOOLEAN",
            Type::Int64 => "INTEGER",
            Type::Float64 => "FLOAT",
            Type::Struct(_) => "RECORD",
            _ => field.kind.name(),
        };
        let fields: Vec<_> = field.kind.fields().iter().map(Self::from).collect();
        let element = field.kind.element();
        Self {
            name: field.name.clone(),
            r#type: legacy_name.into(),
            mode: Some(field.mode.name().into()),
            fields: (!fields.is_empty()).then_some(fields),
            description: field.description.clone(),
            max_length: field.max_length.map(count),
            precision: field.digits.map(|(precision, _)| count(precision.into())),
            scale: field.digits.map(|(_, scale)| count(scale.into())),
            rounding_mode: field.rounding,
            default_value_expression: field.default.clone(),
            range_element_type: element.map(|kind| RangeElement { r#type: kind.name().into() }),
        }
    }
}

impl Count {
    fn read<T: std::str::FromStr>(count: Option<Self>) -> Result<Option<T>, String> {
        let text = match count {
            None => return Ok(None),
            Some(Self::Text(text)) => text,
            Some(Self::Number(number)) => number.to_string(),
        };
        text.parse().map(Some).map_err(|_| format!("has {text:?} as a length, precision or scale"))
    }
}
