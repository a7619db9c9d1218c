//! Holds a command against the earlier ones, since a forgotten flag or a respelled URL looks like
//! a wish for something else.

use std::sync::Arc;

use anyhow::{Context, Result, anyhow, bail};
use rowonce::{Checkpoints, Client, LocalStore};
use rowonce_api::record::Format;
use rowonce_replicate::source::{Table, TableId};
use rowonce_replicate::state::State;

use crate::database::Database;
use crate::{Usage, output};

/// A list in JSON of the excluded columns' patterns, each as its schema, table and column.
const EXCLUSIONS: Format = Format("rowonce-exclusions", 1);

/// Refuses a new stream whose tables another one writes, before it has made a slot.
pub(super) async fn check_rivals(
    database: &Database,
    tables: &[Table],
    store: &LocalStore,
    client: &Client,
) -> Result<()> {
    let (own, own_place) = (&database.spec.name, database.place());
    let same_dataset = own.strip_suffix(&own_place).context("a stream is named for its URL")?;
    for name in State::names(store).await? {
        let Some(place) = name.strip_prefix(same_dataset).filter(|it| *it != own_place) else {
            continue;
        };
        for object in State::new(Arc::new(store.clone()), &name).objects().await? {
            if object.destination_created.is_some()
                && tables.iter().any(|table| table.id == object.table.id)
                && let Some(copy) = client.find_table(&object.destination).await?
                && copy.created_millis == object.destination_created
            {
                bail!(
                    "{} is the copy of another table or database, from {place}; if that is this \
                     database, write its URL so, and otherwise choose another dataset",
                    object.destination
                );
            }
        }
    }
    Ok(())
}

/// Refuses to copy a column that was kept out so far, and names the tables that are given up.
pub(super) async fn check_selection(
    database: &Database,
    state: &State,
    store: &LocalStore,
    may_widen: bool,
) -> Result<()> {
    let (selection, (key, stored)) = (&database.spec.selection, read(database, store).await?);
    let parse = |bytes| EXCLUSIONS.read(&key, bytes, |json| serde_json::from_slice(json).ok());
    let mut kept: Vec<[String; 3]> = stored.as_deref().map(parse).transpose()?.unwrap_or_default();
    if may_widen {
        kept.clear();
    }
    for [schema, table, column] in &kept {
        // A pattern may stand for any table, so only a new exclusion can cover it.
        let mut wider = selection.clone();
        wider.include.retain(|_| !schema.contains('*') && !table.contains('*'));
        if wider.has_column(&TableId::new(schema, table), column) {
            bail!(Usage(format!(
                "this stream has run with --exclude {schema}.{table}.{column}; repeat that, or \
                 pass --reselect to copy the column from now on"
            )));
        }
    }
    for object in state.objects().await? {
        if !selection.has_table(&object.table.id) {
            let table = object.table.id;
            output::note(format_args!(
                "note: {table} is no longer selected, so its copy stays as it is"
            ));
        }
    }
    for it in &selection.exclude {
        kept.extend(
            it.columns.iter().map(|column| [&it.schema, &it.table, column].map(Clone::clone)),
        );
    }
    kept.sort();
    kept.dedup();
    let new = (!kept.is_empty())
        .then(|| EXCLUSIONS.frame(serde_json::json!(kept).to_string().as_bytes()));
    write(store, &key, stored, new).await
}

pub(super) async fn forget(database: &Database, store: &LocalStore) -> Result<()> {
    let (key, stored) = read(database, store).await?;
    write(store, &key, stored, None).await
}

async fn read(database: &Database, store: &LocalStore) -> Result<(String, Option<Vec<u8>>)> {
    let key = format!("replicate-exclusions/{}", database.spec.name);
    let stored = store.get(&key).await.map_err(|error| anyhow!("{error}"))?;
    Ok((key, stored))
}

/// A command that has been faster keeps its own.
async fn write(
    store: &LocalStore,
    key: &str,
    old: Option<Vec<u8>>,
    new: Option<Vec<u8>>,
) -> Result<()> {
    if old != new {
        let swap = store.compare_and_swap(key, old.as_deref(), new.as_deref());
        swap.await.map_err(|error| anyhow!("{error}"))?;
    }
    Ok(())
}
