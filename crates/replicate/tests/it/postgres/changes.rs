//! Row changes, as the log has them.

use rowonce_replicate::Mode;
use rowonce_replicate::source::{Event, Source, Start};
use serde_json::json;

use super::{Database, LARGE, Server, batches, log, table};
use crate::support::until;

#[tokio::test]
async fn a_key_update_leaves_no_old_row() {
    let database =
        Database::new("CREATE TABLE t (id int PRIMARY KEY, v text); INSERT INTO t VALUES (1, 'a')");
    let rig = database.synced(Mode::Merge).await;
    database.converge(&rig, "UPDATE t SET id = 9").await;
    assert_eq!(rig.rows("public_t").await, [json!({"id": 9, "v": "a"})]);
    database
        .converge(&rig, "BEGIN; UPDATE t SET id = 2; UPDATE t SET id = 9, v = 'b'; COMMIT")
        .await;
    let truncation = "INSERT INTO t VALUES (3, 'c'); TRUNCATE t; INSERT INTO t VALUES (4, 'd')";
    database.converge(&rig, truncation).await;
    assert_eq!(rig.rows("public_t").await, [json!({"id": 4, "v": "d"})]);
}

#[tokio::test]
async fn unchanged_large_values_survive_updates() {
    let database = Database::new(&format!(
        "CREATE TABLE t (id int PRIMARY KEY, big text, n int);
         CREATE TABLE whole (LIKE t INCLUDING ALL); ALTER TABLE whole REPLICA IDENTITY FULL;
         CREATE TABLE keyed (id text PRIMARY KEY, big text, n int);
         ALTER TABLE keyed ALTER id SET STORAGE EXTERNAL;
         INSERT INTO t SELECT n, {LARGE} || n, 0 FROM generate_series(1, 4) n;
         INSERT INTO whole TABLE t; INSERT INTO keyed VALUES (left({LARGE}, 2500), {LARGE}, 0)"
    ));
    let rig = database.synced(Mode::Merge).await;
    for table in ["t", "whole"] {
        let script = format!(
            "UPDATE {table} SET n = 1; DELETE FROM {table} WHERE id = 1;
             UPDATE {table} SET id = 12 WHERE id = 2; UPDATE {table} SET id = 2 WHERE id = 3;
             UPDATE keyed SET n = n + 1"
        );
        database.converge(&rig, &script).await;
    }
    assert_eq!(rig.rows("public_keyed").await[0]["big"].as_str().unwrap().len(), 9600);
    database.converge(&rig, "UPDATE t SET n = 2; ALTER TABLE t RENAME big TO huge").await;
}

#[tokio::test]
async fn a_full_identity_gives_history_the_large_value_of_its_time() {
    let database = Database::new(&format!(
        "CREATE TABLE t (id int PRIMARY KEY, big text); INSERT INTO t VALUES (1, {LARGE})"
    ));
    let source = database.source(Mode::AppendOnly);
    let warning = table(&source, "t").await.warnings.remove(0);
    database.sql(warning.split_once("To mend that: ").unwrap().1);
    assert!(table(&source, "t").await.warnings.is_empty());
    let from = source.start(&Start::First, None).await.unwrap();
    database.sql("UPDATE t SET id = 2; UPDATE t SET big = 'small'");
    let large = database.sql(&format!("SELECT {LARGE}"));
    assert_eq!(log(&source, &from).await.unwrap()[0], format!("t 1,{large}>2,{large}"));
}

#[tokio::test]
async fn a_lookup_waits_until_its_transaction_is_visible() {
    // A commit that waits for a standby is in the log, but no query sees it.
    let server = Server::builder()
        .setting("synchronous_standby_names", "absent")
        .setting("synchronous_commit", "local")
        .start();
    let database = Database::on(&server, "CREATE TABLE t (id int PRIMARY KEY, big text)");
    let source = database.source(Mode::Merge);
    let from = source.start(&Start::First, None).await.unwrap();
    let script = format!(
        "SET synchronous_commit = on; INSERT INTO t VALUES (1, {LARGE}); UPDATE t SET id = 2"
    );
    let mut writer = server.client("psql", &database.name).args(["-Xqc", &script]).spawn().unwrap();
    let waiting = "FROM pg_stat_activity WHERE wait_event = 'SyncRep'";
    until(async || database.sql(&format!("SELECT count(*) {waiting}")) == "1").await;
    let release = async {
        let asking =
            "SELECT count(*) FROM pg_stat_activity WHERE query LIKE '%current\\_snapshot()'";
        until(async || database.sql(asking) == "1").await;
        database.sql(&format!("SELECT pg_cancel_backend(pid) {waiting}"));
    };
    let (lines, ()) = tokio::join!(log(&source, &from), release);
    writer.wait().unwrap();
    assert_eq!(lines.unwrap()[1], format!("t 1,~>2,{}", database.sql("SELECT big FROM t")));
}

#[tokio::test]
async fn rows_of_one_copy_stand_once_across_a_kill() {
    const ROWS: u64 = 30_000;
    for mode in [Mode::Merge, Mode::AppendOnly] {
        let database = Database::new("CREATE TABLE t (id int PRIMARY KEY)");
        let rig = database.synced(mode).await;
        let lines: String = (1..=ROWS).map(|id| format!("{id}\n")).collect();
        database.sql(&format!("COPY t FROM STDIN;\n{lines}\\.\n"));
        rig.while_running(async |replicator| {
            replicator.status().wait_for(|status| status.changes > 0).await.map(drop).unwrap();
        })
        .await;
        rig.sync().await;
        let rows = rig.raw_rows("public_t").await;
        let sum: u64 = rows.iter().map(|row| row["id"].as_u64().unwrap()).sum();
        assert_eq!((rows.len() as u64, sum), (ROWS, ROWS * (ROWS + 1) / 2));
    }
}

#[tokio::test]
async fn transactions_come_in_the_order_of_their_commits() {
    let server = Server::start();
    let database = Database::on(&server, "CREATE TABLE t (id int PRIMARY KEY)");
    let source = database.source(Mode::Merge);
    let from = source.start(&Start::First, None).await.unwrap();
    let mut slow = database.session("BEGIN; INSERT INTO t VALUES (1)");
    database.sql("INSERT INTO t VALUES (2); BEGIN; INSERT INTO t VALUES (7); ROLLBACK");
    let between = source.start(&Start::MostRecent, None).await.unwrap();
    slow.run(
        "SAVEPOINT s; INSERT INTO t VALUES (8); ROLLBACK TO s; INSERT INTO t VALUES (3); COMMIT",
    );
    assert_eq!(log(&source, &from).await.unwrap(), ["t +2", "t +1", "t +3"]);
    assert_eq!(log(&source, &between).await.unwrap(), ["t +1", "t +3"]);
}

#[tokio::test]
async fn a_table_without_an_identity_stays_writable_and_is_warned_of() {
    let database = Database::new("CREATE TABLE t (n int); INSERT INTO t VALUES (1), (1)");
    let rig = database.synced(Mode::Merge).await;
    database.sql("INSERT INTO t VALUES (1); UPDATE t SET n = n");
    rig.sync().await;
    assert_eq!(rig.rows("public_t").await.len(), 3);

    let warning = table(&*rig.source, "t").await.warnings.remove(0);
    assert!(warning.contains("only inserts"), "{warning}");
    database.sql(warning.split_once("To mend that: ").unwrap().1);
    assert!(table(&*rig.source, "t").await.warnings.is_empty());
    let from = rig.source.start(&Start::MostRecent, None).await.unwrap();
    database.sql("DELETE FROM t");
    assert_eq!(log(&*rig.source, &from).await.unwrap(), ["t -1"; 3]);
}

#[tokio::test]
async fn a_deferrable_key_loses_no_row() {
    let database = Database::new(
        "CREATE TABLE t (id int PRIMARY KEY DEFERRABLE, v int); ALTER TABLE t REPLICA IDENTITY FULL;
         INSERT INTO t SELECT n, n FROM generate_series(1, 5) n",
    );
    let rig = database.synced(Mode::Merge).await;
    database.converge(&rig, "UPDATE t SET id = id + 1; UPDATE t SET id = 8 - id").await;
    let visitor = "BEGIN; SET CONSTRAINTS ALL DEFERRED; INSERT INTO t VALUES (2, 0);
                   UPDATE t SET v = -1 WHERE v = 0; DELETE FROM t WHERE v = -1; COMMIT";
    database.converge(&rig, visitor).await;
    assert_eq!(rig.rows("public_t").await.len(), 5);
}

#[tokio::test]
async fn a_replica_identity_index_is_the_key() {
    let database = Database::new(
        "CREATE TABLE t (id int PRIMARY KEY, b int NOT NULL, a int NOT NULL);
         CREATE UNIQUE INDEX i ON t (a, b) INCLUDE (id); ALTER TABLE t REPLICA IDENTITY USING INDEX i;
         INSERT INTO t VALUES (1, 1, 1), (2, 2, 2)",
    );
    let rig = database.synced(Mode::Merge).await;
    assert_eq!(table(&*rig.source, "t").await.key, ["a", "b"]);
    database.converge(&rig, "UPDATE t SET id = id + 5; DELETE FROM t WHERE a = 1").await;
}

#[tokio::test]
async fn a_large_transaction_comes_in_bounded_pieces() {
    let database = Database::new("CREATE TABLE t (id int PRIMARY KEY, v text)");
    let source = database.source(Mode::Merge);
    let from = source.start(&Start::First, None).await.unwrap();
    database.sql("INSERT INTO t SELECT n, repeat('x', 1000) FROM generate_series(1, 10000) n");
    let batches = batches(&source, &from).await.unwrap();
    assert!(batches.iter().all(|batch| batch.rows.byte_len() < 600 << 10));
    let events = batches.iter().flat_map(|batch| &batch.events);
    let inside = events.skip_while(|event| !matches!(event, Event::Begin { .. }));
    let inside = inside.take_while(|event| !matches!(event, Event::Reached(_)));
    assert_eq!(inside.filter(|event| matches!(event, Event::Change(..))).count(), 10_000);
}

#[tokio::test]
async fn an_oversized_row_stops_only_its_table() {
    let database = Database::new("CREATE TABLE t (v text); CREATE TABLE u (n int)");
    let source = database.source(Mode::Merge);
    let from = source.start(&Start::First, None).await.unwrap();
    database.sql("INSERT INTO t VALUES (repeat('x', 65 << 20)); INSERT INTO u VALUES (1)");
    let lines = log(&source, &from).await.unwrap();
    assert!(lines[0].starts_with("t unreadable: a row takes more than 64 MiB"), "{lines:?}");
    assert_eq!(lines[1..], ["u +1"]);
}
