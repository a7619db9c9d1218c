//! The rules of both sides, one test each, and a simulation that joins the two.

mod atomic;
mod backoff;
mod bad_rows;
mod checkpoints;
mod pipelining;
mod resending;
mod saved_state;
mod script;
mod simulation;
mod stream;
