//! The pass that finds a schema for all records.

pub(super) mod conventions;
mod csv;
mod evidence;
mod facts;
mod glance;
mod json;
mod key;
mod remarks;
pub(super) mod scalar;
mod scan;
mod shape;
mod skim;
pub(super) mod widen;

use rowonce_rows::Schema;

use super::{Format, Input, InputError, OnProgress};

/// The schema, and notes on it.
pub(super) fn infer(
    input: &Input,
    progress: &OnProgress,
) -> Result<(Schema, Vec<String>), InputError> {
    let files = &input.0.files;
    let mut filled = files.iter().filter(|file| file.source.len > file.dialect.start.offset);
    let first = filled.next().unwrap_or(&files[0]);
    let family = |format: Format| (!format.is_columnar()).then_some(format);
    if let Some(other) = filled.find(|it| family(it.dialect.format) != family(first.dialect.format))
    {
        return Err(InputError::Unsupported {
            path: other.source.path.clone(),
            kind: "not in the same format as the files before it",
            remedy: "load one format after the other, or pass --schema",
        });
    }
    let mut notes = Vec::new();
    let fields = match first.dialect.format {
        format if format.is_columnar() => return super::columnar::infer(input, progress),
        Format::Csv => csv::infer(input, &[], progress, &mut notes)?,
        _ => json::infer(input, progress, &mut notes)?,
    };
    if fields.is_empty() {
        return Err(InputError::NoColumns { path: first.source.path.clone() });
    }
    Ok((Schema::new(fields).map_err(InputError::Schema)?, notes))
}
