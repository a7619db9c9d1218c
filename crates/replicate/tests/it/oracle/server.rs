//! Answers the source's statements from a script, in the shapes that we expect of Oracle.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::{Mutex, MutexGuard};
use rowonce_replicate::source::oracle::{
    Cells, Options, Oracle, Query, Session, Tuning, server_error,
};
use rowonce_replicate::source::{Result, Scope};
use rowonce_replicate::{Mode, Selection};

use super::script::{Log, Script, Table};

type Answer = Vec<Vec<String>>;

macro_rules! row {
    ($($cell:expr),* $(,)?) => { vec![$($cell.to_string()),*] };
}

#[derive(Clone)]
pub(super) struct Server(Arc<Mutex<Script>>);

struct Scripted {
    server: Server,
    has_formats: bool,
    is_in_root: bool,
    added: Vec<String>,
    window: Option<(u64, u64)>,
}

impl Server {
    pub(super) fn new() -> Self {
        Self(Arc::new(Mutex::new(Script::new())))
    }

    /// No statement is answered while this is held.
    pub(super) fn lock(&self) -> MutexGuard<'_, Script> {
        self.0.lock()
    }

    pub(super) fn write<T>(&self, write: impl FnOnce(&mut Script) -> T) -> T {
        write(&mut self.lock())
    }

    pub(super) fn source(&self) -> Oracle {
        self.source_in(Mode::Merge, false)
    }

    pub(super) fn source_in(&self, mode: Mode, streams_large_objects: bool) -> Oracle {
        self.source_of(Selection::default(), mode, streams_large_objects)
    }

    /// With tiny chunks and little memory, so that every test has several and spills.
    pub(super) fn source_of(
        &self,
        selection: Selection,
        mode: Mode,
        streams_large_objects: bool,
    ) -> Oracle {
        let server = self.clone();
        let connect = move || -> Result<Box<dyn Session>> {
            let (server, added) = (server.clone(), Vec::new());
            let session =
                Scripted { server, has_formats: false, is_in_root: false, added, window: None };
            session.admit(&Query { sql: "log in".into(), binds: Vec::new(), batch_rows: 1 })?;
            Ok(Box::new(session))
        };
        let tuning = Tuning { memory_bytes: 400, poll: Duration::from_millis(5) };
        let scope = Scope { chunk_rows: 3, ..Scope::new(selection, mode) };
        Oracle::with_sessions(connect, Options { streams_large_objects }, scope, tuning)
    }
}

impl Session for Scripted {
    fn execute(&mut self, query: &Query) -> Result<()> {
        self.admit(query)?;
        let has = |text| query.sql.contains(text);
        if has("SET CONTAINER") {
            (self.is_in_root, self.has_formats) = (true, false);
        } else if has("NLS_DATE_FORMAT") {
            self.has_formats = true;
        } else if has("ADD_LOGFILE") {
            assert_eq!(self.is_in_root, self.server.lock().container.is_some());
            assert_eq!(has(".NEW"), self.added.is_empty());
            self.added.push(query.binds[0].clone());
        } else if has("START_LOGMNR") {
            self.window = Some((number(query, 0), number(query, 1)));
        } else if has("END_LOGMNR") {
            (self.added, self.window) = (Vec::new(), None);
        } else {
            assert!(has("COMMIT WRITE"), "{query:?}");
            self.server.lock().tick();
        }
        Ok(())
    }

    fn query(&mut self, query: &Query, row: &mut dyn FnMut(Cells) -> Result<()>) -> Result<()> {
        self.admit(query)?;
        assert!(self.has_formats);
        let answer = self.answer(query, &self.server.lock());
        let cell = |text: String| (!text.is_empty()).then(|| text.into_bytes());
        answer.into_iter().try_for_each(|cells| row(Cells(cells.into_iter().map(cell).collect())))
    }
}

impl Scripted {
    fn admit(&self, query: &Query) -> Result<()> {
        let Query { sql, binds, .. } = query;
        let code: String = sql.split('\'').step_by(2).collect();
        let digits =
            |rest: &str| rest.split(|it: char| !it.is_ascii_digit()).next()?.parse::<usize>().ok();
        assert!(code.split(':').skip(1).filter_map(digits).eq(1..=binds.len()), "{query:?}");
        assert_eq!(code.matches('(').count(), code.matches(')').count(), "{sql}");

        let mut script = self.server.lock();
        script.statements.push((sql.clone(), binds.clone()));
        let has = |text: &str| sql.contains(text) || binds.iter().any(|it| it == text);
        match script.faults.iter().find(|fault| has(fault.0)) {
            Some(&(_, code)) => Err(server_error(code, &format!("ORA-{code:05}: scripted"))),
            None => Ok(()),
        }
    }

    fn answer(&self, query: &Query, script: &Script) -> Answer {
        let has = |text| query.sql.contains(text);
        let logs = |is_archived: bool, after: u64| {
            let logs = script.logs.iter().filter(move |it| it.next.is_some() == is_archived);
            logs.map(|it| (it, it.next.unwrap_or(u64::MAX)))
                .filter(move |&(_, next)| next > after)
                .map(|(it, next)| row![it.thread, it.sequence, it.first, next, it.name()])
        };
        if has("AS OF SCN") {
            flashback(query, script)
        } else if has("FROM v$database") {
            let on = |name| if script.off.contains(&name) { "NO" } else { "YES" };
            vec![row![
                77,
                script.resetlogs,
                script.scn,
                if on("log_mode") == "YES" { "ARCHIVELOG" } else { "NOARCHIVELOG" },
                on("supplemental_log_data_min"),
                "NO",
                on("force_logging"),
                script.container.map_or(0, |_| 3),
                script.container.unwrap_or("ORCL"),
                script.zone,
                "APP",
                "NO",
            ]]
        } else if has("FROM dba_tables") {
            let is_wanted = |name: &String| query.binds.get(1).is_none_or(|it| it == name);
            let tables = script.tables.iter().filter(|(name, _)| is_wanted(name));
            tables.flat_map(|(name, table)| columns(name, table)).collect()
        } else if has("FROM gv$transaction") {
            vec![vec![script.open.values().min().map(u64::to_string).unwrap_or_default()]]
        } else if has("FROM v$thread") {
            let threads: BTreeSet<_> = script.logs.iter().map(|it| it.thread).collect();
            let last = |thread| script.written.filter(|_| thread == threads.len() as u32);
            threads.iter().map(|&it| row![it, "OPEN", 1, last(it).unwrap_or(script.scn)]).collect()
        } else if has("FROM v$log l") {
            logs(false, 0).collect()
        } else if has("COUNT(*) FROM v$archived_log") {
            vec![row![logs(true, 0).count()]]
        } else if has("FROM v$archived_log") {
            logs(true, number(query, 0)).collect()
        } else if has("FROM v$logmnr_contents") {
            self.contents(query, script)
        } else {
            assert_eq!(query.sql, "SELECT USER FROM dual");
            vec![row!["APP"]]
        }
    }

    /// Only redo from the logs that were added.
    fn contents(&self, query: &Query, script: &Script) -> Answer {
        let (first, last) = self.window.expect("LogMiner is started");
        assert_eq!((number(query, 0) + 1, number(query, 1)), (first, last));
        assert!(script.container.is_none_or(|name| query.binds[2] == name));
        let added: Vec<_> =
            script.logs.iter().filter(|it| self.added.contains(&it.name())).collect();
        let redo = script.redo.iter().filter(|redo| {
            let scns = |log: &Log| log.first..log.next.unwrap_or(u64::MAX);
            (first..=last).contains(&redo.scn)
                && added.iter().any(|it| it.thread == redo.thread && scns(it).contains(&redo.scn))
        });
        redo.map(|it| {
            row![
                it.scn,
                it.code,
                format!("{:016X}", it.xid),
                it.thread,
                1_700_000_000 + it.scn,
                if it.table.is_empty() { "" } else { "S" },
                it.table,
                it.row_id,
                u8::from(it.is_undo),
                u8::from(it.is_continued),
                it.status,
                it.info,
                it.sql,
            ]
        })
        .collect()
    }
}

fn number(query: &Query, bind: usize) -> u64 {
    query.binds[bind].parse().unwrap()
}

fn columns(name: &str, table: &Table) -> Answer {
    let flag = |flag, set, unset| if table.flags.contains(&flag) { set } else { unset };
    let mut keys = 0;
    let column = |column: &String| {
        let mark = |mark, set, unset| if column.ends_with(mark) { set } else { unset };
        let marks = [" KEY", " VIRTUAL", " HIDDEN", " DEFAULT"];
        let bare = marks.iter().fold(column.as_str(), |rest, mark| rest.trim_end_matches(mark));
        let (column_name, declared) = bare.split_once(' ').unwrap();
        let (base, size) = declared.split_once('(').unwrap_or((declared, ""));
        let size = size.split(')').next().unwrap();
        let (precision, scale) = size.split_once(',').unwrap_or((size, ""));
        let (data_type, length, precision, scale) = match base {
            "NUMBER" | "FLOAT" => (base, "22", precision.trim_matches('*'), scale),
            _ if base.starts_with("TIMESTAMP") || base.starts_with("INTERVAL") => {
                (declared, "11", "", size)
            }
            _ => (base, size, "", ""),
        };
        keys += u32::from(column.ends_with(" KEY"));
        let position = keys.to_string();
        row![
            "S",
            name,
            table.object,
            flag("IOT", "IOT", ""),
            flag("NOLOGGING", "NO", "YES"),
            flag("UNLOGGED", "0", "1"),
            flag("POLICY", "1", "0"),
            column_name,
            data_type,
            length,
            precision,
            scale,
            mark(" KEY", "N", "Y"),
            mark(" VIRTUAL", "YES", "NO"),
            mark(" HIDDEN", "NO", "YES"),
            mark(" DEFAULT", "1", ""),
            if column.ends_with(" KEY") { position.as_str() } else { "" },
            flag("DEFERRABLE", "DEFERRABLE", "NOT DEFERRABLE"),
        ]
    };
    table.columns.iter().map(column).collect()
}

/// Knows bounds on the key, which are the last values, but no filters. Shorter text sorts first.
fn flashback(query: &Query, script: &Script) -> Answer {
    let (list, rest) = query.sql.split_once(r#" FROM "S".""#).unwrap();
    let table = &script.tables[rest.split('"').next().unwrap()];
    if rest.ends_with("1 = 0") {
        return Vec::new();
    }
    let version = table.versions.range(..=number(query, 0)).next_back();
    let mut rows = version.map(|(_, rows)| rows.clone()).unwrap_or_default();
    let sortable = |text: &String| (text.len(), text.clone());
    let key = |row: &Vec<String>| -> Vec<_> {
        let cells = row.iter().zip(&table.columns).filter(|(_, it)| it.ends_with(" KEY"));
        cells.map(|(cell, _)| sortable(cell)).collect()
    };
    if let Some((_, limit)) = rest.split_once("FETCH FIRST ") {
        if rest.contains("\" > ") {
            // Each part but the last is bound twice.
            let after: Vec<_> = query.binds[1..].iter().step_by(2).map(sortable).collect();
            rows.retain(|row| key(row) > after);
        }
        rows.sort_by_key(key);
        rows.truncate(limit.split(' ').next().unwrap().parse().unwrap());
    } else if rest.contains("\" = ") {
        rows.retain(|row| key(row).into_iter().eq(query.binds[1..].iter().map(sortable)));
    }
    let index = |item: &str| {
        let name = item.split('"').nth(1)?;
        table.columns.iter().position(|it| it.split(' ').next() == Some(name))
    };
    let mut indexes: Vec<_> = list.split(" c").map(index).collect();
    indexes.pop();
    let cells = |row: &Vec<String>| {
        indexes.iter().map(|index| index.map(|it| row[it].clone()).unwrap_or_default()).collect()
    };
    rows.iter().map(cells).collect()
}
