//! What the index keeps for one key, and the rule by which a row changes it.

use rowonce_rows::change::SequenceNumber;
use rowonce_transport::Result;

use super::Idle;
use crate::stored::{check_format, damaged};

const FORMAT: u8 = 1;

/// The last row of a key that took effect.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Latest {
    pub(crate) position: u64,
    /// The highest that the key has had. A change without one counts as zero.
    pub(crate) number: SequenceNumber,
    pub(crate) is_delete: bool,
    /// See [`Change::digest`].
    digest: u64,
}

/// A row of the log, as far as the index cares.
#[derive(Clone, Copy)]
pub(super) struct Change {
    pub(super) key: u128,
    pub(super) position: u64,
    /// None for a plain insert, which takes effect whatever came before.
    pub(super) number: Option<SequenceNumber>,
    pub(super) is_delete: bool,
    /// Tells a replay from another change with the same number. Zero if it has no number.
    pub(super) digest: u64,
    /// Where a partition was last cleared before it, which may have taken its key's row.
    pub(super) last_clear: u64,
}

impl Change {
    /// The rule of the merge, one row at a time. Says whether the row changes nothing.
    pub(super) fn apply(self, entry: &mut Option<Latest>) -> Option<Idle> {
        let Self { position, is_delete, digest, .. } = self;
        let before = entry.unwrap_or_default();
        let number = self.number.unwrap_or(before.number);
        if number < before.number {
            return Some(Idle { position, repeats: None });
        }
        *entry = Some(Latest { position, number, is_delete, digest });
        let is_replay = digest != 0
            && (number, is_delete, digest) == (before.number, before.is_delete, before.digest)
            && before.position >= self.last_clear;
        is_replay.then_some(Idle { position, repeats: Some(before.position) })
    }
}

impl Latest {
    pub(super) fn encode(&self) -> Vec<u8> {
        let [a, b, c, d] = self.number.0;
        let words = [self.position, self.digest, a, b, c, d].map(u64::to_le_bytes);
        [&[FORMAT, self.is_delete.into()], words.as_flattened()].concat()
    }

    pub(super) fn decode(bytes: &[u8]) -> Result<Self> {
        let short = || damaged("an entry of its index is cut short");
        let (&[format, is_delete], words) = bytes.split_first_chunk().ok_or_else(short)?;
        check_format(format, FORMAT)?;
        let words = <[_; 6]>::try_from(words.as_chunks().0).map_err(|_| short())?;
        let [position, digest, number @ ..] = words.map(u64::from_le_bytes);
        Ok(Self { position, number: SequenceNumber(number), is_delete: is_delete != 0, digest })
    }
}
