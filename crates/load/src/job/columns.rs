//! Compares a table's columns with those that a load brings.

use rowonce_rows::schema::fold_name;
use rowonce_rows::{Field, Mode, Type};

/// The table's columns, followed at each level by those of `found` that it lacks. Their paths are
/// pushed to `added`. A column that it has keeps its type, whatever the files' values look like.
pub(super) fn widen(
    table: &[Field],
    found: &[Field],
    parent: &str,
    added: &mut Vec<String>,
) -> Vec<Field> {
    let mut widened = table.to_vec();
    for field in found {
        let name = fold_name(&field.name);
        let path = format!("{parent}{}", field.name);
        match table.iter().position(|own| fold_name(&own.name) == name) {
            Some(at) => {
                if let (Type::Struct(ours), Type::Struct(theirs)) = (&table[at].kind, &field.kind) {
                    widened[at].kind = Type::Struct(widen(ours, theirs, &(path + "."), added));
                }
            }
            None => {
                // The rows that are there have no value for it.
                let mode = if field.mode == Mode::Repeated { field.mode } else { Mode::Nullable };
                let mut field = field.clone();
                field.mode = mode;
                widened.push(field);
                added.push(path);
            }
        }
    }
    widened
}

/// Order counts, since it decides where the fields of a CSV file without a header go.
pub(super) fn first_difference(actual: &[Field], given: &[Field], parent: &str) -> Option<String> {
    let show = |field: Option<&Field>| match field {
        Some(Field { name, kind, mode: Mode::Repeated, .. }) => {
            format!("{parent}{name} ARRAY<{kind}>")
        }
        Some(Field { name, kind, .. }) => format!("{parent}{name} {kind}"),
        None => "no further column".into(),
    };
    (0..actual.len().max(given.len())).find_map(|index| {
        let (actual, given) = (actual.get(index), given.get(index));
        if let Some((actual, given)) = actual.zip(given)
            && fold_name(&actual.name) == fold_name(&given.name)
            && (actual.mode == Mode::Repeated) == (given.mode == Mode::Repeated)
        {
            match (&actual.kind, &given.kind) {
                (Type::Struct(ours), Type::Struct(theirs)) => {
                    return first_difference(ours, theirs, &format!("{parent}{}.", actual.name));
                }
                (ours, theirs) if ours == theirs => return None,
                _ => {}
            }
        }
        Some(format!("it has {} where the schema has {}", show(actual), show(given)))
    })
}
