//! Which rows of a table are new.
//!
//! A row may be committed after a run with the very time that the run ended on, above all where
//! times have whole seconds. So the rows of that time are read again, and known by their hashes.

use std::collections::HashMap;

use jiff::Timestamp;
use rowonce_replicate::filter::{Filter, Literal, Operator};
use rowonce_replicate::source::{Kind, Row};
use rowonce_rows::value::parse_timestamp;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::mapping::Mapping;

/// With more rows than this at the mark, later ones of that same time are taken to be known.
pub(super) const MAX_TIES: usize = 10_000;

/// How far a table has been read.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Mark {
    /// The highest watermark, unless no row had one.
    pub(super) micros: Option<i64>,
    /// The rows that have it, unless they are too many.
    ties: Option<Vec<u64>>,
    /// The columns that their hashes are of.
    hashed: Vec<String>,
}

/// Lets the rows pass that a mark does not cover, and finds the next mark.
pub(super) struct Sieve {
    column: String,
    cell: usize,
    /// None in a table's first run.
    earlier: Option<Earlier>,
    hashed: Vec<usize>,
    pub(super) mark: Mark,
    /// How many rows had no watermark.
    pub(super) nulls: u64,
}

struct Earlier {
    micros: Option<i64>,
    /// The cells to hash, and how many rows are known by each hash.
    ties: Option<(Vec<usize>, HashMap<u64, u32>)>,
}

impl Sieve {
    /// `identity` names the columns that make a row the same one, or none for all. An error
    /// continues a sentence about the table.
    pub(super) fn new(
        mapping: &Mapping,
        column: &str,
        identity: &[String],
        earlier: Option<&Mark>,
    ) -> Result<Self, String> {
        let cell = mapping
            .cell(column)
            .ok_or_else(|| format!("has no column {column:?}, which watermarkColumns names"))?;
        if !matches!(mapping.columns[cell].kind, Kind::Timestamp | Kind::DateTime) {
            return Err(format!("has {column} as no timestamp, which watermarkColumns must name"));
        }
        let cells = |names: &[String]| -> Option<Vec<_>> {
            names.iter().map(|name| mapping.cell(name)).collect()
        };
        let hashed = cells(identity).filter(|cells| !cells.is_empty());
        let hashed = hashed.unwrap_or_else(|| (0..mapping.columns.len()).collect());
        let name = |cell: usize| mapping.columns[cell].name.clone();
        let mark = Mark { hashed: hashed.iter().copied().map(name).collect(), ..Mark::default() };
        let earlier = earlier.map(|earlier| {
            let mut counts = HashMap::new();
            for &hash in earlier.ties.iter().flatten() {
                *counts.entry(hash).or_default() += 1;
            }
            let cells = cells(&earlier.hashed).filter(|_| earlier.ties.is_some());
            Earlier { micros: earlier.micros, ties: cells.map(|cells| (cells, counts)) }
        });
        Ok(Self { column: name(cell), cell, earlier, hashed, mark, nulls: 0 })
    }

    /// Spares the server most rows that would not pass. Each database reads whole seconds alike.
    pub(super) fn filter(&self) -> Option<Filter> {
        let column = self.column.clone();
        let Some(micros) = self.earlier.as_ref()?.micros else {
            return Some(Filter::IsNull { column, negated: true });
        };
        let second = micros.div_euclid(1_000_000).min(Timestamp::MAX.as_second());
        let time = Timestamp::from_second(second).ok()?.strftime("%Y-%m-%d %H:%M:%S");
        let value = Literal::Text(time.to_string());
        Some(Filter::Compare { column, operator: Operator::AtLeast, value })
    }

    pub(super) fn passes(&mut self, row: Row) -> bool {
        let Some(micros) = row.get(self.cell).and_then(|text| parse_timestamp(text).ok()) else {
            self.nulls += 1;
            return self.earlier.is_none();
        };
        let Mark { micros: highest, ties, .. } = &mut self.mark;
        if Some(micros) > *highest {
            *highest = Some(micros);
            ties.get_or_insert_default().clear();
        }
        if Some(micros) == *highest {
            ties.take_if(|ties| ties.len() == MAX_TIES);
            ties.iter_mut().for_each(|ties| ties.push(hash(row, &self.hashed)));
        }
        match &mut self.earlier {
            None => true,
            Some(earlier) if earlier.micros != Some(micros) => earlier.micros < Some(micros),
            Some(Earlier { ties: None, .. }) => false,
            Some(Earlier { ties: Some((cells, counts)), .. }) => {
                let known = counts.get_mut(&hash(row, cells)).filter(|count| **count > 0);
                known.map(|count| *count -= 1).is_none()
            }
        }
    }

    /// The mark after this read, which never falls, whatever the source has deleted.
    pub(super) fn next_mark(&self, earlier: Option<&Mark>) -> Mark {
        match earlier {
            Some(earlier) if earlier.micros > self.mark.micros => earlier.clone(),
            _ => self.mark.clone(),
        }
    }
}

/// It is stored, so it must never change.
fn hash(row: Row, cells: &[usize]) -> u64 {
    cells.iter().fold(0, |seed, &cell| match row.get(cell) {
        Some(value) => xxh3_64_with_seed(value, seed),
        None => xxh3_64_with_seed(&[], !seed),
    })
}
