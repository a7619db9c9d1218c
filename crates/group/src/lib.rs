//! State machines for consumer groups.
//!
//! They do no I/O and read no clock, so they run under any executor or none.

pub mod coordinator;
pub mod member;
