//! Measures an IPC message before Arrow reads it.
//!
//! The parts of a message may point at the same bytes any number of times, and Arrow's reader would
//! copy them for each. The numbers below are the fields' places in Arrow's FlatBuffers schemas.

use bytes::Bytes;
use rowonce_rows::schema::MAX_DEPTH;

/// A value can take one bit here, and dozens of bytes on its way into the table.
const MAX_VALUES: usize = 8 << 20;
/// Counting stops here, which is beyond what any writer schema may take.
const ENOUGH_SCHEMA_BYTES: usize = 32 << 20;
const BYTES_PER_ENTRY: usize = 256;

/// A record batch message whose buffers add up to no more than its own size.
pub(in crate::append) struct Message {
    pub(in crate::append) bytes: Bytes,
    pub(in crate::append) rows: usize,
    /// Its rows, and the values of all its arrays.
    pub(in crate::append) values: usize,
}

/// A FlatBuffers table.
#[derive(Clone, Copy)]
struct Table<'a> {
    bytes: &'a [u8],
    at: usize,
}

impl Message {
    /// The error is a sentence for the client.
    pub(in crate::append) fn measure(bytes: Bytes) -> Result<Self, String> {
        const RECORD_BATCH: u8 = 3;
        let measured = header(&bytes, RECORD_BATCH).and_then(|batch| {
            let rows = batch.field(0).map_or(Some(0), |at| count(batch.bytes, at))?;
            Some((rows, batch.sum(1, 0)?.checked_add(rows)?, batch.sum(2, 8)?))
        });
        match measured.filter(|(.., buffer_bytes)| *buffer_bytes <= bytes.len()) {
            Some((rows, values @ ..=MAX_VALUES, _)) => Ok(Self { bytes, rows, values }),
            Some((_, values, _)) => Err(format!(
                "AppendRows request too large: {values} Arrow values limit {MAX_VALUES}"
            )),
            None => Err("The Arrow message is not a valid record batch.".into()),
        }
    }
}

/// About what a schema message takes once it is read, if it is one.
pub(in crate::append) fn schema_bytes(message: &[u8]) -> Option<usize> {
    const SCHEMA: u8 = 1;
    let is_little_endian = |schema: &Table| schema.byte(0) == 0;
    let (schema, mut bytes) = (header(message, SCHEMA).filter(is_little_endian)?, 0);
    add_metadata(schema, 2, &mut bytes)?;
    add_fields(schema, 1, 0, &mut bytes)?;
    Some(bytes)
}

fn add_fields(parent: Table, place: usize, depth: usize, bytes: &mut usize) -> Option<()> {
    const TIMESTAMP: u8 = 10;
    const UNION: u8 = 14;
    for field in parent.tables(place)? {
        // Each level of a table may be a list and a struct, and so may a RANGE at the bottom.
        let field = field.filter(|_| depth <= 2 * MAX_DEPTH + 2)?;
        if *bytes > ENOUGH_SCHEMA_BYTES {
            break;
        }
        *bytes += BYTES_PER_ENTRY + field.vector(0)?.1;
        if matches!(field.byte(2), TIMESTAMP | UNION) {
            *bytes += field.table(3)?.vector(1)?.1;
        }
        add_metadata(field, 6, bytes)?;
        add_fields(field, 5, depth + 1, bytes)?;
    }
    Some(())
}

fn add_metadata(parent: Table, place: usize, bytes: &mut usize) -> Option<()> {
    for entry in parent.tables(place)? {
        if *bytes > ENOUGH_SCHEMA_BYTES {
            break;
        }
        *bytes += BYTES_PER_ENTRY + entry?.vector(0)?.1 + entry?.vector(1)?.1;
    }
    Some(())
}

fn header(message: &[u8], kind: u8) -> Option<Table<'_>> {
    let rest = message.strip_prefix(&[0xff; 4]).unwrap_or(message);
    let bytes = rest.get(4..)?.get(..word(rest, 0)?)?;
    Some(Table { bytes, at: follow(bytes, 0)? }).filter(|root| root.byte(1) == kind)?.table(2)
}

impl<'a> Table<'a> {
    /// Where a field lies, if it is set.
    fn field(self, place: usize) -> Option<usize> {
        let back = i32::from_le_bytes(array(self.bytes, self.at)?);
        let vtable = self.at.checked_add_signed((back as isize).checked_neg()?)?;
        let entry =
            |at| array(self.bytes, vtable + at).map(|it| usize::from(u16::from_le_bytes(it)));
        let offset = entry(4 + 2 * place).filter(|&offset| offset > 0)?;
        (4 + 2 * place < entry(0)?).then_some(self.at + offset)
    }

    fn byte(self, place: usize) -> u8 {
        self.field(place).and_then(|at| self.bytes.get(at).copied()).unwrap_or(0)
    }

    fn table(self, place: usize) -> Option<Self> {
        Some(Self { at: follow(self.bytes, self.field(place)?)?, ..self })
    }

    /// The start and the length of a vector or a string. An unset one is empty.
    fn vector(self, place: usize) -> Option<(usize, usize)> {
        let Some(at) = self.field(place) else { return Some((0, 0)) };
        let at = follow(self.bytes, at)?;
        Some((at + 4, word(self.bytes, at).filter(|&length| length <= self.bytes.len())?))
    }

    fn tables(self, place: usize) -> Option<impl Iterator<Item = Option<Self>>> {
        let (start, length) = self.vector(place)?;
        let table = move |index| Some(Self { at: follow(self.bytes, start + 4 * index)?, ..self });
        Some((0..length).map(table))
    }

    /// Adds up one of the two numbers that each node, and each buffer, consists of.
    fn sum(self, place: usize, offset: usize) -> Option<usize> {
        let (start, length) = self.vector(place)?;
        let mut numbers = (0..length).map(|index| count(self.bytes, start + 16 * index + offset));
        numbers.try_fold(0, |sum: usize, number| sum.checked_add(number?))
    }
}

fn follow(bytes: &[u8], at: usize) -> Option<usize> {
    at.checked_add(word(bytes, at)?)
}

fn word(bytes: &[u8], at: usize) -> Option<usize> {
    u32::from_le_bytes(array(bytes, at)?).try_into().ok()
}

fn count(bytes: &[u8], at: usize) -> Option<usize> {
    i64::from_le_bytes(array(bytes, at)?).try_into().ok()
}

fn array<const N: usize>(bytes: &[u8], at: usize) -> Option<[u8; N]> {
    bytes.get(at..)?.first_chunk().copied()
}
