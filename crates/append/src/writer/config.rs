//! A writer's promise and its limits.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::stream::StreamKind;

/// What a writer promises.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Mode {
    /// Acknowledged rows are stored; a resend may store them twice.
    AtLeastOnce,
    /// Rows are stored once and in order, through any reconnect but not through a crash.
    Ordered,
    /// Rows become visible at checkpoints, once, for a source that can restart at a position.
    ExactlyOnce,
    /// All rows become visible together, once; checkpoints only save work.
    Atomic,
    /// At least once, with a saved position and epoch to build sequence numbers from.
    Upsert,
}

/// How a writer behaves.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Config {
    /// The most unanswered requests on a connection.
    pub max_requests_in_flight: usize,
    /// The most unanswered bytes on a connection. One larger request is sent alone.
    pub max_bytes_in_flight: usize,
    /// How long a connection may owe a reply before it is replaced.
    pub reply_timeout: Duration,
    /// How long to retry without any progress.
    pub retry_for: Duration,
    /// How long NOT_FOUND for the table is retried. Google needs a minute to notice a new one.
    pub new_table_grace: Duration,
    /// Whether rows that the destination refuses are left out, instead of failing the writer.
    pub skip_bad_rows: bool,
    /// Whether an atomic write begins anew if the saved one is committed, or its fate unknowable.
    pub again: bool,
    /// Names what the writer writes to. It is saved, and a state saved for anything else is refused.
    pub destination: String,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            max_requests_in_flight: 1000,
            max_bytes_in_flight: 32 << 20,
            reply_timeout: Duration::from_secs(60),
            retry_for: Duration::from_secs(300),
            new_table_grace: Duration::ZERO,
            skip_bad_rows: false,
            again: false,
            destination: String::new(),
        }
    }
}

impl Mode {
    /// The type of stream that it writes to.
    pub fn stream_kind(self) -> StreamKind {
        match self {
            Self::AtLeastOnce | Self::Upsert => StreamKind::Default,
            Self::Ordered => StreamKind::Committed,
            Self::ExactlyOnce => StreamKind::Buffered,
            Self::Atomic => StreamKind::Pending,
        }
    }
}
