//! One run: sets up, lets the workloads and the faults loose, waits for rest, and has it judged.

use std::fs;
use std::path::Path;
use std::sync::atomic::Ordering;
use std::thread;

use anyhow::{Context, Result};
use rowonce_testbed::Link;

use crate::history::{self, Event, History};
use crate::site::{Kind, Site};
use crate::workload::Work;
use crate::{checker, nemesis, takeover};

#[derive(clap::Args)]
pub(crate) struct Plan {
    /// How long faults go on
    #[arg(long, default_value_t = 60)]
    pub(crate) seconds: u64,
    /// Decides the faults and the writes, though not how they interleave [default: a random one]
    #[arg(long)]
    pub(crate) seed: Option<u64>,
    /// Take away the guard against doubled rows: the ordered writer sends no offsets
    #[arg(long)]
    pub(crate) without_offsets: bool,
}

/// Returns the violations. If there are any, the history and the nodes' logs are kept.
pub(crate) fn run(binary: &Path, kind: Kind, plan: &Plan) -> Result<Vec<String>> {
    let seed = plan.seed.unwrap_or_else(|| fastrand::u64(..1_000_000));
    let mut folder = tempfile::TempDir::with_prefix("rowonce-faults-")?;
    folder.disable_cleanup(true);
    let path = folder.path().join("history.ndjson");
    println!("{kind:?}: {} s with --seed {seed}, in {}", plan.seconds, folder.path().display());
    let (site, history) =
        (Site::start(binary, kind, folder.path(), plan.seconds)?, History::create(&path)?);

    let runtime =
        tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build()?;
    let work = runtime.block_on(Work::prepare(&site, &history, seed, plan.without_offsets))?;
    let faults = thread::scope(|scope| {
        let nemesis = scope.spawn(|| {
            let faults = takeover::run(&site, &history)
                .and_then(|first| Ok(first + nemesis::run(&site, &history, seed, plan.seconds)?));
            work.is_calm.store(true, Ordering::SeqCst);
            faults
        });
        runtime.block_on(work.run());
        nemesis.join().expect("it does not panic")
    })?;
    inspect(&site, &history)?;

    let verdict = checker::check(history::read(&path)?);
    let links = site.cluster.iter().flat_map(|cluster| cluster.links.iter().flatten());
    println!(
        "{kind:?}: {faults} faults, {} lost COMMIT replies, {} acknowledged rows, {} reads, {} slots, \
         {} failed calls, at most {} MiB in a node and {} ms for a takeover: {} violations",
        links.map(Link::commits_lost).sum::<u32>(),
        verdict.acked_rows,
        verdict.reads,
        verdict.slots,
        verdict.failed_calls,
        verdict.memory_mib,
        verdict.takeover_millis,
        verdict.violations.len()
    );
    folder.disable_cleanup(!verdict.violations.is_empty() && !plan.without_offsets);
    Ok(verdict.violations)
}

fn inspect(site: &Site, history: &History) -> Result<()> {
    let broken = |what| history.record(Event::Broken(what));
    let count = site.nodes.lock().len();
    for number in 0..count {
        site.examine(number, history)?;
        let log = fs::read_to_string(site.log(number))?;
        if let Some(line) = log.lines().find(|line| line.contains("panicked")) {
            broken(format!("node {number}: {line}"));
        }
    }
    let check = site.command(0).arg("check").output().context("cannot check the store")?;
    if !check.status.success() {
        broken(String::from_utf8_lossy(&[check.stdout, check.stderr].concat()).into());
    }
    Ok(())
}
