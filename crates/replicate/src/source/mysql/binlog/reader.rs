//! Gathers events into committed transactions, and keeps the place between them.
//!
//! A transaction's end may yet take its rows back, so they are held until then.

use std::collections::HashMap;
use std::time::Duration;

use super::events::{Opening, Query};
use super::kind;
use super::spool::Spool;
use super::statement::{Context, Effect, Statement};
use super::stream::{RawEvent, Stream};
use super::table_map::table_of;
use crate::source::mysql::Mysql;
use crate::source::mysql::cursor::{Cursor, invalid};
use crate::source::mysql::gtid::Gtid;
use crate::source::mysql::place::{Place, Token};
use crate::source::mysql::session::Session;
use crate::source::{Error, Result};

const MAX_PREPARED: usize = 4096;
const PREPARED_MEMORY_BYTES: usize = 16 << 10;
const MAX_SAVEPOINTS: usize = 1 << 20;

pub(in crate::source::mysql) struct Reader<'a> {
    source: &'a Mysql,
    stream: Stream,
    pub(super) is_mariadb: bool,
    pub(super) folds_names: bool,
    /// After the last transaction that was read.
    read: Place,
    /// After the last that was given out, which is further on while XA transactions are reread.
    given: Place,
    open: Option<Group>,
    /// XA transactions that await their outcome, oldest first, with the place before each.
    prepared: Vec<(Place, Group)>,
}

/// What one event led to.
pub(in crate::source::mysql) enum Step {
    Nothing,
    /// The log has no more for now.
    Idle,
    /// The place has moved, past nothing of interest.
    Moved,
    Committed(Transaction),
    /// Changes are missing here. Reading may go on, to find a place after them.
    Gap(Error),
}

#[derive(Debug, Default)]
pub(in crate::source::mysql) struct Transaction {
    pub(super) time_ms: i64,
    pub(super) effects: Vec<Effect>,
    /// The table maps and row events of selected tables.
    pub(super) rows: Spool,
}

/// A transaction whose end has not come.
#[derive(Debug, Default)]
struct Group {
    work: Transaction,
    gtid: Option<Gtid>,
    /// If not, its first statement is all of it.
    has_begun: bool,
    /// Whether each table that it has mapped is selected.
    tables: HashMap<u64, bool>,
    savepoints: HashMap<String, u64>,
    xa_id: String,
}

impl<'a> Reader<'a> {
    pub(in crate::source::mysql) async fn open(
        source: &'a Mysql,
        from: &Token,
        server_id: u32,
    ) -> Result<Self> {
        let mut session = Session::open(&source.connection).await?;
        let (is_mariadb, folds_names) = (session.is_mariadb, session.folds_names);
        check_history(&mut session, &from.at, source.options.uses_gtids).await?;
        let (mut read, mut given) =
            (from.reread.as_ref().unwrap_or(&from.at).clone(), from.at.clone());
        let stream = Stream::open(session, &read, server_id).await?;
        if let Place::File(file) = &mut read {
            if file.birth.is_some_and(|birth| stream.end.birth != Some(birth)) {
                let message = format!(
                    "{} is not the file that the stream was reading: the log was reset, or this is \
                     another server. Only GTIDs survive a failover",
                    file.name
                );
                return Err(Error::position_lost("BINLOG_REPLACED", message));
            }
            file.birth = stream.end.birth;
        }
        if from.reread.is_none() {
            given = read.clone();
        }
        let (open, prepared) = (None, Vec::new());
        Ok(Self { source, stream, is_mariadb, folds_names, read, given, open, prepared })
    }

    pub(in crate::source::mysql) fn order(&self) -> u64 {
        self.given.order()
    }

    pub(in crate::source::mysql) fn token(&self) -> Token {
        let behind = Some(&self.read).filter(|read| read.order() < self.order());
        let reread = self.prepared.first().map(|(before, _)| before).or(behind);
        Token { at: self.given.clone(), reread: reread.cloned() }
    }

    pub(super) fn has_more(&self) -> bool {
        self.stream.has_more()
    }

    /// Reads one event.
    pub(in crate::source::mysql) async fn next(&mut self) -> Result<Step> {
        let event = self.stream.next().await?;
        match event.kind {
            kind::HEARTBEAT | kind::HEARTBEAT_V2 => Ok(Step::Idle),
            kind::ROTATE | kind::PAYLOAD => Ok(Step::Nothing),
            kind::FORMAT => {
                // A transaction that a crash cut short ends with its file, and was rolled back.
                self.open = None;
                Ok(self.pass_by())
            }
            kind::GTID | kind::ANONYMOUS_GTID | kind::TAGGED_GTID | kind::MARIADB_GTID => {
                self.begin(&event)
            }
            kind::QUERY | kind::COMPRESSED_QUERY => self.statement(&event).await,
            kind::TABLE_MAP => {
                let (id, table) = table_of(&mut Cursor(&event.body), self.folds_names)?;
                let is_selected = self.source.selects(&table);
                self.group()?.tables.insert(id, is_selected);
                self.hold(&event, is_selected)
            }
            kind if kind::has_rows(kind) => {
                let id = Cursor(&event.body).le(6)?;
                match self.group()?.tables.get(&id) {
                    Some(&is_selected) => self.hold(&event, is_selected),
                    // The ids of an event that only marks a statement's end.
                    None if id == 0xff_ffff || id as u32 == u32::MAX => Ok(Step::Nothing),
                    None => Err(invalid("rows come without their table's description").into()),
                }
            }
            kind::XID => self.commit(&event),
            kind::XA_PREPARE if event.body.first() == Some(&0) => self.prepare(),
            kind::XA_PREPARE => self.commit(&event),
            kind::LOAD_QUERY => Ok(self.statement_format()),
            kind::INCIDENT if self.is_old_incident().await? => Ok(Step::Nothing),
            kind::INCIDENT => {
                let gap = self.gap("BINLOG_INCIDENT", "the server noted that changes are missing");
                match &self.open {
                    Some(group) if group.has_begun => {}
                    Some(_) => _ = self.commit(&event)?,
                    None => _ = self.pass_by(),
                }
                Ok(gap)
            }
            kind if kind::is_of_no_interest(kind) || event.is_ignorable() => Ok(self.pass_by()),
            kind => {
                let what = format!("an event has the unknown type {kind}; upgrade rowonce");
                let gap = self.gap("BINLOG_UNREADABLE", &what);
                self.pass_by();
                Ok(gap)
            }
        }
    }

    fn begin(&mut self, event: &RawEvent) -> Result<Step> {
        let Opening { gtid, begins, time_ms } = Opening::parse(event)?;
        let is_new = !self.read.is_after(gtid.as_ref(), &self.stream.end);
        let work = Transaction { time_ms, ..Transaction::default() };
        self.open = Some(Group { work, gtid, has_begun: begins, ..Group::default() });
        if is_new || matches!(self.read, Place::File(_)) {
            return Ok(Step::Nothing);
        }
        let fix = if self.is_mariadb { "gtid_strict_mode" } else { "gtid_mode" };
        let message = format!(
            "a transaction after {} has no GTID, or one out of order; keep {fix} ON",
            self.read
        );
        Ok(Step::Gap(Error::position_lost("GTID_OUT_OF_ORDER", message)))
    }

    async fn statement(&mut self, event: &RawEvent) -> Result<Step> {
        let query = Query::parse(event)?;
        let sql = match query.collation.filter(|_| !query.sql.is_ascii()) {
            Some(collation) => self.source.charset(collation).await?.to_text(&query.sql).into(),
            None => String::from_utf8_lossy(&query.sql),
        };
        let (database, folds_names) = (&String::from_utf8_lossy(query.database), self.folds_names);
        let context = Context { database, sql_mode: query.sql_mode, folds_names };
        // A position that was given by hand may lie just after a GTID.
        let group = self.open.get_or_insert_default();
        match Statement::parse(&sql, context) {
            Statement::Begin => {
                group.has_begun = true;
                return Ok(Step::Nothing);
            }
            Statement::Commit => group.has_begun = false,
            Statement::Rollback => (group.work, group.has_begun) = Default::default(),
            Statement::Savepoint(name) => {
                if group.savepoints.len() < MAX_SAVEPOINTS || group.savepoints.contains_key(&name) {
                    group.savepoints.insert(name, group.work.rows.len());
                }
            }
            Statement::RollbackTo(name) => match group.savepoints.get(&name) {
                Some(&len) => group.work.rows.truncate(len),
                None => group.work.effects.push(Effect::Unknown),
            },
            Statement::XaEnd(id) => group.xa_id = id,
            Statement::XaCommit(id) => {
                group.has_begun = false;
                match take_prepared(&mut self.prepared, &id) {
                    Some(work) => group.work.rows = work.rows,
                    // It was prepared before the stream began.
                    None => group.work.effects.push(Effect::Unknown),
                }
            }
            Statement::XaRollback(id) => {
                group.has_begun = false;
                take_prepared(&mut self.prepared, &id);
            }
            Statement::Dml => return Ok(self.statement_format()),
            Statement::Other(effects) => {
                group.work.effects.extend(effects.into_iter().map(|effect| match effect {
                    Effect::Truncated(table) if query.has_failed => Effect::Rewritten(table),
                    effect => effect,
                }));
            }
        }
        if group.has_begun { Ok(Step::Nothing) } else { self.commit(event) }
    }

    fn hold(&mut self, event: &RawEvent, is_selected: bool) -> Result<Step> {
        if is_selected {
            self.group()?.work.rows.push(event.kind, &event.body)?;
        }
        Ok(Step::Nothing)
    }

    fn commit(&mut self, event: &RawEvent) -> Result<Step> {
        let Group { mut work, gtid, .. } = self.open.take().ok_or_else(outside)?;
        if !self.pass(gtid.as_ref()) {
            return Ok(Step::Nothing);
        }
        if work.time_ms == 0 {
            work.time_ms = i64::from(event.seconds) * 1000;
        }
        let is_empty = work.rows.len() == 0 && work.effects.is_empty();
        Ok(if is_empty { Step::Moved } else { Step::Committed(work) })
    }

    fn prepare(&mut self) -> Result<Step> {
        let mut group = self.open.take().ok_or_else(outside)?;
        if self.prepared.len() == MAX_PREPARED {
            let what = format!("more than {MAX_PREPARED} XA transactions are prepared at once");
            return Err(invalid(what).into());
        }
        group.work.rows.keep_at_most(PREPARED_MEMORY_BYTES)?;
        let (before, gtid) = (self.read.clone(), group.gtid.take());
        self.prepared.push((before, group));
        Ok(if self.pass(gtid.as_ref()) { Step::Moved } else { Step::Nothing })
    }

    /// Moves past an event that changes nothing, unless it is within a transaction.
    fn pass_by(&mut self) -> Step {
        if self.open.is_none() && self.pass(None) { Step::Moved } else { Step::Nothing }
    }

    /// Moves past the last event, and says whether that is news.
    fn pass(&mut self, gtid: Option<&Gtid>) -> bool {
        self.read.pass(gtid, &self.stream.end);
        self.given.pass(gtid, &self.stream.end)
    }

    fn group(&mut self) -> Result<&mut Group> {
        self.open.as_mut().ok_or_else(outside)
    }

    fn statement_format(&self) -> Step {
        let what = "a change was logged as a statement, without its rows; keep binlog_format = ROW \
                    in every session";
        self.gap("BINLOG_STATEMENT_FORMAT", what)
    }

    /// MariaDB's incidents have no GTID, so it sends those too that lie before the place asked for.
    async fn is_old_incident(&mut self) -> Result<bool> {
        if self.open.is_some() || !matches!(self.given, Place::Mariadb(_)) {
            return Ok(false);
        }
        let (mut session, end) = (self.source.session().await?, self.stream.end.clone());
        let before = session.mariadb_or_file_place(&end.name, end.offset, true).await?;
        self.source.keep(session);
        Ok(self.given.has_all(&before) && self.order() > before.order())
    }

    /// A gap that is only being reread has been dealt with.
    fn gap(&self, reason: &'static str, what: &str) -> Step {
        let is_old = match (&self.given, self.open.as_ref().and_then(|group| group.gtid.as_ref())) {
            (Place::Mysql(_) | Place::Mariadb(_), None) => self.read.order() < self.order(),
            (given, gtid) => given.is_after(gtid, &self.stream.end),
        };
        if is_old {
            return Step::Nothing;
        }
        let message = format!("in the binary log after {}, {what}", self.given);
        Step::Gap(Error::position_lost(reason, message))
    }
}

/// A server that lacks some of our GTIDs would not always say so, and would give others their ids.
async fn check_history(session: &mut Session, at: &Place, uses_gtids: bool) -> Result<()> {
    if matches!(at, Place::File(_)) == uses_gtids {
        let message = "the stream has changed between file positions and GTIDs";
        return Err(Error::position_lost("POSITION_INVALID", message));
    }
    // A transaction is in the log a moment before it counts as executed.
    for _ in 0..20 {
        if !uses_gtids || session.end_of_log(true).await?.has_all(at) {
            return Ok(());
        }
        tokio::time::sleep(Duration::from_millis(100)).await;
    }
    let message = format!(
        "the stream has read up to {at}, but the server has only {}: its log was reset, or it took \
         over without all transactions",
        session.end_of_log(true).await?
    );
    Err(Error::position_lost("BINLOG_REPLACED", message))
}

fn take_prepared(prepared: &mut Vec<(Place, Group)>, id: &str) -> Option<Transaction> {
    let index = prepared.iter().position(|(_, group)| group.xa_id == id)?;
    Some(prepared.remove(index).1.work)
}

fn outside() -> Error {
    invalid("the position lies within a transaction").into()
}
