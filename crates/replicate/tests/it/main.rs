//! Sources and the engine, against real databases and a real store.

mod engine;
mod mysql;
mod scripted;
mod support;
