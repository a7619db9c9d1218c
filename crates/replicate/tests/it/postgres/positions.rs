//! The slot: gaps, idleness, slowness and restarts.

use std::sync::Arc;

use rowonce_replicate::source::{ErrorKind, Event, Position, Source, Start};
use rowonce_replicate::{Failure, Mode, Phase};
use serde_json::json;

use super::{Database, Server, feed, log};
use crate::support::until;

const TABLE: &str = "CREATE TABLE t (id int PRIMARY KEY)";
const SLOT: &str = "FROM pg_replication_slots WHERE slot_name = '@'";

async fn wait_for_release(database: &Database<'_>) {
    until(async || database.sql(&format!("SELECT active {SLOT}")) == "f").await;
}

#[tokio::test]
async fn a_gap_stops_the_stream_until_it_is_recovered() {
    let database = Database::new(TABLE);
    let rig = database.synced(Mode::Merge).await;
    let recreate = "SELECT pg_create_logical_replication_slot('@', 'pgoutput')";
    let gaps = [
        ("SELECT pg_drop_replication_slot('@')", recreate, "SLOT_AHEAD"),
        ("SELECT pg_drop_replication_slot('@')", "", "SLOT_MISSING"),
        ("DROP PUBLICATION @", "", "PUBLICATION_MISSING"),
        ("DROP PUBLICATION @", "CREATE PUBLICATION @ FOR TABLE t", "PUBLICATION_MISSING"),
    ];
    for (id, (before, after, reason)) in gaps.into_iter().enumerate() {
        wait_for_release(&database).await;
        database.sql(&format!("{before}; INSERT INTO t VALUES ({id}); {after}"));
        let Err(Failure::PositionLost(problem)) = rig.try_sync().await else { panic!("{reason}") };
        assert_eq!(problem.reason, reason, "{}", problem.message);
        let start = if id < 3 { Start::NextAvailable } else { Start::MostRecent };
        rig.replicator().position(&start).await.unwrap();
        rig.sync().await;
        assert_eq!(rig.rows("public_t").await[id], json!({"id": id}));
    }
}

#[tokio::test]
async fn a_slot_whose_log_was_removed_is_a_gap() {
    let server = Server::builder().setting("max_slot_wal_keep_size", "0").start();
    let database = Database::on(&server, TABLE);
    let source = database.source(Mode::Merge);
    let from = source.start(&Start::First, None).await.unwrap();
    database.sql("INSERT INTO t VALUES (1); SELECT pg_switch_wal(); CHECKPOINT; CHECKPOINT");
    let error = log(&source, &from).await.unwrap_err();
    assert_eq!((error.kind, error.reason), (ErrorKind::PositionLost, "SLOT_LOST"));
    let next = source.start(&Start::NextAvailable, Some(&from)).await.unwrap();
    database.sql("INSERT INTO t VALUES (2)");
    assert_eq!(log(&source, &next).await.unwrap(), ["t +2"]);
}

#[tokio::test]
async fn a_position_in_another_servers_log_is_a_gap() {
    let database = Database::new(TABLE);
    let source = database.source(Mode::Merge);
    let from = source.start(&Start::First, None).await.unwrap();
    assert_eq!(source.start(&Start::NextAvailable, Some(&from)).await.unwrap(), from);
    let with_token = |token| Position { token, order: from.order };
    for (position, reason) in [
        (with_token("1:42:1".into()), "SERVER_CHANGED"),
        (with_token(format!("{}2", from.token)), "TIMELINE_DIVERGED"),
        (Position { order: u64::MAX, ..from.clone() }, "TIMELINE_DIVERGED"),
        (with_token("2:newer".into()), "POSITION_UNREADABLE"),
    ] {
        assert_eq!(log(&source, &position).await.unwrap_err().reason, reason);
    }
}

#[tokio::test]
async fn a_promotion_keeps_positions_before_it_and_loses_those_after() {
    let server = Server::start();
    let database = Database::on(&server, TABLE);
    let source = database.source(Mode::Merge);
    let from = source.start(&Start::First, None).await.unwrap();
    database.sql("INSERT INTO t VALUES (1)");
    let folder = database.sql("SHOW data_directory");
    server.stop();
    std::fs::write(format!("{folder}/standby.signal"), "").unwrap();
    server.start_again();
    database.sql("SELECT pg_promote(); INSERT INTO t VALUES (2)");
    assert_eq!(log(&source, &from).await.unwrap(), ["t +1", "t +2"]);
    let beyond = Position { order: source.current_order().await.unwrap(), ..from };
    assert_eq!(log(&source, &beyond).await.unwrap_err().reason, "TIMELINE_DIVERGED");
}

#[tokio::test]
async fn an_idle_database_on_a_busy_server_holds_no_log() {
    let database = Database::new(TABLE);
    let rig = database.synced(Mode::Merge).await;
    rig.while_running(async |_| {
        let busy = Database::new("CREATE TABLE u AS SELECT generate_series(1, 10000)");
        let lsn = busy.sql("SELECT pg_current_wal_lsn()");
        let is_past = format!("SELECT confirmed_flush_lsn >= '{lsn}' {SLOT}");
        until(async || database.sql(&is_past) == "t").await;
    })
    .await;
}

#[tokio::test]
async fn a_full_feed_keeps_its_connection_and_confirms_nothing() {
    let database =
        Database::new(&format!("{TABLE}; ALTER DATABASE @ SET wal_sender_timeout = '4s'"));
    let source = database.source(Mode::Merge);
    let from = source.start(&Start::First, None).await.unwrap();
    let confirmed = format!("SELECT confirmed_flush_lsn {SLOT}");
    let before = database.sql(&confirmed);
    database.sql("INSERT INTO t SELECT generate_series(1, 50000)");
    let (feed, mut events, _durable) = feed(&from);
    let following = tokio::spawn(async move { source.follow(&from, feed).await });
    let has_outlived = format!(
        "SELECT now() - backend_start > '6s' FROM pg_stat_replication \
         WHERE pid = (SELECT active_pid {SLOT})"
    );
    until(async || following.is_finished() || database.sql(&has_outlived) == "t").await;
    let mut changes = 0;
    while changes < 50_000 {
        let batch = events.recv().await.unwrap();
        changes += batch.events.iter().filter(|event| matches!(event, Event::Change(..))).count();
    }
    drop(events);
    following.await.unwrap().unwrap();
    assert_eq!(database.sql(&confirmed), before);
}

#[tokio::test]
async fn a_slot_is_taken_back_from_our_own_stalled_connection() {
    let database = Database::new(TABLE);
    let source = database.source(Mode::Merge);
    let from = source.start(&Start::First, None).await.unwrap();
    let (feed, mut events, _durable) = feed(&from);
    let mut stalled = source.follow(&from, feed);
    tokio::select! {
        ended = &mut stalled => panic!("{ended:?}"),
        _ = events.recv() => {}
    }
    database.sql("INSERT INTO t VALUES (1)");
    assert_eq!(log(&source, &from).await.unwrap(), ["t +1"]);
}

#[tokio::test]
async fn the_stream_outlives_a_restart_and_a_crash() {
    let server = Arc::new(Server::start());
    let database = Database::on(&server, TABLE);
    let rig = database.synced(Mode::AppendOnly).await;
    rig.while_running(async |replicator| {
        for (id, end) in [(1, Server::crash as fn(&Server)), (2, Server::stop)] {
            // A clean shutdown waits for the stream to confirm the whole log.
            let ending = server.clone();
            tokio::task::spawn_blocking(move || end(&ending)).await.unwrap();
            let mut status = replicator.status();
            status.wait_for(|it| matches!(it.phase, Phase::Retrying(_))).await.map(drop).unwrap();
            server.start_again();
            database.sql(&format!("INSERT INTO t VALUES ({id})"));
            until(async || rig.rows("public_t").await.len() >= id).await;
        }
    })
    .await;
    rig.sync().await;
    assert_eq!(rig.rows("public_t").await, [json!({"id": 1}), json!({"id": 2})]);
}

#[tokio::test]
async fn release_removes_the_slot_and_the_publications() {
    let database = Database::new(TABLE);
    let rig = database.synced(Mode::Merge).await;
    assert_eq!(rig.source.release().await.unwrap().len(), 3);
    assert_eq!(database.sql(&format!("SELECT 1 {SLOT} UNION SELECT 1 FROM pg_publication")), "");
    assert!(rig.source.release().await.unwrap().is_empty());
}
