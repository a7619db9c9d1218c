//! `rowonce check`

use anyhow::{Result, ensure};
use rowonce::LocalStore;
use rowonce_store::{Checked, Damage, Store};
use serde_json::json;

use crate::global::Global;
use crate::{cluster, output};

#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    store: cluster::Args,
}

pub(crate) async fn run(args: Args, global: &Global) -> Result<()> {
    global.require_local("check")?;
    let store = args.store.or_data(global)?.open_to_read(global).await?;
    output::note(format_args!("Checking the store in {}", store.place()));
    let Checked { records, batches, bytes, damage } = check(&store).await?;
    if global.json {
        let named = |Damage { log, what }: &Damage| json!({"table": log, "problem": what});
        let damage: Vec<_> = damage.iter().map(named).collect();
        output::line(
            json!({"records": records, "batches": batches, "bytes": bytes, "damage": damage}),
        )?;
    } else {
        damage.iter().map(describe).try_for_each(output::line)?;
        let verdict = if damage.is_empty() { ", and found no damage" } else { "" };
        output::line(format_args!(
            "Read {records} records and {batches} batches of {bytes} bytes{verdict}"
        ))?;
    }
    ensure!(
        damage.is_empty(),
        "the store is damaged; restore it from a copy, or remove the tables named and load them afresh"
    );
    Ok(())
}

pub(super) async fn check(store: &Store) -> Result<Checked> {
    Ok(match LocalStore::over(store.clone(), None).await {
        Ok(store) => store.warehouse().check().await?,
        // Even its settings are damaged.
        Err(_) => store.check().await?,
    })
}

pub(super) fn describe(Damage { log, what }: &Damage) -> String {
    format!("{}: {what}", log.as_deref().unwrap_or("the store"))
}
