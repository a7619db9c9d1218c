//! `ratios [ROW…]`: measures rowonce beside its peers, and exits with 1 if a target is missed.

use std::process::ExitCode;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use rowonce_benches::{Contest, TARGETS, Target, quartiles};

/// Enough input that neither a core's cache nor its branch predictor can hold it.
const PARTS: usize = 4;
const ROUNDS: usize = 21;

fn main() -> Result<ExitCode> {
    ensure!(!cfg!(debug_assertions), "timings need a release build; add --release");
    let find = |row: String| {
        let target = TARGETS.iter().find(|target| target.row.to_string() == row);
        target.with_context(|| format!("there is no row {row:?}; usage: ratios [1|3|4|5|6|7|14]…"))
    };
    let mut targets = std::env::args().skip(1).map(find).collect::<Result<Vec<_>>>()?;
    if targets.is_empty() {
        targets.extend(TARGETS);
    }
    let mut all_met = true;
    for target in targets {
        all_met &= report(target)?;
    }
    Ok(if all_met { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn report(target: &Target) -> Result<bool> {
    println!("Row {}: {}", target.row, target.path);
    let mut product = 1.0;
    for &workload in target.workloads {
        let mut contest = target.contest(workload, PARTS)?;
        let rates = measure(&mut contest)?;
        let mut against_best = f64::INFINITY;
        for (peer, peer_rates) in contest.sides.iter().zip(&rates).skip(1) {
            let ratios = rates[0].iter().zip(peer_rates).map(|(ours, theirs)| ours / theirs);
            let [low, ratio, high] = quartiles(ratios.collect());
            let [ours, theirs] = [&rates[0], peer_rates].map(|it| quartiles(it.clone())[1] / 1e6);
            println!(
                "  {:<7} rowonce {ours:>6.3}M rows/s  {:<18} {theirs:>6.3}M rows/s  \
                 {ratio:>5.2}x (quartiles {low:.2}-{high:.2})",
                workload.name(),
                peer.name(),
            );
            against_best = against_best.min(ratio);
        }
        product *= against_best;
    }
    let ratio = product.powf(1.0 / target.workloads.len() as f64);
    let met = ratio >= target.must;
    println!(
        "  {ratio:.2}x, must be {:.2}x: {}\n",
        target.must,
        if met { "met" } else { "MISSED" }
    );
    Ok(met)
}

/// Each side's rows per second in each round. The sides take turns, so drift hits all alike.
fn measure(contest: &mut Contest) -> Result<Vec<Vec<f64>>> {
    let rows = (contest.parts * contest.rows_per_part) as f64;
    let mut rates = vec![Vec::new(); contest.sides.len()];
    for round in 0..ROUNDS {
        for turn in 0..rates.len() {
            let side = (round + turn) % rates.len();
            let start = Instant::now();
            (0..contest.parts).try_for_each(|part| contest.sides[side].run(part))?;
            rates[side].push(rows / start.elapsed().as_secs_f64());
        }
    }
    Ok(rates)
}
