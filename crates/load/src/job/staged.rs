//! A load that replaces rows or writes one partition: first into a staging table, then by one
//! query job.
//!
//! The job's id is saved before it is inserted, so however often that is repeated, it runs once.

use std::sync::Arc;
use std::time::{SystemTime, UNIX_EPOCH};

use rowonce_client::{Checkpoints, Error};
use rowonce_transport::Table;
use rowonce_wire::TableName;
use serde::{Deserialize, Serialize};

use super::saved::{self, Saved};
use super::target::Target;
use super::{Event, Load, LoadError, Outcome, run};

/// How the ids of staging tables and of their jobs begin.
pub const STAGING_PREFIX: &str = "rowonce_replace_";

const DAY_MILLIS: u64 = 86_400_000;
const STAGING_MILLIS: u64 = 7 * DAY_MILLIS;
/// Every destination remembers a job's id for longer than this.
const JOB_MILLIS: u64 = 29 * DAY_MILLIS;

#[derive(Clone, Serialize, Deserialize)]
struct Replacement {
    /// Names the staging table.
    id: String,
    job: String,
    /// When the job was first saved.
    #[serde(default)]
    job_millis: u64,
    phase: Phase,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Phase {
    Staging,
    Swapping(Saved),
    /// With the table's rows and its time of modification just after it.
    Done {
        rows: u64,
        modified_millis: Option<i64>,
        #[serde(default)]
        totals: Saved,
    },
}

struct State {
    checkpoints: Arc<dyn Checkpoints>,
    key: String,
    stored: Option<Vec<u8>>,
}

pub(super) async fn write(
    load: &Load,
    target: &Target,
    table: &Table,
    checkpoints: Arc<dyn Checkpoints>,
) -> Result<(Outcome, Saved), LoadError> {
    let (mut state, earlier) = State::read(checkpoints, key(load, target, table)).await?;
    let fresh =
        || Replacement { id: unique(), job: unique(), job_millis: 0, phase: Phase::Staging };
    let mut now = match earlier {
        Some(done) if !load.again && done.still_holds(load, table) => {
            return Ok((Outcome::AlreadyLoaded, Saved::default()));
        }
        Some(Replacement { phase: Phase::Done { .. }, .. }) | None => fresh(),
        // Its job may have run long ago, and others may have written since. So once that job can do
        // no more, a replacement is swapped in by a new one, which is harmless if its rows are there.
        Some(earlier @ Replacement { phase: Phase::Swapping(totals), .. }) => {
            if earlier.has_run(load).await? && !load.replace {
                load.tell(Event::Resumed { rows: totals.written });
                return Ok((Outcome::Loaded, state.finish(load, earlier, totals).await?));
            }
            match load.client.find_table(&earlier.staging(load)?.path()).await? {
                Some(_) => Replacement { job: unique(), job_millis: now_millis(), ..earlier },
                None => fresh(),
            }
        }
        Some(unfinished) => unfinished,
    };
    state.save(Some(&now)).await?;
    let outcome = async {
        let totals = match now.phase {
            Phase::Swapping(totals) => {
                load.tell(Event::Resumed { rows: totals.written });
                totals
            }
            _ => {
                let staging = Table::new(now.staging(load)?, table.schema.clone());
                let totals = stage(load, target, staging, &state).await?;
                (now.phase, now.job_millis) = (Phase::Swapping(totals), now_millis());
                state.save(Some(&now)).await.map(|()| totals)?
            }
        };
        now.run_job(load).await?;
        Ok::<_, LoadError>(totals)
    };
    match outcome.await {
        Ok(totals) => Ok((Outcome::Loaded, state.finish(load, now, totals).await?)),
        Err(error) if error.is_resumable() => Err(error),
        Err(error) => state.discard(load, &now).await.and(Err(error)),
    }
}

pub(super) async fn has_finished(
    load: &Load,
    target: &Target,
    table: &Table,
    checkpoints: Arc<dyn Checkpoints>,
) -> Result<bool, LoadError> {
    let (_, earlier) = State::read(checkpoints, key(load, target, table)).await?;
    Ok(earlier.is_some_and(|earlier| earlier.still_holds(load, table)))
}

pub(super) async fn conclude(
    load: &Load,
    table: &Table,
    checkpoints: Arc<dyn Checkpoints>,
) -> Result<Option<Saved>, LoadError> {
    let prefix = prefix(load) + &run::identity_prefix(table);
    for (mut state, earlier) in State::list(checkpoints, &prefix).await? {
        match earlier.phase {
            Phase::Done { totals, .. } => return Ok(Some(totals)),
            Phase::Swapping(totals) if earlier.has_run(load).await? => {
                return state.finish(load, earlier, totals).await.map(Some);
            }
            _ => {}
        }
    }
    Ok(None)
}

pub(super) async fn abandon(
    load: &Load,
    checkpoints: Arc<dyn Checkpoints>,
) -> Result<(), LoadError> {
    for (mut state, earlier) in State::list(checkpoints, &prefix(load)).await? {
        state.discard(load, &earlier).await?;
    }
    Ok(())
}

fn key(load: &Load, target: &Target, table: &Table) -> String {
    let keyed = if load.key.is_empty() { "" } else { "/keyed" };
    format!("{}{}{keyed}", prefix(load), run::identity(target, table))
}

fn prefix(load: &Load) -> String {
    match (&load.partition, load.replace) {
        (None, _) => "replacements/".into(),
        (Some(partition), true) => format!("partitions/replace/{partition}/"),
        (Some(partition), false) => format!("partitions/append/{partition}/"),
    }
}

async fn stage(
    load: &Load,
    target: &Target,
    mut staging: Table,
    state: &State,
) -> Result<Saved, LoadError> {
    let end = now_millis() + STAGING_MILLIS;
    staging.settings.insert("expirationTime".into(), end.to_string().into());
    if !load.key.is_empty() {
        staging = staging.with_primary_key(&load.key);
    }
    let staging = load.client.create_table_with(&staging).await?;
    let load = Load { again: false, ..load.clone() };
    Ok(run::fill(&load, target, &staging, state.checkpoints.clone()).await?.1)
}

/// Google counts streamed rows late, but shows that there are some.
fn is_untouched(table: &Table, rows: u64, modified_millis: Option<i64>) -> bool {
    (table.rows, table.modified_millis) == (Some(rows), modified_millis)
        && !table.has_streaming_buffer()
}

fn unique() -> String {
    format!("{:032x}", fastrand::u128(..))
}

fn now_millis() -> u64 {
    SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_millis() as u64
}

impl Replacement {
    /// Whether it is done, and running it again would change nothing that it is meant to change.
    fn still_holds(&self, load: &Load, table: &Table) -> bool {
        let Phase::Done { rows, modified_millis, .. } = self.phase else { return false };
        !load.replace || is_untouched(table, rows, modified_millis)
    }

    fn staging(&self, load: &Load) -> Result<TableName, Error> {
        Ok(load.table_name()?.dataset().table(&format!("{STAGING_PREFIX}{}", self.id))?)
    }

    async fn run_job(&self, load: &Load) -> Result<(), Error> {
        let (client, table) = (&load.client, &load.table);
        let (staging, job) = (self.staging(load)?.path(), format!("{STAGING_PREFIX}{}", self.job));
        match (&load.partition, load.replace) {
            (None, _) => client.replace_rows(table, &staging, &job).await,
            (Some(it), true) => client.replace_partition(table, it, &staging, &job).await,
            (Some(it), false) => client.append_to_partition(table, it, &staging, &job).await,
        }
    }

    /// Brings the saved job to its end, and says whether it took effect.
    async fn has_run(&self, load: &Load) -> Result<bool, LoadError> {
        let may_be_forgotten = now_millis().saturating_sub(self.job_millis) > JOB_MILLIS;
        match self.run_job(load).await {
            Ok(()) => Ok(true),
            Err(Error::JobFailed(_)) if may_be_forgotten && !load.replace && !load.again => {
                Err(LoadError::Progress(
                    "is too old to tell whether its rows were stored; look for them in the \
                     partition, and pass --again if they are missing",
                ))
            }
            Err(Error::JobFailed(_)) => Ok(false),
            Err(error) => Err(error.into()),
        }
    }
}

impl State {
    async fn read(
        checkpoints: Arc<dyn Checkpoints>,
        key: String,
    ) -> Result<(Self, Option<Replacement>), LoadError> {
        let stored = checkpoints.get(&key).await.map_err(checkpoint_failed)?;
        let replacement = stored.as_deref().map(saved::decode).transpose()?;
        Ok((Self { checkpoints, key, stored }, replacement))
    }

    async fn list(
        checkpoints: Arc<dyn Checkpoints>,
        prefix: &str,
    ) -> Result<Vec<(Self, Replacement)>, LoadError> {
        let mut found = Vec::new();
        for key in checkpoints.list(prefix).await.map_err(checkpoint_failed)? {
            let (state, replacement) = Self::read(checkpoints.clone(), key).await?;
            found.extend(replacement.map(|replacement| (state, replacement)));
        }
        Ok(found)
    }

    /// The staging table goes first: the job's id still guards a repeat, and nothing leaks.
    async fn finish(
        &mut self,
        load: &Load,
        done: Replacement,
        totals: Saved,
    ) -> Result<Saved, LoadError> {
        let Table { rows, modified_millis, .. } = load.client.table(&load.table).await?;
        let is_whole = load.partition.is_none() && load.key.is_empty();
        let rows = rows.filter(|_| !is_whole).unwrap_or(totals.written);
        // It expires anyway.
        load.client.delete_table(&done.staging(load)?.path()).await.ok();
        let phase = Phase::Done { rows, modified_millis, totals };
        self.save(Some(&Replacement { phase, ..done })).await.map(|()| totals)
    }

    /// The state goes first, so that no job can ever read a staging table that is gone.
    async fn discard(&mut self, load: &Load, failed: &Replacement) -> Result<(), LoadError> {
        self.save(None).await?;
        load.client.delete_table(&failed.staging(load)?.path()).await.ok();
        Ok(())
    }

    async fn save(&mut self, replacement: Option<&Replacement>) -> Result<(), LoadError> {
        let new = replacement.map(saved::encode);
        let swap =
            self.checkpoints.compare_and_swap(&self.key, self.stored.as_deref(), new.as_deref());
        if !swap.await.map_err(checkpoint_failed)? {
            return Err(Error::Superseded.into());
        }
        self.stored = new;
        Ok(())
    }
}

fn checkpoint_failed(error: rowonce_client::CheckpointError) -> Error {
    Error::Checkpoint(error.to_string())
}
