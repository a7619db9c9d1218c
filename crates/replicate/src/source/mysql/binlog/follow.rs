//! Turns committed transactions into the engine's events.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::sync::mpsc;

use super::kind;
use super::reader::{Reader, Step, Transaction};
use super::rows::Decoder;
use super::statement::Effect;
use super::table_map::{TableMap, table_of};
use crate::source::mysql::Mysql;
use crate::source::mysql::cursor::{Cursor, Invalid, Parsed};
use crate::source::mysql::place::Token;
use crate::source::{Event, Events, Result, TableId};

/// The longest time without a report of progress.
const REPORT_EVERY: Duration = Duration::from_secs(1);
const MAX_CACHED_MAPS: usize = 2048;

/// A selected table as a table map has it, or why its rows cannot be read.
type Mapped = Arc<(TableId, Parsed<Decoder>)>;

struct Follower<'a> {
    source: &'a Mysql,
    reader: Reader<'a>,
    out: &'a mpsc::Sender<Events>,
    batch: Events,
    /// Whether the batch lacks a report of the reader's place.
    owes_report: bool,
    last_sent: Instant,
    /// By the bytes of their table maps, which come again before every statement.
    decoders: HashMap<Vec<u8>, Mapped>,
    dropped_schemas: HashSet<String>,
    text: Vec<u8>,
}

pub(in crate::source::mysql) async fn follow(
    source: &Mysql,
    from: &Token,
    out: &mpsc::Sender<Events>,
) -> Result<()> {
    let mut follower = Follower {
        source,
        reader: Reader::open(source, from, source.server_id()).await?,
        out,
        batch: Events::default(),
        owes_report: true,
        last_sent: Instant::now(),
        decoders: HashMap::new(),
        dropped_schemas: HashSet::new(),
        text: Vec::new(),
    };
    while !out.is_closed() {
        follower.step().await?;
    }
    Ok(())
}

impl Follower<'_> {
    async fn step(&mut self) -> Result<()> {
        let is_late = self.last_sent.elapsed() >= REPORT_EVERY;
        self.owes_report |= is_late;
        if is_late || self.batch.is_full() || !self.reader.has_more() {
            self.report().await;
        }
        match self.reader.next().await {
            Ok(Step::Nothing | Step::Idle) => {}
            Ok(Step::Moved) => self.owes_report = true,
            Ok(Step::Committed(transaction)) => self.transaction(transaction).await?,
            Ok(Step::Gap(error)) | Err(error) => {
                // What came before is good. The reader's place may lie beyond the gap.
                self.send().await;
                return Err(error);
            }
        }
        Ok(())
    }

    async fn transaction(&mut self, transaction: Transaction) -> Result<()> {
        let Transaction { time_ms, effects, rows } = transaction;
        let mut events = Vec::new();
        for effect in effects {
            events.extend(self.events_of(effect).await?);
        }
        self.owes_report = true;
        if events.is_empty() && rows.len() == 0 {
            return Ok(());
        }
        self.batch.events.push(Event::Begin { order: self.reader.order(), time_ms });
        self.batch.events.extend(events);

        let (mut replay, mut body) = (rows.replay()?, Vec::new());
        let (mut tables, mut unreadable) = (HashMap::new(), HashSet::new());
        while let Some(event_kind) = replay.next(&mut body)? {
            let id = Cursor(&body).le(6)?;
            if event_kind == kind::TABLE_MAP {
                tables.insert(id, self.mapped(&body).await?);
                continue;
            }
            let (table, decoder) = &**tables
                .get(&id)
                .ok_or_else(|| Invalid("rows come without their table's description".to_owned()))?;
            let outcome = match decoder {
                Ok(decoder) => self.changes(decoder, event_kind, &body).await,
                Err(why) => Err(why.clone()),
            };
            if let Err(Invalid(why)) = outcome {
                self.batch.rows.drop_open_row();
                if unreadable.insert(table.clone()) {
                    self.batch.events.push(Event::Unreadable(table.clone(), why));
                }
            }
        }
        self.close();
        Ok(())
    }

    async fn changes(&mut self, decoder: &Decoder, event_kind: u8, body: &[u8]) -> Parsed<()> {
        let mut unpacked = Vec::new();
        let mut images = decoder.images(event_kind, body, &mut unpacked)?;
        while let Some(change) = decoder.next(&mut images, &mut self.batch.rows, &mut self.text)? {
            self.batch.events.push(Event::Change(decoder.shape.clone(), change));
            if self.batch.is_full() {
                self.send().await;
            }
        }
        Ok(())
    }

    async fn events_of(&mut self, effect: Effect) -> Result<Vec<Event>> {
        let (table, event): (_, fn(TableId) -> Event) = match effect {
            Effect::Truncated(table) => (table, Event::Truncate),
            // It may take the place of a table that went with its database.
            Effect::Created(table) if self.dropped_schemas.contains(&table.schema) => {
                (table, Event::Rewritten)
            }
            Effect::Created(table) | Effect::Altered(table) => (table, |_| Event::Altered),
            Effect::Rewritten(table) => (table, Event::Rewritten),
            Effect::SchemaDropped(schema) => {
                let events = self.all_rewritten(Some(&schema)).await;
                self.dropped_schemas.insert(schema);
                return events;
            }
            Effect::Unknown => return self.all_rewritten(None).await,
        };
        if !self.source.selects(&table) {
            return Ok(Vec::new());
        }
        // What the catalog said of a column's type may no longer hold.
        self.decoders.retain(|_, mapped| !self.reader.is_mariadb || mapped.0 != table);
        Ok(vec![event(table)])
    }

    async fn all_rewritten(&mut self, schema: Option<&str>) -> Result<Vec<Event>> {
        let tables = self.source.table_names().await?.into_iter();
        let tables = tables.filter(|table| schema.is_none_or(|schema| table.schema == schema));
        Ok(tables.map(Event::Rewritten).chain([Event::Altered]).collect())
    }

    async fn mapped(&mut self, body: &[u8]) -> Result<Mapped> {
        // The id and flags before the name change while the table does not.
        let key = body.get(8..).unwrap_or_default();
        if let Some(mapped) = self.decoders.get(key) {
            return Ok(mapped.clone());
        }
        let mut rest = Cursor(body);
        let (_, table) = table_of(&mut rest, self.reader.folds_names)?;
        let decoder = match TableMap::parse(rest, self.reader.is_mariadb) {
            Ok(map) => {
                let (mut charsets, mut declared) = (HashMap::new(), HashMap::new());
                for collation in map.collations() {
                    charsets.insert(collation, self.source.charset(collation).await?);
                }
                if self.reader.is_mariadb && map.may_hide_types() {
                    declared = self.source.declared_types(&table).await?;
                }
                map.decoder(table.clone(), &charsets, &declared)
            }
            Err(why) => Err(why),
        };
        if self.decoders.len() == MAX_CACHED_MAPS {
            self.decoders.clear();
        }
        let mapped = Arc::new((table, decoder));
        self.decoders.insert(key.to_vec(), mapped.clone());
        Ok(mapped)
    }

    fn close(&mut self) {
        if std::mem::take(&mut self.owes_report) {
            self.batch.events.push(Event::Reached(self.reader.token().position()));
        }
    }

    async fn report(&mut self) {
        self.close();
        self.send().await;
    }

    /// However long this waits, the server keeps the connection: it only stops writing to it.
    async fn send(&mut self) {
        if !self.batch.events.is_empty() {
            // A closed feed ends the loop.
            _ = self.out.send(std::mem::take(&mut self.batch)).await;
            self.last_sent = Instant::now();
        }
    }
}
