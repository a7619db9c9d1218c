//! The PostgreSQL source, against a real server.

mod access;
mod changes;
mod positions;
mod schema;
mod snapshots;
mod values;

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Stdio};
use std::sync::LazyLock;

use rowonce_replicate::source::postgres::{Options, Postgres};
use rowonce_replicate::source::{
    Change, Connection, Event, Events, Feed, Position, Result, Row, Scope, Secret, Source, Table,
};
use rowonce_replicate::{Mode, Selection};
use rowonce_testbed::Postgres as Server;
use tokio::sync::{mpsc, watch};

use crate::support::Rig;

static SHARED: LazyLock<Server> = LazyLock::new(Server::start);

/// About 10 kB that do not compress, and so are stored out of line.
const LARGE: &str = "(SELECT string_agg(md5(n::text), '') FROM generate_series(1, 300) n)";

/// A database of one test's own. Its name is that of its slot and publication too.
struct Database<'a> {
    server: &'a Server,
    name: String,
}

/// A session that stays open.
struct Session(Child);

impl<'a> Database<'a> {
    fn new(script: &str) -> Self {
        Self::on(&SHARED, script)
    }

    /// For a test that leaves a transaction open, which would hold up everyone's snapshots.
    fn on(server: &'a Server, script: &str) -> Self {
        let database = Self { server, name: server.create_database() };
        database.sql(script);
        database
    }

    /// `@` stands for the database's name.
    #[track_caller]
    fn sql(&self, script: &str) -> String {
        self.server.sql(&self.name, &script.replace('@', &self.name))
    }

    /// Runs a script, and leaves its transaction open.
    fn session(&self, script: &str) -> Session {
        let mut psql = self.server.client("psql", &self.name);
        psql.args(["-XqAt", "--set=ON_ERROR_STOP=1"]).stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut session = Session(psql.spawn().unwrap());
        session.run(script);
        session
    }

    fn connection(&self) -> Connection {
        Connection {
            host: "127.0.0.1".into(),
            port: self.server.port(),
            user: Server::USER.into(),
            password: Secret(Server::PASSWORD.into()),
            database: self.name.clone(),
            tls: Default::default(),
        }
    }

    fn options(&self, is_managed: bool) -> Options {
        Options { slot: self.name.clone(), publication: self.name.clone(), is_managed }
    }

    fn source(&self, mode: Mode) -> Postgres {
        Postgres::new(self.connection(), self.options(true), scope(mode))
    }

    /// With a slot and a publication that its user makes.
    fn unmanaged(&self) -> Postgres {
        Postgres::new(self.connection(), self.options(false), scope(Mode::Merge))
    }

    async fn synced(&self, mode: Mode) -> Rig {
        let rig = Rig::new(self.source(mode), mode).await;
        rig.sync().await;
        rig
    }

    /// Makes a change, and checks that the stream brings the destination level.
    async fn converge(&self, rig: &Rig, script: &str) {
        self.sql(script);
        rig.sync().await;
        rig.assert_equal().await;
    }
}

impl Session {
    fn run(&mut self, script: &str) {
        writeln!(self.0.stdin.as_mut().unwrap(), "{script};\n\\echo done").unwrap();
        let mut lines = BufReader::new(self.0.stdout.as_mut().unwrap()).lines();
        assert!(lines.any(|line| line.unwrap() == "done"), "{script}");
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        self.0.wait().unwrap();
    }
}

fn scope(mode: Mode) -> Scope {
    Scope { chunk_rows: 1000, ..Scope::new(Selection::default(), mode) }
}

fn feed(from: &Position) -> (Feed, mpsc::Receiver<Events>, watch::Sender<Position>) {
    let ((events, receiver), (sender, durable)) = (mpsc::channel(1), watch::channel(from.clone()));
    (Feed { events, durable }, receiver, sender)
}

/// The log from a position until now, of which nothing becomes durable.
async fn batches(source: &dyn Source, from: &Position) -> Result<Vec<Events>> {
    let (end, (feed, mut receiver, _durable)) = (source.current_order().await?, feed(from));
    let collect = async move {
        let mut batches = Vec::new();
        while let Some(batch) = receiver.recv().await {
            let is_last =
                matches!(batch.events.last(), Some(Event::Reached(at)) if at.order >= end);
            batches.push(batch);
            if is_last {
                break;
            }
        }
        batches
    };
    let (outcome, batches) = tokio::join!(source.follow(from, feed), collect);
    outcome.map(|()| batches)
}

/// The same as lines, such as `t +1,a`, `t 1,~>2,a` and `t -2,~`.
async fn log(source: &dyn Source, from: &Position) -> Result<Vec<String>> {
    let mut lines = Vec::new();
    for Events { events, rows } in batches(source, from).await? {
        let row = |index| text(rows.row(index));
        lines.extend(events.iter().filter_map(|event| match event {
            Event::Change(shape, change) => Some(format!(
                "{} {}",
                shape.table.name,
                match *change {
                    Change::Insert { new } => format!("+{}", row(new)),
                    Change::Update { old, new } => {
                        format!("{}>{}", old.map(row).unwrap_or_default(), row(new))
                    }
                    Change::Delete { old } => format!("-{}", row(old)),
                }
            )),
            Event::Truncate(table) => Some(format!("{} truncated", table.name)),
            Event::Rewritten(table) => Some(format!("{} rewritten", table.name)),
            Event::Unreadable(table, why) => Some(format!("{} unreadable: {why}", table.name)),
            _ => None,
        }));
    }
    Ok(lines)
}

fn text(row: Row) -> String {
    let cells = row.iter().map(|cell| String::from_utf8_lossy(cell.unwrap_or(b"~")));
    cells.collect::<Vec<_>>().join(",")
}

async fn table(source: &dyn Source, name: &str) -> Table {
    source.tables().await.unwrap().into_iter().find(|table| table.id.name == name).unwrap()
}
