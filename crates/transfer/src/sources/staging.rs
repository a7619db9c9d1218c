//! Replaces the rows of several tables, once: all are first staged, and then swapped in by jobs.
//!
//! Until the list of swaps is saved, no table of the user's has been touched. From then on every
//! attempt completes that list, under the same job ids, and does not look at the source again.

use jiff::{SignedDuration, Timestamp};
use rowonce_api::words::count;
use rowonce_client::writer::AtomicWriter;
use rowonce_client::{Error, MemoryCheckpoints};
use rowonce_transport::Table;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::created;
use super::stored::Record;
use crate::source::{Failure, Run};

/// Begins the name of a staging table, and of its job.
pub(super) const PREFIX: &str = "rowonce_transfer_";
const LIFETIME: SignedDuration = SignedDuration::from_hours(7 * 24);

/// One attempt's staging tables.
pub(super) struct Staging<'a> {
    run: &'a Run,
    /// No other attempt has it, so one that has stalled can spoil nothing.
    id: String,
    count: usize,
}

/// A staging table that is full.
#[derive(Serialize, Deserialize)]
pub(super) struct Swap<T> {
    pub(super) staged: String,
    /// The destination, as it is created if it is missing.
    pub(super) table: Table,
    /// Whether it gets this very schema. Otherwise it only gets the columns that it lacks.
    pub(super) replaces_schema: bool,
    pub(super) rows: u64,
    /// What the source wants to know afterwards.
    pub(super) note: T,
}

/// Fills the staging tables.
pub(super) trait Stager {
    type Note: Serialize + DeserializeOwned + Send + Sync;

    fn stage(
        &self,
        staging: &mut Staging<'_>,
    ) -> impl Future<Output = Result<Vec<Swap<Self::Note>>, Failure>> + Send;
}

#[derive(Serialize, Deserialize)]
struct Progress<T> {
    id: String,
    swaps: Option<Vec<Swap<T>>>,
}

/// Returns the swaps once they have all taken effect.
pub(super) async fn replace<S: Stager>(
    run: &Run,
    stager: &S,
) -> Result<Vec<Swap<S::Note>>, Failure> {
    let mut record = Record::read(&run.state(), "staging".into()).await?;
    let progress = match record.json::<Progress<S::Note>>()? {
        Some(intent @ Progress { swaps: Some(_), .. }) => intent,
        unfinished => {
            let id = format!("{:032x}", fastrand::u128(..));
            let mut progress = Progress { id: id.clone(), swaps: None };
            record.save_json(&progress).await?;
            if let Some(unfinished) = unfinished {
                clear(run, &unfinished.id).await;
            }
            let mut staging = Staging { run, id, count: 0 };
            match run.unless_stopped(stager.stage(&mut staging)).await.flatten() {
                Ok(swaps) => progress.swaps = Some(swaps),
                Err(failure) => {
                    clear(run, &progress.id).await;
                    return Err(failure);
                }
            }
            clear_if_final(run, &progress.id, record.save_json(&progress).await).await?;
            progress
        }
    };
    let swaps = progress.swaps.unwrap_or_default();
    for swap in &swaps {
        let applied = created::settle(run, swap.apply(run).await).await;
        clear_if_final(run, &progress.id, applied).await?;
        run.info(format_args!("{} now has {}", swap.table.name, count(swap.rows, "row")));
    }
    clear(run, &progress.id).await;
    Ok(swaps)
}

impl Staging<'_> {
    /// A new staging table with the columns and the key of this one.
    pub(super) async fn open(&mut self, like: &Table) -> Result<AtomicWriter<()>, Error> {
        self.count += 1;
        let name = self.run.dataset().table(&format!("{PREFIX}{}_{}", self.id, self.count))?;
        let mut table = Table::new(name, like.schema.clone());
        if !like.primary_key().is_empty() {
            table = table.with_primary_key(like.primary_key());
        }
        let end = (Timestamp::now() + LIFETIME).as_millisecond();
        table.settings.insert("expirationTime".into(), end.to_string().into());
        let client = self.run.client();
        client.create_table_with(&table).await?;
        client.writer(&table.name.path()).atomic(MemoryCheckpoints::new()).await
    }
}

impl<T> Swap<T> {
    /// Commits a staging table's rows.
    pub(super) async fn of(writer: AtomicWriter<()>, table: Table, note: T) -> Result<Self, Error> {
        let staged = writer.table().id().into();
        let rows = writer.finish("").await?.rows;
        Ok(Self { staged, table, replaces_schema: false, rows, note })
    }

    async fn apply(&self, run: &Run) -> Result<(), Failure> {
        let (client, staged) = (run.client(), run.table(&self.staged));
        let table = self.table.name.path();
        if self.replaces_schema {
            return Ok(client.overwrite(&table, &staged, &self.staged).await?);
        }
        provide(run, &self.table).await?;
        Ok(client.replace_rows(&table, &staged, &self.staged).await?)
    }
}

/// Creates the table, or gives it the columns that it lacks.
pub(super) async fn provide(run: &Run, wanted: &Table) -> Result<Table, Failure> {
    let (client, name) = (run.client(), &wanted.name);
    let found = match client.find_table(&name.path()).await? {
        Some(found) => found,
        None => {
            created::note(run, &name.path()).await?;
            let new = client.create_table_with(wanted).await?;
            run.info(format_args!("Created {name}"));
            new
        }
    };
    let names = wanted.schema.fields().iter().map(|field| field.name.as_str());
    let missing: Vec<_> = names.filter(|it| found.schema.position(it).is_none()).collect();
    if missing.is_empty() {
        return Ok(found);
    }
    let widened = client.add_columns(&name.path(), &wanted.schema).await?;
    run.info(format_args!("Added {} to {name}", missing.join(", ")));
    Ok(widened)
}

/// Passes an outcome on. The next attempt needs the staging tables, if there is one.
async fn clear_if_final(run: &Run, id: &str, outcome: Result<(), Failure>) -> Result<(), Failure> {
    if outcome.as_ref().is_err_and(|failure| run.ends_with(failure)) {
        // If the run was taken over this fails, and they are another's.
        let fence =
            async { Record::read(&run.state(), "cleared".into()).await?.save(Some(&[])).await };
        if fence.await.is_ok() {
            clear(run, id).await;
        }
    }
    outcome
}

/// Deletes an attempt's staging tables. Those that it cannot delete expire.
async fn clear(run: &Run, id: &str) {
    let (client, prefix) = (run.client(), format!("{PREFIX}{id}_"));
    for table in client.tables(&run.dataset().path()).await.unwrap_or_default() {
        if table.id().starts_with(&prefix) {
            client.delete_table(&table.path()).await.ok();
        }
    }
}
