//! Which failures are retried, how soon and for how long.

use std::time::Duration;

use rowonce_group::member::{Call, Error};
use rowonce_wire::nosql::{self, ErrorCode, Request};

use crate::rig::{Rig, automatic, commit, manual, poll, positions};

#[test]
fn throttling_is_retried_ten_times_from_200_ms_doubling() {
    let (times, error) = attempts(failure(ErrorCode::READ_THROTTLED), 1_000_000);
    assert!(matches!(error, Error::TimedOut { attempts: 11, .. }), "{error}");
    for (index, pair) in times.windows(2).enumerate() {
        assert!((200 << index..=250 << index).contains(&(pair[1] - pair[0])), "{times:?}");
    }
}

#[test]
fn a_delay_that_the_service_asks_for_is_obeyed_within_the_timeout() {
    let mut error = failure(ErrorCode::WRITE_THROTTLED);
    error.retry_after_ms = Some(2000);
    assert_eq!(attempts(error, 5000).0, [0, 2000, 4000]);
}

#[test]
fn the_network_and_late_security_info_are_retried_until_the_timeout() {
    for code in [ErrorCode::NETWORK, ErrorCode::SECURITY_INFO_NOT_READY] {
        let (times, error) = attempts(failure(code), 5000);
        assert!(times.len() > 11 && times[times.len() - 1] < 5000, "{times:?}");
        assert!(matches!(error, Error::TimedOut { last, .. } if last.code == code));
    }
}

#[test]
fn other_failures_are_not_retried() {
    for code in [-2, 1, 2, 4, 11, 12, 21, 53, 100, 125, 126].map(ErrorCode) {
        assert_eq!(attempts(failure(code), 5000), (vec![0], Error::Refused(failure(code))));
    }
}

#[test]
fn silence_ends_a_call_at_its_deadline_and_the_next_call_goes_on() {
    let mut rig = Rig::new(1);
    let member = &mut rig.join(automatic());
    let call = Call::Poll { limit: 1, wait: Duration::from_secs(1) };
    let error = rig.call_through(member, call, |rig, request| rig.serve(request).err().map(Err));
    assert!(matches!(error, Err(Error::TimedOut { attempts: 1, .. })));
    assert_eq!((rig.now_ms, rig.poll(member, 1)), (6000, vec![0]));
}

#[test]
fn every_call_survives_a_lost_reply_and_a_restart() {
    let mut rig = Rig::new(3);
    let member = &mut rig.join(manual());
    let mut polled = Vec::new();
    for call in [poll(1), commit(), poll(1), Call::Reset, poll(9), Call::Close] {
        let mut is_first = true;
        let link = |rig: &mut Rig, request: &Request| {
            let reply = rig.serve(request);
            rig.service.restart(rig.now_ms);
            Some(if std::mem::take(&mut is_first) {
                Err(failure(ErrorCode::NETWORK))
            } else {
                reply
            })
        };
        polled.extend(rig.call_through(member, call, link).unwrap().iter().flat_map(positions));
    }
    assert_eq!((polled, rig.group().members()), (vec![0, 1, 1, 2], &[][..]));
}

fn failure(code: ErrorCode) -> nosql::Error {
    nosql::Error::new(code, "no")
}

/// When a commit is sent to a service that always fails, and how it ends.
fn attempts(error: nosql::Error, timeout_ms: u64) -> (Vec<u64>, Error) {
    let (mut rig, mut times) = (Rig::new(0), Vec::new());
    let member = &mut rig.join(manual());
    let call = Call::Commit { timeout: Some(Duration::from_millis(timeout_ms)) };
    let outcome = rig.call_through(member, call, |rig, _| {
        times.push(rig.now_ms);
        Some(Err(error.clone()))
    });
    (times, outcome.unwrap_err())
}
