//! Infers the columns of NDJSON.
//!
//! Nearly every line fits the shape that earlier lines have built, and then it does not matter
//! whether it is valid. So the walk checks little, and a line is validated only once it is about to
//! change something.

use memchr::{memchr, memchr2};
use rowonce_rows::schema::{MAX_COLUMNS, MAX_DEPTH};
use rowonce_rows::value::check_json;
use rowonce_rows::{Field, SchemaError};
use wide::u8x16;

use super::glance::{self, Window};
use super::key::Hints;
use super::scalar::Seen;
use super::shape::{BOOLEAN, MAX_NESTED_KEYS, NUMBER, Object, STRING, Scalar, Shape, why};
use crate::input::bind::ndjson_start;
use crate::input::csv::names::quoted;
use crate::input::csv::spelling::number::split_digits;
use crate::input::pipeline::{Pipeline, Worker};
use crate::input::split::{Piece, Splitter};
use crate::input::{Input, InputError, OnProgress, Position};

/// How many members one piece may add below the top level, which bounds its memory.
const MAX_NEW_MEMBERS: usize = MAX_COLUMNS;

pub(super) fn infer(
    input: &Input,
    progress: &OnProgress,
    notes: &mut Vec<String>,
) -> Result<Vec<Field>, InputError> {
    let starts = (0..input.0.files.len()).map(|file| ndjson_start(input, file));
    let splitter = Splitter::new(input, starts.collect::<Result<_, _>>()?);
    let mut row = Object::default();
    for result in Pipeline::start(splitter, Scanner)? {
        let (end, found) = result?;
        row.join(found);
        if !row.shrink_to_a_table() {
            return Err(InputError::Schema(SchemaError::TooManyColumns));
        }
        if let Some([one, other]) = row.rival_keys().map(|keys| keys.map(quoted)) {
            let path = input.file(end.file).source.path.clone();
            return Err(InputError::RivalKeys { path, one, other });
        }
        progress(input.bytes_before(end));
    }
    Ok(row.into_fields("", notes))
}

#[derive(Clone)]
struct Scanner;

impl Worker for Scanner {
    type Output = (Position, Object);

    fn work(
        &mut self,
        piece: Piece,
        text: &[u8],
        emit: &mut dyn FnMut(Self::Output) -> bool,
    ) -> Result<(), InputError> {
        emit((piece.end, scan(text)?));
        Ok(())
    }
}

fn scan(mut text: &[u8]) -> Result<Object, InputError> {
    let mut row = Object::default();
    let mut walk = Walk { line: &[], onward: &[], at: 0, is_valid: false, room: MAX_NEW_MEMBERS };
    while !text.is_empty() {
        let length = memchr(b'\n', text).map_or(text.len(), |end| end + 1);
        (walk.onward, walk.at, walk.is_valid) = (text, 0, false);
        (walk.line, text) = text.split_at(length);
        if walk.peek() == Some(b'{') && walk.object(&mut row, 0).flatten().is_some() {
            return Err(InputError::Schema(SchemaError::TooManyColumns));
        }
    }
    Ok(row)
}

/// Walks one line. A step that returns `None` has found it malformed.
struct Walk<'a> {
    line: &'a [u8],
    /// The line and all behind it, so that a window may reach past its end.
    onward: &'a [u8],
    at: usize,
    is_valid: bool,
    room: usize,
}

impl<'a> Walk<'a> {
    /// Walks an object inside `depth` others. Gives a reason if it cannot be a STRUCT.
    fn object(&mut self, object: &mut Object, depth: usize) -> Option<Option<&'static str>> {
        self.at += 1;
        object.visits += 1;
        let (mut previous, mut expected) = (usize::MAX, 0);
        while self.peek()? != b'}' {
            let mut index = expected;
            if !self.eat_key(object, index) {
                let hash = self.window(0).map_or(0, Hints::hash);
                let [last, earlier] = object.hints.get(hash);
                if self.eat_key(object, last.into()) {
                    index = last.into();
                } else if self.eat_key(object, earlier.into()) {
                    index = earlier.into();
                } else {
                    let Some(found) = self.key(object, depth)? else {
                        return Some(Some(why::MANY_KEYS));
                    };
                    index = found;
                    object.hints.set(hash, index, object.members.len());
                }
                if let Some(previous) = object.members.get_mut(previous) {
                    previous.successor = index;
                }
            }
            let member = &mut object.members[index];
            (previous, expected) = (index, member.successor);
            // At the top there is nothing to keep as JSON, and the encoder rejects the line.
            if std::mem::replace(&mut member.visited_in, object.visits) == object.visits
                && depth > 0
            {
                return Some(Some(why::SAME_KEYS));
            }
            self.value(&mut member.shape, depth)?;
            self.at += usize::from(self.peek()? == b',');
        }
        self.at += 1;
        Some(None)
    }

    /// Steps over the key, if it is this member's.
    #[inline(always)]
    fn eat_key(&mut self, object: &Object, index: usize) -> bool {
        let written = object.members.get(index).and_then(|member| member.written.as_ref());
        let length = written.and_then(|key| key.length_in(&self.onward[self.at..]));
        length.map(|length| self.at += length).is_some()
    }

    /// Reads a key that could not be guessed. Gives no index if there is no room for it.
    #[inline(never)]
    fn key(&mut self, object: &mut Object, depth: usize) -> Option<Option<usize>> {
        let start = self.at;
        self.string()?;
        let literal = &self.line[start..self.at];
        (self.peek()? == b':').then_some(())?;
        self.at += 1;
        if let Some(index) = object.recall(literal) {
            return Some(Some(index));
        }
        self.validate()?;
        let key: String = serde_json::from_slice(literal).ok()?;
        let index = match object.find(&key) {
            Some(index) => index,
            None if depth == 0 && object.members.len() == MAX_COLUMNS => return Some(None),
            None if depth > 0 && (object.members.len() == MAX_NESTED_KEYS || self.room == 0) => {
                return Some(None);
            }
            None => {
                self.room -= usize::from(depth > 0);
                object.add(&key, &self.line[start..self.at])
            }
        };
        object.remember(literal, &key, index);
        Some(Some(index))
    }

    #[inline(always)]
    fn value(&mut self, shape: &mut Shape, depth: usize) -> Option<()> {
        let first = self.peek()?;
        if let Shape::Scalar(own) = shape
            && let Some(length) = self.covered(*own, first)
        {
            self.at += length;
            return Some(());
        }
        let found = match first {
            b'{' | b'[' => return self.container(shape, depth),
            b'n' => {
                self.at += "null".len();
                return Some(());
            }
            b'"' => {
                let text = self.string()?;
                let is_settled = matches!(shape, Shape::Scalar(own) if own.seen.is_text());
                let seen = if is_settled { Seen::TEXT } else { Seen::of_json_string(text) };
                Scalar { seen, kinds: STRING }
            }
            b't' | b'f' => {
                self.at += "true".len() + usize::from(first == b'f');
                Scalar { seen: Seen::BOOL, kinds: BOOLEAN }
            }
            _ => Scalar { seen: Seen::of_json_number(self.number()?), kinds: NUMBER },
        };
        match shape {
            Shape::Scalar(own) if own.covers(found) => Some(()),
            _ => self.change(shape, Shape::Scalar(found)),
        }
    }

    /// The length of the next value, if a glance shows that it adds nothing to `own`.
    #[inline(always)]
    fn covered(&self, own: Scalar, first: u8) -> Option<usize> {
        let (length, seen) = match own.kinds {
            NUMBER => {
                let window = self.window(0)?;
                let (found, _) = glance::number(window, own.seen)?;
                (window[found.length] | 0x20 != b'e').then_some((found.length, found.seen))?
            }
            STRING if first == b'"' && !own.seen.is_text() => {
                let window = self.window(1)?;
                let found = glance::moment(window)?;
                (window[found.length] == b'"').then_some((found.length + 2, found.seen))?
            }
            _ => return None,
        };
        own.seen.covers(seen).then_some(length)
    }

    #[inline(always)]
    fn window(&self, ahead: usize) -> Option<&'a Window> {
        self.onward.get(self.at + ahead..)?.first_chunk()
    }

    fn container(&mut self, shape: &mut Shape, depth: usize) -> Option<()> {
        let (start, is_object) = (self.at, self.line[self.at] == b'{');
        if let Shape::Unknown = shape {
            let empty = match is_object {
                true if depth == MAX_DEPTH => Shape::Json(why::DEEP),
                true => Shape::Object(Box::default()),
                false => Shape::Array(Box::default()),
            };
            self.change(shape, empty)?;
        }
        let problem = match shape {
            Shape::Object(object) if is_object => self.object(object, depth + 1)?,
            Shape::Array(element) if !is_object => self.array(element, depth)?,
            _ => Some(why::MIXED),
        };
        let Some(why) = problem else { return Some(()) };
        self.change(shape, Shape::Json(why))?;
        self.at = start;
        self.skip_container()
    }

    fn array(&mut self, element: &mut Shape, depth: usize) -> Option<Option<&'static str>> {
        self.at += 1;
        loop {
            match self.peek()? {
                b']' => break,
                b'[' => return Some(Some(why::NESTED_ARRAYS)),
                b'n' => return Some(Some(why::NULL_ELEMENTS)),
                _ => self.value(element, depth)?,
            }
            self.at += usize::from(self.peek()? == b',');
        }
        self.at += 1;
        Some(None)
    }

    fn change(&mut self, shape: &mut Shape, found: Shape) -> Option<()> {
        if !matches!(shape, Shape::Json(_)) {
            self.validate()?;
            shape.join(found);
        }
        Some(())
    }

    fn validate(&mut self) -> Option<()> {
        self.is_valid = self.is_valid || check_json(self.line).is_ok();
        self.is_valid.then_some(())
    }

    fn skip_container(&mut self) -> Option<()> {
        let mut depth = 0usize;
        loop {
            match self.line.get(self.at)? {
                b'"' => {
                    self.string()?;
                    continue;
                }
                b'{' | b'[' => depth += 1,
                b'}' | b']' => depth -= 1,
                _ => {}
            }
            self.at += 1;
            if depth == 0 {
                return Some(());
            }
        }
    }

    /// Gives the text between the quotes, with its escapes as they are.
    #[inline(always)]
    fn string(&mut self) -> Option<&'a [u8]> {
        let start = self.at + 1;
        let mut end = start;
        loop {
            end += self.string_stop(end)?;
            if *self.line.get(end)? == b'"' {
                self.at = end + 1;
                return Some(&self.line[start..end]);
            }
            end += 2;
        }
    }

    /// How far the next quote or backslash is. Most strings are too short to be worth a call.
    #[inline(always)]
    fn string_stop(&self, from: usize) -> Option<usize> {
        let is_stop = |it: u8x16| it.simd_eq(u8x16::splat(b'"')) | it.simd_eq(u8x16::splat(b'\\'));
        match self.onward.get(from..)?.first_chunk().map_or(0, |it| glance::mask(it, is_stop)) {
            0 => memchr2(b'"', b'\\', self.line.get(from..)?),
            stops => Some(stops.trailing_zeros() as usize),
        }
    }

    #[inline(always)]
    fn number(&mut self) -> Option<&'a [u8]> {
        let rest = &self.line[self.at..];
        let is_part = |byte: &&u8| matches!(byte, b'0'..=b'9' | b'-' | b'+' | b'.' | b'e' | b'E');
        let mut length = 0;
        while rest.get(length).as_ref().is_some_and(is_part) {
            length += 1 + split_digits(&rest[length + 1..]).0.len();
        }
        self.at += length;
        (length > 0).then(|| &rest[..length])
    }

    /// Skips white space, and gives the byte behind it.
    #[inline(always)]
    fn peek(&mut self) -> Option<u8> {
        while *self.line.get(self.at)? <= b' ' {
            self.at += 1;
        }
        Some(self.line[self.at])
    }
}

#[cfg(test)]
mod tests {
    use super::glance::tests::{SORTS, sample};
    use super::*;

    /// A line on its own has no earlier one to guess from, and so takes no shortcut.
    #[test]
    fn lines_together_show_what_they_show_apart() {
        let mut rng = fastrand::Rng::with_seed(1);
        let long = "a_key_that_is_longer_than_any_window_";
        let keys =
            ["a".into(), "ab".into(), "b\\\"".into(), format!("{long}1"), format!("{long}2")];
        for _ in 0..600 {
            let mut members: Vec<_> = keys.iter().map(|key| (key, rng.u8(..SORTS))).collect();
            let (mut text, mut apart) = (Vec::new(), Object::default());
            for _ in 0..12 {
                if rng.bool() {
                    rng.shuffle(&mut members);
                }
                let mut line = Vec::new();
                for &(key, sort) in &members {
                    let quote = if sort > 5 { &b"\""[..] } else { b"" };
                    let value = match rng.u8(..10) {
                        0 => b"null".into(),
                        _ if sort == 5 => sample(&mut rng, sort, 20).to_ascii_lowercase(),
                        _ => [quote, &sample(&mut rng, sort, 20), quote].concat(),
                    };
                    let (before, space) = (if line.is_empty() { '{' } else { ',' }, rng.usize(..2));
                    line.extend(format!("{before}\"{key}\":{:space$}", "").bytes().chain(value));
                }
                line.push(b'}');
                line.truncate(rng.usize(..10 * line.len()));
                line.push(b'\n');
                apart.join(scan(&line).unwrap());
                text.extend(line);
            }
            let fields = |row: Object| row.into_fields("", &mut Vec::new());
            assert_eq!(fields(scan(&text).unwrap()), fields(apart), "{}", text.escape_ascii());
        }
    }
}
