//! The compacted form of a range of the log: a plain Parquet file.

use arrow_array::RecordBatch;
use arrow_schema::SchemaRef;
use bytes::Bytes;
use parquet::arrow::arrow_reader::{ParquetRecordBatchReader, ParquetRecordBatchReaderBuilder};
use parquet::arrow::{ArrowWriter, ProjectionMask};
use parquet::basic::{Compression, Encoding};
use parquet::file::metadata::KeyValue;
use parquet::file::properties::{EnabledStatistics, WriterProperties};
use rowonce_rows::schema::fold_name;
use rowonce_store::Slice;
use rowonce_transport::Result;
use rowonce_wire::{Code, Status};
use serde::{Deserialize, Serialize};

use super::columns::{Extra, weight};
use super::{CHUNK_BYTES, Moment};
use crate::stored::{check_format, damaged};

const LABEL_KEY: &str = "rowonce";
const FORMAT: u8 = 1;

/// Writes rows that have all of the log's extra columns.
pub(crate) struct CompactedWriter {
    writer: ArrowWriter<Vec<u8>>,
    weight: u64,
}

#[derive(Serialize, Deserialize)]
struct Label {
    format: u8,
    /// Reads of an earlier moment would miss rows.
    #[serde(default)]
    valid_from: Moment,
}

impl CompactedWriter {
    pub(crate) fn new(schema: SchemaRef) -> Result<Self> {
        let position = || Extra::Position.name().into();
        let properties = WriterProperties::builder()
            .set_compression(Compression::SNAPPY)
            .set_statistics_enabled(EnabledStatistics::Chunk)
            .set_column_dictionary_enabled(position(), false)
            .set_column_encoding(position(), Encoding::DELTA_BINARY_PACKED)
            .build();
        let writer = ArrowWriter::try_new(Vec::new(), schema, Some(properties)).map_err(failed)?;
        Ok(Self { writer, weight: 0 })
    }

    pub(crate) fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        self.weight += weight(batch) as u64;
        self.writer.write(batch).map_err(failed)
    }

    /// The file, and the bytes that its rows take once decoded.
    pub(crate) fn finish(mut self, valid_from: Moment) -> Result<(Bytes, u64)> {
        let label = serde_json::to_string(&Label { format: FORMAT, valid_from }).map_err(failed)?;
        self.writer.append_key_value_metadata(KeyValue::new(LABEL_KEY.into(), label));
        Ok((self.writer.into_inner().map_err(failed)?.into(), self.weight))
    }
}

/// Reads the positions and those top-level columns that `wanted` names. Also returns the earliest
/// moment for which the file has every row.
pub(super) fn open(
    file: Bytes,
    slice: &Slice,
    wanted: &SchemaRef,
) -> Result<(ParquetRecordBatchReader, Moment)> {
    let builder = ParquetRecordBatchReaderBuilder::try_new(file).map_err(damaged)?;
    let metadata = builder.metadata().file_metadata();
    let label = metadata.key_value_metadata().into_iter().flatten().find(|it| it.key == LABEL_KEY);
    let label = label.and_then(|it| it.value.as_deref()).unwrap_or_default();
    let label: Label = serde_json::from_str(label).map_err(damaged)?;
    check_format(label.format, FORMAT)?;

    let names = wanted.fields().iter().map(|field| &field.name()[..]);
    let names: std::collections::HashSet<_> =
        names.chain([Extra::Position.name()]).map(fold_name).collect();
    let found = builder.schema().fields().iter().enumerate();
    let roots = found.filter(|(_, field)| names.contains(&fold_name(field.name())));
    let columns = ProjectionMask::roots(builder.parquet_schema(), roots.map(|(index, _)| index));
    let rows = metadata.num_rows().cast_unsigned();
    let chunk_rows = rows.saturating_mul(CHUNK_BYTES as u64) / slice.weight.unwrap_or(0).max(1);
    // Dropped rows may lie anywhere, so these bound the rows of the slice.
    let first = slice.rows.start.saturating_sub(slice.batch_rows.saturating_sub(rows));
    let builder = builder.with_projection(columns).with_batch_size(chunk_rows as usize + 1);
    let builder = builder.with_offset(first as usize).with_limit((slice.rows.end - first) as usize);
    Ok((builder.build().map_err(damaged)?, label.valid_from))
}

fn failed(error: impl std::fmt::Display) -> Status {
    Status::new(Code::Internal, format!("cannot write Parquet: {error}"))
}
