//! Arrow IPC: a stream of messages, or a file whose footer lists them.

mod array;
mod body;
mod schema;

use std::collections::{HashMap, VecDeque};
use std::ops::Range;

use arrow_ipc::convert::try_fb_to_schema;
use arrow_ipc::{Endianness, Message, root_as_footer, root_as_message};
use arrow_schema::{DataType, Field, Schema};
use bytes::Bytes;

use self::array::{Array, Dictionaries};
use self::body::{Body, MEMORY_BYTES, bad_batch};
pub(super) use self::schema::apply_hints;
use super::flaw::{Flaw, Result, guarded};
use super::tape::Tape;
use super::window::Window;
use super::{Opened, Rows, pandas};
use crate::input::source::{Ranges, Spool};

const MAX_METADATA_BYTES: usize = 16 << 20;
const CONTINUATION: [u8; 4] = [0xff; 4];
const END: [u8; 8] = [0xff, 0xff, 0xff, 0xff, 0, 0, 0, 0];

struct Batches {
    messages: Messages,
    schema: Schema,
    /// The values of each dictionary, by its id.
    dictionary_fields: HashMap<i64, Field>,
    dictionaries: Dictionaries,
    /// How much memory each dictionary has taken.
    dictionary_bytes: HashMap<i64, u64>,
    dictionary_spool: Spool,
    columns: Vec<Array>,
    rows: Range<u64>,
    body: Range<u64>,
}

struct Messages {
    file: Ranges,
    window: Window,
    /// Where those of a file start. A stream's follow each other.
    listed: Option<VecDeque<u64>>,
    at: u64,
}

pub(super) fn open(file: Ranges) -> Result<Opened> {
    let window = Window::new(&file, 0..file.len(), 16 << 10);
    let mut messages = Messages { file, window, listed: None, at: 0 };
    let (schema, mut note) = (messages.schema()?, None);
    if messages.listed.is_none()
        && messages.window.at_most(messages.file.len().saturating_sub(8), 8)? != END
    {
        note = Some("the stream lacks its end marker, so check that its writer had finished");
    }
    let shapes = schema::shapes(&schema);
    let pandas = pandas::metadata(schema.metadata().get("pandas").map(|it| it.as_bytes()));
    let mut dictionary_fields = HashMap::new();
    for field in schema.flattened_fields() {
        if let (DataType::Dictionary(_, values), Some(id)) =
            (field.data_type(), array::dictionary_id(field))
        {
            let values = Field::new("", (**values).clone(), true);
            let known = dictionary_fields.entry(id).or_insert_with(|| values.clone());
            if *known != values {
                return Err(Flaw::damaged("its schema gives one dictionary two types"));
            }
        }
    }
    let rows = Batches {
        messages,
        schema,
        dictionary_fields,
        dictionaries: Dictionaries::new(),
        dictionary_bytes: HashMap::new(),
        dictionary_spool: Spool::default(),
        columns: Vec::new(),
        rows: 0..0,
        body: 0..0,
    };
    Ok(Opened { shapes, rows: Box::new(rows), note, pandas })
}

/// Reads a schema message, with or without its prefix.
pub(super) fn schema_of_message(bytes: &[u8]) -> Option<Schema> {
    let bytes = if bytes.starts_with(&CONTINUATION) { bytes.get(8..)? } else { bytes };
    convert(parse(bytes).ok()?.header_as_schema()).ok()
}

impl Rows for Batches {
    fn next(&mut self, tape: &mut Tape) -> Result<bool> {
        while self.rows.is_empty() {
            if self.next_batch(0)?.is_none() {
                return Ok(false);
            }
        }
        let (row, dictionaries) = (self.rows.start, &mut self.dictionaries);
        tape.group(|tape| {
            self.columns.iter_mut().try_for_each(|it| it.copy(row, dictionaries, tape))
        })?;
        self.rows.start += 1;
        Ok(true)
    }

    fn skip(&mut self, rows: u64) -> Result<u64> {
        let mut left = rows;
        while left > 0
            && let Some(skipped) = self.next_batch(left)?
        {
            left -= skipped;
        }
        Ok(rows - left)
    }

    fn offset(&self) -> u64 {
        let done = u128::from(self.body.end - self.body.start) * u128::from(self.rows.start);
        self.body.start + (done / u128::from(self.rows.end.max(1))) as u64
    }
}

impl Batches {
    /// Goes on to the next batch and past up to `skip` of its rows, and says past how many.
    fn next_batch(&mut self, skip: u64) -> Result<Option<u64>> {
        self.columns.clear();
        while let Some((metadata, range)) = self.messages.next()? {
            let message = parse(&metadata)?;
            let Some(batch) = message.header_as_record_batch() else {
                self.read_dictionary(message, range)?;
                continue;
            };
            let count = u64::try_from(batch.length()).map_err(|_| bad_batch())?;
            (self.rows, self.body) = (skip.min(count)..count, range.clone());
            if skip < count || count == 0 {
                let (mut room, spool, batch) =
                    (MEMORY_BYTES, Spool::default(), (batch, message.version()));
                let mut body = Body::new(&self.messages.file, range, batch, &mut room, &spool)?;
                let columns = self.schema.fields().iter().map(|it| Array::read(it, &mut body));
                self.columns = columns.collect::<Result<_>>()?;
            }
            return match self.columns.iter().all(|column| column.len == count) {
                true => Ok(Some(self.rows.start)),
                false => Err(bad_batch()),
            };
        }
        Ok(None)
    }

    fn read_dictionary(&mut self, message: Message, range: Range<u64>) -> Result<()> {
        let dictionary = message.header_as_dictionary_batch().ok_or_else(bad_batch)?;
        let id = dictionary.id();
        let (field, batch) =
            self.dictionary_fields.get(&id).zip(dictionary.data()).ok_or_else(bad_batch)?;
        let parts = self.dictionaries.entry(id).or_default();
        if !dictionary.isDelta() {
            parts.clear();
            self.dictionary_bytes.remove(&id);
        }
        let before = MEMORY_BYTES - self.dictionary_bytes.values().sum::<u64>();
        let (mut room, batch) = (before, (batch, message.version()));
        let mut body =
            Body::new(&self.messages.file, range, batch, &mut room, &self.dictionary_spool)?;
        let first = parts.last().map_or(0, |(first, values)| first.saturating_add(values.len));
        parts.push((first, Array::read(field, &mut body)?));
        *self.dictionary_bytes.entry(id).or_default() += before - room;
        Ok(())
    }
}

impl Messages {
    fn schema(&mut self) -> Result<Schema> {
        if self.window.fixed(0)? == CONTINUATION {
            let (metadata, _) = self.next()?.ok_or_else(bad_message)?;
            return convert(parse(&metadata)?.header_as_schema());
        }
        let end = self.file.len().saturating_sub(10);
        let length = match self.window.at_most(end, 10)?.split_first_chunk() {
            Some((length, b"ARROW1")) => u64::from(u32::from_le_bytes(*length)),
            _ => {
                return Err(Flaw::damaged("it does not end as Arrow does, so it may be cut short"));
            }
        };
        let footer = self.metadata(end.checked_sub(length).ok_or_else(bad_message)?, length)?;
        let footer = root_as_footer(&footer).map_err(|_| bad_message())?;
        let blocks =
            [footer.dictionaries(), footer.recordBatches()].into_iter().flatten().flatten();
        self.listed = Some(blocks.map(|block| block.offset().cast_unsigned()).collect());
        convert(footer.schema())
    }

    /// A message's metadata, and where its body lies.
    fn next(&mut self) -> Result<Option<(Bytes, Range<u64>)>> {
        match self.listed.as_mut().map(VecDeque::pop_front) {
            Some(Some(start)) => self.at = start,
            Some(None) => return Ok(None),
            None if self.at == self.file.len() => return Ok(None),
            None => {}
        }
        let mut start = self.at.saturating_add(4);
        let mut length = self.window.fixed(self.at)?;
        if length == CONTINUATION {
            (length, start) = (self.window.fixed(start)?, start + 4);
        }
        let length = u64::from(u32::from_le_bytes(length));
        if length == 0 && self.listed.is_none() {
            return match start == self.file.len() {
                true => Ok(None),
                false => {
                    Err(Flaw::refused("goes on behind the end of its stream; keep one in a file"))
                }
            };
        }
        let (metadata, start) = (self.metadata(start, length)?, start + length);
        let end = start.checked_add(parse(&metadata)?.bodyLength().cast_unsigned());
        self.at = end
            .filter(|&end| end <= self.file.len())
            .ok_or_else(|| Flaw::damaged("it ends too early"))?;
        Ok(Some((metadata, start..self.at)))
    }

    fn metadata(&mut self, start: u64, length: u64) -> Result<Bytes> {
        if length > MAX_METADATA_BYTES as u64 && start + length <= self.file.len() {
            return Err(Flaw::over_limit(
                "metadata",
                MAX_METADATA_BYTES,
                "write it as several files",
            ));
        }
        self.window.take(start, length)
    }
}

fn parse(metadata: &[u8]) -> Result<Message<'_>> {
    root_as_message(metadata).map_err(|_| bad_message())
}

fn convert(schema: Option<arrow_ipc::Schema>) -> Result<Schema> {
    let schema = schema.ok_or_else(bad_message)?;
    if schema.endianness() != Endianness::Little {
        return Err(Flaw::refused("is big-endian; write it again on a little-endian machine"));
    }
    guarded("its schema", || try_fb_to_schema(schema))
}

fn bad_message() -> Flaw {
    Flaw::damaged("its metadata cannot be decoded")
}
