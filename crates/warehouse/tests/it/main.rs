//! The warehouse over a real store, through the calls that its clients make.

mod literals;
mod support;
