//! `rowonce compact`

use std::time::Duration;

use anyhow::Result;

use crate::global::Global;
use crate::{Usage, output, time};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// How long replaced rows stay readable by their time. The store keeps this setting
    /// [default: the store's, at first 7d]
    #[arg(long, value_name = "TIME", value_parser = time::duration)]
    retention: Option<Duration>,
}

pub(crate) async fn run(args: Args, global: &Global) -> Result<()> {
    if !global.is_local() {
        return Err(
            Usage("a server compacts by itself; this is for the embedded store".into()).into()
        );
    }
    let store = rowonce::LocalStore::open_idle(global.data()?, args.retention).await?;
    output::note(format_args!("Compacting the tables at {}", store.directory().display()));
    let done = store.warehouse().upkeep().await?;
    let counts = [
        ("compactions", done.compactions),
        ("dropped_rows", done.dropped_rows),
        ("expired_tables", done.expired_tables),
        ("expired_streams", done.expired_streams),
        ("orphan_files", done.orphan_files),
    ];
    match global.json {
        true => output::line(serde_json::Value::from_iter(counts)),
        false => counts.iter().try_for_each(|(what, count)| {
            output::line(format_args!("{:17}{count}", what.replace('_', " ")))
        }),
    }
}
