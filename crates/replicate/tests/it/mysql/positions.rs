//! Where a stream starts, and what becomes of its position.

use std::sync::Arc;

use rowonce_replicate::source::{Error, ErrorKind, Event, Position, Source, Start};
use rowonce_replicate::{Failure, Phase};
use rowonce_testbed::{Flavor, Mysql as Server};

use super::database::{Database, feed};
use crate::support::until;

on_both!(
    a_stream_starts_where_it_is_told_to,
    an_idle_stream_keeps_reporting_and_passes_rotations,
    a_purged_log_is_a_lost_position_until_it_is_recovered,
    statements_and_incidents_are_gaps_that_can_be_skipped,
    a_log_that_was_reset_is_never_taken_for_the_old_one,
    a_stream_outlives_restarts_of_the_server,
    only_gtids_survive_a_failover,
);

const TABLE: &str = "CREATE TABLE t (id int PRIMARY KEY)";

fn file_and_offset(database: &Database) -> (String, u64) {
    let status = database.sql(database.either("SHOW BINARY LOG STATUS", "SHOW MASTER STATUS"));
    let status: Vec<_> = status.split('|').collect();
    (status[0].to_owned(), status[1].parse().unwrap())
}

fn gtids(database: &Database) -> String {
    database.sql(database.either("SELECT @@gtid_executed", "SELECT @@gtid_binlog_pos"))
}

async fn lost(database: &Database, position: &Position) -> &'static str {
    let (feed, mut batches) = feed(position);
    let (source, drain) = (database.source(), async { while batches.recv().await.is_some() {} });
    let error = tokio::join!(source.follow(position, feed), drain).0.unwrap_err();
    assert_eq!(error.kind, ErrorKind::PositionLost, "{error}");
    error.reason
}

async fn next_available(database: &Database, saved: &Position) -> Position {
    database.source().start(&Start::NextAvailable, Some(saved)).await.unwrap()
}

/// A file stays for as long as a reader has it open, or MariaDB needs it for recovery.
async fn purge(database: &Database) {
    until(async || {
        database.sql("FLUSH BINARY LOGS");
        let purge = format!("PURGE BINARY LOGS TO '{}'", file_and_offset(database).0);
        _ = database.server.try_sql("", &format!("DO SLEEP(0.3); {purge}"));
        database.sql("SHOW BINARY LOGS").lines().count() == 1
    })
    .await;
}

async fn a_stream_starts_where_it_is_told_to(flavor: Flavor) {
    let mut database = Database::alone(flavor).await;
    database.sql(&format!("{TABLE}; INSERT INTO t VALUES (1)"));
    // Another stream of GTIDs: a tag, or a domain.
    let other = database.either("SET gtid_next = 'AUTOMATIC:other'", "SET gtid_domain_id = 7");
    database.sql(&format!("{other}; INSERT INTO t VALUES (2)"));
    let ((file, offset), set) = (file_and_offset(&database), gtids(&database));
    database.sql(&format!("INSERT INTO t VALUES (3); {other}; INSERT INTO t VALUES (4)"));

    let binlog = |file: &str, offset| Start::Binlog { file: file.into(), offset };
    let by_file = (false, binlog(&file, offset), vec![binlog(&file, offset + 1), binlog("x.9", 4)]);
    let by_gtid = (true, Start::Gtids(set), vec![Start::Gtids("1'; --".into())]);
    for (uses_gtids, start, wrong) in [by_file, by_gtid] {
        database.options.uses_gtids = uses_gtids;
        let source = database.source();
        let mut position = source.start(&start, None).await.unwrap();
        assert_eq!(next_available(&database, &position).await, position);
        assert_eq!(database.log(&mut position).await.unwrap(), ["t +3", "t +4"]);
        assert_eq!(source.start(&Start::MostRecent, None).await.unwrap(), position);
        let other_kind = if uses_gtids { binlog(&file, 4) } else { Start::Gtids(String::new()) };
        for start in wrong.into_iter().chain([Start::Scn(1), other_kind]) {
            let error = source.start(&start, None).await.unwrap_err();
            assert_eq!(error.reason, "POSITION_INVALID", "{start:?}: {error}");
        }
    }
    // A newer rowonce's position is no gap: that rowonce can still go on from it.
    let (source, newer) = (database.source(), Position { order: 1, token: "2:{}".into() });
    let followed = source.follow(&newer, feed(&newer).0).await;
    assert_eq!(followed.unwrap_err(), Error::unreadable_position());
    let recovered = source.start(&Start::NextAvailable, Some(&newer)).await;
    assert_eq!(recovered.unwrap_err(), Error::unreadable_position());
}

async fn an_idle_stream_keeps_reporting_and_passes_rotations(flavor: Flavor) {
    let mut database = Database::alone(flavor).await;
    let mut position = database.now().await;
    // This begins a file without checksums.
    database.set("binlog_checksum", "NONE");
    database
        .sql(&format!("{TABLE}; FLUSH BINARY LOGS; INSERT INTO t VALUES (1); FLUSH BINARY LOGS"));
    assert_eq!(database.log(&mut position).await.unwrap(), ["altered", "t +1"]);

    let (source, (feed, mut batches)) = (database.source(), feed(&position));
    let listen = async move {
        for _ in 0..3 {
            assert!(matches!(batches.recv().await.unwrap().events[..], [Event::Reached(_)]));
        }
    };
    tokio::join!(source.follow(&position, feed), listen).0.unwrap();
}

async fn a_purged_log_is_a_lost_position_until_it_is_recovered(flavor: Flavor) {
    let mut database = Database::alone(flavor).await;
    for uses_gtids in [false, true] {
        database.options.uses_gtids = uses_gtids;
        database.sql(&format!("DROP TABLE IF EXISTS t; {TABLE}"));
        let (rig, saved) = (database.synced().await, database.now().await);
        database.sql("INSERT INTO t VALUES (1)");
        purge(&database).await;
        database.sql("INSERT INTO t VALUES (2)");
        assert_eq!(lost(&database, &saved).await, "BINLOG_UNAVAILABLE");
        let mut position = next_available(&database, &saved).await;
        assert_eq!(database.log(&mut position).await.unwrap(), ["t +2"]);

        assert!(matches!(rig.try_sync().await, Err(Failure::PositionLost(_))));
        rig.replicator().position(&Start::NextAvailable).await.unwrap();
        rig.sync().await;
        rig.assert_equal().await;
    }
}

async fn statements_and_incidents_are_gaps_that_can_be_skipped(flavor: Flavor) {
    let mut database = Database::alone(flavor).await;
    database.sql("CREATE TABLE t (id int); CREATE TABLE _m (v text) ENGINE = MyISAM");
    // A change that cannot be rolled back, and is too large to be logged, is an incident.
    database.set("binlog_stmt_cache_size", "4096");
    database.set("max_binlog_stmt_cache_size", "4096");
    let causes = [
        ("SET binlog_format = STATEMENT; INSERT INTO t VALUES (1)", "BINLOG_STATEMENT_FORMAT"),
        ("INSERT INTO _m VALUES (REPEAT('v', 50000))", "BINLOG_INCIDENT"),
    ];
    for uses_gtids in [false, true] {
        database.options.uses_gtids = uses_gtids;
        for (script, reason) in causes {
            let saved = database.now().await;
            _ = database.server.try_sql(&database.name, script);
            database.sql("CREATE TABLE _next (a int); DROP TABLE _next; INSERT INTO t VALUES (2)");
            assert_eq!(lost(&database, &saved).await, reason);
            let mut position = next_available(&database, &saved).await;
            assert_eq!(database.log(&mut position).await.unwrap(), ["t +2"]);
        }
    }
}

async fn a_log_that_was_reset_is_never_taken_for_the_old_one(flavor: Flavor) {
    let mut database = Database::on(Arc::new(Server::start(flavor)));
    let reset = database.either("RESET BINARY LOGS AND GTIDS", "RESET MASTER");
    database.sql(&format!("CREATE TABLE t (id int); {reset}; INSERT INTO t VALUES (1)"));
    let by_file = database.now().await;
    database.sql("INSERT INTO t VALUES (2); INSERT INTO t VALUES (3)");
    database.options.uses_gtids = true;
    let by_gtid = database.now().await;
    // The same offset lies between two transactions again, in a file that was begun later.
    database
        .sql(&format!("DO SLEEP(1); {reset}; INSERT INTO t VALUES (4); INSERT INTO t VALUES (5)"));
    for (uses_gtids, saved) in [(true, by_gtid), (false, by_file)] {
        database.options.uses_gtids = uses_gtids;
        assert_eq!(lost(&database, &saved).await, "BINLOG_REPLACED");
        let mut position = next_available(&database, &saved).await;
        assert_eq!(database.log(&mut position).await.unwrap(), ["t +4", "t +5"]);
    }
}

async fn a_stream_outlives_restarts_of_the_server(flavor: Flavor) {
    let mut database = Database::alone(flavor).await;
    database.sql(TABLE);
    for (id, uses_gtids) in [(1, false), (2, true)] {
        database.options.uses_gtids = uses_gtids;
        let rig = database.synced().await;
        rig.while_running(async |replicator| {
            until(async || replicator.status().borrow().phase == Phase::Running).await;
            if uses_gtids {
                database.server.stop()
            } else {
                database.server.crash()
            }
            until(async || matches!(replicator.status().borrow().phase, Phase::Retrying(_))).await;
            database.server.start_again();
            database.sql(&format!("INSERT INTO t VALUES ({id})"));
            until(async || rig.rows(&database.copy_of("t")).await.len() == id).await;
        })
        .await;
        rig.assert_equal().await;
    }
}

async fn only_gtids_survive_a_failover(flavor: Flavor) {
    let (old, new) = (Arc::new(Server::start(flavor)), Arc::new(Server::start(flavor)));
    let mut database = Database::on(old.clone());
    let (port, user, password) = (old.port(), Server::USER, Server::PASSWORD);
    let to = format!(
        "#_HOST = '127.0.0.1', #_PORT = {port}, #_USER = '{user}', #_PASSWORD = '{password}'"
    );
    let change = database.either(
        format!(
            "REPLICATION SOURCE TO {}, SOURCE_AUTO_POSITION = 1, SOURCE_SSL = 1",
            to.replace('#', "SOURCE")
        ),
        format!("MASTER TO {}, MASTER_USE_GTID = slave_pos", to.replace('#', "MASTER")),
    );
    new.sql("", &format!("CHANGE {change}; START REPLICA"));
    database.sql(&format!("{TABLE}; FLUSH BINARY LOGS; INSERT INTO t VALUES (1)"));
    let by_file = database.now().await;
    database.options.uses_gtids = true;
    let mut by_gtid = database.now().await;
    database.sql("INSERT INTO t VALUES (2)");
    let order = database.source().current_order().await.unwrap();

    (database.connection.port, database.server) = (new.port(), new);
    until(async || database.source().current_order().await.unwrap() == order).await;
    old.crash();
    database.sql("STOP REPLICA; FLUSH BINARY LOGS; INSERT INTO t VALUES (3)");
    assert_eq!(database.log(&mut by_gtid).await.unwrap(), ["t +2", "t +3"]);
    assert_eq!(by_gtid.order, order + 1);
    assert_eq!(database.source().snapshot(&database.table("t")).await.unwrap().order(), order + 1);
    database.options.uses_gtids = false;
    assert!(["BINLOG_REPLACED", "BINLOG_UNAVAILABLE"].contains(&lost(&database, &by_file).await));
}
