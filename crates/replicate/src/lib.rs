//! Copies a database's tables and follows their changes. Internal to rowonce: its API may change.
//!
//! A [`source`] reads snapshots and the log. The engine writes what it gives through the client's
//! API, and keeps all its [`state`] in [`Checkpoints`](rowonce_client::Checkpoints).

pub mod datastream;
mod engine;
pub mod filter;
pub mod source;
mod spec;
pub mod state;
mod verify;

pub use engine::{Failure, Phase, Replicator, Status, Until};
pub use spec::{Backfill, Datasets, Mode, Pattern, Selection, Spec, TableRule};
pub use verify::{Comparison, Difference, DifferenceKind, Mismatch, verify};
