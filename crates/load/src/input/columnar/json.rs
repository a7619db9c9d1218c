//! Values as JSON, for JSON columns and for the records of rejects.

use std::io::Write;

use rowonce_rows::value::check_json;
use rowonce_rows::{Datum, RowError};

use super::scalar;
use super::shape::{Scalar, Shape, ShapeId, Shapes};
use super::tape::Token;
use crate::input::MAX_ROW_BYTES;

/// Numbers are numbers, a map with keys of text is an object, and all else is as `cat` prints it.
pub(super) struct Printer<'a> {
    shapes: &'a Shapes,
    pub(super) json: Vec<u8>,
    /// About the first value that could not be printed, and is `null`.
    pub(super) error: Option<RowError>,
}

impl<'a> Printer<'a> {
    pub(super) fn print(shapes: &'a Shapes, shape: ShapeId, token: Token) -> Self {
        let mut printer = Self { shapes, json: Vec::new(), error: None };
        printer.value(shape, token);
        printer
    }

    fn value(&mut self, shape: ShapeId, token: Token) {
        let shapes = self.shapes;
        match (&shapes[shape], token) {
            (_, Token::Null) => self.json.extend(b"null"),
            (Shape::Scalar(scalar), _) => self.scalar(*scalar, token),
            (Shape::Record { members, .. }, _) => {
                self.each(*b"{}", members.iter().zip(token.children()), |this, (member, value)| {
                    this.entry(member.name.as_bytes(), member.shape, value);
                });
            }
            (&Shape::List { element, is_map, .. }, _) => match shapes.members(element) {
                [key, value] if is_map && self.has_text_keys(key.shape, token) => {
                    self.each(*b"{}", token.children().filter_map(key_and_value), |this, entry| {
                        this.entry(entry.0, value.shape, entry.1);
                    });
                }
                _ => self.each(*b"[]", token.children(), |this, item| this.value(element, item)),
            },
            (Shape::Union(branches), _) => {
                token.branch().into_iter().for_each(|(at, value)| self.value(branches[at], value));
            }
        }
    }

    fn has_text_keys(&self, key: ShapeId, map: Token) -> bool {
        self.shapes[key] == Shape::Scalar(Scalar::Text)
            && map.children().all(|entry| key_and_value(entry).is_some())
    }

    fn each<T>(
        &mut self,
        brackets: [u8; 2],
        items: impl Iterator<Item = T>,
        print: impl Fn(&mut Self, T),
    ) {
        self.json.push(brackets[0]);
        for (index, item) in items.enumerate() {
            // Names are printed for each value, so JSON may be far longer than the tape.
            if self.json.len() > MAX_ROW_BYTES {
                let expected = format!("at most {} MiB of JSON", MAX_ROW_BYTES >> 20);
                self.error.get_or_insert(RowError::expecting(expected));
                break;
            }
            self.json.extend((index > 0).then_some(b','));
            print(self, item);
        }
        self.json.push(brackets[1]);
    }

    fn entry(&mut self, key: &[u8], shape: ShapeId, value: Token) {
        self.string(key);
        self.json.push(b':');
        self.value(shape, value);
    }

    fn scalar(&mut self, scalar: Scalar, token: Token) {
        let value = scalar::read(scalar, token, false).unwrap_or_else(|error| {
            self.error.get_or_insert(error);
            scalar::Value::Datum(Datum::Null)
        });
        let datum = value.datum();
        let is_bare = match datum {
            Datum::Text(text) if scalar == Scalar::Json && check_json(text).is_ok() => {
                return self.json.extend(text);
            }
            Datum::Text(text) => return self.string(text),
            Datum::Null | Datum::Bool(_) | Datum::Integer(_) => true,
            Datum::Float(number) => number.is_finite(),
            Datum::Double(number) => number.is_finite(),
            _ => false,
        };
        let quote = if is_bare { "" } else { "\"" };
        _ = write!(self.json, "{quote}{datum}{quote}");
    }

    /// Bytes that are not UTF-8 stay as they are, for a JSON column to refuse.
    fn string(&mut self, text: &[u8]) {
        self.json.push(b'"');
        for &byte in text {
            match byte {
                b'"' | b'\\' => self.json.extend([b'\\', byte]),
                b'\n' => self.json.extend(br"\n"),
                ..b' ' if self.json.len() <= MAX_ROW_BYTES => {
                    _ = write!(self.json, "\\u{byte:04x}")
                }
                _ => self.json.push(byte),
            }
        }
        self.json.push(b'"');
    }
}

fn key_and_value(entry: Token<'_>) -> Option<(&[u8], Token<'_>)> {
    let mut parts = entry.children();
    match (parts.next()?, parts.next()?) {
        (Token::Bytes(key), value) => Some((key, value)),
        _ => None,
    }
}
