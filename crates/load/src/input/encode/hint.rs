//! What would make a rejected record load.

use std::cmp::Ordering;

use rowonce_rows::RowError;

use crate::input::csv::spelling::{Doubt, words};
use crate::input::{csv, json_layout};

pub(super) fn for_json(error: &RowError, record: &[u8]) -> Option<String> {
    if error.is_unknown_column() {
        Some("pass --add-columns to add it, or --ignore-unknown-values to leave it out".into())
    } else if str::from_utf8(record).is_err() {
        Some("if the file is not UTF-8, name its encoding, as in --encoding windows-1252".into())
    } else if error.expected().contains("given twice") {
        let hint = "keys that differ only in case, or in characters that become _, are one column; \
                    rename one, as with jq";
        Some(hint.into())
    } else if json_layout::is_out_of_line(record) {
        Some("if objects span lines or share them, pass --format json".into())
    } else {
        None
    }
}

/// `width` compares the record's fields with those that it should have.
pub(super) fn for_csv(error: &RowError, record: &[u8], width: Ordering) -> Option<String> {
    let is_null_like = |value: &&str| {
        words::null(value.as_bytes()).is_some() && !error.expected().contains("REQUIRED")
    };
    let line_breaks = memchr::memchr_iter(b'\n', csv::without_line_end(record)).count();
    let is_count = |value: &str| value.len() >= 9 && value.parse::<f64>().is_ok();
    if let Some(doubt) = Doubt::of(error) {
        Some(doubt.remedy().into())
    } else if error.expected().contains("closing quote") {
        Some("if quotes are plain text in this file, pass --quote ''".into())
    } else if error.column().is_none() && line_breaks > 0 {
        Some(format!("check its quotes, which join {} lines into one record", line_breaks + 1))
    } else if width.is_lt() {
        Some("if the last fields are NULL, pass --allow-jagged-rows".into())
    } else if width.is_gt() {
        let hint = "quote any field that holds the delimiter, or pass --ignore-unknown-values to \
                    drop the last fields";
        Some(hint.into())
    } else if let Some(value) = error.column().and(error.value()).filter(is_null_like) {
        Some(format!("if that means NULL, pass --null-marker='{}'", value.trim()))
    } else if error.expected().contains("TIMESTAMP") && error.value().is_some_and(is_count) {
        Some("if it counts seconds from 1970, pass --timestamp-format %s".into())
    } else {
        for_json(error, record)
    }
}
