//! pgoutput's messages as the engine's events.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use super::client::Record;
use super::error::{malformed, oversized, reason};
use super::fields::Fields;
use super::lookup::{Layout, Lookup};
use super::pgoutput::{Cell, Message, Relation, Tuple};
use super::value;
use crate::Mode;
use crate::source::{Change, ErrorKind, Event, Events, Position, Result, Rows, Scope, TableId};

pub(super) struct Decoder<'a> {
    /// What has not been sent yet.
    pub(super) out: Events,
    scope: &'a Scope,
    lookup: Lookup,
    position: Position,
    /// Whether the position is still to be reported. Once per batch is enough between
    /// transactions of no interest.
    is_position_due: bool,
    transaction: Option<Transaction>,
    /// None for a table that is not selected.
    tables: HashMap<u32, Option<Known>>,
    /// The relation that was described last, if no change has come since.
    announced: Option<u32>,
    /// Told at the commit. A replay may find others, and must number the changes the same.
    rewritten: BTreeSet<TableId>,
}

struct Transaction {
    xid: u32,
    /// Held back until something in it is of interest.
    begin: Option<Event>,
}

struct Known {
    relation: Relation,
    /// Worked out at the first change, since partitions are described but never changed.
    layout: Option<Arc<Layout>>,
}

impl<'a> Decoder<'a> {
    pub(super) fn new(scope: &'a Scope, lookup: Lookup, position: Position) -> Self {
        Self {
            out: Events::default(),
            scope,
            lookup,
            position,
            is_position_due: false,
            transaction: None,
            tables: HashMap::new(),
            announced: None,
            rewritten: BTreeSet::new(),
        }
    }

    /// The server has sent every transaction before this LSN.
    pub(super) fn handle_progress(&mut self, lsn: u64) {
        if self.transaction.is_none() {
            self.position.order = self.position.order.max(lsn);
            self.is_position_due = true;
        }
    }

    pub(super) async fn handle_message(&mut self, message: Message<'_>) -> Result<()> {
        match message {
            Message::Begin { commit_lsn, time_ms, xid } => {
                let begin = Event::Begin { order: commit_lsn.saturating_add(1), time_ms };
                self.transaction = Some(Transaction { xid, begin: Some(begin) });
            }
            Message::Commit { end_lsn } => {
                while let Some(table) = self.rewritten.pop_first() {
                    self.emit(Event::Rewritten(table))?;
                }
                let transaction = self.transaction.take().ok_or_else(|| malformed("a commit"))?;
                self.handle_progress(end_lsn);
                if transaction.begin.is_none() {
                    self.report_position();
                }
            }
            Message::Relation(relation) => {
                let (oid, is_selected) =
                    (relation.oid, self.scope.selection.has_table(&relation.id));
                self.tables.insert(oid, is_selected.then_some(Known { relation, layout: None }));
                self.announced = Some(oid);
            }
            Message::Change { relation, old, new, is_insert } => {
                let Some(layout) = self.layout(relation).await? else { return Ok(()) };
                if [old, new].iter().flatten().any(|tuple| tuple.len != layout.types.len()) {
                    return Err(malformed("a row"));
                }
                self.change(&layout, old, new, is_insert).await?;
            }
            Message::Truncate(relations) => {
                self.announced = None;
                for oid in relations {
                    if let Some(table) = self.known(oid)?.map(|it| it.relation.id.clone()) {
                        self.emit(Event::Truncate(table))?;
                    }
                }
            }
            Message::Other => {}
        }
        Ok(())
    }

    /// Takes the start of a change that is too long to read.
    pub(super) fn handle_oversized(&mut self, mut head: Fields) -> Result<()> {
        let (_action, oid) = (head.u8()?, head.u32()?);
        self.announced = None;
        let Some(table) = self.known(oid)?.map(|it| it.relation.id.clone()) else { return Ok(()) };
        self.emit(Event::Unreadable(table, oversized().message))
    }

    /// The events so far, if there are any.
    pub(super) fn poll_events(&mut self) -> Option<Events> {
        self.report_position();
        (!self.out.events.is_empty()).then(|| std::mem::take(&mut self.out))
    }

    fn report_position(&mut self) {
        if std::mem::take(&mut self.is_position_due) {
            self.out.events.push(Event::Reached(self.position.clone()));
        }
    }

    #[inline]
    fn emit(&mut self, event: Event) -> Result<()> {
        let transaction = self.transaction.as_mut().ok_or_else(|| malformed("a change"))?;
        if let Some(begin) = transaction.begin.take() {
            // Reported from here on, it would close this transaction.
            self.is_position_due = false;
            self.out.events.push(begin);
        }
        self.out.events.push(event);
        Ok(())
    }

    fn known(&mut self, oid: u32) -> Result<Option<&mut Known>> {
        self.tables.get_mut(&oid).map(Option::as_mut).ok_or_else(|| malformed("a table's number"))
    }

    async fn layout(&mut self, oid: u32) -> Result<Option<Arc<Layout>>> {
        let partition = self.announced.take().filter(|&announced| announced != oid);
        let Some(known) = self.known(oid)? else { return Ok(None) };
        let layout = match &known.layout {
            Some(layout) => layout.clone(),
            None => {
                let relation = known.relation.clone();
                let layout = Arc::new(Box::pin(self.lookup.layout(&relation)).await?);
                self.tables.insert(oid, Some(Known { relation, layout: Some(layout.clone()) }));
                // A description is the only sign of DDL.
                self.emit(Event::Altered)?;
                layout
            }
        };
        // The catalog cannot tell of a partition that came and went between two looks at it.
        if let Some(partition) = partition
            && Box::pin(self.lookup.has_left(partition, oid)).await?
        {
            self.rewritten.insert(layout.shape.table.clone());
        }
        Ok(Some(layout))
    }

    async fn change(
        &mut self,
        layout: &Layout,
        old: Option<Tuple<'_>>,
        new: Option<Tuple<'_>>,
        is_insert: bool,
    ) -> Result<()> {
        let old_row = old.map(|old| push_row(&mut self.out.rows, layout, old.cells()));
        let new_row = match new {
            Some(new) if new.has_unchanged => {
                Some(Box::pin(self.complete(layout, old, new)).await?)
            }
            new => new.map(|new| push_row(&mut self.out.rows, layout, new.cells())),
        };
        let change = match (old_row, new_row) {
            (_, Some(new)) if is_insert => Change::Insert { new },
            (old, Some(new)) => Change::Update { old, new },
            (Some(old), None) => Change::Delete { old },
            (None, None) => return Err(malformed("a change")),
        };
        self.emit(Event::Change(layout.shape.clone(), change))?;
        if let Some(old) = old
            && layout.is_deferrable
            && self.scope.mode == Mode::Merge
        {
            Box::pin(self.settle(layout, old, new)).await?;
        }
        Ok(())
    }

    /// Adds a new row, with its unchanged values from the old one or else from the table. If the
    /// row is no longer there they are NULL, until the change that moved it arrives.
    async fn complete(
        &mut self,
        layout: &Layout,
        old: Option<Tuple<'_>>,
        new: Tuple<'_>,
    ) -> Result<usize> {
        let mut cells: Vec<_> = new.cells().collect();
        for (cell, before) in cells.iter_mut().zip(old.into_iter().flat_map(Tuple::cells)) {
            if let (Cell::Unchanged, Cell::Text(_)) = (*cell, before) {
                *cell = before;
            }
        }
        // The user may have no right to read a column that is left out.
        for (cell, (name, _)) in cells.iter_mut().zip(&layout.shape.columns) {
            if *cell == Cell::Unchanged
                && !self.scope.selection.has_column(&layout.shape.table, name)
            {
                *cell = Cell::Null;
            }
        }
        let missing: Vec<_> = (0..cells.len()).filter(|&at| cells[at] == Cell::Unchanged).collect();
        let mut found = None;
        if !missing.is_empty() {
            found = self.look_up(layout, &cells, &missing).await?;
            let is_history = self.scope.mode == Mode::AppendOnly;
            self.out.rows.adjusted +=
                if is_history && found.is_none() { missing.len() as u64 } else { 0 };
        }
        let mut found = found.iter().flatten().map(as_cell);
        let cells = cells.into_iter().map(|cell| match cell {
            Cell::Unchanged => found.next().unwrap_or(Cell::Null),
            cell => cell,
        });
        Ok(push_row(&mut self.out.rows, layout, cells))
    }

    /// A row that leaves a deferrable key may have shared it with one that stays, so the table says
    /// what the key holds. Either answer is one change, so that a replay numbers the rest the same.
    async fn settle(
        &mut self,
        layout: &Layout,
        old: Tuple<'_>,
        new: Option<Tuple<'_>>,
    ) -> Result<()> {
        let old: Vec<_> = old.cells().collect();
        if let Some(new) = new.map(|new| new.cells().collect::<Vec<_>>())
            && layout.key.iter().all(|&(at, _)| [old[at], Cell::Unchanged].contains(&new[at]))
        {
            return Ok(());
        }
        let all: Vec<_> = (0..old.len()).collect();
        let found = self.look_up(layout, &old, &all).await?;
        let rows = &mut self.out.rows;
        let change = match found {
            Some(row) => {
                Change::Update { old: None, new: push_row(rows, layout, row.iter().map(as_cell)) }
            }
            None => Change::Delete { old: push_row(rows, layout, old.into_iter()) },
        };
        self.emit(Event::Change(layout.shape.clone(), change))
    }

    async fn look_up(
        &mut self,
        layout: &Layout,
        row: &[Cell<'_>],
        columns: &[usize],
    ) -> Result<Option<Record>> {
        let xid = self.transaction.as_ref().ok_or_else(|| malformed("a change"))?.xid;
        let error = match self.lookup.row(layout, xid, row, columns).await {
            Err(error) if error.kind == ErrorKind::Refused => error,
            outcome => return outcome,
        };
        let table = layout.shape.table.clone();
        if error.reason == reason::DENIED {
            let why = format!("a value that the log lacks cannot be read. {error}");
            self.emit(Event::Unreadable(table, why))?;
        } else {
            // Its columns are no longer those of this change.
            self.rewritten.insert(table);
        }
        Ok(None)
    }
}

#[inline]
fn push_row<'a>(rows: &mut Rows, layout: &Layout, cells: impl Iterator<Item = Cell<'a>>) -> usize {
    for (cell, &of) in cells.zip(&layout.types) {
        match cell {
            Cell::Text(text) => value::push(rows, of, text),
            Cell::Null | Cell::Unchanged => rows.push_null(),
        }
    }
    rows.end_row()
}

fn as_cell(value: &Option<String>) -> Cell<'_> {
    value.as_ref().map_or(Cell::Null, |text| Cell::Text(text.as_bytes()))
}
