//! The rows of both sides, spread over temporary files by key so that each file fits in memory.

use std::collections::BTreeMap;
use std::hash::{BuildHasher, RandomState};
use std::io::{self, BufRead, BufReader, BufWriter, Seek, Write};

use serde::{Deserialize, Serialize};
use tempfile::SpooledTempFile;

use super::{Comparison, Difference, DifferenceKind, Mismatch};

const PARTS: usize = 256;
const PART_MEMORY_BYTES: usize = 256 << 10;

type Cells = Vec<Option<String>>;

pub(super) struct Ledger {
    parts: Vec<BufWriter<SpooledTempFile>>,
    hasher: RandomState,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Entry {
    pub(super) key: Cells,
    /// None for a table without a key, whose whole row stands in for one and may come many times.
    pub(super) row: Option<Cells>,
    pub(super) side: Side,
    pub(super) removes: bool,
    /// Orders the changes of a history.
    pub(super) rank: String,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(super) enum Side {
    Source,
    Destination,
}

/// What one side has of one key.
#[derive(Default)]
struct Holding {
    count: i64,
    row: Cells,
    rank: String,
}

impl Ledger {
    pub(super) fn new() -> Self {
        let part = || BufWriter::new(SpooledTempFile::new(PART_MEMORY_BYTES));
        Self {
            parts: std::iter::repeat_with(part).take(PARTS).collect(),
            hasher: RandomState::new(),
        }
    }

    pub(super) fn add(&mut self, entry: &Entry) -> io::Result<()> {
        let part = &mut self.parts[self.hasher.hash_one(&entry.key) as usize % PARTS];
        serde_json::to_writer(&mut *part, entry)?;
        part.write_all(b"\n")
    }

    pub(super) fn balance(
        self,
        key_names: &[String],
        names: &[String],
        max_listed: usize,
        comparison: &mut Comparison,
    ) -> io::Result<()> {
        for part in self.parts {
            for (key, [source, copy]) in holdings(part.into_inner()?)? {
                comparison.source_rows += source.count.max(0).cast_unsigned();
                comparison.destination_rows += copy.count.max(0).cast_unsigned();
                let kind = match source.count.cmp(&copy.count) {
                    std::cmp::Ordering::Greater => DifferenceKind::Missing,
                    std::cmp::Ordering::Less => DifferenceKind::Extra,
                    _ if source.count == 0 || source.row == copy.row => continue,
                    _ => DifferenceKind::Changed,
                };
                comparison.differing += 1;
                if comparison.differences.len() < max_listed {
                    let values = names.iter().cloned().zip(source.row.into_iter().zip(copy.row));
                    let columns =
                        values.filter(|(_, (a, b))| a != b && kind == DifferenceKind::Changed);
                    let mismatch =
                        |(column, (source, destination))| Mismatch { column, source, destination };
                    let key = key_names.iter().cloned().zip(key).collect();
                    comparison.differences.push(Difference {
                        key,
                        kind,
                        columns: columns.map(mismatch).collect(),
                    });
                }
            }
        }
        comparison.differences.sort_by(|a, b| a.key.cmp(&b.key));
        Ok(())
    }
}

fn holdings(mut part: SpooledTempFile) -> io::Result<BTreeMap<Cells, [Holding; 2]>> {
    part.rewind()?;
    let mut holdings = BTreeMap::<_, [Holding; 2]>::new();
    for line in BufReader::new(part).lines() {
        let Entry { key, row, side, removes, rank } = serde_json::from_str(&line?)?;
        let holding = &mut holdings.entry(key).or_default()[side as usize];
        match row {
            None => holding.count += if removes { -1 } else { 1 },
            // Only a history has ranks. Elsewhere a key that comes twice is a difference.
            Some(row) if rank.is_empty() => (holding.count, holding.row) = (holding.count + 1, row),
            Some(row) if rank >= holding.rank => {
                *holding = Holding { count: (!removes).into(), row, rank }
            }
            Some(_) => {}
        }
    }
    Ok(holdings)
}
