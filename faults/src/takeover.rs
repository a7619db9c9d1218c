//! Times how soon a stream leaves a node that is frozen, and one that is killed.
//!
//! This comes before the other faults, since nothing can move while the database is out of reach.

use std::fs;
use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};

use crate::history::{Event, History};
use crate::nemesis::{freeze, kill};
use crate::site::Site;
use crate::workload::HISTORY_STREAM;

const GIVE_UP_AFTER: Duration = Duration::from_secs(60);

/// Returns how many faults that took.
pub(crate) fn run(site: &Site, history: &History) -> Result<usize> {
    if site.cluster.is_none() {
        return Ok(0);
    }
    let await_move = |fault: &str, from: usize| {
        let began = Instant::now();
        while holder(site).is_none_or(|node| node == from) && began.elapsed() < GIVE_UP_AFTER {
            sleep(Duration::from_millis(100));
        }
        let millis = began.elapsed().as_millis() as u64;
        history.record(Event::Takeover { fault: fault.into(), millis });
    };
    let victim = || holder(site).context("no node has logged that it runs the stream");
    let node = victim()?;
    freeze(site, node, || await_move("SIGSTOP", node))?;
    let node = victim()?;
    kill(site, history, node, || await_move("SIGKILL", node))?;
    Ok(2)
}

/// The node that began the stream last. Each line of a log starts with its time.
fn holder(site: &Site) -> Option<usize> {
    let (count, stream) = (site.nodes.lock().len(), format!("streams/{HISTORY_STREAM}"));
    let last_start = |node| {
        let log = fs::read_to_string(site.log(node)).ok()?;
        let line = log.lines().rfind(|it| it.contains(": replicating") && it.contains(&stream))?;
        Some((line.to_owned(), node))
    };
    (0..count).filter_map(last_start).max().map(|(_, node)| node)
}
