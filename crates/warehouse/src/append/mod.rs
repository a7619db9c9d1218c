//! One `AppendRows` connection, as two tasks.
//!
//! The intake reads requests and starts to decode and write each at once, so that many are under way
//! together. The committer takes them back in order, and stores all that are ready with one sync.

mod committer;
mod intake;

use std::sync::Arc;

use futures_util::{StreamExt, stream};
use rowonce_store::Body;
use rowonce_transport::{BoxStream, Responses, Result};
use rowonce_wire::Status;
use rowonce_wire::storage::{AppendRowsRequest, AppendRowsResponse, RowError};
use tokio::sync::mpsc;
use tokio::task::JoinHandle;

use crate::Warehouse;
use crate::streams::OpenStream;

/// The most bytes of requests that all connections together may be decoding.
pub(crate) const DECODING_BYTES: usize = 24 << 20;
/// The most requests of one connection between being read and being committed.
const MAX_UNDER_WAY: usize = 64;

/// A request that has been read.
struct Append {
    /// Its stream, as it was when the connection turned to it.
    stream: Arc<OpenStream>,
    offset: Option<u64>,
    rows: JoinHandle<Result<Rows>>,
}

/// A request's rows, once they are checked.
enum Rows {
    Ready { count: u64, body: Body },
    Refused(Status, Vec<RowError>),
}

pub(crate) fn connect(
    warehouse: Warehouse,
    requests: BoxStream<'static, AppendRowsRequest>,
) -> Responses<AppendRowsResponse> {
    let (appends, under_way) = mpsc::channel(MAX_UNDER_WAY);
    let (replies, mut responses) = mpsc::channel(MAX_UNDER_WAY);
    tokio::spawn(intake::run(warehouse.clone(), requests, appends));
    tokio::spawn(committer::run(warehouse, under_way, replies));
    stream::poll_fn(move |context| responses.poll_recv(context)).boxed()
}
