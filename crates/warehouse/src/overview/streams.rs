//! The write streams of a table.

use rowonce_transport::{Page, Result};
use rowonce_wire::TableName;
use rowonce_wire::storage::write_stream::Type;

use crate::Warehouse;
use crate::records::{Read, StreamRecord};
use crate::streams::stream_type;

/// A write stream in a list.
#[derive(Debug)]
pub struct StreamSummary {
    /// Its id within its table.
    pub id: String,
    /// When its rows become visible.
    pub kind: Type,
    /// Whether it still takes appends.
    pub is_open: bool,
    /// Whether it was PENDING, and its rows are visible now.
    pub is_committed: bool,
    /// How many rows it has taken.
    pub rows: u64,
    /// When it was created.
    pub created_micros: i64,
    /// When it last changed.
    pub active_micros: i64,
}

impl Warehouse {
    /// A page of a table's streams, without the default one, of which nothing is stored.
    pub async fn stream_summaries(
        &self,
        name: &TableName,
        page_token: &str,
        limit: u32,
    ) -> Result<Page<StreamSummary>> {
        let table = self.table(name).await?;
        let Page { items: mut streams, next } =
            self.read_paged::<StreamRecord>(&table.streams_prefix(), page_token, limit).await?;
        streams.retain(|stream| !stream.has_expired(&table, &self.options));
        Ok(Page { items: streams.into_iter().map(summary).collect(), next })
    }
}

fn summary(mut stream: Read<StreamRecord>) -> StreamSummary {
    StreamSummary {
        id: stream.name().into(),
        kind: stream_type(stream.state.kind()),
        is_open: stream.state.check_append(None).is_ok(),
        is_committed: stream.committed_micros.is_some(),
        // This copy is never stored.
        rows: stream.state.handle_finalize().unwrap_or(0),
        created_micros: stream.created_micros,
        active_micros: stream.active_micros,
    }
}
