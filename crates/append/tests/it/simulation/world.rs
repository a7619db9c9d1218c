//! One run: takes step after step, deals out disasters, and starts a writer whenever the last is gone.

use std::mem;
use std::time::Duration;

use fastrand::Rng;
use rowonce_append::writer::{Error, Event, Mode};

use super::agenda::{Agenda, Input, Output, Step};
use super::coverage::{CallKind, Seen};
use super::destination::Destination;
use super::driver::{Driver, Surroundings};
use super::faults::{Dice, Disaster, Fault, InFlight, Moment};
use super::link::Link;
use super::promises::Promises;
use super::scenario::Scenario;

/// A run that goes on for this long after its last fault is stuck.
const MAX_CALM_STEPS: u32 = 5000;
const MAX_CALM_TIME: Duration = Duration::from_secs(1200);

/// All that decides a run.
#[derive(Clone, Debug)]
pub(super) struct Schedule {
    pub(super) seed: u64,
    pub(super) faults: Faults,
}

#[derive(Clone, Debug)]
pub(super) enum Faults {
    Random,
    /// Only these, each before the step with its number, in a source cut to at most `rows`.
    Planned {
        rows: usize,
        disasters: Vec<(u32, Disaster)>,
    },
}

pub(super) struct World {
    pub(super) around: Surroundings,
    pub(super) steps: u32,
    calm_steps: u32,
    planned: Vec<(u32, Disaster)>,
    destination: Destination,
    processes: Vec<Process>,
    /// The writer that the user waits for. Any other is dead, or believed to be.
    current: Option<usize>,
    finished: bool,
    in_doubt: bool,
}

struct Process {
    /// `None` once it has stopped or crashed.
    driver: Option<Driver>,
    started_at: Duration,
    stalled: bool,
    sent: InFlight,
    /// The steps that wait for its release.
    held: Vec<Step>,
    last_save_failed: bool,
}

impl World {
    pub(super) fn new(schedule: &Schedule) -> Self {
        let mut rng = Rng::with_seed(schedule.seed).fork();
        let mut scenario = Scenario::new(schedule.seed, &mut rng);
        let (dice, planned) = match &schedule.faults {
            Faults::Random => (Dice::new(scenario.mode, &mut rng), Vec::new()),
            Faults::Planned { rows, disasters } => {
                scenario.source.truncate(*rows);
                (Dice::default(), disasters.clone())
            }
        };
        Self {
            destination: Destination::new(&scenario),
            around: Surroundings {
                agenda: Agenda::new(rng, dice),
                link: Link::new(scenario.quirks),
                promises: Promises::new(&scenario),
                position_noted_by_user: 0,
                scenario,
            },
            steps: 0,
            calm_steps: 0,
            planned,
            processes: Vec::new(),
            current: None,
            finished: false,
            in_doubt: false,
        }
    }

    /// Runs until nothing is under way any more, and panics at the first broken promise.
    pub(super) fn run(&mut self) {
        self.around.agenda.note(format_args!("{:?}", self.around.scenario));
        self.start_writer();
        loop {
            self.deal_disaster();
            let Some(step) = self.around.agenda.advance(self.next_deadline()) else { break };
            self.steps += 1;
            self.around.agenda.note(format_args!("step {}: {step:?}", self.steps));
            self.take(step);
            self.check_progress();
        }
        assert!(self.processes.iter().all(|it| it.driver.is_none()), "a writer waits for ever");
        assert!(self.finished || self.in_doubt, "no writer finished");
        if self.finished {
            self.around.promises.check_complete();
        }
        self.around.agenda.see(if self.finished { Seen::Finished } else { Seen::EndedInDoubt });
    }

    fn next_deadline(&self) -> Option<(Duration, usize)> {
        let awake = self.processes.iter().enumerate().filter(|(_, process)| !process.stalled);
        let deadline = |process: &Process| process.driver.as_ref()?.deadline(&self.around.agenda);
        awake.filter_map(|(writer, process)| Some((deadline(process)?, writer))).min()
    }

    fn take(&mut self, step: Step) {
        match step {
            Step::StartWriter => self.start_writer(),
            Step::Release(writer) => self.release(writer),
            Step::ToWriter(writer, _) if self.processes[writer].stalled => {
                self.processes[writer].held.push(step);
            }
            Step::ToWriter(writer, input) => self.give(writer, input),
            Step::FromWriter(writer, output) => match self.processes[writer].sent {
                InFlight::Arrives => self.deliver(writer, output),
                InFlight::Held => {
                    self.processes[writer].held.push(Step::FromWriter(writer, output))
                }
                InFlight::Lost => {}
            },
        }
    }

    fn start_writer(&mut self) {
        let writer = self.processes.len();
        self.around.promises.note_started(self.around.scenario.lanes);
        self.processes.push(Process {
            driver: Some(Driver::new(writer, self.destination.saved.clone(), &mut self.around)),
            started_at: self.around.agenda.now,
            stalled: false,
            sent: InFlight::Arrives,
            held: Vec::new(),
            last_save_failed: false,
        });
        self.current = Some(writer);
        self.give(writer, Input::SourceHasRows);
    }

    fn replace_writer(&mut self) {
        self.current = None;
        let at = self.around.agenda.soon();
        self.around.agenda.schedule(at, Step::StartWriter);
    }

    fn release(&mut self, writer: usize) {
        let process = &mut self.processes[writer];
        process.sent = InFlight::Arrives;
        if mem::take(&mut process.stalled) && self.around.promises.opened_after(writer) {
            self.around.agenda.see(Seen::WokeAfterSuccessorOpened);
        }
        for step in mem::take(&mut process.held) {
            self.around.agenda.note(format_args!("released: {step:?}"));
            self.take(step);
        }
    }

    fn deliver(&mut self, writer: usize, output: Output) {
        let Surroundings { agenda, link, promises, .. } = &mut self.around;
        match output {
            Output::Call { call, awaited } => {
                link.deliver_call(writer, call, awaited, &mut self.destination, agenda);
            }
            Output::Append { connection, offset, batch } => {
                link.deliver_append(connection, offset, batch, &mut self.destination, agenda);
            }
        }
        promises.check_published(&mem::take(&mut self.destination.published), agenda);
    }

    fn give(&mut self, writer: usize, input: Input) {
        let process = &mut self.processes[writer];
        let Some(driver) = &mut process.driver else { return };
        process.last_save_failed |= matches!(input, Input::Reply(CallKind::Save, Err(_)));
        let Some(last) = driver.handle(input, &mut self.around) else { return };
        driver.abandon_connections(&mut self.around.link);
        let has_opened = driver.epoch.is_some();
        process.driver = None;
        let Event::Failed(error) = last else {
            self.around.promises.check_checkpointed(writer);
            self.around.promises.check_complete();
            self.finished = true;
            self.current.take_if(|&mut current| current == writer);
            return;
        };
        self.check_failure(writer, &error);
        if self.current.take_if(|&mut current| current == writer).is_some() {
            match error {
                // Every successor would find the same, so a person has to look.
                Error::OutcomeUnknown(_) if !has_opened => self.in_doubt = true,
                _ => self.replace_writer(),
            }
        }
    }

    /// A writer may stop only for a reason that is true.
    fn check_failure(&mut self, writer: usize, error: &Error) {
        let Surroundings { scenario, agenda, .. } = &mut self.around;
        let process = &self.processes[writer];
        let disturbed = agenda.disturbed_until >= Some(process.started_at);
        let (is_true, seen) = match error {
            Error::BadRows(errors) => {
                // The user repairs the rows before the next attempt.
                for error in errors {
                    scenario.source[error.message.parse::<usize>().unwrap()].bad = false;
                }
                (!scenario.config.skip_bad_rows, Seen::StoppedByBadRows)
            }
            Error::GaveUp { after, .. } => {
                (disturbed && agenda.now - process.started_at >= *after, Seen::GaveUp)
            }
            Error::Superseded => {
                (self.destination.saved_by.is_some_and(|other| other != writer), Seen::Superseded)
            }
            Error::StreamLost(stream) => {
                let may_lose = matches!(scenario.mode, Mode::ExactlyOnce | Mode::Atomic);
                (may_lose && disturbed && self.destination.has_forgotten(stream), Seen::StreamLost)
            }
            Error::OutcomeUnknown(stream) => {
                (self.destination.has_forgotten(stream), Seen::OutcomeUnknown)
            }
            _ => (process.last_save_failed, Seen::StoppedByFailedSave),
        };
        assert!(is_true, "writer {writer} stopped without cause: {error}");
        agenda.see(seen);
    }

    fn check_progress(&mut self) {
        let agenda = &self.around.agenda;
        let calm_for = agenda.now.saturating_sub(agenda.disturbed_until.unwrap_or_default());
        self.calm_steps = if calm_for.is_zero() { 0 } else { self.calm_steps + 1 };
        assert!(
            self.calm_steps < MAX_CALM_STEPS && calm_for < MAX_CALM_TIME,
            "no end in sight, {} steps and {calm_for:?} after the last fault",
            self.calm_steps
        );
    }

    fn deal_disaster(&mut self) {
        let planned = self.planned.iter().find(|&&(step, _)| step == self.steps);
        let fault = planned.map(|&(_, disaster)| Fault::Disaster(disaster));
        let Surroundings { agenda, link, .. } = &mut self.around;
        let Some(Fault::Disaster(disaster)) = fault.or_else(|| agenda.roll(Moment::Step)) else {
            return;
        };
        match disaster {
            Disaster::WriterCrash(sent) | Disaster::WriterStall(sent) => {
                self.strike_writer(disaster, sent);
            }
            Disaster::DestinationCrash => {
                agenda.suffer(Fault::Disaster(disaster));
                link.crash_destination(agenda);
                self.destination.restart();
            }
            Disaster::IdleClose => link.close_idle_connections(agenda),
            Disaster::OneStreamExpires | Disaster::AllStreamsExpire => {
                let mut flags = self.destination.expiry_flags();
                agenda.rng.shuffle(&mut flags);
                let count = if disaster == Disaster::OneStreamExpires { 1 } else { flags.len() };
                for expired in flags.into_iter().take(count) {
                    *expired = true;
                    agenda.suffer(Fault::Disaster(disaster));
                }
            }
        }
    }

    fn strike_writer(&mut self, disaster: Disaster, sent: InFlight) {
        let Some(writer) = self.current else { return };
        let (process, agenda) = (&mut self.processes[writer], &mut self.around.agenda);
        let driver = process.driver.as_ref().expect("the current writer runs");
        agenda.suffer(Fault::Disaster(disaster));
        process.sent = sent;
        process.stalled = matches!(disaster, Disaster::WriterStall(_));
        if let Some(kind) = driver.call {
            agenda.see(match process.stalled {
                true => Seen::WriterStalledDuring(kind),
                false => Seen::WriterCrashedDuring(kind),
            });
        }
        if process.stalled || sent == InFlight::Held {
            let at = agenda.later();
            agenda.schedule(at, Step::Release(writer));
        }
        if !process.stalled {
            driver.abandon_connections(&mut self.around.link);
            process.driver = None;
        }
        self.replace_writer();
    }
}
