//! A load's progress, which its writer saves as the source position.

use std::time::Duration;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::LoadError;
use crate::input::Position;

/// The first byte. JSON follows it.
const FORMAT: u8 = 1;

/// Each checkpoint ends its streams, and one commit takes 10,000 streams.
const STREAMS_PER_DOUBLING: u32 = 480;

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Saved {
    pub(super) next: Position,
    pub(super) written: u64,
    pub(super) rejected: u64,
    /// How many its checkpoints have ended.
    pub(super) streams: u32,
}

impl Saved {
    pub(super) fn parse(position: Option<&[u8]>) -> Result<Self, LoadError> {
        position.map_or(Ok(Self::default()), decode)
    }

    pub(super) fn to_bytes(self) -> Vec<u8> {
        encode(&self)
    }

    /// The time until the next checkpoint. It grows, so that no load outgrows its commit.
    pub(super) fn interval(&self, wanted: Duration) -> Duration {
        match self.streams / STREAMS_PER_DOUBLING {
            0 => wanted,
            doublings => wanted.max(Duration::from_secs(1 << doublings.min(32))),
        }
    }
}

pub(super) fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, LoadError> {
    let damaged = || LoadError::Progress("is damaged; remove the table and load it afresh");
    match bytes {
        [FORMAT, json @ ..] => serde_json::from_slice(json).map_err(|_| damaged()),
        [format, ..] if *format > FORMAT => {
            Err(LoadError::Progress("was written by a newer rowonce; upgrade this one"))
        }
        _ => Err(damaged()),
    }
}

pub(super) fn encode(state: &impl Serialize) -> Vec<u8> {
    let mut bytes = vec![FORMAT];
    serde_json::to_writer(&mut bytes, state).expect("numbers and strings always serialize");
    bytes
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn format_1_stays_readable() {
        let stored = b"\x01{\"next\":{\"file\":1,\"offset\":20,\"line\":3},\"written\":9,\
                       \"rejected\":2,\"streams\":4}";
        let next = Position { file: 1, offset: 20, line: 3 };
        let saved = Saved { next, written: 9, rejected: 2, streams: 4 };
        assert_eq!(Saved::parse(Some(stored)).unwrap(), saved);
        assert_eq!(saved.to_bytes(), stored);
    }

    #[test]
    fn a_newer_format_asks_for_an_upgrade() {
        assert!(Saved::parse(Some(b"\x02")).unwrap_err().to_string().contains("upgrade"));
    }

    #[test]
    fn a_year_of_checkpoints_fits_one_commit() {
        let (mut saved, mut elapsed) = (Saved::default(), Duration::ZERO);
        while elapsed < Duration::from_secs(365 * 86_400) {
            elapsed += saved.interval(Duration::ZERO);
            saved.streams += 8;
        }
        assert!(saved.streams < 10_000, "{} streams", saved.streams);
    }
}
