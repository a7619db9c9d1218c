//! The columns that a destination needs for its source's.

use anyhow::{Result, bail};
use rowonce::{Field, Mode, Type};

/// A new destination's columns. Only the key's stay REQUIRED, since the source may relax any other.
pub(super) fn initial(source: &[Field], key: &[String]) -> Vec<Field> {
    let column = |field: &Field| match key.iter().any(|name| is_same(name, &field.name)) {
        true => field.clone(),
        false => relaxed(field),
    };
    source.iter().map(column).collect()
}

/// The destination's columns with those that only the source has, at any depth.
pub(super) fn merged(destination: &[Field], source: &[Field]) -> Vec<Field> {
    let mut fields = destination.to_vec();
    for theirs in source {
        match (fields.iter_mut().find(|ours| is_same(&ours.name, &theirs.name)), &theirs.kind) {
            (Some(Field { kind: Type::Struct(ours), .. }), Type::Struct(inner)) => {
                *ours = merged(ours, inner);
            }
            (Some(_), _) => {}
            (None, _) => {
                // The rows that are there already have no value for it.
                let mut added = relaxed(theirs);
                added.default = None;
                fields.push(added);
            }
        }
    }
    fields
}

/// Refuses a column that would round the source's decimals, which no write reports.
pub(super) fn check_scales(path: &str, destination: &[Field], source: &[Field]) -> Result<()> {
    for theirs in source {
        let Some(ours) = destination.iter().find(|it| is_same(&it.name, &theirs.name)) else {
            continue;
        };
        let path = format!("{path}.{}", ours.name);
        if let (Type::Struct(ours), Type::Struct(theirs)) = (&ours.kind, &theirs.kind) {
            check_scales(&path, ours, theirs)?;
        }
        if let Some((kept, needed)) = scale(ours).zip(scale(theirs))
            && kept < needed
        {
            bail!(
                "the column {path} has a scale of {kept}, and would round the source's, which has \
                 {needed}; name another table, or remove this one and add --force-reset"
            );
        }
    }
    Ok(())
}

pub(super) fn is_same(name: &str, other: &str) -> bool {
    name.to_lowercase() == other.to_lowercase()
}

fn relaxed(field: &Field) -> Field {
    let mut field = field.clone();
    if field.mode == Mode::Required {
        field.mode = Mode::Nullable;
    }
    if let Type::Struct(inner) = &mut field.kind {
        *inner = inner.iter().map(relaxed).collect();
    }
    field
}

fn scale(field: &Field) -> Option<u8> {
    match (&field.kind, field.digits) {
        (_, Some((_, scale))) => Some(scale),
        (Type::Numeric, _) => Some(9),
        (Type::BigNumeric, _) => Some(38),
        _ => None,
    }
}
