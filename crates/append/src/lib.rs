//! State machines for BigQuery's Storage Write API: the [`writer`]'s side and the [`stream`]'s.
//!
//! They do no I/O and read no clock, so they run under any executor or none. Inputs are `handle_*`,
//! outputs are `poll_*`, and time is an argument.

mod ordinal;
mod retry;
pub mod stream;
pub mod writer;

#[doc(hidden)]
pub use {ordinal::Ordinal, retry::Backoff};
