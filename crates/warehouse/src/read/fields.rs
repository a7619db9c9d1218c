//! A session's `selected_fields`.

use std::collections::HashMap;

use rowonce_rows::schema::fold_name;
use rowonce_rows::{Field, Schema, Type};
use rowonce_transport::Result;

use crate::invalid;

/// The columns that these dotted paths name, in table order. No path at all names every column.
pub(crate) fn select_fields(schema: &Schema, paths: &[String]) -> Result<Schema> {
    if paths.is_empty() {
        return Ok(schema.clone());
    }
    let paths = paths.iter().map(|path| (&path[..], &path[..])).collect();
    Schema::new(select(schema.fields(), paths)?).map_err(invalid)
}

/// Each path comes whole, for messages, and with the part that is left of it.
fn select(fields: &[Field], paths: Vec<(&str, &str)>) -> Result<Vec<Field>> {
    let unknown = |path| invalid(format!("selected_fields names {path:.300}, which is no column"));
    let indexes: HashMap<_, usize> = fields.iter().map(|it| fold_name(&it.name)).zip(0..).collect();
    let mut picks = vec![(false, Vec::new()); fields.len()];
    for (path, rest) in paths {
        let (name, inner) = rest.split_once('.').map_or((rest, None), |(a, b)| (a, Some(b)));
        let (whole, parts) =
            &mut picks[*indexes.get(&fold_name(name)).ok_or_else(|| unknown(path))?];
        *whole |= inner.is_none();
        parts.extend(inner.map(|inner| (path, inner)));
    }
    let mut selected = Vec::new();
    for (field, (whole, parts)) in fields.iter().zip(picks) {
        let inner = match (&field.kind, parts.first()) {
            (_, None) if !whole => continue,
            (_, None) => Vec::new(),
            (Type::Struct(inner), _) => select(inner, parts)?,
            (_, Some((path, _))) => return Err(unknown(path)),
        };
        let mut field = field.clone();
        if !whole {
            field.kind = Type::Struct(inner);
        }
        selected.push(field);
    }
    Ok(selected)
}
