//! One blocking connection. Statements without results wait for the next query, and go out with it.

use std::cell::RefCell;
use std::collections::HashMap;
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::maybe_done;
use futures_util::{FutureExt, TryStreamExt};
use tokio::runtime::{Builder, Runtime};
use tokio::time::timeout;
use tokio_postgres::error::SqlState;
use tokio_postgres::{Client, Error, Statement};

use super::value::Param;
use super::{Server, describe, locks, setup};
use crate::error::Cause;
use crate::sql::{Access, Db, Take, Value, params};

/// After this long without an answer, the server is asked whether it is still at work.
const PATIENCE: Duration = Duration::from_secs(2);
const MAX_WAITING: usize = 256;
const MAX_WAITING_BYTES: usize = 1 << 20;

const IS_AT_WORK: &str = "SELECT 1 FROM pg_stat_activity WHERE pid = $1
    AND (wait_event_type IS DISTINCT FROM 'Client' OR state_change > now() - interval '2 s')";

pub(super) struct Session {
    client: Client,
    /// Of its process in the server.
    pid: i32,
    server: Arc<Server>,
    statements: RefCell<HashMap<String, Statement>>,
    waiting: RefCell<Waiting>,
    /// Drives the socket, and only during a call.
    runtime: OwnRuntime,
}

#[derive(Default)]
struct Waiting {
    statements: Vec<(Statement, Vec<Param>)>,
    bytes: usize,
}

/// May be dropped inside another runtime.
struct OwnRuntime(Option<Runtime>);

impl Session {
    pub(super) fn open(server: Arc<Server>) -> Result<Self, Cause> {
        let runtime = OwnRuntime(Some(Builder::new_current_thread().enable_all().build()?));
        let connected = runtime.block_on(server.connect(setup::begin_session));
        let (client, checked) = connected.map_err(Cause::Down)?;
        let (statements, waiting) = Default::default();
        Ok(Self { client, pid: checked?, server, statements, waiting, runtime })
    }

    /// Runs statements that have no parameters.
    pub(super) fn script(&self, sql: &str) -> Result<(), Cause> {
        self.send_with(self.client.batch_execute(sql))
    }

    fn statement(&self, sql: &str) -> Result<Statement, Cause> {
        if let Some(statement) = self.statements.borrow().get(sql) {
            return Ok(statement.clone());
        }
        let statement = self.wait(self.client.prepare(&sql.replace('?', "$")))?;
        self.statements.borrow_mut().insert(sql.into(), statement.clone());
        Ok(statement)
    }

    /// Sends the waiting statements and then this request, all before any answer is read.
    fn send_with<T>(&self, request: impl Future<Output = Result<T, Error>>) -> Result<T, Cause> {
        let waiting = self.waiting.take().statements;
        let run = |(statement, params)| async move {
            self.client.execute_raw::<Statement, Param, Vec<_>>(&statement, params).await
        };
        // A request joins the connection's queue when it is first polled.
        let mut earlier: Vec<_> =
            waiting.into_iter().map(|it| Box::pin(maybe_done(run(it)))).collect();
        let mut request = pin!(maybe_done(request));
        earlier.iter_mut().for_each(|it| _ = it.now_or_never());
        request.as_mut().now_or_never();
        for mut statement in earlier {
            self.wait(outcome(statement.as_mut()))?;
        }
        self.wait(outcome(request))
    }

    fn wait<T>(&self, answer: impl Future<Output = Result<T, Error>>) -> Result<T, Cause> {
        let mut answer = pin!(answer);
        self.runtime.block_on(async {
            let mut doubt = None;
            loop {
                // An answer that came while the server was being asked still counts.
                let patience = if doubt.is_some() { Duration::from_millis(10) } else { PATIENCE };
                match (timeout(patience, &mut answer).await, doubt) {
                    (Ok(Ok(answer)), _) => return Ok(answer),
                    (Ok(Err(error)), _) => return Err(self.classify(&error).await),
                    (Err(_), Some(cause)) => return Err(cause),
                    (Err(_), None) => doubt = self.ask_after().await.err(),
                }
            }
        })
    }

    /// Tells a long statement from a stalled connection.
    async fn ask_after(&self) -> Result<(), Cause> {
        let ask = async |other: &Client| other.query_opt(IS_AT_WORK, &[&self.pid]).await;
        match self.server.connect(ask).await {
            Ok((_, Some(_))) => Ok(()),
            Ok((_, None)) => Err(Cause::Interrupted("the connection has stalled".into())),
            Err(cause) => Err(self.server.breaker.failed(cause)),
        }
    }

    async fn classify(&self, error: &Error) -> Cause {
        let (Some(code), message) = (error.code(), describe(error)) else {
            return Cause::Interrupted(describe(error));
        };
        if *code == SqlState::LOCK_NOT_AVAILABLE {
            self.server.connect(locks::evict_frozen_holders).await.ok();
            return Cause::Interrupted("another node holds a lock that this call needs".into());
        }
        match &code.code()[..2] {
            // Connections, transaction states, rollbacks and interventions.
            "08" | "25" | "40" | "57" => Cause::Interrupted(message),
            // Resources, and the system beneath.
            "53" | "58" => Cause::Down(message),
            "XX" => Cause::Damaged(message),
            _ => Cause::Unsuitable(message),
        }
    }
}

impl Db for Session {
    fn begin(&self, access: Access) -> Result<(), Cause> {
        // Writers read only after they have their locks, and must see what was committed until then.
        let begin = match access {
            Access::Snapshot | Access::Survey => "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY",
            Access::Commit(_) | Access::Alone => "BEGIN ISOLATION LEVEL READ COMMITTED",
        };
        self.execute(begin, &[])?;
        if let Access::Survey | Access::Alone = access {
            self.execute("SET LOCAL idle_in_transaction_session_timeout = 0", &[])?;
        }
        match access {
            Access::Snapshot | Access::Survey => Ok(()),
            Access::Commit(txns) => self.execute(locks::TAKE, params![&locks::needed_by(txns)]),
            Access::Alone => {
                self.execute("SET LOCAL lock_timeout = '30s'", &[])?;
                self.execute(locks::TAKE, params![locks::EVERYTHING])
            }
        }
    }

    fn execute(&self, sql: &str, params: &[Value]) -> Result<(), Cause> {
        let (statement, params) = (self.statement(sql)?, Param::all(params));
        let mut waiting = self.waiting.borrow_mut();
        waiting.bytes += params.iter().map(Param::bytes).sum::<usize>();
        waiting.statements.push((statement, params));
        if waiting.statements.len() < MAX_WAITING && waiting.bytes < MAX_WAITING_BYTES {
            return Ok(());
        }
        drop(waiting);
        self.send_with(async { Ok(()) })
    }

    fn each(&self, sql: &str, params: &[Value], take: Take) -> Result<(), Cause> {
        let statement = self.statement(sql)?;
        let mut rows = pin!(self.send_with(self.client.query_raw(&statement, Param::all(params)))?);
        while let Some(row) = self.wait(rows.try_next())? {
            take(&row)?;
        }
        Ok(())
    }

    fn end(&self, sql: &str) -> Result<(), Cause> {
        self.script(sql)
    }

    fn now_micros(&self) -> Result<i64, Cause> {
        let sql = "SELECT (extract(epoch FROM clock_timestamp()) * 1000000)::bigint";
        (self as &dyn Db).one(sql, &[], |row| row.signed(0))?.ok_or_else(Cause::mistyped)
    }

    fn format_and_now(&self) -> Result<(Option<i64>, i64), Cause> {
        let sql = "SELECT (SELECT value FROM meta WHERE name = 'format'),
                   (extract(epoch FROM clock_timestamp()) * 1000000)::bigint";
        let both = (self as &dyn Db).one(sql, &[], |row| {
            Ok(((!row.is_null(0)?).then(|| row.signed(0)).transpose()?, row.signed(1)?))
        });
        both?.ok_or_else(Cause::mistyped)
    }
}

async fn outcome<F: Future>(mut sent: Pin<&mut futures_util::future::MaybeDone<F>>) -> F::Output {
    sent.as_mut().await;
    sent.take_output().expect("it is done, and taken once")
}

impl OwnRuntime {
    fn block_on<F: Future>(&self, future: F) -> F::Output {
        self.0.as_ref().expect("it is taken only when dropped").block_on(future)
    }
}

impl Drop for OwnRuntime {
    fn drop(&mut self) {
        if let Some(runtime) = self.0.take() {
            runtime.shutdown_background();
        }
    }
}
