//! A database in memory, whose backfills a test can hold at any row. It shows the engine's side of
//! races that a real server gives only by chance.

use std::collections::BTreeMap;
use std::sync::Arc;

use rowonce_replicate::source::{
    Change, Check, Column, Copy, Error, Event, Events, Feed, Kind, Piece, Position, Result, Rows,
    Shape, Snapshot, Source, Start, Table, TableId,
};
use rowonce_transport::async_trait;
use tokio::sync::{mpsc, watch};

type Row = Vec<Option<String>>;

/// Its schema is `s`, and a table's first column is its key if it has one.
#[derive(Clone, Default)]
pub(crate) struct Scripted(watch::Sender<Database>);

#[derive(Default)]
pub(crate) struct Database {
    tables: BTreeMap<String, (Table, Vec<Row>)>,
    log: Vec<Logged>,
    pub(crate) origin: String,
    /// The log before this order is gone.
    pub(crate) purged: u64,
    /// How many more rows backfills may read. None for any number.
    pub(crate) allowance: Option<usize>,
    /// A table of which no snapshot can be had for now.
    pub(crate) locked: String,
    pub(crate) copied_rows: usize,
    /// Copies that have begun, and have neither ended nor been dropped.
    pub(crate) open_copies: usize,
    pub(crate) snapshots: usize,
}

#[derive(Clone)]
enum Logged {
    Change(Arc<Shape>, Option<Row>, Option<Row>),
    Other(Event),
}

struct Frozen(Scripted, u64, Table, Vec<Row>);

struct OpenCopy(Scripted);

impl OpenCopy {
    fn new(source: &Scripted) -> Self {
        source.edit(|it| it.open_copies += 1);
        Self(source.clone())
    }
}

impl Drop for OpenCopy {
    fn drop(&mut self) {
        self.0.edit(|it| it.open_copies -= 1);
    }
}

impl Scripted {
    pub(crate) fn edit(&self, change: impl FnOnce(&mut Database)) {
        self.0.send_modify(change);
    }

    pub(crate) async fn wait(&self, holds: impl FnMut(&Database) -> bool) {
        self.0.subscribe().wait_for(holds).await.unwrap();
    }

    pub(crate) fn copied_rows(&self) -> usize {
        self.0.borrow().copied_rows
    }

    /// With the INT64 columns `id` and `v`, and a row for each id.
    pub(crate) fn create(&self, name: &str, is_keyed: bool, ids: impl IntoIterator<Item = u32>) {
        let table = Table {
            id: TableId::new("s", name),
            columns: ["id", "v"].map(|name| column(name, Kind::Int64)).into(),
            key: is_keyed.then(|| "id".into()).into_iter().collect(),
            identity: fastrand::u64(..).to_string(),
            revision: String::new(),
            is_logged_from_birth: true,
            problem: None,
            warnings: Vec::new(),
        };
        self.edit(|database| {
            database.tables.insert(name.into(), (table, Vec::new()));
            database.log.push(Logged::Other(Event::Altered));
        });
        ids.into_iter().for_each(|id| self.change(name, None, Some(&format!("{id},0"))));
    }

    /// Replaces the row with this id, if there is one, by these comma-separated values.
    pub(crate) fn change(&self, name: &str, id: Option<u32>, new: Option<&str>) {
        self.edit(|database| {
            let (table, rows) = database.tables.get_mut(name).unwrap();
            let at = id.and_then(|id| rows.iter().position(|row| row[0] == Some(id.to_string())));
            let old = at.map(|at| rows.remove(at));
            let new: Option<Row> =
                new.map(|new| new.split(',').map(|it| Some(it.into())).collect());
            rows.extend(new.clone());
            let columns = table.columns.iter().map(|it| (it.name.clone(), it.kind)).collect();
            let shape = Arc::new(Shape { table: table.id.clone(), columns });
            if old.is_some() || new.is_some() {
                database.log.push(Logged::Change(shape, old, new));
            }
        });
    }

    pub(crate) fn truncate(&self, name: &str) {
        self.edit(|database| {
            database.tables.get_mut(name).unwrap().1.clear();
            database.log.push(Logged::Other(Event::Truncate(TableId::new("s", name))));
        });
    }

    /// Changes a table and its rows, and logs no row.
    pub(crate) fn alter(&self, name: &str, change: impl FnOnce(&mut Table, &mut Vec<Row>)) {
        self.edit(|database| {
            let (table, rows) = database.tables.get_mut(name).unwrap();
            change(table, rows);
            database.log.push(Logged::Other(Event::Altered));
        });
    }

    pub(crate) fn purge(&self) {
        self.edit(|database| database.purged = database.log.len() as u64);
    }
}

pub(crate) fn column(name: &str, kind: Kind) -> Column {
    let (source_type, kind) = (format!("{kind:?}"), Some(kind));
    Column { name: name.into(), source_type, kind, nullable: true, fills_old_rows: true }
}

fn push(rows: &mut Rows, row: &Row) -> usize {
    for cell in row {
        match cell {
            Some(value) => rows.push(value.as_bytes()),
            None => rows.push_null(),
        }
    }
    rows.end_row()
}

fn at(order: u64) -> Position {
    Position { order, token: String::new() }
}

#[async_trait]
impl Source for Scripted {
    fn origin(&self) -> String {
        self.0.borrow().origin.clone()
    }

    async fn check(&self) -> Vec<Check> {
        Vec::new()
    }

    async fn tables(&self) -> Result<Vec<Table>> {
        Ok(self.0.borrow().tables.values().map(|(table, _)| table.clone()).collect())
    }

    async fn start(&self, start: &Start, saved: Option<&Position>) -> Result<Position> {
        Ok(at(match (start, saved) {
            (Start::NextAvailable, Some(saved)) => saved.order.max(self.0.borrow().purged),
            _ => self.current_order().await?,
        }))
    }

    async fn current_order(&self) -> Result<u64> {
        Ok(self.0.borrow().log.len() as u64)
    }

    async fn follow(&self, from: &Position, feed: Feed) -> Result<()> {
        let (mut database, mut order) = (self.0.subscribe(), from.order);
        assert!(order >= feed.durable.borrow().order, "that part of the log was released");
        if order < database.borrow().purged {
            return Err(Error::position_lost("PURGED", "the log is purged"));
        }
        loop {
            let (mut events, mut rows) = (Vec::new(), Rows::default());
            for logged in &database.borrow_and_update().log[order as usize..] {
                order += 1;
                let event = match logged {
                    Logged::Other(event) => event.clone(),
                    Logged::Change(shape, old, new) => {
                        let [old, new] = [old, new].map(|row| Some(push(&mut rows, row.as_ref()?)));
                        let change = match (old, new) {
                            (Some(old), None) => Change::Delete { old },
                            (None, Some(new)) => Change::Insert { new },
                            _ => Change::Update { old, new: new.unwrap() },
                        };
                        Event::Change(shape.clone(), change)
                    }
                };
                events.extend([
                    Event::Begin { order, time_ms: 1 },
                    event,
                    Event::Reached(at(order)),
                ]);
            }
            events.push(Event::Reached(at(order)));
            if feed.events.send(Events { events, rows }).await.is_err() {
                return Ok(());
            }
            database.changed().await.unwrap();
        }
    }

    async fn snapshot(&self, table: &TableId) -> Result<Box<dyn Snapshot>> {
        if self.0.borrow().locked == table.name {
            return Err(Error::unavailable("the table is locked"));
        }
        let mut frozen = None;
        self.edit(|database| {
            let (table, rows) = database.tables[&table.name].clone();
            frozen = Some(Frozen(self.clone(), database.log.len() as u64, table, rows));
            database.snapshots += 1;
        });
        Ok(Box::new(frozen.unwrap()))
    }

    async fn release(&self) -> Result<Vec<String>> {
        Ok(Vec::new())
    }
}

#[async_trait]
impl Snapshot for Frozen {
    fn order(&self) -> u64 {
        self.1
    }

    fn table(&self) -> &Table {
        &self.2
    }

    async fn copy(self: Box<Self>, copy: Copy, out: mpsc::Sender<Piece>) -> Result<()> {
        let Self(source, _, table, mut rows) = *self;
        let cell = |name: &String| table.columns.iter().position(|it| it.name == *name).unwrap();
        rows.sort();
        let _open = OpenCopy::new(&source);
        for row in rows.iter().filter(|row| row[0] > copy.resume) {
            source.wait(|database| database.allowance != Some(0)).await;
            source.edit(|database| {
                database.allowance = database.allowance.map(|left| left.saturating_sub(1));
                database.copied_rows += 1;
            });
            let mut piece = Rows::default();
            push(&mut piece, &copy.columns.iter().map(|name| row[cell(name)].clone()).collect());
            out.send(Piece::Rows(piece)).await.ok();
            if !table.key.is_empty() {
                out.send(Piece::Resume(row[0].clone().unwrap())).await.ok();
            }
        }
        Ok(())
    }
}
