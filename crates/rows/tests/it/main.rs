//! Tests of the rows crate through its public API.

mod allocation;
mod schema;
mod values;
mod vectors;

#[cfg(feature = "arrow")]
mod arrow;
#[cfg(feature = "arrow")]
mod encode;
