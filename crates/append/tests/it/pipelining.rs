//! Requests go out without waiting for replies, within the limits in flight.

use rowonce_append::stream::StreamKind;
use rowonce_append::writer::{Action, Call, Error, Event, Mode};
use rowonce_wire::storage::AppendRowsResponse;

use crate::script::{Script, acknowledged, connect, send, stored, table};

#[test]
fn offsets_count_the_rows_before_them() {
    let mut script = Script::open(Mode::Ordered, |_| {});
    let sends = script.write_to_new("s", &["ab", "c", "def"]);
    assert_eq!(sends, [send(0, "ab"), send(2, "c"), send(3, "def")]);
    assert_eq!(script.events(), []);
    script.respond(stored(0));
    assert_eq!(script.events(), [acknowledged("ab")]);
}

#[test]
fn default_stream_needs_no_creation_and_no_offsets() {
    for mode in [Mode::AtLeastOnce, Mode::Upsert] {
        let mut script = Script::open(mode, |_| {});
        script.write(&["a", "b"]);
        assert_eq!(script.actions(), [connect("_default"), send(None, "a"), send(None, "b")]);
    }
}

#[test]
fn stream_is_created_only_for_the_first_row() {
    for (mode, kind) in [
        (Mode::Ordered, StreamKind::Committed),
        (Mode::ExactlyOnce, StreamKind::Buffered),
        (Mode::Atomic, StreamKind::Pending),
    ] {
        let mut script = Script::open(mode, |_| {});
        script.write(&[""]);
        assert_eq!(script.outcome(), acknowledged(""));
        script.write(&["a"]);
        assert_eq!(script.call(), Call::Create(table(), kind));
    }
}

#[test]
fn requests_in_flight_stay_within_their_limit() {
    let mut script = Script::open(Mode::Ordered, |config| config.max_requests_in_flight = 2);
    assert_eq!(script.write_to_new("s", &["a", "b", "c"]), [send(0, "a"), send(1, "b")]);
    script.respond(stored(0));
    assert_eq!(script.actions(), [send(2, "c")]);
    assert!(!script.writer.has_room(0));
    script.respond(stored(1));
    assert!(script.writer.has_room(0));
}

#[test]
fn bytes_in_flight_stay_within_their_limit_but_a_larger_request_goes_alone() {
    let mut script = Script::open(Mode::Ordered, |config| config.max_bytes_in_flight = 3);
    let sends = script.write_to_new("s", &["ab", "c", "defg", "h"]);
    assert_eq!(sends, [send(0, "ab"), send(2, "c")]);
    assert_eq!(script.writer.queued_bytes(0), 8);
    script.respond(stored(0));
    assert_eq!(script.actions(), []);
    script.respond(stored(2));
    assert_eq!(script.actions(), [send(3, "defg")]);
    assert_eq!(script.writer.queued_bytes(0), 5);
}

#[test]
fn new_schema_gets_a_new_connection_once_the_old_one_owes_nothing() {
    let mut script = Script::open(Mode::Ordered, |_| {});
    assert_eq!(script.write_to_new("s", &["a", "B"]), [send(0, "a")]);
    script.respond(stored(0));
    assert_eq!(script.actions(), [Action::Disconnect { lane: 0 }, connect("s"), send(1, "B")]);
}

#[test]
fn response_that_fits_no_request_stops_the_writer() {
    for responses in [vec![stored(7)], vec![stored(0); 2], vec![AppendRowsResponse::default()]] {
        let mut script = Script::open(Mode::Ordered, |_| {});
        script.write_to_new("s", &["a"]);
        responses.into_iter().for_each(|response| script.respond(response));
        assert!(matches!(script.outcome(), Event::Failed(Error::Protocol(_))));
        assert_eq!(script.writer.poll_timeout(), None);
    }
}
