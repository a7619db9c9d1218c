//! Checkpoints that can hold many records and their indexes.

use std::ops::Bound;

use rowonce_transport::async_trait;

use super::{CheckpointError, Checkpoints, MemoryCheckpoints};

/// For the scheduler of transfers. No part of the API.
#[doc(hidden)]
#[async_trait]
pub trait Ledger: Checkpoints {
    /// The value of each key, all of one moment.
    async fn get_each(&self, keys: &[String]) -> Result<Vec<Option<Vec<u8>>>, CheckpointError>;

    /// Up to `limit` keys that start with `prefix` and sort after `after`, with their values.
    async fn page(
        &self,
        prefix: &str,
        after: &str,
        limit: u32,
    ) -> Result<Vec<(String, Vec<u8>)>, CheckpointError>;

    /// Makes all the swaps or none, and says which. No key may be in two of them.
    async fn swap_all(&self, swaps: &[Swap]) -> Result<bool, CheckpointError>;
}

/// The arguments of a compare-and-swap. With `new` equal to `expected`, it only compares.
#[doc(hidden)]
#[derive(Clone, Debug)]
pub struct Swap {
    pub key: String,
    pub expected: Option<Vec<u8>>,
    pub new: Option<Vec<u8>>,
}

impl Swap {
    pub fn new(key: &str, expected: Option<&[u8]>, new: Option<&[u8]>) -> Self {
        Self { key: key.into(), expected: expected.map(Vec::from), new: new.map(Vec::from) }
    }
}

#[async_trait]
impl Ledger for MemoryCheckpoints {
    async fn get_each(&self, keys: &[String]) -> Result<Vec<Option<Vec<u8>>>, CheckpointError> {
        let values = self.0.lock();
        Ok(keys.iter().map(|key| values.get(key).cloned()).collect())
    }

    async fn page(
        &self,
        prefix: &str,
        after: &str,
        limit: u32,
    ) -> Result<Vec<(String, Vec<u8>)>, CheckpointError> {
        let from = if after < prefix { Bound::Included(prefix) } else { Bound::Excluded(after) };
        let values = self.0.lock();
        let entries = values.range::<str, _>((from, Bound::Unbounded)).take(limit as usize);
        let entries = entries.take_while(|(key, _)| key.starts_with(prefix));
        Ok(entries.map(|(key, value)| (key.clone(), value.clone())).collect())
    }

    async fn swap_all(&self, swaps: &[Swap]) -> Result<bool, CheckpointError> {
        let mut values = self.0.lock();
        if swaps.iter().any(|swap| values.get(&swap.key) != swap.expected.as_ref()) {
            return Ok(false);
        }
        for Swap { key, new, .. } in swaps {
            match new {
                Some(value) => values.insert(key.clone(), value.clone()),
                None => values.remove(key),
            };
        }
        Ok(true)
    }
}
