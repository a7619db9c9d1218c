//! Runs the planned steps: the call that each makes, and what its answer means.

use std::mem::discriminant;
use std::time::Instant;

use rowonce_wire::storage::StorageError;
use rowonce_wire::storage::storage_error::StorageErrorCode as Cause;
use rowonce_wire::{Code, Status, StreamName};

use super::lane::LaneStream;
use super::saved::SavedStream;
use super::steps::{Local, SAVE_FLUSHED_AFTER, Step};
use super::{Call, Calling, Error, Event, Mode, Payload, Reply, Writer};

impl<P: Payload> Writer<P> {
    /// The calls that are planned after the current one, and do not depend on it.
    ///
    /// A driver may start them early, to spare round trips. It keeps each answer until
    /// [`Self::poll_action`] asks for that call.
    pub fn calls_behind(&self) -> impl Iterator<Item = Call> {
        let is_calling = self.calling == Calling::Yes && !self.stopped;
        let current = self.plan.steps.front().filter(|step| is_calling && step.is_independent());
        let is_alike = move |step: &&Step| current.map(discriminant) == Some(discriminant(*step));
        let steps = self.plan.steps.iter().skip(1).take_while(is_alike);
        steps.filter_map(|step| self.call_for(step).ok())
    }

    /// Runs the local steps that are due, and returns the next call if it may start.
    pub(super) fn next_call(&mut self, now: Instant) -> Option<Call> {
        while self.calling == Calling::No && !self.stopped {
            match self.call_for(self.plan.steps.front()?) {
                Ok(call) => {
                    self.calling = Calling::Yes;
                    return Some(call);
                }
                Err(step) => {
                    self.plan.steps.pop_front();
                    self.run_local(step, now);
                }
            }
        }
        None
    }

    fn call_for(&self, step: &Step) -> Result<Call, Local> {
        Ok(match step.clone() {
            Step::Local(step) => return Err(step),
            Step::Create { lane } => {
                Call::Create(self.lanes[lane].table.clone(), self.mode.stream_kind())
            }
            Step::Save(new) => Call::Save { expected: self.stored.clone(), new },
            Step::Flush(stream) => Call::Flush(stream.name, stream.rows - 1),
            Step::Finalize(SavedStream { name: stream, .. })
            | Step::Discard(stream)
            | Step::Settle { stream, .. } => Call::Finalize(stream),
            Step::Commit(streams) => Call::Commit(streams[0].table().clone(), streams),
            Step::Survey { stream, .. } => Call::Get(stream),
        })
    }

    pub(super) fn conclude_call(
        &mut self,
        reply: Result<Reply, Status>,
        now: Instant,
    ) -> Result<(), Error> {
        let step = self.plan.steps.pop_front().expect("a call is made for the first step");
        self.calling = Calling::No;
        match reply {
            Ok(reply) => self.accept(step, reply)?,
            Err(status) if self.may_pass(&step, &status, now) => {
                let Some(delay) = self.backoff.handle_failure(&status, now) else {
                    return Err(Error::GaveUp { after: self.config.retry_for, last: status });
                };
                self.plan.steps.push_front(step);
                self.calling = Calling::After(now + delay);
                self.events.push_back(Event::Retrying(status, delay));
                return Ok(());
            }
            Err(status) => self.interpret(step, status)?,
        }
        self.backoff.handle_success();
        Ok(())
    }

    fn run_local(&mut self, step: Local, now: Instant) {
        match step {
            Local::ConcludeSurvey => self.plan.conclude_survey(),
            Local::Opened(opened) => {
                self.plan.opening = false;
                self.events.push_back(Event::Opened(opened));
            }
            Local::Checkpointed => {
                self.barrier = None;
                self.save_at = (self.mode == Mode::ExactlyOnce).then(|| now + SAVE_FLUSHED_AFTER);
                self.events.push_back(Event::Checkpointed);
            }
            Local::Finished => self.stop(Event::Finished),
            Local::Fail(error) => self.stop(Event::Failed(error)),
        }
    }

    fn may_pass(&self, step: &Step, status: &Status, now: Instant) -> bool {
        match (step, status.code()) {
            // A repeat of a swap that did happen would look like a takeover.
            (Step::Save(_), _) => false,
            (Step::Create { .. }, Code::NotFound) => {
                self.backoff.failing_for(now) < self.config.new_table_grace
            }
            _ => self.backoff.is_transient(status),
        }
    }

    fn accept(&mut self, step: Step, reply: Reply) -> Result<(), Error> {
        match (step, reply) {
            (Step::Create { lane }, Reply::Created(name)) => {
                self.lanes[lane].stream = LaneStream::Open(name);
            }
            (Step::Save(new), Reply::Saved { swapped: true }) => self.stored = Some(new),
            (Step::Save(_), Reply::Saved { swapped: false }) => return Err(Error::Superseded),
            (Step::Flush(_), Reply::Flushed) | (Step::Discard(_), Reply::Finalized(_)) => {}
            (Step::Finalize(stream), Reply::Finalized(rows)) if rows == stream.rows => {}
            (Step::Finalize(SavedStream { name, rows, .. }), Reply::Finalized(found)) => {
                let what = format!("{rows} rows were written to {name}, but it holds {found}");
                return Err(Error::Protocol(what));
            }
            (Step::Settle { lane, stream: name }, Reply::Finalized(rows)) => {
                let lane = &mut self.lanes[lane];
                lane.pipeline.handle_stream_end(rows, &mut self.events)?;
                if self.mode == Mode::Atomic {
                    lane.left.push(SavedStream { name, rows, flushed: 0 });
                }
                lane.leave_stream();
            }
            (Step::Commit(streams), Reply::Committed(errors)) => {
                self.judge_commit(streams, &errors)?
            }
            (Step::Survey { .. }, Reply::Found { committed }) => {
                self.plan.survey.any_committed |= committed;
                self.plan.survey.any_uncommitted |= !committed;
            }
            (step, reply) => {
                return Err(Error::Protocol(format!("{reply:?} in reply to {step:?}")));
            }
        }
        Ok(())
    }

    /// Some errors are answers.
    fn interpret(&mut self, step: Step, status: Status) -> Result<(), Error> {
        let finalized = status.cause() == Some(Cause::StreamFinalized);
        match (step, status.code()) {
            (Step::Flush(_), Code::AlreadyExists) | (Step::Discard(_), Code::NotFound) => Ok(()),
            (Step::Finalize(_) | Step::Discard(_), _) if finalized => Ok(()),
            (Step::Flush(_), _) if finalized => Err(Error::Superseded),
            (Step::Finalize(stream), Code::NotFound) => Err(Error::StreamLost(stream.name)),
            (Step::Flush(stream), Code::NotFound) => Err(Error::OutcomeUnknown(stream.name)),
            // Only the reply to the first finalize is sure to hold the row count.
            (Step::Settle { stream, .. }, code) if finalized || code == Code::NotFound => {
                Err(match self.mode {
                    Mode::Atomic => Error::StreamLost(stream),
                    _ => Error::OutcomeUnknown(stream),
                })
            }
            (Step::Survey { checkpoint, stream }, Code::NotFound) => {
                self.plan.survey.first_missing.get_or_insert((checkpoint, stream));
                Ok(())
            }
            _ => Err(Error::Refused(status)),
        }
    }

    fn judge_commit(
        &mut self,
        mut streams: Vec<StreamName>,
        errors: &[StorageError],
    ) -> Result<(), Error> {
        let expected = [Cause::StreamAlreadyCommitted, Cause::StreamNotFound];
        if let Some(error) = errors.iter().find(|error| !expected.contains(&error.code())) {
            let status = Status::new(Code::FailedPrecondition, &error.error_message);
            return Err(Error::Refused(status.with_storage_error(error)));
        }
        if errors.iter().any(|error| error.code() == Cause::StreamNotFound) {
            self.plan.survey();
            return Ok(());
        }
        // Google may spell the project by its number, so only the id is compared.
        let asked = streams.len();
        let done: std::collections::HashSet<_> =
            errors.iter().filter_map(|error| error.entity.rsplit('/').next()).collect();
        streams.retain(|stream| !done.contains(stream.id()));
        match streams.len() {
            left if errors.is_empty() || left == 0 => self.plan.handle_committed(),
            left if left < asked => self.plan.steps.push_front(Step::Commit(streams)),
            _ => self.plan.survey(),
        }
        Ok(())
    }
}
