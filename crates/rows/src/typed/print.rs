//! Typed values as JSON, for JSON columns and for reports of bad rows.

use std::borrow::Cow;

use super::{Datum, Node};
use crate::plan::{Kind, message_fields};
use crate::schema::fold_name;
use crate::value::check_json;
use crate::{Field, RowError};

/// A message type may contain itself.
const MAX_DEPTH: usize = 100;

/// `columns` are those that the node's fields go to, if it is a row.
pub(crate) fn to_json(node: &impl Node, columns: Option<&[Field]>) -> Result<String, RowError> {
    let mut json = String::new();
    write(node, None, columns.unwrap_or_default(), 0, &mut json).map(|()| json)
}

fn write<N: Node>(
    node: &N,
    kind: Option<Kind>,
    columns: &[Field],
    depth: usize,
    json: &mut String,
) -> Result<(), RowError> {
    if depth > MAX_DEPTH {
        return Err(RowError::expecting(format_args!("at most {MAX_DEPTH} levels of nesting")));
    }
    let datum = node.datum(kind)?;
    if !matches!(datum, Datum::Record | Datum::List) {
        write_scalar(datum, kind, json);
        return Ok(());
    }
    let is_record = matches!(datum, Datum::Record);
    json.push(if is_record { '{' } else { '[' });
    let start = json.len();
    node.children(&mut |name, child| {
        json.extend((json.len() > start).then_some(','));
        if !is_record {
            return write(child, kind, columns, depth + 1, json);
        }
        json.push_str(&quoted(name));
        json.push(':');
        let folded = fold_name(name);
        let column = columns.iter().find(|column| fold_name(&column.name) == folded);
        let inner =
            column.and_then(|column| message_fields(&column.kind)).unwrap_or(Cow::default());
        write(child, column.map(|column| Kind::of(&column.kind)), &inner, depth + 1, json)
    })?;
    json.push(if is_record { '}' } else { ']' });
    Ok(())
}

fn write_scalar(datum: Datum, kind: Option<Kind>, json: &mut String) {
    let is_bare = match datum {
        Datum::Null | Datum::Bool(_) | Datum::Integer(_) => true,
        Datum::Float(number) => number.is_finite(),
        Datum::Double(number) => number.is_finite(),
        Datum::Text(text) => kind == Some(Kind::Json) && check_json(text).is_ok(),
        _ => false,
    };
    let text = datum.to_string();
    json.push_str(&if is_bare { text } else { quoted(&text) });
}

fn quoted(text: &str) -> String {
    serde_json::Value::from(text).to_string()
}
