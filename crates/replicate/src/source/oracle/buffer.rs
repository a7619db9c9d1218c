//! Holds open transactions until they end.

use std::collections::{BTreeMap, BTreeSet};
use std::io;

use super::redo;
use super::spool::{Action, Record, Spool};
use crate::source::TableId;

/// A transaction's id as 16 hex digits: its slot in the undo segments, then that slot's use count.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Xid(pub u64);

#[derive(Debug)]
pub(super) struct Transaction {
    pub first_scn: u64,
    /// Whether it was seen from its start to its end. If not, changes may be missing.
    pub is_whole: bool,
    pub spool: Spool,
    /// Tables with a rollback that matched no change.
    pub in_doubt: BTreeSet<TableId>,
}

#[derive(Debug)]
pub(super) struct Buffer {
    open: BTreeMap<Xid, Transaction>,
    memory_bytes: usize,
    max_memory_bytes: usize,
}

impl Buffer {
    pub(super) fn new(max_memory_bytes: usize) -> Self {
        Self { open: BTreeMap::new(), memory_bytes: 0, max_memory_bytes }
    }

    /// The SCN at which the oldest open transaction began.
    pub(super) fn oldest(&self) -> Option<u64> {
        self.open.values().map(|it| it.first_scn).min()
    }

    /// Gives back the transaction that had the slot before, if the log never showed how it ended.
    pub(super) fn begin(&mut self, xid: Xid, scn: u64) -> Option<Transaction> {
        let earlier = self.in_slot(xid).filter(|_| self.resolve(xid) == xid);
        let earlier = earlier.filter(|&it| it != xid).and_then(|it| self.end(it));
        self.open.entry(self.resolve(xid)).or_insert_with(|| Transaction::new(scn, true));
        earlier.map(|earlier| Transaction { is_whole: false, ..earlier })
    }

    pub(super) fn push(&mut self, xid: Xid, scn: u64, record: &Record) -> io::Result<()> {
        let spool = &mut self.transaction(xid, scn).spool;
        let before = spool.memory_bytes();
        spool.push(record);
        let growth = spool.memory_bytes() - before;
        self.memory_bytes += growth;
        if self.memory_bytes > self.max_memory_bytes {
            // The largest go first, so that few files are open.
            let mut spools: Vec<_> = self.open.values_mut().map(|it| &mut it.spool).collect();
            spools.sort_unstable_by_key(|spool| spool.memory_bytes());
            while self.memory_bytes > self.max_memory_bytes / 2
                && let Some(spool) = spools.pop()
            {
                self.memory_bytes -= spool.memory_bytes();
                spool.spill()?;
            }
        }
        Ok(())
    }

    /// Cancels the change that `undo` reverses, on the way back to a savepoint.
    pub(super) fn undo(&mut self, xid: Xid, scn: u64, undo: &Record) -> io::Result<()> {
        let Transaction { spool, in_doubt, .. } = self.transaction(xid, scn);
        if in_doubt.contains(&undo.table) {
            return Ok(());
        }
        let (mut end, mut is_last) = (spool.len(), true);
        while end > 0 {
            let (start, record) = spool.before(end)?;
            if reverses(undo, &record) {
                // Undoing runs backwards, so this keeps the next search short.
                if is_last {
                    spool.truncate(start);
                    return Ok(());
                }
                return spool.cancel(start);
            }
            // What filled in a row's large objects goes with the row.
            let is_filling = (undo.action, record.action) == (Action::Delete, Action::Update)
                && record.row_id == undo.row_id;
            is_last &= is_filling || matches!(record.action, Action::Cancelled | Action::Locate);
            end = start;
        }
        in_doubt.insert(undo.table.clone());
        Ok(())
    }

    pub(super) fn end(&mut self, xid: Xid) -> Option<Transaction> {
        let transaction = self.open.remove(&self.resolve(xid))?;
        self.memory_bytes -= transaction.spool.memory_bytes();
        Some(transaction)
    }

    fn transaction(&mut self, xid: Xid, scn: u64) -> &mut Transaction {
        self.open.entry(self.resolve(xid)).or_insert_with(|| Transaction::new(scn, false))
    }

    /// LogMiner gives all ones for the count when the transaction began in an earlier window.
    fn resolve(&self, xid: Xid) -> Xid {
        if xid.0 as u32 == u32::MAX { self.in_slot(xid).unwrap_or(xid) } else { xid }
    }

    fn in_slot(&self, xid: Xid) -> Option<Xid> {
        let count = u64::from(u32::MAX);
        self.open.range(Xid(xid.0 & !count)..=Xid(xid.0 | count)).next().map(|(&xid, _)| xid)
    }
}

impl Transaction {
    fn new(first_scn: u64, is_whole: bool) -> Self {
        Self { first_scn, is_whole, spool: Spool::default(), in_doubt: BTreeSet::new() }
    }
}

fn reverses(undo: &Record, change: &Record) -> bool {
    // A row that has no place yet, such as one with a large object, has a ROWID of zeros.
    let is_unplaced = |row_id: &str| row_id.is_empty() || row_id.ends_with("AAAAAAAAAAAA");
    let is_same_row =
        undo.row_id == change.row_id || is_unplaced(&undo.row_id) || is_unplaced(&change.row_id);
    is_same_row
        && undo.table == change.table
        && match (undo.action, change.action) {
            (Action::Delete, Action::Insert) | (Action::Insert, Action::Delete) => true,
            // The update that fills in a large object need have no undo of its own.
            (Action::Update, Action::Update) => {
                match (redo::parse(&undo.sql), redo::parse(&change.sql)) {
                    (Ok(undo), Ok(change)) => {
                        undo.new.iter().any(|(name, _)| change.new.iter().any(|it| it.0 == *name))
                    }
                    _ => true,
                }
            }
            _ => false,
        }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn record(action: Action, row: usize) -> Record {
        let (table, sql) = (TableId::new("S", "T"), "é".repeat(row % 50));
        Record { action, table, row_id: format!("row{row}"), sql }
    }

    #[test]
    fn memory_stays_bounded_and_savepoints_reach_into_the_files() {
        for seed in 0..5 {
            let (mut random, mut buffer) = (fastrand::Rng::with_seed(seed), Buffer::new(2000));
            let mut expected = [const { Vec::new() }; 3];
            for row in 0..1500 {
                let index = random.usize(..3);
                let (xid, rows) = (Xid((index as u64) << 32), &mut expected[index]);
                if rows.is_empty() || random.u8(..3) > 0 {
                    buffer.push(xid, 1, &record(Action::Insert, row)).unwrap();
                    rows.push(row);
                } else {
                    let undone =
                        rows.remove(random.usize(rows.len().saturating_sub(30)..rows.len()));
                    buffer.undo(xid, 1, &record(Action::Delete, undone)).unwrap();
                }
                assert!(
                    buffer.open.values().map(|it| it.spool.memory_bytes()).sum::<usize>() <= 2000
                );
            }
            for (index, rows) in expected.into_iter().enumerate() {
                let transaction = buffer.end(Xid((index as u64) << 32)).unwrap();
                let kept = transaction.spool.records().unwrap().map(Result::unwrap);
                let kept =
                    kept.filter(|it| it.action == Action::Insert).map(|it| (it.row_id, it.sql));
                let rows = rows.into_iter().map(|row| record(Action::Insert, row));
                assert!(kept.eq(rows.map(|it| (it.row_id, it.sql))), "seed {seed}");
                assert!(transaction.in_doubt.is_empty());
            }
            assert_eq!(buffer.memory_bytes, 0);
        }
    }
}
