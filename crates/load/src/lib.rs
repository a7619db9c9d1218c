//! Files to rows: detection, parallel parsing and resume. Internal to rowonce: use it through
//! `rowonce::load`.

pub mod input;
mod job;
mod text_file;

pub use job::{
    Event, Load, LoadError, Outcome, Pass, Preview, Report, STAGING_PREFIX, check_partition,
    partition_unit,
};
pub use text_file::{MAX_TEXT_BYTES, read_text};
