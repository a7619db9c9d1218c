//! One `AppendRows` connection of a writer.

use std::task::{Context, Poll};

use futures_util::{StreamExt, stream};
use rowonce_transport::{AppendOptions, Responses};
use rowonce_wire::storage::append_rows_request::{ProtoData, Rows};
use rowonce_wire::storage::{AppendRowsRequest, AppendRowsResponse, ProtoSchema};
use rowonce_wire::{Code, Status, StreamName};
use tokio::sync::mpsc;

use super::inbox::Shared;
use super::request::Request;

const TRACE_ID: &str = concat!("rowonce:", env!("CARGO_PKG_VERSION"));

pub(super) struct Link {
    /// The core's limits on requests in flight bound it.
    requests: mpsc::UnboundedSender<AppendRowsRequest>,
    responses: Responses<AppendRowsResponse>,
    /// What only the first request carries.
    opening: Option<AppendRowsRequest>,
}

impl Link {
    pub(super) fn open(shared: &Shared, stream: &StreamName) -> Self {
        let (requests, mut queued) = mpsc::unbounded_channel();
        let queued = stream::poll_fn(move |context| queued.poll_recv(context)).boxed();
        let routing = Some(("write_stream", stream.to_string()));
        let options = AppendOptions { routing, ..AppendOptions::default() };
        let opening = AppendRowsRequest {
            write_stream: stream.to_string(),
            trace_id: TRACE_ID.into(),
            ..AppendRowsRequest::default()
        };
        let responses = shared.client.transport().append_rows(options, queued);
        Self { requests, responses, opening: Some(opening) }
    }

    pub(super) fn send(&mut self, offset: Option<u64>, request: Request) {
        let opening = self.opening.take();
        let descriptor = || Some(request.layout.plan.descriptor().clone());
        let writer_schema =
            opening.as_ref().map(|_| ProtoSchema { proto_descriptor: descriptor() });
        let rows = Some(Rows::ProtoRows(ProtoData { writer_schema, rows: Some(request.rows) }));
        let offset = offset.map(u64::cast_signed);
        // If the connection has ended, its responses say why.
        self.requests.send(AppendRowsRequest { offset, rows, ..opening.unwrap_or_default() }).ok();
    }

    pub(super) fn poll_response(
        &mut self,
        context: &mut Context<'_>,
    ) -> Poll<Result<AppendRowsResponse, Status>> {
        let closed =
            || Err(Status::new(Code::Unavailable, "the destination closed the connection"));
        self.responses.poll_next_unpin(context).map(|response| response.unwrap_or_else(closed))
    }
}
