//! A Datastream stream of a table whose rows are inserted, updated and deleted all the while.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use rowonce_testbed::Postgres;
use serde_json::{Value, json};
use tokio::task::block_in_place;
use tokio::time::sleep;

use super::{Row, Work, scan};
use crate::history::Event;

const HERE: &str = "projects/local/locations/local";

impl Work<'_> {
    pub(super) async fn create_stream(&self) -> Result<()> {
        let postgres = &self.site.cluster.as_ref().context("it has no database")?.postgres;
        postgres.sql(
            "source",
            "CREATE TABLE stock (key bigint PRIMARY KEY, id bigint NOT NULL);
             INSERT INTO stock SELECT generate_series(1, 500), 0;
             CREATE PUBLICATION stock FOR ALL TABLES;
             SELECT pg_create_logical_replication_slot('stock', 'pgoutput')",
        );
        let login = json!({"hostname": "127.0.0.1", "port": postgres.port(), "database": "source",
            "username": Postgres::USER, "password": Postgres::PASSWORD});
        let stream = json!({"displayName": "Stock", "backfillAll": {},
            "sourceConfig": {"sourceConnectionProfile": format!("{HERE}/connectionProfiles/source"),
                "postgresqlSourceConfig": {"replicationSlot": "stock", "publication": "stock"}},
            "destinationConfig": {"destinationConnectionProfile": format!("{HERE}/connectionProfiles/tables"),
                "bigqueryDestinationConfig": {"dataFreshness": "0s", "singleTargetDataset": {"datasetId": "w"}}}});
        for (path, body) in [
            (
                "connectionProfiles?connectionProfileId=source",
                json!({"displayName": "Source", "postgresqlProfile": login}),
            ),
            (
                "connectionProfiles?connectionProfileId=tables",
                json!({"displayName": "Tables", "bigqueryProfile": {}}),
            ),
            ("streams?streamId=stock", stream),
            ("streams/stock:run", json!({})),
        ] {
            let mut operation = self.rest(&format!("/v1/{HERE}/{path}"), body).await?;
            while operation["done"] != true {
                sleep(Duration::from_millis(100)).await;
                let name = operation["name"].as_str().context("an operation has no name")?;
                operation = self.rest(&format!("/v1/{name}"), Value::Null).await?;
            }
            ensure!(operation["error"].is_null(), "{operation}");
        }
        Ok(())
    }

    pub(super) async fn replicate(&self, postgres: &Postgres) {
        let sql = async |script: String| block_in_place(|| postgres.try_sql("source", &script));
        let (mut random, mut round) = (fastrand::Rng::with_seed(self.seed), 0);
        while !self.is_calm() {
            let [changed, deleted] = [(); 2].map(|()| random.u32(1..1000));
            round += 1;
            let script = format!(
                "BEGIN; INSERT INTO stock SELECT generate_series({changed}, {changed} + 20), {round}
                     ON CONFLICT (key) DO UPDATE SET id = {round};
                 DELETE FROM stock WHERE key BETWEEN {deleted} AND {deleted} + 10; COMMIT"
            );
            sql(script).await.ok();
            sleep(Duration::from_millis(500)).await;
        }
        // Once this row has arrived, so has every change before it.
        let last = "INSERT INTO stock VALUES (0, 0) ON CONFLICT DO NOTHING;
                    SELECT json_agg(ARRAY[key, id]) FROM stock";
        let source = async || Ok(serde_json::from_str(&sql(last.into()).await?)?);
        let source = self.persist("the source", source).await;
        let copy = async || {
            let rows = scan::<Row>(&self.client().await?, "w.public_stock").await?;
            ensure!(rows.iter().any(|row| row.key == 0), "its last row has not arrived");
            Ok(rows.iter().map(|row| (row.key, row.id)).collect::<Vec<_>>())
        };
        let mut rows = self.persist("the copy", &copy).await;
        // But a backfill may still be under way.
        let same = |source: &Vec<(u64, u64)>, rows: &[(u64, u64)]| {
            source.len() == rows.len() && rows.iter().all(|row| source.contains(row))
        };
        for _ in 0..60 {
            if !same(&source, &rows) {
                sleep(Duration::from_millis(500)).await;
                rows = self.persist("the copy", &copy).await;
            }
        }
        self.record(Event::Replicated { source, copy: rows });
    }
}
