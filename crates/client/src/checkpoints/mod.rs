//! Where writers and jobs keep their progress.

mod file;
mod ledger;

use std::collections::BTreeMap;
use std::sync::Arc;

pub use file::FileCheckpoints;
pub use ledger::{Ledger, Swap};
use parking_lot::Mutex;
use rowonce_transport::async_trait;

/// Why a [`Checkpoints`] call failed.
pub type CheckpointError = Box<dyn std::error::Error + Send + Sync>;

/// A small, durable map with compare-and-swap. Exactly once rests on it.
///
/// Implement it over any database that can do this, for writers that move between machines. A read
/// must see every swap that has returned, and a swap must be durable when it returns.
///
/// ```
/// # #[tokio::main] async fn main() -> Result<(), rowonce::CheckpointError> {
/// use rowonce::{Checkpoints, MemoryCheckpoints};
///
/// let state = MemoryCheckpoints::new();
/// assert!(state.compare_and_swap("job", None, Some(b"mine")).await?);
/// assert!(!state.compare_and_swap("job", None, Some(b"too late")).await?);
/// # Ok(()) }
/// ```
#[async_trait]
pub trait Checkpoints: Send + Sync + 'static {
    /// The value of a key.
    async fn get(&self, key: &str) -> Result<Option<Vec<u8>>, CheckpointError>;

    /// The keys that start with `prefix`, in order.
    async fn list(&self, prefix: &str) -> Result<Vec<String>, CheckpointError>;

    /// Stores `new` if the key holds exactly `expected`, in one step, and says whether it did.
    /// `None` stands for no value, on either side.
    async fn compare_and_swap(
        &self,
        key: &str,
        expected: Option<&[u8]>,
        new: Option<&[u8]>,
    ) -> Result<bool, CheckpointError>;
}

/// Checkpoints that end with the process. Clones share them.
///
/// For tests, and for an atomic write that need not resume after a crash.
#[derive(Clone, Debug, Default)]
pub struct MemoryCheckpoints(Arc<Mutex<BTreeMap<String, Vec<u8>>>>);

impl MemoryCheckpoints {
    /// An empty map.
    pub fn new() -> Self {
        Self::default()
    }
}

#[async_trait]
impl Checkpoints for MemoryCheckpoints {
    async fn get(&self, key: &str) -> Result<Option<Vec<u8>>, CheckpointError> {
        Ok(self.0.lock().get(key).cloned())
    }

    async fn list(&self, prefix: &str) -> Result<Vec<String>, CheckpointError> {
        Ok(self.0.lock().keys().filter(|key| key.starts_with(prefix)).cloned().collect())
    }

    async fn compare_and_swap(
        &self,
        key: &str,
        expected: Option<&[u8]>,
        new: Option<&[u8]>,
    ) -> Result<bool, CheckpointError> {
        let mut values = self.0.lock();
        if values.get(key).map(Vec::as_slice) != expected {
            return Ok(false);
        }
        match new {
            Some(value) => values.insert(key.into(), value.into()),
            None => values.remove(key),
        };
        Ok(true)
    }
}

#[async_trait]
impl<C: Checkpoints + ?Sized> Checkpoints for Arc<C> {
    async fn get(&self, key: &str) -> Result<Option<Vec<u8>>, CheckpointError> {
        C::get(self, key).await
    }

    async fn list(&self, prefix: &str) -> Result<Vec<String>, CheckpointError> {
        C::list(self, prefix).await
    }

    async fn compare_and_swap(
        &self,
        key: &str,
        expected: Option<&[u8]>,
        new: Option<&[u8]>,
    ) -> Result<bool, CheckpointError> {
        C::compare_and_swap(self, key, expected, new).await
    }
}
