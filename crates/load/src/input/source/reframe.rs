//! Makes NDJSON of a JSON array, or of objects that follow each other in any layout.
//!
//! In the result an LF ends each record, and each line end of the file is a CR, which JSON takes as
//! white space. So counting CRs gives the file's own line numbers. Only strings and brackets are
//! followed here; whether a record is valid is for its reader to say.

use super::stage::{Stage, StageError};

#[derive(Default)]
pub(super) struct Reframer {
    /// How many lines have ended.
    lines: u64,
    follows_cr: bool,
    place: Place,
    /// The line on which the open array starts.
    array_line: u64,
    record: Option<Record>,
    /// The line on which the last record started.
    record_line: u64,
    has_left_lines: bool,
}

/// What comes before the next record.
#[derive(Clone, Copy, Default, PartialEq)]
enum Place {
    #[default]
    Outside,
    Opening,
    Element,
    Comma,
}

#[derive(Clone, Copy, Default)]
struct Record {
    /// Brackets that are open.
    depth: u64,
    is_in_string: bool,
    is_escaped: bool,
}

impl Stage for Reframer {
    fn convert(&mut self, input: &[u8], output: &mut Vec<u8>) -> Result<(), StageError> {
        if input.is_empty() {
            return self.finish();
        }
        let mut at = 0;
        while let Some(&byte) = input.get(at) {
            if matches!(byte, b'\n' | b'\r') {
                self.line_end(byte, output)?;
                at += 1;
                continue;
            }
            self.follows_cr = false;
            at += match self.record {
                Some(record) => self.copy(record, &input[at..], output),
                None => self.between(byte)?,
            };
        }
        Ok(())
    }
}

impl Reframer {
    /// Whether the records so far were anything but one on each line.
    pub(super) fn has_left_lines(&self) -> bool {
        self.has_left_lines
    }

    fn line_end(&mut self, byte: u8, output: &mut Vec<u8>) -> Result<(), StageError> {
        if std::mem::replace(&mut self.follows_cr, byte == b'\r') && byte == b'\n' {
            return Ok(());
        }
        match self.record {
            Some(Record { is_in_string: true, .. }) => {
                return Err(self.fault(
                    r"a string is not closed on this line; close it, or write its line break as \n",
                ));
            }
            Some(Record { depth: 1.., .. }) => {
                self.has_left_lines = true;
                output.push(b'\r');
            }
            Some(_) => {
                self.record = None;
                output.extend_from_slice(b"\n\r\n");
            }
            // A blank line of its own, so that the next record starts on its true line.
            None => output.extend_from_slice(b"\r\n"),
        }
        self.lines += 1;
        Ok(())
    }

    /// Takes a byte outside the records. Returns 0 if it starts one.
    fn between(&mut self, byte: u8) -> Result<usize, StageError> {
        let (place, starts_record) = match (self.place, byte) {
            // The last three make a byte order mark, which joined files have in the middle too.
            (_, b' ' | b'\t') | (Place::Outside, 0xef | 0xbb | 0xbf) => return Ok(1),
            (Place::Outside, b'{') => (Place::Outside, true),
            (Place::Outside, b'[') => {
                (self.array_line, self.has_left_lines) = (self.lines + 1, true);
                (Place::Opening, false)
            }
            (Place::Outside, _) => {
                return Err(self.fault("expected an object, an array or the end of the file; remove what is there instead, or put the objects between [ and ]"));
            }
            (Place::Opening | Place::Element, b']') => (Place::Outside, false),
            (Place::Element, b',') => (Place::Comma, false),
            (Place::Element, _) => {
                return Err(self.fault("expected a comma or ] behind an element of the array; check the commas and brackets up to here"));
            }
            (_, b',' | b']' | b'}') => {
                return Err(self.fault("expected an element of the array; remove the comma or bracket that is too many"));
            }
            _ => (Place::Element, true),
        };
        self.place = place;
        if starts_record {
            self.has_left_lines |= self.record_line == self.lines + 1;
            (self.record, self.record_line) = (Some(Record::default()), self.lines + 1);
        }
        Ok(usize::from(!starts_record))
    }

    /// Copies up to the end of the record, the line or `input`, and returns how far that is.
    fn copy(&mut self, mut record: Record, input: &[u8], output: &mut Vec<u8>) -> usize {
        let (mut at, mut has_ended) = (0, false);
        while let Some(&byte) = input.get(at).filter(|_| !has_ended) {
            match byte {
                b'\n' | b'\r' => break,
                _ if record.is_escaped => record.is_escaped = false,
                b'"' => record.is_in_string = !record.is_in_string,
                b'\\' => record.is_escaped = record.is_in_string,
                _ if record.is_in_string => {
                    let is_plain = |byte: &&u8| !matches!(byte, b'"' | b'\\' | b'\n' | b'\r');
                    at += input[at..].iter().take_while(is_plain).count();
                    continue;
                }
                b'{' | b'[' => record.depth += 1,
                // An element that is no object is a record too, so that it is reported.
                b',' | b']' if record.depth == 0 => {
                    has_ended = true;
                    break;
                }
                b'}' | b']' => {
                    has_ended = record.depth == 1;
                    record.depth = record.depth.saturating_sub(1);
                }
                _ => {}
            }
            at += 1;
        }
        output.extend_from_slice(&input[..at]);
        output.extend(has_ended.then_some(b'\n'));
        self.record = (!has_ended).then_some(record);
        at
    }

    fn finish(&self) -> Result<(), StageError> {
        let (line, problem) = match (self.record, self.place) {
            (Some(_), _) => (
                self.record_line,
                "the record that starts here is never closed; check its brackets, and whether the file was cut short",
            ),
            (None, Place::Outside) => return Ok(()),
            (None, _) => (
                self.array_line,
                "the array that starts here is never closed; check whether the file was cut short",
            ),
        };
        Err(StageError::Json { line, problem })
    }

    fn fault(&self, problem: &'static str) -> StageError {
        StageError::Json { line: self.lines + 1, problem }
    }
}
