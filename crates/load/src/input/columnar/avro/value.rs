//! Copies Avro's binary encoding to the tape.

use super::schema::{Type, Types};
use crate::input::columnar::flaw::{Flaw, Result};
use crate::input::columnar::shape::MAX_NESTING;
use crate::input::columnar::tape::Tape;
use crate::input::columnar::varint::zigzag;

impl Types {
    pub(super) fn copy_row(&self, rest: &mut &[u8], tape: &mut Tape) -> Result<()> {
        self.copy(self.row, 0, rest, tape)
    }

    fn copy(&self, layout: usize, depth: usize, rest: &mut &[u8], tape: &mut Tape) -> Result<()> {
        if depth > MAX_NESTING {
            return Err(Flaw::too_deep());
        }
        let inner =
            |layout, rest: &mut &[u8], tape: &mut Tape| self.copy(layout, depth + 1, rest, tape);
        match &self.all[layout] {
            Type::Null => tape.null(),
            Type::Boolean => match fixed(rest)? {
                [byte @ (0 | 1)] => tape.bool(byte == 1),
                _ => return Err(mismatch()),
            },
            Type::Long => tape.integer(long(rest)?),
            Type::Float => tape.float(f32::from_le_bytes(fixed(rest)?)),
            Type::Double => tape.double(f64::from_le_bytes(fixed(rest)?)),
            Type::Bytes => tape.bytes(sized(rest)?)?,
            Type::Fixed(size) => tape.bytes(rest.split_off(..*size).ok_or_else(mismatch)?)?,
            Type::Duration => tape.interval(&fixed::<12>(rest)?)?,
            Type::Enum(symbols) => tape.bytes(pick(symbols, rest)?.1.as_bytes())?,
            Type::Record(fields) => {
                tape.group(|tape| fields.iter().try_for_each(|&field| inner(field, rest, tape)))?;
            }
            Type::Array(item) => blocks(rest, tape, |rest, tape| inner(*item, rest, tape))?,
            Type::Map(value) => blocks(rest, tape, |rest, tape| {
                tape.group(|tape| tape.bytes(sized(rest)?).and_then(|()| inner(*value, rest, tape)))
            })?,
            Type::Union { branches, is_plain } => match pick(branches, rest)? {
                (_, &branch) if matches!(self.all[branch], Type::Null) => tape.null(),
                (_, &branch) if *is_plain => self.copy(branch, depth, rest, tape)?,
                (index, &branch) => tape.group(|tape| {
                    tape.integer(index);
                    inner(branch, rest, tape)
                })?,
            },
        }
        Ok(())
    }
}

/// The elements of an array or a map.
fn blocks(
    rest: &mut &[u8],
    tape: &mut Tape,
    mut element: impl FnMut(&mut &[u8], &mut Tape) -> Result<()>,
) -> Result<()> {
    tape.group(|tape| {
        while let count @ (..=-1 | 1..) = long(rest)? {
            // A negative count is followed by the block's size.
            if count < 0 {
                long(rest)?;
            }
            for _ in 0..count.unsigned_abs() {
                element(rest, tape)?;
                tape.make_room(0)?;
            }
        }
        Ok(())
    })
}

fn pick<'a, T>(choices: &'a [T], rest: &mut &[u8]) -> Result<(i64, &'a T)> {
    let index = long(rest)?;
    let choice = usize::try_from(index).ok().and_then(|index| choices.get(index));
    Ok((index, choice.ok_or_else(mismatch)?))
}

fn long(rest: &mut &[u8]) -> Result<i64> {
    zigzag(rest).ok_or_else(mismatch)
}

fn sized<'a>(rest: &mut &'a [u8]) -> Result<&'a [u8]> {
    let size = usize::try_from(long(rest)?).ok();
    size.and_then(|size| rest.split_off(..size)).ok_or_else(mismatch)
}

fn fixed<const N: usize>(rest: &mut &[u8]) -> Result<[u8; N]> {
    rest.split_off(..N).and_then(|bytes| bytes.first_chunk().copied()).ok_or_else(mismatch)
}

fn mismatch() -> Flaw {
    Flaw::damaged("a row does not match its schema")
}
