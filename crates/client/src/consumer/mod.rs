//! Consuming the changes of tables as a member of a group.
//!
//! ```
//! # #[tokio::main] async fn main() -> rowonce::Result<()> {
//! # let warehouse = rowonce::testing::TestWarehouse::new().await?;
//! # let client = warehouse.client();
//! # let orders = client.writer::<()>("shop.orders").create_with(&"id:INT64,item".parse()?);
//! # let orders = orders.ordered().await?;
//! # orders.write_json(r#"{"id": 1, "item": "tea"}"#).await?;
//! # orders.finish().await?;
//! use std::time::Duration;
//!
//! use rowonce::consumer::Start;
//!
//! #[derive(Debug, PartialEq, serde::Deserialize)]
//! struct Order {
//!     id: u64,
//!     item: String,
//! }
//!
//! let consumer = client.consumer("billing").table("shop.orders", Start::Earliest);
//! let mut consumer = consumer.manual_commit().build().await?;
//! let bundle = consumer.poll(500, Duration::from_secs(1)).await?;
//! for record in bundle.records() {
//!     assert_eq!(record?.row()?, Some(Order { id: 1, item: "tea".into() }));
//! }
//! consumer.commit_bundle(&bundle).await?;
//! consumer.close().await?;
//! # assert_eq!(bundle.len(), 1);
//! # Ok(()) }
//! ```

mod builder;
mod bundle;
mod driver;
mod groups;
mod json;
mod record;
mod stream;
mod table;

use std::fmt;
use std::time::Duration;

pub use builder::ConsumerBuilder;
pub use bundle::{Bundle, Event, Message};
pub use record::{Image, Record};
use rowonce_group::member::{self, Call, Table};
pub use rowonce_wire::nosql::{Fault, GroupInfo, GroupMember, GroupTable, Start};
pub use rowonce_wire::nson::Value;
pub use stream::RecordStream;
pub use table::StreamedTable;

use crate::{Client, Result};

/// One member of a consumer group.
///
/// Each event reaches some member at least once, and those of one shard key come in order. What is
/// not committed is delivered again after a reset, a crash or an eviction.
///
/// Every call may be cancelled. A cancelled poll delivers nothing and loses nothing; any other
/// cancelled call may have taken effect, and is safe to repeat.
///
/// End it with [`close`](Self::close). If it is dropped instead, it commits nothing more, and its
/// share of the events waits until its max poll interval has passed.
pub struct Consumer {
    client: Client,
    member: driver::Driven,
    group: String,
    compartment: Option<String>,
}

impl Consumer {
    /// Returns up to `limit` events as soon as there are any, or an empty bundle after `wait`.
    ///
    /// With automatic commit, it commits the poll before it. A limit of zero only shows the group
    /// that this member is alive.
    pub async fn poll(&mut self, limit: u32, wait: Duration) -> Result<Bundle> {
        let bundle = self.call(Call::Poll { limit, wait }).await?;
        bundle.map(Bundle::new).ok_or_else(driver::unexpected)
    }

    /// Commits all that this consumer has polled. The commit is durable when it returns.
    pub async fn commit(&mut self, timeout: Duration) -> Result<()> {
        self.call(Call::Commit { timeout: Some(timeout) }).await.map(drop)
    }

    /// Commits this bundle and all before it. One that is committed already changes nothing.
    ///
    /// A bundle of another consumer, or from before a reset, fails as [`Fault::StaleCursor`].
    pub async fn commit_bundle(&mut self, bundle: &Bundle) -> Result<()> {
        self.commit_receipt(bundle.receipt().clone()).await
    }

    /// Goes back to the last commit, so that all events since are delivered again.
    pub async fn reset(&mut self) -> Result<()> {
        self.call(Call::Reset).await.map(drop)
    }

    /// Adds a table, by name or OCID, for the whole group. One that it has already is left alone.
    ///
    /// The compartment defaults to the consumer's.
    pub async fn add_table(
        &mut self,
        table: &str,
        compartment: Option<&str>,
        start: Start,
    ) -> Result<()> {
        let table = self.table(table, compartment).await?.start(start);
        self.call(Call::AddTable(table)).await.map(drop)
    }

    /// Removes a table, by name or OCID, from the whole group, which forgets its commits. One that
    /// it does not have is no error.
    pub async fn remove_table(&mut self, table: &str, compartment: Option<&str>) -> Result<()> {
        let table = self.table(table, compartment).await?;
        self.call(Call::RemoveTable(table)).await.map(drop)
    }

    /// Joins the group again after [`Fault::Evicted`], and goes on from the group's commits. It
    /// never repeats a force reset.
    ///
    /// The group keeps its tables. Oracle's service cannot do that: there, the tables that this
    /// consumer knows of replace the group's.
    pub async fn rejoin(&mut self) -> Result<()> {
        self.call(Call::Join).await.map(drop)
    }

    /// Leaves the group, whose other members take over at once. With automatic commit, it commits
    /// the last poll. It may be repeated; any other call then fails.
    pub async fn close(&mut self) -> Result<()> {
        self.call(Call::Close).await.map(drop)
    }

    /// Turns it into a [`Stream`](futures_util::Stream) of records, which polls up to `batch`
    /// events at a time. The caller must get through that many within the max poll interval.
    pub fn into_stream(self, batch: u32) -> RecordStream {
        RecordStream::new(self, batch.max(1))
    }

    /// The id of its group.
    pub fn group(&self) -> &str {
        &self.group
    }

    async fn commit_receipt(&mut self, receipt: member::Receipt) -> Result<()> {
        self.call(Call::CommitBundle { receipt, timeout: None }).await.map(drop)
    }

    async fn table(&self, table: &str, compartment: Option<&str>) -> Result<Table> {
        let home = compartment.or(self.compartment.as_deref());
        let name = self.client.name_for_member(table, home).await?;
        Ok(Table::new(name).compartment(compartment.map(Into::into)))
    }

    async fn call(&mut self, call: Call) -> Result<Option<member::Bundle>> {
        self.member.call(&self.client, call).await
    }
}

impl fmt::Debug for Consumer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Consumer").field("group", &self.group).finish_non_exhaustive()
    }
}
