//! Which files a config has loaded.
//!
//! They are spread by name over a few records, so that a run reads and writes little however many
//! files it brings or earlier runs have brought.

use std::collections::BTreeMap;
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
        let mut is_needed = [false; SHARDS as usize];
        names.into_iter().for_each(|name| is_needed[(hash(name) % SHARDS) as usize] = true);
        let needed: Vec<_> = (0..SHARDS).filter(|&shard| is_needed[shard as usize]).collect();
        let shards = try_join_all(needed.iter().copied().map(|it| Shard::read(state, it))).await?;
        Ok(Self(needed.into_iter().zip(shards).collect()))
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
