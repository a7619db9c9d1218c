//! Holds a command against the earlier ones, since a forgotten flag or a respelled URL looks like
//! a wish for something else.

use std::sync::Arc;

use anyhow::{Context, Result, anyhow, bail};
use rowonce::{Checkpoints, Client, LocalStore};
use rowonce_api::record::Format;
use rowonce_replicate::source::{Table, TableId};
use rowonce_replicate::state::State;
use rowonce_replicate::{Pattern, Selection};
use serde_json::json;

use crate::database::{Database, Particulars};
use crate::{Usage, output};

/// A list in JSON of what has been excluded.
const EXCLUSIONS: Format = Format("rowonce-exclusions", 1);

/// The patterns of a schema, a table and a column. The last is empty for a whole table.
type Exclusion = [String; 3];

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

/// Refuses to copy a column that was kept out so far, and names the tables that come or go.
pub(super) async fn check_selection(
    database: &Database,
    particulars: &Particulars,
    state: &State,
    store: &LocalStore,
    may_widen: bool,
) -> Result<()> {
    let stream = state.stream().await?;
    if stream.as_ref().is_some_and(|it| it.mode != database.spec.mode) {
        // The run is about to be refused, and must change nothing.
        return Ok(());
    }
    let (selection, (key, stored)) = (&database.spec.selection, read(database, store).await?);
    let parse = |bytes| EXCLUSIONS.read(&key, bytes, |json| serde_json::from_slice(json).ok());
    let earlier: Vec<Exclusion> = stored.as_deref().map(parse).transpose()?.unwrap_or_default();
    if stream.is_some() {
        let is_new = |it: &Pattern| !it.columns.is_empty() && !earlier.contains(&exclusion(it));
        database.check_exclusions(particulars, is_new).await?;
    }
    let (lifted, mut kept): (Vec<_>, Vec<_>) =
        earlier.into_iter().partition(|it| lifts(selection, it));
    if let Some(column) = lifted.iter().find(|[.., column]| !column.is_empty() && !may_widen) {
        bail!(Usage(format!(
            "this stream has run with --exclude {}; repeat that, or pass --reselect to copy the \
             column from now on",
            spelled(column)
        )));
    }
    for it in lifted {
        output::note(format_args!("note: {} is no longer excluded, and is copied", spelled(&it)));
    }
    for table in state.objects().await?.into_iter().map(|object| object.table.id) {
        if !selection.has_table(&table) {
            output::note(format_args!(
                "note: {table} is no longer selected, so its copy stays as it is"
            ));
        }
    }
    kept.extend(selection.exclude.iter().map(exclusion));
    kept.sort();
    kept.dedup();
    let new = (!kept.is_empty()).then(|| EXCLUSIONS.frame(json!(kept).to_string().as_bytes()));
    write(store, &key, stored, new).await
}

pub(super) async fn forget(database: &Database, store: &LocalStore) -> Result<()> {
    let (key, stored) = read(database, store).await?;
    write(store, &key, stored, None).await
}

/// A pattern of the command line has at most one column.
fn exclusion(pattern: &Pattern) -> Exclusion {
    [pattern.schema.clone(), pattern.table.clone(), pattern.columns.concat()]
}

fn spelled(exclusion: &Exclusion) -> String {
    exclusion.join(".").trim_matches('.').into()
}

/// Whether the selection has some of what was excluded.
fn lifts(selection: &Selection, [schema, table, column]: &Exclusion) -> bool {
    let mut selection = selection.clone();
    // A pattern may stand for any table, so only another exclusion can cover it.
    if schema.is_empty() || schema.contains('*') || table.contains('*') {
        selection.include.clear();
    }
    match &column[..] {
        "" => selection.has_table(&TableId::new(schema, table)),
        column => selection.has_column(&TableId::new(schema, table), column),
    }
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
