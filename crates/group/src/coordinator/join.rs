//! Joining a group.

use std::mem;

use super::limits::{
    DEFAULT_INTERVAL_MS, INTERVALS_MS, MAX_ID_BYTES, MAX_MEMBERS, MAX_TABLE_ID_BYTES, MAX_TABLES,
    MAX_UNCOMMITTED, check_id,
};
use super::{Cursor, Error, Group, Membership, Observer, Table};

/// A request to join a group.
#[derive(Clone, Debug)]
pub struct Join<S> {
    tables: Vec<Table<S>>,
    static_id: Option<String>,
    token: Option<u64>,
    manual: bool,
    interval_ms: u64,
    max_uncommitted: u32,
    force_reset: bool,
    keep_tables: bool,
}

impl<S> Join<S> {
    /// A member that commits automatically. `tables` replace the group's; repeats are dropped.
    pub fn new(tables: Vec<Table<S>>) -> Self {
        Self {
            tables,
            static_id: None,
            token: None,
            manual: false,
            interval_ms: DEFAULT_INTERVAL_MS,
            max_uncommitted: MAX_UNCOMMITTED,
            force_reset: false,
            keep_tables: false,
        }
    }

    /// Takes the place and the partitions of the member with this id, if there is one.
    pub fn static_id(self, static_id: Option<String>) -> Self {
        Self { static_id, ..self }
    }

    /// A random number that the client sends with every copy of this request. Without one, a late
    /// copy cannot be told from a new join: it replaces the tables, and resets, once more.
    pub fn token(self, token: Option<u64>) -> Self {
        Self { token, ..self }
    }

    /// Whether the member commits by hand.
    pub fn manual(self, manual: bool) -> Self {
        Self { manual, ..self }
    }

    /// How long the member may be silent. Zero means [`DEFAULT_INTERVAL_MS`].
    pub fn interval_ms(self, interval_ms: u64) -> Self {
        Self {
            interval_ms: if interval_ms == 0 { DEFAULT_INTERVAL_MS } else { interval_ms },
            ..self
        }
    }

    /// Lowers the member's limit of uncommitted events from [`MAX_UNCOMMITTED`], to no less than 1.
    pub fn max_uncommitted(self, events: u32) -> Self {
        Self { max_uncommitted: events.clamp(1, MAX_UNCOMMITTED), ..self }
    }

    /// Whether to discard the group's commits and move every member to the tables' starts.
    pub fn force_reset(self, force_reset: bool) -> Self {
        Self { force_reset, ..self }
    }

    /// Whether a group that has had a member keeps its tables, unless it is reset. Others may have
    /// changed them while a member that joins again was away.
    pub fn keep_tables(self, keep_tables: bool) -> Self {
        Self { keep_tables, ..self }
    }

    fn checked(mut self, is_first: bool) -> Result<Self, Error> {
        if !INTERVALS_MS.contains(&self.interval_ms) {
            return Err(Error::BadInterval { interval_ms: self.interval_ms });
        }
        if let Some(id) = &self.static_id {
            check_id("member id", id, MAX_ID_BYTES)?;
        }
        for table in mem::take(&mut self.tables) {
            add_table(&mut self.tables, table)?;
        }
        self.keep_tables &= !is_first && !self.force_reset;
        if self.tables.is_empty() && !self.keep_tables { Err(Error::NoTables) } else { Ok(self) }
    }
}

impl<S> Group<S> {
    /// Adds a member, which gets a share at its first poll, and returns its first cursor.
    pub fn handle_join(
        &mut self,
        join: Join<S>,
        observer: &mut Observer,
        now_ms: u64,
    ) -> Result<Cursor, Error> {
        let join = join.checked(self.epoch == 0)?;
        self.handle_timeout(observer, now_ms);
        let has_token = |token: Option<u64>| token.is_some() && token == join.token;
        if let Some(index) = self.members.iter().position(|member| has_token(member.token)) {
            self.note_life(index, now_ms);
            return Ok(self.cursor_at_commits(index, 0));
        }
        let is_repeat = self.departed.iter().any(|departed| has_token(departed.token));
        let holder = self
            .members
            .iter()
            .position(|member| member.static_id.is_some() && member.static_id == join.static_id);
        match holder {
            Some(_) if is_repeat => return Err(Error::Replaced),
            None if self.members.len() >= MAX_MEMBERS => return Err(Error::TooManyMembers),
            _ => {}
        }
        if !is_repeat && !join.keep_tables {
            self.replace_tables(join.tables, join.force_reset);
        }
        let id = self.next_epoch();
        let member = Membership {
            id,
            static_id: join.static_id,
            token: join.token,
            manual: join.manual,
            interval_ms: join.interval_ms,
            max_uncommitted: join.max_uncommitted,
            seen_ms: now_ms,
            has_polled: false,
            min_epoch: id,
            settled: 0,
            last_update: None,
        };
        let index = holder.unwrap_or(self.members.len());
        match holder {
            Some(index) => self.replace_member(index, member, now_ms),
            None => self.members.push(member),
        }
        self.note_life(index, now_ms);
        Ok(self.cursor_at_commits(index, 0))
    }

    fn replace_tables(&mut self, tables: Vec<Table<S>>, force_reset: bool) {
        let mut old = mem::take(&mut self.tables);
        if force_reset {
            old.clear();
            self.forced_epoch = self.next_epoch();
        }
        for table in tables {
            let table = match old.iter().position(|known| known.id == table.id) {
                Some(index) => old.swap_remove(index),
                None => Table { serial: self.next_epoch(), ..table },
            };
            self.tables.push(table);
        }
    }
}

/// Adds a table unless it is there, and returns it if it was not.
pub(super) fn add_table<S>(
    tables: &mut Vec<Table<S>>,
    table: Table<S>,
) -> Result<Option<&mut Table<S>>, Error> {
    check_id("table id", &table.id, MAX_TABLE_ID_BYTES)?;
    if tables.iter().any(|known| known.id == table.id) {
        return Ok(None);
    }
    if tables.len() >= MAX_TABLES {
        return Err(Error::TooManyTables);
    }
    tables.push(table);
    Ok(tables.last_mut())
}
