//! The replies that a client has not read yet.
//!
//! Sending one never waits, so a request that was read is always committed and gives its memory
//! back. It is the intake that waits, before it reads another.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use futures_util::{StreamExt, stream};
use prost::Message;
use rowonce_transport::{Responses, Result};
use rowonce_wire::storage::AppendRowsResponse;
use tokio::sync::{Notify, mpsc};

const MAX_UNREAD_BYTES: usize = 64 << 10;

pub(super) type Reply = Result<AppendRowsResponse>;

pub(super) struct Replies {
    queue: mpsc::UnboundedSender<(Reply, usize)>,
    backlog: Arc<Backlog>,
}

#[derive(Default)]
pub(super) struct Backlog {
    bytes: AtomicUsize,
    shrunk: Notify,
}

pub(super) fn channel() -> (Replies, Responses<AppendRowsResponse>) {
    let (queue, mut unread) = mpsc::unbounded_channel();
    let replies = Replies { queue, backlog: Arc::default() };
    let backlog = replies.backlog();
    let responses = stream::poll_fn(move |context| unread.poll_recv(context));
    let responses = responses.map(move |(reply, bytes)| {
        if backlog.bytes.fetch_sub(bytes, Ordering::AcqRel) >= MAX_UNREAD_BYTES {
            backlog.shrunk.notify_one();
        }
        reply
    });
    (replies, responses.boxed())
}

impl Replies {
    pub(super) fn backlog(&self) -> Arc<Backlog> {
        self.backlog.clone()
    }

    pub(super) fn send(&self, mut reply: Reply) {
        // A list of bad rows may be cut short, and is what could make a backlog large.
        if let Ok(response) = &mut reply
            && self.backlog.is_full()
        {
            response.row_errors.truncate(1);
            response.row_errors.shrink_to_fit();
        }
        let bytes = size_of::<Reply>() + reply.as_ref().map_or(0, Message::encoded_len);
        self.backlog.bytes.fetch_add(bytes, Ordering::AcqRel);
        self.queue.send((reply, bytes)).ok();
    }

    /// Completes when the client has gone.
    pub(super) async fn closed(&self) {
        self.queue.closed().await;
    }
}

impl Backlog {
    pub(super) async fn room(&self) {
        while self.is_full() {
            self.shrunk.notified().await;
        }
    }

    fn is_full(&self) -> bool {
        self.bytes.load(Ordering::Acquire) >= MAX_UNREAD_BYTES
    }
}
