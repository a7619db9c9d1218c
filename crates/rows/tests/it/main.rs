//! Tests of the rows crate through its public API.

mod schema;

#[cfg(feature = "arrow")]
mod arrow;
