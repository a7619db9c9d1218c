//! Fast readers for the usual spelling of each type, found at the start of a window of input.
//!
//! Each gives the value and the length of its text. `None` is no verdict: the caller then finds the
//! text's end and asks the full parser, which must agree wherever these answer. Numbers are taken
//! only as JSON spells them, so that JSON and CSV share this code.

mod clock;
mod number;
#[cfg(test)]
mod tests;

pub(crate) use clock::{date, datetime, timestamp};
pub(crate) use number::{float64, int64, numeric, short_numeric};

use crate::scan::Lanes;

/// Long enough that a word read at any offset below 32 needs no bounds check.
pub(crate) const WINDOW: usize = 40;
pub(crate) type Window = [u8; WINDOW];

#[inline(always)]
pub(crate) fn boolean(text: &Window) -> Option<(bool, usize)> {
    const SPELLINGS: [(u64, u64); 2] = [
        (u64::from_le_bytes(*b"false\0\0\0"), 0xff_ffff_ffff),
        (u64::from_le_bytes(*b"true\0\0\0\0"), 0xffff_ffff),
    ];
    // Nothing may branch on the value itself, which no processor can predict. This bit is set in
    // `t` and clear in `f`.
    let word = word(text, 0);
    let is_true = word as usize >> 4 & 1;
    let (spelling, mask) = SPELLINGS[is_true];
    (word & mask == spelling).then_some((is_true == 1, 5 - is_true))
}

#[inline(always)]
fn lanes(text: &Window, at: usize) -> Lanes {
    Lanes::new(*text[at..].first_chunk().expect("readers look no further than the window"))
}

#[inline(always)]
fn word(text: &Window, at: usize) -> u64 {
    text[at & 31..].first_chunk().map_or(0, |bytes| u64::from_le_bytes(*bytes))
}
