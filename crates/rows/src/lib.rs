//! BigQuery schemas and values: JSON, CSV and serde to protobuf, and protobuf to Arrow.
//!
//! This crate does no I/O and knows no runtime.

pub mod schema;

pub use schema::{Field, Mode, RangeOf, Schema, SchemaError, Type};
