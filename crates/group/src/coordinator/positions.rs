//! Which of a cursor's positions count, and what they do to the commits.

use super::cursor::{Place, Progress};
use super::limits::PARTITIONS;
use super::record::Slot;
use super::{Cursor, Group, Table};

impl<S> Group<S> {
    /// Commits every position of the cursor that is not fenced.
    pub(super) fn commit(&mut self, index: usize, cursor: &Cursor) {
        self.raise_commits(cursor, |_, _| true);
        let member = &mut self.members[index];
        self.changed |= cursor.delivered > member.settled;
        member.settled = member.settled.max(cursor.delivered);
    }

    /// Commits the stretches in which the member found nothing, so that an idle partition does not
    /// fall behind retention.
    pub(super) fn commit_idle(&mut self, cursor: &Cursor) {
        self.raise_commits(cursor, |place, committed| place.mark <= committed);
    }

    /// Whether the cursor covers uncommitted events that its member could still commit.
    pub(super) fn has_uncommitted(&self, cursor: &Cursor) -> bool {
        (0..PARTITIONS).any(|partition| self.has_uncommitted_in(cursor, partition))
    }

    /// Whether the cursor covers uncommitted events, all in partitions that its member has lost.
    pub(super) fn is_all_lost(&self, cursor: &Cursor) -> bool {
        let mut has_lost = false;
        for table in &self.tables {
            let places = cursor.progress(table.serial).into_iter().flat_map(Progress::places);
            for (partition, place) in places.filter(|(_, place)| place.mark > 0) {
                if holds(&self.slots[partition], cursor) || place.mark <= table.committed[partition]
                {
                    return false;
                }
                has_lost = true;
            }
        }
        has_lost
    }

    /// Hands over the departing partitions that the cursor shows its member to be done with.
    pub(super) fn release(&mut self, cursor: &Cursor) {
        for partition in 0..PARTITIONS {
            let slot = &self.slots[partition];
            let knows = slot.leaving.is_some_and(|leaving| leaving.epoch <= cursor.epoch);
            if knows && holds(slot, cursor) && !self.has_uncommitted_in(cursor, partition) {
                self.hand_over(partition);
            }
        }
    }

    /// A cursor that reads the member's share from its commits.
    pub(super) fn cursor_at_commits(&self, index: usize, step: u64) -> Cursor {
        let member = &self.members[index];
        Cursor {
            incarnation: self.incarnation,
            member: member.id,
            epoch: self.epoch,
            step: step.max(member.min_step()),
            delivered: member.settled,
            settled: member.settled,
            served: 0,
            tables: Vec::new(),
        }
    }

    /// The cursor that follows `cursor`: with a place for just what the member owns now.
    pub(super) fn renew(&self, index: usize, cursor: &Cursor) -> Cursor {
        let mut next = self.cursor_at_commits(index, cursor.step.saturating_add(1));
        next.served = cursor.served;
        for table in &self.tables {
            let owned = (0..PARTITIONS).filter(|&at| self.slots[at].owner == Some(cursor.member));
            let places = owned.map(|partition| {
                let committed = table.committed[partition];
                let place = match self.place(cursor, table, partition) {
                    Some(place) if place.mark > committed => place,
                    Some(place) => Place { next: place.next.max(committed), mark: 0 },
                    None => Place { next: committed, mark: 0 },
                };
                (partition, place)
            });
            next.tables.push(Progress::new(table.serial, places));
        }
        next.delivered = next.delivered.max(cursor.delivered);
        next.settled =
            if next.has_events() { next.settled.max(cursor.settled) } else { next.delivered };
        next
    }

    fn has_uncommitted_in(&self, cursor: &Cursor, partition: usize) -> bool {
        self.tables.iter().any(|table| {
            let place = self.place(cursor, table, partition);
            place.is_some_and(|place| place.mark > table.committed[partition])
        })
    }

    fn place(&self, cursor: &Cursor, table: &Table<S>, partition: usize) -> Option<Place> {
        holds(&self.slots[partition], cursor).then_some(())?;
        cursor.progress(table.serial)?.place(partition)
    }

    fn raise_commits(&mut self, cursor: &Cursor, allows: impl Fn(Place, u64) -> bool) {
        for table in &mut self.tables {
            let places = cursor.progress(table.serial).into_iter().flat_map(Progress::places);
            for (partition, place) in places {
                let committed = &mut table.committed[partition];
                let rises = place.next > *committed && allows(place, *committed);
                if rises && holds(&self.slots[partition], cursor) {
                    *committed = place.next;
                    self.changed = true;
                }
            }
        }
    }
}

/// The fence: whether the cursor's member has owned the partition ever since the cursor was made.
/// Demanding the group's own epoch instead would reject honest commits after any rebalance.
fn holds(slot: &Slot, cursor: &Cursor) -> bool {
    slot.owner == Some(cursor.member) && slot.epoch <= cursor.epoch
}
