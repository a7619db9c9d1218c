//! Bounds the memory of responses that their clients have yet to read.

use std::convert::Infallible;
use std::mem;
use std::sync::Arc;
use std::time::Duration;

use axum::body::{Body, Bytes};
use futures_util::stream;
use parking_lot::Mutex;
use rowonce_wire::nosql::{Error, ErrorCode, MAX_RESPONSE_BYTES, Response};
use tokio::sync::{Semaphore, mpsc};

/// For the large responses of all calls together.
const SENDING_BYTES: usize = MAX_RESPONSE_BYTES;
/// A response up to this size needs no share: hyper and the channel hold as much of any other.
const WHOLE_BYTES: usize = 4 * PIECE_BYTES;
/// A larger one leaves in pieces.
const PIECE_BYTES: usize = 128 << 10;
/// How long a client may take to read a piece.
const PATIENCE: Duration = Duration::from_secs(10);
const RETRY_AFTER_MS: u32 = 100;
/// Enough for a full poll.
const MAX_SPARE_BYTES: usize = 5 << 20;

pub(crate) struct Outbox {
    room: Arc<Semaphore>,
    /// The buffer of an earlier response. A new one would cost a page fault for every 4 KiB.
    spare: Arc<Mutex<Vec<u8>>>,
}

impl Default for Outbox {
    fn default() -> Self {
        Self { room: Semaphore::new(SENDING_BYTES).into(), spare: Arc::default() }
    }
}

impl Outbox {
    pub(super) fn encode(&self, response: &Response) -> Vec<u8> {
        let is_large = response.size_hint() > WHOLE_BYTES;
        let buffer = if is_large { mem::take(&mut *self.spare.lock()) } else { Vec::new() };
        response.encode_into(buffer)
    }

    /// If there is no room, a call that can be repeated is throttled. Waiting would free nothing.
    pub(super) fn send(&self, mut response: Vec<u8>, can_repeat: bool) -> Result<Body, Error> {
        if response.len() <= WHOLE_BYTES {
            return Ok(response.into());
        }
        let share =
            self.room.clone().try_acquire_many_owned(response.len().min(SENDING_BYTES) as u32);
        if share.is_err() && can_repeat {
            let message = "too many large responses are waiting to be read; try again";
            let mut error = Error::new(ErrorCode::READ_THROTTLED, message);
            error.retry_after_ms = Some(RETRY_AFTER_MS);
            return Err(error);
        }
        // hyper stops polling a body that is not read, so only a task can give up on one.
        let (pieces, mut receiver) = mpsc::channel(2);
        let spare = self.spare.clone();
        tokio::spawn(async move {
            let _share = share;
            for piece in response.chunks(PIECE_BYTES) {
                let piece = Ok::<_, Infallible>(Bytes::copy_from_slice(piece));
                if pieces.send_timeout(piece, PATIENCE).await.is_err() {
                    return tracing::debug!("a response that nobody read was dropped");
                }
            }
            if response.capacity() <= MAX_SPARE_BYTES {
                response.clear();
                *spare.lock() = response;
            }
        });
        Ok(Body::from_stream(stream::poll_fn(move |context| receiver.poll_recv(context))))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn unread_responses_throttle_large_reads_until_they_are_given_up() {
        let (outbox, large) = (Outbox::default(), || vec![7; 5 * PIECE_BYTES + 1]);
        let _unread = outbox.send(vec![0; SENDING_BYTES], true).unwrap();
        assert_eq!(outbox.send(large(), true).unwrap_err().code, ErrorCode::READ_THROTTLED);
        assert!(outbox.send(vec![0; WHOLE_BYTES], true).is_ok());
        assert!(outbox.send(large(), false).is_ok());

        tokio::time::sleep(2 * PATIENCE).await;
        let body = outbox.send(large(), true).unwrap();
        assert_eq!(axum::body::to_bytes(body, usize::MAX).await.unwrap(), large());
    }
}
