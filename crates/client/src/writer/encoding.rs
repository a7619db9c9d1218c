//! How a writer encodes rows for one version of its table's schema.

use std::time::{SystemTime, UNIX_EPOCH};

use rowonce_rows::change::{ChangePlan, ChangeType, SequenceNumber};
use rowonce_rows::{Batch, Plan, RowError, Schema};

use super::options::Options;
use super::row::{Encoders, Row};
use crate::Result;

/// What a row does to its key, and its number unless the writer is to choose one.
pub(super) type Change = (ChangeType, Option<SequenceNumber>);

pub(super) struct Encoding {
    pub(super) table: Schema,
    /// That of plain rows and of upserts. Deletes share its descriptor.
    pub(super) plan: Plan,
    rows: Encoders,
    changes: Option<(ChangePlan, Encoders)>,
}

/// Numbers a writer's changes, each higher than the last.
#[derive(Default)]
pub(super) struct Numbering {
    /// Without one, the clock takes its place.
    epoch: Option<[u64; 2]>,
    last: [u64; 4],
}

impl Encoding {
    pub(super) fn new(table: &Schema, options: &Options) -> Result<Self> {
        let schema = table.relaxed(|field| options.missing.takes_default(field));
        let encoders = |plan: &Plan| Encoders::new(plan, options.ignore_unknown);
        let (plan, changes) = match &options.primary_key[..] {
            [] => (Plan::new(&schema), None),
            key => {
                let changes = ChangePlan::new(&schema, key)?;
                let deletes = encoders(changes.plan(ChangeType::Delete));
                (changes.plan(ChangeType::Upsert).clone(), Some((changes, deletes)))
            }
        };
        Ok(Self { table: table.clone(), rows: encoders(&plan), plan, changes })
    }

    #[inline]
    pub(super) fn encode(&mut self, row: &impl Row, batch: &mut Batch) -> Result<(), RowError> {
        row.encode(&mut self.rows, batch)
    }

    pub(super) fn encode_change(
        &mut self,
        row: &impl Row,
        change: ChangeType,
        number: SequenceNumber,
        batch: &mut Batch,
    ) -> Result<(), RowError> {
        let (plan, deletes) = self.changes.as_mut().expect("a changing writer has a key");
        let start = batch.mark();
        row.encode(if change == ChangeType::Delete { deletes } else { &mut self.rows }, batch)?;
        plan.stamp(batch, start, change, number);
        Ok(())
    }
}

impl Numbering {
    /// Also outranks what a writer by the clock has sent earlier in the epoch's own second.
    pub(super) fn begin_epoch(&mut self, epoch: u64) {
        let [seconds, nanos] = clock();
        let since = seconds.checked_sub(epoch).map_or(0, |late| late * 1_000_000_000 + nanos);
        self.epoch = Some([epoch, since]);
    }

    pub(super) fn next(&mut self) -> SequenceNumber {
        let [high, low] = self.epoch.unwrap_or_else(clock);
        let [last_high, last_low, _, count] = self.last;
        // A clock that is set back must not make later changes lose.
        self.last = [high, low, 0, 0].max([last_high, last_low, 0, count + 1]);
        SequenceNumber(self.last)
    }
}

/// The leading parts of a sequence number that is taken from the time.
///
/// Seconds come first, as in an epoch, so that a table can pass from one kind of writer to the other.
pub fn clock() -> [u64; 2] {
    let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default();
    [now.as_secs(), now.subsec_nanos().into()]
}
