//! One transaction's records. Each has its length before and after it, so it can be read in either
//! direction.

use std::io::{self, Read};

use crate::source::{TableId, spool};

/// What a row of LogMiner's does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Action {
    Insert,
    Update,
    Delete,
    /// A write to a large object.
    Locate,
    Ddl,
    /// LogMiner's dictionary does not fit it.
    Mismatched,
    /// It cannot be read, for the reason that stands in place of the SQL.
    Unreadable,
    /// It was rolled back to a savepoint.
    Cancelled,
}

/// A whole statement.
#[derive(Clone, Debug)]
pub(super) struct Record {
    pub action: Action,
    pub table: TableId,
    pub row_id: String,
    pub sql: String,
}

#[derive(Debug, Default)]
pub(super) struct Spool(spool::Spool);

impl Spool {
    pub(super) fn len(&self) -> u64 {
        self.0.len()
    }

    pub(super) fn memory_bytes(&self) -> usize {
        self.0.tail.capacity()
    }

    pub(super) fn push(&mut self, record: &Record) {
        let Record { action, table, row_id, sql } = record;
        let texts = [&table.schema, &table.name, row_id, sql];
        let len = 1 + texts.iter().map(|text| 4 + text.len() as u32).sum::<u32>();
        self.0.tail.extend(len.to_le_bytes());
        self.0.tail.push(*action as u8);
        for text in texts {
            self.0.tail.extend((text.len() as u32).to_le_bytes());
            self.0.tail.extend(text.as_bytes());
        }
        self.0.tail.extend(len.to_le_bytes());
    }

    /// Moves what is in memory to a file.
    pub(super) fn spill(&mut self) -> io::Result<()> {
        self.0.spill()
    }

    /// The record that ends at this offset, and where it starts.
    pub(super) fn before(&self, end: u64) -> io::Result<(u64, Record)> {
        let len = read_len(&mut self.0.reader_at(end - 4)?)?;
        let start = end.checked_sub(len as u64 + 8).ok_or_else(damaged)?;
        Ok((start, read_record(&mut self.0.reader_at(start)?)?))
    }

    /// Marks the record that starts at this offset.
    pub(super) fn cancel(&mut self, start: u64) -> io::Result<()> {
        self.0.set(start + 4, Action::Cancelled as u8)
    }

    /// Forgets the records from this offset on.
    pub(super) fn truncate(&mut self, len: u64) {
        self.0.truncate(len);
    }

    /// From first to last.
    pub(super) fn records(self) -> io::Result<impl Iterator<Item = io::Result<Record>>> {
        let mut reader = self.0.into_reader()?;
        Ok(std::iter::from_fn(move || (reader.limit() > 0).then(|| read_record(&mut reader))))
    }
}

fn read_record(reader: &mut impl Read) -> io::Result<Record> {
    use Action::*;
    let mut bytes = vec![0; read_len(reader)? + 4];
    reader.read_exact(&mut bytes)?;
    let actions = [Insert, Update, Delete, Locate, Ddl, Mismatched, Unreadable, Cancelled];
    let action = actions.into_iter().find(|&it| it as u8 == bytes[0]).ok_or_else(damaged)?;
    let mut rest = &bytes[1..];
    let mut text = || {
        let len = read_len(&mut rest)?;
        let text = rest.split_off(..len).ok_or_else(damaged)?;
        String::from_utf8(text.to_vec()).map_err(|_| damaged())
    };
    Ok(Record { action, table: TableId::new(text()?, text()?), row_id: text()?, sql: text()? })
}

fn read_len(reader: &mut impl Read) -> io::Result<usize> {
    let mut bytes = [0; 4];
    reader.read_exact(&mut bytes)?;
    Ok(u32::from_le_bytes(bytes) as usize)
}

fn damaged() -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, "a temporary file is damaged")
}
