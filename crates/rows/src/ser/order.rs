//! The order in which a struct gave its fields last time.
//!
//! No two entries claim one column, and an end is noted only after every REQUIRED column. So a struct
//! that gives the same fields again needs no lookup and neither check.

use super::slot::Outcome;
use crate::RowError;
use crate::plan::{Column, Kind};

/// What came at one place in the struct. Blank entries follow all others.
#[derive(Clone, Copy)]
pub(crate) struct Entry {
    name: &'static str,
    role: Role,
    /// The claimed column, if it takes the value as it comes. Otherwise it is out of range.
    direct: usize,
    may_be_skipped: bool,
    /// The last record that skipped this field.
    skipped_in: u64,
}

#[derive(Clone, Copy, PartialEq)]
enum Role {
    Blank,
    Claims(usize),
    /// A field that is unknown, or has only been skipped.
    Unclaimed,
    End,
}

impl Entry {
    const BLANK: Self = Self {
        name: "",
        role: Role::Blank,
        direct: usize::MAX,
        may_be_skipped: false,
        skipped_in: 0,
    };
    const UNCLAIMED: Self = Self { role: Role::Unclaimed, may_be_skipped: true, ..Self::BLANK };
}

/// The column of the field at `place`, if that is the expected one.
#[inline(always)]
pub(super) fn expected<'a>(
    record: &'a mut Column,
    place: usize,
    name: &'static str,
) -> Option<&'a mut Column> {
    // The same address and length make the same name, with no text to compare.
    let entry = record.order.get(place).filter(|entry| std::ptr::eq(entry.name, name))?;
    record.fields.get_mut(entry.direct)
}

/// The column of any field at `place`, unless it is to be ignored.
pub(super) fn find(
    record: &mut Column,
    place: usize,
    name: &'static str,
) -> Outcome<Option<usize>> {
    let index = record.details.names.find(name.as_bytes());
    if index.is_none() && !record.details.ignore_unknown {
        return Err(RowError::unknown_column(name.as_bytes()));
    }
    let role = index.map_or(Role::Unclaimed, Role::Claims);
    let is_known = |entry: &Entry| entry.role == role && std::ptr::eq(entry.name, name);
    if !record.order.get(place).is_some_and(is_known) {
        let entry = index.map_or(Ok(Entry::UNCLAIMED), |index| claim(record, place, index))?;
        learn(record, place, Entry { name, ..entry });
    }
    Ok(index)
}

#[inline(always)]
pub(super) fn skip(record: &mut Column, place: usize) {
    match record.order.get_mut(place) {
        Some(entry) if entry.may_be_skipped => entry.skipped_in = record.records,
        _ => learn(record, place, Entry::UNCLAIMED),
    }
}

/// Whether a STRUCT is known to be complete with the fields before `place`.
#[inline(always)]
pub(super) fn is_end(record: &Column, place: usize) -> bool {
    record.order.get(place).is_some_and(|entry| matches!(entry.role, Role::End))
}

/// Checks that the fields before `place` include the REQUIRED ones.
pub(super) fn end(record: &mut Column, place: usize) -> Outcome {
    for entry in &record.order[..place] {
        if let Role::Claims(index) = entry.role {
            record.fields[index].filled_in = record.records;
        }
    }
    record.check_required()?;
    // A RANGE has its bounds compared each time.
    if record.kind == Kind::Struct {
        learn(record, place, Entry { role: Role::End, ..Entry::BLANK });
    }
    Ok(())
}

/// Takes a column, which an earlier field may hold only if this record skipped that.
fn claim(record: &mut Column, place: usize, index: usize) -> Outcome<Entry> {
    let (field, role) = (&mut record.fields[index], Role::Claims(index));
    let earlier = record.order[..place].get_mut(field.details.place);
    if let Some(earlier) = earlier.filter(|earlier| earlier.role == role) {
        if earlier.skipped_in != record.records {
            return Err(Column::given_twice().within(field.name()));
        }
        *earlier = Entry::UNCLAIMED;
    }
    field.details.place = place;
    // These take their value as JSON, which the path of an expected field does not look for.
    let direct =
        if matches!(field.kind, Kind::Json | Kind::Geography) { usize::MAX } else { index };
    Ok(Entry { role, direct, may_be_skipped: !field.is_required(), ..Entry::BLANK })
}

/// What followed this place was checked against the old entry, so it is forgotten.
#[cold]
#[inline(never)]
fn learn(record: &mut Column, place: usize, entry: Entry) {
    if place == record.order.len() {
        let mut longer = std::mem::take(&mut record.order).into_vec();
        longer.resize(2 * place + 16, Entry::BLANK);
        record.order = longer.into();
    }
    let stale = record.order[place..].iter_mut().take_while(|entry| entry.role != Role::Blank);
    stale.for_each(|entry| *entry = Entry::BLANK);
    record.order[place] = entry;
}
