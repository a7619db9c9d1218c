//! The files that a run is about to load, saved before any row is sent.
//!
//! A config has one intent, as its runs never overlap. It outlives its run, so that the next one can
//! learn what became of it however that run ended.

use std::sync::Arc;

use rowonce_client::Checkpoints;
use rowonce_load::Load;
use serde::{Deserialize, Serialize};

use crate::source::{Failure, Run};
use crate::sources::stored::{Record, unavailable};

/// The config's other checkpoints are those of the intent's load.
pub(super) const OWN: &str = "files/";

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Intent {
    pub(super) run: String,
    /// The table's full name, with its decorator.
    pub(super) table: String,
    pub(super) replaces: bool,
    /// Whether the table was missing.
    pub(super) creates: bool,
    /// Emptied once the history has them.
    pub(super) files: Vec<File>,
    pub(super) done: Option<Totals>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct File {
    pub(super) name: String,
    pub(super) version: u64,
    pub(super) digest: u128,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct Totals {
    pub(super) files: usize,
    pub(super) written: u64,
    pub(super) rejected: u64,
}

impl Intent {
    pub(super) async fn read(run: &Run) -> Result<(Record, Option<Self>), Failure> {
        let record = Record::read(&run.config_state(), format!("{OWN}intent")).await?;
        record.json().map(|intent| (record, intent))
    }

    pub(super) async fn save(&self, record: &mut Record) -> Result<(), Failure> {
        record.save_json(self).await
    }

    /// Its load, without the files.
    pub(super) fn load(&self, run: &Run) -> Load {
        Load::new(run.client(), &self.table, [""; 0]).replace(self.replaces)
    }

    /// Whether it may go on from where the other's load has stopped.
    pub(super) fn resumes(&self, other: &Self) -> bool {
        other.done.is_none()
            && (&self.table, self.replaces, &self.files)
                == (&other.table, other.replaces, &other.files)
    }
}

/// Without this, a later load of the same content would be taken for the earlier one.
pub(super) async fn forget_load(state: &Arc<dyn Checkpoints>) -> Result<(), Failure> {
    let keys = state.list("").await.map_err(unavailable)?;
    for key in keys.into_iter().filter(|key| !key.starts_with(OWN)) {
        Record::read(state, key).await?.save(None).await?;
    }
    Ok(())
}
