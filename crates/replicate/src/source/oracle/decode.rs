//! Turns a committed transaction's statements into events.

use std::collections::{HashMap, HashSet};
use std::mem;
use std::sync::Arc;

use tokio::sync::mpsc;

use super::buffer::Transaction;
use super::catalog::{self, Layout};
use super::redo::{self, Fields, Value, Verb};
use super::select::{self, Select};
use super::session::SNAPSHOT_TOO_OLD;
use super::spool::{Action, Record};
use super::{Cells, Database, cancelled, ddl, value};
use crate::Mode;
use crate::source::spool::disk_failed;
use crate::source::{Change, Error, ErrorKind, Event, Events, Result, TableId};

/// A row as a statement shows it: for each column, its value if it has one.
type Image<'a> = Vec<Option<&'a Value<'a>>>;

pub(super) struct Decoder<'a> {
    database: &'a Database,
    out: &'a mpsc::Sender<Events>,
    events: Events,
    /// Read when first needed, and again after DDL. None for a name that is no table.
    layouts: HashMap<TableId, Option<Arc<Layout>>>,
    /// The SCN of the transaction's commit.
    scn: u64,
    /// Tables of which the rest of the transaction is of no use.
    given_up: HashSet<TableId>,
    /// Tables in which the transaction has changed a key.
    rekeyed: HashSet<TableId>,
}

/// Why a change is not fed.
enum Fault {
    /// The log no longer tells it, but a new copy of the table has its outcome.
    Lost(&'static str),
    /// It would be no better the next time.
    Unreadable(String),
    /// Not the table's fault.
    Source(Error),
}

type Decoded<T> = std::result::Result<T, Fault>;

const MISMATCH: Fault = Fault::Lost("the table was altered before LogMiner read the change");
const INCOMPLETE: Fault = Fault::Lost("the log lacks some of the row's columns");

impl<'a> Decoder<'a> {
    pub(super) fn new(database: &'a Database, out: &'a mpsc::Sender<Events>) -> Self {
        let (events, layouts, given_up, rekeyed) = Default::default();
        Self { database, out, events, layouts, scn: 0, given_up, rekeyed }
    }

    pub(super) fn push(&mut self, event: Event) {
        self.events.events.push(event);
    }

    /// Sends the events if they are due or many.
    pub(super) fn flush(&mut self, is_due: bool) -> Result<()> {
        if is_due || self.events.is_full() {
            self.out.blocking_send(mem::take(&mut self.events)).map_err(|_| cancelled())?;
        }
        Ok(())
    }

    /// They may be mended by DDL that is not filed under them.
    pub(super) fn forget_unfit_tables(&mut self) {
        self.layouts.retain(|_, it| it.as_ref().is_some_and(|it| it.table.problem.is_none()));
    }

    pub(super) fn transaction(&mut self, transaction: Transaction, scn: u64) -> Result<()> {
        self.scn = scn;
        self.given_up.clear();
        self.rekeyed.clear();
        let partial = || Fault::Lost("the logs have only a part of its transaction");
        for table in &transaction.in_doubt {
            let unmatched = Fault::Unreadable("a rollback to a savepoint matches no change".into());
            if self.layout(table)?.is_some() {
                self.give_up(table, if transaction.is_whole { unmatched } else { partial() })?;
            }
        }
        for record in transaction.spool.records().map_err(disk_failed)? {
            let record = record.map_err(disk_failed)?;
            if record.action == Action::Ddl {
                self.ddl(&record, transaction.is_whole)?;
            } else if record.action != Action::Cancelled
                && !self.given_up.contains(&record.table)
                && let Some(layout) = self.layout(&record.table)?
            {
                let outcome = if transaction.is_whole {
                    self.change(&layout, &record)
                } else {
                    Err(partial())
                };
                outcome.or_else(|fault| self.give_up(&record.table, fault))?;
            }
            self.flush(false)?;
        }
        Ok(())
    }

    fn layout(&mut self, table: &TableId) -> Result<Option<Arc<Layout>>> {
        if let Some(layout) = self.layouts.get(table) {
            return Ok(layout.clone());
        }
        let layout = self.catalog(Some(table))?.pop().map(Arc::new);
        self.layouts.insert(table.clone(), layout.clone());
        Ok(layout)
    }

    fn catalog(&self, only: Option<&TableId>) -> Result<Vec<Layout>> {
        self.database.with_session(|session| catalog::layouts(self.database, session, only))
    }

    fn give_up(&mut self, table: &TableId, fault: Fault) -> Result<()> {
        let why = match fault {
            Fault::Source(error) => return Err(error),
            // A copy makes up for the change, except where each change is wanted.
            Fault::Lost(_) if self.database.scope.mode == Mode::Merge => None,
            Fault::Lost(why) => Some(why.into()),
            Fault::Unreadable(why) => Some(why),
        };
        self.events.rows.drop_open_row();
        self.given_up.insert(table.clone());
        self.push(why.map_or(Event::Rewritten(table.clone()), |why: String| {
            let scn = self.scn;
            let message = format!(
                "a change committed at SCN {scn} cannot be read: {why}; backfill the table again, \
                 or exclude it"
            );
            Event::Unreadable(table.clone(), message)
        }));
        Ok(())
    }

    fn ddl(&mut self, record: &Record, is_whole: bool) -> Result<()> {
        let selection = &self.database.scope.selection;
        let mut effect = ddl::effect(&record.sql, &record.table);
        if effect.cascades {
            let others = self.catalog(None)?.into_iter().map(|layout| layout.table.id);
            effect.events.extend(others.filter(|it| *it != record.table).map(Event::Rewritten));
        }
        self.layouts.remove(&record.table);
        if effect.events.is_empty() && selection.has_table(&record.table) {
            self.push(Event::Altered);
        }
        for event in effect.events {
            if let Event::Truncate(table) | Event::Rewritten(table) = &event {
                self.layouts.remove(table);
                // LogMiner files DDL on other objects, such as a package, under their names too.
                if selection.has_table(table) && self.layout(table)?.is_some() {
                    // A truncation that is not sure of its place could remove later rows.
                    self.push(if is_whole { event } else { Event::Rewritten(table.clone()) });
                }
            }
        }
        Ok(())
    }

    fn change(&mut self, layout: &Layout, record: &Record) -> Decoded<()> {
        let id = &layout.table.id;
        if let Some(problem) = &layout.table.problem {
            return Err(Fault::Unreadable(problem.clone()));
        }
        let streams_large = layout.large.iter().any(|&index| layout.types[index].is_some());
        let verb = match record.action {
            Action::Insert => Verb::Insert,
            Action::Update => Verb::Update,
            Action::Delete => Verb::Delete,
            Action::Locate if streams_large => Verb::Locate,
            Action::Locate | Action::Ddl | Action::Cancelled => return Ok(()),
            Action::Mismatched => return Err(MISMATCH),
            Action::Unreadable => return Err(Fault::Unreadable(record.sql.clone())),
        };
        let statement = redo::parse(&record.sql).map_err(|it| Fault::Unreadable(it.to_string()))?;
        if statement.verb != verb || (statement.schema, statement.table) != (&id.schema, &id.name) {
            return Err(Fault::Unreadable("its statement is not what LogMiner calls it".into()));
        }
        let (old, set) = (image(layout, &statement.old)?, image(layout, &statement.new)?);
        let sets_only_large = set.iter().any(Option::is_some)
            && (0..set.len()).all(|index| set[index].is_none() || layout.large.contains(&index));
        let new: Image = set.iter().zip(&old).map(|(set, old)| set.or(*old)).collect();
        let merges = self.database.scope.mode == Mode::Merge && !layout.key.is_empty();

        let (change, may_be_shared) = match verb {
            // These may have been rolled back without a trace, so only their key is trusted.
            Verb::Locate => return self.refresh(layout, &old),
            Verb::Update if sets_only_large && streams_large => return self.refresh(layout, &old),
            Verb::Update if sets_only_large => return Ok(()),
            Verb::Insert => (Change::Insert { new: self.row(layout, &new, streams_large)? }, false),
            Verb::Delete => {
                let may_be_shared = layout.is_key_deferrable || self.rekeyed.contains(id);
                (Change::Delete { old: self.row(layout, &old, false)? }, may_be_shared)
            }
            Verb::Update => {
                let moves = layout.key.iter().any(|&index| new[index] != old[index]);
                if moves {
                    self.rekeyed.insert(id.clone());
                }
                let old = Some(self.row(layout, &old, false)?);
                (Change::Update { old, new: self.row(layout, &new, streams_large)? }, moves)
            }
        };
        self.push(Event::Change(layout.shape.clone(), change));
        // Oracle checks a key only after the statement: in `SET id = id + 1`, 1 becomes 2 before 2
        // becomes 3. So another row may have the key that this one has left.
        if merges && may_be_shared { self.refresh(layout, &old) } else { Ok(()) }
    }

    /// Adds a row. The log has no unchanged large objects, so they are looked up if wanted.
    fn row(&mut self, layout: &Layout, image: &Image, wants_large: bool) -> Decoded<usize> {
        // A row that is gone by the commit has a later change, which settles it.
        let found = if wants_large { self.look_up(layout, &layout.large, image)? } else { None };
        let rows = &mut self.events.rows;
        for (index, of) in layout.types.iter().enumerate() {
            let large = layout.large.iter().position(|&it| it == index);
            let text = match (of, large, &found) {
                (Some(_), Some(cell), Some(found)) => found.bytes(cell).map_err(Fault::Source)?,
                (Some(_), None, _) => text(layout, image, index)?.map(str::as_bytes),
                _ => None,
            };
            match of.zip(text) {
                Some((of, text)) => {
                    value::push(of, text, rows).ok_or_else(|| odd(layout, index))?
                }
                None => rows.push_null(),
            }
        }
        Ok(rows.end_row())
    }

    /// Feeds the row that has this one's key at the commit, if there is one.
    fn refresh(&mut self, layout: &Layout, image: &Image) -> Decoded<()> {
        let columns: Vec<_> = (0..layout.types.len()).collect();
        if let Some(cells) = self.look_up(layout, &columns, image)? {
            let new = select::push_row(layout, &columns, &cells, &mut self.events.rows);
            let new = new.map_err(|error| Fault::Unreadable(error.message))?;
            self.push(Event::Change(layout.shape.clone(), Change::Update { old: None, new }));
        }
        Ok(())
    }

    fn look_up(&self, layout: &Layout, columns: &[usize], image: &Image) -> Decoded<Option<Cells>> {
        let key = layout.key.iter().map(|&index| text(layout, image, index)?.ok_or(INCOMPLETE));
        let mut select = Select::new(layout, columns, self.scn);
        select.at(&key.collect::<Decoded<Vec<_>>>()?);
        let query = select.all();
        match self.database.with_session(|session| query.rows(session)) {
            Ok(mut rows) => Ok(rows.pop()),
            Err(error) if error.reason == SNAPSHOT_TOO_OLD => {
                Err(Fault::Lost("the row can no longer be read as it was at its commit"))
            }
            Err(error) if error.kind == ErrorKind::Refused => Err(Fault::Unreadable(error.message)),
            Err(error) => Err(Fault::Source(error)),
        }
    }
}

fn image<'a>(layout: &Layout, fields: &'a Fields<'a>) -> Decoded<Image<'a>> {
    let mut image = vec![None; layout.types.len()];
    for (name, value) in fields {
        if let Some(index) = *layout.indexes.get(*name).ok_or(MISMATCH)? {
            image[index] = Some(value);
        }
    }
    Ok(image)
}

/// A column's value as Oracle's text. None is NULL.
fn text<'a>(layout: &Layout, image: &Image<'a>, index: usize) -> Decoded<Option<&'a str>> {
    match image[index].ok_or(INCOMPLETE)? {
        Value::Null => Ok(None),
        value => {
            let text = layout.types[index].and_then(|of| value::text_of(of, value));
            text.map(Some).ok_or_else(|| odd(layout, index))
        }
    }
}

fn odd(layout: &Layout, index: usize) -> Fault {
    let column = &layout.table.columns[index];
    Fault::Unreadable(format!("its value of {} is no {}", column.name, column.source_type))
}
