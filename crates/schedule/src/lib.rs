//! The schedules of BigQuery's Data Transfer Service. Reads no clock.
