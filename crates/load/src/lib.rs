//! Files to rows: detection, parallel parsing and resume. Internal to rowonce: use it through
//! `rowonce::load`.

pub mod input;
mod job;

pub use job::{Event, Load, LoadError, Outcome, Pass, Preview, Report, check_partition};
