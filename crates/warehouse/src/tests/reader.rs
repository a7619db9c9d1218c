//! A member of a consumer group, by the protocol's own calls.

use bytes::Bytes;
use rowonce_transport::NosqlApi;
use rowonce_wire::TableName;
use rowonce_wire::nosql::ocid::table_ocid;
use rowonce_wire::nosql::{
    ConsumerRequest, CreateConsumer, Error, Fault, GroupInfo, Operation, PollRequest, Request,
    Response, Start, TableStart, event,
};
use rowonce_wire::nson::Value;

use crate::Warehouse;

pub(super) struct Reader {
    pub(super) warehouse: Warehouse,
    pub(super) cursor: Bytes,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Seen {
    pub(super) id: String,
    pub(super) key: Value,
    pub(super) value: Option<Value>,
    pub(super) modified_ms: i64,
}

impl Reader {
    /// Joins with a force reset, and commits by hand.
    pub(super) async fn join(
        warehouse: &Warehouse,
        group: &str,
        table: &TableName,
        start: Start,
    ) -> Result<Self, Error> {
        let ocid = table_ocid(table, &warehouse.table(table).await?.id);
        let create = CreateConsumer {
            group: group.into(),
            tables: vec![TableStart { ocid, start, remove: false }],
            manual_commit: true,
            force_reset: true,
            static_id: Some("only".into()),
            ..Default::default()
        };
        let mut reader = Self { warehouse: warehouse.clone(), cursor: Bytes::new() };
        reader.call(ConsumerRequest::Create(create)).await.map(|()| reader)
    }

    pub(super) async fn earliest(warehouse: &Warehouse, table: &TableName) -> Self {
        let group = fastrand::u64(..).to_string();
        Self::join(warehouse, &group, table, Start::Earliest).await.unwrap()
    }

    pub(super) async fn commit(&mut self) {
        self.call(ConsumerRequest::Commit { cursor: self.cursor.clone() }).await.unwrap();
    }

    pub(super) async fn poll(&mut self, limit: u32, wait_ms: u32) -> Result<Vec<Seen>, Error> {
        Ok(self.poll_counting(limit, wait_ms).await?.0)
    }

    /// Polls until nothing remains.
    pub(super) async fn drain(&mut self) -> Vec<Seen> {
        let mut all = Vec::new();
        loop {
            let (seen, remaining) = self.poll_counting(1000, 0).await.unwrap();
            all.extend(seen);
            if remaining == 0 {
                return all;
            }
        }
    }

    /// The remaining events as `id=v` for an upsert and `-id` for a delete.
    pub(super) async fn story(&mut self) -> String {
        self.drain().await.iter().map(Seen::told).collect::<Vec<_>>().join(" ")
    }

    pub(super) async fn fault(&mut self) -> Option<Fault> {
        self.poll(10, 0).await.unwrap_err().fault
    }

    async fn poll_counting(&mut self, limit: u32, wait_ms: u32) -> Result<(Vec<Seen>, u64), Error> {
        let poll = PollRequest { cursor: self.cursor.clone(), limit, wait_ms };
        let Response::Poll(result) = self.warehouse.call(request(Operation::Poll(poll))).await?
        else {
            panic!("a poll has a poll's answer");
        };
        self.cursor = result.cursor.unwrap();
        let see = |encoded: &Bytes| {
            let record = event::records(encoded).unwrap().next().unwrap().unwrap();
            Seen {
                id: record.id.into(),
                key: Value::decode(record.key).unwrap(),
                value: record.value.map(|value| Value::decode(value).unwrap()),
                modified_ms: record.modified_ms,
            }
        };
        let events = result.messages.iter().flat_map(|message| &message.events);
        Ok((events.map(see).collect(), result.remaining))
    }

    async fn call(&mut self, call: ConsumerRequest) -> Result<(), Error> {
        match self.warehouse.call(request(Operation::Consumer(call))).await? {
            Response::Consumer { cursor } => self.cursor = cursor.unwrap(),
            other => panic!("{other:?}"),
        }
        Ok(())
    }
}

impl Seen {
    pub(super) fn number(&self, column: &str) -> Option<i64> {
        match self.key.get(column).or(self.value.as_ref().and_then(|it| it.get(column))) {
            Some(Value::Long(number)) => Some(*number),
            _ => None,
        }
    }

    fn told(&self) -> String {
        match (self.number("id").unwrap(), &self.value, self.number("v")) {
            (id, None, _) => format!("-{id}"),
            (id, _, None) => id.to_string(),
            (id, _, Some(v)) => format!("{id}={v}"),
        }
    }
}

pub(super) async fn describe(warehouse: &Warehouse, group: &str) -> GroupInfo {
    let call = ConsumerRequest::Describe { group: group.into(), compartment: None };
    match warehouse.call(request(Operation::Consumer(call))).await.unwrap() {
        Response::Groups(mut groups) => groups.remove(0),
        other => panic!("{other:?}"),
    }
}

fn request(operation: Operation) -> Request {
    Request { project: Some("p".into()), ..Request::new(operation) }
}
