//! Power cuts beneath the embedded store, which SIGKILL cannot show since the kernel keeps its cache.
//!
//! A server runs under strace. Its calls are then replayed on a disk that keeps only what was synced,
//! and at each acknowledgement that disk must hold a sound store with every row acknowledged so far.

mod replay;

use std::fs;
use std::io::ErrorKind;
use std::path::Path;
use std::process::Command;

use anyhow::{Result, ensure};
use rowonce::Client;
use tempfile::TempDir;

use crate::node::{Node, signal};
use crate::workload::{Row, SCHEMA};
use replay::{Call, Disk};

const APPENDS: u64 = 8;
const CALLS: &str = "openat,mkdir,write,pwrite64,writev,sendto,sendmsg,ftruncate,fsync,fdatasync,\
                     rename,renameat,renameat2,linkat,unlink";

pub(crate) fn run(binary: &Path) -> Result<()> {
    if Command::new("strace").arg("-V").output().is_err_and(|it| it.kind() == ErrorKind::NotFound) {
        eprintln!("Left out: the power cuts (they need strace)");
        return Ok(());
    }
    let folder = TempDir::with_prefix("rowonce-power-")?;
    let root = fs::canonicalize(folder.path())?.join("disk");
    let calls = trace(binary, &root)?;
    // Setting up the writer names the stream too, so the last ones are the acknowledgements.
    let mut cuts: Vec<_> =
        (0..calls.len()).filter(|&at| calls[at].sends(b"streams/_default")).collect();
    ensure!(cuts.len() >= APPENDS as usize, "the trace lacks the acknowledgements");
    let cuts = cuts.split_off(cuts.len() - APPENDS as usize);

    let survives = |is_heeded: &dyn Fn(&Call) -> bool| -> Result<()> {
        let (mut disk, mut replayed) = (Disk::new(&root), 0);
        for (count, &cut) in (1..).zip(&cuts) {
            calls[replayed..cut]
                .iter()
                .filter(|it| is_heeded(it))
                .try_for_each(|it| disk.apply(it))?;
            replayed = cut;
            let image = TempDir::new_in(folder.path())?;
            disk.write_synced(image.path())?;
            rowonce(binary, image.path(), "check")?;
            let rows = rowonce(binary, image.path(), "cat w.rows")?.lines().count();
            ensure!(rows >= count, "{count} rows were acknowledged, and a power cut leaves {rows}");
        }
        Ok(())
    };
    survives(&|_| true)?;
    for spoiled in ["store.sqlite-wal", "#1", "/batches"] {
        let outcome = survives(&|call| !call.syncs(spoiled));
        ensure!(outcome.is_err(), "the test does not notice when {spoiled} is never synced");
    }
    println!("Power: {APPENDS} cuts lost nothing, and each of three syncs proved needed");
    Ok(())
}

fn trace(binary: &Path, root: &Path) -> Result<Vec<Call>> {
    fs::create_dir(root)?;
    let (log, mut strace) = (root.with_extension("trace"), Command::new("strace"));
    strace.args(["-f", "-y", "-xx", "-qq", "-z", "-s", "4000000", "-e", "signal=none", "-e"]);
    strace
        .arg(format!("trace={CALLS}"))
        .arg("-o")
        .arg(&log)
        .arg(binary)
        .arg("--data")
        .arg(root.join("data"));
    strace
        .env_clear()
        .envs(std::env::var_os("PATH").map(|it| ("PATH", it)))
        .env("ROWONCE_LOG", "error");
    let mut node = Node::start(strace)?;
    let written = tokio::runtime::Runtime::new()?.block_on(async {
        let client = Client::connect(&format!("http://127.0.0.1:{}", node.port)).await?;
        let writer = client.writer("w.rows").create_with(&SCHEMA.parse()?).at_least_once().await?;
        for id in 0..APPENDS {
            let text = (id % 3 == 1).then(|| "x".repeat(270_000));
            writer.write(&Row { key: 0, id, text }).await?;
            writer.flush().await?;
        }
        anyhow::Ok(())
    });
    let tracer = node.process.id();
    let server = fs::read_to_string(format!("/proc/{tracer}/task/{tracer}/children"))?;
    signal(server.trim().parse()?, "TERM")?;
    node.process.wait()?;
    written?;
    Ok(fs::read_to_string(log)?.lines().filter_map(Call::parse).collect())
}

fn rowonce(binary: &Path, disk: &Path, words: &str) -> Result<String> {
    let mut command = Command::new(binary);
    let output = command
        .env_clear()
        .env("ROWONCE_DATA", disk.join("data"))
        .args(words.split(' '))
        .output()?;
    let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
    ensure!(
        output.status.success(),
        "after a power cut: {}{}",
        text(&output.stdout),
        text(&output.stderr)
    );
    Ok(text(&output.stdout))
}
