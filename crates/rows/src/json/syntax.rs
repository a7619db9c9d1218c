//! The grammar of RFC 8259. Each step takes a position and returns the one after what it read.

use crate::scan::{self, Lanes};

/// The most levels of arrays and objects in one JSON value.
pub const MAX_JSON_DEPTH: usize = 500;

/// Where the text stops being JSON.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Malformed {
    pub(crate) at: usize,
    pub(crate) expected: &'static str,
}

/// Text that holds JSON.
#[derive(Clone, Copy)]
pub(crate) struct Source<'a> {
    pub(crate) bytes: &'a [u8],
    /// A line feed is white space, except in NDJSON, where it ends the record.
    pub(crate) multiline: bool,
    /// How long its arrays may make the output.
    pub(crate) output_limit: usize,
}

impl<'a> Source<'a> {
    pub(crate) fn document(bytes: &'a [u8]) -> Self {
        Self { bytes, multiline: true, output_limit: usize::MAX }
    }

    /// Text for the row that starts at `row_start` in the output, and must fit a request.
    pub(crate) fn for_row(bytes: &'a [u8], multiline: bool, row_start: usize) -> Self {
        Self { bytes, multiline, output_limit: row_start + rowonce_wire::MAX_REQUEST_BYTES }
    }

    /// The byte at `at`, or past the end a zero, which JSON allows nowhere.
    #[inline(always)]
    pub(crate) fn byte(&self, at: usize) -> u8 {
        self.bytes.get(at).copied().unwrap_or(0)
    }

    #[inline(always)]
    pub(crate) fn skip_space(&self, mut at: usize) -> usize {
        loop {
            let byte = self.byte(at);
            if byte > b' ' {
                return at;
            }
            if !(matches!(byte, b' ' | b'\t' | b'\r') || byte == b'\n' && self.multiline) {
                return at;
            }
            at += 1;
        }
    }

    /// Checks any value. It keeps its own stack, so deep input cannot overflow the thread's.
    pub(crate) fn skip_value(&self, mut at: usize) -> Result<usize, Malformed> {
        let mut is_object = [0u64; MAX_JSON_DEPTH.div_ceil(64)];
        let mut depth = 0;
        loop {
            match self.byte(at) {
                b'[' | b'{' if depth == MAX_JSON_DEPTH => {
                    return Err(Malformed { at, expected: "JSON nested at most 500 deep" });
                }
                open @ (b'[' | b'{') => {
                    at = self.skip_space(at + 1);
                    let (object, close) = if open == b'{' { (true, b'}') } else { (false, b']') };
                    if self.byte(at) != close {
                        is_object[depth / 64] &= !(1 << (depth % 64));
                        is_object[depth / 64] |= u64::from(object) << (depth % 64);
                        depth += 1;
                        if object {
                            at = self.skip_key(at)?;
                        }
                        continue;
                    }
                    at += 1;
                }
                _ => at = self.skip_scalar(at)?,
            }
            loop {
                let Some(level) = depth.checked_sub(1) else { return Ok(at) };
                let object = is_object[level / 64] >> (level % 64) & 1 == 1;
                let (next, more) = self.after_item(at, if object { b'}' } else { b']' })?;
                at = next;
                if more {
                    if object {
                        at = self.skip_key(at)?;
                    }
                    break;
                }
                depth = level;
            }
        }
    }

    /// Reads a comma and the space after it (true), or the bracket `close` (false).
    #[inline(always)]
    pub(crate) fn after_item(&self, mut at: usize, close: u8) -> Result<(usize, bool), Malformed> {
        if self.byte(at) != b',' {
            at = self.skip_space(at);
            if self.byte(at) == close {
                return Ok((at + 1, false));
            } else if self.byte(at) != b',' {
                let expected = if close == b'}' { "`,` or `}`" } else { "`,` or `]`" };
                return Err(Malformed { at, expected });
            }
        }
        Ok((self.skip_space(at + 1), true))
    }

    /// Reads a key, its colon and the space after that.
    pub(crate) fn skip_key(&self, at: usize) -> Result<usize, Malformed> {
        self.expect_key(at)?;
        self.skip_colon(self.string(at, |_| {})?)
    }

    pub(crate) fn expect_key(&self, at: usize) -> Result<(), Malformed> {
        match self.byte(at) {
            b'"' => Ok(()),
            _ => Err(Malformed { at, expected: "a key in double quotes" }),
        }
    }

    #[inline(always)]
    pub(crate) fn skip_colon(&self, at: usize) -> Result<usize, Malformed> {
        let at = self.skip_space(at);
        match self.byte(at) {
            b':' => Ok(self.skip_space(at + 1)),
            _ => Err(Malformed { at, expected: "`:` after the key" }),
        }
    }

    pub(crate) fn skip_scalar(&self, at: usize) -> Result<usize, Malformed> {
        match &scan::chunk::<5>(self.bytes, at) {
            [b'"', ..] => self.string(at, |_| {}),
            [b'-' | b'0'..=b'9', ..] => self.skip_number(at),
            [b'n', b'u', b'l', b'l', _] | [b't', b'r', b'u', b'e', _] => Ok(at + 4),
            b"false" => Ok(at + 5),
            _ => Err(Malformed { at, expected: "a JSON value" }),
        }
    }

    /// Reads the string whose quote is at `at`, and hands `piece` its unescaped UTF-8 in order.
    #[inline]
    pub(crate) fn string(
        &self,
        mut at: usize,
        mut piece: impl FnMut(&[u8]),
    ) -> Result<usize, Malformed> {
        at += 1;
        loop {
            let (end, ascii) = self.plain_text(at);
            let text = &self.bytes[at..end];
            if !ascii && !scan::is_utf8(text) {
                let valid = str::from_utf8(text).map_or_else(|error| error.valid_up_to(), str::len);
                return Err(Malformed { at: at + valid, expected: "UTF-8 text" });
            }
            piece(text);
            match self.bytes.get(end) {
                Some(b'"') => return Ok(end + 1),
                Some(b'\\') => {
                    let (character, next) = self.escape(end)?;
                    piece(character.encode_utf8(&mut [0; 4]).as_bytes());
                    at = next;
                }
                None | Some(b'\n' | b'\r') => {
                    return Err(Malformed { at: end, expected: "the string's closing quote" });
                }
                Some(_) => {
                    let expected = "an escape in place of the control character";
                    return Err(Malformed { at: end, expected });
                }
            }
        }
    }

    /// Where the text that needs no unescaping ends, and whether it is ASCII.
    #[inline(always)]
    pub(crate) fn plain_text(&self, mut at: usize) -> (usize, bool) {
        let mut non_ascii = 0;
        loop {
            let lanes = Lanes::new(scan::chunk(self.bytes, at));
            let stops = lanes.json_stops();
            non_ascii |= lanes.non_ascii() & (stops ^ stops.wrapping_sub(1));
            if stops != 0 {
                return (at + stops.trailing_zeros() as usize, non_ascii == 0);
            }
            at += 16;
        }
    }

    /// Reads the escape whose backslash is at `at`.
    #[inline]
    pub(crate) fn escape(&self, at: usize) -> Result<(char, usize), Malformed> {
        let character = match self.byte(at + 1) {
            b'u' => return self.unicode_escape(at),
            same @ (b'"' | b'\\' | b'/') => char::from(same),
            b'b' => '\u{8}',
            b'f' => '\u{c}',
            b'n' => '\n',
            b'r' => '\r',
            b't' => '\t',
            _ => return Err(Malformed { at, expected: r#"an escape such as \n, \" or \\"# }),
        };
        Ok((character, at + 2))
    }

    fn unicode_escape(&self, at: usize) -> Result<(char, usize), Malformed> {
        let unit = |at| {
            let [b'\\', b'u', hex @ ..] = scan::chunk::<6>(self.bytes, at) else { return None };
            hex.iter().try_fold(0, |unit, &digit| Some(unit << 4 | char::from(digit).to_digit(16)?))
        };
        let first = unit(at).ok_or(Malformed { at, expected: r"four hex digits after \u" })?;
        let (code, next) = match (first, (0xd800..0xdc00).contains(&first).then(|| unit(at + 6))) {
            (high, Some(Some(low @ 0xdc00..0xe000))) => {
                (0x10000 + ((high - 0xd800) << 10) + (low - 0xdc00), at + 12)
            }
            _ => (first, at + 6),
        };
        let lone = Malformed { at, expected: "both halves of a surrogate pair" };
        Ok((char::from_u32(code).ok_or(lone)?, next))
    }

    fn skip_number(&self, mut at: usize) -> Result<usize, Malformed> {
        at += usize::from(self.byte(at) == b'-');
        let end = self.skip_digits(at)?;
        if self.byte(at) == b'0' && end > at + 1 {
            return Err(Malformed { at, expected: "a number without leading zeros" });
        }
        at = end;
        if self.byte(at) == b'.' {
            at = self.skip_digits(at + 1)?;
        }
        if matches!(self.byte(at), b'e' | b'E') {
            at =
                self.skip_digits(at + 1 + usize::from(matches!(self.byte(at + 1), b'+' | b'-')))?;
        }
        Ok(at)
    }

    fn skip_digits(&self, start: usize) -> Result<usize, Malformed> {
        let mut at = start;
        while self.byte(at).is_ascii_digit() {
            at += 1;
        }
        if at > start { Ok(at) } else { Err(Malformed { at, expected: "a digit" }) }
    }
}
