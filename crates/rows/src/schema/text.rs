//! A schema as people type it: JSON, or `id:INT64,price:NUMERIC(10,2),name`.

use std::str::FromStr;

use super::rest::RestSchema;
use super::{Field, Mode, Schema, SchemaError, Type};

impl FromStr for Schema {
    type Err = SchemaError;

    fn from_str(text: &str) -> Result<Self, SchemaError> {
        let text = text.trim_start_matches('\u{feff}');
        let syntax = |error: serde_json::Error| SchemaError::Syntax(error.to_string());
        let schema = match text.trim_start().chars().next() {
            Some('[') => {
                RestSchema { fields: serde_json::from_str(text).map_err(syntax)? }.into_schema()?
            }
            Some('{') => serde_json::from_str::<RestSchema>(text).map_err(syntax)?.into_schema()?,
            _ if text.contains("\"name\"") => {
                let problem = "its JSON must come first; remove the comment or fence before it";
                return Err(SchemaError::Syntax(problem.into()));
            }
            _ => Self::new(split_columns(text).map(parse_column).collect::<Result<Vec<_>, _>>()?)?,
        };
        if schema.fields().is_empty() {
            let way_out = r#"it has no columns; write [{"name":"id","type":"INT64"}] or id:INT64"#;
            return Err(SchemaError::Syntax(way_out.into()));
        }
        Ok(schema)
    }
}

/// Splits at line ends, and at commas outside parentheses.
fn split_columns(text: &str) -> impl Iterator<Item = &str> {
    let mut in_parameters = false;
    let is_separator = move |c| {
        in_parameters = (in_parameters || c == '(') && c != ')';
        matches!(c, '\n' | '\r') || (c == ',' && !in_parameters)
    };
    text.split(is_separator).map(str::trim).filter(|column| !column.is_empty())
}

/// Reads `name[:TYPE[:MODE]]`, from the right since a name may hold colons. The default is STRING.
fn parse_column(column: &str) -> Result<Field, SchemaError> {
    let with_mode = column.rsplit_once(':').filter(|(rest, _)| rest.contains(':'));
    let (column, mode) = with_mode
        .and_then(|(rest, mode)| Some((rest, Mode::parse(mode.trim()).ok()?)))
        .unwrap_or((column, Mode::Nullable));
    let (name, kind) = column.rsplit_once(':').unwrap_or((column, "STRING"));
    let (name, kind) = (name.trim(), kind.trim());
    let refuse = |problem: String| SchemaError::column(name, problem);

    let inside = |open, close| kind.strip_suffix(close)?.split_once(open);
    let (base, element) = inside('<', '>').map_or((kind, None), |(a, b)| (a, Some(b.trim())));
    let (base, parameters) = inside('(', ')').map_or((base, None), |(a, b)| (a, Some(b)));
    let base = base.trim();
    if ["STRUCT", "RECORD", "ARRAY"].iter().any(|nested| base.eq_ignore_ascii_case(nested)) {
        let way_out = "is nested; use a JSON schema file, or name:TYPE:REPEATED for an array";
        return Err(refuse(way_out.into()));
    }
    let mut field = Field::new(name, Type::assemble(base, element, Vec::new()).map_err(refuse)?);
    field.mode = mode;
    if let Some(parameters) = parameters {
        set_parameters(&mut field, parameters).ok_or_else(|| {
            refuse(format!("has ({parameters}); write STRING(9) or NUMERIC(9,2)"))
        })?;
    }
    Ok(field)
}

fn set_parameters(field: &mut Field, parameters: &str) -> Option<()> {
    if matches!(field.kind, Type::String | Type::Bytes) {
        field.max_length = Some(parameters.trim().parse().ok()?);
    } else {
        let (precision, scale) = parameters.split_once(',').unwrap_or((parameters, "0"));
        field.digits = Some((precision.trim().parse().ok()?, scale.trim().parse().ok()?));
    }
    Some(())
}
