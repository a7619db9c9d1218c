//! `rowonce replicate` from PostgreSQL into the embedded store: rows 12 and 13, its delay, and its
//! memory.

use std::collections::HashSet;
use std::fs::File;
use std::io::{BufRead, BufReader, BufWriter, Write};
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use rowonce::Client;
use rowonce_benches::{Format, Workload};
use rowonce_testbed::Postgres;
use tempfile::TempDir;
use tokio::time::sleep;

use crate::event::{Digest, Event};
use crate::memory::{peak_until_exit, under};
use crate::report::{Rounds, Row, latency_verdict};
use crate::server::{Running, open_store, rowonce, scratch, timed};

const ROUNDS: usize = 5;
const BACKFILLED_ROWS: usize = 2_000_000;
const BACKFILL: Row =
    Row { number: 12, what: "PostgreSQL backfill", peer: "psql", must: 0.5, goal: 0.9 };
const CHANGES: usize = 1_000_000;
const CHANGES_PER_TRANSACTION: usize = 100;
const DRAIN: Row =
    Row { number: 13, what: "PostgreSQL changes", peer: "pg_recvlogical", must: 0.7, goal: 1.0 };

const COMMITS: usize = 1001;
const MOST_MILLIS: f64 = 200.0;
/// Of 1 KiB each.
const ROWS_IN_LARGE_TRANSACTION: usize = 3 << 20;

const DATABASE: &str = "postgres";
const EVENTS: &str = "CREATE TABLE events (
    id bigint NOT NULL, user_id bigint NOT NULL, ts timestamptz NOT NULL, kind text NOT NULL,
    country text NOT NULL, session text NOT NULL, latency float8 NOT NULL, score float8 NOT NULL,
    mobile boolean NOT NULL, ok boolean NOT NULL, amount numeric(12, 2) NOT NULL, note text)";
const KEY: &str = "ALTER TABLE events ADD PRIMARY KEY (id)";

/// A stream of the table `events`, with a store and a slot of its own.
struct Replica<'a> {
    binary: &'a Path,
    url: String,
    dataset: String,
    folder: TempDir,
}

pub(crate) async fn backfill(binary: &Path) -> Result<bool> {
    println!("Row 12: PostgreSQL backfill");
    let (postgres, mut rounds) = (start(&[EVENTS]), Rounds::default());
    let sent = insert_events(binary, &postgres, BACKFILLED_ROWS, BACKFILLED_ROWS)?;
    postgres.sql(DATABASE, &format!("{KEY}; VACUUM FREEZE ANALYZE; CHECKPOINT"));
    for round in 0..ROUNDS {
        let replica = Replica::new(binary, &postgres, round)?;
        let (ours, _) = timed(replica.command().arg("--once"))?;
        let mut psql = postgres.client("psql", DATABASE);
        let (theirs, tag) = timed(psql.args(["-Xc", r"\copy events TO /dev/null"]))?;
        rounds.push(ours, theirs);
        ensure!(tag.trim() == format!("COPY {}", sent.rows), "psql said {tag}");
        replica.digest().await?.expect(sent, "rowonce")?;
    }
    BACKFILL.judge(&rounds.compare(sent.rows, BACKFILL.peer))
}

pub(crate) async fn drain(binary: &Path) -> Result<bool> {
    println!("Row 13: PostgreSQL changes, draining a slot");
    let postgres = start(&[EVENTS, KEY, "CREATE PUBLICATION peer FOR TABLE events"]);
    let sql = |script: &str| postgres.sql(DATABASE, script);
    // All slots are made first, so that every round of either side reads the same log.
    let (mut replicas, mut rounds) = (Vec::new(), Rounds::default());
    for round in 0..ROUNDS {
        replicas.push(Replica::new(binary, &postgres, round)?);
        timed(replicas[round].command().arg("--once"))?;
        sql(&format!("SELECT pg_create_logical_replication_slot('peer{round}', 'pgoutput')"));
    }
    let sent = insert_events(binary, &postgres, CHANGES, CHANGES_PER_TRANSACTION)?;
    let end = sql("SELECT pg_current_wal_lsn()");
    let inserts_in_slot = |round| {
        sql(&format!(
            "SELECT count(*) FROM pg_logical_slot_peek_binary_changes('peer{round}', NULL, NULL,
             'proto_version', '1', 'publication_names', 'peer') WHERE get_byte(data, 0) = ascii('I')"
        ))
    };
    ensure!(inserts_in_slot(0) == sent.rows.to_string(), "the peer's slot lacks changes");
    for (round, replica) in replicas.into_iter().enumerate() {
        let (ours, _) = timed(replica.command().arg("--once"))?;
        let mut peer = postgres.client("pg_recvlogical", DATABASE);
        peer.args(["--start", "--no-loop", "--file=/dev/null", "--dbname", DATABASE]);
        peer.args(["--option=proto_version=1", "--option=publication_names=peer"]);
        rounds.push(ours, timed(peer.args(["--endpos", &end, &format!("--slot=peer{round}")]))?.0);
        replica.digest().await?.expect(sent, "rowonce")?;
        let is_drained = sql(&format!(
            "SELECT confirmed_flush_lsn >= '{end}' FROM pg_replication_slots
             WHERE slot_name = 'peer{round}'"
        ));
        ensure!(is_drained == "t" || inserts_in_slot(round) == "0", "the peer left changes");
    }
    DRAIN.judge(&rounds.compare(sent.rows, DRAIN.peer))
}

/// From before an INSERT is sent until a scan in another process has its row.
pub(crate) async fn delay(binary: &Path) -> Result<bool> {
    println!("Replication's delay");
    let postgres = start(&[EVENTS, KEY]);
    let replica = Replica::new(binary, &postgres, 0)?;
    timed(replica.command().arg("--once"))?;
    let _following = Running(replica.quiet_command().spawn()?);
    let mut psql = postgres.client("psql", DATABASE);
    psql.args(["-X", "--set=ON_ERROR_STOP=1"]).stdin(Stdio::piped()).stdout(Stdio::piped());
    let mut psql = Running(psql.spawn()?);
    let mut statements = psql.0.stdin.take().context("no input")?;
    let mut tags = BufReader::new(psql.0.stdout.take().context("no output")?).lines();
    let (client, mut delays) = (replica.client().await?, Vec::new());
    for (index, line) in Workload::Events.rows(Format::Ndjson).take(1 + COMMITS).enumerate() {
        // Uneven, so that commits meet every phase of the replicator's timers.
        sleep(Duration::from_millis(index as u64 % 11)).await;
        let row = format!("json_populate_record(NULL::events, $row${}$row$)", line.trim_end());
        let (is_it, start) =
            (format!("id = {}", serde_json::from_str::<Event>(&line)?.id), Instant::now());
        statements.write_all(format!("INSERT INTO events SELECT * FROM {row};\n").as_bytes())?;
        ensure!(tags.next().transpose()?.as_deref() == Some("INSERT 0 1"), "an INSERT failed");
        while !has_row(&client, &replica.table(), &is_it).await? {
            ensure!(start.elapsed() < Duration::from_secs(60), "a row never arrived");
            sleep(Duration::from_millis(1)).await;
        }
        // The first waits for the process to start.
        delays.extend((index > 0).then(|| start.elapsed()));
    }
    Ok(latency_verdict("from commit to visible, merged", delays, MOST_MILLIS))
}

pub(crate) async fn large_transaction(binary: &Path) -> Result<bool> {
    println!("Replication's memory");
    let postgres = start(&["CREATE TABLE events (id bigint PRIMARY KEY, body text)"]);
    let (replica, rows) = (Replica::new(binary, &postgres, 0)?, ROWS_IN_LARGE_TRANSACTION);
    timed(replica.command().arg("--once"))?;
    let source = format!("SELECT n, repeat(md5(n::text), 32) FROM generate_series(1, {rows}) n");
    postgres.sql(DATABASE, &format!("INSERT INTO events {source}"));
    let peak = peak_until_exit(replica.quiet_command().arg("--once"))?;
    let (mut scan, mut stored) = (replica.client().await?.scan(&replica.table()).await?, 0);
    while let Some(batch) = scan.next_batch().await? {
        stored += batch.num_rows();
    }
    ensure!(stored == rows, "{rows} rows were inserted, and {stored} stored");
    Ok(under(&format!("replicate, one transaction of {} GiB", rows >> 20), peak, 512.0))
}

impl<'a> Replica<'a> {
    fn new(binary: &'a Path, postgres: &Postgres, number: usize) -> Result<Self> {
        let (url, dataset) = (postgres.url(DATABASE), format!("copy{number}"));
        Ok(Self { binary, url, dataset, folder: scratch(binary)? })
    }

    fn command(&self) -> Command {
        let mut command = rowonce(self.binary, &self.folder);
        command.args(["replicate", &self.url, &self.dataset]);
        command
    }

    fn quiet_command(&self) -> Command {
        let mut command = self.command();
        command.stdout(Stdio::null()).stderr(Stdio::null());
        command
    }

    fn table(&self) -> String {
        format!("{}.public_events", self.dataset)
    }

    async fn client(&self) -> Result<Client> {
        open_store(&self.folder).await
    }

    async fn digest(&self) -> Result<Digest> {
        Digest::of_table(&self.client().await?, &self.table()).await
    }
}

/// A server that does nothing in the background.
fn start(statements: &[&str]) -> Postgres {
    let postgres = Postgres::builder().setting("autovacuum", "off").setting("max_wal_size", "8GB");
    let postgres = postgres.setting("shared_buffers", "512MB").start();
    postgres.sql(DATABASE, &statements.join(";"));
    postgres
}

/// Passes over the few events whose id has come before.
fn insert_events(
    binary: &Path,
    postgres: &Postgres,
    rows: usize,
    rows_per_transaction: usize,
) -> Result<Digest> {
    let (folder, mut ids, mut digest) = (scratch(binary)?, HashSet::new(), Digest::default());
    let path = folder.path().join("events.sql");
    let mut script = BufWriter::new(File::create(&path)?);
    let mut events = Workload::Events.rows(Format::Ndjson).zip(Workload::Events.rows(Format::Csv));
    while digest.rows < rows {
        writeln!(script, "COPY events FROM STDIN (FORMAT csv);")?;
        let end = rows.min(digest.rows + rows_per_transaction);
        while digest.rows < end {
            let (json, csv) = events.next().context("no more rows")?;
            let event: Event = serde_json::from_str(&json)?;
            if ids.insert(event.id) {
                digest.add(&event);
                script.write_all(csv.as_bytes())?;
            }
        }
        writeln!(script, r"\.")?;
    }
    script.flush()?;
    timed(
        postgres.client("psql", DATABASE).args(["-Xq", "--set=ON_ERROR_STOP=1", "-f"]).arg(path),
    )?;
    Ok(digest)
}

async fn has_row(client: &Client, table: &str, predicate: &str) -> Result<bool> {
    let mut scan = client.scan_where(table, predicate).await?;
    while let Some(batch) = scan.next_batch().await? {
        if batch.num_rows() > 0 {
            return Ok(true);
        }
    }
    Ok(false)
}
