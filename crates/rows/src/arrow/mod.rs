//! Rows as Arrow batches: their types, the checking decoder, and printing.

mod cell;
mod decode;
#[doc(hidden)]
pub mod ipc;
mod print;
mod types;

pub use arrow_array::RecordBatch;
pub use arrow_schema::SchemaRef;
pub use decode::{BadRow, DecodeError, Decoder, DescriptorError};
pub use print::Printer;
pub use types::arrow_schema;
#[doc(hidden)]
pub use {
    crate::json::json_to_nson,
    cell::{datum, row_to_json},
    decode::{MAX_BAD_ROWS, MAX_DECODED_BYTES},
    print::{MAX_NSON_ROW_BYTES, NsonPrinter},
    types::{decoded_bytes, standard_schema, to_standard},
};

/// A batch that cannot be read, converted or printed.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum BatchError {
    /// The bytes are not the IPC message that was expected.
    #[error("the Arrow message is not valid: {0}")]
    Message(String),
    /// The batch's columns are not the table's.
    #[error("the batch does not match the table's schema: {0}")]
    Mismatch(String),
    /// A value does not fit the form that was asked for.
    #[error("column {column:?} {problem}")]
    Value {
        /// The name of the column, or of the field of a STRUCT.
        column: String,
        /// What is wrong with the value.
        problem: String,
    },
}
