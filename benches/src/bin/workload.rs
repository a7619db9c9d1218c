//! `workload NAME ndjson|csv|schema ROWS`: writes a workload's rows, or its schema as JSON.

use std::io::{self, BufWriter, ErrorKind, Write};

use anyhow::{Context, Result, bail};
use rowonce_benches::{Format, Workload};

const USAGE: &str = "usage: workload events|orders|wide|messy ndjson|csv|schema ROWS";

fn main() -> Result<()> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let arguments: Vec<&str> = arguments.iter().map(String::as_str).collect();
    let written = match arguments[..] {
        [name, "schema"] | [name, "schema", _] => write_schema(name.parse()?),
        [name, "ndjson", rows] => write_rows(name.parse()?, Format::Ndjson, count(rows)?),
        [name, "csv", rows] => write_rows(name.parse()?, Format::Csv, count(rows)?),
        _ => bail!(USAGE),
    };
    match written {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        written => Ok(written?),
    }
}

fn count(rows: &str) -> Result<usize> {
    rows.parse().context(USAGE)
}

fn write_schema(workload: Workload) -> io::Result<()> {
    writeln!(io::stdout(), "{}", serde_json::to_string_pretty(&workload.schema())?)
}

fn write_rows(workload: Workload, format: Format, rows: usize) -> io::Result<()> {
    let mut out = BufWriter::with_capacity(1 << 16, io::stdout().lock());
    workload.write(format, rows, &mut out)?;
    out.flush()
}
