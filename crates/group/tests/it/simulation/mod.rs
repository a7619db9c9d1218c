//! Joins members to the coordinator through a network that loses, repeats and reorders, crashes
//! either side, and checks each invariant after every request.
//!
//! `ROWONCE_GROUP_SEEDS` sets the number of schedules, and `ROWONCE_SIM_SEED` replays one.

mod client;
mod membership;
mod model;
mod positions;
mod world;

use std::collections::BTreeMap;
use std::env;
use std::sync::LazyLock;

/// Declares each invariant with its test, and the situations that the schedules must reach for the
/// test to mean anything.
macro_rules! invariants {
    ($($rule:ident: $test:ident $situations:expr,)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
        enum Rule { $($rule),* }

        $(#[test] fn $test() { holds(Rule::$rule, &$situations); })*
    };
}

invariants! {
    OneOwner: invariant_01_a_partition_moves_only_when_its_owner_is_done_with_it
        ["handover after a commit", "handover by a reset"],
    Incremental: invariant_02_assignment_is_balanced_minimal_and_converges
        ["rebalance", "read during a handover"],
    BoundedHandover: invariant_03_a_handover_ends_at_its_deadline
        ["handover at the deadline"],
    Fence: invariant_04_commits_are_fenced_by_partition
        ["commit after a rebalance", "commit of a lost partition", "poll of a regained partition"],
    StaleCursor: invariant_05_stale_and_foreign_cursors_move_nothing
        ["foreign cursor", "cursor from before a reset", "cursor from before a table's stay"],
    Commits: invariant_06_commits_only_rise_and_are_saved_first
        ["commit"],
    NoLoss: invariant_07_every_event_arrives_and_only_uncommitted_ones_repeat
        ["redelivery", "abandoned call", "member crash", "restart", "bundle that came early"],
    KeyOrder: invariant_08_a_keys_order_holds_across_handovers
        ["event after an uncommitted one", "redelivery"],
    Retries: invariant_09_retries_are_harmless
        ["repeated force reset", "repeated static join", "repeated commit", "repeated close",
         "repeated update"],
    Eviction: invariant_10_a_silent_member_is_evicted_and_never_early
        ["eviction", "fresh interval after a restart"],
    Static: invariant_11_a_static_member_regains_its_partitions
        ["static restart", "call of a replaced instance"],
    Retention: invariant_12_falling_behind_is_an_error_and_latest_is_fixed_at_the_join
        ["fell behind", "start at the latest"],
    Bounds: invariant_13_uncommitted_events_and_replies_are_bounded_and_nothing_starves
        ["too many uncommitted", "oversized event", "turn of another table"],
    Isolation: invariant_14_equal_inputs_give_equal_state_whatever_other_groups_do
        ["replay"],
}

/// What the schedules have shown.
#[derive(Default)]
struct Findings {
    seed: u64,
    now_ms: u64,
    /// The first breach of each invariant.
    breaches: BTreeMap<Rule, String>,
    reached: BTreeMap<&'static str, u64>,
}

impl Findings {
    fn check(&mut self, rule: Rule, holds: bool, what: impl FnOnce() -> String) {
        if !holds {
            let breach =
                || format!("ROWONCE_SIM_SEED={}, at {} ms: {}", self.seed, self.now_ms, what());
            self.breaches.entry(rule).or_insert_with(breach);
        }
    }

    fn note(&mut self, situation: &'static str, is_reached: bool) {
        *self.reached.entry(situation).or_default() += u64::from(is_reached);
    }
}

/// Each schedule runs once, for all the tests.
static FINDINGS: LazyLock<Findings> = LazyLock::new(|| {
    let all = 0..setting("ROWONCE_GROUP_SEEDS").unwrap_or(150);
    let mut findings = Findings::default();
    for seed in setting("ROWONCE_SIM_SEED").map_or(all, |seed| seed..seed + 1) {
        findings.seed = seed;
        world::run(seed, &mut findings);
    }
    findings
});

fn holds(rule: Rule, situations: &[&str]) {
    if let Some(breach) = FINDINGS.breaches.get(&rule) {
        panic!("{breach}");
    }
    for situation in situations {
        let times = FINDINGS.reached.get(situation).copied().unwrap_or(0);
        println!("{situation}: {times}");
        assert!(times > 0 || setting("ROWONCE_SIM_SEED").is_some(), "never reached: {situation}");
    }
}

fn setting(name: &str) -> Option<u64> {
    env::var(name).ok().map(|text| text.parse().expect("a number"))
}
