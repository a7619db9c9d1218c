//! Moves rows into BigQuery tables exactly once, and hands their changes on to [consumer] groups.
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
//! | `google` (default) | Google's BigQuery as a destination; without it, only servers by their URL |
//! | `arrow` | writing and reading Arrow batches |
//! | `blocking` | the client, the writers and the consumer, for programs with no async runtime |
//! | `load` | loading files |
//! | `local` | the embedded store |
//! | `testing` | a warehouse for tests, with scripted faults |

mod absent;
#[cfg(feature = "blocking")]
pub mod blocking;
mod client;
#[cfg(feature = "local")]
mod local;
#[cfg(feature = "testing")]
pub mod testing;

pub use client::{Client, ClientBuilder};
#[cfg(feature = "local")]
pub use local::LocalStore;
/// The version of prost whose messages the writers take.
pub use prost;
/// What a [`Client`] dereferences to: its calls, whatever its destination.
pub use rowonce_client::Client as ClientCalls;
#[cfg(feature = "arrow")]
pub use rowonce_client::Scan;
pub use rowonce_client::{
    CheckpointError, Checkpoints, Error, FileCheckpoints, MemoryCheckpoints, Result, consumer,
    writer,
};
pub use rowonce_rows::{
    Field, MessageType, MessageTypeError, Mode, RangeOf, Rounding, Schema, SchemaError, Type,
};
pub use rowonce_transport::remote::{NosqlEndpoint, OciConfig};
pub use rowonce_transport::{ApiVersion, Dataset, Settings, Table, async_trait};
pub use rowonce_wire::{Code, DatasetName, NameError, Status, TableName};

/// The Storage Write API itself, for callers who build their requests themselves.
///
/// ```
/// # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
/// # let warehouse = rowonce::testing::TestWarehouse::new().await?;
/// # let client = warehouse.client();
/// use rowonce::storage::append_rows_request::{ProtoData, Rows};
/// use rowonce::storage::encode::{Batch, JsonEncoder, Plan};
/// use rowonce::storage::{AppendRowsRequest, AppendRowsStream, ProtoSchema};
///
/// let table = client.create_table("shop.orders", &"id:INT64".parse()?).await?;
/// let plan = Plan::new(&table.schema);
/// let writer_schema = Some(ProtoSchema { proto_descriptor: Some(plan.descriptor().clone()) });
/// let template = AppendRowsRequest {
///     write_stream: table.name.default_stream().to_string(),
///     rows: Some(Rows::ProtoRows(ProtoData { writer_schema, rows: None })),
///     ..Default::default()
/// };
/// let stream = AppendRowsStream::new(&client, template, &[("x-team", "billing")])?;
///
/// let mut batch = Batch::new();
/// JsonEncoder::new(&plan).encode(br#"{"id": 1}"#, &mut batch)?;
/// let rows = Some(Rows::ProtoRows(ProtoData { writer_schema: None, rows: Some(batch.take()) }));
/// stream.send(AppendRowsRequest { rows, ..Default::default() }).await?;
/// stream.close(None);
/// # assert_eq!(warehouse.rows("shop.orders").await?.len(), 1);
/// # Ok(()) }
/// ```
pub mod storage {
    pub use rowonce_client::{AppendError, AppendFuture, AppendRowsStream};
    pub use rowonce_wire::storage::*;
    pub use rowonce_wire::{ProtoRows, StreamName, descriptor};

    /// The encoders behind the writers.
    pub mod encode {
        pub use rowonce_rows::{
            Batch, JsonEncoder, Mark, Plan, RowError, SerdeEncoder, TypedEncoder,
        };
    }
}

/// Rows as Arrow batches.
#[cfg(feature = "arrow")]
pub mod arrow {
    pub use rowonce_rows::arrow::{BatchError, Printer, RecordBatch, SchemaRef};
}

/// Loading CSV, JSON, Parquet, Avro and Arrow files.
#[cfg(feature = "load")]
pub mod load {
    pub use rowonce_load::input::{ColumnMatch, DateOrder, DecimalMark, Quote};
    pub use rowonce_load::input::{
        DecimalTarget, Encoding, Format, InputError, ReadOptions, Reason, Reject,
    };
    pub use rowonce_load::{Event, Load, LoadError, Outcome, Pass, Preview, Report};
}
