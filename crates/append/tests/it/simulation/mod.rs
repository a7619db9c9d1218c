//! Joins the writer's core to the stream's through a faulty link, and checks each mode's promise.
//!
//! A seed decides everything: the mode, the rows, the limits, every delay and every fault. Faults
//! stop after a while, and then some writer must finish, unless a stream has expired and left the
//! outcome unknown.
//!
//! | Variable | Meaning |
//! |---|---|
//! | `ROWONCE_SIM_SCHEDULES` | How many schedules each test runs at least |
//! | `ROWONCE_SIM_FIRST_SEED` | The seed to count up from; 0 by default |
//! | `ROWONCE_SIM_SEED` | Run only this seed, and print its trace |
//!
//! With `--nocapture`, each test prints how many of its runs met each fault.

mod agenda;
mod coverage;
mod destination;
mod driver;
mod faults;
mod link;
mod promises;
mod runner;
mod scenario;
mod world;

use faults::{CRASHES, Disaster};
use runner::Runner;
use scenario::pick;
use world::{Faults, Schedule, World};

#[test]
fn promises_hold_under_random_faults() {
    let run = |runner: &mut Runner, seed| {
        runner.run(&Schedule { seed, faults: Faults::Random });
    };
    Runner::explore(run, coverage::everything);
}

#[test]
fn promises_hold_when_either_side_crashes_at_any_step() {
    let crash_everywhere = |runner: &mut Runner, seed| {
        for step in 0..runner.run(&planned(seed, 12, &[])) {
            for crash in CRASHES {
                runner.run(&planned(seed, 12, &[(step, crash)]));
            }
        }
    };
    Runner::explore(crash_everywhere, coverage::crash_during_every_first_call);
}

/// Every pair of steps is tried. The seed picks the kinds of crash, since all would take too long.
#[test]
fn promises_hold_when_recovery_crashes_at_any_step() {
    let crash_twice = |runner: &mut Runner, seed| {
        let mut rng = fastrand::Rng::with_seed(seed);
        for first_step in 0..runner.run(&planned(seed, 5, &[])) {
            let first = (first_step, pick(&mut rng, CRASHES));
            for step in first_step + 1..runner.run(&planned(seed, 5, &[first])) {
                runner.run(&planned(seed, 5, &[first, (step, pick(&mut rng, CRASHES))]));
            }
        }
    };
    Runner::explore(crash_twice, coverage::crash_during_every_call);
}

#[test]
fn seed_replays_the_same_run() {
    let trace = |seed| {
        let mut world = World::new(&Schedule { seed, faults: Faults::Random });
        world.around.agenda.trace = Some(String::new());
        world.run();
        world.around.agenda.trace
    };
    for seed in 0..50 {
        assert_eq!(trace(seed), trace(seed));
        assert_ne!(trace(seed), trace(seed + 5));
    }
}

fn planned(seed: u64, rows: usize, disasters: &[(u32, Disaster)]) -> Schedule {
    Schedule { seed, faults: Faults::Planned { rows, disasters: disasters.to_vec() } }
}
