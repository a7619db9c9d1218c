//! The warehouse over a real store, through the calls that its clients make.

mod arrow_rows;
mod change_rules;
mod column_defaults;
mod connections;
mod literals;
mod proto_rows;
mod schema_updates;
mod support;
mod write_limits;
mod write_streams;
