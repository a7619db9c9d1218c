//! A lane's way to the destination: a connection of its own, or a share of the client's pool.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::task::{Context, Poll};

use futures_util::StreamExt;
use rowonce_transport::{AppendOptions, Responses};
use rowonce_wire::storage::{AppendRowsRequest, AppendRowsResponse};
use rowonce_wire::{Status, StreamName};
use tokio::sync::mpsc;

use super::pool::Share;
use super::request::Request;
use super::shared::Shared;
use crate::connection::closed_by_destination;

pub(super) struct Link {
    shared: Arc<Shared>,
    stream: String,
    way: Way,
}

enum Way {
    Own {
        /// The core's limits on requests in flight bound it.
        requests: mpsc::UnboundedSender<AppendRowsRequest>,
        responses: Responses<AppendRowsResponse>,
        has_sent: bool,
    },
    Pooled(Share),
}

impl Link {
    pub(super) fn open(shared: &Arc<Shared>, stream: &StreamName) -> Self {
        let (options, stream) = (&shared.options, stream.to_string());
        let way = match &options.shared_in {
            Some(region) if !shared.is_suspect.swap(false, Ordering::Relaxed) => {
                Way::Pooled(shared.client.pools().share(region, options))
            }
            _ => {
                let routing = Some(("write_stream", stream.clone()));
                let options = AppendOptions { routing, gzip: options.gzip, ..Default::default() };
                let (requests, responses) = shared.client.connect(options);
                Way::Own { requests, responses, has_sent: false }
            }
        };
        Self { shared: shared.clone(), stream, way }
    }

    pub(super) fn send(&mut self, offset: Option<u64>, request: Request) {
        let offset = offset.map(u64::cast_signed);
        let settings = AppendRowsRequest { offset, ..self.shared.options.missing.request() };
        match &mut self.way {
            Way::Own { requests, has_sent, .. } => {
                let opening = (!std::mem::replace(has_sent, true)).then_some(&*self.stream);
                // If the connection has ended, its responses say why.
                requests.send(request.into_message(opening, settings)).ok();
            }
            Way::Pooled(share) => share.send(&self.shared, &self.stream, request, settings),
        }
    }

    pub(super) fn poll_response(
        &mut self,
        context: &mut Context<'_>,
    ) -> Poll<Result<AppendRowsResponse, Status>> {
        match &mut self.way {
            Way::Own { responses, .. } => (responses.poll_next_unpin(context))
                .map(|response| response.unwrap_or_else(|| Err(closed_by_destination()))),
            Way::Pooled(share) => share.poll_response(&self.shared, context),
        }
    }
}
