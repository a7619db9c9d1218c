//! The checkpoints that a source is given.

use rowonce_client::{CheckpointError, Checkpoints, Swap};
use rowonce_transport::async_trait;

use super::{Claim, FORMAT, Store, key};

/// The keys under a prefix, which change only while a claim holds.
pub(crate) struct Scope {
    store: Store,
    prefix: String,
    guard: Swap,
}

impl Scope {
    pub(crate) fn new(store: &Store, prefix: &str, claim: &Claim) -> Self {
        let (key, token) = (store.full(&key::claim(&claim.config)), FORMAT.encode(&claim.token()));
        let guard = Swap { key, expected: Some(token.clone()), new: Some(token) };
        Self { store: store.clone(), prefix: store.full(prefix), guard }
    }

    fn full(&self, key: &str) -> String {
        format!("{}{key}", self.prefix)
    }
}

#[async_trait]
impl Checkpoints for Scope {
    async fn get(&self, key: &str) -> Result<Option<Vec<u8>>, CheckpointError> {
        self.store.ledger.get(&self.full(key)).await
    }

    async fn list(&self, prefix: &str) -> Result<Vec<String>, CheckpointError> {
        let keys = self.store.ledger.list(&self.full(prefix)).await?;
        Ok(keys.iter().map(|key| key[self.prefix.len()..].into()).collect())
    }

    async fn compare_and_swap(
        &self,
        key: &str,
        expected: Option<&[u8]>,
        new: Option<&[u8]>,
    ) -> Result<bool, CheckpointError> {
        let (ledger, [expected, new]) =
            (&self.store.ledger, [expected, new].map(|it| it.map(Vec::from)));
        if ledger
            .swap_all(&[self.guard.clone(), Swap { key: self.full(key), expected, new }])
            .await?
        {
            return Ok(true);
        }
        match ledger.get(&self.guard.key).await? == self.guard.expected {
            true => Ok(false),
            false => {
                Err("another process has taken this run over, or its config is deleted".into())
            }
        }
    }
}
