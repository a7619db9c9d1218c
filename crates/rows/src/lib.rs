//! BigQuery schemas and values: JSON, CSV and serde to protobuf, and protobuf to Arrow.
//!
//! This crate does no I/O and knows no runtime.

mod json;
mod scan;
pub mod schema;
pub mod value;

pub use schema::{Field, Mode, RangeOf, Schema, SchemaError, Type};

#[cfg(feature = "arrow")]
pub mod arrow;
