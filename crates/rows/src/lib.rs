//! BigQuery schemas and values: JSON, CSV and serde to protobuf, and protobuf to Arrow.
//!
//! This crate does no I/O and knows no runtime.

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
pub mod schema;
mod ser;
mod typed;
pub mod value;

pub use batch::{Batch, Mark};
pub use cells::{CellEncoder, Cells};
pub use csv::{CsvEncoder, CsvField, CsvFields, CsvOptions, CsvRecord};
#[doc(hidden)]
pub use csv::{CsvSyntax, Respell, Respelled};
pub use json::JsonEncoder;
pub use message::{MessageType, MessageTypeError};
pub use plan::Plan;
pub use row_error::RowError;
pub use schema::{Field, Mode, RangeOf, Schema, SchemaError, Type};
pub use ser::SerdeEncoder;
pub use typed::TypedEncoder;
#[doc(hidden)]
pub use typed::{Datum, Tree};

#[cfg(feature = "arrow")]
pub mod arrow;
