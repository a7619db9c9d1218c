//! The stored resources.

use std::sync::Arc;

use prost::Message;
use rowonce_api::record::Format;
use rowonce_api::unavailable;
use rowonce_client::Checkpoints;
use rowonce_wire::{Code, Status};

use super::{Result, invalid, name};
use crate::state::State;

const FORMAT: Format = Format("rowonce-datastream", 1);
const MAX_BYTES: usize = 1 << 20;
/// Of profiles, and of streams.
const MAX_RESOURCES: usize = 1000;

pub(super) trait Record: Message + Default + Clone + PartialEq {
    /// What messages and keys call it.
    const KIND: &str;
}

#[derive(Clone)]
pub(super) struct Records(pub(super) Arc<dyn Checkpoints>);

impl Records {
    /// What the engine of a stream keeps beside them.
    pub(super) fn state(&self, stream: &str) -> State {
        State::new(self.0.clone(), stream)
    }

    pub(super) async fn find<R: Record>(&self, name: &str) -> Result<Option<R>> {
        let bytes = self.0.get(&key::<R>(name)).await.map_err(unavailable)?;
        bytes.map(|bytes| FORMAT.decode(name, &bytes)).transpose()
    }

    pub(super) async fn get<R: Record>(&self, name: &str) -> Result<R> {
        self.find(name).await?.ok_or_else(|| missing::<R>(name))
    }

    /// Those that start with `prefix`, in order.
    pub(super) async fn names<R: Record>(&self, prefix: &str) -> Result<Vec<String>> {
        let (keys, skip) = (self.0.list(&key::<R>(prefix)).await, key::<R>("").len());
        Ok(keys.map_err(unavailable)?.iter().map(|key| key[skip..].into()).collect())
    }

    pub(super) async fn all<R: Record>(&self, prefix: &str) -> Result<Vec<R>> {
        let mut records = Vec::new();
        for name in self.names::<R>(prefix).await? {
            records.extend(self.find::<R>(&name).await?);
        }
        Ok(records)
    }

    /// Those of a location, which may be `-`.
    pub(super) async fn in_location<R: Record>(&self, location: &str) -> Result<Vec<R>> {
        let scope = match name::last_id(name::check(location, name::LOCATION)?) {
            name::ANY_LOCATION => name::ancestor(location, name::PROJECT),
            _ => location,
        };
        self.all(&format!("{scope}/")).await
    }

    /// Checks that a resource with this name can be added.
    pub(super) async fn check_room<R: Record>(&self, name: &str) -> Result<()> {
        let names = self.names::<R>("").await?;
        if names.iter().any(|it| it == name) {
            return Err(taken::<R>(name));
        }
        if names.len() >= MAX_RESOURCES {
            let full = format!("a server has at most {MAX_RESOURCES} {}s; delete some", R::KIND);
            return Err(Status::new(Code::ResourceExhausted, full));
        }
        Ok(())
    }

    pub(super) async fn insert<R: Record>(&self, name: &str, record: &R) -> Result<()> {
        let (key, bytes) = (key::<R>(name), FORMAT.encode(record));
        let is_new =
            self.0.compare_and_swap(&key, None, Some(&bytes)).await.map_err(unavailable)?;
        is_new.then_some(()).ok_or_else(|| taken::<R>(name))
    }

    /// Changes a record as it is stored, again if someone else was faster.
    pub(super) async fn update<R: Record>(
        &self,
        name: &str,
        change: impl Fn(&mut R) -> Result<()>,
    ) -> Result<R> {
        let key = key::<R>(name);
        loop {
            let old =
                self.0.get(&key).await.map_err(unavailable)?.ok_or_else(|| missing::<R>(name))?;
            let mut record = FORMAT.decode(name, &old)?;
            change(&mut record)?;
            let new = FORMAT.encode(&record);
            if new == old
                || self
                    .0
                    .compare_and_swap(&key, Some(&old), Some(&new))
                    .await
                    .map_err(unavailable)?
            {
                return Ok(record);
            }
        }
    }

    pub(super) async fn remove<R: Record>(&self, name: &str) -> Result<()> {
        let key = key::<R>(name);
        while let Some(old) = self.0.get(&key).await.map_err(unavailable)? {
            self.0.compare_and_swap(&key, Some(&old), None).await.map_err(unavailable)?;
        }
        Ok(())
    }
}

pub(super) fn check_size(resource: &impl Message) -> Result<()> {
    match resource.encoded_len() {
        ..=MAX_BYTES => Ok(()),
        bytes => Err(invalid(format_args!(
            "the resource has {bytes} bytes, and may have {MAX_BYTES}; name fewer objects in it"
        ))),
    }
}

pub(super) fn missing<R: Record>(name: &str) -> Status {
    Status::new(Code::NotFound, format_args!("there is no {} {name}; list them to see", R::KIND))
}

fn taken<R: Record>(name: &str) -> Status {
    let taken = format!("the {} {name} exists; update it, or choose another id", R::KIND);
    Status::new(Code::AlreadyExists, taken)
}

fn key<R: Record>(name: &str) -> String {
    format!("datastream/{}/{name}", R::KIND)
}
