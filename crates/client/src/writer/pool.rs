//! Connections that the default streams of many tables share.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::task::{Context, Poll, ready};

use futures_util::FutureExt;
use parking_lot::Mutex;
use rowonce_append::Backoff;
use rowonce_append::writer::Payload;
use rowonce_transport::AppendOptions;
use rowonce_wire::storage::{AppendRowsRequest, AppendRowsResponse};
use rowonce_wire::{Code, Status};

use super::options::Options;
use super::request::{Layout, Request};
use super::shared::Shared;
use crate::connection::{Answer, Connection};

const MAX_CONNECTIONS: usize = 20;
/// A connection is busy from this fraction of a writer's limits in flight on.
const BUSY_FROM_ONE_IN: usize = 5;

#[derive(Default)]
pub(crate) struct Pools(Mutex<HashMap<Kind, Pool>>);

type Pool = Arc<Mutex<Vec<Member>>>;

/// What must be equal for writers to share a connection.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Kind {
    location: String,
    makes_changes: bool,
    gzip: bool,
}

struct Member {
    id: u64,
    connection: Connection,
    /// The layout of the last request. Each writer has its own, so it stands for the stream too.
    last: Option<Arc<Layout>>,
}

/// One writer's use of a pool.
pub(super) struct Share {
    kind: Kind,
    pool: Pool,
    /// The member that it keeps to, so that its rows stay in order until that one is crowded.
    member: Option<u64>,
    answers: VecDeque<(u64, Answer)>,
}

impl Pools {
    pub(super) fn share(&self, region: &str, options: &Options) -> Share {
        let kind = Kind {
            location: format!("projects/{}/locations/{region}", options.table.dataset().project()),
            makes_changes: !options.primary_key.is_empty(),
            gzip: options.gzip,
        };
        let pool = self.0.lock().entry(kind.clone()).or_default().clone();
        Share { kind, pool, member: None, answers: VecDeque::new() }
    }
}

impl Share {
    pub(super) fn send(
        &mut self,
        writer: &Shared,
        stream: &str,
        request: Request,
        settings: AppendRowsRequest,
    ) {
        let mut pool = self.pool.lock();
        pool.retain(|member| member.connection.is_open());
        let index = self.choose(writer, &mut pool);
        let member = &mut pool[index];
        let last = member.last.replace(request.layout.clone());
        let is_switch = last.is_none_or(|last| !Arc::ptr_eq(&last, &request.layout));
        let bytes = request.bytes();
        let settings = AppendRowsRequest { write_stream: stream.into(), ..settings };
        let message = request.into_message(is_switch.then_some(stream), settings);
        self.answers.push_back((member.id, member.connection.send(message, bytes)));
        self.member = Some(member.id);
    }

    pub(super) fn poll_response(
        &mut self,
        writer: &Shared,
        context: &mut Context<'_>,
    ) -> Poll<Result<AppendRowsResponse, Status>> {
        let Some((_, answer)) = self.answers.front_mut() else { return Poll::Pending };
        let response = ready!(answer.poll_unpin(context));
        self.answers.pop_front();
        // Another table may be to blame, so the writer learns the truth on a connection of its own.
        Poll::Ready(response.map_err(|status| {
            if Backoff::new(Default::default(), 0).is_transient(&status) {
                return status;
            }
            writer.is_suspect.store(true, Ordering::Relaxed);
            Status::new(Code::Unavailable, format_args!("a shared connection failed: {status}"))
        }))
    }

    fn choose(&self, writer: &Shared, pool: &mut Vec<Member>) -> usize {
        let limits = &writer.options.core;
        let is_busy = |member: &Member| {
            let (requests, bytes) = member.connection.load();
            requests * BUSY_FROM_ONE_IN >= limits.max_requests_in_flight
                || bytes * BUSY_FROM_ONE_IN >= limits.max_bytes_in_flight
        };
        if let Some(index) = pool.iter().position(|member| Some(member.id) == self.member) {
            let own = self.answers.iter().filter(|(id, _)| *id == pool[index].id).count();
            if !is_busy(&pool[index]) || pool[index].connection.load().0 <= own {
                return index;
            }
        }
        match (0..pool.len()).min_by_key(|&index| pool[index].connection.load().1) {
            Some(index) if !is_busy(&pool[index]) || pool.len() == MAX_CONNECTIONS => index,
            _ => {
                tracing::debug!(connections = pool.len() + 1, "the pool grows");
                let routing = Some(("write_location", self.kind.location.clone()));
                let options = AppendOptions { routing, gzip: self.kind.gzip, ..Default::default() };
                let connection = Connection::open(&writer.client, options, |_| {});
                pool.push(Member { id: fastrand::u64(..), connection, last: None });
                pool.len() - 1
            }
        }
    }
}
