//! Rows in memory, as one run of tagged values. Their shapes give them meaning.

use super::flaw::{Flaw, Result};
use crate::input::MAX_RECORD_BYTES;

const NULL: u8 = 0;
const BOOL: u8 = 1;
const INTEGER: u8 = 2;
const WIDE: u8 = 3;
const FLOAT: u8 = 4;
const DOUBLE: u8 = 5;
const BYTES: u8 = 6;
const GROUP: u8 = 7;

/// Writes one row.
pub(super) struct Tape<'a> {
    bytes: &'a mut Vec<u8>,
    limit: usize,
}

#[derive(Clone, Copy)]
pub(super) enum Token<'a> {
    Null,
    Bool(bool),
    Integer(i128),
    Float(f32),
    Double(f64),
    Bytes(&'a [u8]),
    Group(Tokens<'a>),
}

/// What a tape holds, or a group on it.
#[derive(Clone, Copy)]
pub(super) struct Tokens<'a>(pub(super) &'a [u8]);

impl<'a> Tape<'a> {
    pub(super) fn new(bytes: &'a mut Vec<u8>) -> Self {
        Self { limit: bytes.len() + MAX_RECORD_BYTES, bytes }
    }

    pub(super) fn null(&mut self) {
        self.bytes.push(NULL);
    }

    pub(super) fn bool(&mut self, value: bool) {
        self.fixed(BOOL, [value.into()]);
    }

    pub(super) fn integer(&mut self, value: i64) {
        self.fixed(INTEGER, value.to_le_bytes());
    }

    pub(super) fn wide(&mut self, value: i128) {
        self.fixed(WIDE, value.to_le_bytes());
    }

    pub(super) fn float(&mut self, value: f32) {
        self.fixed(FLOAT, value.to_le_bytes());
    }

    /// IEEE 754's 16 bits.
    pub(super) fn half(&mut self, bits: u16) {
        self.float(half::f16::from_bits(bits).to_f32());
    }

    pub(super) fn double(&mut self, value: f64) {
        self.fixed(DOUBLE, value.to_le_bytes());
    }

    pub(super) fn bytes(&mut self, value: &[u8]) -> Result<()> {
        self.make_room(value.len() as u64)?;
        self.fixed(BYTES, (value.len() as u32).to_le_bytes());
        self.bytes.extend_from_slice(value);
        Ok(())
    }

    /// Adds what another tape has written.
    pub(super) fn copy(&mut self, tokens: &[u8]) -> Result<()> {
        self.make_room(tokens.len() as u64).map(|()| self.bytes.extend_from_slice(tokens))
    }

    /// Months, days and milliseconds, as Parquet and Avro both lay them out.
    pub(super) fn interval(&mut self, parts: &[u8]) -> Result<()> {
        self.group(|tape| {
            let parts = parts.as_chunks().0.iter();
            parts.for_each(|&part| tape.integer(u32::from_le_bytes(part).into()));
            Ok(())
        })
    }

    /// Groups what `fill` writes. A loop of a length that the file gives calls [`Self::make_room`].
    pub(super) fn group(&mut self, fill: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        self.fixed(GROUP, [0; 4]);
        let start = self.bytes.len();
        fill(self)?;
        self.make_room(0)?;
        self.close_group(start);
        Ok(())
    }

    /// Gives the group that `row` writes, if it writes one, a last member.
    pub(super) fn row_and_integer(
        &mut self,
        row: impl FnOnce(&mut Self) -> Result<bool>,
        value: i64,
    ) -> Result<bool> {
        let start = self.bytes.len() + 1 + size_of::<u32>();
        let is_written = row(self)?;
        if is_written {
            self.integer(value);
            self.close_group(start);
        }
        Ok(is_written)
    }

    fn close_group(&mut self, start: usize) {
        let length = (self.bytes.len() - start) as u32;
        self.bytes[start - 4..start].copy_from_slice(&length.to_le_bytes());
    }

    /// Fails if this many bytes more would make the row too long.
    pub(super) fn make_room(&self, bytes: u64) -> Result<()> {
        match (self.bytes.len() as u64).saturating_add(bytes) > self.limit as u64 {
            true => Err(Flaw::long_row()),
            false => Ok(()),
        }
    }

    fn fixed<const N: usize>(&mut self, tag: u8, value: [u8; N]) {
        self.bytes.push(tag);
        self.bytes.extend_from_slice(&value);
    }
}

impl<'a> Token<'a> {
    /// None, unless it is a group.
    pub(super) fn children(self) -> Tokens<'a> {
        match self {
            Self::Group(children) => children,
            _ => Tokens(&[]),
        }
    }

    /// The index and the value of a union that is not NULL.
    pub(super) fn branch(self) -> Option<(usize, Self)> {
        let mut children = self.children();
        match (children.next()?, children.next()?) {
            (Self::Integer(index), value) => Some((index as usize, value)),
            _ => None,
        }
    }
}

impl<'a> Tokens<'a> {
    fn fixed<const N: usize>(&mut self) -> Option<[u8; N]> {
        let (value, rest) = self.0.split_first_chunk()?;
        self.0 = rest;
        Some(*value)
    }

    fn sized(&mut self) -> Option<&'a [u8]> {
        let length = u32::from_le_bytes(self.fixed()?);
        self.0.split_off(..length as usize)
    }
}

impl<'a> Iterator for Tokens<'a> {
    type Item = Token<'a>;

    #[inline]
    fn next(&mut self) -> Option<Token<'a>> {
        Some(match *self.0.split_off_first()? {
            NULL => Token::Null,
            BOOL => Token::Bool(self.fixed()? != [0]),
            INTEGER => Token::Integer(i64::from_le_bytes(self.fixed()?).into()),
            WIDE => Token::Integer(i128::from_le_bytes(self.fixed()?)),
            FLOAT => Token::Float(f32::from_le_bytes(self.fixed()?)),
            DOUBLE => Token::Double(f64::from_le_bytes(self.fixed()?)),
            BYTES => Token::Bytes(self.sized()?),
            _ => Token::Group(Tokens(self.sized()?)),
        })
    }
}
