//! The records that sources keep in checkpoints.

use std::sync::Arc;

use rowonce_client::{CheckpointError, Checkpoints, Error};
use rowonce_wire::Code;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::source::Failure;

/// The first byte of every record.
const FORMAT: u8 = 1;

/// One key, and what it held when it was last read or written. It fails to be saved once someone
/// else has saved it.
pub(super) struct Record {
    state: Arc<dyn Checkpoints>,
    key: String,
    stored: Option<Vec<u8>>,
}

impl Record {
    pub(super) async fn read(state: &Arc<dyn Checkpoints>, key: String) -> Result<Self, Failure> {
        let stored = state.get(&key).await.map_err(unavailable)?;
        Ok(Self { state: state.clone(), key, stored })
    }

    pub(super) fn content(&self) -> Result<Option<&[u8]>, Failure> {
        self.stored.as_deref().map(content).transpose()
    }

    pub(super) fn json<T: DeserializeOwned>(&self) -> Result<Option<T>, Failure> {
        self.stored.as_deref().map(decode).transpose()
    }

    pub(super) async fn save(&mut self, content: Option<&[u8]>) -> Result<(), Failure> {
        self.swap(content.map(|content| [&[FORMAT][..], content].concat())).await
    }

    pub(super) async fn save_json(&mut self, value: &impl Serialize) -> Result<(), Failure> {
        self.swap(Some(encode(value))).await
    }

    pub(super) fn damaged() -> Failure {
        let problem = "the saved progress of this transfer is damaged; create the transfer anew";
        Failure::permanent(Code::DataLoss, problem)
    }

    async fn swap(&mut self, new: Option<Vec<u8>>) -> Result<(), Failure> {
        let swap = self.state.compare_and_swap(&self.key, self.stored.as_deref(), new.as_deref());
        if !swap.await.map_err(unavailable)? {
            return Err(Error::Superseded.into());
        }
        self.stored = new;
        Ok(())
    }
}

pub(super) fn encode(value: &impl Serialize) -> Vec<u8> {
    let mut bytes = vec![FORMAT];
    serde_json::to_writer(&mut bytes, value).expect("no record has keys but strings");
    bytes
}

pub(super) fn decode<T: DeserializeOwned>(stored: &[u8]) -> Result<T, Failure> {
    serde_json::from_slice(content(stored)?).map_err(|_| Record::damaged())
}

pub(super) fn unavailable(error: CheckpointError) -> Failure {
    Error::Checkpoint(error.to_string()).into()
}

fn content(stored: &[u8]) -> Result<&[u8], Failure> {
    match stored {
        [FORMAT, content @ ..] => Ok(content),
        [format, ..] if *format > FORMAT => Err(Failure::permanent(
            Code::FailedPrecondition,
            "this transfer was last run by a newer rowonce; upgrade this one",
        )),
        _ => Err(Record::damaged()),
    }
}
