//! One single field of each message in a block.

use rowonce_wire::ProtoRows;

use super::super::column::Column;
use super::super::convert::{DATES, TIMESTAMPS};
use super::super::pass::{Pass, short_numeric};
use super::super::plan::{Action, Step};
use super::super::reader::{Reader, word_varint};
use super::{Span, all_of, ones};
use crate::scan;

/// A field's number and wire type, in their shortest encoding.
#[derive(Clone, Copy)]
pub(super) struct Key {
    bytes: u32,
    mask: u32,
    len: u8,
}

impl Key {
    pub(super) const ROW: Self = Self { bytes: ProtoRows::ROW_TAG as u32, mask: 0xff, len: 1 };

    /// `number` is a dense one, so the key takes at most three bytes.
    pub(super) fn new(number: usize, wire_type: u8) -> Self {
        let tag = (number as u32) << 3 | u32::from(wire_type);
        let len = 1 + u8::from(tag >= 1 << 7) + u8::from(tag >= 1 << 14);
        let mask = (1 << (8 * len)) - 1;
        let groups = tag & 0x7f | (tag >> 7 & 0x7f) << 8 | (tag >> 14) << 16;
        Self { bytes: groups | 0x8080 & mask >> 8, mask, len }
    }

    #[inline(always)]
    pub(super) fn len(self) -> usize {
        usize::from(self.len & 3)
    }

    /// Whether the span's next field has this key.
    #[inline(always)]
    pub(super) fn starts(self, span: Span, bytes: &[u8]) -> bool {
        span.at < span.end && self.is(&scan::chunk::<4>(bytes, span.at as usize))
    }

    #[inline(always)]
    fn is(self, bytes: &[u8]) -> bool {
        bytes.first_chunk().is_some_and(|&word| u32::from_le_bytes(word) & self.mask == self.bytes)
    }
}

impl Pass<'_> {
    pub(super) fn scalars(
        &mut self,
        step: &Step,
        key: Key,
        first: usize,
        spans: &mut [Span],
    ) -> Option<()> {
        let field = Field { bytes: self.bytes, key, column: &mut self.columns[step.node], first };
        let word = |value: &Value| u64::from_le_bytes(scan::chunk(value, 0));
        let left_over = match step.action {
            Action::Bool => field.fixed(spans, |value| (value[0] <= 1).then_some(([value[0]], 1))),
            Action::Double => field.fixed(spans, |value| Some((word(value).to_ne_bytes(), 8))),
            Action::Int64 => field.fixed(spans, |value| {
                varint(value).map(|(number, length)| (number.to_ne_bytes(), length))
            }),
            Action::Timestamp => field.fixed(spans, |value| {
                let (micros, length) = varint(value)?;
                TIMESTAMPS.contains(&(micros as i64)).then_some((micros.to_ne_bytes(), length))
            }),
            Action::Date => field.fixed(spans, |value| {
                let (days, length) = varint(value).map(|(days, length)| (days as i32, length))?;
                DATES.contains(&days).then_some((days.to_ne_bytes(), length))
            }),
            Action::Numeric => field.fixed(spans, |[length, digits @ ..]| {
                let number = short_numeric(digits, usize::from(*length))?;
                Some((i128::from(number).to_ne_bytes(), 1 + usize::from(*length)))
            }),
            Action::String | Action::Bytes => {
                self.bytes_left = self.bytes_left.checked_sub(field.text(spans)?)?;
                0
            }
            Action::Convert(_) | Action::Message(_) => all_of(spans),
        };
        for index in ones(left_over) {
            let span = &mut spans[index];
            if key.starts(*span, self.bytes) {
                let mut reader = Reader { bytes: self.bytes, at: span.at as usize + key.len() };
                self.value(step, first + index, &mut reader, span.end as usize).ok()?;
                span.at = reader.at as u32;
            }
        }
        Some(())
    }
}

/// The bytes after a key.
type Value = [u8; 10];

struct Field<'a> {
    bytes: &'a [u8],
    key: Key,
    column: &'a mut Column,
    first: usize,
}

impl Field<'_> {
    /// Stores the values that `read` gives with their lengths. Returns a bit for each span left over.
    #[inline(never)]
    fn fixed<const N: usize>(
        self,
        spans: &mut [Span],
        read: impl Fn(&Value) -> Option<([u8; N], usize)>,
    ) -> u64 {
        let Self { bytes, key, column, first } = self;
        let (mut absent, mut left_over) = (0, 0);
        let slots = &mut column.slots_mut()[first..];
        for (index, (span, slot)) in spans.iter_mut().zip(slots).enumerate() {
            let Some(window) = scan::exact_chunk::<13>(bytes, span.at as usize) else {
                left_over |= 1 << index;
                continue;
            };
            if span.at >= span.end || !key.is(window) {
                absent |= 1 << index;
            } else if let Some((value, length)) = window[key.len()..].first_chunk().and_then(&read)
            {
                *slot = value;
                span.at += (key.len() + length) as u32;
            } else {
                left_over |= 1 << index;
            }
        }
        column.mark_block(first, all_of(spans) & !(absent | left_over));
        left_over
    }

    /// Stores every text, and returns how many bytes they have.
    #[inline(never)]
    fn text(self, spans: &mut [Span]) -> Option<usize> {
        const SHORT: usize = 32;
        let Self { bytes, key, column, first } = self;
        // The lengths come first, so that the copies need no checks for room.
        let (mut texts, mut absent, mut total) = ([Span::default(); super::BLOCK], 0, 0);
        for (index, (span, text)) in spans.iter_mut().zip(&mut texts).enumerate() {
            match scan::exact_chunk::<4>(bytes, span.at as usize) {
                Some(window) if span.at >= span.end || !key.is(window) => absent |= 1 << index,
                Some(window) if window[key.len()] < 0x80 => {
                    text.at = span.at + key.len() as u32 + 1;
                    text.end = text.at + u32::from(window[key.len()]);
                    span.at = text.end;
                }
                _ => match span.take_delimited(bytes, key)? {
                    Some(taken) => *text = taken,
                    None => absent |= 1 << index,
                },
            }
            total += (text.end - text.at) as usize;
        }
        let (ends, buffer) = column.whole_text();
        let mut end = buffer.len();
        buffer.resize(end + total + SHORT, 0);
        let room = &mut buffer[..];
        for (text, slot) in texts[..spans.len()].iter().zip(&mut ends[first..]) {
            let (at, length) = (text.at as usize, (text.end - text.at) as usize);
            match scan::exact_chunk::<SHORT>(bytes, at) {
                Some(block) if length <= SHORT => *room[end..].first_chunk_mut()? = *block,
                _ => room[end..][..length].copy_from_slice(bytes.get(at..at + length)?),
            }
            end += length;
            *slot = (end as i32).to_ne_bytes();
        }
        buffer.truncate(end);
        column.mark_block(first, all_of(spans) & !absent);
        Some(total)
    }
}

#[inline(always)]
fn varint(value: &Value) -> Option<(u64, usize)> {
    let [word @ .., ninth, tenth] = *value;
    match (word_varint(u64::from_le_bytes(word)), ninth, tenth) {
        ((number, Some(length)), ..) => Some((number, length)),
        ((low, None), ..0x80, _) => Some((low | u64::from(ninth) << 56, 9)),
        // Every negative number.
        ((low, None), _, 1) => Some((low | u64::from(ninth) << 56, 10)),
        _ => None,
    }
}
