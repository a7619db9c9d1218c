//! The rules of the scheduler, with a clock that jumps.

use std::collections::{BTreeMap, BTreeSet};

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use prost::Message;
use rowonce_wire::Code;
use rowonce_wire::transfer::data_source::DataRefreshType;
use rowonce_wire::transfer::{DataSource, ScheduleOptions, TransferConfig};

use super::agenda::MAX_BACKLOG;
use super::*;
use crate::source::{Failure, describe};
use crate::time::{self, DAY, MINUTE, Micros, SECOND};

/// A midnight.
const CREATED: Micros = 20_000 * DAY;

/// An agenda, and the runs that a store would keep for it.
#[derive(Default)]
struct World {
    agenda: Agenda,
    timetable: Option<Timetable>,
    now: Micros,
    pending: BTreeMap<(Micros, u64), Planned>,
    running: Option<Planned>,
    made: Vec<Planned>,
    ended: Vec<(u64, Verdict)>,
}

#[derive(Clone, Debug)]
enum Step {
    Wait(Micros),
    Fire,
    Start,
    Return(Outcome),
    Cancel,
    Ask,
    /// An update that leaves the schedule as it is.
    Touch,
    Reschedule(Option<i64>),
}

fn timetable(schedule: &str, bounds: [Option<Micros>; 2], days: i32) -> Timetable {
    let [start_time, end_time] = bounds.map(|bound| bound.and_then(time::to_proto));
    let config = TransferConfig {
        schedule: schedule.into(),
        schedule_options: Some(ScheduleOptions { start_time, end_time, ..<_>::default() }),
        ..TransferConfig::default()
    };
    let source = DataSource {
        data_refresh_type: DataRefreshType::SlidingWindow.into(),
        default_data_refresh_window_days: days,
        ..describe("test", "", "", 1)
    };
    Timetable::of(&config, &source, CREATED).unwrap().unwrap()
}

fn every(minutes: i64) -> Timetable {
    timetable(&format!("every {minutes} minutes"), [None, None], 1)
}

fn transient() -> Outcome {
    Outcome::Returned(Err(Failure::transient("down")))
}

impl World {
    fn with(timetable: Timetable) -> Self {
        let mut world = Self { now: CREATED, ..Self::default() };
        world.set(Some(timetable));
        world
    }

    fn set(&mut self, new: Option<Timetable>) {
        self.agenda.handle_timetable(self.timetable.as_ref(), new.as_ref(), self.now);
        self.timetable = new;
    }

    /// Like the engine, it acts only when the agenda asks for that.
    fn take(&mut self, step: Step) {
        let is_due = |at: Option<Micros>| at.is_some_and(|at| at <= self.now);
        match step {
            Step::Wait(time) => self.now += time,
            Step::Fire if is_due(self.agenda.poll_timeout()) => {
                let runs = self.timetable.as_ref().map(|it| self.agenda.poll_runs(it, self.now));
                self.add(runs.unwrap_or_default());
            }
            Step::Start if is_due(self.agenda.poll_start()) => self.start(),
            Step::Return(outcome)
                if self.agenda.current().is_some_and(|it| it.holder.is_some()) =>
            {
                let verdict = self.agenda.handle_outcome(outcome, 3, self.now);
                if !matches!(verdict, Verdict::Retry { .. } | Verdict::Resume) {
                    let run = self.running.take().unwrap();
                    self.agenda.handle_end(run.origin, self.now);
                    self.ended.push((run.serial, verdict));
                }
            }
            Step::Cancel => self.agenda.handle_cancel(self.now),
            Step::Ask => {
                let runs = self.agenda.handle_request(&Request::One(CREATED), None, self.now);
                self.add(runs.unwrap());
            }
            Step::Touch => self.set(self.timetable.clone()),
            Step::Reschedule(minutes) => self.set(minutes.map(every)),
            Step::Fire | Step::Start | Step::Return(_) => {}
        }
        // Nothing outlives a step but what is stored.
        self.agenda = Agenda::decode(&self.agenda.encode_to_vec()[..]).unwrap();
    }

    fn add(&mut self, runs: Vec<Planned>) {
        self.pending.extend(runs.iter().map(|run| ((run.schedule_time, run.serial), *run)));
        self.made.extend(runs);
    }

    fn start(&mut self) {
        assert!(self.agenda.current().is_none_or(|it| it.holder.is_none()), "two attempts at once");
        if self.running.is_none() {
            let first = self.pending.first_key_value().map(|(&(at, _), _)| at);
            if first.is_none_or(|at| at > self.now) {
                return self.agenda.handle_queue(first);
            }
            self.running = self.pending.pop_first().map(|(_, run)| run);
        }
        self.agenda.handle_start(&self.running.unwrap().serial.to_string(), "process", self.now);
    }

    /// Lets retries come due, and then does all that is to be done at that time.
    fn catch_up(&mut self) {
        self.now += MINUTE;
        loop {
            let before = self.agenda.clone();
            for step in [Step::Fire, Step::Start, Step::Return(Outcome::Returned(Ok(())))] {
                self.take(step);
            }
            if self.agenda == before {
                return;
            }
        }
    }

    fn scheduled(&self) -> Vec<(Micros, Micros)> {
        let runs = self.made.iter().filter(|run| run.origin == Origin::Scheduled);
        runs.map(|run| (run.schedule_time, run.run_time)).collect()
    }
}

fn steps(reschedules: bool) -> impl Strategy<Value = Vec<Step>> {
    let permanent = Outcome::Returned(Err(Failure::permanent(Code::NotFound, "gone")));
    let outcomes = vec![Outcome::Returned(Ok(())), transient(), permanent, Outcome::Interrupted];
    let change = proptest::option::of(1..20_i64)
        .prop_map(move |minutes| if reschedules { Step::Reschedule(minutes) } else { Step::Touch });
    let step = prop_oneof![
        3 => prop_oneof![0..2 * SECOND, Just(MINUTE), 0..120 * MINUTE].prop_map(Step::Wait),
        3 => Just(Step::Fire),
        3 => Just(Step::Start),
        3 => proptest::sample::select(outcomes).prop_map(Step::Return),
        2 => change,
        1 => prop_oneof![Just(Step::Cancel), Just(Step::Ask)],
    ];
    proptest::collection::vec(step, 0..80)
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(8), ..ProptestConfig::with_cases(300) })]

    #[test]
    fn each_slot_fires_once_and_each_run_ends_once_whatever_is_missed(
        (minutes, days, start, length) in (1..60_i64, 1..4_i32, 0..90_i64, 1..900_i64),
        steps in steps(false),
    ) {
        let (start, end) = (CREATED + start * MINUTE, CREATED + (start + length) * MINUTE);
        let schedule = format!("every {minutes} minutes");
        let mut world = World::with(timetable(&schedule, [Some(start), Some(end)], days));
        for step in steps {
            world.take(step);
            prop_assert!(world.made.iter().all(|run| run.schedule_time <= world.now));
            let waiting = world.pending.values().filter(|run| run.origin == Origin::Scheduled);
            prop_assert!(waiting.count() < MAX_BACKLOG as usize + days as usize);
        }
        world.catch_up();

        let slots = (start..end.min(world.now + 1)).step_by((minutes * MINUTE) as usize);
        let window = |slot| (0..i64::from(days)).map(move |day| (slot, slot - day * DAY));
        prop_assert_eq!(world.scheduled(), slots.flat_map(window).collect::<Vec<_>>());
        let mut ended: Vec<_> = world.ended.iter().map(|(serial, _)| *serial).collect();
        ended.sort();
        prop_assert_eq!(ended, (1..=world.made.len() as u64).collect::<Vec<_>>());
        prop_assert_eq!(world.agenda.poll_start(), None);
    }

    #[test]
    fn no_change_of_the_schedule_fires_a_slot_twice_or_while_it_is_off(steps in steps(true)) {
        let (mut world, mut enabled_at) = (World::with(every(7)), Some(CREATED));
        for step in steps {
            let before = world.made.len();
            world.take(step);
            enabled_at = world.timetable.as_ref().map(|_| enabled_at.unwrap_or(world.now));
            for run in world.made[before..].iter().filter(|run| run.origin == Origin::Scheduled) {
                prop_assert!(enabled_at.is_some_and(|at| run.run_time > at - 6 * SECOND));
            }
        }
        world.catch_up();
        let slots = world.scheduled();
        prop_assert!(slots.is_sorted());
        prop_assert_eq!(slots.iter().collect::<BTreeSet<_>>().len(), slots.len());
        prop_assert_eq!(world.ended.len(), world.made.len());
    }
}

#[test]
fn an_interval_fires_at_its_anchor_and_makes_up_nothing_from_before_the_config() {
    let next = |schedule, start| {
        World::with(timetable(schedule, [start, None], 1)).agenda.next_run_time().unwrap() - CREATED
    };
    assert_eq!(next("every 6 hours", None), 0);
    assert_eq!(next("every 6 hours", Some(CREATED + MINUTE)), MINUTE);
    assert_eq!(next("every 6 hours", Some(CREATED - 2 * SECOND)), -2 * SECOND);
    assert_eq!(next("every 6 hours", Some(CREATED - 9 * DAY + MINUTE)), MINUTE);
    assert_eq!(next("every day 02:00", Some(CREATED + DAY)), DAY + 120 * MINUTE);
}

#[test]
fn a_transient_failure_is_retried_ever_later_and_an_interruption_costs_no_attempt() {
    let mut world = World::with(every(600));
    world.take(Step::Fire);
    for (outcome, pause) in [(transient(), 1), (Outcome::Interrupted, 0), (transient(), 4)] {
        world.take(Step::Start);
        assert_eq!(world.agenda.poll_start(), None);
        world.take(Step::Return(outcome));
        assert_eq!(world.agenda.poll_start(), Some(world.now + pause * SECOND));
        world.take(Step::Wait(pause * SECOND));
    }
    world.take(Step::Start);
    world.take(Step::Return(transient()));
    assert_eq!(world.ended, [(1, Verdict::Failed(Failure::transient("down").status))]);
}

#[test]
fn only_a_slot_that_meets_a_run_overlaps_it() {
    let mut world = World::with(every(10));
    for step in [Step::Fire, Step::Start, Step::Wait(30 * MINUTE), Step::Fire] {
        world.take(step);
    }
    let overlaps: Vec<_> = world.made.iter().map(|run| run.overlaps).collect();
    assert_eq!(overlaps, [false, false, false, true]);
}
