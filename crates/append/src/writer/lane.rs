//! A lane: one table, one stream at a time, one connection at a time.

use std::time::Instant;

use rowonce_wire::{StreamName, TableName};

use super::pipeline::{Pipeline, Trouble};
use super::saved::SavedStream;
use super::steps::Step;
use super::{Action, Error, Mode, Payload};

#[derive(Debug)]
pub(super) struct Lane<P> {
    pub(super) table: TableName,
    pub(super) pipeline: Pipeline<P>,
    pub(super) stream: LaneStream,
    /// Rows of the current BUFFERED stream that a checkpoint covers.
    pub(super) checkpointed: u64,
    /// Streams that the lane has left, whose rows the next checkpoint must cover.
    pub(super) left: Vec<SavedStream>,
}

#[derive(Debug, PartialEq)]
pub(super) enum LaneStream {
    /// Streams open lazily, since Google limits how many may be created.
    None,
    /// A step is planned that will change it.
    Changing,
    Open(StreamName),
}

impl<P: Payload> Lane<P> {
    /// Whether every row is acknowledged and no step will touch the lane.
    pub(super) fn is_settled(&self) -> bool {
        self.pipeline.is_empty() && self.stream != LaneStream::Changing
    }

    pub(super) fn poll_action(&mut self, now: Instant) -> Option<Action<P>> {
        self.pipeline.poll_action(self.stream.name(), now)
    }

    /// The current stream, with the rows acknowledged on it.
    pub(super) fn current(&self) -> Option<SavedStream> {
        let (name, rows) = (self.stream.name()?.clone(), self.pipeline.acknowledged());
        Some(SavedStream { name, rows, flushed: self.checkpointed })
    }

    pub(super) fn leave_stream(&mut self) {
        (self.stream, self.checkpointed) = (LaneStream::None, 0);
        self.pipeline.leave_stream();
    }

    /// Moves on to another stream where the mode's promise allows it. May need a step for that.
    pub(super) fn handle_trouble(
        &mut self,
        trouble: Trouble,
        mode: Mode,
        lane: usize,
    ) -> Result<Option<Step>, Error> {
        let stream = match (&trouble, self.current()) {
            (Trouble::Fatal(error), _) => return Err(error.clone()),
            (_, stream) => stream.expect("a request was sent, so there is a stream"),
        };
        match (trouble, mode) {
            (Trouble::Gone, Mode::Ordered) if self.pipeline.is_unsettled() => {
                return Err(Error::OutcomeUnknown(stream.name));
            }
            (Trouble::Gone, Mode::ExactlyOnce | Mode::Atomic) if stream.rows > stream.flushed => {
                return Err(Error::StreamLost(stream.name));
            }
            (Trouble::Gone, _) => {}
            // Whatever arrives late lies beyond the saved count, and is never flushed.
            (_, Mode::ExactlyOnce) => self.left.push(stream),
            // Here a late request would count, so shut it out and ask what has arrived.
            _ => {
                self.stream = LaneStream::Changing;
                self.pipeline.close();
                return Ok(Some(Step::Settle { lane, stream: stream.name }));
            }
        }
        self.leave_stream();
        Ok(None)
    }
}

impl LaneStream {
    fn name(&self) -> Option<&StreamName> {
        match self {
            Self::Open(name) => Some(name),
            _ => None,
        }
    }
}
