//! Reads the requests of a call.
//!
//! tonic would take in a whole message for each call at once, and keep its largest buffer. Here a
//! large message first waits for its share of a budget, and gives that back with its rows.

use std::io::Read;
use std::sync::Arc;
use std::time::Duration;

use axum::body::{Body, BodyDataStream, Bytes, HttpBody};
use futures_util::StreamExt;
use http_body_util::BodyExt;
use rowonce_transport::Result;
use rowonce_wire::{Code, MAX_REQUEST_BYTES, Status};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::{Instant, timeout_at};

use super::invalid;

/// It holds a commit of 10,000 streams.
pub(crate) const MAX_UNARY_BYTES: usize = 4 << 20;
/// For the large messages of all calls together: enough for the largest, compressed and not.
const RECEIVING_BYTES: usize = 2 * Limit::APPEND.accepted;
/// For the decoded requests of unary calls, until they are answered.
const ANSWERING_BYTES: usize = 8 << 20;
/// Smaller messages need no share, so that they never queue behind large ones.
const LARGE_BYTES: usize = 32 << 10;
/// A sender that holds a share may pause for this long, and must keep up this rate otherwise.
const LONGEST_PAUSE: Duration = Duration::from_secs(10);
const LEAST_BYTES_PER_SECOND: f64 = 32_768.0;

/// The memory that all calls share. Whoever has a share of the second never waits for the first.
pub(crate) struct Budgets {
    receiving: Arc<Semaphore>,
    answering: Arc<Semaphore>,
}

/// How large a call's messages may be.
#[derive(Clone, Copy)]
pub(super) struct Limit {
    what: &'static str,
    stated: usize,
    accepted: usize,
}

pub(super) struct Receiver {
    body: BodyDataStream,
    /// The rest of the last chunk.
    unread: Bytes,
    budget: Arc<Semaphore>,
    limit: Limit,
}

/// A message, which holds its share of the budget for as long as it lives.
pub(crate) struct Received {
    pub(crate) bytes: Vec<u8>,
    pub(super) _share: Option<OwnedSemaphorePermit>,
}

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

impl Limit {
    /// It accepts a little more, so that a request slightly too large gets BigQuery's own answer.
    pub(super) const APPEND: Self = Self {
        what: "AppendRows request",
        stated: MAX_REQUEST_BYTES,
        accepted: MAX_REQUEST_BYTES + (4 << 20),
    };
    pub(super) const UNARY: Self =
        Self { what: "Request", stated: MAX_UNARY_BYTES, accepted: MAX_UNARY_BYTES };

    fn check(self, at_least: usize) -> Result<()> {
        let Self { what, stated, accepted } = self;
        if at_least <= accepted {
            return Ok(());
        }
        Err(invalid(format_args!(
            "{what} too large: {at_least} limit {stated}; send at most {} MiB in each",
            stated >> 20
        )))
    }
}

impl Receiver {
    pub(super) fn new(body: Body, budgets: &Budgets, limit: Limit) -> Self {
        let budget = budgets.receiving.clone();
        Self { body: body.into_data_stream(), unread: Bytes::new(), budget, limit }
    }

    /// The next message, or `None` after the last.
    pub(super) async fn next(&mut self) -> Result<Option<Received>> {
        if !self.fill().await? {
            return Ok(None);
        }
        let header = self.read(5).await?;
        let length =
            u32::from_be_bytes(*header.last_chunk().expect("five bytes were read")) as usize;
        let (limit, is_compressed) = (self.limit, header[0] != 0);
        limit.check(length)?;
        // Taken in one piece, since calls that each hold half of what they need would never end.
        let expanded = length.saturating_mul(1032).min(limit.accepted);
        let needed = if is_compressed { length + expanded } else { length };
        let mut share = share(&self.budget, needed).await;
        let mut bytes = self.read(length).await?;
        if is_compressed {
            let expand = tokio::task::spawn_blocking(move || expand(&bytes, limit));
            bytes = expand.await.map_err(|error| Status::new(Code::Internal, error))??;
            share = share.and_then(|mut share| share.split(bytes.len().min(share.num_permits())));
        }
        Ok(Some(Received { bytes, _share: share }))
    }

    /// Whether there is more to read.
    async fn fill(&mut self) -> Result<bool> {
        while self.unread.is_empty() {
            let Some(chunk) = self.body.next().await else { return Ok(false) };
            self.unread = chunk.map_err(|error| Status::new(Code::Cancelled, error))?;
        }
        Ok(true)
    }

    async fn read(&mut self, length: usize) -> Result<Vec<u8>> {
        let (mut bytes, mut pace) = (Vec::with_capacity(length), Pace::new());
        while bytes.len() < length {
            if !pace.within(self.fill()).await?? {
                return Err(invalid("the call ended in the middle of a request"));
            }
            let part = self.unread.split_to(self.unread.len().min(length - bytes.len()));
            pace.earn(part.len());
            bytes.extend_from_slice(&part);
        }
        if self.unread.is_empty() {
            // Lets go of the connection's buffer.
            self.unread = Bytes::new();
        }
        Ok(bytes)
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

/// The time by which a sender must have sent more.
struct Pace(Instant);

impl Pace {
    fn new() -> Self {
        Self(Instant::now() + LONGEST_PAUSE)
    }

    async fn within<T>(&self, read: impl Future<Output = T>) -> Result<T> {
        let stalled = |_| Status::new(Code::DeadlineExceeded, "a request arrived too slowly");
        timeout_at(self.0, read).await.map_err(stalled)
    }

    fn earn(&mut self, bytes: usize) {
        let earned = Duration::from_secs_f64(bytes as f64 / LEAST_BYTES_PER_SECOND);
        self.0 = (self.0 + earned).min(Instant::now() + LONGEST_PAUSE);
    }
}

async fn share(budget: &Arc<Semaphore>, bytes: usize) -> Option<OwnedSemaphorePermit> {
    if bytes < LARGE_BYTES {
        return None;
    }
    budget.clone().acquire_many_owned(bytes as u32).await.ok()
}

fn expand(compressed: &[u8], limit: Limit) -> Result<Vec<u8>> {
    // gzip ends with the size. A wrong one only makes the buffer grow, or leaves it untouched.
    let claimed = compressed.last_chunk().map_or(0, |&size| u32::from_le_bytes(size) as usize);
    let most = compressed.len().saturating_mul(1032).min(limit.accepted + 1);
    let mut message = Vec::with_capacity(claimed.min(most));
    let mut reader = flate2::read::GzDecoder::new(compressed).take(limit.accepted as u64 + 1);
    match reader.read_to_end(&mut message) {
        Ok(length) => limit.check(length).map(|()| message),
        Err(error) => Err(invalid(format_args!("the request is not valid gzip: {error}"))),
    }
}
