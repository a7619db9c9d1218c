//! The stored form of a writer's state, which must outlive upgrades.

use bytes::Bytes;
use rowonce_append::writer::{Call, Committed, Config, Error, Mode, Reply};

use crate::script::{Script, stream, table};

const FLUSH_INTENDED: &[u8] = br#"rowonce-checkpoint 1
{"mode":"exactly_once","epoch":1800000000,"owner":7,"commit":"not_begun","checkpoints":[{"position":"AP9sc24=","streams":[{"name":"projects/p/datasets/d/tables/t/streams/s","rows":5,"flushed":2}]}]}
"#;

const COMMIT_INTENDED: &[u8] = br#"rowonce-checkpoint 1
{"mode":"atomic","epoch":1,"owner":7,"commit":"intended","checkpoints":[{"position":"","streams":[{"name":"projects/p/datasets/d/tables/t/streams/s","rows":5,"flushed":0}]}]}
"#;

const COMMIT_DONE: &[u8] = br#"rowonce-checkpoint 1
{"mode":"atomic","epoch":1,"owner":7,"commit":"done","checkpoints":[{"position":"","streams":[]}]}
"#;

fn start(mode: Mode, saved: &[u8]) -> Result<Script, Error> {
    Script::start(mode, 1, Config::default(), Some(Bytes::copy_from_slice(saved)))
}

fn complaint(mode: Mode, saved: &[u8]) -> String {
    match start(mode, saved).err() {
        Some(Error::BadCheckpoint(complaint)) => complaint,
        other => panic!("expected a bad checkpoint, got {other:?}"),
    }
}

#[test]
fn flush_saved_in_format_1_stays_readable() {
    let mut script = start(Mode::ExactlyOnce, FLUSH_INTENDED).unwrap();
    script.save();
    script.answer(Call::Flush(stream("s"), 4), Ok(Reply::Flushed));
    script.save();
    script.answer(Call::Finalize(stream("s")), Ok(Reply::Finalized(5)));
    let opened = script.opened();
    assert_eq!(opened.position.unwrap(), b"\x00\xfflsn"[..]);
    assert_eq!(opened.epoch, 1_800_000_001);
}

#[test]
fn commit_saved_in_format_1_stays_readable() {
    let mut script = start(Mode::Atomic, COMMIT_INTENDED).unwrap();
    script.save();
    assert_eq!(script.call(), Call::Commit(table(), vec![stream("s")]));
    let opened = start(Mode::Atomic, COMMIT_DONE).unwrap().opened();
    assert_eq!(opened.committed, Some(Committed::Earlier));
}

#[test]
fn newer_format_is_refused() {
    let complaint = complaint(Mode::ExactlyOnce, b"rowonce-checkpoint 2\nanything");
    assert_eq!(complaint, "has format 2, but this rowonce reads up to format 1; upgrade rowonce");
}

#[test]
fn state_of_another_mode_is_refused() {
    assert!(complaint(Mode::Atomic, FLUSH_INTENDED).contains("mode ExactlyOnce, not Atomic"));
}

#[test]
fn state_that_is_cut_short_is_refused() {
    for length in 0..FLUSH_INTENDED.trim_ascii_end().len() {
        assert!(complaint(Mode::ExactlyOnce, &FLUSH_INTENDED[..length]).contains("damaged"));
    }
}
