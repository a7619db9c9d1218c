//! A database of a test's own, and its log and rows as text.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Stdio};
use std::sync::{Arc, OnceLock};

use rowonce_replicate::source::mysql::{Mysql, Options};
use rowonce_replicate::source::{
    Change, Connection, Copy, Event, Events, Feed, Piece, Position, Result, Row, Scope, Secret,
    Snapshot, Source, Start, TableId,
};
use rowonce_replicate::{Mode, Pattern, Selection};
use rowonce_testbed::{Flavor, Mysql as Server};
use tokio::sync::{RwLock, RwLockReadGuard, RwLockWriteGuard, mpsc, watch};

use crate::support::Rig;

static SERVERS: [OnceLock<Arc<Server>>; 2] = [const { OnceLock::new() }; 2];
static TURNS: [RwLock<()>; 2] = [const { RwLock::const_new(()) }; 2];

pub(super) struct Database {
    pub(super) server: Arc<Server>,
    pub(super) name: String,
    pub(super) connection: Connection,
    pub(super) options: Options,
    pub(super) scope: Scope,
    /// Puts the server's settings back.
    undo: String,
    _turn: (Option<RwLockReadGuard<'static, ()>>, Option<RwLockWriteGuard<'static, ()>>),
}

/// A client that stays connected.
pub(super) struct Client(Child);

impl Database {
    /// On the server that all tests share.
    pub(super) async fn new(flavor: Flavor) -> Self {
        let turn = TURNS[flavor as usize].read().await;
        let mut database = Self::on(shared(flavor));
        database._turn.0 = Some(turn);
        database
    }

    /// For a test that would upset the others, which wait meanwhile.
    pub(super) async fn alone(flavor: Flavor) -> Self {
        let turn = TURNS[flavor as usize].write().await;
        let mut database = Self::on(shared(flavor));
        database._turn.1 = Some(turn);
        database
    }

    pub(super) fn on(server: Arc<Server>) -> Self {
        let name = server.create_database();
        let connection = Connection {
            host: "127.0.0.1".into(),
            port: server.port(),
            user: Server::USER.into(),
            password: Secret(Server::PASSWORD.into()),
            ..Connection::default()
        };
        let include = vec![Pattern { schema: name.clone(), ..Pattern::default() }];
        let exclude = vec![Pattern { table: "_*".into(), ..Pattern::default() }];
        let scope = Scope::new(Selection { include, exclude }, Mode::Merge);
        let (options, undo) = Default::default();
        Self { server, name, connection, options, scope, undo, _turn: (None, None) }
    }

    /// The text for this flavour of server.
    pub(super) fn either<T>(&self, mysql: T, mariadb: T) -> T {
        if self.server.flavor() == Flavor::Mysql { mysql } else { mariadb }
    }

    #[track_caller]
    pub(super) fn sql(&self, script: &str) -> String {
        self.server.sql(&self.name, script)
    }

    /// Sets a global variable until the test ends.
    pub(super) fn set(&mut self, name: &str, value: &str) {
        let old = self.sql(&format!("SELECT @@GLOBAL.{name}; SET GLOBAL {name} = {value}"));
        let old = if old.parse::<u64>().is_ok() { old } else { format!("'{old}'") };
        self.undo = format!("SET GLOBAL {name} = {old}; {}", self.undo);
    }

    pub(super) fn client(&self) -> Client {
        let mut client = self.server.client(&self.name);
        Client(client.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap())
    }

    pub(super) fn source(&self) -> Mysql {
        Mysql::new(self.connection.clone(), self.options, self.scope.clone())
    }

    /// A stream that has caught up.
    pub(super) async fn synced(&self) -> Rig {
        let rig = Rig::new(self.source(), self.scope.mode).await;
        rig.sync().await;
        rig
    }

    pub(super) fn table(&self, name: &str) -> TableId {
        TableId::new(&self.name, name)
    }

    /// The name of a table's copy.
    pub(super) fn copy_of(&self, name: &str) -> String {
        format!("{}_{name}", self.name)
    }

    pub(super) async fn now(&self) -> Position {
        self.source().start(&Start::First, None).await.unwrap()
    }

    /// What a script leaves in the log, which must be the same by file and by GTID.
    pub(super) async fn log_of(&mut self, script: &str) -> Vec<String> {
        self.options.uses_gtids = true;
        let mut by_gtid = self.now().await;
        self.options.uses_gtids = false;
        let mut by_file = self.now().await;
        self.sql(script);
        let log = self.log(&mut by_file).await.unwrap();
        self.options.uses_gtids = true;
        assert_eq!(self.log(&mut by_gtid).await.unwrap(), log);
        self.options.uses_gtids = false;
        log
    }

    /// The log from a position to the present, which the position is moved to.
    pub(super) async fn log(&self, position: &mut Position) -> Result<Vec<String>> {
        let mut lines = Vec::new();
        self.read(position, |batch| lines.extend(describe(batch))).await?;
        Ok(lines)
    }

    /// The same in batches. It checks the rules for orders.
    pub(super) async fn read(
        &self,
        position: &mut Position,
        mut take: impl FnMut(&Events),
    ) -> Result<()> {
        let (source, from) = (self.source(), position.clone());
        let end = source.current_order().await?;
        let (feed, mut batches) = feed(&from);
        let read = async move {
            let mut open = None;
            while let Some(batch) = batches.recv().await {
                take(&batch);
                for event in &batch.events {
                    match event {
                        Event::Begin { order, time_ms } => {
                            assert!(*order > position.order && *time_ms > 1_600_000_000_000);
                            assert_eq!(open.replace(*order), None);
                        }
                        Event::Reached(reached) => {
                            assert!(reached.order >= open.take().unwrap_or(position.order));
                            *position = reached.clone();
                        }
                        _ => assert!(open.is_some(), "{event:?}"),
                    }
                }
                if open.is_none() && position.order >= end {
                    break;
                }
            }
        };
        tokio::join!(source.follow(&from, feed), read).0
    }

    /// All rows of a table, in the order of a snapshot.
    pub(super) async fn rows(&self, table: &str) -> Vec<String> {
        let snapshot = self.source().snapshot(&self.table(table)).await.unwrap();
        copy(snapshot, Copy::default()).await.0
    }
}

impl Drop for Database {
    fn drop(&mut self) {
        if !self.undo.is_empty() {
            // If this fails, so will the tests that follow.
            _ = self.server.try_sql("", &self.undo);
        }
    }
}

impl Client {
    /// Returns once a script without results has run.
    pub(super) fn run(&mut self, script: &str) {
        writeln!(self.0.stdin.as_mut().unwrap(), "{script}; SELECT 'done';").unwrap();
        let mut line = String::new();
        BufReader::new(self.0.stdout.as_mut().unwrap()).read_line(&mut line).unwrap();
        assert_eq!(line, "done\n", "{script}");
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        // This closes its input first.
        _ = self.0.wait();
    }
}

pub(super) fn feed(from: &Position) -> (Feed, mpsc::Receiver<Events>) {
    let (events, batches) = mpsc::channel(1);
    (Feed { events, durable: watch::channel(from.clone()).1 }, batches)
}

/// Every column of the rows, and each resume token with the number of rows before it.
pub(super) async fn copy(
    snapshot: Box<dyn Snapshot>,
    mut copy: Copy,
) -> (Vec<String>, Vec<(usize, String)>) {
    copy.columns = snapshot.table().columns.iter().map(|column| column.name.clone()).collect();
    let (out, mut pieces) = mpsc::channel(1);
    let (mut rows, mut tokens) = (Vec::new(), Vec::new());
    let gather = async {
        while let Some(piece) = pieces.recv().await {
            match piece {
                Piece::Rows(piece) => rows.extend(piece.iter().map(text)),
                Piece::Resume(token) => tokens.push((rows.len(), token)),
            }
        }
    };
    tokio::join!(snapshot.copy(copy, out), gather).0.unwrap();
    (rows, tokens)
}

pub(super) fn describe(batch: &Events) -> Vec<String> {
    let row = |index| text(batch.rows.row(index));
    let line = |event: &Event| {
        Some(match event {
            Event::Begin { .. } | Event::Reached(_) => return None,
            Event::Change(shape, change) => match *change {
                Change::Insert { new } => format!("{} +{}", shape.table.name, row(new)),
                Change::Delete { old } => format!("{} -{}", shape.table.name, row(old)),
                Change::Update { old, new } => {
                    format!("{} {} > {}", shape.table.name, row(old.unwrap()), row(new))
                }
            },
            Event::Altered => "altered".to_owned(),
            Event::Truncate(table) => format!("{} truncated", table.name),
            Event::Rewritten(table) => format!("{} rewritten", table.name),
            Event::Unreadable(table, why) => format!("{} unreadable: {why}", table.name),
        })
    };
    batch.events.iter().filter_map(line).collect()
}

/// A query for the numbers from 1 to `count`, as `n`.
pub(super) fn numbers(count: u32) -> String {
    let digits =
        (0..10).map(|digit| format!("SELECT {digit} d")).collect::<Vec<_>>().join(" UNION ");
    let places = 0..=(count - 1).max(1).ilog10();
    let sum = places.clone().map(|place| format!(" + p{place}.d * {}", 10_u32.pow(place)));
    let from = places.map(|place| format!("({digits}) p{place}")).collect::<Vec<_>>().join(", ");
    let all = format!("SELECT 1{} n FROM {from}", sum.collect::<String>());
    format!("(SELECT n FROM ({all}) every WHERE n <= {count}) numbers")
}

fn text(row: Row) -> String {
    let cells = row.iter().map(|cell| cell.map_or("NULL", |cell| str::from_utf8(cell).unwrap()));
    cells.collect::<Vec<_>>().join("|")
}

fn shared(flavor: Flavor) -> Arc<Server> {
    SERVERS[flavor as usize].get_or_init(|| Arc::new(Server::start(flavor))).clone()
}
