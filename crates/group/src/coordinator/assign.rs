//! Who owns which partition: targets, handovers and evictions.

use std::cmp::Reverse;
use std::mem;

use super::limits::{DEPARTED_MS, MAX_DEPARTED, PARTITIONS};
use super::record::{Departed, Leaving, Slot};
use super::{Group, Membership, Observer};

impl<S> Group<S> {
    /// Evicts silent members and ends overdue handovers. Every other `handle_*` does this first, so
    /// the driver needs no timer.
    pub fn handle_timeout(&mut self, observer: &Observer, now_ms: u64) {
        let is_silent = |member: &Membership| now_ms >= member.evict_at_ms(observer.since_ms);
        let before = self.members.len();
        while let Some(index) = self.members.iter().position(is_silent) {
            if self.owns_any(self.members[index].id) {
                self.count_redelivery();
            }
            self.remove_member(index, now_ms);
        }
        if self.members.len() < before {
            self.rebalance(now_ms);
        }
        let mut overdue = Vec::new();
        for partition in 0..PARTITIONS {
            let slot = self.slots[partition];
            if self.deadline_ms(&slot, observer).is_some_and(|deadline| now_ms >= deadline) {
                if !overdue.contains(&slot.owner) {
                    overdue.push(slot.owner);
                    self.count_redelivery();
                }
                self.hand_over(partition);
            }
        }
    }

    /// When [`handle_timeout`](Self::handle_timeout) next has something to do.
    pub fn poll_timeout(&self, observer: &Observer) -> Option<u64> {
        let evictions = self.members.iter().map(|member| member.evict_at_ms(observer.since_ms));
        evictions.chain(self.slots.iter().filter_map(|slot| self.deadline_ms(slot, observer))).min()
    }

    /// Gives a partition to its target, under a new epoch.
    pub(super) fn hand_over(&mut self, partition: usize) {
        let (epoch, target) = (self.next_epoch(), self.slots[partition].target);
        self.slots[partition] = Slot { owner: target, target, epoch, leaving: None };
    }

    /// Starts each of a member's partitions afresh from its commits, under its target.
    pub(super) fn restart_share(&mut self, id: u64) {
        for partition in 0..PARTITIONS {
            if self.slots[partition].owner == Some(id) {
                self.hand_over(partition);
            }
        }
    }

    /// Takes a member out. A rebalance must follow.
    pub(super) fn remove_member(&mut self, index: usize, now_ms: u64) {
        let member = self.members.remove(index);
        for slot in &mut self.slots {
            slot.owner.take_if(|owner| *owner == member.id);
            slot.target.take_if(|target| *target == member.id);
        }
        self.note_departure(&member, false, now_ms);
    }

    /// Puts a static member's new instance in the old one's place, disturbing no one else.
    pub(super) fn replace_member(&mut self, index: usize, new: Membership, now_ms: u64) {
        let (id, has_polled) = (new.id, self.members[index].has_polled);
        let old = mem::replace(&mut self.members[index], Membership { has_polled, ..new });
        for slot in self.slots.iter_mut().filter(|slot| slot.target == Some(old.id)) {
            slot.target = Some(id);
        }
        if self.owns_any(old.id) {
            self.count_redelivery();
        }
        self.restart_share(old.id);
        self.note_departure(&old, true, now_ms);
    }

    /// Chooses new targets, gives out what has no owner, and starts the other handovers.
    pub(super) fn rebalance(&mut self, now_ms: u64) {
        let polling = self.members.iter().filter(|member| member.has_polled);
        retarget(&mut self.slots, polling.map(|member| member.id).collect());
        let epoch = self.next_epoch();
        for slot in &mut self.slots {
            if slot.owner.is_none() {
                (slot.owner, slot.epoch) = (slot.target, epoch);
            }
            let leaving = slot.leaving.unwrap_or(Leaving { epoch, at_ms: now_ms });
            slot.leaving = (slot.owner != slot.target).then_some(leaving);
        }
    }

    fn owns_any(&self, id: u64) -> bool {
        self.slots.iter().any(|slot| slot.owner == Some(id))
    }

    /// When a departing partition is taken from an owner that has not committed it.
    fn deadline_ms(&self, slot: &Slot, observer: &Observer) -> Option<u64> {
        let from_ms = slot.leaving?.at_ms.max(observer.since_ms);
        let owner = self.members.iter().find(|member| Some(member.id) == slot.owner);
        Some(from_ms.saturating_add(owner.map_or(0, |owner| owner.interval_ms)).saturating_add(1))
    }

    fn note_departure(&mut self, member: &Membership, was_replaced: bool, now_ms: u64) {
        self.changed = true;
        self.departed.retain(|departed| now_ms.saturating_sub(departed.at_ms) < DEPARTED_MS);
        if self.departed.len() >= MAX_DEPARTED {
            self.departed.remove(0);
        }
        let (id, token) = (member.id, member.token);
        self.departed.push(Departed { id, token, at_ms: now_ms, was_replaced });
    }
}

/// Balances the targets over `members` to within one, changing as few as can be.
fn retarget(slots: &mut [Slot; PARTITIONS], mut members: Vec<u64>) {
    // The larger shares go to those that have the most already.
    members
        .sort_by_cached_key(|&id| Reverse(slots.iter().filter(|s| s.target == Some(id)).count()));
    let count = members.len();
    let share = |rank| PARTITIONS / count + usize::from(rank < PARTITIONS % count);
    let mut room: Vec<_> =
        members.iter().enumerate().map(|(rank, &id)| (id, share(rank))).collect();
    let mut claim = |wanted: Option<u64>| {
        let is_fit =
            |entry: &&mut (u64, usize)| entry.1 > 0 && wanted.is_none_or(|id| id == entry.0);
        let (id, left) = room.iter_mut().find(is_fit)?;
        *left -= 1;
        Some(*id)
    };

    // A member keeps first what it already reads. Reversing the bits interleaves the shares, which
    // spreads a short table whose partitions are runs of positions.
    let mut order: Vec<usize> = (0..PARTITIONS).collect();
    order.sort_by_key(|&index| (slots[index].owner != slots[index].target, index.reverse_bits()));
    for &index in &order {
        slots[index].target = slots[index].target.and_then(|id| claim(Some(id)));
    }
    for slot in slots.iter_mut().filter(|slot| slot.target.is_none()) {
        slot.target = slot.owner.and_then(|id| claim(Some(id)));
    }
    for &index in &order {
        slots[index].target = slots[index].target.or_else(|| claim(None));
    }
}
