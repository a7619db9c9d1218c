//! Leases, by which the nodes of a cluster share out work that only one may do.

use std::sync::Arc;
use std::time::Duration;

use rowonce_client::{Client, Ledger};
use rowonce_transport::async_trait;

use crate::Result;

/// How often to ask for a lease that was not given.
pub const ASK_EVERY: Duration = Duration::from_secs(1);

/// This process as one node of several. A kind has no `/`.
#[async_trait]
pub trait Leases: Send + Sync {
    /// Takes a lease, unless a node has it or one with fewer of its kind may yet take it.
    async fn acquire(&self, kind: &str, name: &str) -> Result<Option<Box<dyn Lease>>>;

    /// Takes a lease unless a node has it.
    async fn lock(&self, kind: &str, name: &str) -> Result<Option<Box<dyn Lease>>>;

    /// Whether a node has it.
    async fn is_held(&self, kind: &str, name: &str) -> Result<bool>;
}

/// The sole right to some work. It is freed when it is dropped, and soon after its node dies.
#[async_trait]
pub trait Lease: Send + Sync {
    /// The node's checkpoints. Every swap fails once the lease has gone.
    fn ledger(&self) -> Arc<dyn Ledger>;

    /// The node's destination. If that is the cluster's own tables, every write fails likewise.
    fn client(&self) -> Client;

    /// Returns once the lease has gone.
    async fn lost(&self);

    /// Also returns when the work had better move to a node that has less of its kind.
    async fn unwanted(&self);
}
