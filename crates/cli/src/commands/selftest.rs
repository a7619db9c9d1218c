//! `rowonce selftest`

use std::time::{SystemTime, UNIX_EPOCH};

use anyhow::{Result, ensure};
use rowonce::arrow::Printer;
use rowonce::writer::WriterBuilder;
use rowonce::{Client, MemoryCheckpoints, Schema, Table};
use serde_json::{Value, json};

use crate::global::Global;
use crate::output;

/// A check's table removes itself by then, even if the check is killed.
const TABLE_LIFE_MILLIS: u128 = 3_600_000;
const CHECKS: [&str; 8] = [
    "types",
    "at_least_once",
    "ordered",
    "exactly_once",
    "atomic",
    "upsert",
    "new_column",
    "multiplexed",
];

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Where each check makes a small table, and deletes it again. Created if it is missing
    dataset: String,
}

struct Check<'a> {
    client: &'a Client,
    table: String,
    expires_millis: u128,
}

pub(crate) async fn run(args: Args, global: &Global) -> Result<()> {
    let client = global.client().await?;
    output::note(format_args!("Writing to {} at {}", args.dataset, client.destination()));
    // A destination that cannot be reached is one error, not one for each check.
    client.find_table(&format!("{}.rowonce_selftest", args.dataset)).await?;
    let (now, mut failed) = (SystemTime::now().duration_since(UNIX_EPOCH)?.as_millis(), 0);
    for name in CHECKS {
        let table = format!("{}.rowonce_selftest_{name}_{now}", args.dataset);
        let check = Check { client: &client, table, expires_millis: now + TABLE_LIFE_MILLIS };
        let problem = check.run(name).await.err().map(|error| error.to_string());
        // It may never have been created, and it expires anyway.
        client.delete_table(&check.table).await.ok();
        failed += usize::from(problem.is_some());
        output::line(match (global.json, problem) {
            (true, problem) => json!({"check": name, "problem": problem}).to_string(),
            (false, None) => format!("ok      {name}"),
            (false, Some(problem)) => format!("FAILED  {name}: {}", output::printable(&problem)),
        })?;
    }
    ensure!(failed == 0, "{failed} of {} checks failed; their lines say why", CHECKS.len());
    Ok(())
}

impl Check<'_> {
    async fn run(&self, name: &str) -> Result<()> {
        match name {
            "types" => self.types().await,
            "at_least_once" => self.at_least_once(|writer| writer.gzip()).await,
            "ordered" => self.ordered().await,
            "exactly_once" => self.exactly_once().await,
            "atomic" => self.atomic().await,
            "upsert" => self.upsert().await,
            "new_column" => self.new_column().await,
            _ => self.at_least_once(|writer| writer.multiplexed()).await,
        }
    }

    async fn types(&self) -> Result<()> {
        let columns = "id:INT64,b:BOOL,f:FLOAT64,n:NUMERIC,bn:BIGNUMERIC,s:STRING,y:BYTES,d:DATE,\
                       t:TIME,dt:DATETIME,ts:TIMESTAMP,j:JSON,xs:INT64:REPEATED";
        let row = json!({
            "id": 0, "b": false, "f": 0.1, "n": "12345678901234567890.123456789", "bn": "-1.5",
            "s": "", "y": "/wA=", "d": "2024-02-29", "t": "23:59:58.125", "dt": "0001-01-01T00:00:00",
            "ts": "9999-12-31T23:59:59.999999Z", "j": {"a": [1]}, "xs": [1, 2],
        });
        self.create(columns, &[]).await?;
        let writer = self.writer().ordered().await?;
        writer.write(&row).await?;
        writer.finish().await?;
        self.expect(&[row]).await
    }

    async fn at_least_once(
        &self,
        set: fn(WriterBuilder<Value>) -> WriterBuilder<Value>,
    ) -> Result<()> {
        self.create("id:INT64", &[]).await?;
        let writer = set(self.writer()).at_least_once().await?;
        writer.write(&id(1)).await?;
        writer.finish().await?;
        let mut rows = self.rows().await?;
        rows.dedup();
        ensure!(rows == [id(1)], "expected the row with id 1, but found {}", json!(rows));
        Ok(())
    }

    async fn ordered(&self) -> Result<()> {
        self.create("id:INT64", &[]).await?;
        let writer = self.writer().batch_bytes(1).ordered().await?;
        let rows: Vec<_> = (0..20).map(id).collect();
        for row in &rows {
            writer.write(row).await?;
        }
        writer.finish().await?;
        self.expect(&rows).await
    }

    /// The first writer is abandoned with a row behind its checkpoint, as in a crash.
    async fn exactly_once(&self) -> Result<()> {
        self.create("id:INT64", &[]).await?;
        let checkpoints = MemoryCheckpoints::new();
        let mut first = self.writer().exactly_once(checkpoints.clone()).await?;
        first.write(&id(1)).await?;
        first.checkpoint("2").await?;
        first.write_acked(&id(2)).await?.await?;
        drop(first);
        self.expect(&[id(1)]).await?;

        let second = self.writer().exactly_once(checkpoints).await?;
        ensure!(second.position() == Some(b"2"), "the second writer did not resume at row 2");
        second.write(&id(2)).await?;
        second.finish("3").await?;
        self.expect(&[id(1), id(2)]).await
    }

    async fn atomic(&self) -> Result<()> {
        self.create("id:INT64", &[]).await?;
        let checkpoints = MemoryCheckpoints::new();
        let mut first = self.writer().atomic(checkpoints.clone()).await?;
        first.write(&id(1)).await?;
        first.checkpoint("2").await?;
        drop(first);
        self.expect(&[]).await?;

        let second = self.writer().atomic(checkpoints).await?;
        second.write(&id(2)).await?;
        second.finish("3").await?;
        self.expect(&[id(1), id(2)]).await
    }

    async fn upsert(&self) -> Result<()> {
        self.create("id:INT64,state:STRING", &["id"]).await?;
        let row = |id: u32, state: &str| json!({"id": id, "state": state});
        let writer = self.writer().upsert().await?;
        for row in [row(1, "new"), row(2, "new"), row(1, "paid")] {
            writer.upsert(&row).await?;
        }
        writer.delete(&id(2)).await?;
        writer.finish().await?;
        self.expect(&[row(1, "paid")]).await
    }

    async fn new_column(&self) -> Result<()> {
        self.create("id:INT64", &[]).await?;
        let writer = self.writer().ordered().await?;
        writer.write_acked(&id(1)).await?.await?;
        self.client.add_columns(&self.table, &"note:STRING".parse()?).await?;
        let later = json!({"id": 2, "note": "new"});
        writer.write(&later).await?;
        writer.finish().await?;
        self.expect(&[json!({"id": 1, "note": null}), later]).await
    }

    async fn create(&self, columns: &str, key: &[&str]) -> Result<()> {
        let mut table =
            Table::new(self.client.table_name(&self.table)?, columns.parse::<Schema>()?);
        if !key.is_empty() {
            table = table.with_primary_key(key.iter().copied());
        }
        table.settings.insert("expirationTime".into(), self.expires_millis.to_string().into());
        Ok(self.client.create_table_with(&table).await.map(drop)?)
    }

    fn writer(&self) -> WriterBuilder<Value> {
        self.client.writer(&self.table)
    }

    async fn expect(&self, expected: &[Value]) -> Result<()> {
        let rows = self.rows().await?;
        ensure!(rows == expected, "expected {}, but found {}", json!(expected), json!(rows));
        Ok(())
    }

    /// Sorted by id, since Google keeps no order.
    async fn rows(&self) -> Result<Vec<Value>> {
        // Google's Read API refuses a table whose changes are not merged yet.
        let table = self.client.table(&self.table).await?;
        let mut scan = match table.primary_key().is_empty() {
            true => self.client.scan(&self.table).await?,
            false => self.client.query(&format!("SELECT * FROM `{}`", table.name)).await?,
        };
        let (printer, mut text) = (Printer::new(scan.schema()), Vec::new());
        while let Some(batch) = scan.next_batch().await? {
            printer.write_ndjson(&batch, &mut text)?;
        }
        let rows = serde_json::Deserializer::from_slice(&text).into_iter();
        let mut rows: Vec<Value> = rows.collect::<Result<_, _>>()?;
        rows.sort_by_key(|row| row["id"].as_u64());
        Ok(rows)
    }
}

fn id(id: u32) -> Value {
    json!({ "id": id })
}
