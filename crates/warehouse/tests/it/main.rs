//! The warehouse over a real store, through the calls that its clients make.

mod arrow_rows;
mod change_rules;
mod check;
mod column_defaults;
mod connections;
mod expiry;
mod job_takeover;
mod literals;
mod nosql_rows;
mod nosql_support;
mod nosql_tables;
mod nosql_values;
mod overview;
mod proto_rows;
mod reads;
mod restrictions;
mod schema_updates;
mod sessions;
mod support;
mod upkeep;
mod write_limits;
mod write_streams;
