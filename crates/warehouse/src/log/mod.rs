//! Reads a table's log by position, whatever form its batches are in.
//!
//! Positions never change, so a reader pins nothing: when compaction has taken a batch away, it
//! looks the position up again.

mod appended;
pub(crate) mod columns;
mod compacted;
mod conform;

use std::collections::VecDeque;
use std::ops::Range;

use arrow_array::RecordBatch;
use arrow_schema::{DataType, Fields, SchemaRef};
use bytes::Bytes;
use parquet::arrow::arrow_reader::ParquetRecordBatchReader;
use rowonce_store::{Slice, Store};
use rowonce_transport::Result;
use rowonce_wire::{Code, Status};
use serde::{Deserialize, Serialize};

pub(crate) use compacted::CompactedWriter;
pub(crate) use conform::conform;

use crate::stored::damaged;
use crate::{store_status, workers};

/// About how much is fetched, decoded and handed on at a time.
const CHUNK_BYTES: usize = 2 << 20;
const SLICES_PER_READ: u32 = 4096;

/// A point in a table's history.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Moment {
    /// The length of the log.
    pub(crate) rows: u64,
    /// How many revisions the table has had.
    pub(crate) revision: u64,
}

/// Gives every row that is still stored in a range of positions, in order, unmerged.
pub(crate) struct LogReader {
    store: Store,
    log: String,
    /// What has not been fetched yet.
    positions: Range<u64>,
    schema: SchemaRef,
    slices: VecDeque<Slice>,
    decoder: Option<Decoder>,
    valid_from: Moment,
}

/// Cuts fetched batches into chunks of the schema that was asked for.
struct Decoder {
    positions: Range<u64>,
    schema: SchemaRef,
    decoded: VecDeque<RecordBatch>,
    compacted: Option<ParquetRecordBatchReader>,
}

impl Moment {
    /// The earliest moment that is before neither.
    pub(crate) fn latest(self, other: Self) -> Self {
        Self { rows: self.rows.max(other.rows), revision: self.revision.max(other.revision) }
    }
}

impl LogReader {
    /// `schema` comes from [`columns::log_schema`].
    pub(crate) fn new(store: &Store, log: &str, positions: Range<u64>, schema: SchemaRef) -> Self {
        let (store, log, valid_from) = (store.clone(), log.into(), Moment::default());
        Self { store, log, positions, schema, slices: [].into(), decoder: None, valid_from }
    }

    /// The earliest moment for which no row has been dropped from what was read so far.
    pub(crate) fn valid_from(&self) -> Moment {
        self.valid_from
    }

    /// Whether it has a Parquet file open, in which a new reader would have to find its place again.
    pub(crate) fn is_in_compacted(&self) -> bool {
        self.decoder.as_ref().is_some_and(|decoder| decoder.compacted.is_some())
    }

    /// Like [`Self::next`], but fails if a row that `moment` needs may have been dropped.
    pub(crate) async fn next_as_of(&mut self, moment: Moment) -> Result<Option<RecordBatch>> {
        let batch = self.next().await?;
        if moment.latest(self.valid_from) == moment { Ok(batch) } else { Err(too_old()) }
    }

    /// The next rows, at least one. After an error or a cancellation the reader is spent.
    pub(crate) async fn next(&mut self) -> Result<Option<RecordBatch>> {
        loop {
            let decoder = match self.decoder.take() {
                Some(decoder) => decoder,
                None if self.positions.is_empty() => return Ok(None),
                None => self.fetch().await?,
            };
            let (decoder, batch) = workers::with(decoder, Decoder::next).await?;
            if batch.is_some() {
                self.decoder = Some(decoder);
                return Ok(batch);
            }
        }
    }

    async fn fetch(&mut self) -> Result<Decoder> {
        let fetched = loop {
            let wanted = self.next_slices().await?;
            let bodies = self.store.read_batches(&wanted).await.map_err(store_status)?;
            if bodies.len() < wanted.len() {
                self.slices.clear();
            }
            if !bodies.is_empty() {
                break wanted.into_iter().zip(bodies).collect::<Vec<_>>();
            }
        };
        let end = fetched[fetched.len() - 1].0.positions().end.min(self.positions.end);
        let positions = std::mem::replace(&mut self.positions.start, end)..end;
        let schema = self.schema.clone();
        let open = move || Decoder::open(fetched, positions, schema);
        let (decoder, valid_from) = workers::run(open).await??;
        self.valid_from = self.valid_from.latest(valid_from);
        Ok(decoder)
    }

    /// One compacted slice, or as many appended ones as make a chunk.
    async fn next_slices(&mut self) -> Result<Vec<Slice>> {
        if self.slices.is_empty() {
            let slices = self.store.read_log(&self.log, self.positions.clone(), SLICES_PER_READ);
            self.slices = slices.await.map_err(store_status)?.into();
        }
        let first = self.slices.pop_front().ok_or_else(|| damaged("it is missing"))?;
        let mut bytes = if first.weight.is_some() { u64::MAX } else { first.batch_bytes };
        let mut fits = |next: &mut Slice| {
            bytes = bytes.saturating_add(next.batch_bytes);
            next.weight.is_none() && bytes <= CHUNK_BYTES as u64 / 2
        };
        let more = std::iter::from_fn(|| self.slices.pop_front_if(&mut fits));
        Ok([first].into_iter().chain(more).collect())
    }
}

impl Decoder {
    fn open(
        fetched: Vec<(Slice, Bytes)>,
        positions: Range<u64>,
        schema: SchemaRef,
    ) -> Result<(Self, Moment)> {
        let mut decoder = Self { positions, schema, decoded: [].into(), compacted: None };
        let (slice, file) = &fetched[0];
        if slice.weight.is_none() {
            decoder.decoded = appended::decode(fetched)?.into();
            return Ok((decoder, Moment::default()));
        }
        let (reader, valid_from) = compacted::open(file.clone(), slice, &decoder.schema)?;
        decoder.compacted = Some(reader);
        Ok((decoder, valid_from))
    }

    fn next(&mut self) -> Result<Option<RecordBatch>> {
        loop {
            let more = self.decoded.pop_front().map(Ok).or_else(|| self.compacted.as_mut()?.next());
            let Some(batch) = more.transpose().map_err(damaged)? else { return Ok(None) };
            let index = |position| columns::positions(&batch).partition_point(|&at| at < position);
            let (first, end) = (index(self.positions.start), index(self.positions.end));
            if end < batch.num_rows() {
                self.compacted = None;
            }
            if first == end {
                continue;
            }
            // Columns that the batch lacks take room too, once they are filled with NULLs.
            let own = columns::weight(&batch) / batch.num_rows();
            let row_bytes = own.max(null_bytes(self.schema.fields())).max(1);
            let rows = (2 * CHUNK_BYTES / row_bytes).clamp(1, end - first);
            if first + rows < end {
                self.decoded.push_front(batch.slice(first + rows, end - first - rows));
            }
            return conform(&batch.slice(first, rows), &self.schema).map(Some).map_err(damaged);
        }
    }
}

pub(crate) fn too_old() -> Status {
    let message = "the snapshot is older than the table's retention; read a newer one";
    Status::new(Code::FailedPrecondition, message)
}

fn null_bytes(fields: &Fields) -> usize {
    let of_field = |field: &arrow_schema::FieldRef| match field.data_type() {
        DataType::Struct(inner) => null_bytes(inner),
        other => other.primitive_width().unwrap_or(4),
    };
    fields.iter().map(of_field).sum()
}
