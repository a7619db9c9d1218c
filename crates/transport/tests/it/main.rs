//! The NoSQL back end against a scripted service on loopback.

mod cloud;
mod mock;
mod sessions;
