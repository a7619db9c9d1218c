//! Chooses the seeds, runs schedules, and says how to replay one that fails.

use std::io::{self, Write};
use std::panic::{self, AssertUnwindSafe};
use std::{env, fmt, thread};

use rowonce_append::writer::Mode;

use super::coverage::{Coverage, Seen};
use super::world::{Faults, Schedule, World};

const DEFAULT_SCHEDULES: u64 = 10_000;

pub(super) struct Runner {
    asked_for: Option<u64>,
    replay: Option<u64>,
    coverage: Coverage,
}

impl Runner {
    /// Explores seed after seed until enough schedules have run, then checks what they covered.
    pub(super) fn explore(explore_seed: impl Fn(&mut Self, u64), expected: fn(Mode) -> Vec<Seen>) {
        let (asked_for, replay) = (setting("ROWONCE_SIM_SCHEDULES"), setting("ROWONCE_SIM_SEED"));
        let mut runner = Self { asked_for, replay, coverage: Coverage::default() };
        if let Some(seed) = runner.replay {
            return explore_seed(&mut runner, seed);
        }
        let schedules = runner.asked_for.unwrap_or(DEFAULT_SCHEDULES);
        let mut seed = setting("ROWONCE_SIM_FIRST_SEED").unwrap_or(0);
        while runner.coverage.runs < schedules {
            explore_seed(&mut runner, seed);
            seed = seed.wrapping_add(1);
        }
        println!("{}", runner.coverage);
        if runner.asked_for.is_some() {
            show(format_args!("{}: {} schedules passed", test_name(), runner.coverage.runs));
        }
        // Fewer cannot be expected to meet the rarest cases.
        if schedules >= DEFAULT_SCHEDULES {
            runner.coverage.require(expected);
        }
    }

    /// Returns the number of steps that the run took.
    pub(super) fn run(&mut self, schedule: &Schedule) -> u32 {
        let mut world = World::new(schedule);
        world.around.agenda.trace = self.replay.map(|_| String::new());
        let outcome = panic::catch_unwind(AssertUnwindSafe(|| world.run()));
        // A seed has thousands of planned schedules, and only one that fails is worth reading.
        let is_wanted = outcome.is_err() || matches!(schedule.faults, Faults::Random);
        if let Some(trace) = world.around.agenda.trace.filter(|_| is_wanted) {
            show(trace);
        }
        let mode = world.around.scenario.mode;
        if let Err(panic) = outcome {
            let Schedule { seed, faults } = schedule;
            let text = panic.downcast_ref::<String>().map(String::as_str);
            let reason = text.or(panic.downcast_ref::<&str>().copied()).unwrap_or("a panic");
            panic!(
                "seed {seed} failed at step {} in mode {mode:?}, faults {faults:?}: {reason}\n\
                 replay it with: ROWONCE_SIM_SEED={seed} cargo test -p rowonce-append --test it {}",
                world.steps,
                test_name(),
            );
        }
        self.coverage.add_run(mode, world.around.agenda.seen);
        world.steps
    }
}

fn setting(name: &str) -> Option<u64> {
    let text = env::var(name).ok()?;
    Some(text.parse().unwrap_or_else(|_| panic!("{name} must be a whole number, not {text:?}")))
}

fn test_name() -> String {
    thread::current().name().filter(|&name| name != "main").unwrap_or("simulation::").into()
}

/// Unlike `eprintln!`, this shows without `--nocapture`.
fn show(text: impl fmt::Display) {
    writeln!(io::stderr().lock(), "{text}").ok();
}
