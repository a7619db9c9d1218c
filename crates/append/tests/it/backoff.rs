//! Which failures are retried, and after how long.

use std::time::{Duration, Instant};

use rowonce_append::Backoff;
use rowonce_wire::Code;

use crate::script::status;

const PATIENCE: Duration = Duration::from_secs(300);

fn delays(code: Code, seed: u64) -> Vec<Duration> {
    let (mut backoff, now) = (Backoff::new(PATIENCE, seed), Instant::now());
    (0..100).map(|_| backoff.handle_failure(&status(code), now).unwrap()).collect()
}

#[test]
fn first_retry_is_immediate_and_later_ones_double_up_to_five_seconds() {
    let delays = delays(Code::Unavailable, 1);
    assert_eq!(delays[0], Duration::ZERO);
    let mut ceiling = Duration::from_millis(50);
    for delay in &delays[1..] {
        assert!((ceiling / 2..=ceiling).contains(delay), "{delay:?} for a ceiling of {ceiling:?}");
        ceiling = (ceiling * 2).min(Duration::from_secs(5));
    }
}

#[test]
fn quota_errors_wait_from_the_first_and_up_to_a_minute() {
    let mut ceiling = Duration::from_secs(1);
    for delay in delays(Code::ResourceExhausted, 1) {
        assert!((ceiling / 2..=ceiling).contains(&delay), "{delay:?} for a ceiling of {ceiling:?}");
        ceiling = (ceiling * 2).min(Duration::from_secs(60));
    }
}

#[test]
fn seed_decides_the_jitter() {
    assert_eq!(delays(Code::Internal, 1), delays(Code::Internal, 1));
    assert_ne!(delays(Code::Internal, 1), delays(Code::Internal, 2));
}

#[test]
fn last_attempt_falls_at_the_end_of_patience() {
    let (mut backoff, start) = (Backoff::new(PATIENCE, 1), Instant::now());
    let mut now = start;
    while let Some(delay) = backoff.handle_failure(&status(Code::ResourceExhausted), now) {
        now += delay;
    }
    assert_eq!(now - start, PATIENCE);
    assert_eq!(backoff.failing_for(now), PATIENCE);
}

#[test]
fn success_restores_patience() {
    let (mut backoff, start) = (Backoff::new(PATIENCE, 1), Instant::now());
    backoff.handle_failure(&status(Code::Aborted), start);
    backoff.handle_success();
    let delay = backoff.handle_failure(&status(Code::Aborted), start + 2 * PATIENCE);
    assert_eq!(delay, Some(Duration::ZERO));
}

#[test]
fn no_patience_means_no_retry() {
    let mut backoff = Backoff::new(Duration::ZERO, 1);
    assert_eq!(backoff.handle_failure(&status(Code::Aborted), Instant::now()), None);
}

#[test]
fn only_failures_that_pass_by_themselves_are_transient() {
    use Code::*;
    let backoff = Backoff::new(PATIENCE, 1);
    for code in
        [Aborted, Cancelled, DeadlineExceeded, Internal, ResourceExhausted, Unavailable, Unknown]
    {
        assert!(backoff.is_transient(&status(code)), "{code:?}");
    }
    for code in [InvalidArgument, NotFound, AlreadyExists, PermissionDenied, Unimplemented] {
        assert!(!backoff.is_transient(&status(code)), "{code:?}");
    }
}

#[test]
fn expired_token_gets_one_more_attempt() {
    let (mut backoff, expired) = (Backoff::new(PATIENCE, 1), status(Code::Unauthenticated));
    assert!(backoff.is_transient(&expired));
    backoff.handle_failure(&expired, Instant::now());
    assert!(!backoff.is_transient(&expired));
}
