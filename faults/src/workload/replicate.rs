//! Two Datastream streams: a merged copy of a table whose rows are inserted, updated and deleted all
//! the while, and an append-only one, in which a change that is applied twice shows as two rows.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use rowonce::Code;
use rowonce_testbed::Postgres;
use serde_json::{Value, json};
use tokio::task::block_in_place;
use tokio::time::sleep;

use super::{Row, Work, scan};
use crate::history::{Event, Promise};

/// The name of the append-only stream, of its slot and of its table.
pub(crate) const HISTORY_STREAM: &str = "events";

const HERE: &str = "projects/local/locations/local";
const MERGED_COPY: &str = "w.public_stock";
const HISTORY_COPY: &str = "w.public_events";
const EVENTS_AT_ONCE: u64 = 10;
const PAUSE: Duration = Duration::from_millis(500);

impl Work<'_> {
    /// Returns once both have made their tables.
    pub(super) async fn create_streams(&self) -> Result<()> {
        let postgres = &self.site.cluster.as_ref().context("it has no database")?.postgres;
        postgres.sql(
            "source",
            "CREATE TABLE stock (key bigint PRIMARY KEY, id bigint NOT NULL);
             CREATE TABLE events (LIKE stock INCLUDING ALL);
             INSERT INTO stock SELECT generate_series(1, 500), 0;
             CREATE PUBLICATION everything FOR ALL TABLES",
        );
        self.record(Event::Table { table: HISTORY_COPY.into(), promise: Promise::Once });
        self.insert_events(postgres, 0).await;
        let login = json!({"hostname": "127.0.0.1", "port": postgres.port(), "database": "source",
            "username": Postgres::USER, "password": Postgres::PASSWORD});
        for (id, profile) in [
            ("source", json!({"displayName": "Source", "postgresqlProfile": login})),
            ("tables", json!({"displayName": "Tables", "bigqueryProfile": {}})),
        ] {
            self.operate(&format!("connectionProfiles?connectionProfileId={id}"), profile).await?;
        }
        for (id, mode) in [("stock", "merge"), (HISTORY_STREAM, "appendOnly")] {
            let slot = format!("SELECT pg_create_logical_replication_slot('{id}', 'pgoutput')");
            postgres.sql("source", &slot);
            let schema = json!({"schema": "public", "postgresqlTables": [{"table": id}]});
            let stream = json!({"displayName": id, "backfillAll": {},
                "sourceConfig": {"sourceConnectionProfile": format!("{HERE}/connectionProfiles/source"),
                    "postgresqlSourceConfig": {"replicationSlot": id, "publication": "everything",
                        "includeObjects": {"postgresqlSchemas": [schema]}}},
                "destinationConfig": {"destinationConnectionProfile": format!("{HERE}/connectionProfiles/tables"),
                    "bigqueryDestinationConfig": {"dataFreshness": "0s", mode: {},
                        "singleTargetDataset": {"datasetId": "w"}}}});
            self.operate(&format!("streams?streamId={id}"), stream).await?;
            self.operate(&format!("streams/{id}:run"), json!({})).await?;
        }
        let client = self.client().await?;
        let made = async {
            for table in [MERGED_COPY, HISTORY_COPY] {
                while client.table(table).await.is_err_and(|it| it.code() == Some(Code::NotFound)) {
                    sleep(Duration::from_millis(100)).await;
                }
            }
        };
        tokio::time::timeout(Duration::from_secs(60), made).await.context("a stream makes no table")
    }

    pub(super) async fn replicate(&self, postgres: &Postgres) {
        tokio::join!(self.merge(postgres), self.watched(HISTORY_COPY, self.add_events(postgres)));
    }

    async fn merge(&self, postgres: &Postgres) {
        let (mut random, mut round) = (fastrand::Rng::with_seed(self.seed), 0);
        while !self.is_calm() {
            let [changed, deleted] = [(); 2].map(|()| random.u32(1..1000));
            round += 1;
            let script = format!(
                "BEGIN; INSERT INTO stock SELECT generate_series({changed}, {changed} + 20), {round}
                     ON CONFLICT (key) DO UPDATE SET id = {round};
                 DELETE FROM stock WHERE key BETWEEN {deleted} AND {deleted} + 10; COMMIT"
            );
            self.at_source(postgres, &script).await;
            sleep(PAUSE).await;
        }
        // Once this row has arrived, so has every change before it.
        let last = "INSERT INTO stock VALUES (0, 0) ON CONFLICT DO NOTHING;
                    SELECT json_agg(ARRAY[key, id]) FROM stock";
        let source: Vec<(u64, u64)> =
            serde_json::from_str(&self.at_source(postgres, last).await).expect("it is JSON");
        let mut copy = self.copy_with(MERGED_COPY, 0).await;
        // But a backfill may still be under way.
        for _ in 0..60 {
            if source.len() != copy.len() || copy.iter().any(|row| !source.contains(row)) {
                sleep(PAUSE).await;
                copy = self.copy_with(MERGED_COPY, 0).await;
            }
        }
        self.record(Event::Replicated { source, copy });
    }

    async fn add_events(&self, postgres: &Postgres) {
        let mut count = EVENTS_AT_ONCE;
        while !self.is_calm() {
            self.insert_events(postgres, count).await;
            count += EVENTS_AT_ONCE;
            sleep(PAUSE).await;
        }
        // Changes wait for the backfill, so all rows are due once the last has arrived.
        self.copy_with(HISTORY_COPY, count - 1).await;
        self.acknowledge(HISTORY_COPY, &(0..count));
    }

    async fn insert_events(&self, postgres: &Postgres, first: u64) {
        let ids = first..first + EVENTS_AT_ONCE;
        self.offer(HISTORY_COPY, &ids, false);
        let rows = format!("SELECT id, id FROM generate_series({first}, {}) AS id", ids.end - 1);
        self.at_source(postgres, &format!("INSERT INTO events {rows} ON CONFLICT DO NOTHING"))
            .await;
    }

    /// Runs a script that may be repeated, until it succeeds. Its failures are none of rowonce's.
    async fn at_source(&self, postgres: &Postgres, script: &str) -> String {
        loop {
            match block_in_place(|| postgres.try_sql("source", script)) {
                Ok(rows) => return rows,
                Err(error) => self.record(Event::Note(format!("the source: {error:#}"))),
            }
            sleep(PAUSE).await;
        }
    }

    /// The key and the id of each row of a table, once this key is among them.
    async fn copy_with(&self, table: &str, key: u64) -> Vec<(u64, u64)> {
        loop {
            let rows =
                self.persist(table, async || scan::<Row>(&self.client().await?, table).await);
            let rows = rows.await;
            if rows.iter().any(|row| row.key == key) {
                return rows.iter().map(|row| (row.key, row.id)).collect();
            }
            sleep(PAUSE).await;
        }
    }

    async fn operate(&self, path: &str, body: Value) -> Result<()> {
        let mut operation = self.rest(&format!("/v1/{HERE}/{path}"), body).await?;
        while operation["done"] != true {
            sleep(Duration::from_millis(100)).await;
            let name = operation["name"].as_str().context("an operation has no name")?;
            operation = self.rest(&format!("/v1/{name}"), Value::Null).await?;
        }
        ensure!(operation["error"].is_null(), "{operation}");
        Ok(())
    }
}
