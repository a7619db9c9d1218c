//! The tables that a run creates, which go again if it fails before they have rows.

use super::stored::{Record, unavailable};
use crate::source::{Failure, Run};

const PREFIX: &str = "created/";

/// Comes before the creation, so that later attempts know whatever became of this one. It fails
/// once the run is taken over.
pub(super) async fn note(run: &Run, table: &str) -> Result<(), Failure> {
    record(run, table).await?.save(Some(&[])).await
}

pub(super) async fn is_noted(run: &Run, table: &str) -> Result<bool, Failure> {
    Ok(record(run, table).await?.content()?.is_some())
}

/// Passes on the outcome of an attempt. If the run fails with it, its empty tables are deleted.
pub(super) async fn settle<T>(run: &Run, outcome: Result<T, Failure>) -> Result<T, Failure> {
    if outcome.as_ref().is_err_and(|failure| run.ends_with(failure)) {
        // The first failure matters more.
        delete_empty(run).await.ok();
    }
    outcome
}

async fn delete_empty(run: &Run) -> Result<(), Failure> {
    for key in run.state().list(PREFIX).await.map_err(unavailable)? {
        let name = &key[PREFIX.len()..];
        // If the run was taken over, the table is another's.
        note(run, name).await?;
        if let Some(table) = run.client().find_table(name).await? {
            run.client().delete_table_if_empty(&table).await?;
        }
    }
    Ok(())
}

async fn record(run: &Run, table: &str) -> Result<Record, Failure> {
    Record::read(&run.state(), format!("{PREFIX}{table}")).await
}
