//! Compares a table's columns with those that a load brings.

use rowonce_rows::schema::fold_name;
use rowonce_rows::{Field, Mode, Type};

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
