//! Scheduled transfers, behind the Data Transfer Service's API. Internal to rowonce.
//!
//! `api` answers calls and `engine` does the runs. They meet only in the guarded records of
//! `store`, so any number of processes may do either. When things happen is up to `scheduler`,
//! which is told the time.

mod api;
mod catalog;
mod engine;
mod likeness;
mod name;
mod scheduler;
mod service;
pub mod source;
pub mod sources;
mod store;
mod time;

pub use engine::Webhook;
pub use likeness::Likeness;
pub use service::{Options, Transfers};
