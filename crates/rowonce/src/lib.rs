//! Moves rows into BigQuery tables exactly once.
//!
//! ```
//! # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! # let folder = tempfile::tempdir()?;
//! use rowonce::{Client, LocalStore};
//!
//! #[derive(serde::Serialize)]
//! struct Order {
//!     id: u64,
//!     item: &'static str,
//! }
//!
//! let store = LocalStore::open(&folder).await?;
//! let client = Client::builder().local(&store);
//! client.create_table("shop.orders", &"id:INT64,item:STRING".parse()?).await?;
//!
//! let orders = client.writer::<Order>("shop.orders").exactly_once(store).await?;
//! assert_eq!(orders.position(), None, "nothing to resume, so the source starts at its beginning");
//! orders.write(&Order { id: 1, item: "tea" }).await?;
//! orders.finish("next: 2").await?;
//!
//! assert_eq!(client.table("shop.orders").await?.rows, Some(1));
//! # Ok(()) }
//! ```
//!
//! | Feature | Adds |
//! |---|---|
//! | (default) | writers and table administration, for a remote service |
//! | `arrow` | reading tables as Arrow batches |
//! | `load` | loading files |
//! | `local` | the embedded store |

mod client;
#[cfg(feature = "local")]
mod local;

pub use client::{Client, ClientBuilder};
#[cfg(feature = "local")]
pub use local::LocalStore;
#[cfg(feature = "arrow")]
pub use rowonce_client::Scan;
pub use rowonce_client::{
    CheckpointError, Checkpoints, Error, FileCheckpoints, MemoryCheckpoints, Result, writer,
};
pub use rowonce_rows::{Field, Mode, RangeOf, Schema, SchemaError, Type};
pub use rowonce_transport::{Dataset, Table, async_trait};
pub use rowonce_wire::{Code, DatasetName, NameError, Status, TableName};

/// Rows as Arrow batches.
#[cfg(feature = "arrow")]
pub mod arrow {
    pub use rowonce_rows::arrow::{Printer, RecordBatch};
}

/// Loading CSV, TSV and NDJSON files.
#[cfg(feature = "load")]
pub mod load {
    pub use rowonce_load::input::{Format, InputError, ReadOptions, Reason, Reject};
    pub use rowonce_load::{Event, Load, LoadError, Outcome, Pass, Report};
}
