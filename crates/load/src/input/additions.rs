//! Gives a table's columns those that it lacks.

use std::collections::HashMap;

use rowonce_rows::schema::fold_name;
use rowonce_rows::{Field, Mode, Type};

/// Appends, at each level, the columns of `found` that `own` lacks, and lists them with their paths
/// in `added`. A column that is there keeps its type, whatever the files' values look like.
pub(crate) fn add_missing(
    own: &mut Vec<Field>,
    found: &[Field],
    parent: &str,
    added: &mut Vec<(String, Field)>,
) {
    let names: HashMap<_, _> =
        own.iter().enumerate().map(|(index, field)| (fold_name(&field.name), index)).collect();
    for field in found {
        let path = format!("{parent}{}", field.name);
        match (names.get(&fold_name(&field.name)).map(|&index| &mut own[index].kind), &field.kind) {
            (Some(Type::Struct(own)), Type::Struct(found)) => {
                add_missing(own, found, &format!("{path}."), added);
            }
            (Some(_), _) => {}
            (None, _) => {
                let mut field = field.clone();
                // The rows that are there have no value for it.
                if field.mode == Mode::Required {
                    field.mode = Mode::Nullable;
                }
                own.push(field.clone());
                added.push((path, field));
            }
        }
    }
}
