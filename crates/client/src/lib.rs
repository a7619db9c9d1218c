//! Writers, consumers, scans and table administration, over any back end. Internal to rowonce: use
//! it through the `rowonce` crate.
//!
//! The rules are in `rowonce-append` and `rowonce-group`. This crate gives them a clock, a runtime
//! and a transport.

mod admin;
mod append_rows_stream;
mod checkpoints;
mod client;
mod connection;
pub mod consumer;
mod error;
mod jobs;
#[cfg(feature = "arrow")]
mod scan;
mod write_streams;
pub mod writer;

pub use append_rows_stream::{AppendError, AppendFuture, AppendRowsStream};
pub use checkpoints::{
    CheckpointError, Checkpoints, FileCheckpoints, Ledger, MemoryCheckpoints, Swap,
};
pub use client::{Client, Config};
pub use error::{Error, Result};
#[cfg(feature = "arrow")]
pub use scan::Scan;
