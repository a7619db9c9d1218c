//! The way in for values that are not spelled as BigQuery spells them.

use crate::RowError;

/// Rewrites the fields of one column before they are parsed.
pub trait Respell: Send + Sync {
    /// Judges a field that is trimmed, not empty and no null marker. `out` is empty.
    fn respell(&self, text: &[u8], out: &mut Vec<u8>) -> Result<Respelled, RowError>;

    /// Whether a field in its type's usual spelling may mean something else. If not, such fields
    /// take the fast path and are never shown to [`Self::respell`].
    fn doubts_usual(&self) -> bool;
}

/// What a field turned out to be.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Respelled {
    /// It is parsed as it is.
    Same,
    /// It stands for NULL.
    Null,
    /// The text that was written out is parsed instead.
    Written,
}
