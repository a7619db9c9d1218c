//! What a seed decides before the run begins: the mode, the rows, the limits and the destination.

use std::fmt;
use std::time::Duration;

use fastrand::Rng;
use rowonce_append::writer::{Config, Mode, Payload};
use rowonce_wire::TableName;

pub(super) const MODES: [Mode; 5] =
    [Mode::AtLeastOnce, Mode::Ordered, Mode::ExactlyOnce, Mode::Atomic, Mode::Upsert];
pub(super) const KEYS: usize = 4;
pub(super) const REPLY_TIMEOUT: Duration = Duration::from_secs(2);

#[derive(Clone, Debug)]
pub(super) struct Scenario {
    pub(super) mode: Mode,
    pub(super) config: Config,
    /// A source position is an index into these.
    pub(super) source: Vec<Change>,
    /// Lane `n` and key `n` belong to table `n % tables`.
    pub(super) tables: usize,
    pub(super) lanes: usize,
    pub(super) requests_per_checkpoint: u32,
    pub(super) changes_schema: bool,
    /// Whether the writer's user heeds `has_room`.
    pub(super) waits_for_room: bool,
    pub(super) quirks: Quirks,
}

/// A row as the source holds it.
#[derive(Clone, Copy, Debug)]
pub(super) struct Change {
    pub(super) key: usize,
    pub(super) bad: bool,
}

/// Where a destination is free to choose, so that a writer may rely on no one choice.
#[derive(Clone, Copy, Debug)]
pub(super) struct Quirks {
    /// How often an append's error ends the connection instead of coming in-band.
    pub(super) closing_percent: u32,
    pub(super) refuses_repeated_flush: bool,
    pub(super) refuses_repeated_finalize: bool,
    pub(super) names_one_bad_row: bool,
}

/// A row as one writer sends it.
#[derive(Clone, Copy, Debug)]
pub(super) struct Row {
    pub(super) position: usize,
    pub(super) change: Change,
    pub(super) writer: usize,
    pub(super) lane: usize,
    /// The writer's epoch, and how many rows it had read before.
    pub(super) sequence: (u64, usize),
}

#[derive(Clone)]
pub(super) struct Batch {
    pub(super) rows: Vec<Row>,
    pub(super) schema: u64,
}

impl Scenario {
    /// Consecutive seeds take turns through the modes.
    pub(super) fn new(seed: u64, rng: &mut Rng) -> Self {
        let mode = MODES[(seed % MODES.len() as u64) as usize];
        let mut config = Config::default();
        config.max_requests_in_flight = pick(rng, [1, 2, 4, 1000]);
        config.max_bytes_in_flight = pick(rng, [4, 16, 1 << 20, 1 << 20]);
        config.reply_timeout = REPLY_TIMEOUT;
        config.retry_for = Duration::from_secs(pick(rng, [3, 300, 300]));
        config.skip_bad_rows = rng.u8(..3) > 0;
        let bad_percent = pick(rng, [0, 0, 5, 25]);
        let rows = if rng.u8(..50) == 0 { 0 } else { rng.usize(1..=24) };
        let change = |_| Change { key: rng.usize(..KEYS), bad: rng.u32(..100) < bad_percent };
        let source = (0..rows).map(change).collect();
        let lanes = pick(rng, [1, 1, 2, 3]);
        Self {
            mode,
            config,
            source,
            tables: if mode == Mode::Atomic { 1 } else { rng.usize(1..=lanes) },
            lanes,
            requests_per_checkpoint: pick(rng, [1, 3, 10]),
            changes_schema: rng.u8(..4) == 0,
            waits_for_room: rng.bool(),
            quirks: Quirks {
                closing_percent: pick(rng, [0, 0, 50, 100]),
                refuses_repeated_flush: rng.bool(),
                refuses_repeated_finalize: rng.u8(..4) == 0,
                names_one_bad_row: rng.bool(),
            },
        }
    }

    pub(super) fn table_of_lane(&self, lane: usize) -> TableName {
        let path = format!("projects/p/datasets/d/tables/t{}", lane % self.tables);
        TableName::from_path(&path).unwrap()
    }
}

impl Payload for Batch {
    fn rows(&self) -> u64 {
        self.rows.len() as u64
    }

    fn bytes(&self) -> usize {
        self.rows.iter().map(|row| 1 + row.position % 4).sum()
    }

    fn schema_id(&self) -> u64 {
        self.schema
    }

    fn without(&self, indexes: &[u64]) -> Self {
        assert!(indexes.is_sorted_by(|a, b| a < b), "indexes must ascend: {indexes:?}");
        let kept = (0..).zip(&self.rows).filter(|(index, _)| !indexes.contains(index));
        Self { rows: kept.map(|(_, &row)| row).collect(), schema: self.schema }
    }
}

impl fmt::Debug for Batch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.rows.iter().map(|row| row.position)).finish()
    }
}

pub(super) fn pick<T: Copy, const N: usize>(rng: &mut Rng, choices: [T; N]) -> T {
    choices[rng.usize(..N)]
}
