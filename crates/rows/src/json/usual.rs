//! Members and values as they are usually spelled. Nothing here finds a fault: whatever it does not
//! know, it leaves untouched for the [`Reader`](super::Reader).

use std::num::NonZeroUsize;

use super::lead::MAX_LEAD_BYTES;
use crate::output::{Output, Room, Tag};
use crate::plan::{Column, Kind};
use crate::scan::Lanes;
use crate::value::prefix::WINDOW;

/// A value's window, with a quote in front.
pub(super) type ValueText = [u8; WINDOW + 1];

/// How much input [`members`] needs ahead of it: a comma, a lead and a value.
pub(super) const MEMBER_BYTES: usize = 1 + MAX_LEAD_BYTES + size_of::<ValueText>();

/// How far an object has been read.
pub(super) struct Walk {
    pub(super) at: usize,
    /// The column of the last member that had one.
    pub(super) previous: usize,
    /// The column that the next member probably names.
    pub(super) expected: usize,
    /// How many columns have been named.
    pub(super) filled: usize,
}

impl Walk {
    /// Notes that a member names `field`, whose place among its siblings is `index`.
    #[inline(always)]
    pub(super) fn step(&mut self, index: usize, field: &Column) {
        (self.previous, self.expected) = (index, field.successor);
        self.filled += 1;
    }
}

/// What is at the place where [`members`] stopped.
pub(super) enum Stop {
    /// The `{` or `,` before a member.
    Member,
    /// The same, with too little input or room ahead to try it.
    Cramped,
    /// The value of [`Walk::expected`], which is not yet filled.
    Value,
    /// Whatever follows a value, which is not a comma.
    AfterValue,
}

/// Writes members for as long as they are usual. `input` starts with the `{` or `,` at `walk.at`.
#[inline(always)]
pub(super) fn members(
    record: &mut Column,
    input: &[u8],
    multiline: bool,
    walk: &mut Walk,
    out: &mut Output,
) -> Stop {
    let (mut rest, mut spare) = (input, out.spare());
    let (spare_bytes, number) = (spare.len(), record.records);
    let stop = loop {
        if rest.len() < MEMBER_BYTES || spare.len() < size_of::<Room>() {
            break Stop::Cramped;
        }
        let Some(field) = record.fields.get_mut(walk.expected) else { break Stop::Member };
        let text: &[u8; MEMBER_BYTES] = array(rest);
        let room = spare.first_chunk_mut().expect("its size was checked above");
        let Some(lead) = field.lead.find(array(&text[1..]), multiline) else { break Stop::Member };
        if field.filled_in == number {
            break Stop::Member;
        }
        let text: &ValueText = array(&text[1 + lead..]);
        let Some((read, written)) = value(field, text, room) else {
            // More space than last time makes it another lead.
            if text[0] <= b' ' {
                break Stop::Member;
            }
            rest = &rest[1 + lead..];
            break Stop::Value;
        };
        field.filled_in = number;
        walk.step(walk.expected, field);
        spare = &mut spare[written..];
        rest = &rest[1 + lead + read..];
        if rest.first() != Some(&b',') {
            break Stop::AfterValue;
        }
    };
    let written = spare_bytes - spare.len();
    out.len += written;
    walk.at += input.len() - rest.len();
    stop
}

/// Puts the value at the start of `text` into `room`. Returns the lengths of its text and its field.
#[inline(always)]
pub(super) fn value(column: &Column, text: &ValueText, room: &mut Room) -> Option<(usize, usize)> {
    match (column.put_json)(text, &column.tag, room) {
        Some((read, written)) => Some((read.get(), written)),
        // In a JSON column, `null` may be a value.
        None if text.starts_with(b"null") && column.is_nullable() && column.kind != Kind::Json => {
            Some((4, 0))
        }
        None => None,
    }
}

/// [`value`] for one kind, but for NULL. As functions of their own, the kinds do not compete for
/// registers with each other or with the walk.
pub(crate) type PutJson = fn(&ValueText, &Tag, &mut Room) -> Option<(NonZeroUsize, usize)>;

pub(crate) fn put_json(plain: Option<Kind>) -> PutJson {
    macro_rules! spelled {
        ($kind:ident, $spelling:ident) => {
            |text, &tag, room| {
                let (read, written) = $spelling(Kind::$kind, text, tag, room)?;
                Some((NonZeroUsize::new(read)?, written))
            }
        };
    }
    match plain {
        Some(Kind::String) => string,
        Some(Kind::Bool) => spelled!(Bool, bare),
        Some(Kind::Int64) => spelled!(Int64, either),
        Some(Kind::Float64) => spelled!(Float64, bare),
        Some(Kind::Numeric) => spelled!(Numeric, either),
        Some(Kind::Date) => spelled!(Date, quoted),
        Some(Kind::DateTime) => spelled!(DateTime, quoted),
        Some(Kind::Timestamp) => spelled!(Timestamp, quoted),
        _ => |_, _, _| None,
    }
}

#[inline(always)]
fn either(kind: Kind, text: &ValueText, tag: Tag, room: &mut Room) -> Option<(usize, usize)> {
    if text[0] == b'"' { quoted(kind, text, tag, room) } else { bare(kind, text, tag, room) }
}

#[inline(always)]
fn bare(kind: Kind, text: &ValueText, tag: Tag, room: &mut Room) -> Option<(usize, usize)> {
    kind.put_prefix(array(text), |_| true, tag, room)
}

#[inline(always)]
fn quoted(kind: Kind, text: &ValueText, tag: Tag, room: &mut Room) -> Option<(usize, usize)> {
    let [b'"', inside @ ..] = text else { return None };
    let (read, written) = kind.put_prefix(inside, |next| next == b'"', tag, room)?;
    Some((read + 2, written))
}

/// Up to 32 bytes of ASCII without escapes.
fn string(text: &ValueText, tag: &Tag, room: &mut Room) -> Option<(NonZeroUsize, usize)> {
    let [b'"', inside @ ..] = text else { return None };
    let stops = |half: usize| Lanes::new(inside.as_chunks().0[half]).json_stops_or_non_ascii();
    let length = (stops(0) | stops(1) << 16).trailing_zeros() as usize;
    if inside[length] != b'"' {
        return None;
    }
    Some((NonZeroUsize::new(length + 2)?, tag.leading_bytes::<32>(room, array(inside), length)))
}

#[inline(always)]
fn array<const N: usize>(text: &[u8]) -> &[u8; N] {
    text.first_chunk().expect("each window is cut from one that is long enough")
}
