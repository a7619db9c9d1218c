//! Sources and the engine, against real databases and a real store.

mod engine;
mod scripted;
mod support;
