//! A driver of the coordinator, over logs and records in memory.

use std::collections::BTreeMap;
use std::rc::Rc;

use bytes::Bytes;
use rowonce_group::coordinator::{
    Cursor, Error, Group, Join, MAX_UNCOMMITTED, Observer, PARTITIONS, Reads, Table, Update,
};
use rowonce_wire::nosql::{
    self, ConsumerRequest, ErrorCode, Message, Operation, PollResult, Request, Response, Start,
    TABLE_OCID_PREFIX, TableResult, TableStart,
};
use serde::{Deserialize, Serialize};

pub(crate) const MAX_REPLY_BYTES: usize = 1000;

/// One stay of a table in a group, from its addition or force reset.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct Stay {
    pub(crate) id: u64,
    pub(crate) start: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct Event {
    pub(crate) stay: Stay,
    pub(crate) partition: usize,
    pub(crate) position: u64,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Log {
    /// Each row's partition and size.
    pub(crate) rows: Vec<(usize, usize)>,
    pub(crate) retained: u64,
}

impl Log {
    pub(crate) fn head(&self) -> u64 {
        self.rows.len() as u64
    }

    /// The position of the partition's first row at or after `from`.
    pub(crate) fn next(&self, partition: usize, from: u64) -> Option<u64> {
        (from..self.head()).find(|&position| self.rows[position as usize].0 == partition)
    }
}

/// A request as it arrives.
#[derive(Clone, Debug)]
pub(crate) struct Arrival {
    pub(crate) request: Request,
    /// Unique, in place of the driver's randomness.
    pub(crate) nonce: u64,
    pub(crate) now_ms: u64,
}

impl Arrival {
    /// A cursor on the wire begins with its group's name, which is one letter here.
    pub(crate) fn cursor(&self) -> Option<&Bytes> {
        match &self.request.operation {
            Operation::Poll(poll) => Some(&poll.cursor),
            Operation::Consumer(
                ConsumerRequest::Update { cursor, .. }
                | ConsumerRequest::Close { cursor }
                | ConsumerRequest::Commit { cursor }
                | ConsumerRequest::Reset { cursor },
            ) => Some(cursor),
            _ => None,
        }
    }

    pub(crate) fn group(&self) -> Option<u8> {
        match &self.request.operation {
            Operation::Consumer(ConsumerRequest::Create(create)) => create.group.bytes().next(),
            Operation::Consumer(ConsumerRequest::Delete { group, .. }) => group.bytes().next(),
            _ => self.cursor()?.first().copied(),
        }
    }
}

pub(crate) struct Handled {
    pub(crate) reply: Result<Response, nosql::Error>,
    pub(crate) reads: Option<Reads<Stay>>,
    /// Whether the group had a change that it did not ask to have saved.
    pub(crate) has_unsaved_change: bool,
}

pub(crate) struct Service {
    pub(crate) logs: BTreeMap<String, Log>,
    pub(crate) groups: BTreeMap<u8, Rc<Group<Stay>>>,
    pub(crate) observer: Observer,
    pub(crate) max_uncommitted: u32,
    pub(crate) saves: usize,
}

impl Service {
    pub(crate) fn new(tables: &[&str]) -> Self {
        Self {
            logs: tables.iter().map(|name| (ocid(name), Log::default())).collect(),
            groups: BTreeMap::new(),
            observer: Observer::new(0),
            max_uncommitted: MAX_UNCOMMITTED,
            saves: 0,
        }
    }

    pub(crate) fn log(&mut self, table: &str) -> &mut Log {
        self.logs.get_mut(&ocid(table)).unwrap()
    }

    /// Keeps only what was stored.
    pub(crate) fn restart(&mut self, now_ms: u64) {
        self.observer = Observer::new(now_ms);
        for group in self.groups.values_mut() {
            *group =
                Rc::new(serde_json::from_str(&serde_json::to_string(&**group).unwrap()).unwrap());
        }
    }

    pub(crate) fn handle(&mut self, arrival: &Arrival) -> Handled {
        let mut reads = None;
        let Some(name) = arrival.group() else {
            let reply = self.look_up(arrival.request.table.as_deref().unwrap());
            return Handled { reply, reads, has_unsaved_change: false };
        };
        let loaded = self.groups.get(&name).cloned();
        let loaded = loaded.unwrap_or_else(|| Rc::new(Group::new(arrival.nonce)));
        let mut group = Group::clone(&loaded);
        let reply = self.apply(&mut group, name, arrival, &mut reads).map_err(Into::into);
        let has_unsaved_change = !group.needs_save() && group != *loaded;
        if group.needs_save() {
            group.handle_saved();
            self.groups.insert(name, Rc::new(group));
            self.saves += 1;
        }
        Handled { reply, reads, has_unsaved_change }
    }

    fn look_up(&self, name: &str) -> Result<Response, nosql::Error> {
        let is_named = |id: &&String| id.split('#').next() == Some(&ocid(&name.to_lowercase()));
        let missing = || nosql::Error::new(ErrorCode::TABLE_NOT_FOUND, "no such table");
        let ocid = Some(self.logs.keys().find(is_named).ok_or_else(missing)?.clone());
        Ok(Response::Table(TableResult { ocid, ..TableResult::default() }))
    }

    fn apply(
        &mut self,
        group: &mut Group<Stay>,
        name: u8,
        arrival: &Arrival,
        planned: &mut Option<Reads<Stay>>,
    ) -> Result<Response, Error> {
        let (observer, now_ms) = (&mut self.observer, arrival.now_ms);
        let cursor = || Cursor::decode(&arrival.cursor().unwrap()[1..]);
        let seal = |cursor: Cursor| Bytes::from([vec![name], cursor.encode()].concat());
        let table = |(index, table): (usize, &TableStart)| {
            let log = &self.logs[&table.ocid];
            let start = if table.start == Start::Latest { log.head() } else { log.retained };
            Table::new(&table.ocid, start, Stay { id: arrival.nonce * 100 + index as u64, start })
        };
        let request = match &arrival.request.operation {
            Operation::Consumer(request) => request,
            Operation::Poll(poll) => {
                let reads = group.handle_poll(&cursor()?, poll.limit, observer, now_ms)?;
                let (messages, next) = self.scan(planned.insert(reads))?;
                let cursor = Some(seal(next));
                let later =
                    |event: &Event| self.logs[&messages[0].table_ocid].head() - event.position - 1;
                let remaining = events(&messages).last().map_or(0, later);
                return Ok(Response::Poll(PollResult {
                    cursor,
                    remaining,
                    messages,
                    ..PollResult::default()
                }));
            }
            other => panic!("a member sent {other:?}"),
        };
        let next = match request {
            ConsumerRequest::Create(create) => {
                let join = Join::new(create.tables.iter().enumerate().map(table).collect())
                    .static_id(create.static_id.clone())
                    .token(create.token)
                    .keep_tables(create.keep_tables)
                    .manual(create.manual_commit)
                    .interval_ms(create.max_poll_interval_ms.unwrap_or(0).into())
                    .max_uncommitted(self.max_uncommitted)
                    .force_reset(create.force_reset);
                Some(group.handle_join(join, observer, now_ms)?)
            }
            ConsumerRequest::Update { tables, .. } => {
                let update = match &tables[..] {
                    [only] if only.remove => Update::Remove(only.ocid.clone()),
                    [only] => Update::Add(table((0, only))),
                    _ => panic!("an update has one table"),
                };
                Some(group.handle_update(&cursor()?, update, observer, now_ms)?)
            }
            ConsumerRequest::Commit { .. } => {
                Some(group.handle_commit(&cursor()?, observer, now_ms)?)
            }
            ConsumerRequest::Reset { .. } => {
                Some(group.handle_reset(&cursor()?, observer, now_ms)?)
            }
            ConsumerRequest::Close { .. } => {
                group.handle_close(&cursor()?, observer, now_ms)?;
                None
            }
            ConsumerRequest::Delete { force_stop, .. } => {
                group.check_delete(*force_stop, observer, now_ms)?;
                self.groups.remove(&name);
                None
            }
            other => panic!("a member sent {other:?}"),
        };
        Ok(Response::Consumer { cursor: next.map(seal) })
    }

    fn scan(&self, reads: &Reads<Stay>) -> Result<(Vec<Message>, Cursor), Error> {
        let mut next = reads.cursor().clone();
        for table in reads.tables() {
            let log = &self.logs[table.id()];
            table.check_retained(log.retained)?;
            let (mut budget, mut events) = (reads.budget(MAX_REPLY_BYTES), Vec::new());
            let mut position = table.start().max(log.retained);
            while let Some(&(partition, bytes)) = log.rows.get(position as usize) {
                if table.wants(partition, position) {
                    if !budget.admit(bytes) {
                        break;
                    }
                    let event = Event { stay: *table.data(), partition, position };
                    events.push(serde_json::to_vec(&event).unwrap().into());
                }
                position += 1;
            }
            next.advance(table, position, budget.events());
            if !events.is_empty() {
                let table_ocid = table.id().into();
                return Ok((vec![Message { table_ocid, events, ..Message::default() }], next));
            }
        }
        Ok((Vec::new(), next))
    }
}

pub(crate) fn ocid(table: &str) -> String {
    format!("{TABLE_OCID_PREFIX}{table}")
}

pub(crate) fn events(messages: &[Message]) -> Vec<Event> {
    let encoded = messages.iter().flat_map(|message| &message.events);
    encoded.map(|event| serde_json::from_slice(event).unwrap()).collect()
}

pub(crate) fn share(owners: [Option<u64>; PARTITIONS], member: u64) -> Vec<usize> {
    (0..PARTITIONS).filter(|&partition| owners[partition] == Some(member)).collect()
}
