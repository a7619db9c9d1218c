//! Follows the log with LogMiner, one window of SCNs after another.

use std::time::{Duration, Instant};
use std::{mem, thread};

use tokio::sync::mpsc;

use super::buffer::{Buffer, Transaction, Xid};
use super::catalog::{self, Facts};
use super::decode::Decoder;
use super::logs::Logs;
use super::position::Place;
use super::session::unexpected;
use super::spool::{Action, Record};
use super::{Cells, Database, Query, Session, cancelled};
use crate::source::spool::disk_failed;
use crate::source::{Error, ErrorKind, Event, Events, Position, Result, TableId};

const MAX_STATEMENT_BYTES: usize = 64 << 20;
const REPORT_EVERY: Duration = Duration::from_secs(1);

/// An empty transaction. A window ends before the last redo, so that needs some to follow it.
const HEARTBEAT: &str = "DECLARE id VARCHAR2(200); BEGIN \
    id := SYS.DBMS_TRANSACTION.LOCAL_TRANSACTION_ID(TRUE); COMMIT WRITE IMMEDIATE WAIT; END;";

/// TIMESTAMP is by the clock of the server's system, so that clock's offset is taken off.
const CONTENTS: &str = "SELECT scn, operation_code, RAWTOHEX(xid), thread#, \
    ROUND((timestamp - DATE '1970-01-01' - (CAST(SYSTIMESTAMP AS DATE) \
      - CAST(SYS_EXTRACT_UTC(SYSTIMESTAMP) AS DATE))) * 86400), \
    seg_owner, table_name, row_id, rollback, csf, status, info, sql_redo FROM v$logmnr_contents";

/// Values of `OPERATION_CODE`. The writes to a large object (10, 11, 29) each follow a `LOCATE`.
mod code {
    pub(super) const INSERT: u32 = 1;
    pub(super) const DELETE: u32 = 2;
    pub(super) const UPDATE: u32 = 3;
    pub(super) const DDL: u32 = 5;
    pub(super) const START: u32 = 6;
    pub(super) const COMMIT: u32 = 7;
    pub(super) const LOCATE: u32 = 9;
    pub(super) const MISSING_SCN: u32 = 34;
    pub(super) const ROLLBACK: u32 = 36;
    pub(super) const UNSUPPORTED: u32 = 255;
}

struct Miner<'a> {
    database: &'a Database,
    facts: &'a Facts,
    buffer: Buffer,
    decoder: Decoder<'a>,
    /// Commits up to this SCN were fed before, or are not wanted.
    fed: u64,
    /// The SCN of the rows that are being read.
    scn: u64,
    /// The commits at that SCN, each with its thread and time.
    commits: Vec<(u32, i64, Transaction)>,
    /// A statement whose next piece is awaited.
    partial: Option<(Xid, Record)>,
    reported_at: Instant,
}

pub(super) fn follow(
    database: &Database,
    from: &Position,
    out: &mpsc::Sender<Events>,
) -> Result<()> {
    let facts = &database.with_session(Facts::read)?;
    let Place { order, restart: mut after } = Place::read(from, facts)?;
    if !facts.logs_minimally {
        let message = "the log cannot be mined; run ALTER DATABASE ADD SUPPLEMENTAL LOG DATA;";
        return Err(Error::refused("ORACLE_SUPPLEMENTAL_LOGGING_OFF", message));
    }
    let session = &mut *database.mining_session(facts)?;
    let mut miner = Miner {
        database,
        facts,
        buffer: Buffer::new(database.tuning.memory_bytes),
        decoder: Decoder::new(database, out),
        fed: order,
        scn: after,
        commits: Vec::new(),
        partial: None,
        reported_at: Instant::now(),
    };
    loop {
        // The views are not read consistently, so one look in the middle of a switch proves no gap.
        let (to, is_last) = match open_window(session, after) {
            Err(error) if error.kind == ErrorKind::PositionLost => open_window(session, after)?,
            window => window?,
        };
        if to > after {
            session.query(&contents(database, facts, after, to), &mut |row| {
                if out.is_closed() { Err(cancelled()) } else { miner.handle_row(&row) }
            })?;
            Logs::close(session)?;
            miner.abandon_partial()?;
            after = to;
        }
        miner.reach(after, true)?;
        miner.decoder.forget_unfit_tables();
        if is_last {
            session.execute(&Query::new(HEARTBEAT))?;
            thread::sleep(database.tuning.poll);
        }
    }
}

/// Gives its end, and whether that is the log's. Nothing is opened if it is not after `after`.
fn open_window(session: &mut dyn Session, after: u64) -> Result<(u64, bool)> {
    let logs = Logs::list(session, after)?;
    let to = logs.window_end(after);
    if to > after {
        logs.open(session, after, to)?;
    }
    Ok((to, to == logs.written))
}

pub(super) fn contents(database: &Database, facts: &Facts, after: u64, to: u64) -> Query {
    use code::*;
    let mut query = Query::new("");
    let (after, to) = (query.bind(after), query.bind(to));
    let container = facts.container.as_ref();
    let container = container.map(|name| format!("src_con_name = {} AND ", query.bind(name)));
    let owners = catalog::owner_condition("seg_owner", &database.scope.selection, &mut query);
    query.sql = format!(
        "{CONTENTS} WHERE scn > TO_NUMBER({after}) AND scn <= TO_NUMBER({to}) \
         AND (operation_code = {MISSING_SCN} OR {}(operation_code IN ({START}, {COMMIT}, {ROLLBACK}) \
         OR seg_owner NOT IN ('SYS', 'SYSTEM') AND (operation_code = {DDL} \
         OR operation_code IN ({INSERT}, {DELETE}, {UPDATE}, {LOCATE}, {UNSUPPORTED}){owners})))",
        container.unwrap_or_default(),
    );
    query
}

impl Miner<'_> {
    fn handle_row(&mut self, row: &Cells) -> Result<()> {
        let (scn, operation) = (row.number::<u64>(0)?, row.number::<u32>(1)?);
        if operation == code::MISSING_SCN {
            let message = format!("LogMiner lacks redo near SCN {scn}; restore that archive");
            return Err(Error::position_lost("ORACLE_LOG_MISSING", message));
        }
        let xid = u64::from_str_radix(row.text(2)?, 16);
        let xid = Xid(xid.map_err(|_| unexpected("a transaction's id that cannot be read"))?);
        let has_pieces = !matches!(operation, code::START | code::COMMIT | code::ROLLBACK);
        if let Some((_, record)) = self.partial.take_if(|it| has_pieces && it.0 == xid) {
            return self.handle_piece(xid, record, row);
        }
        self.abandon_partial()?;
        if scn > self.scn {
            self.reach(scn - 1, false)?;
            self.scn = scn;
        }
        let ended = match operation {
            code::START => self.buffer.begin(xid, scn),
            // A commit that comes late cannot be fed at its own order any more.
            code::COMMIT => self
                .buffer
                .end(xid)
                .map(|it| Transaction { is_whole: it.is_whole && scn == self.scn, ..it }),
            code::ROLLBACK => self.buffer.end(xid).and(None),
            _ => return self.handle_piece(xid, record(operation, row)?, row),
        };
        if let Some(transaction) = ended
            && self.scn > self.fed
            && (transaction.spool.len() > 0 || !transaction.in_doubt.is_empty())
        {
            let time_ms = row.number::<i64>(4)?.saturating_mul(1000);
            self.commits.push((row.number(3)?, time_ms, transaction));
        }
        Ok(())
    }

    /// Adds a row's SQL to its statement, and buffers that once it is whole.
    fn handle_piece(&mut self, xid: Xid, mut record: Record, row: &Cells) -> Result<()> {
        if record.action != Action::Unreadable {
            record.sql += row.text(12)?;
        }
        if record.sql.len() > MAX_STATEMENT_BYTES {
            record = unreadable(record, "a statement is longer than 64 MiB");
        }
        if row.number::<u8>(9)? == 1 {
            self.partial = Some((xid, record));
            return Ok(());
        }
        // DDL may touch a selected table while it is filed under another.
        if record.action != Action::Ddl && !self.database.scope.selection.has_table(&record.table) {
            return Ok(());
        }
        let is_undo = row.number::<u8>(8)? == 1;
        let outcome = match record.action {
            Action::Insert | Action::Update | Action::Delete if is_undo => {
                self.buffer.undo(xid, self.scn, &record)
            }
            _ => self.buffer.push(xid, self.scn, &record),
        };
        outcome.map_err(disk_failed)
    }

    /// A statement's pieces follow each other at one SCN, so one that is cut off stays so.
    fn abandon_partial(&mut self) -> Result<()> {
        let Some((xid, record)) = self.partial.take() else { return Ok(()) };
        let record = unreadable(record, "a piece of a long statement is missing");
        self.buffer.push(xid, self.scn, &record).map_err(disk_failed)
    }

    /// All rows up to and including this SCN have been handled.
    fn reach(&mut self, scn: u64, is_window_end: bool) -> Result<()> {
        // Threads have no order among themselves, so they are given one that a replay repeats.
        let mut commits = mem::take(&mut self.commits);
        commits.sort_by_key(|commit| commit.0);
        let has_commits = !commits.is_empty();
        if let Some(&(_, time_ms, _)) = commits.first() {
            self.decoder.push(Event::Begin { order: self.scn, time_ms });
            for (_, _, transaction) in commits {
                self.decoder.transaction(transaction, self.scn)?;
            }
        }
        let is_due = is_window_end || self.reported_at.elapsed() >= REPORT_EVERY;
        if is_due || has_commits {
            let restart =
                self.buffer.oldest().map_or(scn, |first| scn.min(first.saturating_sub(1)));
            let place = Place { order: scn.max(self.fed), restart };
            self.decoder.push(Event::Reached(place.position(self.facts)));
        }
        if is_due {
            self.reported_at = Instant::now();
        }
        self.decoder.flush(is_due)
    }
}

/// A statement's record, as yet without its SQL.
fn record(operation: u32, row: &Cells) -> Result<Record> {
    let (status, info) = (row.optional::<u32>(10)?, row.text(11)?);
    let action = match operation {
        code::DDL => Action::Ddl,
        code::LOCATE => Action::Locate,
        // Without an explanation, that status only says that the SQL could not be run.
        code::INSERT..=code::UPDATE if status == Some(2) && !info.is_empty() => Action::Mismatched,
        code::INSERT => Action::Insert,
        code::UPDATE => Action::Update,
        code::DELETE => Action::Delete,
        _ => Action::Unreadable,
    };
    let (table, row_id) = (TableId::new(row.text(5)?, row.text(6)?), row.text(7)?.into());
    let sql = match action {
        Action::Unreadable => format!("LogMiner does not support it (code {operation}: {info})"),
        _ => String::new(),
    };
    Ok(Record { action, table, row_id, sql })
}

fn unreadable(record: Record, why: &str) -> Record {
    Record { action: Action::Unreadable, sql: why.into(), ..record }
}
