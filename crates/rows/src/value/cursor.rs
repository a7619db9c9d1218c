//! Reads short text from left to right.

use super::ValueError;

/// The text that is still unread. Any mismatch is reported as `error`.
pub(super) struct Cursor<'a> {
    pub(super) rest: &'a [u8],
    pub(super) error: ValueError,
}

impl<'a> Cursor<'a> {
    pub(super) fn new(text: &'a [u8], error: ValueError) -> Self {
        Self { rest: text, error }
    }

    /// Takes the next byte if it is this one, in either case.
    pub(super) fn eat(&mut self, byte: u8) -> bool {
        let found = self.rest.first().is_some_and(|first| first.eq_ignore_ascii_case(&byte));
        self.rest = &self.rest[usize::from(found)..];
        found
    }

    pub(super) fn expect(&mut self, byte: u8) -> Result<(), ValueError> {
        let found = self.eat(byte);
        self.require(found)
    }

    pub(super) fn require(&self, holds: bool) -> Result<(), ValueError> {
        if holds { Ok(()) } else { Err(self.error) }
    }

    pub(super) fn finish(&self) -> Result<(), ValueError> {
        self.require(self.rest.is_empty())
    }

    pub(super) fn take_while(&mut self, wanted: impl Fn(&u8) -> bool) -> &'a [u8] {
        let taken;
        (taken, self.rest) = self.rest.split_at(self.rest.iter().take_while(|b| wanted(b)).count());
        taken
    }

    /// Takes an optional sign, and gives -1 or 1.
    pub(super) fn sign(&mut self) -> i64 {
        if !self.eat(b'+') && self.eat(b'-') { -1 } else { 1 }
    }

    /// Takes a number of `fewest` to `most` digits; `most` is at most 18.
    pub(super) fn number(&mut self, fewest: usize, most: usize) -> Result<i64, ValueError> {
        let digits = self.take_while(u8::is_ascii_digit);
        self.require((fewest..=most).contains(&digits.len()))?;
        Ok(value_of(digits))
    }

    /// Takes an optional fraction of a second, and gives its microseconds.
    pub(super) fn fraction(&mut self) -> Result<i64, ValueError> {
        if !self.eat(b'.') {
            return Ok(0);
        }
        let digits = self.take_while(u8::is_ascii_digit);
        self.require(!digits.is_empty())?;
        let (micros, finer) = digits.split_at(digits.len().min(6));
        if finer.iter().any(|&digit| digit != b'0') {
            return Err(ValueError::Fraction);
        }
        Ok(value_of(micros) * 10i64.pow(6 - micros.len() as u32))
    }
}

fn value_of(digits: &[u8]) -> i64 {
    digits.iter().fold(0, |value, digit| value * 10 + i64::from(digit - b'0'))
}
