//! Row 8: a whole `load`, beside DuckDB's `CREATE TABLE AS` into a file.

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::Command;

use anyhow::Result;
use rowonce_benches::Format;
use tempfile::TempDir;

use crate::event::Digest;
use crate::files::{self, TABLE};
use crate::report::{Rounds, Row};
use crate::server::{installed, open_store, scratch, timed};

const ROWS: usize = 2_000_000;
const ROUNDS: usize = 7;

/// The decimal is one that DuckDB keeps in 64 bits, which it parses much faster than NUMERIC's 128.
const COLUMNS: &str = "{id: 'BIGINT', user_id: 'BIGINT', ts: 'TIMESTAMP', kind: 'VARCHAR',
    country: 'VARCHAR', session: 'VARCHAR', latency: 'DOUBLE', score: 'DOUBLE', mobile: 'BOOLEAN',
    ok: 'BOOLEAN', amount: 'DECIMAL(18, 2)', note: 'VARCHAR'}";
const EXPORT: &str = "COPY (SELECT * REPLACE (strftime(ts, '%Y-%m-%dT%H:%M:%S.%fZ') AS ts,
    amount::VARCHAR AS amount) FROM rows) TO 'rows.ndjson'";

pub(crate) async fn beside_duckdb(binary: &Path) -> Result<bool> {
    println!("Row 8: a whole `load` of {ROWS} events");
    let (sent, mut all_met) = (Digest::of_events(ROWS)?, true);
    for (format, what, reader, options) in [
        (Format::Ndjson, "load, NDJSON", "read_json", "format = 'newline_delimited'"),
        (Format::Csv, "load, CSV", "read_csv", "auto_detect = false, header = true"),
    ] {
        let (folder, mut rounds) = (scratch(binary)?, Rounds::default());
        let file = files::events(&folder, format, ROWS)?;
        let path = file.display().to_string().replace('\'', "''");
        let create =
            format!("CREATE TABLE rows AS FROM {reader}('{path}', {options}, columns = {COLUMNS})");
        for round in 1..=ROUNDS {
            let store = scratch(binary)?;
            let (ours, _) = timed(&mut files::load(binary, &store, &file)?)?;
            rounds.push(ours, timed(&mut duckdb(&store, &create)?)?.0);
            if round == ROUNDS {
                Digest::of_table(&open_store(&store).await?, TABLE)
                    .await?
                    .expect_in_order(sent, "rowonce")?;
                exported(&store)?.expect(sent, "DuckDB")?;
            }
        }
        let row = Row { number: 8, what, peer: "DuckDB", must: 2.0, goal: 4.0 };
        all_met &= row.judge(&rounds.compare(ROWS, row.peer))?;
    }
    Ok(all_met)
}

fn duckdb(folder: &TempDir, statement: &str) -> Result<Command> {
    let mut command = Command::new(installed("ROWONCE_DUCKDB")?);
    command.env_clear().env("HOME", folder.path()).current_dir(folder.path());
    command.args(["-bail", "peer.duckdb", "SET autoinstall_known_extensions = false", statement]);
    Ok(command)
}

fn exported(folder: &TempDir) -> Result<Digest> {
    timed(&mut duckdb(folder, EXPORT)?)?;
    let mut digest = Digest::default();
    for line in BufReader::new(File::open(folder.path().join("rows.ndjson"))?).split(b'\n') {
        digest.add_json(&line?)?;
    }
    Ok(digest)
}
