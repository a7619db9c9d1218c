//! Decodes batches as they were appended, joining small ones.

use std::sync::Arc;

use arrow_array::{ArrayRef, RecordBatch, UInt64Array};
use arrow_select::concat::concat_batches;
use bytes::Bytes;
use rowonce_rows::arrow::ipc;
use rowonce_store::Slice;
use rowonce_transport::Result;

use super::columns::{Extra, extended, time_column};
use crate::stored::{StoredBatch, damaged};

/// The rows of consecutive slices, with their positions and commit times.
pub(super) fn decode(slices: Vec<(Slice, Bytes)>) -> Result<Vec<RecordBatch>> {
    let split = |(slice, body)| Ok((slice, StoredBatch::split(&body)?));
    let stored = slices.into_iter().map(split).collect::<Result<Vec<_>>>()?;
    stored.chunk_by(|(_, a), (_, b)| a.schema == b.schema).map(decode_alike).collect()
}

fn decode_alike(alike: &[(Slice, StoredBatch)]) -> Result<RecordBatch> {
    let (first, stored) = &alike[0];
    let schema = ipc::read_schema(&stored.schema).map_err(damaged)?;
    let (mut batches, mut times) = (Vec::new(), Vec::new());
    for (slice, stored) in alike {
        let batch = ipc::read_batch(&schema, stored.batch.clone()).map_err(damaged)?;
        if batch.num_rows() as u64 != slice.batch_rows {
            return Err(damaged("it has another number of rows than its log says"));
        }
        let rows = (slice.rows.end - slice.rows.start) as usize;
        batches.push(batch.slice(slice.rows.start as usize, rows));
        times.resize(times.len() + rows, slice.published_at_micros);
    }
    let joined = concat_batches(&schema, &batches).map_err(damaged)?;
    let positions = first.position..first.position + times.len() as u64;
    let positions: ArrayRef = Arc::new(UInt64Array::from_iter_values(positions));
    Ok(extended(&joined, [(Extra::Position, positions), (Extra::Committed, time_column(times))]))
}
