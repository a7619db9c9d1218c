//! MySQL's binary JSON, written to the letter as the server writes it.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;

use super::scalar::{write_datetime, write_decimal, write_float, write_integer, write_time};
use super::{MAX_ROW_BYTES, write_hex};
use crate::source::mysql::cursor::{Cursor, Parsed, invalid};

/// The server's own limit is 100.
const MAX_DEPTH: usize = 150;

pub(super) fn write_document(document: &[u8], out: &mut Vec<u8>) -> Parsed<()> {
    match document.split_first() {
        Some((&kind, data)) => write_value(kind, data, 0, out),
        // What rows get when a NOT NULL column is added.
        None => write_value(4, &[0], 0, out),
    }
}

pub(super) fn write_string(text: &[u8], out: &mut Vec<u8>) {
    out.push(b'"');
    for &byte in text {
        match byte {
            b'"' | b'\\' => out.extend([b'\\', byte]),
            8..=10 | 12 | 13 => out.extend([b'\\', b"btn fr"[usize::from(byte - 8)]]),
            ..0x20 => {
                out.extend(b"\\u00");
                write_hex(&[byte], out);
            }
            _ => out.push(byte),
        }
    }
    out.push(b'"');
}

fn write_value(kind: u8, data: &[u8], depth: usize, out: &mut Vec<u8>) -> Parsed<()> {
    if depth > MAX_DEPTH || out.len() > MAX_ROW_BYTES {
        return Err(invalid("a JSON value is larger than 256 MiB, or nested too deeply"));
    }
    let mut value = Cursor(data);
    match kind {
        0..=3 => write_container(kind, data, depth, out)?,
        4 => out.extend_from_slice(match value.byte()? {
            0 => b"null",
            1 => b"true",
            _ => b"false",
        }),
        5 => write_integer(value.le(2)? as i16, out),
        6 => write_integer(value.le(2)?, out),
        7 => write_integer(value.le(4)? as i32, out),
        8 => write_integer(value.le(4)?, out),
        9 => write_integer(value.le(8)? as i64, out),
        10 => write_integer(value.le(8)?, out),
        11 => {
            let start = out.len();
            write_float(&format!("{:e}", f64::from_bits(value.le(8)?)), out);
            if !out[start..].iter().any(|byte| b".e".contains(byte)) {
                out.extend(b".0");
            }
        }
        12 => write_string(counted(&mut value)?, out),
        15 => write_opaque(value.byte()?, Cursor(counted(&mut value)?), out)?,
        _ => return Err(invalid(format!("a JSON value has the unknown type {kind}"))),
    }
    Ok(())
}

/// Entries for the keys and then for the values, which point into the container or hold the value.
fn write_container(kind: u8, data: &[u8], depth: usize, out: &mut Vec<u8>) -> Parsed<()> {
    let (is_object, width) = (kind < 2, if kind & 1 == 0 { 2 } else { 4 });
    let at = |offset: u64| {
        let mut rest = Cursor(data);
        rest.take(offset as usize).map(|_| rest)
    };
    let mut entries = Cursor(data);
    let count = entries.le(width)? as usize;
    entries.take(width)?;
    let mut keys = Cursor(entries.take(if is_object { count * (width + 2) } else { 0 })?);
    out.push(if is_object { b'{' } else { b'[' });
    for index in 0..count {
        if index > 0 {
            out.extend(b", ");
        }
        if is_object {
            write_string(at(keys.le(width)?)?.take(keys.le(2)? as usize)?, out);
            out.extend(b": ");
        }
        let kind = entries.byte()?;
        let is_inline = matches!((kind, width), (4..=6, _) | (7 | 8, 4));
        let value = if is_inline { entries.take(width)? } else { at(entries.le(width)?)?.0 };
        write_value(kind, value, depth + 1, out)?;
    }
    out.push(if is_object { b'}' } else { b']' });
    Ok(())
}

/// A value of one of SQL's types.
fn write_opaque(sql_type: u8, mut value: Cursor, out: &mut Vec<u8>) -> Parsed<()> {
    let mut text = Vec::new();
    match sql_type {
        246 => {
            let (precision, scale) = (value.byte()?, value.byte()?);
            return write_decimal(&mut value, precision, scale, out);
        }
        7 | 12 => write_datetime(value.le(8)?, 6, &mut text),
        10 => {
            write_datetime(value.le(8)?, 0, &mut text);
            text.truncate(10);
        }
        11 => write_time(value.le(8)? as i64, 6, &mut text),
        253 => text.extend(value.0),
        _ => {
            let lines: Vec<_> = value.0.chunks(57).map(|it| BASE64_STANDARD.encode(it)).collect();
            text = format!("base64:type{sql_type}:{}", lines.join("\n")).into_bytes();
        }
    }
    write_string(&text, out);
    Ok(())
}

/// Bytes after their length, which has seven bits to a byte.
fn counted<'a>(data: &mut Cursor<'a>) -> Parsed<&'a [u8]> {
    let mut len = 0;
    for shift in (0..35).step_by(7) {
        let byte = data.byte()?;
        len |= usize::from(byte & 0x7f) << shift;
        if byte < 0x80 {
            break;
        }
    }
    data.take(len)
}
