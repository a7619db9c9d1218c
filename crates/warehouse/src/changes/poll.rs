//! A poll: the next events of a member's partitions, waited for if it asks.

use std::collections::HashMap;
use std::time::Duration;

use bytes::Bytes;
use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use rowonce_group::coordinator::{Budget, PARTITIONS, Reads, TableRead};
use rowonce_wire::nosql::{Message, PollRequest, PollResult};
use tokio::time::{Instant, sleep_until};

use super::feed::Feed;
use super::now_ms;
use super::subscription::Subscription;
use crate::nosql::Result;
use crate::{Warehouse, store_status};

/// The events of one response, unless its first alone is larger.
const MAX_RESPONSE_BYTES: usize = 4 << 20;
const MAX_WAIT: Duration = Duration::from_secs(30);
/// How long a poll goes on over rows that are not its member's, or with a table's index.
const MAX_WORK: Duration = Duration::from_millis(500);
/// How often a waiting poll looks whether its group has changed.
const LOOK_EVERY: Duration = Duration::from_millis(200);

/// How far a table was scanned in vain for these positions, so that a wake-up goes on from there.
type Scanned = HashMap<String, ([Option<u64>; PARTITIONS], u64)>;

/// One scan of one table.
struct Scan<'a> {
    read: &'a TableRead<Subscription>,
    /// The next to look at.
    position: u64,
    budget: Budget,
    events: Vec<Bytes>,
    /// Whether it ran out of time before the table's end.
    is_cut_short: bool,
}

impl Warehouse {
    pub(crate) async fn poll(&self, request: PollRequest) -> Result<PollResult> {
        let (key, presented) = self.unseal(&request.cursor).await?;
        let deadline = Instant::now() + MAX_WAIT.min(Duration::from_millis(request.wait_ms.into()));
        let mut scanned = Scanned::new();
        loop {
            let handled = self.mostly_reading_group(&key, |group, observer, now| {
                group.handle_poll(&presented, request.limit, observer, now)
            });
            let reads = handled.await?;
            let (mut cursor, mut result) = (reads.cursor().clone(), PollResult::default());
            let (mut feeds, mut is_busy) = (Vec::new(), false);
            let work_ends = Instant::now() + MAX_WORK;
            for read in reads.tables() {
                let mut scan = Scan::new(read, &reads, &scanned);
                let feed = self.feed(read.id(), read.data(), scan.position).await;
                // The events in hand go out first, and the next poll meets the error.
                let feed = match feed {
                    Err(_) if !result.messages.is_empty() => continue,
                    feed => feed?,
                };
                if result.messages.is_empty() {
                    let outcome = scan.run(self, &feed, work_ends).await;
                    if scan.events.is_empty() {
                        outcome?;
                    }
                    cursor.advance(read, scan.position, scan.budget.events());
                    scanned.insert(read.id().into(), (*read.positions(), scan.position));
                    is_busy |= scan.is_cut_short || scan.position >= feed.end && feed.is_ending;
                    result.messages.extend(scan.take_message(&feed));
                }
                let next = read.positions().iter().flatten().map(|&at| at.max(scan.position));
                result.remaining += backlog(next, feed.end);
                feeds.push(feed);
            }
            if !result.messages.is_empty() || !reads.may_wait() || Instant::now() >= deadline {
                result.cursor = Some(self.seal(&key, &cursor).await?);
                result.waited = request.wait_ms > 0;
                return Ok(result);
            }
            if !is_busy {
                let due = Duration::from_millis(reads.wake_at_ms().saturating_sub(now_ms()));
                self.wait_for(&feeds, deadline.min(Instant::now() + due.min(LOOK_EVERY))).await?;
            }
        }
    }

    async fn wait_for(&self, feeds: &[Feed], until: Instant) -> Result<()> {
        let wait = |feed| self.wait_for_one(feed);
        let mut waits: FuturesUnordered<_> = feeds.iter().map(wait).collect();
        tokio::select! {
            Some(woken) = waits.next() => woken,
            () = sleep_until(until) => Ok(()),
        }
    }

    async fn wait_for_one(&self, feed: &Feed) -> Result<()> {
        Ok(self.store.wait(&feed.table.table.id, feed.head).await.map_err(store_status)?)
    }
}

impl<'a> Scan<'a> {
    fn new(
        read: &'a TableRead<Subscription>,
        reads: &Reads<Subscription>,
        scanned: &Scanned,
    ) -> Self {
        let earlier = scanned.get(read.id()).filter(|(positions, _)| positions == read.positions());
        Self {
            read,
            position: earlier.map_or(read.start(), |(_, position)| *position),
            budget: reads.budget(MAX_RESPONSE_BYTES),
            events: Vec::new(),
            is_cut_short: false,
        }
    }

    async fn run(&mut self, warehouse: &Warehouse, feed: &Feed, work_ends: Instant) -> Result<()> {
        let Subscription { promised_from, not_before_ms, .. } = *self.read.data();
        let mut held_bytes = 0;
        loop {
            if !feed.is_indexing(self.position).await? {
                if self.position >= feed.end {
                    return Ok(());
                }
                let window = feed.window(warehouse, self.position).await?;
                if self.position == window.positions.start {
                    feed.read_ahead(warehouse, window.positions.end);
                }
                let (end, found) = (window.positions.end.min(feed.end), self.events.len());
                for event in window.events_from(self.position) {
                    if event.position >= end {
                        break;
                    }
                    // A repeat stands in for an original that the retention may have dropped.
                    if self.read.wants(event.partition.into(), event.position)
                        && event.repeats.is_none_or(|original| original < promised_from)
                        && event.modified_ms >= not_before_ms
                    {
                        let encoded = window.encoded(event);
                        if !self.budget.admit(encoded.len()) {
                            self.position = event.position;
                            return Ok(());
                        }
                        self.events.push(encoded);
                    }
                }
                self.position = end;
                // Few events in each of many windows would keep all of those in memory.
                held_bytes += if self.events.len() > found { window.bytes() } else { 0 };
                if held_bytes > MAX_RESPONSE_BYTES || end == feed.end {
                    return Ok(());
                }
            }
            if Instant::now() >= work_ends {
                self.is_cut_short = true;
                return Ok(());
            }
        }
    }

    fn take_message(&mut self, feed: &Feed) -> Option<Message> {
        (!self.events.is_empty()).then(|| Message {
            table_ocid: self.read.id().into(),
            table_name: feed.table.created_name().into(),
            compartment: feed.table.compartment().into(),
            events: std::mem::take(&mut self.events),
        })
    }
}

/// About how many events partitions have from these positions on, if keys spread evenly.
pub(super) fn backlog(positions: impl Iterator<Item = u64>, end: u64) -> u64 {
    positions.map(|position| end.saturating_sub(position)).sum::<u64>().div_ceil(PARTITIONS as u64)
}
