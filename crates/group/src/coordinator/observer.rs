//! What a process knows and the store does not.

use std::collections::BTreeMap;

use super::Cursor;
use super::limits::MAX_OBSERVED;

/// What one process has seen of all its groups. It is never stored.
///
/// It holds the furthest cursor that each manual member has presented, so that committing an older
/// bundle does not rewind the reader. Without that memory, as after a restart, the reader repeats
/// uncommitted events and loses none.
#[derive(Clone, Debug)]
pub struct Observer {
    pub(super) since_ms: u64,
    /// By incarnation and member, with the time of the last call.
    furthest: BTreeMap<(u64, u64), (u64, Cursor)>,
}

impl Observer {
    /// A process that members have been able to reach since `since_ms`. Their silence before then
    /// is not held against them. Pass zero if they never depended on this process.
    pub fn new(since_ms: u64) -> Self {
        Self { since_ms, furthest: BTreeMap::new() }
    }

    /// Notes a cursor, and returns the member's furthest among those of `min_epoch` or later.
    pub(super) fn present(&mut self, cursor: &Cursor, min_epoch: u64, now_ms: u64) -> &Cursor {
        let key = (cursor.incarnation, cursor.member);
        if self.furthest.len() >= MAX_OBSERVED && !self.furthest.contains_key(&key) {
            let oldest = self.furthest.iter().min_by_key(|(_, entry)| entry.0).map(|(key, _)| *key);
            oldest.and_then(|key| self.furthest.remove(&key));
        }
        let (seen_ms, known) = self.furthest.entry(key).or_insert_with(|| (0, cursor.clone()));
        *seen_ms = now_ms;
        if known.epoch < min_epoch || known.step <= cursor.step {
            known.clone_from(cursor);
        }
        known
    }

    pub(super) fn forget(&mut self, cursor: &Cursor) {
        self.furthest.remove(&(cursor.incarnation, cursor.member));
    }
}
