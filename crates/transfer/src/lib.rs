//! Scheduled transfers, behind the Data Transfer Service's API. Internal to rowonce.

#[allow(dead_code, reason = "the runner is yet to come")]
pub mod source;
pub mod sources;
