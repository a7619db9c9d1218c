//! Reads the requests of an `AppendRows` call.
//!
//! tonic would take in a whole message for each call at once, and keep its largest buffer. Here a
//! large message first waits for its share of a budget, and gives that back with its rows.

use std::io::Read;
use std::sync::Arc;
use std::time::Duration;

use axum::body::{Body, BodyDataStream, Bytes};
use futures_util::StreamExt;
use prost::Message;
use rowonce_transport::Result;
use rowonce_wire::storage::AppendRowsRequest;
use rowonce_wire::storage::append_rows_request::{ProtoData, Rows};
use rowonce_wire::{Code, MAX_REQUEST_BYTES, ProtoRows, Status};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::{Instant, timeout_at};

/// For the large messages of all calls together.
pub(crate) const RECEIVING_BYTES: usize = 64 << 20;
/// Above the limit of a request, so that one slightly too large gets BigQuery's own answer.
const MAX_MESSAGE_BYTES: usize = MAX_REQUEST_BYTES + (4 << 20);
/// Smaller messages need no share, so that they never queue behind large ones.
const LARGE_BYTES: usize = 32 << 10;
/// A sender that holds a share may pause for this long, and must keep up this rate otherwise.
const LONGEST_PAUSE: Duration = Duration::from_secs(10);
const LEAST_BYTES_PER_SECOND: f64 = 32_768.0;

pub(super) struct Receiver {
    body: BodyDataStream,
    /// The rest of the last chunk.
    unread: Bytes,
    budget: Arc<Semaphore>,
}

/// Bytes that hold a share of the budget for as long as they live.
struct Charged<T> {
    content: T,
    _share: Option<Arc<OwnedSemaphorePermit>>,
}

impl Receiver {
    pub(super) fn new(body: Body, budget: Arc<Semaphore>) -> Self {
        Self { body: body.into_data_stream(), unread: Bytes::new(), budget }
    }

    /// The next request and its size, or `None` after the last.
    pub(super) async fn next(&mut self) -> Result<Option<(AppendRowsRequest, usize)>> {
        if !self.fill().await? {
            return Ok(None);
        }
        let header = self.read(5).await?;
        let length =
            u32::from_be_bytes(*header.last_chunk().expect("five bytes were read")) as usize;
        if length > MAX_MESSAGE_BYTES {
            return Err(too_large(length));
        }
        let is_compressed = header[0] != 0;
        // Taken in one piece, since calls that each hold half of what they need would never end.
        let expanded = length.saturating_mul(1032).min(MAX_MESSAGE_BYTES);
        let mut share = self.share(if is_compressed { length + expanded } else { length }).await;
        let mut message = self.read(length).await?;
        if is_compressed {
            let expand = tokio::task::spawn_blocking(move || expand(&message));
            message = expand.await.map_err(|error| Status::new(Code::Internal, error))??;
            share = share.and_then(|mut share| share.split(message.len().min(share.num_permits())));
        }
        let (bytes, share) = (message.len(), share.map(Arc::new));
        let message = Bytes::from_owner(Charged { content: message, _share: share.clone() });
        let mut request = AppendRowsRequest::decode(message)
            .map_err(|error| invalid(format_args!("the request is not valid protobuf: {error}")))?;
        // These are copied out of the message, unlike Arrow's.
        if let Some(Rows::ProtoRows(ProtoData { rows: Some(rows), .. })) = &mut request.rows {
            let (count, content) = (rows.len(), Frames(std::mem::take(rows)));
            *rows = ProtoRows::from_frames(
                Bytes::from_owner(Charged { content, _share: share }),
                count,
            );
        }
        // A writer schema outlives its request, and must not pin it.
        if let Some(Rows::ArrowRows(data)) = &mut request.rows
            && let Some(schema) = &mut data.writer_schema
        {
            schema.serialized_schema = Bytes::copy_from_slice(&schema.serialized_schema);
        }
        Ok(Some((request, bytes)))
    }

    async fn share(&mut self, bytes: usize) -> Option<OwnedSemaphorePermit> {
        if bytes < LARGE_BYTES {
            return None;
        }
        self.budget.clone().acquire_many_owned(bytes as u32).await.ok()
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
        let (mut bytes, mut deadline) =
            (Vec::with_capacity(length), Instant::now() + LONGEST_PAUSE);
        while bytes.len() < length {
            let stalled = |_| Status::new(Code::DeadlineExceeded, "a request arrived too slowly");
            if !timeout_at(deadline, self.fill()).await.map_err(stalled)?? {
                return Err(invalid("the call ended in the middle of a request"));
            }
            let part = self.unread.split_to(self.unread.len().min(length - bytes.len()));
            let earned = Duration::from_secs_f64(part.len() as f64 / LEAST_BYTES_PER_SECOND);
            deadline = (deadline + earned).min(Instant::now() + LONGEST_PAUSE);
            bytes.extend_from_slice(&part);
        }
        if self.unread.is_empty() {
            // Lets go of the connection's buffer.
            self.unread = Bytes::new();
        }
        Ok(bytes)
    }
}

struct Frames(ProtoRows);

impl AsRef<[u8]> for Frames {
    fn as_ref(&self) -> &[u8] {
        self.0.frames()
    }
}

impl<T: AsRef<[u8]>> AsRef<[u8]> for Charged<T> {
    fn as_ref(&self) -> &[u8] {
        self.content.as_ref()
    }
}

fn expand(compressed: &[u8]) -> Result<Vec<u8>> {
    let mut message = Vec::new();
    let mut reader = flate2::read::GzDecoder::new(compressed).take(MAX_MESSAGE_BYTES as u64 + 1);
    match reader.read_to_end(&mut message) {
        Ok(length) if length > MAX_MESSAGE_BYTES => Err(too_large(length)),
        Ok(_) => Ok(message),
        Err(error) => Err(invalid(format_args!("the request is not valid gzip: {error}"))),
    }
}

fn too_large(at_least: usize) -> Status {
    invalid(format_args!(
        "AppendRows request too large: {at_least} limit {MAX_REQUEST_BYTES}; send at most {} MiB \
         in each",
        MAX_REQUEST_BYTES >> 20
    ))
}

fn invalid(problem: impl std::fmt::Display) -> Status {
    Status::new(Code::InvalidArgument, problem)
}
