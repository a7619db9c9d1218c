//! Bounds the memory and the time that the bodies of requests may take.

use std::sync::Arc;
use std::time::Duration;

use axum::body::{Body, HttpBody};
use http_body_util::BodyExt;
use rowonce_transport::Result;
use rowonce_wire::{Code, MAX_REQUEST_BYTES, Status};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::{Instant, timeout_at};

/// A little more than BigQuery takes, so that a request slightly too large gets its own answer.
pub(crate) const MAX_MESSAGE_BYTES: usize = MAX_REQUEST_BYTES + (4 << 20);
/// For the large messages of all calls together: enough for the largest, compressed and not.
const RECEIVING_BYTES: usize = 2 * MAX_MESSAGE_BYTES;
/// For the decoded requests of unary calls, until they are answered.
const ANSWERING_BYTES: usize = 8 << 20;
/// Smaller messages need no share, so that they never queue behind large ones.
const LARGE_BYTES: usize = 32 << 10;
/// A sender that holds a share may pause for this long, and must keep up this rate otherwise.
const LONGEST_PAUSE: Duration = Duration::from_secs(10);
const LEAST_BYTES_PER_SECOND: f64 = 32_768.0;

/// The memory that all calls share. Whoever has a share of the second never waits for the first.
pub(crate) struct Budgets {
    pub(crate) receiving: Arc<Semaphore>,
    answering: Arc<Semaphore>,
}

/// A message, which holds its share of the budget for as long as it lives.
pub(crate) struct Received {
    pub(crate) bytes: Vec<u8>,
    pub(crate) _share: Option<OwnedSemaphorePermit>,
}

/// The time by which a sender must have sent more.
pub(crate) struct Pace(Instant);

impl Default for Budgets {
    fn default() -> Self {
        let [receiving, answering] =
            [RECEIVING_BYTES, ANSWERING_BYTES].map(|bytes| Semaphore::new(bytes).into());
        Self { receiving, answering }
    }
}

impl Budgets {
    pub(crate) async fn answering(&self, bytes: usize) -> Option<OwnedSemaphorePermit> {
        share(&self.answering, bytes.min(ANSWERING_BYTES)).await
    }
}

impl AsRef<[u8]> for Received {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}

/// Reads a body that is one message with no frame around it. `None` if it has over `limit` bytes,
/// which must fit the budget.
pub(crate) async fn whole_body(
    body: &mut Body,
    budgets: &Budgets,
    limit: usize,
) -> Result<Option<Received>> {
    let length = match body.size_hint().exact() {
        Some(length) if length > limit as u64 => return Ok(None),
        length => length.map(|length| length as usize),
    };
    let mut share = share(&budgets.receiving, length.unwrap_or(limit)).await;
    let (mut bytes, mut pace) = (Vec::with_capacity(length.unwrap_or(0)), Pace::new());
    while let Some(frame) = pace.within(body.frame()).await? {
        let frame = frame.map_err(|error| Status::new(Code::Cancelled, error))?;
        let Some(part) = frame.data_ref() else { continue };
        if bytes.len() + part.len() > limit {
            return Ok(None);
        }
        pace.earn(part.len());
        bytes.extend_from_slice(part);
    }
    share = share.and_then(|mut share| share.split(bytes.len()));
    Ok(Some(Received { bytes, _share: share }))
}

impl Pace {
    pub(crate) fn new() -> Self {
        Self(Instant::now() + LONGEST_PAUSE)
    }

    pub(crate) async fn within<T>(&self, read: impl Future<Output = T>) -> Result<T> {
        let stalled = |_| Status::new(Code::DeadlineExceeded, "a request arrived too slowly");
        timeout_at(self.0, read).await.map_err(stalled)
    }

    pub(crate) fn earn(&mut self, bytes: usize) {
        let earned = Duration::from_secs_f64(bytes as f64 / LEAST_BYTES_PER_SECOND);
        self.0 = (self.0 + earned).min(Instant::now() + LONGEST_PAUSE);
    }
}

pub(crate) async fn share(budget: &Arc<Semaphore>, bytes: usize) -> Option<OwnedSemaphorePermit> {
    if bytes < LARGE_BYTES {
        return None;
    }
    budget.clone().acquire_many_owned(bytes as u32).await.ok()
}
