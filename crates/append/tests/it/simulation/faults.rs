//! Everything that can go wrong, and the dice that decide when.

use fastrand::Rng;
use rowonce_append::writer::Mode;

use super::scenario::pick;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Fault {
    /// The connection is cut, and this request is lost with it.
    CutBeforeAppend,
    /// The connection is cut, but this request still arrives, perhaps after its resend.
    CutAheadOfAppend,
    CutAfterAppend,
    /// Requests vanish from here on, and nobody is told.
    SilenceBeforeAppend,
    SilenceAfterAppend,
    SlowAppend,
    SlowResponse,
    AppendQuota,
    /// OUT_OF_RANGE for an offset that is right.
    StaleEnd,
    InternalBeforeAppend,
    InternalAfterAppend,
    /// A good row is refused this once, as when the table's schema changes between two sends.
    FickleRefusal,
    CallLost,
    /// The call takes effect after its caller has timed out.
    CallLate,
    CallQuota,
    ReplyLost,
    Disaster(Disaster),
}

/// A fault that strikes between two steps, whatever they are.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Disaster {
    /// The writer dies, and a successor starts.
    WriterCrash(InFlight),
    /// The writer freezes, a successor starts, and later the writer wakes.
    WriterStall(InFlight),
    DestinationCrash,
    IdleClose,
    OneStreamExpires,
    AllStreamsExpire,
}

/// The fate of what a writer has sent.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum InFlight {
    Arrives,
    /// Until a successor has had time to open.
    Held,
    Lost,
}

pub(super) const ON_SEND: [Fault; 4] = [
    Fault::CutBeforeAppend,
    Fault::CutAheadOfAppend,
    Fault::SilenceBeforeAppend,
    Fault::SlowAppend,
];
pub(super) const ON_APPEND: [Fault; 8] = [
    Fault::CutAfterAppend,
    Fault::SilenceAfterAppend,
    Fault::SlowResponse,
    Fault::AppendQuota,
    Fault::StaleEnd,
    Fault::InternalBeforeAppend,
    Fault::InternalAfterAppend,
    Fault::FickleRefusal,
];
pub(super) const ON_CALL: [Fault; 4] =
    [Fault::CallLost, Fault::CallLate, Fault::CallQuota, Fault::ReplyLost];
pub(super) const CRASHES: [Disaster; 6] = [
    Disaster::WriterCrash(InFlight::Arrives),
    Disaster::WriterCrash(InFlight::Held),
    Disaster::WriterCrash(InFlight::Lost),
    Disaster::WriterStall(InFlight::Arrives),
    Disaster::WriterStall(InFlight::Held),
    Disaster::DestinationCrash,
];
const TIMEOUTS: [Disaster; 3] =
    [Disaster::IdleClose, Disaster::OneStreamExpires, Disaster::AllStreamsExpire];

/// Where in a run a fault may strike.
#[derive(Clone, Copy)]
pub(super) enum Moment {
    Send,
    Append,
    Call,
    Step,
}

/// Each run has only some of the faults, so that rare combinations are not drowned out.
#[derive(Debug, Default)]
pub(super) struct Dice {
    /// By [`Moment`]: the chance of a fault in percent, and those to choose from.
    chances: [(u32, Vec<Fault>); 4],
    /// Faults stop once this is spent, and then the run must end.
    budget: u32,
}

impl Dice {
    pub(super) fn new(mode: Mode, rng: &mut Rng) -> Self {
        let mut chance = |percents, moment| {
            let some = possible_at(moment, mode).into_iter().filter(|_| rng.bool()).collect();
            (pick(rng, percents), some)
        };
        let chances = [
            chance([0, 5, 20], Moment::Send),
            chance([0, 5, 30], Moment::Append),
            chance([0, 10, 30], Moment::Call),
            chance([1, 3, 8], Moment::Step),
        ];
        Self { chances, budget: pick(rng, [2, 6, 12, 30]) }
    }

    pub(super) fn roll(&mut self, moment: Moment, rng: &mut Rng) -> Option<Fault> {
        let (percent, faults) = &self.chances[moment as usize];
        if self.budget == 0 || faults.is_empty() || rng.u32(..100) >= *percent {
            return None;
        }
        self.budget -= 1;
        rng.choice(faults).copied()
    }
}

/// Every fault that a mode must withstand.
pub(super) fn possible(mode: Mode) -> impl Iterator<Item = Fault> {
    let moments = [Moment::Send, Moment::Append, Moment::Call, Moment::Step];
    moments.into_iter().flat_map(move |moment| possible_at(moment, mode))
}

fn possible_at(moment: Moment, mode: Mode) -> Vec<Fault> {
    let mut faults = match moment {
        Moment::Send => ON_SEND.to_vec(),
        Moment::Append => ON_APPEND.to_vec(),
        Moment::Call => ON_CALL.to_vec(),
        Moment::Step => CRASHES.into_iter().chain(TIMEOUTS).map(Fault::Disaster).collect(),
    };
    let creates_streams = !matches!(mode, Mode::AtLeastOnce | Mode::Upsert);
    faults.retain(|fault| match fault {
        Fault::StaleEnd
        | Fault::Disaster(Disaster::OneStreamExpires | Disaster::AllStreamsExpire) => {
            creates_streams
        }
        // A change that is both skipped and stored leaves no one right table to converge to.
        Fault::FickleRefusal => mode != Mode::Upsert,
        _ => mode != Mode::AtLeastOnce || !ON_CALL.contains(fault),
    });
    faults
}
