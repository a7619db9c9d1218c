//! Thrift's compact protocol, read in place.
//!
//! The `parquet` crate would unpack a whole footer, to several times its size, and tells the sizes
//! in a page's header only once it has allocated them.

use crate::input::columnar::varint::{varint, zigzag};

const MAX_DEPTH: u8 = 16;

/// A value whose extent has been checked. Asked for what it is not, it gives nothing.
#[derive(Clone, Copy)]
pub(super) enum Value<'a> {
    Absent,
    Integer(i64),
    Bytes(&'a [u8]),
    /// The type of its elements, their number, and their bytes.
    List(u8, u64, &'a [u8]),
    Struct(&'a [u8]),
}

impl<'a> Value<'a> {
    /// Takes a struct off the front.
    pub(super) fn parse(rest: &mut &'a [u8]) -> Option<Self> {
        read(12, rest, 0)
    }

    /// The fields of a struct that have these numbers.
    pub(super) fn fields<const N: usize>(self, wanted: [i64; N]) -> [Self; N] {
        let mut found = [Self::Absent; N];
        if let Self::Struct(mut rest) = self {
            visit_fields(&mut rest, 0, |id, value| {
                wanted.iter().position(|&it| it == id).into_iter().for_each(|at| found[at] = value);
            });
        }
        found
    }

    pub(super) fn elements(self) -> impl Iterator<Item = Self> {
        let (kind, count, mut rest) = match self {
            Self::List(kind, count, bytes) => (kind, count, bytes),
            _ => (0, 0, &[][..]),
        };
        (0..count).map_while(move |_| read(kind, &mut rest, 0))
    }

    pub(super) fn integer(self) -> Option<i64> {
        if let Self::Integer(number) = self { Some(number) } else { None }
    }

    pub(super) fn size(self) -> Option<u64> {
        self.integer()?.try_into().ok()
    }

    pub(super) fn bytes(self) -> Option<&'a [u8]> {
        match self {
            Self::Bytes(bytes) | Self::Struct(bytes) => Some(bytes),
            _ => None,
        }
    }

    pub(super) fn is_there(self) -> bool {
        !matches!(self, Self::Absent)
    }
}

fn read<'a>(kind: u8, rest: &mut &'a [u8], depth: u8) -> Option<Value<'a>> {
    let read_since = |start: &'a [u8], rest: &[u8]| &start[..start.len() - rest.len()];
    Some(match kind {
        _ if depth > MAX_DEPTH => return None,
        1..=3 => Value::Integer((*rest.split_off_first()?).into()),
        4..=6 => Value::Integer(zigzag(rest)?),
        7 => Value::Bytes(rest.split_off(..8)?),
        8 => {
            let length = varint(rest)?.try_into().ok()?;
            Value::Bytes(rest.split_off(..length)?)
        }
        9 | 10 => {
            let head = *rest.split_off_first()?;
            let count = if head >> 4 == 15 { varint(rest)? } else { (head >> 4).into() };
            let start = *rest;
            (0..count).try_for_each(|_| read(head & 15, rest, depth + 1).map(drop))?;
            Value::List(head & 15, count, read_since(start, rest))
        }
        12 => {
            let start = *rest;
            visit_fields(rest, depth + 1, |_, _| {})?;
            Value::Struct(read_since(start, rest))
        }
        _ => return None,
    })
}

fn visit_fields<'a>(
    rest: &mut &'a [u8],
    depth: u8,
    mut visit: impl FnMut(i64, Value<'a>),
) -> Option<()> {
    let mut id = 0_i64;
    while let head @ 1.. = *rest.split_off_first()? {
        id = if head >> 4 == 0 { zigzag(rest)? } else { id.checked_add((head >> 4).into())? };
        let value = match head & 15 {
            // The type of a boolean field is its value.
            kind @ (1 | 2) => Value::Integer((kind == 1).into()),
            kind => read(kind, rest, depth)?,
        };
        visit(id, value);
    }
    Some(())
}
