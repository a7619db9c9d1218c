//! Schedules and templates, through the public API.

mod errors;
mod runs;
mod templates;

fn at(text: &str) -> jiff::Timestamp {
    text.parse().unwrap()
}
