//! Each of rowonce's encoders, and its decoder, on each workload.

use anyhow::Result;

use crate::Workload::{Events, Messy, Orders, Wide};
use crate::sides::{Input, Side, ours};
use crate::structs::{self, Event, Order};

/// One encoder with one request's worth of input, as its part 0.
pub struct Path {
    /// Such as `csv/events`.
    pub name: String,
    /// How many rows the input has.
    pub rows: usize,
    /// Does the work.
    pub side: Box<dyn Side>,
}

/// All of them, each prepared when it is asked for.
pub fn paths() -> impl Iterator<Item = Result<Path>> {
    type MakeSide = fn(&Input) -> Result<Box<dyn Side>>;
    let all: [(_, MakeSide, &[_]); _] = [
        ("struct", ours::structs::<Event>, &[Events]),
        ("struct", ours::structs::<Order>, &[Orders]),
        ("struct", ours::structs::<structs::Wide>, &[Wide]),
        ("ndjson", ours::ndjson, &[Events, Orders, Wide, Messy]),
        ("csv", ours::csv, &[Events, Orders, Wide]),
        ("arrow", ours::arrow, &[Events, Orders, Wide]),
        ("decoder", ours::decoder, &[Events, Orders, Wide]),
    ];
    all.into_iter().flat_map(|(encoder, make_side, workloads)| {
        workloads.iter().map(move |&workload| {
            let (name, input) = (format!("{encoder}/{}", workload.name()), Input::new(workload, 1));
            Ok(Path { name, rows: input.rows_per_part, side: make_side(&input)? })
        })
    })
}
