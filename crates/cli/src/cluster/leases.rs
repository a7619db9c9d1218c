//! The store's leases, as the streams and the transfers know them.

use std::sync::Arc;

use rowonce::{Client, ClientBuilder, ClientCalls, LocalStore, async_trait};
use rowonce_api::lease::{Lease, Leases};
use rowonce_api::{Result, unavailable};
use rowonce_client::Ledger;
use rowonce_store::Node;

pub(super) struct OfNode {
    pub(super) node: Node,
    pub(super) store: LocalStore,
    pub(super) destination: Destination,
}

pub(super) enum Destination {
    Own(ClientBuilder),
    /// No lease can stop a write there. The intents in the checkpoints make a late one harmless.
    Other(Client),
}

struct Held {
    lease: rowonce_store::Lease,
    store: LocalStore,
    client: Client,
}

impl OfNode {
    fn held(&self, lease: rowonce_store::Lease) -> Box<dyn Lease> {
        let store = self.store.under(&lease);
        let client = match &self.destination {
            Destination::Own(builder) => builder.clone().local(&store),
            Destination::Other(client) => client.clone(),
        };
        Box::new(Held { lease, store, client })
    }
}

#[async_trait]
impl Leases for OfNode {
    async fn acquire(&self, kind: &str, name: &str) -> Result<Option<Box<dyn Lease>>> {
        Ok(self.node.acquire(kind, name).await.map_err(unavailable)?.map(|it| self.held(it)))
    }

    async fn lock(&self, kind: &str, name: &str) -> Result<Option<Box<dyn Lease>>> {
        Ok(self.node.lock(kind, name).await.map_err(unavailable)?.map(|it| self.held(it)))
    }

    async fn is_held(&self, kind: &str, name: &str) -> Result<bool> {
        self.node.is_held(kind, name).await.map_err(unavailable)
    }
}

#[async_trait]
impl Lease for Held {
    fn ledger(&self) -> Arc<dyn Ledger> {
        Arc::new(self.store.clone())
    }

    fn client(&self) -> ClientCalls {
        ClientCalls::clone(&self.client)
    }

    async fn lost(&self) {
        self.lease.lost().await;
    }

    async fn unwanted(&self) {
        self.lease.unwanted().await;
    }
}
