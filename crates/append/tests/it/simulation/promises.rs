//! What each mode promises, checked from outside: by what writers tell, and what becomes visible.

use rowonce_append::writer::{Committed, Mode, Opened};
use rowonce_wire::storage::RowError;

use super::agenda::Agenda;
use super::coverage::Seen;
use super::scenario::{Batch, KEYS, Row, Scenario};

pub(super) struct Promises {
    mode: Mode,
    /// The key of each row of the source.
    keys: Vec<usize>,
    visible: Positions,
    /// For each key, the change with the highest sequence number.
    upserted: [Option<Row>; KEYS],
    writers: Vec<Ledger>,
}

/// What one writer was given, and what became of it.
#[derive(Default)]
struct Ledger {
    unanswered: Positions,
    rejected: Positions,
    visible: Positions,
    /// By lane, the last row that became visible.
    last_visible: Vec<Option<usize>>,
    /// The position of the last checkpoint that it began.
    checkpoint: usize,
    has_opened: bool,
    epoch: Option<u64>,
    /// The highest epoch that had been opened when it started.
    epoch_before: Option<u64>,
}

/// A set of source positions.
#[derive(Clone, Copy, Default, PartialEq)]
struct Positions(u64);

impl Promises {
    pub(super) fn new(scenario: &Scenario) -> Self {
        Self {
            mode: scenario.mode,
            keys: scenario.source.iter().map(|change| change.key).collect(),
            visible: Positions::default(),
            upserted: [None; KEYS],
            writers: Vec::new(),
        }
    }

    pub(super) fn note_started(&mut self, lanes: usize) {
        let epoch_before = self.writers.iter().filter_map(|writer| writer.epoch).max();
        let last_visible = vec![None; lanes];
        self.writers.push(Ledger { epoch_before, last_visible, ..Default::default() });
    }

    pub(super) fn note_written(&mut self, writer: usize, batch: &Batch) {
        for row in &batch.rows {
            self.writers[writer].unanswered.insert(row.position);
        }
    }

    pub(super) fn note_checkpoint(&mut self, writer: usize, position: usize) {
        self.writers[writer].checkpoint = position;
    }

    pub(super) fn opened_after(&self, writer: usize) -> bool {
        self.writers[writer + 1..].iter().any(|successor| successor.has_opened)
    }

    pub(super) fn check_opened(
        &mut self,
        writer: usize,
        opened: &Opened,
        position: usize,
        agenda: &mut Agenda,
    ) {
        self.writers[writer].has_opened = true;
        let saves = !matches!(self.mode, Mode::AtLeastOnce | Mode::Ordered);
        if saves && opened.committed != Some(Committed::Earlier) {
            let epoch = Some(opened.epoch);
            assert!(self.writers.iter().all(|other| other.epoch != epoch), "an epoch was shared");
            assert!(epoch > self.writers[writer].epoch_before, "the epoch fell");
            self.writers[writer].epoch = epoch;
        }
        if opened.committed.is_some() {
            assert_eq!(position, self.keys.len(), "a committed write resumes before its end");
        }
        if self.mode != Mode::Atomic || opened.committed.is_some() {
            self.check_visible_before(position);
        }
        if opened.committed == Some(Committed::OnOpening) {
            agenda.see(Seen::CommitCompletedOnOpening);
        }
        if (1..self.keys.len()).contains(&position) {
            agenda.see(Seen::ResumedMidway);
        }
    }

    pub(super) fn check_acknowledged(&mut self, writer: usize, batch: &Batch) {
        let ledger = &mut self.writers[writer];
        let shows_at_once = !matches!(self.mode, Mode::ExactlyOnce | Mode::Atomic);
        for &Row { position, .. } in &batch.rows {
            assert!(ledger.unanswered.remove(position), "row {position} was answered twice");
            let is_stored = !shows_at_once || ledger.visible.contains(position);
            assert!(is_stored, "row {position} was acknowledged but is not in the table");
        }
    }

    pub(super) fn check_rejected(&mut self, writer: usize, batch: &Batch, errors: &[RowError]) {
        let uses_offsets = self.uses_offsets();
        let ledger = &mut self.writers[writer];
        for error in errors {
            let position = batch.rows[error.index as usize].position;
            assert_eq!(position.to_string(), error.message, "the wrong row was skipped");
            assert!(ledger.unanswered.remove(position), "row {position} was answered twice");
            let is_both = uses_offsets && ledger.visible.contains(position);
            assert!(!is_both, "row {position} is in the table but was reported as skipped");
            ledger.rejected.insert(position);
        }
    }

    pub(super) fn check_checkpointed(&self, writer: usize) {
        let ledger = &self.writers[writer];
        assert!(ledger.unanswered.is_empty(), "a checkpoint ended with rows unanswered");
        if self.mode != Mode::Atomic {
            self.check_visible_before(ledger.checkpoint);
        }
    }

    /// Takes the rows that one request to the destination has made visible.
    pub(super) fn check_published(&mut self, rows: &[Row], agenda: &mut Agenda) {
        for row in rows {
            agenda.note(format_args!("  row {} of writer {} shows", row.position, row.writer));
            self.check_row(row);
            match &mut self.upserted[row.change.key] {
                _ if self.mode != Mode::Upsert => {}
                Some(newer) if newer.sequence > row.sequence => {
                    agenda.see(Seen::StaleChangeIgnored)
                }
                current => *current = Some(*row),
            }
        }
        if self.mode == Mode::Atomic && !rows.is_empty() {
            self.check_visible_before(self.keys.len());
        }
    }

    /// Holds from the moment that any writer has finished, whatever arrives later.
    pub(super) fn check_complete(&self) {
        self.check_visible_before(self.keys.len());
        for (key, row) in self.upserted.iter().enumerate().filter(|_| self.mode == Mode::Upsert) {
            let is_change = |&at: &usize| self.keys[at] == key && !self.was_skipped(at);
            let (found, last) =
                (row.map(|row| row.position), (0..self.keys.len()).rfind(is_change));
            assert_eq!(found, last, "key {key} did not converge to its last change");
        }
    }

    fn check_row(&mut self, &Row { position, writer, lane, .. }: &Row) {
        let uses_offsets = self.uses_offsets();
        let ledger = &mut self.writers[writer];
        let is_new = self.visible.insert(position);
        let is_new_from_writer = ledger.visible.insert(position);
        if matches!(self.mode, Mode::ExactlyOnce | Mode::Atomic) {
            assert!(is_new, "row {position} is in the table twice");
            assert!(position < ledger.checkpoint, "row {position} shows before its checkpoint");
        }
        if uses_offsets {
            assert!(is_new_from_writer, "one writer stored row {position} twice");
            let is_both = ledger.rejected.contains(position);
            assert!(!is_both, "row {position} is in the table but was reported as skipped");
            let previous = ledger.last_visible[lane].replace(position);
            assert!(previous < Some(position), "row {position} shows after row {previous:?}");
        }
    }

    fn check_visible_before(&self, end: usize) {
        let is_missing = |&at: &usize| !self.visible.contains(at) && !self.was_skipped(at);
        let missing: Vec<_> = (0..end).filter(is_missing).collect();
        assert!(missing.is_empty(), "rows {missing:?} of the first {end} are not in the table");
    }

    /// Only a writer that went on to a checkpoint can have left a row out for good.
    fn was_skipped(&self, position: usize) -> bool {
        self.writers.iter().any(|it| it.rejected.contains(position) && position < it.checkpoint)
    }

    fn uses_offsets(&self) -> bool {
        !matches!(self.mode, Mode::AtLeastOnce | Mode::Upsert)
    }
}

impl Positions {
    fn contains(self, position: usize) -> bool {
        self.0 & (1 << position) != 0
    }

    fn is_empty(self) -> bool {
        self.0 == 0
    }

    /// Returns whether it was absent.
    fn insert(&mut self, position: usize) -> bool {
        let absent = !self.contains(position);
        self.0 |= 1 << position;
        absent
    }

    /// Returns whether it was present.
    fn remove(&mut self, position: usize) -> bool {
        let present = self.contains(position);
        self.0 &= !(1 << position);
        present
    }
}
