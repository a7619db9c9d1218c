//! The checkpoint and commit protocols, each planned as a list of steps that run one at a time.
//!
//! Rows and progress cannot be committed together, and nothing can stop a stalled writer. So every
//! flush and commit is saved as an intent first. Whoever finds an intent completes it, and a
//! writer that has been superseded fails at its next save, before it can make another.

use std::collections::VecDeque;
use std::time::Duration;

use bytes::Bytes;
use rowonce_wire::StreamName;

use super::saved::{Checkpoint, Commit, Saved, SavedStream};
use super::{Committed, Config, Error, Mode, Opened, Start};

/// How long after a checkpoint its flush is saved as done, if no other checkpoint comes first. From
/// then on the stream may expire without leaving a doubt.
pub(super) const SAVE_FLUSHED_AFTER: Duration = Duration::from_secs(1);

#[derive(Clone, Debug)]
pub(super) enum Step {
    Create {
        lane: usize,
    },
    Save(Bytes),
    Flush(SavedStream),
    /// Finalizes a stream that must have exactly these rows.
    Finalize(SavedStream),
    /// Finalizes a stream that holds nothing more of value, and may be gone.
    Discard(StreamName),
    /// Finalizes a lane's stream to learn its rows, and leaves it.
    Settle {
        lane: usize,
        stream: StreamName,
    },
    Commit(Vec<StreamName>),
    /// Looks up a stream of the checkpoint with this index.
    Survey {
        checkpoint: usize,
        stream: StreamName,
    },
    Local(Local),
}

/// A step that needs no I/O.
#[derive(Clone, Debug)]
pub(super) enum Local {
    ConcludeSurvey,
    Opened(Opened),
    Checkpointed,
    Finished,
    Fail(Error),
}

#[derive(Debug)]
pub(super) struct Plan {
    pub(super) steps: VecDeque<Step>,
    /// The state as it will be once all steps have run.
    saved: Saved,
    again: bool,
    pub(super) opening: bool,
    pub(super) survey: Survey,
}

/// What the destination still knows of an atomic write's streams.
#[derive(Debug, Default)]
pub(super) struct Survey {
    pub(super) first_missing: Option<(usize, StreamName)>,
    pub(super) any_committed: bool,
    pub(super) any_uncommitted: bool,
}

impl Step {
    /// Whether neighbours of its kind may run at once. Each concerns a stream of its own, and the
    /// save that allows them all has come before.
    pub(super) fn is_independent(&self) -> bool {
        use Step::*;
        matches!(self, Create { .. } | Flush(_) | Finalize(_) | Discard(_) | Survey { .. })
    }
}

impl Plan {
    pub(super) fn open(mode: Mode, start: &Start, config: &Config) -> Result<Self, Error> {
        let saved = start
            .saved
            .as_ref()
            .map(|bytes| Saved::decode(bytes, mode, &config.destination))
            .transpose()?;
        let mut plan = Self {
            steps: VecDeque::new(),
            saved: saved.unwrap_or_else(|| Saved::new(mode, &config.destination)),
            again: config.again,
            opening: true,
            survey: Survey::default(),
        };
        // At least the time, so that even after its state is lost a writer outranks earlier ones.
        plan.saved.epoch = plan.saved.epoch.saturating_add(1).max(start.unix_seconds);
        plan.saved.owner = fastrand::Rng::with_seed(start.seed).u32(..);
        match (mode, plan.saved.commit) {
            (Mode::AtLeastOnce | Mode::Ordered, _) => plan.opened(None),
            (Mode::Upsert, _) => {
                plan.save();
                plan.opened(None);
            }
            (Mode::ExactlyOnce, _) => {
                plan.save();
                plan.flush();
                plan.discard_streams();
                plan.opened(None);
            }
            (Mode::Atomic, Commit::NotBegun) => {
                plan.save();
                plan.survey();
            }
            (Mode::Atomic, Commit::Intended) => {
                plan.save();
                plan.commit();
            }
            (Mode::Atomic, Commit::Done) if plan.again => plan.start_over(),
            (Mode::Atomic, Commit::Done) => plan.opened(Some(Committed::Earlier)),
        }
        Ok(plan)
    }

    pub(super) fn is_committed(&self) -> bool {
        self.saved.commit == Commit::Done
    }

    /// Plans a checkpoint, for when every row before it has been acknowledged on these streams.
    pub(super) fn checkpoint(&mut self, mut checkpoint: Checkpoint, last: bool) {
        match self.saved.mode {
            Mode::AtLeastOnce => {}
            Mode::Ordered => {
                let ended = checkpoint.streams.into_iter().filter(|_| last);
                self.steps.extend(ended.map(|stream| Step::Discard(stream.name)));
            }
            Mode::Upsert | Mode::ExactlyOnce => {
                self.saved.checkpoints = vec![checkpoint];
                self.save();
                self.flush();
                if last {
                    self.discard_streams();
                }
            }
            Mode::Atomic if self.is_committed() => {}
            Mode::Atomic => {
                // Skipping can leave a stream empty, and Google may not commit such a one.
                checkpoint.streams.retain(|stream| stream.rows > 0);
                match self.saved.checkpoints.last_mut() {
                    Some(previous) if checkpoint.streams.is_empty() => {
                        previous.position = checkpoint.position;
                    }
                    _ => self.saved.checkpoints.push(checkpoint),
                }
                if last {
                    self.saved.commit = Commit::Intended;
                    self.save();
                    return self.commit();
                }
                self.save();
            }
        }
        self.local(if last { Local::Finished } else { Local::Checkpointed });
    }

    pub(super) fn save(&mut self) {
        self.steps.push_back(Step::Save(self.saved.encode()));
    }

    /// Goes on after the destination has confirmed the commit.
    pub(super) fn handle_committed(&mut self) {
        let position = self.saved.position().unwrap_or_default();
        self.saved.checkpoints = vec![Checkpoint { position, streams: Vec::new() }];
        self.saved.commit = Commit::Done;
        self.save();
        match self.opening {
            true => self.opened(Some(Committed::OnOpening)),
            false => self.local(Local::Finished),
        }
    }

    pub(super) fn survey(&mut self) {
        for (checkpoint, saved) in self.saved.checkpoints.iter().enumerate() {
            let names = saved.streams.iter().map(|stream| stream.name.clone());
            self.steps.extend(names.map(|stream| Step::Survey { checkpoint, stream }));
        }
        self.local(Local::ConcludeSurvey);
    }

    pub(super) fn conclude_survey(&mut self) {
        let Survey { first_missing, any_committed, any_uncommitted } =
            std::mem::take(&mut self.survey);
        let intended = self.saved.commit == Commit::Intended;
        match first_missing {
            // A commit is all or none, so one stream speaks for all.
            _ if any_committed && intended => self.handle_committed(),
            _ if any_committed => self.local(Local::Fail(Error::Superseded)),
            None if intended => {
                let what = "a commit missed a stream that exists".into();
                self.local(Local::Fail(Error::Protocol(what)));
            }
            None => self.opened(None),
            Some((_, stream)) if intended && !any_uncommitted => match self.again && self.opening {
                true => self.start_over(),
                false => self.local(Local::Fail(Error::OutcomeUnknown(stream))),
            },
            // With a stream missing, the intended commit can never happen, so it can be withdrawn.
            Some((intact, stream)) => {
                self.saved.checkpoints.truncate(intact);
                self.saved.commit = Commit::NotBegun;
                self.save();
                match self.opening {
                    true => self.opened(None),
                    false => self.local(Local::Fail(Error::StreamLost(stream))),
                }
            }
        }
    }

    fn flush(&mut self) {
        for stream in self.saved.checkpoints.iter_mut().flat_map(|saved| &mut saved.streams) {
            if stream.flushed < stream.rows {
                self.steps.push_back(Step::Flush(stream.clone()));
                stream.flushed = stream.rows;
            }
        }
    }

    /// Saves first, because a finalized stream refuses the flush that a successor would repeat.
    fn discard_streams(&mut self) {
        let names: Vec<_> = self.saved.streams().map(|stream| stream.name.clone()).collect();
        if !names.is_empty() {
            self.saved.checkpoints.iter_mut().for_each(|saved| saved.streams.clear());
            self.save();
            self.steps.extend(names.into_iter().map(Step::Discard));
        }
    }

    fn commit(&mut self) {
        let streams: Vec<_> = self.saved.streams().map(|stream| stream.name.clone()).collect();
        match streams.is_empty() {
            true => self.handle_committed(),
            false => self.steps.push_back(Step::Commit(streams)),
        }
    }

    fn start_over(&mut self) {
        self.saved.checkpoints.clear();
        self.saved.commit = Commit::NotBegun;
        self.save();
        self.opened(None);
    }

    fn opened(&mut self, committed: Option<Committed>) {
        let (position, epoch) = (self.saved.position(), self.saved.epoch);
        self.local(Local::Opened(Opened { position, epoch, committed }));
    }

    fn local(&mut self, step: Local) {
        self.steps.push_back(Step::Local(step));
    }
}
