//! Writers, scans and table administration, over any back end. Internal to rowonce: use it through
//! the `rowonce` crate.
//!
//! The rules are in `rowonce-append`. This crate gives them a clock, a runtime and a transport.

mod admin;
mod checkpoints;
mod client;
mod error;
#[cfg(feature = "arrow")]
mod scan;
pub mod writer;

pub use checkpoints::{CheckpointError, Checkpoints, FileCheckpoints, MemoryCheckpoints};
pub use client::{Client, Config};
pub use error::{Error, Result};
#[cfg(feature = "arrow")]
pub use scan::Scan;
