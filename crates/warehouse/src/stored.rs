//! The stored form of a batch: a header, an Arrow schema message, and an Arrow batch message.
//!
//! The header has 16 bytes, which keeps the batch aligned: `rowonce`, the format as one byte, and the
//! schema message's length as a little-endian `u64`. A batch names its own columns, so it stays
//! readable when its table gains more.

use bytes::Bytes;
use rowonce_rows::arrow::{RecordBatch, SchemaRef, ipc};
use rowonce_transport::Result;
use rowonce_wire::{Code, Status};

const MAGIC: &[u8; 7] = b"rowonce";
const FORMAT: u8 = 1;
const HEADER_BYTES: usize = 16;

/// Writes the batches of one schema.
pub(crate) struct BatchWriter {
    preamble: Vec<u8>,
}

/// The two messages of a stored batch.
pub(crate) struct StoredBatch {
    pub(crate) schema: Bytes,
    pub(crate) batch: Bytes,
}

impl BatchWriter {
    pub(crate) fn new(schema: &SchemaRef) -> Self {
        let schema = ipc::schema_message(schema);
        let length = (schema.len() as u64).to_le_bytes();
        Self { preamble: [&MAGIC[..], &[FORMAT], &length, &schema].concat() }
    }

    pub(crate) fn write(&self, batch: &RecordBatch) -> Bytes {
        let mut stored = self.preamble.clone();
        ipc::write_batch(batch, &mut stored);
        stored.into()
    }
}

impl StoredBatch {
    pub(crate) fn split(stored: &Bytes) -> Result<Self> {
        let header = stored.strip_prefix(MAGIC).and_then(|rest| rest.first_chunk::<9>());
        let &[format, ref length @ ..] = header.ok_or_else(|| damaged("it has no header"))?;
        check_format(format, FORMAT)?;
        let end = usize::try_from(u64::from_le_bytes(*length)).ok();
        let end = end.and_then(|length| length.checked_add(HEADER_BYTES));
        let end =
            end.filter(|&end| end <= stored.len()).ok_or_else(|| damaged("it is cut short"))?;
        Ok(Self { schema: stored.slice(HEADER_BYTES..end), batch: stored.slice(end..) })
    }
}

pub(crate) fn check_format(found: u8, newest: u8) -> Result<()> {
    if found <= newest {
        return Ok(());
    }
    let message = format!(
        "stored data has format {found}, but this rowonce reads up to format {newest}; upgrade rowonce"
    );
    Err(Status::new(Code::FailedPrecondition, message))
}

pub(crate) fn damaged(problem: impl std::fmt::Display) -> Status {
    let way_out = "restore the store from a copy, or remove the table and load it afresh";
    Status::new(Code::DataLoss, format!("a stored batch is damaged: {problem}; {way_out}"))
}
