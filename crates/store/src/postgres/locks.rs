//! The advisory locks that put transactions in an order where they touch the same things.
//!
//! A group takes all of its locks first and in ascending order, so there is no deadlock. Lock 1
//! stands for the whole store, and names are hashed to the others. A negative number is a shared lock.

use std::collections::BTreeMap;

use tokio_postgres::{Client, Error};
use xxhash_rust::xxh3::xxh3_64;

use crate::Txn;
use crate::txn::{Guard, Write};

/// The first of a lock's two numbers spells `rowo`.
pub(super) const TAKE: &str = "SELECT CASE
        WHEN number < 0 THEN pg_advisory_xact_lock_shared(1919907695, -number)
        ELSE pg_advisory_xact_lock(1919907695, number) END
    FROM unnest(string_to_array(?1, ',')::int[]) AS number";
pub(super) const EVERYTHING: &str = "1";

/// A node that is frozen or cut off keeps its session, and would hold up the others for good.
const EVICT: &str = "SELECT pg_terminate_backend(pid) FROM pg_stat_activity
    WHERE datname = current_database() AND usename = session_user AND wait_event_type = 'Client'
    AND state_change < now() - interval '2 s'
    AND pid IN (SELECT pid FROM pg_locks WHERE locktype = 'advisory' AND classid = 1919907695 AND granted)";

const NAMED_LOCKS: u64 = 1 << 20;
/// The server's table of locks has room for 64 for each session that it allows.
const MAX_LOCKS: usize = 256;

/// The argument of [`TAKE`].
pub(super) fn needed_by(txns: &[Txn]) -> String {
    let mut locks = BTreeMap::from([(1, false)]);
    let mut take = |name: &[u8], is_exclusive: bool| {
        *locks.entry(2 + xxh3_64(name) % NAMED_LOCKS).or_default() |= is_exclusive;
    };
    for txn in txns {
        for guard in txn.lease.iter().chain(&txn.guards) {
            let (Guard::Record { key: name, .. } | Guard::LogEnd { log: name, .. }) = guard;
            take(name.as_bytes(), false);
        }
        // Each write takes an exclusive lock, so a repeat waits for an attempt that is still under way.
        for write in &txn.writes {
            match (write.log().or(write.key()), write) {
                (Some(name), _) => take(name.as_bytes(), true),
                (None, Write::ForgetOldTxns) => take(b"txns", true),
                (None, _) => return EVERYTHING.into(),
            }
        }
        if txn.writes.is_empty() {
            take(&txn.id.0, true);
        }
    }
    if locks.len() > MAX_LOCKS {
        return EVERYTHING.into();
    }
    let signed =
        |(number, is_exclusive)| format!("{}{number}", if is_exclusive { "" } else { "-" });
    locks.into_iter().map(signed).collect::<Vec<_>>().join(",")
}

pub(super) async fn evict_frozen_holders(client: &Client) -> Result<(), Error> {
    client.batch_execute(EVICT).await
}
