//! `rowonce schedule`

use anyhow::Result;
use jiff::Timestamp;
use rowonce_schedule::Schedule;

use crate::global::Global;
use crate::{Usage, output};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Such as "every 6 hours" or "1st,3rd monday of month 15:30", in UTC
    #[arg(required = true)]
    schedule: Vec<String>,

    /// Print the runs after this time, which is UTC unless it has an offset [default: now]
    #[arg(long, value_name = "TIME", value_parser = crate::time::instant)]
    after: Option<Timestamp>,

    /// How many runs to print
    #[arg(long, alias = "limit", short = 'n', value_name = "N", default_value_t = 5)]
    #[arg(value_parser = clap::value_parser!(u32).range(1..=1_000_000))]
    count: u32,
}

pub(crate) fn run(args: Args, global: &Global) -> Result<()> {
    let schedule: Schedule =
        args.schedule.join(" ").parse().map_err(|error| Usage(format!("{error}")))?;
    let first = schedule.next_after(args.after.unwrap_or_else(Timestamp::now));
    let runs = std::iter::successors(first, |&run| schedule.next_after(run));
    let runs: Vec<_> = runs.take(args.count as usize).map(|run| run.to_string()).collect();
    if runs.len() < args.count as usize {
        output::note("Later runs would fall past the year 9999");
    }
    match global.json {
        true => output::line(serde_json::to_string(&runs)?),
        false if runs.is_empty() => Ok(()),
        false => output::line(runs.join("\n")),
    }
}
