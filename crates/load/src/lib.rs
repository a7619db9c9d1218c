//! Files to rows: detection, parallel parsing and resume. Internal to rowonce.

pub mod input;
