//! Values as the cells of BigQuery's REST API.

use std::io::Write;

use super::super::BatchError;
use super::text;
use super::view::{Quoted, Values, View};

/// Writes `{"f":[{"v":…},…]}`.
pub(super) fn write_record(
    fields: &[View],
    row: usize,
    in_micros: bool,
    out: &mut Vec<u8>,
) -> Result<(), BatchError> {
    out.extend_from_slice(b"{\"f\":");
    write_cells(fields.iter().map(|field| (field, row)), in_micros, out)?;
    out.push(b'}');
    Ok(())
}

fn write_cells<'a>(
    cells: impl Iterator<Item = (&'a View<'a>, usize)>,
    in_micros: bool,
    out: &mut Vec<u8>,
) -> Result<(), BatchError> {
    out.push(b'[');
    for (index, (view, row)) in cells.enumerate() {
        out.extend_from_slice(if index == 0 { b"{\"v\":" } else { b",{\"v\":" });
        write_value(view, row, in_micros, out)?;
        out.push(b'}');
    }
    out.push(b']');
    Ok(())
}

fn write_value(
    view: &View,
    row: usize,
    in_micros: bool,
    out: &mut Vec<u8>,
) -> Result<(), BatchError> {
    match &view.values {
        _ if view.is_null(row) => out.extend_from_slice(b"null"),
        Values::String(array) | Values::Json(array) => text::string(array.value(row), out),
        Values::Struct(fields) => write_record(fields, row, in_micros, out)?,
        Values::List(offsets, elements) => {
            let indexes = offsets[row] as usize..offsets[row + 1] as usize;
            write_cells(indexes.map(|index| (&**elements, index)), in_micros, out)?;
        }
        _ => {
            out.push(b'"');
            write_bare(view, row, in_micros, out)?;
            out.push(b'"');
        }
    }
    Ok(())
}

/// A value that needs no escapes, without its quotes.
fn write_bare(
    view: &View,
    row: usize,
    in_micros: bool,
    out: &mut Vec<u8>,
) -> Result<(), BatchError> {
    let start = out.len();
    match &view.values {
        _ if view.is_null(row) => out.extend_from_slice(b"UNBOUNDED"),
        Values::Range(bounds) => {
            for (bound, before) in bounds.iter().zip(["[", ", "]) {
                out.extend_from_slice(before.as_bytes());
                write_bare(bound, row, in_micros, out)?;
            }
            out.push(b')');
        }
        Values::Quoted(Quoted::Timestamp(micros)) if in_micros => text::integer(micros[row], out),
        Values::Quoted(Quoted::Timestamp(micros)) => {
            let (sign, size) = (if micros[row] < 0 { "-" } else { "" }, micros[row].unsigned_abs());
            _ = write!(out, "{sign}{}.{:06}", size / 1_000_000, size % 1_000_000);
        }
        values => {
            view.write_json(row, out)?;
            if out[start] == b'"' {
                out.pop();
                out.remove(start);
            }
            // Clients read a fraction of a second only with all six digits.
            if let Values::Quoted(Quoted::Time(_) | Quoted::DateTime(_)) = values
                && let Some(point) = memchr::memchr(b'.', &out[start..])
            {
                out.resize(start + point + 7, b'0');
            }
        }
    }
    Ok(())
}
