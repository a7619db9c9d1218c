//! The rules of the scheduler, with a clock that jumps.
