//! Which redo logs there are, and which of them a window of SCNs needs.

use std::collections::BTreeMap;

use super::session::{FILE_UNREADABLE, unexpected};
use super::{Query, Session};
use crate::source::{Error, Result};

/// For each thread. It bounds what LogMiner holds open, not what we hold.
const LOGS_PER_WINDOW: usize = 4;

const THREADS: &str = "SELECT thread#, status, enable_change#, last_redo_change# FROM v$thread";
const ONLINE: &str = "SELECT l.thread#, l.sequence#, l.first_change#, l.next_change#, \
    MIN(f.member) FROM v$log l JOIN v$logfile f ON f.group# = l.group# \
    WHERE l.status IN ('CURRENT', 'ACTIVE', 'INACTIVE') AND f.status IS NULL \
    GROUP BY l.thread#, l.sequence#, l.first_change#, l.next_change#";
const ARCHIVED: &str = "SELECT a.thread#, a.sequence#, a.first_change#, a.next_change#, \
    MIN(a.name) FROM v$archived_log a JOIN v$database d \
    ON d.resetlogs_change# = a.resetlogs_change# AND d.resetlogs_time = a.resetlogs_time \
    WHERE a.status = 'A' AND a.standby_dest = 'NO' AND a.name IS NOT NULL \
    AND a.next_change# > TO_NUMBER(:1) \
    GROUP BY a.thread#, a.sequence#, a.first_change#, a.next_change#";

/// The logs at one moment.
#[derive(Debug)]
pub(super) struct Logs {
    threads: Vec<Thread>,
    /// By thread and sequence.
    files: BTreeMap<(u32, u64), File>,
    /// Every thread has written all its redo up to and including this SCN.
    pub written: u64,
}

/// The redo of one instance. RAC has several.
#[derive(Debug)]
struct Thread {
    number: u32,
    is_open: bool,
    enabled: u64,
    last_redo: u64,
}

#[derive(Debug)]
struct File {
    first: u64,
    next: u64,
    name: String,
    is_archived: bool,
}

impl Logs {
    /// Those that may have redo after this SCN.
    pub(super) fn list(session: &mut dyn Session, after: u64) -> Result<Self> {
        // Threads, online logs, archives: in this order a log switch cannot hide a log.
        let mut threads = Vec::new();
        for row in Query::new(THREADS).rows(session)? {
            threads.push(Thread {
                number: row.number(0)?,
                is_open: row.text(1)? == "OPEN",
                enabled: row.optional(2)?.unwrap_or(0),
                last_redo: row.optional(3)?.unwrap_or(0),
            });
        }
        let mut archived = Query::new(ARCHIVED);
        archived.bind(after);
        let mut files = BTreeMap::new();
        // An archive replaces its online log, which could be overwritten while it is read.
        for (query, is_archived) in [(Query::new(ONLINE), false), (archived, true)] {
            for row in query.rows(session)? {
                let (first, next) = (row.number(2)?, row.optional(3)?.unwrap_or(u64::MAX));
                let file = File { first, next, name: row.text(4)?.into(), is_archived };
                files.insert((row.number(0)?, row.number(1)?), file);
            }
        }
        // More redo may yet come with the very SCN that was written last.
        let open = threads.iter().filter(|thread| thread.is_open);
        let written = open.map(|thread| thread.last_redo.saturating_sub(1)).min();
        Ok(Self { written: written.ok_or_else(|| unexpected("no open thread"))?, threads, files })
    }

    /// The end of the next window. It is not after `after` if there is nothing to read.
    pub(super) fn window_end(&self, after: u64) -> u64 {
        let ends = self.files.values().map(|file| file.next.saturating_sub(1));
        let mut ends: Vec<_> = ends.filter(|&end| end > after).collect();
        ends.sort_unstable();
        let end = ends.get(LOGS_PER_WINDOW * self.threads.len() - 1);
        end.map_or(self.written, |&end| end.min(self.written))
    }

    /// Whether all redo after this SCN is there.
    pub(super) fn reach_back_to(&self, after: u64) -> bool {
        self.files(after, self.written.max(after.saturating_add(1))).is_ok()
    }

    /// The least SCN after which nothing is missing.
    pub(super) fn floor(&self) -> Result<u64> {
        let mut starts: Vec<_> = self.files.values().map(|it| it.first.saturating_sub(1)).collect();
        starts.sort_unstable();
        let first = starts.partition_point(|&after| !self.reach_back_to(after));
        let missing = || Error::unavailable("the current redo log of a thread is not available");
        starts.get(first).copied().ok_or_else(missing)
    }

    /// Has LogMiner read the SCNs after `after`, up to and including `to`.
    pub(super) fn open(&self, session: &mut dyn Session, after: u64, to: u64) -> Result<()> {
        for (index, file) in self.files(after, to)?.into_iter().enumerate() {
            let mut add = Query::new("");
            let (name, option) = (add.bind(&file.name), if index == 0 { "NEW" } else { "ADDFILE" });
            add.sql = format!(
                "BEGIN SYS.DBMS_LOGMNR.ADD_LOGFILE({name}, SYS.DBMS_LOGMNR.{option}); END;"
            );
            session.execute(&add).map_err(|error| {
                let is_gone = file.is_archived && error.reason == FILE_UNREADABLE;
                if is_gone {
                    missing(format!("{} cannot be opened: {error}", file.name))
                } else {
                    error
                }
            })?;
        }
        let mut start = Query::new("");
        start.sql = format!(
            "BEGIN SYS.DBMS_LOGMNR.START_LOGMNR(STARTSCN => TO_NUMBER({}), ENDSCN => TO_NUMBER({}), \
             OPTIONS => SYS.DBMS_LOGMNR.DICT_FROM_ONLINE_CATALOG \
             + SYS.DBMS_LOGMNR.NO_ROWID_IN_STMT); END;",
            start.bind(after + 1),
            start.bind(to),
        );
        session.execute(&start)
    }

    pub(super) fn close(session: &mut dyn Session) -> Result<()> {
        session.execute(&Query::new("BEGIN SYS.DBMS_LOGMNR.END_LOGMNR; END;"))
    }

    /// Every thread's logs for a window, with none left out.
    fn files(&self, after: u64, to: u64) -> Result<Vec<&File>> {
        let mut files = Vec::new();
        for &Thread { number, is_open, enabled, last_redo } in &self.threads {
            let from = enabled.max(after.saturating_add(1));
            let until = if is_open { to } else { to.min(last_redo) };
            let all = self.files.range((number, 0)..=(number, u64::MAX));
            // The first SCN that is not yet covered, and the log that must come next.
            let (mut reached, mut expected) = (from, None);
            for (&(_, sequence), file) in all.filter(|(_, it)| it.next > after && it.first <= to) {
                let follows = match expected {
                    Some(expected) => sequence == expected,
                    None => file.first <= from,
                };
                if !follows {
                    break;
                }
                (reached, expected) = (file.next.max(from), Some(sequence + 1));
                files.push(file);
            }
            if reached <= until {
                let log = expected.map_or("the log".into(), |sequence| format!("log {sequence}"));
                return Err(missing(format!(
                    "{log} of thread {number}, with SCN {reached}, is gone"
                )));
            }
        }
        Ok(files)
    }
}

fn missing(what: String) -> Error {
    let message = format!("{what}; restore that archive with RMAN, and keep archives for longer");
    Error::position_lost("ORACLE_LOG_MISSING", message)
}
