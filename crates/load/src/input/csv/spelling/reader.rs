//! Takes a short text apart from left to right.

use std::ops::RangeInclusive;

use super::number::split_digits;
use super::words;

/// The text that is still unread.
#[derive(Clone, Copy)]
pub(super) struct Reader<'a>(pub(super) &'a [u8]);

#[derive(Clone, Copy)]
pub(super) struct Digits {
    pub(super) value: u32,
    pub(super) count: usize,
}

impl<'a> Reader<'a> {
    /// Takes this text, in any case, if it comes next.
    pub(super) fn eat(&mut self, text: &str) -> bool {
        let found = self.0.get(..text.len()).is_some_and(|start| words::is(start, text));
        self.0 = &self.0[if found { text.len() } else { 0 }..];
        found
    }

    /// Takes any run of these bytes.
    pub(super) fn skip(&mut self, bytes: &[u8]) {
        self.take_while(|byte| bytes.contains(byte));
    }

    /// Takes the end of `1st` or `4th`, if it comes next.
    pub(super) fn ordinal(&mut self) {
        _ = ["st", "nd", "rd", "th"].into_iter().any(|ending| self.eat(ending));
    }

    pub(super) fn word(&mut self) -> &'a [u8] {
        self.take_while(u8::is_ascii_alphabetic)
    }

    /// Takes all the digits that come next, if they are one to nine.
    pub(super) fn digits(&mut self) -> Option<Digits> {
        let (digits, rest) = split_digits(self.0);
        (1..=9).contains(&digits.len()).then(|| {
            self.0 = rest;
            let value = digits.iter().fold(0, |value, digit| 10 * value + u32::from(digit - b'0'));
            Digits { value, count: digits.len() }
        })
    }

    pub(super) fn number(&mut self, digits: RangeInclusive<usize>) -> Option<u32> {
        self.digits().filter(|it| digits.contains(&it.count)).map(|it| it.value)
    }

    pub(super) fn take_while(&mut self, is_wanted: impl Fn(&u8) -> bool) -> &'a [u8] {
        let taken;
        (taken, self.0) = self.0.split_at(self.0.iter().take_while(|it| is_wanted(it)).count());
        taken
    }
}
