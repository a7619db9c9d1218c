//! What a writer sends again after a failure, and when it stops trying.

use std::time::Duration;

use rowonce_append::stream::StreamError::{Finalized, OffsetAhead, OffsetTaken};
use rowonce_append::writer::{Action, Config, Error, Event, Mode};
use rowonce_wire::Code;

use crate::script::{Script, acknowledged, connect, failed, refused, send, status, stored, stream};

fn sending(requests: &[&str]) -> Script {
    let mut script = Script::open(Mode::Ordered, |_| {});
    script.write_to_new("s", requests);
    script
}

#[test]
fn reconnect_repeats_each_unanswered_request_exactly() {
    let mut script = sending(&["a", "bc", "d"]);
    script.respond(stored(0));
    script.cut(Code::Unavailable);
    assert_eq!(script.actions(), [connect("s"), send(1, "bc"), send(3, "d")]);
}

#[test]
fn taken_offset_acknowledges_a_resend() {
    let mut script = sending(&["ab"]);
    script.cut(Code::Unavailable);
    script.actions();
    script.respond(refused(OffsetTaken { offset: 0, next: 2 }));
    assert_eq!(script.outcome(), acknowledged("ab"));
}

#[test]
fn taken_offset_never_acknowledges_a_first_send() {
    let mut script = sending(&["ab"]);
    script.respond(refused(OffsetTaken { offset: 0, next: 2 }));
    assert!(matches!(script.outcome(), Event::Failed(Error::Refused(_))));
}

#[test]
fn refusal_is_retried_once_the_requests_behind_it_are_answered() {
    let mut script = sending(&["a", "b"]);
    script.respond(failed(status(Code::ResourceExhausted)));
    script.write(&["c"]);
    assert_eq!(script.actions(), []);
    script.respond(refused(OffsetAhead { offset: 1, next: 0 }));
    assert_eq!(script.actions(), []);
    assert!(script.wait() > Duration::ZERO);
    assert_eq!(script.actions(), [send(0, "a"), send(1, "b"), send(2, "c")]);
}

#[test]
fn stored_request_proves_those_before_it() {
    let mut script = sending(&["a", "b"]);
    script.respond(failed(status(Code::Internal)));
    script.respond(stored(1));
    assert_eq!(script.events(), [acknowledged("a"), acknowledged("b")]);
}

#[test]
fn without_offsets_a_stored_request_proves_nothing_of_others() {
    let mut script = Script::open(Mode::AtLeastOnce, |_| {});
    script.write(&["a", "b"]);
    script.actions();
    script.respond(failed(status(Code::Internal)));
    script.respond(stored(None));
    assert!(!script.events().contains(&acknowledged("a")));
    assert_eq!(script.actions(), [send(None, "a")]);
}

#[test]
fn idle_close_is_no_failure() {
    let mut script = sending(&["a"]);
    script.respond(stored(0));
    script.cut(Code::Aborted);
    assert_eq!(script.outcome(), acknowledged("a"));
    script.write(&["b"]);
    assert_eq!(script.actions(), [connect("s"), send(1, "b")]);
}

#[test]
fn silent_connection_is_replaced() {
    let mut script = sending(&["a"]);
    assert_eq!(script.wait(), Config::default().reply_timeout);
    assert_eq!(script.actions(), [Action::Disconnect { lane: 0 }, connect("s"), send(0, "a")]);
}

#[test]
fn writer_gives_up_after_retrying_without_progress() {
    let mut script = sending(&["a"]);
    let start = script.now;
    while script.writer.is_ready() {
        script.wait();
        script.actions();
    }
    assert!(matches!(script.outcome(), Event::Failed(Error::GaveUp { .. })));
    assert!(script.now - start >= Config::default().retry_for);
}

#[test]
fn lasting_refusal_is_not_retried() {
    let mut script = sending(&["a"]);
    script.cut(Code::PermissionDenied);
    assert_eq!(script.outcome(), Event::Failed(Error::Refused(status(Code::PermissionDenied))));
}

#[test]
fn missing_table_is_retried_only_within_its_grace() {
    let grace = Duration::from_secs(60);
    let mut script = Script::open(Mode::AtLeastOnce, |config| config.new_table_grace = grace);
    script.write(&["a"]);
    script.actions();
    script.cut(Code::NotFound);
    assert_eq!(script.actions(), [connect("_default"), send(None, "a")]);
    script.now += grace;
    script.cut(Code::NotFound);
    assert_eq!(script.outcome(), Event::Failed(Error::Refused(status(Code::NotFound))));
}

#[test]
fn stream_finalized_by_another_writer_means_a_takeover() {
    let mut script = Script::open(Mode::ExactlyOnce, |_| {});
    script.write_to_new("s", &["a"]);
    script.respond(refused(Finalized));
    assert_eq!(script.outcome(), Event::Failed(Error::Superseded));
}

#[test]
fn ordered_writer_replaces_an_expired_stream_if_nothing_is_in_doubt() {
    let mut script = sending(&["a", "b"]);
    script.respond(stored(0));
    script.respond(failed(status(Code::NotFound)));
    assert_eq!(script.create("next"), [send(0, "b")]);
}

#[test]
fn ordered_writer_stops_if_an_expired_stream_may_hold_unanswered_rows() {
    let mut script = sending(&["a"]);
    script.cut(Code::Unavailable);
    script.actions();
    script.cut(Code::NotFound);
    assert_eq!(script.outcome(), Event::Failed(Error::OutcomeUnknown(stream("s"))));
}

#[test]
fn refusal_outranks_the_end_of_the_connection_that_follows_it() {
    let mut script = sending(&["a", "b"]);
    script.respond(failed(status(Code::InvalidArgument)));
    script.cut(Code::OutOfRange);
    assert_eq!(script.outcome(), Event::Failed(Error::Refused(status(Code::InvalidArgument))));
}
