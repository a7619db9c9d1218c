//! Reads the requests of a call.
//!
//! tonic would take in a whole message for each call at once, and keep its largest buffer. Here a
//! large message first waits for its share of a budget, and gives that back with its rows.

use std::io::Read;
use std::sync::Arc;

use axum::body::{Body, BodyDataStream, Bytes};
use futures_util::StreamExt;
use rowonce_transport::Result;
use rowonce_wire::{Code, MAX_REQUEST_BYTES, Status, invalid};
use tokio::sync::Semaphore;

use crate::body::{Budgets, MAX_MESSAGE_BYTES, Pace, Received, share};

/// It holds a commit of 10,000 streams.
pub(crate) const MAX_UNARY_BYTES: usize = 4 << 20;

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

impl Limit {
    pub(super) const APPEND: Self =
        Self { what: "AppendRows request", stated: MAX_REQUEST_BYTES, accepted: MAX_MESSAGE_BYTES };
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
