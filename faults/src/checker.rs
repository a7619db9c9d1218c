//! Judges a history. It knows the promises, and nothing of rowonce's code.

use std::collections::{BTreeMap, HashMap, HashSet};

use crate::history::{Event, Ids, Promise};

const MAX_MEMORY_MIB: u64 = 512;
const MAX_TAKEOVER_MILLIS: u64 = 15_000;
/// What a fault may make a call fail with: it can be tried again, or its consumer can join again.
const PASSING_CODES: [&str; 10] = [
    "NoAnswer",
    "Unavailable",
    "DeadlineExceeded",
    "Cancelled",
    "Aborted",
    "503",
    "504",
    "Evicted",
    "Fenced",
    "StaleCursor",
];

#[derive(Default)]
pub(crate) struct Verdict {
    /// The first of each kind for each table.
    pub(crate) violations: Vec<String>,
    pub(crate) acked_rows: usize,
    pub(crate) reads: usize,
    pub(crate) slots: usize,
    pub(crate) failed_calls: usize,
    pub(crate) memory_mib: u64,
    pub(crate) takeover_millis: u64,
}

#[derive(Default)]
struct Table {
    promise: Option<Promise>,
    offered: HashSet<u64>,
    atomic: Vec<Ids>,
    /// Acknowledged, or once read. Either way it must never go.
    certain: HashSet<u64>,
    /// What was certain when the read under way began.
    due: Vec<u64>,
    acked_rows: usize,
    consumed: HashSet<u64>,
    /// The highest id that each partition has delivered.
    delivered: HashMap<i32, u64>,
    problems: BTreeMap<&'static str, u64>,
}

pub(crate) fn check(history: Vec<Event>) -> Verdict {
    let (mut tables, mut verdict) = (BTreeMap::<String, Table>::new(), Verdict::default());
    let (mut was_disk_full, mut reported) = (false, HashSet::new());
    for event in history {
        match event {
            Event::Table { table, promise } => {
                tables.entry(table).or_default().promise = Some(promise)
            }
            Event::Offered { table, ids, is_atomic } => {
                let table = tables.entry(table).or_default();
                table.offered.extend(ids.clone());
                table.atomic.extend(is_atomic.then_some(ids));
            }
            Event::Acked { table, ids } => {
                let table = tables.entry(table).or_default();
                table.acked_rows += ids.clone().count();
                table.certain.extend(ids);
            }
            Event::Reading { table } => {
                let table = tables.entry(table).or_default();
                table.due = table.certain.iter().copied().collect();
            }
            Event::Read { table, ids } => {
                verdict.reads += 1;
                tables.entry(table).or_default().read(ids.into_iter().flatten().collect());
            }
            Event::Consumed { table, rows } => tables.entry(table).or_default().consume(&rows),
            Event::CaughtUp { table } => {
                let table = tables.entry(table).or_default();
                let missed = table.certain.difference(&table.consumed).min().copied();
                table.note("never reached the consumers", missed);
            }
            Event::Runs { config, slots, mut runs } => {
                verdict.slots += slots.len();
                runs.sort();
                if runs != slots {
                    verdict
                        .violations
                        .push(format!("{config}: the slots {slots:?} had the runs {runs:?}"));
                }
            }
            Event::Replicated { mut source, mut copy } => {
                source.sort();
                copy.sort();
                if source != copy {
                    let first = source.iter().zip(&copy).find(|(ours, theirs)| ours != theirs);
                    let counts = (source.len(), copy.len());
                    verdict.violations.push(format!(
                        "a copy differs from its source: {counts:?} rows, {first:?}"
                    ));
                }
            }
            Event::Failed { call, code, message } => {
                verdict.failed_calls += 1;
                // A full disk needs someone's help, so its status is not one to retry.
                let lacks_space =
                    was_disk_full && code == "FailedPrecondition" && message.contains("space");
                let violation = format!("{call}: a call failed as {code}: {message}");
                if !PASSING_CODES.contains(&&*code) && !lacks_space && reported.insert((call, code))
                {
                    verdict.violations.push(violation);
                }
            }
            Event::DiskFull => was_disk_full = true,
            Event::Memory { node, mib } => {
                verdict.memory_mib = verdict.memory_mib.max(mib);
                if mib > MAX_MEMORY_MIB {
                    verdict.violations.push(format!("node {node} took {mib} MiB of memory"));
                }
            }
            Event::Takeover { fault, millis } => {
                verdict.takeover_millis = verdict.takeover_millis.max(millis);
                if millis > MAX_TAKEOVER_MILLIS {
                    let late = format!("a stream had not moved {millis} ms after {fault}");
                    verdict.violations.push(late);
                }
            }
            Event::Broken(what) => verdict.violations.push(what),
            Event::Note(_) => {}
        }
    }
    for (name, table) in tables {
        verdict.acked_rows += table.acked_rows;
        let problems = table.problems.iter().map(|(what, id)| format!("{name}: row {id} {what}"));
        verdict.violations.extend(problems);
        // A run in which nothing happened proves nothing.
        if table.acked_rows == 0 || table.due.is_empty() {
            verdict.violations.push(format!("{name}: no row was acknowledged and then looked for"));
        }
    }
    verdict
}

impl Table {
    fn read(&mut self, ids: Vec<u64>) {
        let uncommitted = ids.iter().find(|id| !self.offered.contains(id)).copied();
        self.note("was read, though never committed", uncommitted);
        let key =
            |id: u64| if let Some(Promise::Latest(keys)) = self.promise { id % keys } else { id };
        let mut by_key = HashMap::new();
        let doubles: Vec<_> =
            ids.iter().filter(|&&id| by_key.insert(key(id), id).is_some()).collect();
        let lost = self.due.iter().filter(|&&id| by_key.get(&key(id)).is_none_or(|&it| it < id));
        let lost = lost.min().copied();
        self.note("was lost", lost);
        if self.promise != Some(Promise::AtLeastOnce) {
            self.note("is there twice", doubles.first().map(|id| **id));
        }
        if self.promise == Some(Promise::OnceInOrder) {
            self.note("is out of order", ids.windows(2).find(|it| it[0] > it[1]).map(|it| it[1]));
        }
        let has = |id: u64| by_key.contains_key(&id);
        let torn =
            self.atomic.iter().find(|unit| (*unit).clone().any(|id| has(id) != has(unit.start)));
        self.note("begins an atomic commit that was read in part", torn.map(|unit| unit.start));
        // A writer that resumes upserts may set a key back for a moment.
        if !matches!(self.promise, Some(Promise::Latest(_))) {
            self.certain.extend(ids);
        }
    }

    /// The table's ids rise with its log, so a partition's first deliveries must rise too.
    fn consume(&mut self, rows: &[(i32, u64)]) {
        for &(partition, id) in rows {
            self.note(
                "was consumed, though never committed",
                (!self.offered.contains(&id)).then_some(id),
            );
            let highest = self.delivered.entry(partition).or_insert(id);
            let is_late = self.consumed.insert(id) && id < *highest;
            *highest = id.max(*highest);
            self.note("was skipped by the consumers at first", is_late.then_some(id));
        }
    }

    fn note(&mut self, what: &'static str, id: Option<u64>) {
        if let Some(id) = id {
            self.problems.entry(what).or_insert(id);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::history::runs;

    /// Rows 0 to 3 are acknowledged, and 4 and 5 are an atomic commit whose outcome is unknown.
    fn judge(promise: Promise, read: &[u64], then: Vec<Event>) -> String {
        let table = || "t".to_owned();
        let events = vec![
            Event::Table { table: table(), promise },
            Event::Offered { table: table(), ids: 0..4, is_atomic: false },
            Event::Acked { table: table(), ids: 0..4 },
            Event::Offered { table: table(), ids: 4..6, is_atomic: true },
            Event::Reading { table: table() },
            Event::Read { table: table(), ids: runs(read.iter().copied()) },
        ];
        check([events, then].concat()).violations.join("; ")
    }

    #[test]
    fn each_promise_about_reads_can_fail() {
        for (promise, read, finding) in [
            (Promise::OnceInOrder, &[0, 1, 2, 3][..], ""),
            (Promise::Once, &[4, 5, 0, 1, 2, 3], ""),
            (Promise::AtLeastOnce, &[0, 1, 1, 2, 3], ""),
            (Promise::Latest(2), &[2, 3], ""),
            (Promise::AtLeastOnce, &[0, 1, 3], "t: row 2 was lost"),
            (Promise::Latest(2), &[2, 1], "t: row 3 was lost"),
            (Promise::Once, &[0, 1, 1, 2, 3], "t: row 1 is there twice"),
            (Promise::OnceInOrder, &[0, 2, 1, 3], "t: row 1 is out of order"),
            (Promise::Once, &[0, 1, 2, 3, 9], "t: row 9 was read, though never committed"),
            (
                Promise::Once,
                &[0, 1, 2, 3, 5],
                "t: row 4 begins an atomic commit that was read in part",
            ),
        ] {
            assert_eq!(judge(promise, read, Vec::new()), finding);
        }
    }

    #[test]
    fn lasting_errors_much_memory_and_slow_takeovers_are_found() {
        let failed = |code: &str, message: &str| Event::Failed {
            call: "t".into(),
            code: code.into(),
            message: message.into(),
        };
        let full = || failed("FailedPrecondition", "free some space");
        let memory = |mib| Event::Memory { node: 1, mib };
        let takeover = |millis| Event::Takeover { fault: "SIGKILL".into(), millis };
        let judge = |then| judge(Promise::Once, &[0, 1, 2, 3], then);
        let fine =
            vec![failed("Unavailable", ""), Event::DiskFull, full(), memory(512), takeover(15_000)];
        assert_eq!(judge(fine), "");
        for (then, finding) in [
            (
                vec![failed("DataLoss", "a"), failed("DataLoss", "b")],
                "t: a call failed as DataLoss: a",
            ),
            (
                vec![Event::DiskFull, failed("FailedPrecondition", "a")],
                "t: a call failed as FailedPrecondition: a",
            ),
            (vec![full()], "t: a call failed as FailedPrecondition: free some space"),
            (vec![memory(513)], "node 1 took 513 MiB of memory"),
            (vec![takeover(15_001)], "a stream had not moved 15001 ms after SIGKILL"),
        ] {
            assert_eq!(judge(then), finding);
        }
    }

    #[test]
    fn gaps_slots_copies_and_rows_that_vanish_are_found() {
        let table = || "t".to_owned();
        let consumed = |ids: &[u64]| {
            let rows = ids.iter().map(|&id| (0, id)).collect();
            vec![Event::Consumed { table: table(), rows }, Event::CaughtUp { table: table() }]
        };
        let slots = |runs: &[i64]| {
            vec![Event::Runs { config: "c".into(), slots: vec![0, 60], runs: runs.into() }]
        };
        let again = vec![
            Event::Reading { table: table() },
            Event::Read { table: table(), ids: runs(0..4) },
        ];
        let judge = |then| judge(Promise::Once, &[0, 1, 2, 3, 4, 5], then);
        assert_eq!(judge([consumed(&[0, 1, 0, 1, 2, 3, 4, 5]), slots(&[60, 0])].concat()), "");
        for (then, finding) in [
            (consumed(&[0, 1, 3, 4, 5]), "row 2 never reached"),
            (consumed(&[0, 2, 1, 3, 4, 5]), "row 1 was skipped"),
            (slots(&[0, 60, 60]), "had the runs"),
            (slots(&[60]), "had the runs"),
            (vec![Event::Replicated { source: vec![(1, 2)], copy: vec![(1, 1)] }], "differs"),
            (again, "row 4 was lost"),
        ] {
            assert!(judge(then).contains(finding), "{finding}");
        }
    }
}
