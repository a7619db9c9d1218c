//! Each task's request, and what its answer does to the member.

use std::time::{Duration, Instant};

use bytes::Bytes;
use rowonce_wire::nosql::{
    self, ConsumerRequest, CreateConsumer, ErrorCode, Fault, Operation, PollRequest, PollResult,
    Request, Response, TableStart,
};

use super::config::millis;
use super::{Bundle, Error, Member, Receipt, Standing, Table};

/// How often to ask a service that does not wait for events.
const ASK_EVERY: Duration = Duration::from_millis(100);

/// A part of a call that takes one request.
#[derive(Debug)]
pub(super) enum Task {
    LookUp(Table, Purpose),
    Create(Vec<(Table, String)>),
    Poll {
        limit: u32,
        ask_at: Instant,
        until: Instant,
    },
    /// Of everything, or of one bundle.
    Commit(Option<Receipt>),
    Reset,
    Update(Change),
    /// An earlier call's update, whose refusal is no concern of this call.
    Settle(Change),
    Close,
}

/// Why a table's OCID is needed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Purpose {
    Join,
    Add,
    Remove,
}

/// A change to the group's tables, by OCID.
#[derive(Clone, Debug)]
pub(super) enum Change {
    Add(Table, String),
    Remove(String),
}

impl Member {
    pub(super) fn request(&mut self, task: &Task, now: Instant) -> Request {
        let cursor = self.cursor.clone();
        let request = match task {
            Task::LookUp(table, _) => {
                let operation = Operation::GetTable { operation_id: None };
                let request = self.config.request(operation, self.timeout);
                let compartment = table.compartment.clone().or(request.compartment);
                return Request { table: Some(table.name.clone()), compartment, ..request };
            }
            &Task::Poll { limit, until, .. } => {
                let wait = until.saturating_duration_since(now).min(self.config.longest_wait());
                let wait_ms = if limit > 0 { millis(wait) } else { 0 };
                let operation = Operation::Poll(PollRequest { cursor, limit, wait_ms });
                return self.config.request(operation, self.timeout);
            }
            Task::Create(tables) => ConsumerRequest::Create(CreateConsumer {
                tables: tables.iter().map(|(table, ocid)| addition(table, ocid)).collect(),
                // Kept until the service has answered, so that a join made again is the same join.
                token: Some(*self.config.create.token.get_or_insert_with(|| self.rng.u64(..))),
                ..self.config.create.clone()
            }),
            Task::Commit(None) => ConsumerRequest::Commit { cursor },
            Task::Commit(Some(receipt)) => {
                ConsumerRequest::Commit { cursor: receipt.cursor.clone() }
            }
            Task::Reset => ConsumerRequest::Reset { cursor },
            Task::Update(change) | Task::Settle(change) => {
                self.unsettled = Some((change.clone(), cursor.clone()));
                let table = match change {
                    Change::Add(table, ocid) => addition(table, ocid),
                    Change::Remove(ocid) => {
                        TableStart { ocid: ocid.clone(), remove: true, ..TableStart::default() }
                    }
                };
                ConsumerRequest::Update { cursor, tables: vec![table] }
            }
            Task::Close => ConsumerRequest::Close { cursor },
        };
        self.config.request(Operation::Consumer(request), self.timeout)
    }

    /// Applies a task's answer. An error or a bundle ends the call.
    pub(super) fn finish(
        &mut self,
        task: Task,
        answer: Result<Response, Error>,
        now: Instant,
    ) -> Result<Option<Bundle>, Error> {
        let response = match answer {
            Ok(response) => response,
            Err(Error::Refused(cause)) => return self.take_refusal(task, cause),
            Err(error) => return Err(error),
        };
        match task {
            Task::LookUp(table, purpose) => {
                let ocid = if let Response::Table(found) = response { found.ocid } else { None };
                let ocid = ocid.ok_or(Error::BadResponse { missing: "table OCID" })?;
                self.plan_with_ocid(table, ocid, purpose);
            }
            Task::Create(tables) => {
                self.cursor = cursor_of(response)?;
                (self.standing, self.run) = (Standing::Joined, self.rng.u64(..));
                (self.owes_reset, self.unsettled) = (false, None);
                (self.config.create.force_reset, self.config.create.token) = (false, None);
                (self.ocids, self.config.create.keep_tables) = (tables, true);
            }
            Task::Poll { limit, until, .. } => {
                let Response::Poll(result) = response else {
                    return Err(Error::BadResponse { missing: "events" });
                };
                return Ok(self.take_events(result, limit, until, now));
            }
            Task::Commit(receipt) => {
                // The answer to an older bundle's commit lies behind the member's own cursor, and
                // would only repeat events.
                let is_latest = receipt.as_ref().is_none_or(|it| it.cursor == self.cursor);
                if is_latest && let Response::Consumer { cursor: Some(cursor) } = response {
                    self.cursor = cursor;
                }
                self.committed_bundles = receipt.map_or(self.bundles, |receipt| receipt.number);
            }
            Task::Reset => (self.cursor, self.owes_reset) = (cursor_of(response)?, false),
            Task::Update(change) | Task::Settle(change) => {
                (self.cursor, self.unsettled) = (cursor_of(response)?, None);
                match change {
                    Change::Add(_, ocid) if self.ocids.iter().any(|known| known.1 == ocid) => {}
                    Change::Add(table, ocid) => self.ocids.push((table, ocid)),
                    Change::Remove(ocid) => self.ocids.retain(|known| known.1 != ocid),
                }
            }
            Task::Close => self.standing = Standing::Closed,
        }
        Ok(None)
    }

    fn take_events(
        &mut self,
        result: PollResult,
        limit: u32,
        until: Instant,
        now: Instant,
    ) -> Option<Bundle> {
        if result.messages.iter().all(|it| it.events.is_empty()) && limit > 0 && now < until {
            self.cursor = result.cursor.unwrap_or_else(|| self.cursor.clone());
            let ask_at = if result.waited { now } else { until.min(now + ASK_EVERY) };
            self.tasks.push_front(Task::Poll { limit, ask_at, until });
            return None;
        }
        let bundle = self.deliver(result);
        self.plan_ahead(&bundle, limit, false, now);
        Some(bundle)
    }

    pub(super) fn deliver(&mut self, result: PollResult) -> Bundle {
        let PollResult { cursor, remaining, mut messages, .. } = result;
        self.cursor = cursor.unwrap_or_else(|| self.cursor.clone());
        messages.retain(|message| !message.events.is_empty());
        self.bundles += 1;
        let receipt = Receipt { cursor: self.cursor.clone(), run: self.run, number: self.bundles };
        Bundle { messages, remaining, receipt }
    }

    fn take_refusal(&mut self, task: Task, cause: nosql::Error) -> Result<Option<Bundle>, Error> {
        match task {
            Task::LookUp(table, purpose) => {
                // A dropped table can still be taken out of the group.
                let is_dropped =
                    purpose == Purpose::Remove && cause.code == ErrorCode::TABLE_NOT_FOUND;
                let Some(ocid) = self.former_ocid(&table).filter(|_| is_dropped) else {
                    return Err(Error::Table { name: table.name, cause });
                };
                self.plan_with_ocid(table, ocid, purpose);
                Ok(None)
            }
            Task::Create(_) => {
                self.config.create.token = None;
                Err(Error::Refused(explained(cause)))
            }
            _ if is_expulsion(&cause) && self.standing == Standing::Closing => {
                self.tasks.clear();
                self.standing = Standing::Closed;
                Ok(None)
            }
            _ if is_expulsion(&cause) => {
                self.standing = Standing::Expelled(cause.clone());
                Err(Error::Expelled(cause))
            }
            Task::Settle(_) => {
                self.unsettled = None;
                Ok(None)
            }
            Task::Update(_) => {
                self.unsettled = None;
                Err(Error::Refused(cause))
            }
            _ => Err(Error::Refused(cause)),
        }
    }
}

fn addition(table: &Table, ocid: &str) -> TableStart {
    TableStart { ocid: ocid.into(), start: table.start, remove: false }
}

fn cursor_of(response: Response) -> Result<Bytes, Error> {
    match response {
        Response::Consumer { cursor: Some(cursor) } => Ok(cursor),
        _ => Err(Error::BadResponse { missing: "cursor" }),
    }
}

fn is_expulsion(error: &nosql::Error) -> bool {
    match error.fault {
        Some(fault) => matches!(fault, Fault::UnknownGroup | Fault::Evicted | Fault::Fenced),
        None => error.code == ErrorCode::RESOURCE_NOT_FOUND,
    }
}

/// Oracle's servers from before change streams say only that they do not know the operation.
fn explained(error: nosql::Error) -> nosql::Error {
    if !error.message.to_lowercase().contains("unknown opcode") {
        return error;
    }
    let message = format!("the service does not support change streams ({error})");
    nosql::Error::new(ErrorCode::OPERATION_NOT_SUPPORTED, message)
}
