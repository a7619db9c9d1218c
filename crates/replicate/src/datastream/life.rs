//! The states of a stream, and the moves between them. It does no I/O and reads no clock.

use rowonce_wire::datastream::stream::State;

use super::{Result, refused};

/// What a caller's request does to a stream's state.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Move {
    Stay,
    Start,
    Resume,
    Recover,
    Pause,
}

impl Move {
    /// For an update of `state`.
    pub(super) fn to(wanted: State, from: State) -> Result<Self> {
        match (from, wanted) {
            _ if from == wanted => Ok(Self::Stay),
            (State::NotStarted, State::Running) => Ok(Self::Start),
            (State::Paused, State::Running) => Ok(Self::Resume),
            (State::Running, State::Paused) => Ok(Self::Pause),
            _ => Err(refusal(from, &format!("become {}", wanted.as_str_name()))),
        }
    }

    /// For `RunStream`.
    pub(super) fn run(from: State) -> Result<Self> {
        match from {
            State::NotStarted => Ok(Self::Start),
            State::Paused => Ok(Self::Resume),
            State::FailedPermanently => Ok(Self::Recover),
            _ => Err(refusal(from, "be run")),
        }
    }

    pub(super) fn ends_running(self) -> bool {
        matches!(self, Self::Start | Self::Resume | Self::Recover)
    }
}

/// Whether the engine runs a stream in this state.
pub(super) fn is_active(state: State) -> bool {
    matches!(state, State::Running | State::Failed)
}

/// What a state becomes when the operation that passes through it is cut off.
pub(super) fn settled(state: State) -> State {
    match state {
        State::Starting => State::NotStarted,
        State::Draining => State::Paused,
        other => other,
    }
}

fn refusal(from: State, step: &str) -> rowonce_wire::Status {
    let way_out = match from {
        State::NotStarted | State::Paused => "it can become RUNNING",
        State::Running => "it can become PAUSED",
        State::Failed => "it goes on by itself once the cause in its errors is mended",
        State::FailedPermanently => "mend the cause in its errors, and recover it with RunStream",
        _ => "try again in a moment",
    };
    refused(format_args!("a stream that is {} cannot {step}; {way_out}", from.as_str_name()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_documented_moves_are_allowed() {
        let states: Vec<_> = (1..=8).map(|number| State::try_from(number).unwrap()).collect();
        let (mut moves, mut runs) = (Vec::new(), Vec::new());
        for &from in &states {
            assert_eq!(Move::to(from, from), Ok(Move::Stay));
            let others = states.iter().filter(|&&to| to != from);
            moves.extend(others.filter_map(|&to| Some((from, to, Move::to(to, from).ok()?))));
            runs.extend(Move::run(from).map(|step| (from, step)));
        }
        assert_eq!(
            moves,
            [
                (State::NotStarted, State::Running, Move::Start),
                (State::Running, State::Paused, Move::Pause),
                (State::Paused, State::Running, Move::Resume),
            ]
        );
        assert_eq!(
            runs,
            [
                (State::NotStarted, Move::Start),
                (State::Paused, Move::Resume),
                (State::FailedPermanently, Move::Recover),
            ]
        );
    }
}
