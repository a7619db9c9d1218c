//! Loads a group for a request, and saves what the request changed.

use std::collections::VecDeque;

use parking_lot::Mutex;
use rowonce_group::coordinator::{self, Observer};
use rowonce_store::{Txn, Version};

use super::{Group, now_ms};
use crate::Warehouse;
use crate::nosql::Result;
use crate::records::put;

const MAX_SAVED: usize = 32;

/// The groups that this process saved last, by their keys. Others may have changed them since.
#[derive(Default)]
pub(super) struct Saved(Mutex<VecDeque<(String, Version, Group)>>);

/// Handles one request. It may be called again, with a later state of the group.
pub(super) trait Call<T>: FnMut(&mut Group, &mut Observer, u64) -> Handled<T> {}

impl<T, F: FnMut(&mut Group, &mut Observer, u64) -> Handled<T>> Call<T> for F {}

type Handled<T> = Result<T, coordinator::Error>;

impl Warehouse {
    /// Lets `call` handle a request, and saves what it changed before its outcome is known to
    /// anyone. Where there is no such group, it begins with `absent`.
    pub(super) async fn with_group<T>(
        &self,
        key: &str,
        absent: Option<&Group>,
        mut call: impl Call<T>,
    ) -> Result<T> {
        let _turn = self.changes.turns.take(key).await;
        // A save proves that its version was current, which spares a busy group the read.
        if let Some((version, mut group)) = self.changes.saved.take(key)
            && let Ok(outcome) = self.handle(&mut group, &mut call)
            && group.needs_save()
            && self.save_group(key, Some(version), group).await?
        {
            return Ok(outcome);
        }
        loop {
            let (version, mut group) = match (self.read::<Group>(key).await?, absent) {
                (Some(stored), _) => (Some(stored.version), stored.value),
                (None, Some(new)) => (None, new.clone()),
                (None, None) => return Err(coordinator::Error::UnknownGroup.into()),
            };
            let outcome = self.handle(&mut group, &mut call);
            let needs_save = group.needs_save() && (version.is_some() || outcome.is_ok());
            if !needs_save || self.save_group(key, version, group).await? {
                return Ok(outcome?);
            }
        }
    }

    /// The same, for a request that often changes nothing. Then it waits for no other's save.
    pub(super) async fn mostly_reading_group<T>(
        &self,
        key: &str,
        mut call: impl Call<T>,
    ) -> Result<T> {
        if let Some(stored) = self.read::<Group>(key).await? {
            let mut group = stored.value;
            let outcome = self.handle(&mut group, &mut call);
            if !group.needs_save() {
                return Ok(outcome?);
            }
        }
        self.with_group(key, None, call).await
    }

    fn handle<T>(&self, group: &mut Group, call: &mut impl Call<T>) -> Handled<T> {
        call(group, &mut self.changes.observer.lock(), now_ms())
    }

    /// False if the group is no longer at this version.
    async fn save_group(&self, key: &str, at: Option<Version>, mut group: Group) -> Result<bool> {
        let mut txn = Txn::new();
        let version = txn.id();
        put(txn.guard(key, at), key, &group);
        let is_saved = self.commit(txn).await?;
        if is_saved {
            group.handle_saved();
            self.changes.saved.keep(key, version, group);
        }
        Ok(is_saved)
    }
}

impl Saved {
    fn take(&self, key: &str) -> Option<(Version, Group)> {
        let mut saved = self.0.lock();
        let found = saved.iter().position(|(known, ..)| known == key)?;
        saved.remove(found).map(|(_, version, group)| (version, group))
    }

    fn keep(&self, key: &str, version: Version, group: Group) {
        let mut saved = self.0.lock();
        if saved.len() == MAX_SAVED {
            saved.pop_front();
        }
        saved.push_back((key.into(), version, group));
    }
}
