//! The files that a run is about to load, saved before any row is sent.
//!
//! A config has one intent, as its runs never overlap. It outlives its run, so that the next one can
//! learn what became of it however that run ended.

use std::sync::Arc;

use rowonce_client::{CheckpointError, Checkpoints, Error};
use rowonce_load::Load;
use rowonce_wire::Code;
use serde::{Deserialize, Serialize};

use crate::source::{Failure, Run};

/// The first byte of every record.
const FORMAT: u8 = 1;
/// The config's other checkpoints are those of the intent's load.
const OWN: &str = "files/";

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

/// One key of a config's state, and what it held when it was last read or written.
pub(super) struct Record {
    state: Arc<dyn Checkpoints>,
    key: String,
    stored: Option<Vec<u8>>,
}

impl Intent {
    pub(super) async fn read(run: &Run) -> Result<(Record, Option<Self>), Failure> {
        let record = Record::read(&run.config_state(), "intent".into()).await?;
        let intent = record.content()?.map(serde_json::from_slice).transpose();
        Ok((record, intent.map_err(|_| Record::damaged())?))
    }

    pub(super) async fn save(&self, record: &mut Record) -> Result<(), Failure> {
        record.save(Some(&serde_json::to_vec(self).expect("it has no map"))).await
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
        Record::at(state, key).await?.save(None).await?;
    }
    Ok(())
}

impl Record {
    pub(super) async fn read(state: &Arc<dyn Checkpoints>, name: String) -> Result<Self, Failure> {
        Self::at(state, format!("{OWN}{name}")).await
    }

    pub(super) fn content(&self) -> Result<Option<&[u8]>, Failure> {
        match self.stored.as_deref() {
            None => Ok(None),
            Some([FORMAT, content @ ..]) => Ok(Some(content)),
            Some([format, ..]) if *format > FORMAT => Err(Failure::permanent(
                Code::FailedPrecondition,
                "this transfer was last run by a newer rowonce; upgrade this one",
            )),
            Some(_) => Err(Self::damaged()),
        }
    }

    pub(super) async fn save(&mut self, content: Option<&[u8]>) -> Result<(), Failure> {
        let new = content.map(|content| [&[FORMAT][..], content].concat());
        let swap = self.state.compare_and_swap(&self.key, self.stored.as_deref(), new.as_deref());
        if !swap.await.map_err(unavailable)? {
            return Err(Error::Superseded.into());
        }
        self.stored = new;
        Ok(())
    }

    pub(super) fn damaged() -> Failure {
        let problem = "the record of this transfer's files is damaged; create the transfer anew";
        Failure::permanent(Code::DataLoss, problem)
    }

    async fn at(state: &Arc<dyn Checkpoints>, key: String) -> Result<Self, Failure> {
        let stored = state.get(&key).await.map_err(unavailable)?;
        Ok(Self { state: state.clone(), key, stored })
    }
}

fn unavailable(error: CheckpointError) -> Failure {
    Error::Checkpoint(error.to_string()).into()
}
