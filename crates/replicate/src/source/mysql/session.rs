//! A connection with fixed settings, and what it can tell of the server's log.

use std::collections::HashMap;
use std::ops::{Deref, DerefMut};

use super::place::Place;
use super::wire::Wire;
use crate::source::{Connection, Error, Result, TableId};

/// Values come in their columns' own character sets, as in the log, so that one converter serves
/// both. The server waits a week for us to read, since a destination may be away for long.
const SETTINGS: &str = "SET NAMES utf8mb4, character_set_results = NULL, time_zone = '+00:00', \
    sql_mode = 'ALLOW_INVALID_DATES', autocommit = 1, sql_auto_is_null = 0, sql_big_selects = 1, \
    sql_select_limit = 18446744073709551615, net_write_timeout = 604800, wait_timeout = 86400, \
    lock_wait_timeout = 10";

pub(super) struct Session {
    wire: Wire,
    pub(super) is_mariadb: bool,
    /// Major, minor and patch.
    pub(super) release: [u32; 3],
    /// Whether the server ignores the case of tables' names, which its log then has in lower case.
    pub(super) folds_names: bool,
}

/// Where the log ends, and which databases it takes.
#[derive(Debug)]
pub(super) struct LogStatus {
    pub(super) end: Place,
    only: String,
    never: String,
}

impl Session {
    pub(super) async fn open(to: &Connection) -> Result<Self> {
        let mut wire = Wire::connect(to).await?;
        let is_mariadb = wire.version.contains("MariaDB");
        let mut numbers = wire.version.split(['.', '-']).map(|part| part.parse().unwrap_or(0));
        let release = std::array::from_fn(|_| numbers.next().unwrap_or(0));
        let more = match is_mariadb {
            true => "max_statement_time = 0",
            false if release >= [8, 0, 30] => {
                "max_execution_time = 0, show_gipk_in_create_table_and_information_schema = ON"
            }
            false => "max_execution_time = 0",
        };
        wire.execute(&format!("{SETTINGS}, {more}")).await?;
        let folds_names = wire.value("SELECT @@lower_case_table_names").await? != "0";
        Ok(Self { wire, is_mariadb, release, folds_names })
    }

    /// Those of the global variables that this server has.
    pub(super) async fn variables(&mut self, names: &[&str]) -> Result<HashMap<String, String>> {
        let sql = format!("SHOW GLOBAL VARIABLES WHERE Variable_name IN ('{}')", names.join("','"));
        Ok(self.query(&sql).await?.into_iter().map(|[name, value]| (name, value)).collect())
    }

    pub(super) async fn log_status(&mut self) -> Result<LogStatus> {
        let is_new = !self.is_mariadb && self.release >= [8, 2, 0];
        let sql = if is_new { "SHOW BINARY LOG STATUS" } else { "SHOW MASTER STATUS" };
        let [file, offset, only, never] = self.query(sql).await?.pop().ok_or_else(log_is_off)?;
        Ok(LogStatus { end: Place::in_file(&file, offset.parse().unwrap_or(0))?, only, never })
    }

    /// The place after everything that has been committed.
    pub(super) async fn end_of_log(&mut self, uses_gtids: bool) -> Result<Place> {
        if !uses_gtids {
            return Ok(self.log_status().await?.end);
        }
        let variable = if self.is_mariadb { "gtid_binlog_pos" } else { "gtid_executed" };
        let set = self.value(&format!("SELECT @@GLOBAL.{variable}")).await?;
        Place::after_gtids(&set, self.is_mariadb)
    }

    /// The place before everything that the log still has.
    pub(super) async fn start_of_log(&mut self, uses_gtids: bool) -> Result<Place> {
        if uses_gtids && !self.is_mariadb {
            return Place::after_gtids(&self.value("SELECT @@GLOBAL.gtid_purged").await?, false);
        }
        let file = self.value("SHOW BINARY LOGS").await?;
        self.mariadb_or_file_place(&file, 4, uses_gtids).await
    }

    /// An offset in a file, or the GTIDs before it, which only MariaDB can tell.
    pub(super) async fn mariadb_or_file_place(
        &mut self,
        file: &str,
        offset: u64,
        uses_gtids: bool,
    ) -> Result<Place> {
        if !uses_gtids {
            return Place::in_file(file, offset);
        }
        let sql = format!("SELECT IFNULL(BINLOG_GTID_POS({}, {offset}), '?')", literal(file));
        match self.value(&sql).await?.as_str() {
            "?" => Err(Error::unavailable(format!("{file} was purged while it was being read"))),
            set => Place::after_gtids(set, true),
        }
    }
}

impl LogStatus {
    pub(super) fn has_database(&self, name: &str) -> bool {
        let is_in = |list: &str| list.split(',').any(|listed| listed == name);
        if self.only.is_empty() { !is_in(&self.never) } else { is_in(&self.only) }
    }
}

impl Deref for Session {
    type Target = Wire;

    fn deref(&self) -> &Wire {
        &self.wire
    }
}

impl DerefMut for Session {
    fn deref_mut(&mut self) -> &mut Wire {
        &mut self.wire
    }
}

pub(super) fn quote(name: &str) -> String {
    format!("`{}`", name.replace('`', "``"))
}

pub(super) fn quote_table(table: &TableId) -> String {
    format!("{}.{}", quote(&table.schema), quote(&table.name))
}

/// Text as a constant. In hexadecimal, no setting can change where it ends.
pub(super) fn literal(text: &str) -> String {
    format!("_utf8mb4 x'{}'", hex::encode(text.as_bytes()))
}

fn log_is_off() -> Error {
    let message = "the server writes no binary log; put log_bin in my.cnf and restart it";
    Error::refused("BINLOG_OFF", message)
}
