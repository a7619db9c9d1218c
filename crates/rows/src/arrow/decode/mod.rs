//! The checking decoder: protobuf rows to an Arrow batch.

mod block;
mod column;
mod convert;
mod layout;
mod pass;
mod plan;
mod reader;
mod scope;
mod source;

use std::fmt;

use arrow_array::RecordBatch;
use arrow_schema::SchemaRef;
use rowonce_wire::ProtoRows;
use rowonce_wire::descriptor::DescriptorProto;

use self::layout::Layout;
use self::pass::{Care, Pass};
use self::plan::Message;
use crate::Schema;

/// The largest batch that one request may decode to. See [`decoded_bytes`](super::decoded_bytes).
pub const MAX_DECODED_BYTES: usize = 128 << 20;
/// The most bad rows that one error lists.
pub const MAX_BAD_ROWS: usize = 100;

/// Checks the rows of one writer against one table, as BigQuery does, and turns them into Arrow.
pub struct Decoder {
    schema: SchemaRef,
    layout: Layout,
    row: Message,
}

/// A descriptor that cannot write to the table. Displays as BigQuery words it.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum DescriptorError {
    /// The fields at these dotted paths have no column.
    #[error("Input schema has more fields than BigQuery schema, extra fields: '{}'", list(.0))]
    ExtraFields(Vec<String>),
    /// A field's type does not suit its column.
    #[error(
        "The proto field mismatched with BigQuery field at {field}, \
         the proto field type {proto}, BigQuery field type {column}"
    )]
    Mismatch {
        /// The field's dotted path, from the message's name on.
        field: String,
        /// Its type.
        proto: String,
        /// The column's type.
        column: String,
    },
    /// The REQUIRED column at this dotted path has no field.
    #[error("Invalid proto schema: the REQUIRED column '{0}' has no field; add one")]
    MissingField(String),
    /// The descriptor is wrong whatever the table.
    #[error("Invalid proto schema: {0}")]
    Invalid(String),
}

/// Why no row of a request was decoded.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum DecodeError {
    /// The first [`MAX_BAD_ROWS`] bad rows, in order.
    #[error(
        "Errors found while processing rows. Please refer to the row_errors field for details. \
         The list may not be complete because of the size limitations."
    )]
    Rows(Vec<BadRow>),
    /// The batch would be larger than [`MAX_DECODED_BYTES`].
    #[error(
        "AppendRows request too large: its rows take more than {MAX_DECODED_BYTES} bytes as \
         columns, NULLs included; send fewer rows at a time"
    )]
    TooLarge,
}

/// A row that the table cannot take.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct BadRow {
    /// Its place in the request, from 0.
    pub index: usize,
    /// What is wrong, and in which field.
    pub message: String,
}

impl BadRow {
    #[doc(hidden)]
    pub fn new(index: usize, message: String) -> Self {
        Self { index, message }
    }
}

impl Decoder {
    /// Matches the descriptor's fields to the table's columns by name, in any case.
    pub fn new(schema: &Schema, descriptor: &DescriptorProto) -> Result<Self, DescriptorError> {
        let layout = Layout::new(schema);
        let row = Message::compile(&layout, descriptor)?;
        Ok(Self { schema: super::arrow_schema(schema), layout, row })
    }

    /// The schema of its batches: the table's [`arrow_schema`](super::arrow_schema).
    pub fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    /// Decodes all the rows, or none.
    pub fn decode(&self, rows: &ProtoRows) -> Result<RecordBatch, DecodeError> {
        if block::suits(&self.row, rows) {
            match Pass::run(self, rows, Care::InBlocks) {
                Err(DecodeError::Rows(_)) => {}
                outcome => return outcome,
            }
        }
        match Pass::run(self, rows, Care::Quick) {
            Err(DecodeError::Rows(_)) => Pass::run(self, rows, Care::Thorough),
            outcome => outcome,
        }
    }
}

impl fmt::Debug for Decoder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Decoder").field("schema", &self.schema).finish_non_exhaustive()
    }
}

impl DescriptorError {
    fn invalid(name: &str, problem: &str) -> Self {
        Self::Invalid(format!("'{name:.400}' {problem}"))
    }
}

/// Kept short, since the text travels in a gRPC trailer.
fn list(names: &[String]) -> String {
    let mut list = names.join(",");
    if list.len() > 1000 {
        list.truncate(list.floor_char_boundary(1000));
        list.push_str("...");
    }
    list
}
