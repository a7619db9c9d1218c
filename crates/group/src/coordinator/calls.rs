//! The calls of a member that has joined.

use std::array;

use super::cursor::Progress;
use super::join::add_table;
use super::limits::{MAX_TABLE_ID_BYTES, check_id};
use super::record::{LastUpdate, Slot};
use super::{Cursor, Error, Group, Observer, Reads, Table, TableRead};

/// A change to the tables of the whole group.
#[derive(Clone, Debug)]
#[expect(clippy::large_enum_variant, reason = "it is only ever an argument")]
pub enum Update<S> {
    /// Adds a table, unless it is there.
    Add(Table<S>),
    /// Removes the table with this id, if it is there, and forgets its commits.
    Remove(String),
}

impl<S> Group<S> {
    /// Says what a poll for up to `limit` events may deliver; a limit of zero is a heartbeat. In
    /// automatic mode it first commits `cursor`.
    ///
    /// A long poll calls this again with the same cursor whenever it wakes. A poll that commits no
    /// event and changes no assignment needs a save only once in a quarter of the interval.
    pub fn handle_poll(
        &mut self,
        cursor: &Cursor,
        limit: u32,
        observer: &mut Observer,
        now_ms: u64,
    ) -> Result<Reads<S>, Error>
    where
        S: Clone,
    {
        let index = self.admit(cursor, observer, now_ms)?;
        self.check_not_reset(index, cursor)?;
        let member = &mut self.members[index];
        if !member.has_polled {
            member.has_polled = true;
            self.rebalance(now_ms);
        }
        if self.members[index].manual {
            observer.present(cursor, self.members[index].min_epoch, now_ms);
        } else if self.has_uncommitted(cursor) {
            self.commit(index, cursor);
        }
        // Idle progress is not worth a save of its own.
        if self.changed {
            self.commit_idle(cursor);
        }
        self.release(cursor);
        self.note_life(index, now_ms);

        let (next, member) = (self.renew(index, cursor), &self.members[index]);
        let uncommitted =
            next.delivered.saturating_sub(next.settled).try_into().unwrap_or(u32::MAX);
        let max_events = limit.min(member.max_uncommitted.saturating_sub(uncommitted));
        if max_events == 0 && limit > 0 {
            return Err(Error::TooManyUncommitted { limit: member.max_uncommitted });
        }
        let is_news = |slot: &Slot| {
            slot.owner == Some(member.id) && slot.leaving.is_some_and(|it| it.epoch > cursor.epoch)
        };
        Ok(Reads {
            tables: if limit > 0 { self.table_reads(&next) } else { Vec::new() },
            max_events,
            cursor: next,
            may_wait: limit > 0 && !self.slots.iter().any(is_news),
            wake_at_ms: member.refresh_at_ms().min(self.poll_timeout(observer).unwrap_or(u64::MAX)),
        })
    }

    /// Commits `cursor` in the partitions that its member still owns; the events of the others go
    /// to their new owners. Returns the furthest cursor that the member is known to have presented.
    pub fn handle_commit(
        &mut self,
        cursor: &Cursor,
        observer: &mut Observer,
        now_ms: u64,
    ) -> Result<Cursor, Error> {
        let index = self.admit(cursor, observer, now_ms)?;
        self.check_not_reset(index, cursor)?;
        if cursor.epoch < self.forced_epoch && cursor.has_events() {
            let reason = "the group was force-reset since; poll to go on from its new start";
            return Err(Error::Fenced { reason });
        }
        if self.is_all_lost(cursor) {
            let reason = "its partitions were reassigned and its events will be delivered again; \
                          poll on, and commit within the max poll interval";
            return Err(Error::Fenced { reason });
        }
        self.commit(index, cursor);
        self.release(cursor);
        self.note_life(index, now_ms);
        Ok(self.furthest(index, cursor, observer, now_ms))
    }

    /// Takes the member back to its commits and voids its earlier cursors.
    pub fn handle_reset(
        &mut self,
        cursor: &Cursor,
        observer: &mut Observer,
        now_ms: u64,
    ) -> Result<Cursor, Error> {
        let index = self.admit(cursor, observer, now_ms)?;
        // A repeat must not void the cursors that were given out since the original.
        if cursor.epoch >= self.members[index].min_epoch {
            if self.has_uncommitted(cursor) {
                self.count_redelivery();
            }
            self.restart_share(cursor.member);
            self.members[index].min_epoch = self.next_epoch();
            self.note_life(index, now_ms);
        }
        Ok(self.cursor_at_commits(index, cursor.step.saturating_add(1)))
    }

    /// Adds or removes a table. Returns a cursor as [`handle_commit`](Self::handle_commit) does.
    pub fn handle_update(
        &mut self,
        cursor: &Cursor,
        update: Update<S>,
        observer: &mut Observer,
        now_ms: u64,
    ) -> Result<Cursor, Error> {
        let index = self.admit(cursor, observer, now_ms)?;
        self.check_not_reset(index, cursor)?;
        let (table, is_removal) = match &update {
            Update::Add(table) => (table.id.clone(), false),
            Update::Remove(id) => (id.clone(), true),
        };
        check_id("table id", &table, MAX_TABLE_ID_BYTES)?;
        let this = LastUpdate { step: cursor.step, table, is_removal };
        let last = self.members[index].last_update.as_ref();
        if last.is_some_and(|last| last.step > this.step) {
            let reason = "the consumer has changed its tables since; use its latest cursor";
            return Err(Error::Fenced { reason });
        }
        if last != Some(&this) {
            match update {
                Update::Add(table) => {
                    if let Some(added) = add_table(&mut self.tables, table)? {
                        added.serial = self.epoch.saturating_add(1);
                    }
                }
                Update::Remove(id) => self.tables.retain(|table| table.id != id),
            }
            self.next_epoch();
            self.members[index].last_update = Some(this);
            self.note_life(index, now_ms);
        }
        Ok(self.furthest(index, cursor, observer, now_ms))
    }

    /// Takes the member out, after committing `cursor` in automatic mode. Succeeds if it has left.
    pub fn handle_close(
        &mut self,
        cursor: &Cursor,
        observer: &mut Observer,
        now_ms: u64,
    ) -> Result<(), Error> {
        observer.forget(cursor);
        let index = match self.admit(cursor, observer, now_ms) {
            Err(Error::Evicted | Error::Replaced) => return Ok(()),
            admitted => admitted?,
        };
        if !self.members[index].manual {
            self.commit(index, cursor);
        } else if self.has_uncommitted(cursor) {
            self.count_redelivery();
        }
        self.commit_idle(cursor);
        self.remove_member(index, now_ms);
        self.rebalance(now_ms);
        self.active_ms = self.active_ms.max(now_ms);
        Ok(())
    }

    /// Records a sign of life if one is due, or if the group must be saved anyway.
    pub(super) fn note_life(&mut self, index: usize, now_ms: u64) {
        let member = &mut self.members[index];
        if self.changed || now_ms >= member.refresh_at_ms() {
            member.seen_ms = member.seen_ms.max(now_ms);
            self.active_ms = self.active_ms.max(now_ms);
            self.changed = true;
        }
    }

    /// Finds the cursor's member, and counts the call as a sign of life.
    fn admit(&mut self, cursor: &Cursor, observer: &Observer, now_ms: u64) -> Result<usize, Error> {
        if cursor.incarnation != self.incarnation {
            return Err(Error::UnknownGroup);
        }
        if cursor.epoch > self.epoch || cursor.member > cursor.epoch {
            return Err(Error::BadCursor { reason: "this group never gave it out" });
        }
        self.handle_timeout(observer, now_ms);
        let Some(index) = self.members.iter().position(|member| member.id == cursor.member) else {
            let replaced = self.departed.iter().any(|it| it.id == cursor.member && it.was_replaced);
            return Err(if replaced { Error::Replaced } else { Error::Evicted });
        };
        self.note_life(index, now_ms);
        Ok(index)
    }

    fn check_not_reset(&self, index: usize, cursor: &Cursor) -> Result<(), Error> {
        if cursor.epoch < self.members[index].min_epoch {
            let reason = "the consumer was reset since; use what was polled after the reset, or \
                          reset again";
            return Err(Error::Fenced { reason });
        }
        Ok(())
    }

    /// Only a presented cursor will do: the reply that carried a later one may have been lost.
    fn furthest(
        &self,
        index: usize,
        cursor: &Cursor,
        observer: &mut Observer,
        now_ms: u64,
    ) -> Cursor {
        let member = &self.members[index];
        // An automatic member's polls are in the commits, which every read starts from.
        let known =
            if member.manual { observer.present(cursor, member.min_epoch, now_ms) } else { cursor };
        Cursor { step: known.step.max(member.min_step()), ..known.clone() }
    }

    fn table_reads(&self, cursor: &Cursor) -> Vec<TableRead<S>>
    where
        S: Clone,
    {
        let may_read = |slot: &Slot| slot.owner == Some(cursor.member) && slot.leaving.is_none();
        if !self.slots.iter().any(may_read) {
            return Vec::new();
        }
        let read = |(table, progress): (&Table<S>, &Progress)| TableRead {
            serial: table.serial,
            id: table.id.clone(),
            data: table.data.clone(),
            positions: array::from_fn(|partition| {
                let place = progress.place(partition).filter(|_| may_read(&self.slots[partition]));
                place.map(|place| place.next)
            }),
        };
        let mut reads: Vec<_> = self.tables.iter().zip(&cursor.tables).map(read).collect();
        let served = reads.iter().position(|read| read.serial == cursor.served);
        reads.rotate_left(served.map_or(0, |index| index + 1));
        reads
    }
}
