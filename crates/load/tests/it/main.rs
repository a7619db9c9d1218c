//! Reads files through the public `input` API, and checks the rows as a table would hold them.

mod as_saved;
mod as_typed;
mod chunks;
mod columnar;
mod columns;
mod compression;
mod encodings;
mod formats;
mod generate;
mod headers;
mod infer_csv;
mod infer_json;
mod json_layouts;
mod limits;
mod listings;
mod objects;
mod rejects;
mod sources;
mod strict;
mod support;
mod values;
