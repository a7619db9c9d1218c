//! Oracle NoSQL's operations, on the same tables that BigQuery's APIs see.

mod declared;
pub(crate) mod names;

pub(crate) use declared::Declared;
