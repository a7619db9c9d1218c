//! The memory that all connections share.
//!
//! A request takes a turn to be read, trades that for a share that lasts until its commit, and takes
//! room for decoding in between. Each is given out in order of arrival, and nobody waits for an
//! earlier one while holding a later one, or for a client while holding any. So there is no deadlock.

use std::future::poll_fn;
use std::pin::pin;
use std::task::Poll;
use std::time::Duration;

use futures_util::{FutureExt, Stream, StreamExt};
use rowonce_rows::arrow::MAX_DECODED_BYTES;
use rowonce_transport::Result;
use rowonce_wire::{Code, StreamName};
use tokio::sync::{Semaphore, SemaphorePermit};

use super::about;
use crate::Warehouse;

/// Room for decoding: enough for the largest batch, beside its stored form.
pub(crate) const DECODING_BYTES: usize = 2 * MAX_DECODED_BYTES;
/// Requests from being read to being committed.
const HELD_BYTES: usize = 64 << 20;
/// What connections keep between requests: compiled writer schemas, and what they know of streams.
const KEPT_BYTES: usize = 64 << 20;

/// A request's size is known only once it is read, so only this many may be read and not counted.
static TURNS: Semaphore = Semaphore::const_new(2);
static HELD: Semaphore = Semaphore::const_new(HELD_BYTES);
static KEPT: Semaphore = Semaphore::const_new(KEPT_BYTES);

pub(super) type Share<'a> = SemaphorePermit<'a>;

pub(super) enum Arrival<T> {
    /// With the turn in which it was read.
    Request(T, Share<'static>),
    End,
    Silence,
}

/// Waits for a request without holding a turn. Waiting for a turn does not count as silence.
pub(super) async fn read<T>(
    requests: &mut (impl Stream<Item = T> + Unpin),
    patience: Duration,
) -> Arrival<T> {
    let mut silence = pin!(tokio::time::sleep(patience));
    loop {
        let turn = take(&TURNS, 1).await;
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

pub(super) async fn hold(bytes: usize) -> Share<'static> {
    take(&HELD, bytes.min(HELD_BYTES)).await
}

pub(super) async fn decoding(warehouse: &Warehouse, bytes: usize) -> Share<'_> {
    take(&warehouse.decoding, bytes.min(DECODING_BYTES)).await
}

/// What a connection keeps lasts as long as its client likes, so this never waits for room.
pub(super) fn keep(bytes: usize, stream: &StreamName) -> Result<Share<'static>> {
    let share = bytes.try_into().ok().and_then(|bytes| KEPT.try_acquire_many(bytes).ok());
    share.ok_or_else(|| {
        let problem = "Too many streams and writer schemas are in use; close some connections.";
        about(stream, Code::ResourceExhausted, problem)
    })
}

/// Whether connections may go on remembering the streams that they have switched away from.
pub(super) fn can_keep_spares() -> bool {
    KEPT.available_permits() > KEPT_BYTES / 2
}

async fn take(budget: &Semaphore, amount: usize) -> Share<'_> {
    budget.acquire_many(amount as u32).await.expect("it is never closed")
}
