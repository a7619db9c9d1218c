//! Objects whose keys come in no steady order.
//!
//! Read in the text's order, each value's kind would surprise the processor. So the members are
//! first found by their commas and keys alone, and then read in the order of the columns. That is
//! only a guess at where they lie, until each value is seen to end where the next member starts.

use super::reader::{Reader, Step};
use super::syntax::Source;
use crate::output::Output;
use crate::plan::{Column, Names};
use crate::scan::{self, Lanes};

const MAX_COLUMNS: usize = 128;
/// How much is looked at for each member. Most end within it, and then cost no wrong guesses.
const MEMBER_BYTES: usize = 1 + 48;

/// Judges whether a record's keys are shuffled, by how often they are not the expected ones.
#[derive(Clone, Default)]
pub(crate) struct Surprises {
    count: u64,
    since_record: u64,
}

impl Surprises {
    const ENOUGH: u64 = 256;

    /// Counts one in `record`.
    #[inline(always)]
    pub(super) fn note(record: &mut Column) {
        let surprises = &mut record.details.surprises;
        surprises.count += 1;
        if surprises.count == Self::ENOUGH {
            let (records, columns) = (record.records - surprises.since_record, record.fields.len());
            let is_often = records * (columns as u64 / 3).max(3) <= Self::ENOUGH;
            record.is_shuffled = is_often && columns <= MAX_COLUMNS;
            *surprises = Self { count: 0, since_record: record.records };
        }
    }
}

/// Where a value starts, and where it has to end. Both count from the `{`, so zero is no member.
#[derive(Clone, Copy)]
struct Member {
    value: u16,
    end: u16,
}

impl Reader<'_> {
    /// Writes any object. All but the flat and faultless ones are read again in the text's order.
    #[inline(never)]
    pub(super) fn shuffled(&self, record: &mut Column, at: usize, out: &mut Output) -> Step {
        let before = out.len;
        let end = self.in_column_order(record, at, out);
        // Now and then the keys get a chance to show that they have settled.
        if end.is_none() || record.records.is_multiple_of(4096) {
            record.is_shuffled = false;
            record.details.surprises = Surprises { count: 0, since_record: record.records };
        }
        if let Some(end) = end {
            return Ok(end);
        }
        out.len = before;
        self.object(record, at, out)
    }

    #[inline(always)]
    fn in_column_order(
        &self,
        record: &mut Column,
        opening: usize,
        out: &mut Output,
    ) -> Option<usize> {
        let mut members = [Member { value: 0, end: 0 }; MAX_COLUMNS];
        let object = &self.source.bytes[opening..];
        let closing = Self::find_members(record, object, &mut members)?;
        let (start, mut filled) = (record.open_record(out), 0);
        for (field, member) in record.fields.iter_mut().zip(&members) {
            if member.value != 0 {
                (field.filled_in, filled) = (record.records, filled + 1);
                let end = self.value(field, opening + usize::from(member.value), out).ok()?;
                if end != opening + usize::from(member.end) {
                    return None;
                }
            }
        }
        record.close_counted(filled, start, out).ok().map(|()| opening + closing + 1)
    }

    /// Returns the place of the first `}`.
    #[inline(never)]
    fn find_members(
        record: &Column,
        object: &[u8],
        members: &mut [Member; MAX_COLUMNS],
    ) -> Option<usize> {
        let object = &object[..object.len().min(u16::MAX.into())];
        let (mut at, mut last) = (0u16, None::<usize>);
        loop {
            let padded;
            let text: &[u8; MEMBER_BYTES] = match scan::exact_chunk(object, at.into()) {
                Some(text) => text,
                None => {
                    padded = scan::padded(object, at.into());
                    &padded
                }
            };
            if text[0] == b'}' {
                members[last?].end = at;
                return Some(at.into());
            }
            match member(&record.details.names, object, at.into(), text) {
                Some((index, value)) => {
                    let index = index % MAX_COLUMNS;
                    if let Some(last) = last.replace(index) {
                        members[last].end = at;
                    }
                    if std::mem::replace(&mut members[index].value, value as u16) != 0 {
                        return None;
                    }
                }
                // A comma with no key behind it may well lie in a value.
                None => _ = last?,
            }
            let marks = |part| u64::from(Lanes::new(text[1..].as_chunks().0[part]).any_of(*b",}"));
            let step = match marks(0) | marks(1) << 16 | marks(2) << 32 {
                0 => memchr::memchr2(b',', b'}', object.get(usize::from(at) + 1..)?)?,
                found => found.trailing_zeros() as usize,
            };
            at += step as u16 + 1;
        }
    }
}

/// The column that the key after the `{` or `,` at `at` names, and where its value starts.
#[inline(always)]
fn member(
    names: &Names,
    object: &[u8],
    at: usize,
    text: &[u8; MEMBER_BYTES],
) -> Option<(usize, usize)> {
    let quote = 1 + usize::from(text[1] == b' ');
    let [b'"', key @ ..] = text[quote..].first_chunk::<17>()? else { return None };
    let length = Lanes::new(*key).json_stops().trailing_zeros() as usize;
    let (index, length, after) = if length < key.len() {
        (names.recall_short(key, length), length, *text[quote + 1 + length..].first_chunk()?)
    } else {
        long_key(names, object, at + quote + 1)
    };
    let [b'"', b':', next] = after else { return None };
    Some((index??, at + quote + length + 3 + usize::from(next == b' ')))
}

/// What is known of the key at `at`, its length, and the bytes from its closing quote on.
#[inline(never)]
fn long_key(names: &Names, object: &[u8], at: usize) -> (Option<Option<usize>>, usize, [u8; 3]) {
    let (end, _) = Source::document(object).plain_text(at);
    (names.recall_any(&object[at..end]), end - at, scan::chunk(object, end))
}
