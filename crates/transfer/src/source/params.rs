//! The parameters of a config.

use rowonce_wire::transfer::DataSourceParameter;
use rowonce_wire::transfer::data_source_parameter::Type;
use serde_json::{Map, Value};

/// Parameters that suit their metadata, secrets included, which is why they cannot be printed.
///
/// Numbers and booleans are read whether they were sent natively or as strings.
#[derive(Clone, Default, PartialEq)]
pub struct Params(pub(crate) Map<String, Value>);

impl Params {
    /// A value as it was sent. Null counts as absent.
    pub fn get(&self, id: &str) -> Option<&Value> {
        self.0.get(id).filter(|value| !value.is_null())
    }

    /// A STRING, which may be empty unless it is required.
    pub fn text(&self, id: &str) -> Option<&str> {
        self.get(id)?.as_str()
    }

    /// An INTEGER.
    pub fn integer(&self, id: &str) -> Option<i64> {
        /// Beyond it, a number in protobuf may have been rounded.
        const EXACT: f64 = ((1_u64 << 53) - 1) as f64;
        match self.get(id)? {
            Value::String(text) => text.parse().ok(),
            other => {
                other.as_f64().filter(|it| it.fract() == 0.0 && it.abs() <= EXACT).map(|it| it as _)
            }
        }
    }

    /// A DOUBLE.
    pub fn double(&self, id: &str) -> Option<f64> {
        match self.get(id)? {
            Value::String(text) => text.parse().ok().filter(|it: &f64| it.is_finite()),
            other => other.as_f64(),
        }
    }

    /// A BOOLEAN.
    pub fn flag(&self, id: &str) -> Option<bool> {
        match self.get(id)? {
            Value::String(text) => text.to_ascii_lowercase().parse().ok(),
            other => other.as_bool(),
        }
    }

    /// A value as text, or a list's elements. None if it is absent, or not of the parameter's type.
    pub(crate) fn texts(
        &self,
        parameter: &DataSourceParameter,
        may_nest: bool,
    ) -> Option<Vec<String>> {
        let id = &parameter.param_id;
        let one = match parameter.r#type() {
            Type::Integer => self.integer(id)?.to_string(),
            Type::Double => self.double(id)?.to_string(),
            Type::Boolean => self.flag(id)?.to_string(),
            Type::String | Type::PlusPage => self.text(id)?.into(),
            Type::Record | Type::Unspecified => return Some(Vec::new()),
            Type::List => {
                let elements = self.get(id)?.as_array()?.iter().flat_map(|element| match element {
                    Value::Array(inner) if may_nest => &inner[..],
                    other => std::slice::from_ref(other),
                });
                return elements.map(|element| element.as_str().map(String::from)).collect();
            }
        };
        Some(vec![one])
    }

    /// The strings of a LIST.
    pub fn list(&self, id: &str) -> Vec<&str> {
        let list = self.get(id).and_then(Value::as_array);
        list.into_iter().flatten().filter_map(Value::as_str).collect()
    }
}

impl From<Map<String, Value>> for Params {
    fn from(values: Map<String, Value>) -> Self {
        Self(values)
    }
}
