//! The task behind a writer. It does the I/O that the core asks for, and decides nothing.

use std::collections::{BTreeMap, VecDeque};
use std::future::poll_fn;
use std::sync::Arc;
use std::task::{Context, Poll};

use futures_util::future::OptionFuture;
use rowonce_append::Ordinal;
use rowonce_append::writer::{Action, Event, Mode, Opened, Payload, Reply, Writer as Core};
use rowonce_rows::Schema;
use rowonce_wire::Status;
use rowonce_wire::storage::{AppendRowsResponse, RowError};
use tokio::sync::oneshot;

use super::calls::Calls;
use super::inbox::Command;
use super::link::Link;
use super::report::{BadRow, Outcome};
use super::request::Request;
use super::shared::Shared;
use super::spread::Spread;
use crate::client::now;
use crate::{Error, Result};

pub(super) struct Driver {
    shared: Arc<Shared>,
    core: Core<Request>,
    links: Vec<Option<Link>>,
    calls: Calls,
    spread: Spread,
    epoch: u64,
    /// The requests that the core holds, by id.
    unacknowledged: BTreeMap<u64, Unacknowledged>,
    /// Each waits for the requests up to an id.
    flushes: VecDeque<(u64, Outcome)>,
    opening: Option<oneshot::Sender<Opened>>,
    /// Who waits for the current checkpoint, or for the end.
    barrier: Option<Outcome>,
    abandoned: bool,
    finished: bool,
}

struct Unacknowledged {
    bytes: usize,
    acks: Vec<(u64, Outcome)>,
}

impl Driver {
    pub(super) fn new(
        shared: Arc<Shared>,
        core: Core<Request>,
        opening: oneshot::Sender<Opened>,
    ) -> Self {
        Self {
            links: (0..shared.options.max_streams).map(|_| None).collect(),
            spread: Spread::new(&shared.options),
            shared,
            core,
            calls: Calls::default(),
            epoch: 0,
            unacknowledged: BTreeMap::new(),
            flushes: VecDeque::new(),
            opening: Some(opening),
            barrier: None,
            abandoned: false,
            finished: false,
        }
    }

    pub(super) async fn run(mut self) {
        if let Err(error) = self.drive().await {
            tracing::error!(code = ?error.code(), "the writer has failed");
            self.shared.end(error);
        }
    }

    async fn drive(&mut self) -> Result<()> {
        loop {
            while self.step()? {}
            if self.finished || self.abandoned && !self.has_rows_to_deliver() {
                return Ok(());
            }
            self.calls.start_ahead(&self.shared, self.core.calls_behind());
            let linger_until = self.shared.inbox.lock().linger_until;
            let due = [self.core.poll_timeout(), linger_until].into_iter().flatten().min();
            let sleep = OptionFuture::from(due.map(|due| tokio::time::sleep_until(due.into())));
            let links = &mut self.links;
            tokio::select! {
                // What has arrived comes first, so that a busy runtime is not taken for silence.
                biased;
                Some(reply) = self.calls.answer() => self.handle_reply(reply?),
                (lane, response) = poll_fn(|context| poll_links(links, context)) => {
                    self.handle_response(lane, response);
                }
                Some(()) = sleep => self.handle_timeout(),
                () = self.shared.work.notified() => {}
            }
        }
    }

    /// Does one thing that needs no waiting. Events come first: after a row that ends the writer,
    /// nothing more may be sent.
    fn step(&mut self) -> Result<bool> {
        if let Some(event) = self.core.poll_event() {
            self.handle_event(event)?;
        } else if let Some(action) = self.core.poll_action(now()) {
            self.start(action);
        } else if let Some(event) = self.core.poll_event() {
            self.handle_event(event)?;
        } else if let Some(command) = self.next_command() {
            self.handle_command(command);
        } else {
            return Ok(false);
        }
        Ok(true)
    }

    fn next_command(&self) -> Option<Command> {
        let mut inbox = self.core.is_ready().then(|| self.shared.inbox.lock())?;
        // A dropped writer must not stay to upload rows that nobody will commit.
        let is_dropped = matches!(inbox.queue.back(), Some(Command::Abandon));
        inbox.queue.pop_front_if(|command| {
            !matches!(command, Command::Rows(..)) || is_dropped || self.next_lane().is_some()
        })
    }

    fn next_lane(&self) -> Option<usize> {
        self.spread.choose(|lane| self.core.queued_bytes(lane))
    }

    fn has_rows_to_deliver(&self) -> bool {
        let keeps_tail = !matches!(self.shared.options.mode, Mode::ExactlyOnce | Mode::Atomic);
        keeps_tail && !self.unacknowledged.is_empty()
    }

    fn handle_command(&mut self, command: Command) {
        match command {
            Command::Rows(mut request, acks) => {
                let is_atomic = self.shared.options.mode == Mode::Atomic;
                request.ordinal = is_atomic.then(|| Ordinal::new(self.epoch, request.id));
                self.spread.handle_queued(now());
                let bytes = request.bytes();
                self.unacknowledged.insert(request.id, Unacknowledged { bytes, acks });
                self.core.handle_rows(self.next_lane().unwrap_or(0), request);
            }
            Command::Flush(outcome) => match self.unacknowledged.last_key_value() {
                Some((&last, _)) => self.flushes.push_back((last, outcome)),
                None => drop(outcome.send(Ok(()))),
            },
            Command::Checkpoint(position, outcome) => {
                self.barrier = Some(outcome);
                self.core.handle_checkpoint(position);
            }
            Command::Finish(position, outcome) => {
                self.barrier = Some(outcome);
                self.core.handle_finish(position);
            }
            Command::Abandon => self.abandoned = true,
        }
    }

    fn start(&mut self, action: Action<Request>) {
        match action {
            Action::Call(call) => self.calls.start(&self.shared, call),
            Action::Connect { lane, stream } => {
                tracing::debug!(%stream, "connecting");
                self.shared.inbox.lock().stats.connections += 1;
                self.links[lane] = Some(Link::open(&self.shared, &stream));
            }
            Action::Send { lane, offset, payload } => {
                tracing::trace!(lane, offset, rows = payload.rows(), "appending");
                let stats = &mut self.shared.inbox.lock().stats;
                stats.requests += 1;
                stats.bytes += payload.bytes() as u64;
                self.links[lane].as_mut().expect("the core connects first").send(offset, payload);
            }
            Action::Disconnect { lane } => self.links[lane] = None,
        }
    }

    fn handle_reply(&mut self, reply: Result<Reply, Status>) {
        self.shared.inbox.lock().stats.streams += u64::from(matches!(reply, Ok(Reply::Created(_))));
        self.core.handle_reply(reply, now());
    }

    fn handle_response(&mut self, lane: usize, response: Result<AppendRowsResponse, Status>) {
        match response {
            Ok(response) => {
                // With a type that is too new to know, the old schema still works.
                if let Some(Ok(schema)) = response.updated_schema.as_ref().map(Schema::try_from) {
                    self.shared.inbox.lock().follow_schema(&schema);
                }
                self.core.handle_response(lane, response, now());
            }
            Err(status) => {
                self.links[lane] = None;
                self.core.handle_disconnect(lane, status, now());
            }
        }
    }

    fn handle_timeout(&mut self) {
        let (now, mut inbox) = (now(), self.shared.inbox.lock());
        if inbox.linger_until.is_some_and(|until| until <= now) {
            inbox.seal();
        }
        self.core.handle_timeout(now);
    }

    fn handle_event(&mut self, event: Event<Request>) -> Result<()> {
        match event {
            Event::Opened(opened) => {
                self.epoch = opened.epoch;
                if self.shared.options.mode == Mode::Upsert {
                    self.shared.inbox.lock().numbering.begin_epoch(opened.epoch);
                }
                self.opening.take().map(|user| user.send(opened));
            }
            Event::Acknowledged(request) => self.acknowledge(&request),
            Event::Rejected(request, errors) => {
                errors.into_iter().try_for_each(|error| self.reject(&request, error))?;
            }
            Event::Retrying(status, delay) => {
                tracing::warn!(%status, ?delay, "retrying");
                self.shared.inbox.lock().stats.retries += 1;
                self.shared.options.on_retry.iter().for_each(|callback| callback(&status, delay));
            }
            Event::Checkpointed | Event::Finished => {
                self.finished = matches!(event, Event::Finished);
                tracing::debug!(last = self.finished, "checkpointed");
                self.shared.inbox.lock().stats.checkpoints += u64::from(!self.finished);
                self.barrier.take().map(|outcome| outcome.send(Ok(())));
            }
            Event::Failed(error) => return Err(error.into()),
            _ => {}
        }
        Ok(())
    }

    fn acknowledge(&mut self, request: &Request) {
        let done = self.unacknowledged.remove(&request.id).expect("it is acknowledged once");
        {
            let mut inbox = self.shared.inbox.lock();
            inbox.stats.acknowledged += request.rows();
            inbox.release(done.bytes);
        }
        self.shared.room.notify_waiters();
        self.spread.handle_acknowledged(done.bytes, self.unacknowledged.is_empty(), now());
        let oldest = self.unacknowledged.keys().next().map_or(u64::MAX, |&id| id);
        let flushes = std::iter::from_fn(|| self.flushes.pop_front_if(|(last, _)| *last < oldest));
        for (_, outcome) in done.acks.into_iter().chain(flushes) {
            outcome.send(Ok(())).ok();
        }
    }

    fn reject(&mut self, request: &Request, error: RowError) -> Result<()> {
        let number = request.numbers.of(error.index.cast_unsigned());
        let acks = &mut self.unacknowledged.get_mut(&request.id).expect("it was sent").acks;
        let ack = acks.binary_search_by_key(&number, |ack| ack.0).ok().map(|at| acks.remove(at).1);
        self.shared.inbox.lock().stats.rejected += 1;
        let (table, column) = (self.shared.options.table.clone(), named_field(&error.message));
        let json = request.row_as_json(error.index as usize);
        let bad = BadRow { table, number, column, reason: error.message, json };
        self.shared.report_bad_row(bad, ack)
    }
}

impl Drop for Driver {
    /// Also runs if the runtime shuts down or a callback panics, so that no call waits for ever.
    fn drop(&mut self) {
        self.shared.end(Error::Closed);
    }
}

fn poll_links(
    links: &mut [Option<Link>],
    context: &mut Context<'_>,
) -> Poll<(usize, Result<AppendRowsResponse, Status>)> {
    for (lane, link) in links.iter_mut().enumerate() {
        if let Some(Poll::Ready(response)) = link.as_mut().map(|link| link.poll_response(context)) {
            return Poll::Ready((lane, response));
        }
    }
    Poll::Pending
}

/// A row error has no place for its field, but its text ends in ` on field NAME.`
fn named_field(message: &str) -> Option<String> {
    let (_, field) = message.rsplit_once(" on field ")?;
    Some(field.trim_end_matches('.').into())
}
