//! Resets a call whose client has stopped reading.
//!
//! No status can reach such a client, and hyper no longer polls the response, so that cannot end
//! itself. Dropping the call's task resets its HTTP/2 stream and frees its buffers.

use std::time::Duration;

use axum::body::{Body, HttpBody};
use futures_util::{StreamExt, stream};
use http_body_util::{BodyStream, StreamBody};
use tokio::sync::watch;
use tokio::time::{Instant, sleep_until};

/// Longer than the back end waits, so a client that was only slow still gets its ABORTED.
const PATIENCE: Duration = Duration::from_secs(75);

tokio::task_local! {
    /// Since when the last frame of this task's response has been waiting to be sent.
    static WAITING_SINCE: watch::Sender<Option<Instant>>;
}

/// Runs each HTTP/2 call as a task that [`watched`] can end.
#[derive(Clone)]
pub(crate) struct Executor;

impl<F: Future<Output = ()> + Send + 'static> hyper::rt::Executor<F> for Executor {
    fn execute(&self, call: F) {
        let (sender, waiting_since) = watch::channel(None);
        tokio::spawn(async move {
            tokio::select! {
                biased;
                () = WAITING_SINCE.scope(sender, call) => {}
                () = given_up(waiting_since) => tracing::info!("a call that nobody read was reset"),
            }
        });
    }
}

/// A response whose call is reset if a frame waits too long.
pub(super) fn watched(body: Body) -> Body {
    let sender = WAITING_SINCE.try_with(Clone::clone).ok().filter(|_| !body.is_end_stream());
    let Some(sender) = sender else { return body };
    let mut frames = BodyStream::new(body);
    Body::new(StreamBody::new(stream::poll_fn(move |context| {
        let frame = frames.poll_next_unpin(context);
        sender.send_replace(frame.is_ready().then(Instant::now));
        frame
    })))
}

/// Looks only when the time could be up, so that a frame costs no timer.
async fn given_up(waiting_since: watch::Receiver<Option<Instant>>) {
    loop {
        let since = *waiting_since.borrow();
        match since {
            Some(since) if since.elapsed() >= PATIENCE => return,
            _ => sleep_until(since.unwrap_or_else(Instant::now) + PATIENCE).await,
        }
    }
}

#[cfg(test)]
mod tests {
    use std::convert::Infallible;

    use hyper::server::conn::http2;
    use hyper_util::rt::TokioIo;

    use super::*;

    /// The client's end of a response that has this many large frames, and then stays open.
    async fn call(frames: usize) -> h2::RecvStream {
        let (near, far) = tokio::io::duplex(1 << 16);
        let service = hyper::service::service_fn(move |_| async move {
            let data = stream::repeat(Ok::<_, Infallible>(vec![0_u8; 1 << 20])).take(frames);
            let body = watched(Body::from_stream(data.chain(stream::pending())));
            Ok::<_, Infallible>(http::Response::new(body))
        });
        tokio::spawn(http2::Builder::new(Executor).serve_connection(TokioIo::new(far), service));
        let (mut client, connection) = h2::client::handshake(near).await.unwrap();
        tokio::spawn(connection);
        let request = http::Request::get("http://localhost/").body(()).unwrap();
        client.send_request(request, true).unwrap().0.await.unwrap().into_body()
    }

    #[tokio::test(start_paused = true)]
    async fn a_call_that_is_not_read_is_reset() {
        let mut response = call(3).await;
        let error = loop {
            if let Err(error) = response.data().await.unwrap() {
                break error;
            }
        };
        assert_eq!(error.reason(), Some(h2::Reason::CANCEL));
    }

    #[tokio::test(start_paused = true)]
    async fn a_call_with_nothing_to_say_stays_open() {
        let mut response = call(3).await;
        while let Ok(data) = tokio::time::timeout(3 * PATIENCE, response.data()).await {
            response.flow_control().release_capacity(data.unwrap().unwrap().len()).unwrap();
        }
    }
}
