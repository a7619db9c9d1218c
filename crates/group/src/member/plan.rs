//! Breaks a call into tasks of one request each.

use std::time::{Duration, Instant};

use super::tasks::{Change, Purpose, Task};
use super::{Call, Error, Member, Standing, Table};

/// Stands for "for ever" without overflowing the clock.
const LONGEST_WAIT: Duration = Duration::from_secs(10 * 365 * 86_400);

impl Member {
    pub(super) fn plan(&mut self, call: Call, now: Instant) -> Result<(), Error> {
        self.timeout = self.config.timeout;
        match (&self.standing, &call) {
            (Standing::Joined, _) | (Standing::Closing, Call::Close) => {}
            (_, Call::Close) => {
                self.standing = Standing::Closed;
                return Ok(());
            }
            (Standing::Closing | Standing::Closed, _) => return Err(Error::Closed),
            (_, Call::Join) => {}
            (Standing::New, _) => return Err(Error::NotJoined),
            (Standing::Expelled(cause), _) => return Err(Error::Expelled(cause.clone())),
        }
        // Even before a close, which could otherwise commit what the caller wanted again.
        if self.owes_reset && !matches!(call, Call::Join | Call::Reset) {
            self.tasks.push_back(Task::Reset);
        }
        match call {
            // The tables count only if the group is gone, or if the service cannot keep its own.
            Call::Join if self.config.create.keep_tables => {
                self.tasks.push_back(Task::Create(self.ocids.clone()));
            }
            Call::Join => {
                let lookups = self.config.tables.iter().cloned();
                self.tasks.extend(lookups.map(|table| Task::LookUp(table, Purpose::Join)));
                self.tasks.push_back(Task::Create(Vec::new()));
                self.skip_lookups();
            }
            Call::Poll { limit, wait } => {
                let until = now + wait.min(LONGEST_WAIT);
                self.tasks.push_back(Task::Poll { limit, ask_at: now, until });
            }
            Call::Commit { timeout } => {
                self.timeout = timeout.unwrap_or(self.timeout);
                self.tasks.push_back(Task::Commit(None));
            }
            Call::CommitBundle { receipt, timeout } => {
                self.timeout = timeout.unwrap_or(self.timeout);
                if receipt.run != self.run {
                    self.tasks.clear();
                    return Err(Error::StaleBundle);
                }
                if receipt.number > self.committed_bundles {
                    self.tasks.push_back(Task::Commit(Some(receipt)));
                }
            }
            Call::Reset => {
                (self.owes_reset, self.run) = (true, self.rng.u64(..));
                self.tasks.push_back(Task::Reset);
            }
            Call::AddTable(table) => self.plan_update(table, Purpose::Add),
            Call::RemoveTable(table) => self.plan_update(table, Purpose::Remove),
            Call::Close => {
                self.standing = Standing::Closing;
                self.tasks.push_back(Task::Close);
            }
        }
        Ok(())
    }

    /// Goes on from a table whose OCID is now known.
    pub(super) fn plan_with_ocid(&mut self, table: Table, ocid: String, purpose: Purpose) {
        match purpose {
            Purpose::Join => {
                self.list_in_join(table, ocid);
                self.skip_lookups();
            }
            Purpose::Add => self.tasks.push_back(Task::Update(Change::Add(table, ocid))),
            Purpose::Remove => {
                // A table that was dropped and made again has left its old OCID in the group.
                let former = self.former_ocid(&table).filter(|former| *former != ocid);
                let removals = former.into_iter().chain([ocid]);
                self.tasks.extend(removals.map(|ocid| Task::Update(Change::Remove(ocid))));
            }
        }
    }

    /// The OCID that a name had when this member put it in the group.
    pub(super) fn former_ocid(&self, table: &Table) -> Option<String> {
        let place = |table: &Table| table.compartment.clone().or(self.config.compartment.clone());
        let is_same = |known: &Table| known.name == table.name && place(known) == place(table);
        self.ocids.iter().find(|(known, _)| is_same(known)).map(|(_, ocid)| ocid.clone())
    }

    fn plan_update(&mut self, table: Table, purpose: Purpose) {
        // The service cannot order two changes that carry one cursor, and the earlier one could
        // arrive last. Completing it gets a later cursor.
        if let Some((change, cursor)) = &self.unsettled
            && *cursor == self.cursor
        {
            self.tasks.push_back(Task::Settle(change.clone()));
        }
        if table.is_ocid() {
            self.plan_with_ocid(table.clone(), table.name, purpose);
        } else {
            self.tasks.push_back(Task::LookUp(table, purpose));
        }
    }

    /// Passes over the tables at the head of a join that were given by OCID.
    fn skip_lookups(&mut self) {
        let is_known = |task: &mut Task| matches!(task, Task::LookUp(table, _) if table.is_ocid());
        while let Some(Task::LookUp(table, _)) = self.tasks.pop_front_if(is_known) {
            self.list_in_join(table.clone(), table.name);
        }
    }

    /// Drops repeats by OCID, since only the service knows which names mean one table.
    fn list_in_join(&mut self, table: Table, ocid: String) {
        if let Some(Task::Create(tables)) = self.tasks.back_mut()
            && tables.iter().all(|known| known.1 != ocid)
        {
            tables.push((table, ocid));
        }
    }
}
