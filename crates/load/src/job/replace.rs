//! A load that replaces a table's rows: first into a staging table, then by one query job.
//!
//! The job's id is saved before it is inserted, so however often that is repeated, it runs once.

use std::sync::Arc;
use std::time::{SystemTime, UNIX_EPOCH};

use rowonce_client::{Checkpoints, Error};
use rowonce_transport::Table;
use serde::{Deserialize, Serialize};

use super::saved::{self, Saved};
use super::target::Target;
use super::{Event, Load, LoadError, Outcome, run};

const STAGING_MILLIS: u128 = 7 * 86_400_000;

#[derive(Clone, Serialize, Deserialize)]
struct Replacement {
    /// Names the staging table and the job.
    id: String,
    phase: Phase,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Phase {
    Staging,
    Swapping(Saved),
    /// With the table's time of modification just after it.
    Done {
        rows: u64,
        modified_millis: Option<i64>,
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
    let key = format!("replacements/{}", run::identity(target, table));
    let stored =
        checkpoints.get(&key).await.map_err(|error| Error::Checkpoint(error.to_string()))?;
    let earlier: Option<Replacement> = stored.as_deref().map(saved::decode).transpose()?;
    let mut state = State { checkpoints, key, stored };
    let mut now = match earlier {
        Some(Replacement { phase: Phase::Done { rows, modified_millis }, .. })
            if !load.again && is_untouched(table, rows, modified_millis) =>
        {
            return Ok((Outcome::AlreadyLoaded, Saved::default()));
        }
        Some(Replacement { phase: Phase::Done { .. }, .. }) | None => {
            let new =
                Replacement { id: format!("{:032x}", fastrand::u128(..)), phase: Phase::Staging };
            state.save(Some(&new)).await?;
            new
        }
        Some(unfinished) => unfinished,
    };
    let name = format!("rowonce_replace_{}", now.id);
    let staging = table.name.dataset().table(&name).map_err(Error::from)?;
    let (client, staging_path) = (&load.client, staging.path());
    let outcome = async {
        let totals = match now.phase {
            Phase::Swapping(totals) => {
                load.tell(Event::Resumed { rows: totals.written });
                totals
            }
            _ => {
                let totals =
                    stage(load, target, Table::new(staging, table.schema.clone()), &state).await?;
                now.phase = Phase::Swapping(totals);
                state.save(Some(&now)).await.map(|()| totals)?
            }
        };
        client.replace_rows(&load.table, &staging_path, &name).await?;
        Ok(totals)
    };
    let outcome: Result<Saved, LoadError> = outcome.await;
    let ending = match &outcome {
        // The next run resumes.
        Err(LoadError::Client(error)) if !matches!(error, Error::JobFailed(_)) => {
            return outcome.map(|totals| (Outcome::Loaded, totals));
        }
        Err(_) => None,
        Ok(totals) => {
            let modified_millis = client.table(&load.table).await?.modified_millis;
            Some(Replacement {
                phase: Phase::Done { rows: totals.written, modified_millis },
                ..now
            })
        }
    };
    // After a success, the table goes first: the job's id still guards a repeat, and nothing leaks.
    // After a failure, the state goes first, so that no job can ever read a staging table that is gone.
    if ending.is_none() {
        state.save(None).await?;
    }
    // It expires anyway.
    client.delete_table(&staging_path).await.ok();
    if ending.is_some() {
        state.save(ending.as_ref()).await?;
    }
    outcome.map(|totals| (Outcome::Loaded, totals))
}

async fn stage(
    load: &Load,
    target: &Target,
    mut staging: Table,
    state: &State,
) -> Result<Saved, LoadError> {
    let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_millis();
    staging.settings.insert("expirationTime".into(), (now + STAGING_MILLIS).to_string().into());
    let staging = load.client.create_table_with(&staging).await?;
    let load = Load { again: false, ..load.clone() };
    Ok(run::fill(&load, target, &staging, state.checkpoints.clone()).await?.1)
}

/// Google counts streamed rows late, but shows that there are some.
fn is_untouched(table: &Table, rows: u64, modified_millis: Option<i64>) -> bool {
    (table.rows, table.modified_millis) == (Some(rows), modified_millis)
        && !table.settings.contains_key("streamingBuffer")
}

impl State {
    async fn save(&mut self, replacement: Option<&Replacement>) -> Result<(), LoadError> {
        let new = replacement.map(saved::encode);
        let swap =
            self.checkpoints.compare_and_swap(&self.key, self.stored.as_deref(), new.as_deref());
        if !swap.await.map_err(|error| Error::Checkpoint(error.to_string()))? {
            return Err(Error::Superseded.into());
        }
        self.stored = new;
        Ok(())
    }
}
