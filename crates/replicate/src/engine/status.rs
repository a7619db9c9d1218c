//! What a running stream reports, and why it ends.

use serde::{Deserialize, Serialize};

use crate::state::Problem;

/// How a stream is doing. The counts are those of this run.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Status {
    /// Whether it is reading its source.
    pub phase: Phase,
    /// Changes written from the log.
    pub changes: u64,
    /// Rows written by backfills.
    pub backfilled_rows: u64,
    /// Backfills that are pending or active.
    pub running_backfills: usize,
    /// Values that were clamped or made NULL, since BigQuery cannot hold them.
    pub adjusted_values: u64,
    /// The age of the last transaction when it was written. Zero while the source is idle.
    pub lag_ms: u64,
}

/// Whether a stream is reading its source.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Phase {
    /// It has not reached the log yet.
    #[default]
    Starting,
    /// It has, and its objects exist.
    Running,
    /// Something has failed, and it keeps trying.
    Retrying(Problem),
}

/// When a run ends by itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Until {
    /// Never, and it retries for as long as it takes.
    Stopped,
    /// Once no backfill runs, and all that was committed before the run is written.
    CaughtUp,
}

/// Why a run has ended.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Failure {
    /// Changes are gone from the source's log. It needs a new position.
    #[error(transparent)]
    PositionLost(Problem),
    /// Another process has taken the stream over, or erased it.
    #[error(transparent)]
    Superseded(Problem),
    /// Trying again did not help, or cannot.
    #[error(transparent)]
    Failed(Problem),
}

impl Failure {
    /// The cause and the way out.
    pub fn problem(&self) -> &Problem {
        let (Self::PositionLost(problem) | Self::Superseded(problem) | Self::Failed(problem)) =
            self;
        problem
    }

    pub(super) fn superseded() -> Self {
        let message = "another process has taken this stream over or removed it; run only one";
        Self::Superseded(Problem::new("SUPERSEDED", message))
    }
}
