//! A stretch of a table's log as encoded events.

use std::mem;
use std::ops::Range;
use std::sync::LazyLock;

use arrow_array::{Array, RecordBatch};
use bytes::Bytes;
use rowonce_group::coordinator::PARTITIONS;
use rowonce_rows::arrow::{NsonPrinter, json_to_nson};
use rowonce_transport::Result;
use rowonce_wire::nosql::event;
use rowonce_wire::nson::{Key, Writer};
use rowonce_wire::{Code, Status};
use xxhash_rust::xxh3::xxh3_64;

use super::cache::Parked;
use crate::keys::{self, Idle, KeyIndex};
use crate::log::LogReader;
use crate::log::columns::{Extra, log_schema, positions, weight};
use crate::records::TableRecord;
use crate::snapshot::Snapshot;
use crate::stored::damaged;
use crate::{Warehouse, workers};

/// A window ends with the event that takes it past this.
const FULL_BYTES: usize = 6 << 20;
/// An allocator reuses blocks of this size, and takes much larger ones from the system each time.
const SEGMENT_BYTES: usize = 256 << 10;
/// What a segment has beyond that for its last event.
const SEGMENT_SLACK: usize = 8 << 10;

pub(super) struct Window {
    pub(super) positions: Range<u64>,
    /// The last of the positions whose row the retention has dropped.
    pub(super) last_gap: Option<u64>,
    events: Vec<Event>,
    /// No event spans two.
    segments: Vec<Bytes>,
}

pub(super) struct Event {
    pub(super) position: u64,
    pub(super) modified_ms: i64,
    /// The position of the change that this one merely repeats.
    pub(super) repeats: Option<u64>,
    pub(super) partition: u8,
    segment: u16,
    bytes: Range<u32>,
}

/// All that decides what the events of a log are.
#[derive(Clone)]
pub(super) struct Source {
    snapshot: Snapshot,
    shard_columns: usize,
    integers: Vec<String>,
}

/// The keys of a record, encoded once.
struct Names {
    id: Key,
    key: Key,
    value: Key,
    modified: Key,
    partition: Key,
    region: Key,
}

static NAMES: LazyLock<Names> = LazyLock::new(|| Names {
    id: Key::new(event::ID),
    key: Key::new(event::KEY),
    value: Key::new(event::VALUE),
    modified: Key::new(event::MODIFIED),
    partition: Key::new(event::PARTITION),
    region: Key::new(event::REGION),
});

impl Window {
    pub(super) fn events_from(&self, position: u64) -> &[Event] {
        &self.events[self.events.partition_point(|event| event.position < position)..]
    }

    pub(super) fn encoded(&self, event: &Event) -> Bytes {
        let segment = &self.segments[usize::from(event.segment)];
        segment.slice(event.bytes.start as usize..event.bytes.end as usize)
    }

    pub(super) fn bytes(&self) -> usize {
        self.segments.iter().map(Bytes::len).sum::<usize>() + size_of_val(&self.events[..])
    }
}

impl Source {
    pub(super) fn new(snapshot: Snapshot, table: &TableRecord) -> Self {
        // Even once a job has replaced the schema, since the rows before must keep their partitions.
        let shard_columns = table.declared.as_ref().map_or(usize::MAX, |it| it.shard_columns);
        let shard_columns = shard_columns.min(snapshot.shape.key.len());
        Self { snapshot, shard_columns, integers: table.integer_columns() }
    }

    /// Equal for sources that give the same events.
    pub(super) fn id(&self) -> String {
        let Snapshot { log, moment, cleared, .. } = &self.snapshot;
        format!("{log}/{}/{}", moment.revision, cleared.len())
    }

    /// The index, which a table with upserts has, must reach past `first`.
    pub(super) async fn read(
        &self,
        warehouse: &Warehouse,
        index: Option<&KeyIndex>,
        first: u64,
    ) -> Result<Window> {
        let mut end = self.snapshot.moment.rows;
        if let Some(index) = index {
            end = end.min(index.advance(first + 1).await?);
        }
        if end <= first {
            return Err(Status::new(
                Code::Aborted,
                "the table's index is being rebuilt; try again",
            ));
        }
        let (windows, id) = (&warehouse.changes.windows, self.id());
        let (mut reader, end) = match windows.unpark(&id, first..end) {
            Some(parked) => (parked.reader, parked.positions.end),
            None => {
                let Snapshot { log, shape, .. } = &self.snapshot;
                let schema = log_schema(&shape.schema, |_| true, &Extra::ALL);
                (LogReader::new(&warehouse.store, log, first..end, schema), end)
            }
        };
        let Some(batch) = reader.next().await? else {
            let (positions, last_gap) = (first..end, Some(end - 1));
            return Ok(Window { positions, last_gap, events: Vec::new(), segments: Vec::new() });
        };
        let read = first..positions(&batch)[batch.num_rows() - 1] + 1;
        if let Some(reader) = Some(reader).filter(|it| it.is_in_compacted() && read.end < end) {
            windows.park(Parked { source: id, positions: read.end..end, reader });
        }
        let idle = match index {
            Some(index) => index.idle_changes(read).await?,
            None => Vec::new(),
        };
        let source = self.clone();
        workers::run(move || source.encode(&batch, first, &idle)).await?
    }

    fn encode(&self, batch: &RecordBatch, first: u64, idle: &[Idle]) -> Result<Window> {
        let shape = &self.snapshot.shape;
        let schema = shape.schema.relaxed(|_| true);
        let key = schema.key_columns(&shape.key).map_err(damaged)?;
        let others: Vec<_> = (0..schema.fields().len()).filter(|at| !key.contains(at)).collect();
        let mut printer = NsonPrinter::new(&schema, batch, &self.integers).map_err(damaged)?;
        let mut hasher = NsonPrinter::new(&schema, batch, &[]).map_err(damaged)?;
        let (types, metadata) = (Extra::ChangeType.text(batch), Extra::Metadata.text(batch));
        let (times, expiries) = (Extra::Committed.times(batch), Extra::Expires.times(batch));
        let (cleared, names) = (self.snapshot.cleared_rows(batch), &*NAMES);
        let (mut id, mut idle) = (EventId::new(&self.snapshot.log), idle.iter().peekable());

        let capacity = (SEGMENT_BYTES + SEGMENT_SLACK).min(3 * weight(batch));
        let new_segment = || Writer::from(Vec::with_capacity(capacity));
        let (mut out, mut segments, mut room) = (new_segment(), Vec::new(), FULL_BYTES);
        let (mut events, mut scratch) = (Vec::with_capacity(batch.num_rows()), Vec::new());
        let (mut next, mut last_gap) = (first, None);
        for (row, &position) in positions(batch).iter().enumerate() {
            if out.position() >= room {
                break;
            }
            if out.position() >= SEGMENT_BYTES {
                room -= out.position();
                segments.push(finished(mem::replace(&mut out, new_segment())));
            }
            if next < position {
                last_gap = Some(position - 1);
            }
            next = position + 1;
            while idle.next_if(|idle| idle.position < position).is_some() {}
            let repeats = match idle.next_if(|idle| idle.position == position) {
                Some(Idle { repeats: None, .. }) => continue,
                idle => idle.and_then(|idle| idle.repeats),
            };
            // A cleared upsert has still removed the earlier rows of its key.
            let is_delete = match types.is_valid(row) {
                true => cleared[row] || types.value(row) == "DELETE",
                false if cleared[row] => continue,
                false => false,
            };
            let spread = match &key[..self.shard_columns] {
                [] => position.into(),
                shard => keys::hash(&mut hasher, row, shard, &mut scratch)?,
            };
            let (partition, start) = ((spread % PARTITIONS as u128) as u8, out.position());
            let modified_ms = times.value(row).div_euclid(1000);
            let unfit = |error| self.unfit(modified_ms, error);

            let (open, record) = (event::begin(&mut out), out.begin_map());
            out.encoded_key(&names.id).string_at(id.at(position), EventId::LENGTH);
            printer.write(row, &key, out.encoded_key(&names.key)).map_err(unfit)?;
            if !is_delete {
                printer.write(row, &others, out.encoded_key(&names.value)).map_err(unfit)?;
                if metadata.is_valid(row) {
                    write_metadata(metadata.value(row), out.key(event::METADATA))?;
                }
                if expiries.is_valid(row) {
                    out.key(event::EXPIRES).long(expiries.value(row) / 1000);
                }
            }
            out.encoded_key(&names.modified).long(modified_ms);
            out.encoded_key(&names.partition).int(partition.into());
            out.encoded_key(&names.region).int(0);
            out.end(record);
            event::end(&mut out, open);
            let (segment, bytes) = (segments.len() as u16, start as u32..out.position() as u32);
            events.push(Event { position, modified_ms, repeats, partition, segment, bytes });
        }
        segments.push(finished(out));
        events.shrink_to_fit();
        Ok(Window { positions: first..next, last_gap, events, segments })
    }

    fn unfit(&self, modified_ms: i64, error: impl std::fmt::Display) -> Status {
        let message = format!(
            "a row of {} cannot be an event: {error}; to pass it, join with a force reset at a \
             time after {modified_ms} ms since 1970",
            self.snapshot.name
        );
        Status::new(Code::FailedPrecondition, message)
    }
}

fn finished(segment: Writer) -> Bytes {
    let mut encoded = segment.into_bytes();
    // A full one keeps its size, so that the next fits where it was.
    if encoded.capacity() - encoded.len() > SEGMENT_SLACK {
        encoded.shrink_to_fit();
    }
    encoded.into()
}

/// A record's metadata is a map, though a put's may be any JSON.
fn write_metadata(json: &str, out: &mut Writer) -> Result<()> {
    if json.trim_start().starts_with('{') {
        return json_to_nson(json, out).map_err(damaged);
    }
    let map = out.begin_map();
    json_to_nson(json, out.key("value")).map_err(damaged)?;
    out.end(map);
    Ok(())
}

/// The table and the position, 16 hexadecimal digits each, so that a table's ids sort in order.
struct EventId {
    text: [u8; Self::LENGTH],
    position: u64,
}

impl EventId {
    const LENGTH: usize = 33;

    fn new(log: &str) -> Self {
        let text = format!("{:016x}-{:016x}", xxh3_64(log.as_bytes()), 0);
        Self { text: text.as_bytes().try_into().expect("each number has 16 digits"), position: 0 }
    }

    fn at(&mut self, position: u64) -> &[u8] {
        // From one event to the next, few digits change.
        let changed = 16 - (position ^ self.position).leading_zeros() as usize / 4;
        for (place, digit) in self.text.iter_mut().rev().take(changed).enumerate() {
            *digit = b"0123456789abcdef"[(position >> (4 * place)) as usize & 15];
        }
        self.position = position;
        &self.text
    }
}
