//! Random histories of one table, compared with a list of rows.

use std::collections::HashMap;
use std::time::{Duration, SystemTime};

use fastrand::Rng;
use rowonce_rows::{Field, Mode, Schema, Type};
use rowonce_transport::{Result, Table, TableApi, WriteApi};
use rowonce_wire::storage::write_stream::Type as StreamType;
use rowonce_wire::storage::{
    BatchCommitWriteStreamsRequest, FinalizeWriteStreamRequest, FlushRowsRequest, ReadSession,
};
use rowonce_wire::{Code, TableName};
use serde_json::{Value, json};

use super::place;
use super::sessions::{Ask, read_session, read_stream};
use super::support::{Fixture, json_request, table_name};
use crate::Warehouse;
use crate::staging::Placement;

const STEPS: usize = 100;

struct World {
    random: Rng,
    fixture: Fixture,
    table: TableName,
    schema: Schema,
    is_keyed: bool,
    rows: Vec<Value>,
    highest: HashMap<i64, u64>,
    streams: Vec<OpenStream>,
    pins: Vec<Pin>,
    /// No pass has dropped what was visible from this time on.
    horizon: SystemTime,
    serial: i64,
}

struct OpenStream {
    name: String,
    is_buffered: bool,
    flushed: usize,
    rows: Vec<Value>,
}

struct Pin {
    time: SystemTime,
    session: ReadSession,
    restriction: &'static str,
    schema: Schema,
    rows: Vec<Value>,
}

/// `SEEDS=1000` runs more histories.
#[tokio::test]
async fn every_read_gives_the_rows_of_its_moment() {
    for seed in 0..std::env::var("SEEDS").map_or(8, |seeds| seeds.parse().unwrap()) {
        println!("seed {seed}");
        let mut world = World::new(seed).await;
        for _ in 0..STEPS {
            world.step().await;
        }
        world.pin().await;
        for index in 0..world.pins.len() {
            world.check(index).await;
        }
    }
}

impl World {
    async fn new(seed: u64) -> Self {
        let few_keys = if seed.is_multiple_of(4) { 500 } else { 1 << 20 };
        let fixture = Fixture::with_options(|options| options.merge_memory_bytes = few_keys).await;
        let (schema, is_keyed) = (first_schema(Type::Int64), seed % 4 != 3);
        let mut table = Table::new(table_name("t"), schema.clone());
        table.settings.insert("timePartitioning".into(), json!({"type": "DAY", "field": "day"}));
        let table = if is_keyed { table.with_primary_key(["k"]) } else { table };
        Self {
            table: fixture.warehouse.create_table(&table).await.unwrap().name,
            random: Rng::with_seed(seed),
            fixture,
            schema,
            is_keyed,
            rows: Vec::new(),
            highest: HashMap::new(),
            streams: Vec::new(),
            pins: Vec::new(),
            horizon: SystemTime::UNIX_EPOCH,
            serial: 0,
        }
    }

    async fn step(&mut self) {
        match self.random.u32(0..100) {
            0..25 if self.is_keyed => self.change().await,
            0..32 => {
                let rows = self.new_rows();
                self.fixture.append(&self.table, &rows).await;
                self.rows.extend(rows);
            }
            32..44 => self.append_to_stream().await,
            44..54 => self.publish_stream().await,
            54..58 => self.evolve().await,
            58..65 => self.clear().await,
            65..78 => self.upkeep().await,
            78..86 => self.pin().await,
            _ if self.pins.is_empty() => self.pin().await,
            _ => {
                let index = self.random.usize(self.pins.len().saturating_sub(4)..self.pins.len());
                self.check(index).await;
            }
        }
    }

    fn new_rows(&mut self) -> Vec<Value> {
        let fields = self.schema.fields().to_vec();
        (0..self.random.usize(1..6)).map(|_| self.new_record(&fields)).collect()
    }

    fn new_record(&mut self, fields: &[Field]) -> Value {
        let mut member = |field: &Field| {
            let value = match field.mode {
                Mode::Nullable if self.random.u32(0..5) == 0 => Value::Null,
                Mode::Repeated => {
                    (0..self.random.u32(0..3)).map(|_| self.new_value(field)).collect()
                }
                _ => self.new_value(field),
            };
            (field.name.clone(), value)
        };
        Value::Object(fields.iter().map(&mut member).collect())
    }

    fn new_value(&mut self, field: &Field) -> Value {
        self.serial += 1;
        match &field.kind {
            _ if field.name == "k" => self.random.i64(0..8).into(),
            Type::Date => format!("2024-01-0{}", self.random.u32(1..4)).into(),
            Type::Struct(fields) => self.new_record(fields),
            Type::String => self.serial.to_string().into(),
            _ => self.serial.into(),
        }
    }

    async fn change(&mut self) {
        let mut changes = Vec::new();
        for row in self.new_rows() {
            let (Some(key), is_delete) = (row["k"].as_i64(), self.random.u32(0..4) == 0) else {
                continue;
            };
            let highest = self.highest.entry(key).or_default();
            let number = (*highest + self.random.u64(0..3)).saturating_sub(1);
            let mut change = if is_delete { json!({"k": key}) } else { row.clone() };
            change["_CHANGE_TYPE"] = if is_delete { "DELETE" } else { "UPSERT" }.into();
            change["_CHANGE_SEQUENCE_NUMBER"] = json!((number > 0).then(|| format!("{number:X}")));
            changes.push(change);
            if number >= *highest {
                *highest = number;
                self.rows.retain(|row| row["k"] != key);
                self.rows.extend((!is_delete).then_some(row));
            }
        }
        self.fixture.append_changes(&self.table, &changes).await;
    }

    async fn append_to_stream(&mut self) {
        if self.streams.len() < 2 {
            let is_buffered = self.random.bool();
            let kind = if is_buffered { StreamType::Buffered } else { StreamType::Pending };
            let name = self.fixture.create_stream(&self.table, kind).await;
            self.streams.push(OpenStream { name, is_buffered, flushed: 0, rows: Vec::new() });
        }
        let (rows, index) = (self.new_rows(), self.random.usize(..self.streams.len()));
        let request = json_request(&self.streams[index].name, &self.schema, &rows);
        self.fixture.connect().append(request).await.unwrap();
        self.streams[index].rows.extend(rows);
    }

    async fn publish_stream(&mut self) {
        let Some(index) = self.random.choice(0..self.streams.len()) else { return };
        let (warehouse, stream) = (&self.fixture.warehouse, &mut self.streams[index]);
        let name = stream.name.clone();
        if !stream.is_buffered {
            let commit = BatchCommitWriteStreamsRequest {
                parent: self.table.path(),
                write_streams: vec![name.clone()],
            };
            warehouse.finalize_write_stream(FinalizeWriteStreamRequest { name }).await.unwrap();
            assert!(
                warehouse.batch_commit_write_streams(commit).await.unwrap().commit_time.is_some()
            );
            self.rows.extend(self.streams.remove(index).rows);
        } else if let Some(last) = self.random.choice(stream.flushed..stream.rows.len()) {
            let flush = FlushRowsRequest { write_stream: name, offset: Some(last as i64) };
            warehouse.flush_rows(flush).await.unwrap();
            self.rows.extend_from_slice(&stream.rows[stream.flushed..=last]);
            stream.flushed = last + 1;
        }
    }

    /// Adds a column somewhere, at the top or within `r`, and may relax the others there.
    async fn evolve(&mut self) {
        let mut columns = self.schema.fields().to_vec();
        let nested = self.schema.position("r").filter(|_| self.random.bool());
        let fields = match nested.map(|index| &mut columns[index].kind) {
            Some(Type::Struct(fields)) => fields,
            _ => &mut columns,
        };
        for field in fields.iter_mut().filter(|it| it.mode == Mode::Required && it.name != "k") {
            field.mode = if self.random.bool() { Mode::Nullable } else { Mode::Required };
        }
        let added = Field::new(format!("c{}", fields.len()), Type::Int64);
        let added = if self.random.bool() { added.repeated() } else { added };
        fields.insert(self.random.usize(..=fields.len()), added);
        self.schema = Schema::new(columns).unwrap();
        let text = serde_json::to_string(&self.schema).unwrap();
        self.fixture.patch_schema(&self.table, &text).await.unwrap();
    }

    async fn clear(&mut self) {
        let (placement, day) = match (self.random.u32(0..12), self.random.u32(1..4)) {
            (0, _) => {
                (self.schema, self.is_keyed) = (first_schema(Type::String), false);
                self.streams.clear();
                (Placement::Replace(self.schema.clone()), None)
            }
            (1..4, _) => (Placement::Truncate, None),
            (_, day) => (
                Placement::ReplacePartition(format!("2024010{day}")),
                Some(format!("2024-01-0{day}")),
            ),
        };
        let mut rows = self.new_rows().split_off(1);
        if let Some(day) = day {
            rows.iter_mut().for_each(|row| row["day"] = day.clone().into());
            self.rows.retain(|row| row["day"] != day);
        } else {
            (self.rows, self.highest) = Default::default();
        }
        place(&self.fixture.warehouse, &self.table, placement, &rows).await;
        self.rows.extend(rows);
    }

    /// With a retention that reaches back to some pin, or to no time at all.
    async fn upkeep(&mut self) {
        let mut options = self.fixture.options;
        options.retention = match (self.random.u32(0..4), self.random.choice(&self.pins)) {
            (0, _) => Duration::ZERO,
            (1 | 2, Some(pin)) => pin.time.elapsed().unwrap(),
            _ => options.retention,
        };
        if self.random.u32(0..8) == 0 {
            options.stream_expiry = Some(Duration::ZERO);
            self.streams.clear();
        }
        Warehouse::new(self.fixture.store.clone(), options).upkeep().await.unwrap();
        self.horizon = self.horizon.max(SystemTime::now() - options.retention);
    }

    async fn pin(&mut self) {
        let warehouse = &self.fixture.warehouse;
        let counted = warehouse.get_table(&self.table).await.unwrap().rows;
        assert_eq!(counted, Some(self.rows.len() as u64));
        let restriction = if self.random.bool() { "k < 5" } else { "" };
        let ask = Ask { restriction, streams: self.random.i32(0..4), ..Ask::default() };
        let session = ask.open(warehouse, &self.table).await.unwrap();
        let rows =
            self.rows.iter().filter(|row| restriction.is_empty() || row["k"].as_i64() < Some(5));
        let rows = rows.map(|row| filled(self.schema.fields(), row)).collect();
        let (time, schema) = (SystemTime::now(), self.schema.clone());
        self.pins.push(Pin { time, session, restriction, schema, rows });
    }

    async fn check(&mut self, index: usize) {
        // A new warehouse has no merge in its cache.
        let fresh = Warehouse::new(self.fixture.store.clone(), self.fixture.options);
        let warehouse = if self.random.bool() { &fresh } else { &self.fixture.warehouse };
        let pin = &self.pins[index];
        let verify = |read: Result<Vec<Value>>, expected: &[Value]| match read {
            Ok(rows) => assert_eq!(rows, expected),
            Err(status) if pin.time > self.horizon => panic!("{status}"),
            Err(status) => assert_eq!(status.code(), Code::FailedPrecondition, "{status}"),
        };
        verify(read_session(warehouse, &pin.session, &pin.schema).await, &pin.rows);
        if let [stream] = &pin.session.streams[..] {
            let offset = self.random.usize(..=pin.rows.len());
            verify(
                read_stream(warehouse, &stream.name, offset, &pin.schema).await,
                &pin.rows[offset..],
            );
        }
        let ask = Ask { restriction: pin.restriction, time: Some(pin.time), ..Ask::default() };
        let by_time = async {
            read_session(warehouse, &ask.open(warehouse, &self.table).await?, &pin.schema).await
        };
        verify(by_time.await, &pin.rows);
    }
}

fn first_schema(value: Type) -> Schema {
    let inner = vec![Field::new("x", value.clone()).required()];
    let fields = [
        Field::new("k", Type::Int64).required(),
        Field::new("day", Type::Date),
        Field::new("v", value).required(),
        Field::new("r", Type::Struct(inner)).repeated(),
    ];
    Schema::new(fields).unwrap()
}

/// The record with the fields that were added after it was written.
fn filled(fields: &[Field], record: &Value) -> Value {
    let member = |field: &Field| {
        let value = match (&record[&field.name], &field.kind) {
            (Value::Null, _) if field.mode == Mode::Repeated => json!([]),
            (Value::Array(items), Type::Struct(inner)) => {
                items.iter().map(|item| filled(inner, item)).collect()
            }
            (value, _) => value.clone(),
        };
        (field.name.clone(), value)
    };
    Value::Object(fields.iter().map(member).collect())
}
