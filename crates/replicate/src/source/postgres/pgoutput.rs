//! The messages of pgoutput's protocol 1, in which only committed transactions are sent.

use super::error::malformed;
use super::fields::Fields;
use crate::source::{Result, TableId};

/// From 1970 to 2000, where PostgreSQL's clock starts.
const EPOCH_MS: i64 = 946_684_800_000;

pub(super) enum Message<'a> {
    Begin {
        commit_lsn: u64,
        time_ms: i64,
        xid: u32,
    },
    Commit {
        end_lsn: u64,
    },
    Relation(Relation),
    /// An insert has only the new row, and a delete only the old.
    Change {
        relation: u32,
        old: Option<Tuple<'a>>,
        new: Option<Tuple<'a>>,
        is_insert: bool,
    },
    Truncate(Vec<u32>),
    /// An origin, a type's name or a logical message.
    Other,
}

/// A table as it was at this place in the log.
#[derive(Clone)]
pub(super) struct Relation {
    pub(super) oid: u32,
    pub(super) id: TableId,
    pub(super) is_identity_full: bool,
    pub(super) columns: Vec<Column>,
}

#[derive(Clone)]
pub(super) struct Column {
    pub(super) is_identity: bool,
    pub(super) name: String,
    pub(super) type_oid: u32,
    pub(super) modifier: i32,
}

/// The cells of a row, already checked.
#[derive(Clone, Copy)]
pub(super) struct Tuple<'a> {
    cells: Fields<'a>,
    pub(super) len: usize,
    pub(super) has_unchanged: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Cell<'a> {
    Null,
    /// A TOASTed value that the update left alone.
    Unchanged,
    Text(&'a [u8]),
}

#[inline]
pub(super) fn parse(mut fields: Fields<'_>) -> Result<Message<'_>> {
    Ok(match fields.u8()? {
        b'B' => Message::Begin {
            commit_lsn: fields.u64()?,
            time_ms: (fields.u64()? as i64).div_euclid(1000) + EPOCH_MS,
            xid: fields.u32()?,
        },
        b'C' => Message::Commit { end_lsn: fields.bytes(9).and_then(|_| fields.u64())? },
        b'R' => Message::Relation(relation(fields)?),
        action @ (b'I' | b'U' | b'D') => {
            let relation = fields.u32()?;
            let old = Tuple::after(b"KO", &mut fields)?;
            let new = Tuple::after(b"N", &mut fields)?;
            match (action, old.is_some(), new.is_some(), fields.0) {
                (b'I', false, true, []) | (b'U', _, true, []) | (b'D', true, false, []) => {
                    Message::Change { relation, old, new, is_insert: action == b'I' }
                }
                _ => return Err(malformed("a change")),
            }
        }
        b'T' => {
            let (count, _options) = (fields.u32()?, fields.u8()?);
            Message::Truncate((0..count).map(|_| fields.u32()).collect::<Result<_>>()?)
        }
        b'O' | b'Y' | b'M' => Message::Other,
        _ => return Err(malformed("a message of the log")),
    })
}

impl<'a> Tuple<'a> {
    #[inline]
    pub(super) fn cells(self) -> impl Iterator<Item = Cell<'a>> {
        let mut fields = self.cells;
        (0..self.len).map(move |_| cell(&mut fields).unwrap_or(Cell::Null))
    }

    /// Reads one if one of these marks comes next.
    #[inline]
    fn after(marks: &[u8], fields: &mut Fields<'a>) -> Result<Option<Self>> {
        if !fields.0.first().is_some_and(|mark| marks.contains(mark)) {
            return Ok(None);
        }
        fields.u8()?;
        let len = fields.u16()?.into();
        let mut tuple = Self { cells: *fields, len, has_unchanged: false };
        for _ in 0..len {
            tuple.has_unchanged |= matches!(cell(fields)?, Cell::Unchanged);
        }
        Ok(Some(tuple))
    }
}

#[inline]
fn cell<'a>(fields: &mut Fields<'a>) -> Result<Cell<'a>> {
    match fields.u8()? {
        b't' => fields.u32().and_then(|length| fields.bytes(length as usize)).map(Cell::Text),
        b'n' => Ok(Cell::Null),
        b'u' => Ok(Cell::Unchanged),
        _ => Err(malformed("a value")),
    }
}

fn relation(mut fields: Fields) -> Result<Relation> {
    let (oid, id) = (fields.u32()?, TableId::new(fields.text()?, fields.text()?));
    let is_identity_full = fields.u8()? == b'f';
    let columns = (0..fields.u16()?).map(|_| {
        Ok(Column {
            is_identity: fields.u8()? & 1 == 1,
            name: fields.text()?,
            type_oid: fields.u32()?,
            modifier: fields.u32()? as i32,
        })
    });
    Ok(Relation { oid, id, is_identity_full, columns: columns.collect::<Result<_>>()? })
}
