//! Tests of the Arrow side. Rows are built with prost, so that our encoders vouch for nothing.

mod batches;
mod decode_rules;
mod decode_types;
mod descriptors;
mod proto;
