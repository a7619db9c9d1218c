//! `rowonce backup` and `rowonce restore`

use std::path::PathBuf;
use std::{fs, io};

use anyhow::{Context, Result, bail, ensure};
use rowonce_store::{Copied, Store};
use serde_json::json;
use tempfile::TempDir;

use super::check;
use crate::global::Global;
use crate::secret::keys_at_hand;
use crate::{cluster, output};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The folder of the copy, which is itself an embedded store
    folder: PathBuf,

    #[command(flatten)]
    store: cluster::Args,
}

pub(crate) async fn backup(Args { folder, store: args }: Args, global: &Global) -> Result<()> {
    global.require_local("backup")?;
    let args = args.or_data(global)?;
    let is_free = match fs::read_dir(&folder) {
        Ok(mut entries) => entries.next().is_none(),
        Err(error) => error.kind() == io::ErrorKind::NotFound,
    };
    ensure!(is_free, "{} is in use; name a new folder for each copy", folder.display());
    let (store, folder) = (args.open_to_read(global).await?, std::path::absolute(folder)?);
    output::note(format_args!("Copying the store in {} to {}", store.place(), folder.display()));

    // Under another name until it is whole, so that no part of a copy passes for one.
    let failed =
        || format!("cannot write {}; check its path and its parent's rights", folder.display());
    let parent = folder.parent().with_context(failed)?;
    fs::create_dir_all(parent).with_context(failed)?;
    let unfinished = TempDir::with_prefix_in("rowonce-unfinished-", parent).with_context(failed)?;
    let copy = Store::open(unfinished.path()).await?;
    let copied = store.copy_to(&copy).await?;
    let way_out = "`rowonce check` names all of the damage, and the way out";
    require_sound(&copy, store.place(), way_out).await?;
    let keys = keys_at_hand(store.directory());
    let has_key = args.is_given() || cluster::note_key(&copy, &keys).await?;
    copy.close().await;
    fs::rename(unfinished.path(), &folder).with_context(failed)?;
    if cfg!(unix) {
        fs::File::open(parent).and_then(|parent| parent.sync_all()).with_context(failed)?;
    }
    if !has_key {
        output::note(
            "warning: neither ROWONCE_SECRET_KEY nor secret.key opens the secrets in the copy; find \
             the key that the server has, and keep it too",
        );
    } else if !keys.is_empty() || args.is_given() {
        output::note(
            "The secret key is not in the copy. Keep ROWONCE_SECRET_KEY or secret.key too.",
        );
    }
    report(copied, global)
}

pub(crate) async fn restore(Args { folder, store }: Args, global: &Global) -> Result<()> {
    global.require_local("restore")?;
    ensure!(
        Store::exists(&folder),
        "there is no copy in {}; name a folder that `rowonce backup` has made",
        folder.display()
    );
    let (store, copy) = (store.or_data(global)?, Store::open_to_read(&folder).await?);
    require_sound(&copy, copy.place(), "restore another copy").await?;
    let store = store.open(global).await?;
    output::note(format_args!("Restoring {} to the store in {}", folder.display(), store.place()));
    report(copy.copy_to(&store).await?, global)
}

/// Copying verifies what is there, and only a check notices what is not.
async fn require_sound(copy: &Store, origin: &str, way_out: &str) -> Result<()> {
    if let Some(first) = check::check(copy).await?.damage.first() {
        bail!(
            "nothing is copied, since {origin} is damaged ({}); {way_out}",
            check::describe(first)
        );
    }
    Ok(())
}

fn report(Copied { records, batches, bytes }: Copied, global: &Global) -> Result<()> {
    match global.json {
        true => output::line(json!({"records": records, "batches": batches, "bytes": bytes})),
        false => output::line(format_args!(
            "Copied {records} records and {batches} batches of {bytes} bytes"
        )),
    }
}
