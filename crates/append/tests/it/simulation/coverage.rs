//! Counts what happens across runs, so that a simulation whose faults miss cannot pass.

use std::collections::BTreeMap;
use std::fmt;

use rowonce_append::writer::{Call, Mode};

use super::faults::{self, Fault};
use super::scenario::MODES;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Seen {
    Fault(Fault),
    ReplyLost(CallKind),
    WriterCrashedDuring(CallKind),
    WriterStalledDuring(CallKind),
    DestinationCrashedDuring(CallKind),
    WokeAfterSuccessorOpened,
    AbandonedAppendStored,
    RepeatRefused,
    WatchdogFired,
    RequestLimitReached,
    ByteLimitReached,
    SeveralLanesInFlight,
    SchemaChanged,
    RowSkipped,
    StaleChangeIgnored,
    ResumedMidway,
    CommitCompletedOnOpening,
    StoppedByBadRows,
    StoppedByFailedSave,
    GaveUp,
    Superseded,
    StreamLost,
    OutcomeUnknown,
    EndedInDoubt,
    Finished,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum CallKind {
    Create,
    Get,
    Finalize,
    Flush,
    Commit,
    Save,
}

/// By mode, the number of runs in which each thing happened.
#[derive(Default)]
pub(super) struct Coverage {
    counts: [BTreeMap<Seen, u64>; MODES.len()],
    pub(super) runs: u64,
}

impl CallKind {
    pub(super) fn of(call: &Call) -> Self {
        match call {
            Call::Create(..) => Self::Create,
            Call::Get(_) => Self::Get,
            Call::Finalize(_) => Self::Finalize,
            Call::Flush(..) => Self::Flush,
            Call::Commit(..) => Self::Commit,
            Call::Save { .. } => Self::Save,
        }
    }

    fn made_in(mode: Mode) -> &'static [Self] {
        match mode {
            Mode::Ordered => &[Self::Create, Self::Finalize],
            Mode::ExactlyOnce => &[Self::Create, Self::Finalize, Self::Flush, Self::Save],
            Mode::Atomic => &[Self::Create, Self::Get, Self::Finalize, Self::Commit, Self::Save],
            Mode::Upsert => &[Self::Save],
            _ => &[],
        }
    }
}

impl Coverage {
    pub(super) fn add_run(&mut self, mode: Mode, mut seen: Vec<Seen>) {
        seen.sort_unstable();
        seen.dedup();
        let counts = &mut self.counts[MODES.iter().position(|&each| each == mode).unwrap()];
        seen.into_iter().for_each(|seen| *counts.entry(seen).or_default() += 1);
        self.runs += 1;
    }

    pub(super) fn require(&self, expected: impl Fn(Mode) -> Vec<Seen>) {
        for (mode, counts) in MODES.into_iter().zip(&self.counts) {
            let mut missed = expected(mode);
            missed.retain(|seen| !counts.contains_key(seen));
            assert!(missed.is_empty(), "in mode {mode:?}, no run had {missed:?}");
            // A run that ends in doubt is excused from storing every row.
            let count = |seen| counts.get(&seen).copied().unwrap_or(0);
            let (in_doubt, finished) = (count(Seen::EndedInDoubt), count(Seen::Finished));
            assert!(in_doubt * 4 <= finished, "{mode:?}: {in_doubt} in doubt, {finished} finished");
        }
    }
}

impl fmt::Display for Coverage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut rows = BTreeMap::<Seen, [u64; MODES.len()]>::new();
        for (column, counts) in self.counts.iter().enumerate() {
            counts.iter().for_each(|(&seen, &runs)| rows.entry(seen).or_default()[column] = runs);
        }
        MODES.iter().try_for_each(|mode| write!(f, "{:>12}", format!("{mode:?}")))?;
        rows.iter().try_for_each(|(seen, runs)| {
            writeln!(f)?;
            runs.iter().try_for_each(|runs| write!(f, "{runs:>12}"))?;
            write!(f, "  {seen:?}")
        })
    }
}

/// Either side goes down during every call that the mode makes.
pub(super) fn crash_during_every_call(mode: Mode) -> Vec<Seen> {
    let mut expected = Vec::new();
    for &kind in CallKind::made_in(mode) {
        expected.extend([Seen::WriterCrashedDuring(kind), Seen::WriterStalledDuring(kind)]);
        // The checkpoints are kept elsewhere.
        expected.extend((kind != CallKind::Save).then_some(Seen::DestinationCrashedDuring(kind)));
    }
    expected
}

/// The same, less the look-ups that only a successor makes.
pub(super) fn crash_during_every_first_call(mode: Mode) -> Vec<Seen> {
    use Seen::*;
    let look_ups = [WriterCrashedDuring, WriterStalledDuring, DestinationCrashedDuring]
        .map(|crash| crash(CallKind::Get));
    crash_during_every_call(mode).into_iter().filter(|seen| !look_ups.contains(seen)).collect()
}

/// Every fault, and every way in which the mode answers one.
pub(super) fn everything(mode: Mode) -> Vec<Seen> {
    use Seen::*;
    let mut expected = crash_during_every_call(mode);
    expected.extend(faults::possible(mode).map(Seen::Fault));
    expected.extend(CallKind::made_in(mode).iter().copied().map(ReplyLost));
    expected.extend([WokeAfterSuccessorOpened, AbandonedAppendStored, WatchdogFired, GaveUp]);
    expected.extend([RequestLimitReached, ByteLimitReached, SeveralLanesInFlight, SchemaChanged]);
    expected.extend([RowSkipped, StoppedByBadRows, ResumedMidway, Finished]);
    expected.extend_from_slice(match mode {
        Mode::Ordered => &[RepeatRefused, OutcomeUnknown],
        Mode::ExactlyOnce => &[RepeatRefused, Superseded, StreamLost, OutcomeUnknown],
        Mode::Atomic => {
            &[RepeatRefused, Superseded, StreamLost, OutcomeUnknown, CommitCompletedOnOpening]
        }
        Mode::Upsert => &[Superseded, StaleChangeIgnored],
        _ => &[],
    });
    expected
}
