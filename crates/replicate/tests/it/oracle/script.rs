//! A database's catalog, rows and redo, as a test writes them.

use std::collections::BTreeMap;

pub(super) const INSERT: u32 = 1;
pub(super) const DELETE: u32 = 2;
pub(super) const UPDATE: u32 = 3;
pub(super) const LOCATE: u32 = 9;

#[derive(Default)]
pub(super) struct Script {
    pub scn: u64,
    pub resetlogs: u64,
    /// All in the schema `S`.
    pub tables: BTreeMap<String, Table>,
    pub redo: Vec<Redo>,
    pub logs: Vec<Log>,
    /// The start of each open transaction.
    pub open: BTreeMap<u64, u64>,
    /// Has a thread's writer lag at this SCN.
    pub written: Option<u64>,
    pub container: Option<&'static str>,
    pub zone: &'static str,
    /// Settings that are off, by their column in V$DATABASE.
    pub off: Vec<&'static str>,
    /// A statement that has this text, or this value, fails with this code.
    pub faults: Vec<(&'static str, usize)>,
    /// What was run, with its values.
    pub statements: Vec<(String, Vec<String>)>,
}

#[derive(Default)]
pub(super) struct Table {
    pub object: u64,
    /// A name, a type, and perhaps `KEY`, `VIRTUAL`, `HIDDEN` or `DEFAULT`.
    pub columns: Vec<String>,
    /// `IOT`, `UNLOGGED`, `DEFERRABLE`, `NOLOGGING` or `POLICY`.
    pub flags: Vec<&'static str>,
    /// The rows from each SCN on, as a snapshot's query shows them. NULL is empty.
    pub versions: BTreeMap<u64, Vec<Vec<String>>>,
}

/// A row of V$LOGMNR_CONTENTS.
#[derive(Clone, Default)]
pub(super) struct Redo {
    pub scn: u64,
    pub code: u32,
    pub xid: u64,
    pub thread: u32,
    pub table: String,
    pub row_id: String,
    pub is_undo: bool,
    pub is_continued: bool,
    pub status: u32,
    pub info: &'static str,
    pub sql: String,
}

pub(super) struct Log {
    pub thread: u32,
    pub sequence: u64,
    pub first: u64,
    /// None while it is online.
    pub next: Option<u64>,
}

impl Script {
    /// With the table `T (ID, V)`.
    pub(super) fn new() -> Self {
        let logs = vec![Log { thread: 1, sequence: 1, first: 10, next: None }];
        let mut script = Self { scn: 100, resetlogs: 1, logs, zone: "+00:00", ..Self::default() };
        script.create("T", &["ID NUMBER(9,0) KEY", "V VARCHAR2(20)"]);
        script
    }

    pub(super) fn create(&mut self, name: &str, columns: &[&str]) -> &mut Table {
        let columns = columns.iter().map(|&it| it.into()).collect();
        let table = Table { object: self.tick(), columns, ..Table::default() };
        self.tables.entry(name.into()).insert_entry(table).into_mut()
    }

    /// Sets what a table holds from the present SCN on. Cells are parted by `|`.
    pub(super) fn store(&mut self, table: &str, rows: &[impl AsRef<str>]) {
        let rows = rows.iter().map(|row| row.as_ref().split('|').map(String::from).collect());
        self.tables.get_mut(table).unwrap().versions.insert(self.scn, rows.collect());
    }

    pub(super) fn tick(&mut self) -> u64 {
        self.scn += 1;
        self.scn
    }

    pub(super) fn log(&mut self, xid: u64, code: u32, table: &str, sql: &str) -> &mut Redo {
        let (scn, table, sql) = (self.tick(), table.into(), sql.into());
        self.redo.push(Redo { scn, code, xid, thread: 1, table, sql, ..Redo::default() });
        self.redo.last_mut().unwrap()
    }

    pub(super) fn begin(&mut self) -> u64 {
        let xid = (self.scn << 32) + 1;
        let scn = self.log(xid, 6, "", "set transaction read write;").scn;
        self.open.insert(xid, scn);
        xid
    }

    pub(super) fn commit(&mut self, xid: u64) -> &mut Redo {
        self.open.remove(&xid);
        self.log(xid, 7, "", "commit;")
    }

    pub(super) fn roll_back(&mut self, xid: u64) {
        self.open.remove(&xid);
        self.log(xid, 36, "", "rollback;");
    }

    /// A transaction of one statement.
    pub(super) fn run(&mut self, code: u32, table: &str, sql: &str) -> &mut Redo {
        let xid = self.begin();
        self.log(xid, code, table, sql);
        self.commit(xid);
        self.redo.iter_mut().nth_back(1).unwrap()
    }

    pub(super) fn ddl(&mut self, table: &str, sql: &str) {
        self.run(5, table, sql);
    }

    /// Inserts into `T`, as the row with that id for its ROWID.
    pub(super) fn insert(&mut self, xid: u64, id: u32, v: &str) -> &mut Redo {
        let sql = format!(r#"insert into "S"."T"("ID","V") values ('{id}','{v}');"#);
        self.log(xid, INSERT, "T", &sql).at(id)
    }

    pub(super) fn update(&mut self, xid: u64, id: u32, old: &str, new: &str) -> &mut Redo {
        let sql =
            format!(r#"update "S"."T" set "V" = '{new}' where "ID" = '{id}' and "V" = '{old}';"#);
        self.log(xid, UPDATE, "T", &sql).at(id)
    }

    pub(super) fn rekey(&mut self, xid: u64, old: u32, new: u32, v: &str) -> &mut Redo {
        let sql =
            format!(r#"update "S"."T" set "ID" = '{new}' where "ID" = '{old}' and "V" = '{v}';"#);
        self.log(xid, UPDATE, "T", &sql).at(old)
    }

    pub(super) fn delete(&mut self, xid: u64, id: u32, v: &str) -> &mut Redo {
        let sql = format!(r#"delete from "S"."T" where "ID" = '{id}' and "V" = '{v}';"#);
        self.log(xid, DELETE, "T", &sql).at(id)
    }

    /// Inserts into `T` and commits.
    pub(super) fn add(&mut self, id: u32, v: &str) -> u64 {
        let xid = self.begin();
        self.insert(xid, id, v);
        self.commit(xid).scn
    }

    /// Archives a thread's online log, and begins the next.
    pub(super) fn switch(&mut self, thread: u32) {
        let first = self.tick();
        let online = self.logs.iter_mut().rfind(|it| it.thread == thread).unwrap();
        online.next = Some(first);
        let sequence = online.sequence + 1;
        self.logs.push(Log { thread, sequence, first, next: None });
    }

    pub(super) fn purge(&mut self, thread: u32, sequence: u64) {
        self.logs.retain(|it| (it.thread, it.sequence) != (thread, sequence));
    }
}

impl Redo {
    pub(super) fn at(&mut self, row: u32) -> &mut Self {
        self.row_id = format!("AAAR5sAAHAAAB{row:05}");
        self
    }

    /// Gives it the ROWID of a row that has no place yet.
    pub(super) fn unplaced(&mut self) -> &mut Self {
        self.row_id = "A".repeat(18);
        self
    }

    /// Makes it a step back to a savepoint.
    pub(super) fn undoing(&mut self) -> &mut Self {
        self.is_undo = true;
        self
    }
}

impl Log {
    pub(super) fn name(&self) -> String {
        format!("/redo/{}_{}.log", self.thread, self.sequence)
    }
}
