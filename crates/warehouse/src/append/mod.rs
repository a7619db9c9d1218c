//! One `AppendRows` connection: a task with two halves.
//!
//! The intake reads requests and starts to decode and write each at once, so that many are under way
//! together. The committer takes them back in order, and stores all that are ready with one sync.
//! A small request leaves the task only for that sync.

mod arrow;
mod budget;
mod committer;
mod intake;
mod lane;
mod prepare;
mod replies;
mod routes;
mod writer;

use std::fmt::Display;
use std::sync::Arc;

use rowonce_append::Ordinal;
use rowonce_transport::{BoxStream, Responses, Result};
use rowonce_wire::storage::{AppendRowsRequest, AppendRowsResponse};
use rowonce_wire::{Code, Status, StreamName};
use tokio::sync::mpsc;
use tokio::task::JoinHandle;

pub(crate) use self::budget::Budgets;
use self::lane::Lane;
use self::prepare::Prepared;
pub(crate) use self::writer::Writers;
use crate::Warehouse;

/// The most requests of one connection between being read and being committed.
const MAX_UNDER_WAY: usize = 64;

/// A request that has been read.
struct Append {
    lane: Arc<Lane>,
    /// Its stream as the client spells it, which is how the client will look for it in the reply.
    spelling: Arc<str>,
    position: Position,
    rows: Preparation,
}

/// Where a request says that its rows belong.
#[derive(Clone, Copy)]
struct Position {
    offset: Option<u64>,
    ordinal: Option<Ordinal>,
}

/// A request's rows: checked already, or being checked by another task.
enum Preparation {
    Done(Prepared),
    Running(JoinHandle<Result<Prepared>>),
}

pub(crate) fn connect(
    warehouse: Warehouse,
    requests: BoxStream<'static, AppendRowsRequest>,
) -> Responses<AppendRowsResponse> {
    let (appends, under_way) = mpsc::channel(MAX_UNDER_WAY);
    let (replies, responses) = replies::channel();
    let intake = intake::run(warehouse.clone(), requests, appends, replies.backlog());
    let committer = committer::run(warehouse, under_way, replies);
    tokio::spawn(async { tokio::join!(biased; intake, committer) });
    responses
}

/// Google's messages end with the stream's name, and its clients look for it there.
pub(crate) fn about(stream: &StreamName, code: Code, problem: impl Display) -> Status {
    Status::new(code, format_args!("{problem} Entity: {stream}"))
}
