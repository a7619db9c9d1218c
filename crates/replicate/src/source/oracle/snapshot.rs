//! Copies a table as of an SCN, in chunks by its key.

use std::mem;
use std::sync::Arc;

use rowonce_transport::async_trait;
use serde::{Deserialize, Serialize};
use tokio::sync::mpsc;

use super::catalog::{self, Facts, Layout};
use super::select::{self, Select};
use super::{Cells, Database, Session, cancelled, relay};
use crate::source::{Copy, Error, Piece, Result, Rows, Snapshot, Table, TableId};

const VERSION: &str = "1:";

/// It holds nothing open: the server rebuilds old rows for as long as it has their undo.
pub(super) struct Flashback {
    database: Arc<Database>,
    layout: Layout,
    scn: u64,
}

/// How far a copy has come.
#[derive(Deserialize, Serialize)]
struct Resume {
    /// The names and types of the key, without which `after` means nothing.
    key: Vec<String>,
    after: Vec<String>,
}

pub(super) fn open(
    database: &Arc<Database>,
    session: &mut dyn Session,
    table: &TableId,
) -> Result<Flashback> {
    // If DDL follows, the server refuses the query (ORA-01466) and a new snapshot is opened.
    let scn = Facts::read(session)?.scn;
    let layout = catalog::layouts(database, session, Some(table))?.pop().ok_or_else(|| {
        Error::refused("TABLE_MISSING", format!("{table} is not a selected table of the source"))
    })?;
    Ok(Flashback { database: database.clone(), layout, scn })
}

#[async_trait]
impl Snapshot for Flashback {
    fn order(&self) -> u64 {
        self.scn
    }

    fn table(&self) -> &Table {
        &self.layout.table
    }

    async fn copy(self: Box<Self>, copy: Copy, out: mpsc::Sender<Piece>) -> Result<()> {
        relay(out, move |out| self.database.with_session(|session| self.read(session, &copy, out)))
            .await
    }
}

impl Flashback {
    /// Forgets what is amiss only with the table's log.
    pub(super) fn for_reading(mut self) -> Self {
        self.layout.table.problem = None;
        self.layout.table.warnings.retain(|warning| warning == catalog::HIDES_ROWS);
        self
    }

    fn read(
        &self,
        session: &mut dyn Session,
        copy: &Copy,
        out: &mpsc::Sender<Piece>,
    ) -> Result<()> {
        let layout = &self.layout;
        let send = |piece| out.blocking_send(piece).map_err(|_| cancelled());
        let wanted: Vec<_> = copy.columns.iter().map(|it| self.index(it)).collect::<Result<_>>()?;
        let selected = [&wanted[..], &layout.key].concat();
        let chunk_rows = self.database.scope.chunk_rows.max(1);
        let mut after = self.resumed(copy.resume.as_deref())?;
        loop {
            let mut select = Select::new(layout, &selected, self.scn);
            if let Some(filter) = &copy.filter {
                select.filter(filter);
            }
            if let Some(key) = &after {
                select.after(key);
            }
            let query = if layout.key.is_empty() { select.all() } else { select.first(chunk_rows) };
            let (mut rows, mut count, mut last) = (Rows::default(), 0, Cells(Vec::new()));
            session.query(&query, &mut |cells| {
                select::push_row(layout, &wanted, &cells, &mut rows)?;
                (count, last) = (count + 1, cells);
                let is_full = rows.is_full_piece();
                if is_full { send(Piece::Rows(mem::take(&mut rows))) } else { Ok(()) }
            })?;
            if !rows.is_empty() {
                send(Piece::Rows(rows))?;
            }
            if layout.key.is_empty() || count < chunk_rows {
                return Ok(());
            }
            let key = (wanted.len()..selected.len()).map(|cell| last.text(cell).map(String::from));
            let resume = Resume { key: self.key(), after: key.collect::<Result<_>>()? };
            let json = serde_json::to_string(&resume).expect("it has only strings");
            send(Piece::Resume(format!("{VERSION}{json}")))?;
            after = Some(resume.after);
        }
    }

    fn index(&self, name: &str) -> Result<usize> {
        self.layout.indexes.get(name).copied().flatten().ok_or_else(|| {
            let message = format!("{} has no column {name}", self.layout.table.id);
            Error::refused("COLUMN_MISSING", message)
        })
    }

    fn key(&self) -> Vec<String> {
        let columns = self.layout.key.iter().map(|&index| &self.layout.table.columns[index]);
        columns.map(|column| format!("{} {}", column.name, column.source_type)).collect()
    }

    /// The last key that was copied. Under another key the copy begins again.
    fn resumed(&self, token: Option<&str>) -> Result<Option<Vec<String>>> {
        let Some(token) = token else { return Ok(None) };
        let resume = token.strip_prefix(VERSION).and_then(|json| serde_json::from_str(json).ok());
        let Resume { key, after } = resume.ok_or_else(|| {
            let message = "another version saved this backfill's progress; start it again";
            Error::refused("RESUME_UNREADABLE", message)
        })?;
        Ok((!key.is_empty() && key == self.key() && key.len() == after.len()).then_some(after))
    }
}
