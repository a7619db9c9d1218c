//! HTTP/1 connections that the calls themselves drive.
//!
//! hyper's own pool gives each connection a task, so a request leaves only once its caller has
//! yielded. Here it leaves on the call's first poll, and a consumer on one thread can ask for its
//! next bundle before it works on the last.

use std::error::Error;
use std::future::poll_fn;
use std::pin::pin;
use std::time::{Duration, Instant};

use bytes::Bytes;
use futures_util::FutureExt;
use futures_util::future::{BoxFuture, Fuse};
use http::header::HOST;
use http::{HeaderValue, Request, Response, StatusCode, Uri};
use http_body_util::{BodyExt, Full, Limited};
use hyper::client::conn::http1::{SendRequest, handshake};
use parking_lot::Mutex;
use tower_service::Service;

use crate::remote::connector::Http1;

const MAX_IDLE: usize = 32;
/// Firewalls drop connections in silence that have been idle for some minutes.
const KEEP_IDLE: Duration = Duration::from_secs(90);

type Result<T> = std::result::Result<T, Box<dyn Error + Send + Sync>>;

/// The connections to one origin.
pub(super) struct Pool {
    origin: Uri,
    connector: Http1,
    /// With the time of their last use, the latest last.
    idle: Mutex<Vec<(Instant, Connection)>>,
}

struct Connection {
    sender: SendRequest<Full<Bytes>>,
    io: Io,
}

/// Moves a connection's bytes whenever it is polled.
struct Io(Fuse<BoxFuture<'static, ()>>);

impl Pool {
    pub(super) fn new(origin: Uri, connector: Http1) -> Self {
        Self { origin, connector, idle: Mutex::default() }
    }

    /// The request's URI is a path. Only a response with the status OK has its body read.
    pub(super) async fn exchange(
        &self,
        mut request: Request<Full<Bytes>>,
        max_bytes: usize,
    ) -> Result<Response<Bytes>> {
        request.headers_mut().entry(HOST).or_insert(self.host()?);
        let mut connection = self.ready_connection().await?;
        let Connection { sender, io } = &mut connection;
        let (head, body) = io.drive(sender.send_request(request)).await?.into_parts();
        if head.status != StatusCode::OK {
            return Ok(Response::from_parts(head, Bytes::new()));
        }
        let body = io.drive(Limited::new(body, max_bytes).collect().boxed()).await?.to_bytes();
        let mut idle = self.idle.lock();
        idle.retain(|(since, _)| since.elapsed() < KEEP_IDLE);
        if idle.len() < MAX_IDLE {
            idle.push((Instant::now(), connection));
        }
        Ok(Response::from_parts(head, body))
    }

    async fn ready_connection(&self) -> Result<Connection> {
        while let Some(mut connection) = self.take_idle() {
            // The server may have closed it since.
            if connection.ready().await.is_ok() {
                return Ok(connection);
            }
        }
        let mut connector = self.connector.clone();
        poll_fn(|context| connector.poll_ready(context)).await?;
        let (sender, io) = handshake(connector.call(self.origin.clone()).await?).await?;
        // Its error reaches the request too.
        Ok(Connection { sender, io: Io(io.map(drop).boxed().fuse()) })
    }

    fn take_idle(&self) -> Option<Connection> {
        let (since, connection) = self.idle.lock().pop()?;
        (since.elapsed() < KEEP_IDLE).then_some(connection)
    }

    fn host(&self) -> Result<HeaderValue> {
        let host = self.origin.host().unwrap_or_default();
        let usual = if self.origin.scheme_str() == Some("https") { 443 } else { 80 };
        Ok(match self.origin.port_u16().filter(|&port| port != usual) {
            Some(port) => format!("{host}:{port}").try_into()?,
            None => host.try_into()?,
        })
    }
}

impl Connection {
    async fn ready(&mut self) -> hyper::Result<()> {
        self.io.drive(self.sender.ready()).await
    }
}

impl Io {
    async fn drive<T>(&mut self, work: impl Future<Output = T>) -> T {
        let mut work = pin!(work);
        poll_fn(|context| {
            _ = self.0.poll_unpin(context);
            work.as_mut().poll(context)
        })
        .await
    }
}
