//! BigQuery schemas and values: JSON, CSV and serde to protobuf, and protobuf to Arrow.
//!
//! This crate does no I/O and knows no runtime.

#[cfg(feature = "arrow")]
pub mod arrow;
mod batch;
mod cells;
pub mod change;
mod csv;
mod json;
mod message;
mod output;
mod plan;
mod row_error;
mod scan;
mod ser;
mod typed;

pub use batch::{Batch, Mark};
pub use csv::{CsvEncoder, CsvOptions};
pub use json::JsonEncoder;
pub use message::{MessageType, MessageTypeError};
pub use plan::Plan;
pub use row_error::RowError;
pub use schema::{Field, Mode, RangeOf, Rounding, Schema, SchemaError, Type};
pub use ser::SerdeEncoder;
pub use typed::TypedEncoder;

// What follows is for rowonce's other crates, and no part of the API.

#[doc(hidden)]
pub mod schema;
#[doc(hidden)]
pub mod value;

#[doc(hidden)]
pub use {
    cells::{CellEncoder, Cells},
    csv::{CsvField, CsvFields, CsvRecord, CsvSyntax, Respell, Respelled},
    typed::{Datum, Tree},
};
