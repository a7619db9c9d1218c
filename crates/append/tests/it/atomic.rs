//! The commit of an atomic write, and recovery at each stage of it.

use rowonce_append::stream::StreamError;
use rowonce_append::writer::{Call, Committed, Config, Error, Event, Mode, Reply};
use rowonce_wire::Code;
use rowonce_wire::storage::StorageError;
use rowonce_wire::storage::storage_error::StorageErrorCode as Cause;

use crate::script::{Script, status, stored, stream, table};

const UNCOMMITTED: Reply = Reply::Found { committed: false };

/// Has one row in each of the streams "one" and "two", and a checkpoint after each.
fn checkpointed() -> Script {
    let mut script = Script::open(Mode::Atomic, |_| {});
    for id in ["one", "two"] {
        script.write_to_new(id, &["a"]);
        script.respond(stored(0));
        script.writer.handle_checkpoint(id.into());
        script.answer(Call::Finalize(stream(id)), Ok(Reply::Finalized(1)));
        script.save();
        assert_eq!(script.outcome(), Event::Checkpointed);
    }
    script
}

fn about_to_commit() -> Script {
    let mut script = checkpointed();
    script.writer.handle_finish("end".into());
    script.save();
    script
}

fn committed() -> Script {
    let mut script = about_to_commit();
    script.answer(commit(), Ok(Reply::Committed(Vec::new())));
    script.save();
    script
}

fn commit() -> Call {
    Call::Commit(table(), vec![stream("one"), stream("two")])
}

fn missing(ids: &[&str]) -> Reply {
    let code = Cause::StreamNotFound.into();
    let error = |id| StorageError { code, entity: stream(id).to_string(), ..Default::default() };
    Reply::Committed(ids.iter().copied().map(error).collect())
}

#[test]
fn finish_saves_its_intent_then_commits_all_streams_together() {
    assert_eq!(committed().outcome(), Event::Finished);
}

#[test]
fn write_without_rows_commits_nothing() {
    let mut script = Script::open(Mode::Atomic, |_| {});
    script.writer.handle_finish("end".into());
    script.save();
    script.save();
    assert_eq!(script.outcome(), Event::Finished);
}

#[test]
fn stream_with_other_rows_than_were_sent_is_never_saved() {
    let mut script = Script::open(Mode::Atomic, |_| {});
    script.write_to_new("s", &["a"]);
    script.respond(stored(0));
    script.writer.handle_finish("end".into());
    script.answer(Call::Finalize(stream("s")), Ok(Reply::Finalized(2)));
    assert!(matches!(script.outcome(), Event::Failed(Error::Protocol(_))));
}

#[test]
fn successor_completes_an_intended_commit_even_if_it_has_happened() {
    let repeat =
        ["one", "two"].map(|id| StreamError::AlreadyCommitted.to_storage_error(&stream(id)));
    for errors in [Vec::new(), repeat.to_vec()] {
        let mut script = about_to_commit().successor(Mode::Atomic);
        script.save();
        script.answer(commit(), Ok(Reply::Committed(errors)));
        script.save();
        assert_eq!(script.opened().committed, Some(Committed::OnOpening));
    }
}

#[test]
fn committed_write_takes_no_more_rows() {
    let mut script = committed().successor(Mode::Atomic);
    assert_eq!(script.opened().committed, Some(Committed::Earlier));
    script.write(&["a"]);
    assert_eq!(script.outcome(), Event::Failed(Error::AlreadyCommitted));
}

#[test]
fn committed_write_begins_anew_only_on_request() {
    let mut config = Config::default();
    config.again = true;
    let mut script = Script::start(Mode::Atomic, 1, config, committed().saved).unwrap();
    script.save();
    let opened = script.opened();
    assert_eq!((opened.position, opened.committed), (None, None));
}

#[test]
fn successor_goes_on_from_the_last_checkpoint_whose_streams_exist() {
    let mut script = checkpointed().successor(Mode::Atomic);
    script.save();
    script.answer(Call::Get(stream("one")), Ok(UNCOMMITTED));
    script.answer(Call::Get(stream("two")), Err(status(Code::NotFound)));
    script.save();
    assert_eq!(script.opened().position.unwrap(), "one");
}

#[test]
fn commit_that_can_no_longer_happen_is_withdrawn() {
    let mut script = about_to_commit();
    script.answer(commit(), Ok(missing(&["two"])));
    script.answer(Call::Get(stream("one")), Ok(UNCOMMITTED));
    script.answer(Call::Get(stream("two")), Err(status(Code::NotFound)));
    script.save();
    assert_eq!(script.outcome(), Event::Failed(Error::StreamLost(stream("two"))));
}

#[test]
fn one_committed_stream_speaks_for_those_that_expired() {
    let mut script = about_to_commit();
    script.answer(commit(), Ok(missing(&["one"])));
    script.answer(Call::Get(stream("one")), Err(status(Code::NotFound)));
    script.answer(Call::Get(stream("two")), Ok(Reply::Found { committed: true }));
    script.save();
    assert_eq!(script.outcome(), Event::Finished);
}

#[test]
fn commit_whose_streams_all_expired_has_an_unknown_outcome() {
    let mut script = about_to_commit().successor(Mode::Atomic);
    script.save();
    script.answer(commit(), Ok(missing(&["one", "two"])));
    script.answer(Call::Get(stream("one")), Err(status(Code::NotFound)));
    script.answer(Call::Get(stream("two")), Err(status(Code::NotFound)));
    assert_eq!(script.outcome(), Event::Failed(Error::OutcomeUnknown(stream("one"))));
}
