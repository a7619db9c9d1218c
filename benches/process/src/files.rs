//! Files of events, and a `load` of them.

use std::fs::{self, File};
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;
use rowonce_benches::{Format, Workload};
use tempfile::TempDir;

use crate::server::rowonce;

pub(crate) const TABLE: &str = "bench.rows";

/// Synced, so that writing it back takes no time from what is measured.
pub(crate) fn write(path: &Path, workload: Workload, format: Format, rows: usize) -> Result<()> {
    let mut file = BufWriter::new(File::create(path)?);
    workload.write(format, rows, &mut file)?;
    file.flush()?;
    Ok(file.get_ref().sync_all()?)
}

pub(crate) fn events(folder: &TempDir, format: Format, rows: usize) -> Result<PathBuf> {
    let path = folder.path().join(format!("events.{format:?}").to_lowercase());
    write(&path, Workload::Events, format, rows)?;
    Ok(path)
}

/// Loads events into [`TABLE`] of this store, with their schema given.
pub(crate) fn load(binary: &Path, store: &TempDir, input: &Path) -> Result<Command> {
    let schema = store.path().join("schema.json");
    fs::write(&schema, serde_json::to_vec(&Workload::Events.schema())?)?;
    let mut command = rowonce(binary, store);
    command.args(["load", TABLE]).arg(input).arg("--schema").arg(schema);
    Ok(command)
}
