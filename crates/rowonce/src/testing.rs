//! A real warehouse inside the test's own process, with faults on request.
//!
//! ```
//! # #[tokio::main] async fn main() -> rowonce::Result<()> {
//! use rowonce::testing::{Call, Fault, TestWarehouse};
//! use serde_json::json;
//!
//! let warehouse = TestWarehouse::new().await?;
//! let writer = warehouse.client().writer("shop.orders").create_with(&"id:INT64".parse()?);
//! let writer = writer.ordered().await?;
//!
//! warehouse.faults().add(Fault::LoseReply.on(Call::Append));
//! writer.write(&json!({"id": 1})).await?;
//! assert_eq!(writer.finish().await?.retries, 1);
//! assert_eq!(warehouse.rows("shop.orders").await?, [json!({"id": 1})]);
//! # Ok(()) }
//! ```

use rowonce_rows::arrow::Printer;
pub use rowonce_transport::faults::{Call, Fault, Faults, Rule};
use serde_json::Value;
use tempfile::TempDir;

use crate::{Client, ClientBuilder, Error, LocalStore, Result};

/// An embedded store in a temporary folder, which is deleted when this is dropped.
#[derive(Debug)]
pub struct TestWarehouse {
    store: LocalStore,
    faults: Faults,
    _folder: TempDir,
}

impl TestWarehouse {
    /// An empty one.
    pub async fn new() -> Result<Self> {
        let folder = TempDir::with_prefix("rowonce-")
            .map_err(|error| Error::Config(format!("cannot make a temporary folder: {error}")))?;
        let store = LocalStore::open(&folder).await?;
        Ok(Self { store, faults: Faults::default(), _folder: folder })
    }

    /// A new client, whose calls suffer the faults.
    pub fn client(&self) -> Client {
        self.client_with(Client::builder())
    }

    /// The same with other settings, such as shorter timeouts.
    pub fn client_with(&self, builder: ClientBuilder) -> Client {
        builder.over(self.faults.inject_into(self.store.backend()), "a test warehouse")
    }

    /// The script of faults, and counts of the calls so far.
    pub fn faults(&self) -> &Faults {
        &self.faults
    }

    /// The store, which also serves as [`Checkpoints`](crate::Checkpoints).
    pub fn store(&self) -> &LocalStore {
        &self.store
    }

    /// A table's visible rows, as `rowonce cat` prints them.
    pub async fn rows(&self, table: &str) -> Result<Vec<Value>> {
        let mut scan = Client::builder().local(&self.store).scan(table).await?;
        let (printer, mut text) = (Printer::new(scan.schema()), Vec::new());
        let unreadable = |error: &dyn std::fmt::Display| Error::Protocol(error.to_string());
        while let Some(batch) = scan.next_batch().await? {
            printer.write_ndjson(&batch, &mut text).map_err(|error| unreadable(&error))?;
        }
        let rows = serde_json::Deserializer::from_slice(&text).into_iter();
        rows.map(|row| row.map_err(|error| unreadable(&error))).collect()
    }
}
