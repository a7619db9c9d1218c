//! Sources and the engine, against real databases and a real store.

mod certificates;
mod engine;
mod mysql;
mod oracle;
mod postgres;
mod postgres_leases;
mod scripted;
mod support;
