//! Rows that the destination refuses.

use rowonce_append::stream::StreamError::{Finalized, OffsetAhead};
use rowonce_append::writer::{Call, Error, Event, Mode, Reply};
use rowonce_wire::Code;

use crate::script::{Script, acknowledged, bad_rows, letters, refused, send, stored, stream};

fn skipping(mode: Mode, requests: &[&str]) -> Script {
    let mut script = Script::open(mode, |config| config.skip_bad_rows = true);
    script.write_to_new("s", requests);
    script
}

/// The request "xb" is refused, while an earlier send of it may still be under way.
fn refused_after_a_cut(mode: Mode) -> Script {
    let mut script = skipping(mode, &["a", "xb"]);
    script.respond(stored(0));
    script.cut(Code::Unavailable);
    script.actions();
    script.respond(bad_rows(&[0]));
    script
}

#[test]
fn bad_row_stops_a_writer_that_does_not_skip() {
    let mut script = Script::open(Mode::Ordered, |_| {});
    script.write_to_new("s", &["axb"]);
    script.respond(bad_rows(&[1]));
    assert_eq!(script.outcome(), Event::Failed(Error::BadRows(bad_rows(&[1]).row_errors)));
}

#[test]
fn skipped_rows_are_reported_in_order_and_the_rest_renumbered() {
    let mut script = skipping(Mode::Ordered, &["axbx", "c"]);
    script.respond(bad_rows(&[3, 1, 3]));
    assert_eq!(script.actions(), []);
    script.respond(refused(OffsetAhead { offset: 4, next: 0 }));
    assert_eq!(script.events(), [Event::Rejected(letters("axbx"), bad_rows(&[1, 3]).row_errors)]);
    assert_eq!(script.actions(), [send(0, "ab"), send(2, "c")]);
    assert_eq!(script.writer.queued_bytes(0), 3);
}

#[test]
fn request_with_only_bad_rows_is_acknowledged_empty() {
    let mut script = skipping(Mode::Ordered, &["x"]);
    script.respond(bad_rows(&[0]));
    assert_eq!(script.outcome(), acknowledged(""));
}

#[test]
fn error_for_a_row_outside_the_request_stops_the_writer() {
    for index in [-1, 2] {
        let mut script = skipping(Mode::Ordered, &["ab"]);
        script.respond(bad_rows(&[index]));
        assert!(matches!(script.outcome(), Event::Failed(Error::Protocol(_))));
    }
}

#[test]
fn offsets_in_doubt_are_settled_by_finalize_and_never_renumbered() {
    for mode in [Mode::Ordered, Mode::Atomic] {
        let mut script = refused_after_a_cut(mode);
        script.answer(Call::Finalize(stream("s")), Ok(Reply::Finalized(1)));
        assert_eq!(script.create("next"), [send(0, "xb")]);
    }
}

#[test]
fn late_request_that_finalize_counts_is_not_sent_again() {
    let mut script = refused_after_a_cut(Mode::Ordered);
    script.answer(Call::Finalize(stream("s")), Ok(Reply::Finalized(3)));
    assert_eq!(script.outcome(), acknowledged("xb"));
}

#[test]
fn buffered_stream_in_doubt_is_left_and_flushed_only_as_far_as_acknowledged() {
    let mut script = refused_after_a_cut(Mode::ExactlyOnce);
    assert_eq!(script.create("next"), [send(0, "xb")]);
    script.respond(stored(0));
    script.writer.handle_checkpoint("3".into());
    script.save();
    script.answer(Call::Flush(stream("s"), 0), Ok(Reply::Flushed));
    script.answer(Call::Flush(stream("next"), 1), Ok(Reply::Flushed));
    assert_eq!(script.outcome(), Event::Checkpointed);
}

#[test]
fn stream_left_empty_by_skipping_is_not_committed() {
    let mut script = skipping(Mode::Atomic, &["x"]);
    script.respond(bad_rows(&[0]));
    script.writer.handle_finish("1".into());
    script.answer(Call::Finalize(stream("s")), Ok(Reply::Finalized(0)));
    script.save();
    script.save();
    assert_eq!(script.outcome(), Event::Finished);
}

#[test]
fn bad_row_goes_alone_if_the_requests_behind_it_end_the_connection() {
    let mut script = skipping(Mode::ExactlyOnce, &["xa", "b", "c"]);
    script.respond(bad_rows(&[0]));
    script.cut(Code::OutOfRange);
    assert_eq!(script.create("next"), [send(0, "xa")]);
    script.respond(bad_rows(&[0]));
    assert_eq!(script.actions(), [send(0, "a")]);
    script.respond(stored(0));
    assert_eq!(script.actions(), [send(1, "b"), send(2, "c")]);
}

#[test]
fn offsets_stay_in_doubt_if_a_repeated_finalize_tells_no_count() {
    for (mode, error) in [
        (Mode::Ordered, Error::OutcomeUnknown(stream("s"))),
        (Mode::Atomic, Error::StreamLost(stream("s"))),
    ] {
        let mut script = refused_after_a_cut(mode);
        script.answer(Call::Finalize(stream("s")), Err(Finalized.to_status(&stream("s"))));
        assert_eq!(script.outcome(), Event::Failed(error));
    }
}
