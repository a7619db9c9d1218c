//! Times the sides of each target in turns, and reports their ratios.

use std::fs::File;
use std::io::Write;
use std::process::ExitCode;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use serde::Serialize;

use crate::{Contest, Target, quartiles};

/// Enough input that neither a core's cache nor its branch predictor can hold it.
const PARTS: usize = 4;
const ROUNDS: usize = 21;

/// Runs the command line `[--record FILE] [ROW…]`, which fails if a target is missed.
///
/// With no row it measures all of `targets`. FILE gains a line of JSON for each row.
pub fn ratios(targets: &[Target]) -> Result<ExitCode> {
    ensure!(!cfg!(debug_assertions), "timings need a release build; add --release");
    let (chosen, path) = parse(std::env::args().skip(1), targets)?;
    let open = |path: String| {
        let file = File::options().create(true).append(true).open(&path);
        file.with_context(|| format!("cannot append to {path}"))
    };
    let mut record = path.map(open).transpose()?;
    let mut all_met = true;
    for target in chosen {
        let figure = report(target)?;
        all_met &= figure.ratio >= figure.must;
        if let Some(file) = &mut record {
            writeln!(file, "{}", serde_json::to_string(&figure)?)?;
        }
    }
    Ok(if all_met { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

/// A line of the record. `low` and `high` are quartiles.
#[derive(Serialize)]
struct Figure {
    row: String,
    what: &'static str,
    peer: &'static str,
    ratio: f64,
    low: f64,
    high: f64,
    must: f64,
    goal: Option<f64>,
}

fn parse(
    mut arguments: impl Iterator<Item = String>,
    targets: &[Target],
) -> Result<(Vec<&Target>, Option<String>)> {
    let rows: Vec<_> = targets.iter().map(|target| target.row.to_string()).collect();
    let usage = format!("the arguments are [--record FILE] [{}]…", rows.join("|"));
    let (mut chosen, mut path) = (Vec::new(), None);
    while let Some(argument) = arguments.next() {
        if argument == "--record" {
            path = Some(arguments.next().with_context(|| format!("no FILE is given; {usage}"))?);
        } else {
            let index = rows.iter().position(|row| *row == argument);
            let index = index.with_context(|| format!("there is no row {argument:?}; {usage}"))?;
            chosen.push(&targets[index]);
        }
    }
    if chosen.is_empty() {
        chosen.extend(targets);
    }
    Ok((chosen, path))
}

fn report(target: &Target) -> Result<Figure> {
    let &Target { row, path: what, peer, must, goal, .. } = target;
    println!("Row {row}: {what}");
    let mut products = [1.0; 3];
    for &workload in target.workloads {
        let mut contest = target.contest(workload, PARTS)?;
        let rates = measure(&mut contest)?;
        let mut against_best = [f64::INFINITY; 3];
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
            if ratio < against_best[1] {
                against_best = [low, ratio, high];
            }
        }
        products.iter_mut().zip(against_best).for_each(|(product, ratio)| *product *= ratio);
    }
    let [low, ratio, high] = products.map(|it| it.powf(1.0 / target.workloads.len() as f64));
    let verdict = if ratio >= must { "met" } else { "MISSED" };
    print!("  {ratio:.2}x (quartiles {low:.2}-{high:.2}), must be {must:.2}x: {verdict}");
    if let Some(goal) = goal {
        print!("; goal {goal:.2}x: {}", if ratio >= goal { "met" } else { "not met" });
    }
    println!("\n");
    Ok(Figure { row: row.to_string(), what, peer, ratio, low, high, must, goal })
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
