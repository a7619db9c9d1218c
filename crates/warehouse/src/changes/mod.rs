//! Change streams: consumer groups in the store, and the events that they read from tables' logs.
//!
//! An event is a row of the log, so it appears exactly when the row does, and compaction, which
//! keeps positions, disturbs no reader.

mod cache;
mod calls;
mod feed;
mod lag;
mod poll;
mod report;
mod saving;
mod seal;
mod subscription;
mod window;

pub use lag::GroupName;
use parking_lot::Mutex;
use rowonce_group::coordinator::{self, Observer, check_group_id};
use rowonce_store::now_micros;
use rowonce_wire::DatasetName;
use tokio::sync::OnceCell;

use crate::nosql::Result;
use crate::turns::Turns;
use crate::{Warehouse, micros};

pub(crate) const GROUPS_PREFIX: &str = "groups/";

/// A group that nobody calls is removed after this long, or after the retention if that is longer.
const ABANDONED_MS: u64 = 30 * 86_400_000;

pub(crate) type Group = coordinator::Group<subscription::Subscription>;

/// What a process keeps of change streams. None of it is needed to lose no event.
pub(crate) struct Changes {
    observer: Mutex<Observer>,
    saved: saving::Saved,
    signing_key: OnceCell<ring::hmac::Key>,
    turns: Turns,
    windows: cache::Windows,
}

impl Default for Changes {
    fn default() -> Self {
        Self {
            observer: Mutex::new(Observer::new(0)),
            saved: saving::Saved::default(),
            signing_key: OnceCell::new(),
            turns: Turns::default(),
            windows: cache::Windows::default(),
        }
    }
}

impl Warehouse {
    /// Gives the members of all groups a fresh interval. A server calls it as it starts, since
    /// they could not reach it while it was down.
    pub fn forgive_silence(&self) {
        *self.changes.observer.lock() = Observer::new(now_ms());
    }

    pub(crate) fn is_abandoned(&self, group: &Group) -> bool {
        let idle_ms = ABANDONED_MS.max(micros(self.options.retention).cast_unsigned() / 1000);
        group.is_abandoned(idle_ms, &self.changes.observer.lock(), now_ms())
    }
}

fn group_key(compartment: &DatasetName, id: &str) -> Result<String> {
    check_group_id(id)?;
    Ok(key_of(compartment, id))
}

fn key_of(compartment: &DatasetName, id: &str) -> String {
    format!("{GROUPS_PREFIX}{}/{}/{id}", compartment.project(), compartment.id())
}

fn now_ms() -> u64 {
    now_micros().cast_unsigned() / 1000
}
