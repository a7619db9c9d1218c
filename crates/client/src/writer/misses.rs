//! Names that were looked for among a table's columns lately, and not found.

use std::time::{Duration, Instant};

const BELIEVED_FOR: Duration = Duration::from_secs(1);
/// Also the most lookups in that time, however many names the rows make up.
const MAX_NAMES: usize = 16;

#[derive(Default)]
pub(super) struct Misses {
    names: Vec<(String, Instant)>,
    /// The client's count of its own changes to tables, when these were noted.
    table_changes: u64,
}

impl Misses {
    /// Whether to read the schema again for this name.
    pub(super) fn is_worth_a_look(&mut self, name: &str, table_changes: u64, now: Instant) -> bool {
        let is_outdated =
            std::mem::replace(&mut self.table_changes, table_changes) != table_changes;
        self.names.retain(|(_, at)| !is_outdated && now < *at + BELIEVED_FOR);
        self.names.len() < MAX_NAMES && self.names.iter().all(|(missed, _)| missed != name)
    }

    pub(super) fn note(&mut self, name: &str, now: Instant) {
        self.names.push((name.into(), now));
    }
}
