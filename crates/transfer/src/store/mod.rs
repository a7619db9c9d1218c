//! Records, the indexes that follow from them, and changes of several in one guarded step.

pub(crate) mod key;
mod lifecycle;
mod page;
mod saved;
mod scope;
mod txn;

use std::sync::Arc;

pub(crate) use page::{Listing, Page};
use prost::Message;
use rowonce_api::lease::Lease;
use rowonce_api::record::Format;
use rowonce_api::{Result, unavailable};
use rowonce_client::{Ledger, Swap};
pub(crate) use saved::{
    Claim, Hidden, Hold, Holds, Report, SavedConfig, SavedGrant, SavedRun, log_entry,
};
pub(crate) use scope::Scope;
use tokio::sync::watch;
pub(crate) use txn::Txn;

const FORMAT: Format = Format("rowonce-transfer", 1);
const KEYS_PER_SWEEP: u32 = 1000;

pub(crate) trait Record: Message + Default {
    /// The keys and values that stand for it elsewhere. They change in the same step as it does.
    fn index_entries(&self) -> Vec<(String, String)> {
        Vec::new()
    }
}

impl Record for String {}
impl Record for i64 {}

/// The part of a ledger that holds transfers. Cheap to clone.
#[derive(Clone)]
pub(crate) struct Store {
    ledger: Arc<dyn Ledger>,
    root: Arc<str>,
    changes: watch::Sender<()>,
}

impl Store {
    pub(crate) fn new(ledger: Arc<dyn Ledger>, realm: &str) -> Self {
        Self { ledger, root: format!("transfer/{realm}/").into(), changes: watch::Sender::new(()) }
    }

    /// The same records, to which nothing can be written once the lease has gone.
    pub(crate) fn under(&self, lease: Option<&dyn Lease>) -> Self {
        Self { ledger: lease.map_or_else(|| self.ledger.clone(), Lease::ledger), ..self.clone() }
    }

    pub(crate) fn begin(&self) -> Txn<'_> {
        Txn::new(self)
    }

    /// Tells of the commits of this process. Those of others have to be looked for.
    pub(crate) fn changes(&self) -> watch::Receiver<()> {
        self.changes.subscribe()
    }

    pub(crate) async fn get<R: Record>(&self, key: &str) -> Result<Option<R>> {
        self.bytes(key).await?.map(|bytes| FORMAT.decode(key, &bytes)).transpose()
    }

    /// Up to `limit` records, each with what follows `prefix` in its key, which is past `after`.
    pub(crate) async fn entries<R: Record>(
        &self,
        prefix: &str,
        after: &str,
        limit: usize,
    ) -> Result<Vec<(String, R)>> {
        let prefix = self.full(prefix);
        let page = self.ledger.page(&prefix, &format!("{prefix}{after}"), limit as u32).await;
        let decode = |(key, bytes): (String, Vec<u8>)| {
            Ok((key[prefix.len()..].into(), FORMAT.decode(&key, &bytes)?))
        };
        page.map_err(unavailable)?.into_iter().map(decode).collect()
    }

    /// The same, but all of them.
    pub(crate) async fn all<R: Record>(&self, prefix: &str) -> Result<Vec<(String, R)>> {
        self.entries(prefix, "", u32::MAX as usize).await
    }

    /// Removes what [`Txn::discard`] has left.
    pub(crate) async fn sweep(&self) -> Result<()> {
        for (prefix, _) in self.all::<String>(key::TRASH).await? {
            let full = self.full(&prefix);
            loop {
                let page =
                    self.ledger.page(&full, "", KEYS_PER_SWEEP).await.map_err(unavailable)?;
                if page.is_empty() {
                    break;
                }
                let remove = |(key, value)| Swap { key, expected: Some(value), new: None };
                let swaps: Vec<_> = page.into_iter().map(remove).collect();
                self.ledger.swap_all(&swaps).await.map_err(unavailable)?;
            }
            let (key, mark) = (self.full(&key::trash(&prefix)), FORMAT.encode(&String::new()));
            self.ledger.compare_and_swap(&key, Some(&mark), None).await.map_err(unavailable)?;
        }
        Ok(())
    }

    pub(crate) async fn note_location(&self, name: &str) -> Result<()> {
        rowonce_api::location::note(&*self.ledger, name).await
    }

    async fn bytes(&self, key: &str) -> Result<Option<Vec<u8>>> {
        self.ledger.get(&self.full(key)).await.map_err(unavailable)
    }

    fn full(&self, key: &str) -> String {
        format!("{}{key}", self.root)
    }
}
