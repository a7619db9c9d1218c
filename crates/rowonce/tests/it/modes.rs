//! What each mode shows, and when.

use rowonce::writer::Committed;
use rowonce::{Error, MemoryCheckpoints};

use crate::*;

#[tokio::test]
async fn an_acknowledged_row_is_visible_without_finishing() {
    let setup = Setup::with_ids().await;
    let loose = setup.writer().at_least_once().await.unwrap();
    loose.write_acked(&id(0)).await.unwrap().await.unwrap();
    let ordered = setup.writer().ordered().await.unwrap();
    ordered.write_acked(&id(1)).await.unwrap().await.unwrap();
    assert_eq!(setup.rows().await, ids(0..2));
}

#[tokio::test]
async fn exactly_once_shows_rows_at_checkpoints_and_a_successor_drops_the_tail() {
    let (setup, checkpoints) = (Setup::with_ids().await, MemoryCheckpoints::new());
    let mut first = setup.writer().exactly_once(checkpoints.clone()).await.unwrap();
    first.write_acked(&id(0)).await.unwrap().await.unwrap();
    assert_eq!(setup.rows().await, ids(0..0));
    first.checkpoint("1").await.unwrap();
    first.write_acked(&id(1)).await.unwrap().await.unwrap();
    assert_eq!(setup.rows().await, ids(0..1));

    let second = setup.writer().exactly_once(checkpoints).await.unwrap();
    assert_eq!(second.position(), Some(&b"1"[..]));
    assert!(second.epoch() > first.epoch());
    assert!(matches!(first.checkpoint("2").await, Err(Error::Superseded)));
    second.write(&id(1)).await.unwrap();
    second.finish("2").await.unwrap();
    assert_eq!(setup.rows().await, ids(0..2));
}

#[tokio::test]
async fn an_atomic_write_resumes_and_commits_once() {
    let (setup, checkpoints) = (Setup::with_ids().await, MemoryCheckpoints::new());
    let open = || setup.writer().atomic(checkpoints.clone());
    let mut first = open().await.unwrap();
    first.write(&id(0)).await.unwrap();
    first.checkpoint("1").await.unwrap();
    first.write_acked(&id(1)).await.unwrap().await.unwrap();
    drop(first);
    assert_eq!(setup.rows().await, ids(0..0));

    let second = open().await.unwrap();
    second.write(&id(1)).await.unwrap();
    setup.fail(Call::Commit, failure(Code::PermissionDenied));
    assert_eq!(second.finish("2").await.unwrap_err().code(), Some(Code::PermissionDenied));

    assert_eq!(open().await.unwrap().committed(), Some(Committed::OnOpening));
    let late = open().await.unwrap();
    assert_eq!(late.committed(), Some(Committed::Earlier));
    assert!(matches!(late.write_acked(&id(2)).await.unwrap().await, Err(Error::AlreadyCommitted)));
    assert_eq!(setup.rows().await, ids(0..2));
}

#[tokio::test]
async fn a_dropped_writer_that_saves_nothing_still_delivers() {
    let setup = Setup::with_ids().await;
    setup.writer().ordered().await.unwrap().write(&id(0)).await.unwrap();
    until(async || setup.rows().await == ids(0..1)).await;
}

#[tokio::test]
async fn settings_that_do_not_suit_the_mode_are_refused() {
    let setup = Setup::with_ids().await;
    for (error, part) in [
        (setup.writer().streams(2).ordered().await.unwrap_err(), "one stream"),
        (setup.writer().multiplexed().ordered().await.unwrap_err(), "multiplexed"),
        (setup.writer().upsert().await.unwrap_err(), "primary key"),
        (setup.client.writer::<Value>("d.none").ordered().await.unwrap_err(), "Not found"),
    ] {
        assert!(error.to_string().contains(part), "{error}");
    }
}

#[test]
fn the_blocking_writer_needs_no_runtime() {
    let folder = tempfile::tempdir().unwrap();
    let client = rowonce::blocking::Client::local(&folder).unwrap();
    client.wait(client.create_table(TABLE, &"id:INT64".parse().unwrap())).unwrap();
    let open = || {
        let checkpoints = rowonce::FileCheckpoints::new(folder.path().join("state"));
        client.writer(TABLE, |writer| writer.exactly_once(checkpoints)).unwrap()
    };
    let writer = open();
    std::thread::scope(|scope| {
        for thread in 0..4 {
            let writer = writer.clone();
            scope
                .spawn(move || (0..100).for_each(|n| writer.write(&id(thread * 100 + n)).unwrap()));
        }
    });
    assert_eq!(writer.finish("end").unwrap().acknowledged, 400);
    assert_eq!(open().position(), Some(&b"end"[..]));
    assert_eq!(client.wait(client.table(TABLE)).unwrap().rows, Some(400));
}

#[tokio::test]
async fn a_checkpoint_is_refused_for_another_table_or_one_created_anew() {
    let (setup, state) = (Setup::with_ids().await, MemoryCheckpoints::new());
    let schema = "id:INT64".parse().unwrap();
    let open = |table| {
        setup
            .client
            .writer::<Value>(table)
            .create_with(&schema)
            .name("sync")
            .exactly_once(state.clone())
    };
    open(TABLE).await.unwrap().finish("100").await.unwrap();
    assert!(open("d.other").await.unwrap_err().to_string().contains("another name"));
    assert_eq!(open(TABLE).await.unwrap().position(), Some(&b"100"[..]));
    setup.client.delete_table(TABLE).await.unwrap();
    assert!(matches!(open(TABLE).await, Err(Error::Checkpoint(_))));
}

#[tokio::test(flavor = "multi_thread")]
async fn the_newer_writer_wins_against_one_that_keeps_saving() {
    let (setup, state) = (Setup::with_ids().await, MemoryCheckpoints::new());
    let mut current = setup.writer().exactly_once(state.clone()).await.unwrap();
    for _ in 0..30 {
        let busy = tokio::spawn(async move {
            for position in 0u64.. {
                if current.checkpoint(position.to_be_bytes()).await.is_err() {
                    return;
                }
            }
        });
        current = setup.writer().exactly_once(state.clone()).await.unwrap();
        busy.await.unwrap();
    }
}

#[test]
fn a_blocking_writer_may_take_anothers_dead_letters_and_flushes_when_dropped() {
    let folder = tempfile::tempdir().unwrap();
    let client = rowonce::blocking::Client::local(&folder).unwrap();
    let (schema, hour) = ("id:INT64".parse().unwrap(), std::time::Duration::from_secs(3600));
    let letters =
        client.writer("d.bad", |it| it.create_with(&schema).linger(hour).ordered()).unwrap();
    let keep = letters.clone();
    let set_aside = move |bad: BadRow| keep.write(&id(bad.number));
    let writer = client.writer(TABLE, |it| {
        it.create_with(&schema).try_on_bad_row(set_aside).linger(hour).ordered()
    });
    let writer = writer.unwrap();
    [json!({"id": "x"}), id(1)].iter().for_each(|row| writer.write(row).unwrap());
    drop(writer);
    letters.finish().unwrap();
    let rows = |table| client.wait(client.table(table)).unwrap().rows;
    assert_eq!([rows(TABLE), rows("d.bad")], [Some(1); 2]);
}
