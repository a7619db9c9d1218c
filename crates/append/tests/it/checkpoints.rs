//! Checkpoints of the modes that make rows visible as they go, and recovery from them.

use rowonce_append::writer::{Call, Error, Event, Mode, Reply};
use rowonce_wire::Code;

use crate::script::{Script, UNIX_SECONDS, send, status, stored, stream};

/// Has saved the intent to flush three rows of stream "s".
fn about_to_flush() -> Script {
    let mut script = Script::open(Mode::ExactlyOnce, |_| {});
    script.write_to_new("s", &["abc"]);
    script.respond(stored(0));
    script.writer.handle_checkpoint("3".into());
    script.save();
    script
}

fn checkpointed() -> Script {
    let mut script = about_to_flush();
    script.answer(Call::Flush(stream("s"), 2), Ok(Reply::Flushed));
    assert_eq!(script.outcome(), Event::Checkpointed);
    script
}

#[test]
fn checkpoint_waits_for_acknowledgements_then_saves_then_flushes() {
    let mut script = Script::open(Mode::ExactlyOnce, |_| {});
    script.write_to_new("s", &["abc"]);
    script.writer.handle_checkpoint("3".into());
    assert_eq!(script.actions(), []);
    script.respond(stored(0));
    script.save();
    assert!(!script.writer.is_ready());
    script.answer(Call::Flush(stream("s"), 2), Ok(Reply::Flushed));
    assert_eq!(script.outcome(), Event::Checkpointed);
    assert!(script.writer.is_ready());
}

#[test]
fn checkpoint_without_new_rows_flushes_nothing() {
    let mut script = checkpointed();
    script.writer.handle_checkpoint("4".into());
    script.save();
    assert_eq!(script.outcome(), Event::Checkpointed);
}

#[test]
fn stream_outlives_a_checkpoint() {
    let mut script = checkpointed();
    script.write(&["d"]);
    assert_eq!(script.actions(), [send(3, "d")]);
}

#[test]
fn flush_with_a_lost_reply_is_repeated() {
    let mut script = about_to_flush();
    script.answer(Call::Flush(stream("s"), 2), Err(status(Code::DeadlineExceeded)));
    script.wait();
    script.answer(Call::Flush(stream("s"), 2), Err(status(Code::AlreadyExists)));
    assert_eq!(script.outcome(), Event::Checkpointed);
}

#[test]
fn successor_completes_the_flush_and_saves_that_before_it_finalizes() {
    let mut script = about_to_flush().successor(Mode::ExactlyOnce);
    script.save();
    script.answer(Call::Flush(stream("s"), 2), Ok(Reply::Flushed));
    script.save();
    script.answer(Call::Finalize(stream("s")), Ok(Reply::Finalized(9)));
    assert_eq!(script.opened().position.unwrap(), "3");
}

#[test]
fn expired_stream_leaves_a_saved_flush_in_doubt() {
    let mut script = about_to_flush().successor(Mode::ExactlyOnce);
    script.save();
    script.answer(Call::Flush(stream("s"), 2), Err(status(Code::NotFound)));
    assert_eq!(script.outcome(), Event::Failed(Error::OutcomeUnknown(stream("s"))));
}

#[test]
fn idle_writer_saves_its_flush_so_that_the_stream_may_expire() {
    let mut first = checkpointed();
    first.wait();
    first.save();
    let mut script = first.successor(Mode::ExactlyOnce);
    script.save();
    script.save();
    script.answer(Call::Finalize(stream("s")), Err(status(Code::NotFound)));
    assert_eq!(script.opened().position.unwrap(), "3");
}

#[test]
fn expired_stream_is_replaced_if_all_its_rows_were_flushed() {
    let mut script = checkpointed();
    script.write(&["d"]);
    script.actions();
    script.cut(Code::NotFound);
    assert_eq!(script.create("next"), [send(0, "d")]);
}

#[test]
fn expired_stream_with_unflushed_rows_stops_the_writer() {
    let mut script = checkpointed();
    script.write(&["d", "e"]);
    script.actions();
    script.respond(stored(3));
    script.cut(Code::NotFound);
    assert_eq!(script.outcome(), Event::Failed(Error::StreamLost(stream("s"))));
}

#[test]
fn superseded_writer_stops_before_it_flushes() {
    let mut script = Script::open(Mode::ExactlyOnce, |_| {});
    script.write_to_new("s", &["a"]);
    script.respond(stored(0));
    script.writer.handle_checkpoint("1".into());
    assert!(matches!(script.call(), Call::Save { .. }));
    script.writer.handle_reply(Ok(Reply::Saved { swapped: false }), script.now);
    assert_eq!(script.outcome(), Event::Failed(Error::Superseded));
}

#[test]
fn save_with_a_lost_reply_is_never_repeated() {
    let mut script = Script::open(Mode::Upsert, |_| {});
    script.writer.handle_checkpoint("1".into());
    assert!(matches!(script.call(), Call::Save { .. }));
    script.writer.handle_reply(Err(status(Code::DeadlineExceeded)), script.now);
    assert!(matches!(script.outcome(), Event::Failed(Error::Refused(_))));
}

#[test]
fn epoch_is_at_least_the_time_and_rises_with_each_writer() {
    let mut first = Script::start(Mode::Upsert, 1, Default::default(), None).unwrap();
    first.save();
    assert_eq!(first.opened().epoch, UNIX_SECONDS);
    let mut second = first.successor(Mode::Upsert);
    second.save();
    assert_eq!(second.opened().epoch, UNIX_SECONDS + 1);
}

#[test]
fn ordered_writer_saves_nothing_and_finalizes_at_the_end() {
    let mut script = Script::open(Mode::Ordered, |_| {});
    script.write_to_new("s", &["a"]);
    script.respond(stored(0));
    script.writer.handle_checkpoint("1".into());
    assert_eq!(script.outcome(), Event::Checkpointed);
    script.writer.handle_finish("1".into());
    script.answer(Call::Finalize(stream("s")), Ok(Reply::Finalized(1)));
    assert_eq!(script.outcome(), Event::Finished);
}

#[test]
#[should_panic(expected = "wrong side of a checkpoint")]
fn rows_are_not_taken_during_a_checkpoint() {
    about_to_flush().write(&["d"]);
}
