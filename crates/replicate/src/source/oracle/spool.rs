//! One transaction's records: the older ones in a temporary file, the newer ones in memory.
//!
//! A record has its length before and after it, so it can be read in either direction. The file has
//! no name and ends with the process, so its format needs no version.

use std::fs::File;
use std::io::{self, BufReader, Read, Seek, SeekFrom, Write};

use crate::source::TableId;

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
pub(super) struct Spool {
    file: Option<File>,
    file_len: u64,
    tail: Vec<u8>,
}

impl Spool {
    pub(super) fn len(&self) -> u64 {
        self.file_len + self.tail.len() as u64
    }

    pub(super) fn memory_bytes(&self) -> usize {
        self.tail.capacity()
    }

    pub(super) fn push(&mut self, record: &Record) {
        let Record { action, table, row_id, sql } = record;
        let texts = [&table.schema, &table.name, row_id, sql];
        let len = 1 + texts.iter().map(|text| 4 + text.len() as u32).sum::<u32>();
        self.tail.extend(len.to_le_bytes());
        self.tail.push(*action as u8);
        for text in texts {
            self.tail.extend((text.len() as u32).to_le_bytes());
            self.tail.extend(text.as_bytes());
        }
        self.tail.extend(len.to_le_bytes());
    }

    /// Moves what is in memory to the file.
    pub(super) fn spill(&mut self) -> io::Result<()> {
        if !self.tail.is_empty() {
            if self.file.is_none() {
                self.file = Some(tempfile::tempfile()?);
            }
            self.file_at(self.file_len)?.write_all(&self.tail)?;
            self.file_len = self.len();
        }
        self.tail = Vec::new();
        Ok(())
    }

    /// The record that ends at this offset, and where it starts.
    pub(super) fn before(&self, end: u64) -> io::Result<(u64, Record)> {
        let len = read_len(&mut self.reader_at(end - 4)?)?;
        let start = end.checked_sub(len as u64 + 8).ok_or_else(damaged)?;
        Ok((start, read_record(&mut self.reader_at(start)?)?))
    }

    /// Marks the record that starts at this offset.
    pub(super) fn cancel(&mut self, start: u64) -> io::Result<()> {
        match (start + 4).checked_sub(self.file_len) {
            Some(at) => self.tail[at as usize] = Action::Cancelled as u8,
            None => self.file_at(start + 4)?.write_all(&[Action::Cancelled as u8])?,
        }
        Ok(())
    }

    /// Forgets the records from this offset on.
    pub(super) fn truncate(&mut self, len: u64) {
        self.tail.truncate(len.saturating_sub(self.file_len) as usize);
        self.file_len = self.file_len.min(len);
    }

    /// From first to last.
    pub(super) fn records(&self) -> io::Result<impl Iterator<Item = io::Result<Record>>> {
        let spilled: Box<dyn Read> = match self.file_len {
            0 => Box::new(io::empty()),
            len => Box::new(BufReader::with_capacity(1 << 16, self.file_at(0)?.take(len))),
        };
        let mut reader = spilled.chain(&self.tail[..]).take(self.len());
        Ok(std::iter::from_fn(move || (reader.limit() > 0).then(|| read_record(&mut reader))))
    }

    /// No record lies partly in the file and partly in memory.
    fn reader_at(&self, offset: u64) -> io::Result<Box<dyn Read + '_>> {
        Ok(match offset.checked_sub(self.file_len) {
            Some(at) => Box::new(&self.tail[at as usize..]),
            None => Box::new(self.file_at(offset)?),
        })
    }

    fn file_at(&self, offset: u64) -> io::Result<&File> {
        let mut file = self.file.as_ref().ok_or_else(damaged)?;
        file.seek(SeekFrom::Start(offset))?;
        Ok(file)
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
