//! JSON: its syntax, and rows written in it.

pub(crate) mod syntax;
