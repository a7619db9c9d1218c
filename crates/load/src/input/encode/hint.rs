//! What would make a rejected record load.

use rowonce_rows::RowError;

use crate::input::{csv, json_layout};

pub(super) fn for_json(error: &RowError, record: &[u8]) -> Option<String> {
    if error.is_unknown_column() {
        Some("pass --ignore-unknown-values to leave it out".into())
    } else if str::from_utf8(record).is_err() {
        Some("if the file is not UTF-8, name its encoding, as in --encoding windows-1252".into())
    } else if json_layout::is_out_of_line(record) {
        Some("if objects span lines or share them, pass --format json".into())
    } else {
        None
    }
}

pub(super) fn for_csv(error: &RowError, record: &[u8], has_spare_fields: bool) -> Option<String> {
    let is_null_like = |value: &&str| {
        csv::null_like(value.as_bytes()).is_some() && !error.expected().contains("REQUIRED")
    };
    let line_breaks = memchr::memchr_iter(b'\n', csv::without_line_end(record)).count();
    if error.column().is_none() && line_breaks > 0 {
        Some(format!("check its quotes, which join {} lines into one record", line_breaks + 1))
    } else if has_spare_fields {
        let hint = "quote any field that holds the delimiter, or pass --ignore-unknown-values to \
                    drop the last fields";
        Some(hint.into())
    } else if let Some(value) = error.column().and(error.value()).filter(is_null_like) {
        Some(format!("if that means NULL, pass --null-marker='{}'", value.trim()))
    } else {
        for_json(error, record)
    }
}
