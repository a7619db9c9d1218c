//! The memory that all connections share.
//!
//! A request takes a turn to be read, trades that for a share that lasts until its commit, and takes
//! room for decoding in between. Each is given out in order of arrival, and nobody waits for an
//! earlier one while holding a later one, or for a client while holding any. So there is no deadlock.

use std::future::poll_fn;
use std::pin::pin;
use std::sync::Arc;
use std::task::Poll;
use std::time::Duration;

use futures_util::{FutureExt, Stream, StreamExt};
use rowonce_rows::arrow::MAX_DECODED_BYTES;
use rowonce_transport::Result;
use rowonce_wire::{Code, StreamName};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::about;

/// A request's size is known only once it is read, so only this many may be read and not counted.
const TURNS: usize = 2;
/// Requests from being read to being committed.
const HELD_BYTES: usize = 32 << 20;
/// Room for decoding: enough for the largest batch, beside its stored form.
const DECODING_BYTES: usize = 2 * MAX_DECODED_BYTES;
/// What connections keep between requests: compiled writer schemas, and what they know of streams.
const KEPT_BYTES: usize = 32 << 20;

pub(crate) struct Budgets {
    turns: Arc<Semaphore>,
    held: Arc<Semaphore>,
    decoding: Arc<Semaphore>,
    kept: Arc<Semaphore>,
}

pub(super) type Share = OwnedSemaphorePermit;

pub(super) enum Arrival<T> {
    /// With the turn in which it was read.
    Request(T, Share),
    End,
    Silence,
}

impl Default for Budgets {
    fn default() -> Self {
        let [turns, held, decoding, kept] =
            [TURNS, HELD_BYTES, DECODING_BYTES, KEPT_BYTES].map(|size| Semaphore::new(size).into());
        Self { turns, held, decoding, kept }
    }
}

impl Budgets {
    /// Waits for a request without holding a turn. Waiting for a turn does not count as silence.
    pub(super) async fn read<T>(
        &self,
        requests: &mut (impl Stream<Item = T> + Unpin),
        patience: Duration,
    ) -> Arrival<T> {
        let mut silence = pin!(tokio::time::sleep(patience));
        loop {
            let turn = take(&self.turns, 1).await;
            match poll_fn(|context| Poll::Ready(requests.poll_next_unpin(context))).await {
                Poll::Ready(Some(request)) => return Arrival::Request(request, turn),
                Poll::Ready(None) => return Arrival::End,
                Poll::Pending => drop(turn),
            }
            // The stream has this task's waker, so any wake may mean a request.
            let mut has_slept = false;
            let is_silent = poll_fn(|context| match std::mem::replace(&mut has_slept, true) {
                true => Poll::Ready(false),
                false => silence.poll_unpin(context).map(|()| true),
            });
            if is_silent.await {
                return Arrival::Silence;
            }
        }
    }

    pub(super) async fn hold(&self, bytes: usize) -> Share {
        take(&self.held, bytes.min(HELD_BYTES)).await
    }

    pub(super) async fn decoding(&self, bytes: usize) -> Share {
        take(&self.decoding, bytes.min(DECODING_BYTES)).await
    }

    /// What a connection keeps lasts as long as its client likes, so this never waits for room.
    pub(super) fn keep(&self, bytes: usize, stream: &StreamName) -> Result<Share> {
        let take = |bytes| self.kept.clone().try_acquire_many_owned(bytes).ok();
        bytes.try_into().ok().and_then(take).ok_or_else(|| {
            let problem = "Too many streams and writer schemas are in use; close some connections.";
            about(stream, Code::ResourceExhausted, problem)
        })
    }

    /// Whether connections may go on remembering the streams that they have switched away from.
    pub(super) fn can_keep_spares(&self) -> bool {
        self.kept.available_permits() > KEPT_BYTES / 2
    }
}

async fn take(budget: &Arc<Semaphore>, amount: usize) -> Share {
    budget.clone().acquire_many_owned(amount as u32).await.expect("it is never closed")
}
