//! The rules of both sides, one test each.

mod atomic;
mod backoff;
mod bad_rows;
mod checkpoints;
mod pipelining;
mod resending;
mod saved_state;
mod script;
mod stream;
