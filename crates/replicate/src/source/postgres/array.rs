//! An array's text as JSON, which can hold its NULLs and its dimensions.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;

use super::types::Scalar;
use super::value::{self, is_finite, write_json_string};

/// Appends the array, and says whether an element had to be changed. Lower bounds are dropped.
pub(super) fn write(out: &mut Vec<u8>, element: Scalar, delimiter: u8, text: &[u8]) -> bool {
    let mut rest = &text[memchr::memchr(b'{', text).unwrap_or(text.len())..];
    let (mut unquoted, mut converted, mut is_adjusted) = (Vec::new(), Vec::new(), false);
    while let Some((&first, after)) = rest.split_first() {
        if first == b'"' {
            rest = unquote(after, &mut unquoted);
            is_adjusted |= write_element(out, element, &unquoted, &mut converted);
        } else if let Some(at) = [b'{', b'}', delimiter].iter().position(|&mark| mark == first) {
            out.push(b"[],"[at]);
            rest = after;
        } else {
            let bare;
            (bare, rest) =
                rest.split_at(memchr::memchr2(delimiter, b'}', rest).unwrap_or(rest.len()));
            match bare {
                b"NULL" => out.extend(b"null"),
                _ => is_adjusted |= write_element(out, element, bare, &mut converted),
            }
        }
    }
    is_adjusted
}

/// Reads up to the closing quote, and returns what follows.
fn unquote<'a>(text: &'a [u8], out: &mut Vec<u8>) -> &'a [u8] {
    out.clear();
    let mut bytes = text.iter();
    while let Some(byte) = bytes.next().filter(|&&byte| byte != b'"') {
        out.extend(if *byte == b'\\' { bytes.next() } else { Some(byte) });
    }
    bytes.as_slice()
}

fn write_element(out: &mut Vec<u8>, of: Scalar, text: &[u8], converted: &mut Vec<u8>) -> bool {
    match of {
        Scalar::Bool => out.extend(if text == b"t" { "true" } else { "false" }.as_bytes()),
        Scalar::Integer | Scalar::Float | Scalar::Decimal(_) if is_finite(text) => out.extend(text),
        Scalar::Json | Scalar::Money(_) => return value::write(out, of, text),
        Scalar::Bytea | Scalar::Timestamp => {
            converted.clear();
            let is_adjusted = value::write(converted, of, text);
            match of {
                Scalar::Bytea => write_json_string(out, STANDARD.encode(&converted).as_bytes()),
                // A string can hold what a TIMESTAMP cannot.
                _ => write_json_string(out, if is_adjusted { text } else { converted }),
            }
        }
        _ => write_json_string(out, text),
    }
    false
}
