//! The clients. Each goes on through any failure, and finishes its work once the faults have ended.

mod consume;
mod replicate;
mod transfer;
mod write;

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use futures_util::future::{OptionFuture, join_all};
use rowonce::Client;
use rowonce::arrow::Printer;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tokio::time::error::Elapsed;
use tokio::time::{sleep, timeout};

pub(crate) use self::replicate::HISTORY_STREAM;
use crate::history::{self, Event, History, Ids, Promise};
use crate::rest;
use crate::site::Site;

/// How long after the last fault everything must have come to rest.
const RECOVER_WITHIN: Duration = Duration::from_secs(150);

pub(crate) struct Work<'a> {
    site: &'a Site,
    history: &'a History,
    seed: u64,
    without_offsets: bool,
    /// Set once the last fault is mended.
    pub(crate) is_calm: AtomicBool,
    configs: Vec<transfer::Config>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Row {
    pub(crate) key: u64,
    pub(crate) id: u64,
    pub(crate) text: Option<String>,
}

pub(crate) const SCHEMA: &str = "key:INT64,id:INT64,text:STRING";

impl<'a> Work<'a> {
    pub(crate) async fn prepare(
        site: &'a Site,
        history: &'a History,
        seed: u64,
        without_offsets: bool,
    ) -> Result<Self> {
        let (is_calm, configs) = Default::default();
        let mut work = Self { site, history, seed, without_offsets, is_calm, configs };
        work.create_tables().await?;
        if site.cluster.is_some() {
            work.configs = work.create_transfers().await?;
            work.create_streams().await?;
        }
        Ok(work)
    }

    pub(crate) async fn run(&self) {
        let is_written = AtomicBool::new(false);
        let writers = async {
            join_all(write::MODES.map(|mode| self.watched(mode.table(), self.write(mode)))).await;
            is_written.store(true, Ordering::SeqCst);
        };
        let transfers = self.configs.iter().map(|it| self.watched(&it.table, self.transfer(it)));
        let stream = self.site.cluster.as_ref().map(|it| self.replicate(&it.postgres));
        let all = async {
            tokio::join!(
                writers,
                self.consume(&is_written),
                join_all(transfers),
                OptionFuture::from(stream)
            )
        };
        let too_late = async {
            while !self.is_calm() {
                sleep(Duration::from_millis(100)).await;
            }
            sleep(RECOVER_WITHIN).await;
        };
        tokio::select! {
            _ = all => {}
            () = too_late => self.record(Event::Broken("service did not return; see the failed calls".into())),
        }
    }

    /// Reads a table again and again while it is written, and once more afterwards.
    async fn watched(&self, table: &str, writing: impl Future<Output = ()>) {
        let read = async || {
            let client = self.client().await?;
            self.record(Event::Reading { table: table.into() });
            let rows = timeout(Duration::from_secs(60), scan::<Row>(&client, table)).await??;
            let ids = history::runs(rows.iter().map(|row| row.id));
            self.record(Event::Read { table: table.into(), ids });
            Ok(())
        };
        let reading = async {
            loop {
                let began = Instant::now();
                self.persist(table, &read).await;
                // Tables grow, and reading them must leave time for the rest.
                sleep(
                    (20 * began.elapsed()).clamp(Duration::from_secs(1), Duration::from_secs(30)),
                )
                .await;
            }
        };
        tokio::select! {
            () = writing => self.persist(table, &read).await,
            () = reading => {}
        }
    }

    async fn persist<T>(&self, what: &str, mut attempt: impl AsyncFnMut() -> Result<T>) -> T {
        loop {
            match attempt().await {
                Ok(done) => return done,
                Err(error) => self.record_failure(what, &error),
            }
            sleep(Duration::from_millis(300)).await;
        }
    }

    /// With connections of its own, which give up on a frozen node before long.
    async fn client(&self) -> Result<Client> {
        let url = format!("http://127.0.0.1:{}", self.site.balancer.port());
        Ok(Client::builder().reply_timeout(Duration::from_secs(5)).connect(&url).await?)
    }

    async fn rest(&self, path: &str, body: Value) -> Result<Value> {
        rest::call(self.site.balancer.port(), path, body).await
    }

    async fn create_table(&self, table: &str, promise: Promise) -> Result<()> {
        self.record(Event::Table { table: table.into(), promise });
        let writer = self.client().await?.writer::<Row>(table).create_with(&SCHEMA.parse()?);
        let key = matches!(promise, Promise::Latest(_)).then_some("key");
        writer
            .primary_key(key)
            .at_least_once()
            .await?
            .finish()
            .await
            .context("cannot create a table")?;
        Ok(())
    }

    fn is_calm(&self) -> bool {
        self.is_calm.load(Ordering::SeqCst)
    }

    fn offer(&self, table: &str, ids: &Ids, is_atomic: bool) {
        self.record(Event::Offered { table: table.into(), ids: ids.clone(), is_atomic });
    }

    fn acknowledge(&self, table: &str, ids: &Ids) {
        self.record(Event::Acked { table: table.into(), ids: ids.clone() });
    }

    fn record_failure(&self, call: &str, error: &anyhow::Error) {
        let (code, message) = (code(error), format!("{error:#}"));
        self.record(Event::Failed { call: call.into(), code, message });
    }

    fn record(&self, event: Event) {
        self.history.record(event);
    }
}

fn code(error: &anyhow::Error) -> String {
    let code = if let Some(error) = error.downcast_ref::<rowonce::Error>() {
        let fault = error.fault().map(|fault| fault.name().into());
        fault.or_else(|| error.code().map(|code| format!("{code:?}")))
    } else if error.is::<std::io::Error>() || error.is::<Elapsed>() {
        Some("NoAnswer".into())
    } else {
        error.downcast_ref::<rest::Refusal>().map(|refusal| refusal.status.clone())
    };
    code.unwrap_or_else(|| "Other".into())
}

async fn scan<T: DeserializeOwned>(client: &Client, table: &str) -> Result<Vec<T>> {
    let mut scan = client.scan(table).await?;
    let (printer, mut rows) = (Printer::new(scan.schema()), Vec::new());
    while let Some(batch) = scan.next_batch().await? {
        let mut lines = Vec::new();
        printer.write_ndjson(&batch, &mut lines)?;
        for row in serde_json::Deserializer::from_slice(&lines).into_iter() {
            rows.push(row?);
        }
    }
    Ok(rows)
}
