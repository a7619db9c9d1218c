//! Findings, and whether they meet their targets.

use std::fmt;
use std::fs::File;
use std::io::Write;
use std::time::Duration;

use anyhow::Result;
use rowonce_benches::quartiles;
use serde_json::json;

/// The seconds that rowonce and its peer took in each round, for the same rows.
#[derive(Default)]
pub(crate) struct Rounds(Vec<[f64; 2]>);

/// rowonce's rate over its peer's.
pub(crate) struct Finding {
    pub(crate) ratio: f64,
    pub(crate) low: f64,
    pub(crate) high: f64,
}

/// A row of the table in `docs/performance.md`, or one of its cases.
pub(crate) struct Row<'a> {
    pub(crate) number: u8,
    pub(crate) what: &'a str,
    pub(crate) peer: &'a str,
    pub(crate) must: f64,
    pub(crate) goal: f64,
}

impl Row<'_> {
    /// Also notes it for the chart.
    pub(crate) fn judge(&self, finding: &Finding) -> Result<bool> {
        let (&Self { number, what, peer, must, goal }, Finding { ratio, low, high }) =
            (self, finding);
        if let Some(path) = std::env::var_os("ROWONCE_FINDINGS") {
            let line = json!({
                "row": number.to_string(), "what": what, "peer": peer,
                "ratio": ratio, "low": low, "high": high, "must": must, "goal": goal,
            });
            writeln!(File::options().create(true).append(true).open(path)?, "{line}")?;
        }
        let text = format!("{what}: {finding}, must be {must:.2} (goal {goal:.2})");
        Ok(verdict(text, *ratio >= must))
    }
}

impl Rounds {
    pub(crate) fn push(&mut self, ours: Duration, theirs: Duration) {
        self.0.push([ours, theirs].map(|time| time.as_secs_f64()));
    }

    /// Prints each side's median rate.
    pub(crate) fn compare(&self, rows: usize, peer: &str) -> Finding {
        let median = |side: usize| quartiles(self.0.iter().map(|it| it[side]).collect())[1];
        let [ours, theirs] = [0, 1].map(|side| rows as f64 / median(side) / 1e3);
        println!("  rowonce {ours:.0}k/s  {peer} {theirs:.0}k/s");
        let [low, ratio, high] = quartiles(self.0.iter().map(|[a, b]| b / a).collect());
        Finding { ratio, low, high }
    }
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:.2} (quartiles {:.2}-{:.2})", self.ratio, self.low, self.high)
    }
}

pub(crate) fn latency_verdict(what: &str, mut delays: Vec<Duration>, most_millis: f64) -> bool {
    delays.sort();
    let percentile = |rank: usize| delays[(rank * (delays.len() - 1)).div_ceil(100)];
    let [median, p99, most] = [50, 99, 100].map(|rank| percentile(rank).as_secs_f64() * 1e3);
    let finding = format!("{what}: p99 {p99:.2} ms (median {median:.2}, most {most:.2})");
    verdict(format_args!("{finding}, must be under {most_millis}"), p99 < most_millis)
}

pub(crate) fn verdict(finding: impl fmt::Display, is_met: bool) -> bool {
    println!("  {finding}: {}", if is_met { "met" } else { "MISSED" });
    is_met
}
