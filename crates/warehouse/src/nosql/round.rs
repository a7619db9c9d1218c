//! Judges jobs one after the other against one snapshot, and commits what they write together.
//!
//! The commit holds only if no log has grown since, which makes every condition atomic against all
//! other writers, in any process.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::sync::Arc;

use arrow_array::{ArrayRef, RecordBatch, StringArray, TimestampMicrosecondArray};
use arrow_select::interleave::interleave_record_batch;
use bytes::Bytes;
use rowonce_rows::change::{ChangeType, SequenceNumber};
use rowonce_store::Txn;
use rowonce_wire::nosql::{Condition, Error};
use xxhash_rust::xxh3::xxh3_64;

use super::Result;
use super::current::{expires_micros, find};
use super::declared::Ttl;
use super::form::Fitted;
use super::names::Located;
use crate::keys::{KeyIndex, Latest};
use crate::log::columns::{Extra, extended, log_schema};
use crate::log::conform;
use crate::records::{Read, TableRecord};
use crate::snapshot::Snapshot;
use crate::stored::BatchWriter;
use crate::{Warehouse, invalid, store_status, workers};

const VERSION_FORMAT: u8 = 1;

/// Changes that are made together, in order.
pub(super) struct Job {
    pub(super) parts: Vec<Fitted>,
    pub(super) steps: Vec<Step>,
}

pub(super) struct Step {
    /// The index of one of the job's parts, and of a row in that.
    pub(super) row: (usize, usize),
    pub(super) action: Action,
    pub(super) metadata: Option<String>,
    pub(super) abort_on_failure: bool,
}

pub(super) enum Action {
    /// Without `renew`, a row that is there keeps its expiry. Without `ttl`, the table's applies.
    Put {
        condition: Condition,
        ttl: Option<Ttl>,
        renew: bool,
    },
    Delete {
        if_version: Option<Bytes>,
    },
    /// Deletes the row if it is still the one at this position.
    Expire {
        position: u64,
    },
}

/// What each step did, up to the one that aborted the job, if any.
#[derive(Clone)]
pub(super) struct Outcome {
    pub(super) steps: Vec<Done>,
    pub(super) is_aborted: bool,
}

/// Positions in the table's log.
#[derive(Clone, Copy)]
pub(super) struct Done {
    pub(super) found: Option<u64>,
    pub(super) written: Option<u64>,
}

pub(super) struct Round<'a> {
    warehouse: &'a Warehouse,
    now_micros: i64,
    /// By log.
    drafts: HashMap<&'a str, Draft<'a>>,
    /// Whether an index had a row that is later than its snapshot.
    is_overtaken: bool,
}

/// A table, with what the round has written to it so far.
struct Draft<'a> {
    table: Read<TableRecord>,
    snapshot: Snapshot,
    slots: HashMap<Arc<[u8]>, Slot>,
    changes: Vec<Change<'a>>,
}

/// What is known of a key.
#[derive(Clone, Copy, Default)]
struct Slot {
    /// None if it was deleted or never there.
    position: Option<u64>,
    number: SequenceNumber,
    expires_micros: Option<i64>,
}

struct Change<'a> {
    part: &'a Fitted,
    step: &'a Step,
    before: Slot,
    after: Slot,
}

/// A row's version names its table's incarnation and its position, so it never repeats.
pub(super) fn version(log: &str, position: u64) -> Bytes {
    let log = xxh3_64(log.as_bytes());
    [&[VERSION_FORMAT][..], &log.to_be_bytes(), &position.to_be_bytes()].concat().into()
}

impl Job {
    /// Names the table that all of the job's tables are or descend from.
    pub(super) fn family(&self) -> Result<String> {
        let root = |Fitted { found, .. }: &Fitted| {
            let root = found.created_name().split('.').next().unwrap_or_default();
            format!("{}.{root}", found.name.dataset())
        };
        let mut roots = self.parts.iter().map(root);
        let first = roots.next().ok_or_else(|| invalid("write multiple needs an operation"))?;
        match roots.find(|other| *other != first) {
            None => Ok(first),
            Some(other) => Err(Error::from(invalid(format!(
                "{first} and {other} have no common parent; write to them separately"
            )))),
        }
    }
}

impl<'a> Round<'a> {
    /// Gives `None` if another writer came first, and nothing was written.
    pub(super) async fn run(
        warehouse: &'a Warehouse,
        jobs: &[&'a Job],
        now_micros: i64,
    ) -> Result<Option<Vec<Result<Outcome>>>> {
        let mut round = Self { warehouse, now_micros, drafts: HashMap::new(), is_overtaken: false };
        let mut outcomes = Vec::new();
        for job in jobs {
            outcomes.push(round.load(job).await.map(|()| round.apply(job)));
        }
        Ok((!round.is_overtaken && round.commit().await?).then_some(outcomes))
    }

    /// Finds out what the tables have for the job's keys.
    async fn load(&mut self, job: &'a Job) -> Result<()> {
        for (index, part) in job.parts.iter().enumerate() {
            let Located { name, table } = &part.found;
            let draft = match self.drafts.entry(&table.id) {
                Entry::Occupied(draft) => draft.into_mut(),
                Entry::Vacant(vacant) => {
                    let history = self.warehouse.history_of(name, &table.id).await?;
                    let (snapshot, table) = (history.latest()?, history.table);
                    vacant.insert(Draft { table, snapshot, slots: [].into(), changes: Vec::new() })
                }
            };
            part.check_current(&draft.table)?;
            let keys = KeyIndex::new(self.warehouse, &draft.snapshot)?;
            let latest = find(&keys, &draft.snapshot, part).await?;
            let end = draft.snapshot.moment.rows;
            self.is_overtaken |= latest.iter().flatten().any(|latest| latest.position >= end);
            for step in job.steps.iter().filter(|step| step.row.0 == index) {
                let key = part.identity(step.row.1);
                if !draft.slots.contains_key(&key) {
                    let slot = draft.slot(&keys, latest[step.row.1], &step.action).await?;
                    draft.slots.insert(key, slot);
                }
            }
        }
        Ok(())
    }

    fn apply(&mut self, job: &'a Job) -> Outcome {
        let mut outcome = Outcome { steps: Vec::new(), is_aborted: false };
        for step in &job.steps {
            let (part, now) = (&job.parts[step.row.0], self.now_micros);
            let done = self.draft_of(part).apply(part, step, now);
            outcome.steps.push(done);
            if done.written.is_none() && step.abort_on_failure {
                outcome.is_aborted = true;
                break;
            }
        }
        let steps = job.steps.iter().zip(&outcome.steps).rev();
        for (step, _) in steps.filter(|(_, done)| outcome.is_aborted && done.written.is_some()) {
            self.draft_of(&job.parts[step.row.0]).undo();
        }
        outcome
    }

    fn draft_of(&mut self, part: &Fitted) -> &mut Draft<'a> {
        self.drafts.get_mut(&part.found.table.id[..]).expect("a job is loaded before it is applied")
    }

    async fn commit(self) -> Result<bool> {
        let (store, mut txn, mut bodies) = (&self.warehouse.store, Txn::new(), Vec::new());
        // What was read from a single snapshot needs no proof.
        let (mut is_needed, segment) = (self.drafts.len() > 1, txn.id().to_string());
        for (log, mut draft) in self.drafts {
            draft.table.guard(txn.guard_log_end(log, draft.snapshot.moment.rows));
            let (table, rows) = (&mut draft.table, 0..draft.changes.len() as u64);
            let expires = draft.changes.iter().any(|it| it.after.expires_micros.is_some());
            let is_news = !table.has_changes && !rows.is_empty() || !table.has_expiries && expires;
            if table.held_until_micros.take().is_some() || is_news {
                table.has_changes |= !rows.is_empty();
                table.has_expiries |= expires;
                table.rewrite(&mut txn);
                is_needed = true;
            }
            if !rows.is_empty() {
                let body = store.prepare(draft.encode().await?).await.map_err(store_status)?;
                txn.stage(log, &segment, rows.clone(), body.clone()).publish(log, &segment, rows);
                bodies.push(body);
            }
        }
        if !is_needed && bodies.is_empty() || self.warehouse.commit(txn).await? {
            return Ok(true);
        }
        for body in bodies {
            store.abandon(body).await;
        }
        Ok(false)
    }
}

impl<'a> Draft<'a> {
    /// Reads the row itself only where the index cannot tell whether it is still there.
    async fn slot(&self, keys: &KeyIndex, latest: Option<Latest>, action: &Action) -> Result<Slot> {
        let Some(latest) = latest else { return Ok(Slot::default()) };
        let position = (!latest.is_delete).then_some(latest.position);
        let mut slot = Slot { position, number: latest.number, expires_micros: None };
        if matches!(action, Action::Expire { position } if *position == latest.position) {
            slot.expires_micros = Some(0);
        } else if self.table.has_expiries || self.table.has_gaps {
            let stored = keys.read(&latest).await?;
            slot.position = position.filter(|_| stored.is_some());
            slot.expires_micros = stored.as_ref().and_then(expires_micros);
        }
        Ok(slot)
    }

    fn apply(&mut self, part: &'a Fitted, step: &'a Step, now_micros: i64) -> Done {
        let key = part.identity(step.row.1);
        let before = self.slots[&key];
        let found =
            before.position.filter(|_| before.expires_micros.is_none_or(|at| at > now_micros));
        let has = |wanted: &Bytes| found.is_some_and(|at| version(&self.table.id, at) == wanted);
        let holds = match &step.action {
            Action::Put { condition: Condition::Always, .. } => true,
            Action::Put { condition: Condition::IfAbsent, .. } => found.is_none(),
            Action::Put { condition: Condition::IfPresent, .. }
            | Action::Delete { if_version: None } => found.is_some(),
            Action::Put { condition: Condition::IfVersion(wanted), .. }
            | Action::Delete { if_version: Some(wanted) } => has(wanted),
            Action::Expire { position } => before.position == Some(*position),
        };
        if !holds {
            return Done { found, written: None };
        }
        let position = self.snapshot.moment.rows + self.changes.len() as u64;
        let mut after = Slot { number: next_number(before.number), ..Slot::default() };
        if let Action::Put { ttl, renew, .. } = step.action {
            let ttl = ttl.or(self.table.declaration().and_then(|declared| declared.ttl));
            after.position = Some(position);
            after.expires_micros = match found.is_some() && !renew {
                true => before.expires_micros,
                false => ttl.and_then(|ttl| ttl.end_micros(now_micros)),
            };
        }
        self.slots.insert(key, after);
        self.changes.push(Change { part, step, before, after });
        Done { found, written: Some(position) }
    }

    /// Takes back the last change.
    fn undo(&mut self) {
        if let Some(Change { part, step, before, .. }) = self.changes.pop() {
            self.slots.insert(part.identity(step.row.1), before);
        }
    }

    /// The changes as a stored batch.
    async fn encode(&self) -> Result<Bytes> {
        let (mut sources, mut picks) = (Vec::<&RecordBatch>::new(), Vec::new());
        for Change { part, step, .. } in &self.changes {
            if !sources.last().is_some_and(|last| std::ptr::eq(*last, &part.rows)) {
                sources.push(&part.rows);
            }
            picks.push((sources.len() - 1, step.row.1));
        }
        let text = |of: fn(&Change) -> Option<String>| -> ArrayRef {
            Arc::new(self.changes.iter().map(of).collect::<StringArray>())
        };
        let expiries = self.changes.iter().map(|change| change.after.expires_micros);
        let expiries = expiries.collect::<TimestampMicrosecondArray>().with_timezone("UTC");
        let extras = [
            (Extra::ChangeType, text(|change| Some(change.kind().name().into()))),
            (Extra::Sequence, text(|change| change.number().map(|number| number.to_string()))),
            (Extra::Metadata, text(|change| change.step.metadata.clone())),
            (Extra::Expires, Arc::new(expiries)),
        ];
        let sources: Vec<_> = sources.into_iter().cloned().collect();
        let schema = log_schema(&self.table.schema, |_| true, &[]);
        let write = move || {
            let sources = sources.iter().map(|rows| conform(rows, &schema));
            let sources = sources.collect::<std::result::Result<Vec<_>, _>>()?;
            interleave_record_batch(&sources.iter().collect::<Vec<_>>(), &picks).map(|rows| {
                let used = extras.into_iter().filter(|(_, it)| it.null_count() < it.len());
                let batch = extended(&rows, used);
                BatchWriter::new(batch.schema_ref()).write(&batch)
            })
        };
        Ok(workers::run(write).await?.map_err(invalid)?)
    }
}

impl Change<'_> {
    fn kind(&self) -> ChangeType {
        if self.after.position.is_some() { ChangeType::Upsert } else { ChangeType::Delete }
    }

    fn number(&self) -> Option<SequenceNumber> {
        Some(self.after.number).filter(|number| *number != SequenceNumber::default())
    }
}

/// Zero is no number, and stays so. The highest stays too, since the later of equals wins.
fn next_number(SequenceNumber(mut parts): SequenceNumber) -> SequenceNumber {
    if let Some(last) = parts.iter().rposition(|&part| part < u64::MAX).filter(|_| parts != [0; 4])
    {
        parts[last] += 1;
        parts[last + 1..].fill(0);
    }
    SequenceNumber(parts)
}
