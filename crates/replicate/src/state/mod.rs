//! What a stream keeps in [`Checkpoints`]: its position, and a record for each of its objects.
//!
//! Any process may start and stop backfills here. It then rings a bell, which the engine looks at.

mod job;
mod object;

use std::sync::Arc;
use std::time::{SystemTime, UNIX_EPOCH};

pub use job::{Job, JobState, Refusal, Trigger};
pub use object::{Object, Problem};
pub(crate) use object::{Order, Progress};
use rowonce_api::record::Format;
use rowonce_client::Checkpoints;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::Mode;
use crate::filter::Filter;
use crate::source::Position;

const PREFIX: &str = "replicate/";
const FORMAT: Format = Format("rowonce-replicate", 1);

/// The state of one stream. Cheap to clone.
#[derive(Clone)]
pub struct State {
    checkpoints: Arc<dyn Checkpoints>,
    prefix: String,
}

/// Why state cannot be read or changed.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum StateError {
    /// The store has failed, or holds something unreadable.
    #[error("{0}")]
    Store(String),
    /// The stream has no object with this id.
    #[error("the stream has no object {0:?}; list its objects to see what it has")]
    NoObject(String),
    /// The job is in a state that does not allow the step.
    #[error(transparent)]
    Refused(#[from] Refusal),
    /// A filter does not suit its table.
    #[error("{0}")]
    BadFilter(String),
}

/// A stream's own record.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Stream {
    /// Tells it from an earlier stream of its name.
    pub(crate) uid: u64,
    /// The engine that saved it last.
    pub(crate) owner: u64,
    /// Rises when the order of transactions starts anew, so that later changes outrank all before.
    pub(crate) epoch: u64,
    /// The last epoch whose gap the objects have been told of.
    pub(crate) settled_epoch: u64,
    /// A hash of the selection for which the objects were made.
    pub(crate) selection: Option<u64>,
    /// How it stores changes.
    pub mode: Mode,
    /// All changes before this are in the destination.
    pub position: Position,
}

/// A record, and the bytes that a swap must name.
#[derive(Clone)]
pub(crate) struct Stored<T> {
    pub(crate) value: T,
    bytes: Vec<u8>,
}

type Result<T> = std::result::Result<T, StateError>;

impl State {
    /// That of the stream with this name.
    pub fn new(checkpoints: Arc<dyn Checkpoints>, name: &str) -> Self {
        let name = name.replace('%', "%25").replace('/', "%2F");
        Self { checkpoints, prefix: format!("{PREFIX}{name}/") }
    }

    /// The names of the streams that have run.
    pub async fn names(checkpoints: &dyn Checkpoints) -> Result<Vec<String>> {
        let keys = checkpoints.list(PREFIX).await.map_err(failed)?;
        let names = keys.iter().filter_map(|key| key[PREFIX.len()..].strip_suffix("/stream"));
        Ok(names.map(|name| name.replace("%2F", "/").replace("%25", "%")).collect())
    }

    /// The stream's record, once it has started.
    pub async fn stream(&self) -> Result<Option<Stream>> {
        Ok(self.get("stream").await?.map(|stored| stored.value))
    }

    /// The ids of its objects, in order.
    pub async fn object_ids(&self) -> Result<Vec<String>> {
        let prefix = format!("{}objects/", self.prefix);
        let keys = self.checkpoints.list(&prefix).await.map_err(failed)?;
        Ok(keys.iter().map(|key| key[prefix.len()..].into()).collect())
    }

    /// Its objects, in the order of their ids.
    pub async fn objects(&self) -> Result<Vec<Object>> {
        let mut objects = Vec::new();
        for id in self.object_ids().await? {
            objects.extend(self.object(&id).await?);
        }
        Ok(objects)
    }

    /// One object. [`Object::id_of`] gives the id for a table.
    pub async fn object(&self, id: &str) -> Result<Option<Object>> {
        Ok(self.get(&format!("objects/{id}")).await?.map(|stored| stored.value))
    }

    /// Asks for a backfill from the first row. It waits while the stream is not running.
    pub async fn start_backfill(&self, id: &str, filter: Option<Filter>) -> Result<Object> {
        let start = |object: &mut Object| {
            let filter = filter.clone().map(|filter| object.resolve(filter)).transpose()?;
            Ok(object.job.handle_start(Trigger::Manual, filter, now_nanos())?)
        };
        let object = self.update(id, start).await?;
        self.ring().await.map(|()| object)
    }

    /// Stops a backfill that is pending or active.
    pub async fn stop_backfill(&self, id: &str) -> Result<Object> {
        let object = self.update(id, |object| Ok(object.job.handle_stop(now_nanos())?)).await?;
        self.ring().await.map(|()| object)
    }

    /// Forgets the stream. An engine that still runs it stops at its next save.
    pub async fn erase(&self) -> Result<()> {
        // The stream's record goes first, so that a half-erased stream starts anew.
        self.erase_all(&format!("{}stream", self.prefix)).await?;
        self.erase_all(&format!("writers/{}", self.prefix)).await?;
        self.erase_all(&self.prefix).await
    }

    pub(crate) async fn create_object(&self, object: &Object) -> Result<()> {
        self.swap(&format!("objects/{}", object.id()), None, Some(object)).await.map(drop)
    }

    pub(crate) async fn erase_object(&self, id: &str) -> Result<()> {
        self.erase_writers(id).await?;
        self.erase_all(&format!("{}objects/{id}", self.prefix)).await
    }

    pub(crate) async fn erase_writers(&self, id: &str) -> Result<()> {
        self.erase_all(&format!("writers/{}{id}/", self.prefix)).await
    }

    async fn erase_all(&self, prefix: &str) -> Result<()> {
        for key in self.checkpoints.list(prefix).await.map_err(failed)? {
            while let Some(old) = self.checkpoints.get(&key).await.map_err(failed)? {
                self.checkpoints.compare_and_swap(&key, Some(&old), None).await.map_err(failed)?;
            }
        }
        Ok(())
    }

    /// Changes an object as it is stored, again if someone else was faster.
    pub(crate) async fn update(
        &self,
        id: &str,
        change: impl Fn(&mut Object) -> Result<()>,
    ) -> Result<Object> {
        let name = format!("objects/{id}");
        loop {
            let old = self.get::<Object>(&name).await?;
            let old = old.ok_or_else(|| StateError::NoObject(id.into()))?;
            let mut new = old.value.clone();
            change(&mut new)?;
            if new == old.value {
                return Ok(new);
            }
            new.updated_nanos = now_nanos();
            if self.swap(&name, Some(&old), Some(&new)).await?.is_some() {
                return Ok(new);
            }
        }
    }

    /// Changes whenever a user has changed an object.
    pub(crate) async fn bell(&self) -> Result<Option<u64>> {
        Ok(self.get("bell").await?.map(|stored| stored.value))
    }

    pub(crate) fn checkpoints(&self) -> Arc<dyn Checkpoints> {
        self.checkpoints.clone()
    }

    /// For a writer's own checkpoint, which [`Self::erase`] then finds.
    pub(crate) fn writer_name(&self, name: &str) -> String {
        format!("{}{name}", self.prefix)
    }

    pub(crate) async fn get<T: DeserializeOwned>(&self, name: &str) -> Result<Option<Stored<T>>> {
        let key = format!("{}{name}", self.prefix);
        let Some(bytes) = self.checkpoints.get(&key).await.map_err(failed)? else {
            return Ok(None);
        };
        let value =
            FORMAT.read(&key, &bytes, |json| serde_json::from_slice(json).ok()).map_err(failed)?;
        Ok(Some(Stored { value, bytes }))
    }

    /// Returns what is stored then, or `None` if the record was no longer `old`.
    pub(crate) async fn swap<T: Serialize + Clone>(
        &self,
        name: &str,
        old: Option<&Stored<T>>,
        new: Option<&T>,
    ) -> Result<Option<Option<Stored<T>>>> {
        let encode = |value: &T| {
            let json = serde_json::to_string(value).expect("a record has only string keys");
            Stored { value: value.clone(), bytes: FORMAT.frame((json + "\n").as_bytes()) }
        };
        let (key, new) = (format!("{}{name}", self.prefix), new.map(encode));
        let [old, bytes] = [old, new.as_ref()].map(|stored| stored.map(|it| &it.bytes[..]));
        let swapped = self.checkpoints.compare_and_swap(&key, old, bytes).await.map_err(failed)?;
        Ok(swapped.then_some(new))
    }

    async fn ring(&self) -> Result<()> {
        // If the swap fails, someone else has rung since.
        let old = self.get::<u64>("bell").await?;
        self.swap("bell", old.as_ref(), Some(&fastrand::u64(..))).await.map(drop)
    }
}

pub(crate) fn now_nanos() -> i64 {
    let since_1970 = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default();
    since_1970.as_nanos().try_into().unwrap_or(i64::MAX)
}

fn failed(error: impl ToString) -> StateError {
    StateError::Store(error.to_string())
}
