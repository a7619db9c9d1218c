//! The state that a writer saves, and its stored form: one line that names the format, then JSON.

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use bytes::Bytes;
use rowonce_wire::StreamName;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use super::{Error, Mode};

const FORMAT_LINE: &str = "rowonce-checkpoint ";
const FORMAT: u32 = 1;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Saved {
    pub(super) mode: Mode,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub(super) destination: String,
    pub(super) epoch: u64,
    /// Tells apart two writers that raise the epoch at the same moment.
    pub(super) owner: u32,
    pub(super) commit: Commit,
    /// An atomic write keeps every checkpoint until its commit; the other modes keep the last.
    pub(super) checkpoints: Vec<Checkpoint>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Commit {
    NotBegun,
    /// A successor must complete this very commit.
    Intended,
    Done,
}

/// A source position, and the streams that hold the rows before it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Checkpoint {
    #[serde(serialize_with = "write_base64", deserialize_with = "read_base64")]
    pub(super) position: Bytes,
    pub(super) streams: Vec<SavedStream>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct SavedStream {
    #[serde(serialize_with = "write_name", deserialize_with = "read_name")]
    pub(super) name: StreamName,
    pub(super) rows: u64,
    /// Of a BUFFERED stream. Fewer than `rows` is the intent to flush them all.
    pub(super) flushed: u64,
}

/// Whether a saved atomic write is committed, and any writer's saved position. No part of the API.
#[doc(hidden)]
pub fn peek(saved: &[u8]) -> Result<(bool, Option<Bytes>), Error> {
    Saved::parse(saved).map(|saved| (saved.commit == Commit::Done, saved.position()))
}

impl Saved {
    pub(super) fn new(mode: Mode, destination: &str) -> Self {
        Self {
            mode,
            destination: destination.into(),
            epoch: 0,
            owner: 0,
            commit: Commit::NotBegun,
            checkpoints: Vec::new(),
        }
    }

    fn parse(bytes: &[u8]) -> Result<Self, Error> {
        let damaged = || Error::BadCheckpoint("is damaged; restore it from a copy".into());
        let text = str::from_utf8(bytes).ok().and_then(|text| text.strip_prefix(FORMAT_LINE));
        let (format, json) = text.and_then(|text| text.split_once('\n')).ok_or_else(damaged)?;
        let format: u32 = format.trim().parse().map_err(|_| damaged())?;
        if format > FORMAT {
            return Err(Error::BadCheckpoint(format!(
                "has format {format}, but this rowonce reads up to format {FORMAT}; upgrade rowonce"
            )));
        }
        serde_json::from_str(json).map_err(|_| damaged())
    }

    pub(super) fn decode(bytes: &[u8], mode: Mode, destination: &str) -> Result<Self, Error> {
        let saved = Self::parse(bytes)?;
        if saved.mode != mode {
            return Err(Error::BadCheckpoint(format!(
                "belongs to a writer in mode {:?}, not {mode:?}; give this one another name",
                saved.mode
            )));
        }
        if saved.destination != destination {
            return Err(Error::BadCheckpoint(format!(
                "belongs to a writer to {}, not to {destination}; to start this one from the \
                 beginning, give it another name",
                saved.destination
            )));
        }
        Ok(saved)
    }

    pub(super) fn encode(&self) -> Bytes {
        let json = serde_json::to_string(self).expect("strings and numbers always serialize");
        format!("{FORMAT_LINE}{FORMAT}\n{json}\n").into()
    }

    pub(super) fn position(&self) -> Option<Bytes> {
        self.checkpoints.last().map(|checkpoint| checkpoint.position.clone())
    }

    pub(super) fn streams(&self) -> impl Iterator<Item = &SavedStream> {
        self.checkpoints.iter().flat_map(|checkpoint| &checkpoint.streams)
    }
}

fn write_base64<S: Serializer>(bytes: &Bytes, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(&BASE64.encode(bytes))
}

fn read_base64<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Bytes, D::Error> {
    BASE64.decode(String::deserialize(deserializer)?).map(Bytes::from).map_err(de::Error::custom)
}

fn write_name<S: Serializer>(name: &StreamName, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_str(name)
}

fn read_name<'de, D: Deserializer<'de>>(deserializer: D) -> Result<StreamName, D::Error> {
    String::deserialize(deserializer)?.parse().map_err(de::Error::custom)
}
