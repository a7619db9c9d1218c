//! Values as the engine takes them.
//!
//! The log's [binary](Layout) values are first written as the server would have sent them. One
//! [`Format`] then serves both the log and a snapshot, so the two cannot disagree.

mod binary;
mod charset;
mod json;
mod scalar;

use std::sync::Arc;

pub(super) use binary::{Layout, inflate};
pub(super) use charset::{Charset, Charsets};
use rowonce_rows::value::{check_json, parse_date};

use super::cursor::{Parsed, invalid};
use crate::source::Rows;

/// The most that rows may take before they are handed over, and so the limit of one row.
const MAX_ROW_BYTES: usize = 256 << 20;

/// How the server's text of a value becomes a cell.
#[derive(Clone, Debug)]
pub(super) enum Format {
    /// An integer or a decimal, perhaps with ZEROFILL's zeros.
    Number,
    /// A FLOAT, sent as the double that equals it.
    Float,
    Double,
    /// A DATE, DATETIME or TIMESTAMP.
    Date,
    Time,
    Text(Arc<Charset>),
    /// Bytes, which Datastream carries as hexadecimal text.
    Hex,
    Json(Arc<Charset>),
}

impl Format {
    pub(super) fn push(&self, text: &[u8], rows: &mut Rows) -> Parsed<()> {
        if rows.byte_len() + text.len() > MAX_ROW_BYTES {
            return Err(invalid("a row is larger than 256 MiB; exclude the table"));
        }
        match self {
            Self::Number => {
                let is_padding = |pair: &&[u8]| pair[0] == b'0' && pair[1] != b'.';
                rows.push(&text[text.windows(2).take_while(is_padding).count()..]);
            }
            Self::Float | Self::Double => {
                let number = str::from_utf8(text).ok().and_then(|text| text.parse::<f64>().ok());
                let number = number.ok_or_else(|| invalid("a float is not a number"))?;
                // MariaDB prints no negative zero, and adding zero makes it positive.
                rows.push_with(|out| match self {
                    Self::Float => scalar::write_float(&format!("{:e}", number as f32 + 0.0), out),
                    _ => scalar::write_float(&format!("{:e}", number + 0.0), out),
                });
            }
            Self::Date => push_date(text, rows),
            Self::Time => rows.push_with(|out| out.extend([b"0-0 0 ", text].into_iter().flatten())),
            Self::Text(charset) => {
                let is_exact = rows.push_with(|out| charset.convert(text, out));
                rows.adjusted += u64::from(!is_exact);
            }
            Self::Hex => rows.push_with(|out| write_hex(text, out)),
            Self::Json(charset) => {
                let is_exact = rows.push_with(|out| write_json(charset, text, out));
                rows.adjusted += u64::from(!is_exact);
            }
        }
        Ok(())
    }
}

fn write_hex(bytes: &[u8], out: &mut Vec<u8>) {
    let digit = |nibble: u8| b"0123456789abcdef"[usize::from(nibble)];
    out.reserve(2 * bytes.len());
    out.extend(bytes.iter().flat_map(|byte| [digit(byte >> 4), digit(byte & 15)]));
}

/// A day that no calendar has becomes NULL, and one of the year 0 the first moment of the year 1.
fn push_date(text: &[u8], rows: &mut Rows) {
    let day = text.get(..10).unwrap_or(text);
    if parse_date(day).is_ok() {
        return rows.push(text);
    }
    rows.adjusted += 1;
    match day.strip_prefix(b"0000") {
        Some(rest) if parse_date(&[b"0004", rest].concat()).is_ok() => {
            rows.push(if text.len() == 10 { b"0001-01-01" } else { b"0001-01-01 00:00:00" });
        }
        _ => rows.push_null(),
    }
}

/// MariaDB keeps JSON as text and is lenient about it. What is not JSON becomes a JSON string.
fn write_json(charset: &Charset, text: &[u8], out: &mut Vec<u8>) -> bool {
    let start = out.len();
    let is_exact = charset.convert(text, out);
    if check_json(&out[start..]).is_ok() {
        return is_exact;
    }
    let text = out.split_off(start);
    json::write_string(&text, out);
    false
}
