//! Which files a config has loaded.
//!
//! They are spread by name over a few records, so that a run reads and writes little however many
//! files it brings or earlier runs have brought.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use futures_util::future::try_join_all;
use rowonce_client::Checkpoints;
use xxhash_rust::xxh3::{xxh3_64, xxh3_128};

use super::intent::OWN;
use crate::source::Failure;
use crate::sources::stored::Record;

/// Stored records depend on it.
const SHARDS: u128 = 64;
const ENTRY_BYTES: usize = 56;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Loaded {
    pub(super) version: u64,
    pub(super) digest: u128,
    pub(super) table: TableMark,
}

/// Tells a table from others, and from another of its name.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct TableMark {
    name: u64,
    created_millis: i64,
}

/// The part of the history that covers some names.
pub(super) struct History(BTreeMap<u128, Shard>);

struct Shard {
    record: Record,
    /// By the hash of the name.
    files: BTreeMap<u128, Loaded>,
}

impl TableMark {
    pub(super) fn new(name: &str, created_millis: Option<i64>) -> Self {
        Self { name: xxh3_64(name.as_bytes()), created_millis: created_millis.unwrap_or(-1) }
    }

    /// Whether the rows that went to this table went with it when it was deleted.
    pub(super) fn is_forerunner_of(self, now: Self) -> bool {
        self.name == now.name && self != now
    }
}

impl History {
    pub(super) async fn of(
        state: &Arc<dyn Checkpoints>,
        names: Vec<&str>,
    ) -> Result<Self, Failure> {
        let mut history = Self(BTreeMap::new());
        history.read(state, names.into_iter().map(|name| hash(name) % SHARDS).collect()).await?;
        Ok(history)
    }

    /// The same, but what it knows only by one of a file's other names is first moved to this one.
    pub(super) async fn following(
        state: &Arc<dyn Checkpoints>,
        names: Vec<&str>,
        other_names: impl Fn(&str) -> Vec<String>,
    ) -> Result<Self, Failure> {
        let mut history = Self::of(state, names.clone()).await?;
        let mut unknown = names;
        unknown.retain(|name| history.get(name).is_none());
        let others = unknown.iter().flat_map(|name| other_names(name));
        let mut shards: BTreeSet<_> = others.map(|other| hash(&other) % SHARDS).collect();
        shards.retain(|shard| !history.0.contains_key(shard));
        history.read(state, shards).await?;

        let mut outdated = Vec::new();
        for name in unknown {
            let known = |other: String| Some((history.get(&other)?, other));
            if let Some((loaded, other)) = other_names(name).into_iter().find_map(known) {
                history.set(name, Some(loaded));
                outdated.push(other);
            }
        }
        if !outdated.is_empty() {
            // In two steps, since the records are saved one by one.
            history.save().await?;
            outdated.iter().for_each(|name| history.set(name, None));
            history.save().await?;
        }
        Ok(history)
    }

    pub(super) fn get(&self, name: &str) -> Option<Loaded> {
        let name = hash(name);
        self.0[&(name % SHARDS)].files.get(&name).copied()
    }

    pub(super) fn set(&mut self, name: &str, loaded: Option<Loaded>) {
        let name = hash(name);
        let files = &mut self.0.get_mut(&(name % SHARDS)).expect("its name was asked for").files;
        match loaded {
            Some(loaded) => files.insert(name, loaded),
            None => files.remove(&name),
        };
    }

    pub(super) async fn save(&mut self) -> Result<(), Failure> {
        try_join_all(self.0.values_mut().map(Shard::save)).await.map(drop)
    }

    async fn read(
        &mut self,
        state: &Arc<dyn Checkpoints>,
        numbers: BTreeSet<u128>,
    ) -> Result<(), Failure> {
        let shards = try_join_all(numbers.iter().copied().map(|it| Shard::read(state, it))).await?;
        self.0.extend(numbers.into_iter().zip(shards));
        Ok(())
    }
}

impl Shard {
    async fn read(state: &Arc<dyn Checkpoints>, number: u128) -> Result<Self, Failure> {
        let record = Record::read(state, format!("{OWN}history/{number}")).await?;
        let (entries, []) = record.content()?.unwrap_or_default().as_chunks() else {
            return Err(Record::damaged());
        };
        Ok(Self { files: entries.iter().map(decode).collect(), record })
    }

    async fn save(&mut self) -> Result<(), Failure> {
        let content: Vec<_> = self.files.iter().flat_map(|(&name, &it)| encode(name, it)).collect();
        if self.record.content()?.unwrap_or_default() == content {
            return Ok(());
        }
        self.record.save(Some(&content[..]).filter(|content| !content.is_empty())).await
    }
}

fn hash(name: &str) -> u128 {
    xxh3_128(name.as_bytes())
}

fn encode(name: u128, Loaded { version, digest, table }: Loaded) -> Vec<u8> {
    let wide = [name, digest].map(u128::to_be_bytes);
    let narrow = [version, table.name, table.created_millis.cast_unsigned()].map(u64::to_be_bytes);
    [wide.as_flattened(), narrow.as_flattened()].concat()
}

fn decode(entry: &[u8; ENTRY_BYTES]) -> (u128, Loaded) {
    let wide = |at: usize| u128::from_be_bytes(entry.as_chunks().0[at]);
    let narrow = |at: usize| u64::from_be_bytes(entry[32..].as_chunks().0[at]);
    let table = TableMark { name: narrow(1), created_millis: narrow(2).cast_signed() };
    (wide(0), Loaded { version: narrow(0), digest: wide(1), table })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn format_1_stays_readable() {
        let mut stored = [0; ENTRY_BYTES];
        [stored[15], stored[31], stored[39], stored[47], stored[55]] = [1, 2, 3, 4, 5];
        let loaded =
            Loaded { digest: 2, version: 3, table: TableMark { name: 4, created_millis: 5 } };
        assert_eq!(decode(&stored), (1, loaded));
        assert_eq!(encode(1, loaded), stored);
    }
}
