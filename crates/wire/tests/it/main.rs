//! NSON and the NoSQL messages, through the public API.

mod codec;
mod messages;
mod typed;
mod vectors;
