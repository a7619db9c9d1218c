//! What statements and transactions leave in the log.

use rowonce_replicate::Mode;
use rowonce_replicate::source::{Event, Source};
use rowonce_testbed::Flavor;
use serde_json::json;

use super::database::{Database, describe, feed, numbers};

on_both!(
    only_what_was_committed_appears,
    ddl_is_told_by_what_it_does_to_rows,
    the_copy_follows_ddl_that_came_while_it_was_paused,
    rows_are_read_with_the_columns_of_their_time,
    a_key_may_change_and_change_back,
    duplicate_rows_without_a_key_stand_once_each,
    invisible_and_generated_columns_are_carried,
    a_log_without_names_or_whole_rows_stops_only_that_table,
    an_enum_is_never_its_number,
    a_prepared_xa_transaction_waits_for_its_outcome,
    compressed_events_are_unpacked,
    a_large_transaction_comes_in_small_batches,
    a_feed_may_stay_full_for_longer_than_the_server_would_wait,
);

async fn only_what_was_committed_appears(flavor: Flavor) {
    let mut database = Database::new(flavor).await;
    database.sql("CREATE TABLE t (id int PRIMARY KEY); CREATE TABLE m (id int) ENGINE = MyISAM");
    // On MySQL, GTIDs forbid mixing engines after a transactional write.
    let plain = database.either("DO 0", "INSERT INTO m VALUES (2)");
    let mut log = database
        .log_of(&format!(
            "INSERT INTO m VALUES (1);
         BEGIN; INSERT INTO t VALUES (1); ROLLBACK;
         BEGIN; INSERT INTO t VALUES (2); SAVEPOINT a; INSERT INTO t VALUES (3); SAVEPOINT b;
         {plain}; INSERT INTO t VALUES (4); ROLLBACK TO A; UPDATE t SET id = 5; COMMIT;
         BEGIN; INSERT INTO t VALUES (6); CREATE TEMPORARY TABLE x (a int); ROLLBACK;
         DELETE FROM t"
        ))
        .await;
    if flavor == Flavor::Mariadb {
        assert_eq!(log.remove(1), "m +2");
    }
    assert_eq!(log, ["m +1", "t +2", "t 2 > 5", "t -5"]);
}

async fn ddl_is_told_by_what_it_does_to_rows(flavor: Flavor) {
    let mut database = Database::new(flavor).await;
    let name = database.name.clone();
    let steps = [
        ("CREATE TABLE t (id int PRIMARY KEY)".to_owned(), "altered"),
        ("/* why */ TRUNCATE -- not\n t".into(), "t truncated"),
        (
            format!("USE mysql; SET sql_mode = ANSI_QUOTES; TRUNCATE \"{name}\".\"t\"; USE {name}"),
            "t truncated",
        ),
        ("ALTER TABLE t ADD a int, ADD INDEX (a)".into(), "altered"),
        ("ALTER TABLE t ADD b int DEFAULT 7".into(), "t rewritten"),
        ("CREATE TABLE _new LIKE t; INSERT INTO _new VALUES (1, 2, 3)".into(), ""),
        ("RENAME TABLE t TO _old, _new TO t".into(), "t rewritten,t rewritten"),
        ("CREATE TABLE u AS SELECT id FROM t".into(), "altered,u +1"),
        ("DROP TABLE u, _old".into(), "u rewritten"),
        ("CREATE TEMPORARY TABLE t (a int); TRUNCATE t; DROP TABLE t".into(), ""),
        ("CREATE TABLE `é` (a int); SET NAMES latin1; TRUNCATE `é`".into(), "altered,é truncated"),
    ];
    // The client cannot send bytes that are not UTF-8, so the server makes them.
    let latin1 =
        "SET @s = CONCAT(_latin1 'TRUNCATE ', _latin1 x'e9'); PREPARE s FROM @s; EXECUTE s";
    let script = steps.iter().map(|step| step.0.replace("TRUNCATE `é`", latin1) + ";\n");
    let expected = steps.iter().flat_map(|step| step.1.split_terminator(','));
    let expected: Vec<_> = expected.collect();
    assert_eq!(database.log_of(&script.collect::<String>()).await, expected);
}

async fn the_copy_follows_ddl_that_came_while_it_was_paused(flavor: Flavor) {
    let database = Database::new(flavor).await;
    let tables = ["emptied", "swapped", "remade", "filled", "retyped", "parts", "other"];
    for table in tables {
        database.sql(&format!(
            "CREATE TABLE {table} (id int PRIMARY KEY, v int); INSERT INTO {table} VALUES (1, 1), (2, 2)"
        ));
    }
    database.sql(
        "ALTER TABLE parts PARTITION BY LIST (id)
           (PARTITION a VALUES IN (1, 2), PARTITION b VALUES IN (3), PARTITION c VALUES IN (4));
         INSERT INTO parts VALUES (3, 3), (4, 4); UPDATE other SET v = 9",
    );
    let rig = database.synced().await;
    for script in [
        "INSERT INTO emptied VALUES (3, 3); TRUNCATE emptied; INSERT INTO emptied VALUES (4, 4);
         CREATE TABLE _gho LIKE swapped; INSERT INTO _gho VALUES (5, 5);
         RENAME /* gh-ost */ TABLE swapped TO _del, _gho TO swapped;
         DROP TABLE remade; CREATE TABLE remade (id int PRIMARY KEY, v int);
         INSERT INTO remade VALUES (6, 6); ALTER TABLE filled ADD tier int NOT NULL DEFAULT 7;
         INSERT INTO retyped VALUES (3, 3); ALTER TABLE retyped MODIFY v varchar(9);
         INSERT INTO retyped VALUES (4, 'four'); ALTER TABLE parts DROP PARTITION c",
        "ALTER TABLE parts TRUNCATE PARTITION b",
        "ALTER TABLE parts EXCHANGE PARTITION a WITH TABLE other",
    ] {
        database.sql(script);
        rig.sync().await;
        rig.assert_equal().await;
    }
    assert_eq!(rig.rows(&database.copy_of("emptied")).await, [json!({"id": 4, "v": 4})]);

    let name = &database.name;
    database.sql(&format!(
        "DROP DATABASE {name}; CREATE DATABASE {name}; USE {name};
         CREATE TABLE other (id int PRIMARY KEY, v int); INSERT INTO other VALUES (8, 8)"
    ));
    rig.sync().await;
    assert_eq!(rig.rows(&database.copy_of("other")).await, [json!({"id": 8, "v": 8})]);
}

async fn rows_are_read_with_the_columns_of_their_time(flavor: Flavor) {
    let database = Database::new(flavor).await;
    database.sql("CREATE TABLE t (id int PRIMARY KEY, a enum('x','y'))");
    let mut position = database.now().await;
    database.sql(
        "INSERT INTO t VALUES (1, 'x'); ALTER TABLE t CHANGE a b enum('y','x'), ADD c int FIRST;
         INSERT INTO t VALUES (3, 2, 'x'); DROP TABLE t",
    );
    let (mut log, mut names) = (Vec::new(), Vec::new());
    let read = database.read(&mut position, |batch| {
        log.extend(describe(batch));
        for event in &batch.events {
            if let Event::Change(shape, _) = event {
                names.extend(shape.columns.iter().map(|column| column.0.clone()));
            }
        }
    });
    read.await.unwrap();
    assert_eq!(log, ["t +1|x", "t rewritten", "t +3|2|x", "t rewritten"]);
    assert_eq!(names, ["id", "a", "c", "id", "b"]);
}

async fn a_key_may_change_and_change_back(flavor: Flavor) {
    let database = Database::new(flavor).await;
    database.sql(
        "CREATE TABLE t (k varchar(5) COLLATE utf8mb4_general_ci PRIMARY KEY);
         INSERT INTO t VALUES ('a'), ('b')",
    );
    let rig = database.synced().await;
    database.sql(
        "UPDATE t SET k = 'A' WHERE k = 'a';
         BEGIN; UPDATE t SET k = 'c' WHERE k = 'b'; UPDATE t SET k = 'b' WHERE k = 'c'; COMMIT",
    );
    rig.sync().await;
    assert_eq!(rig.rows(&database.copy_of("t")).await, [json!({"k": "A"}), json!({"k": "b"})]);
}

async fn duplicate_rows_without_a_key_stand_once_each(flavor: Flavor) {
    let mut database = Database::new(flavor).await;
    database.scope.mode = Mode::AppendOnly;
    database.sql("CREATE TABLE t (v int); INSERT INTO t VALUES (1), (1)");
    let rig = database.synced().await;
    database.sql("INSERT INTO t VALUES (1)");
    rig.sync().await;
    rig.sync().await;
    assert_eq!(rig.rows(&database.copy_of("t")).await, vec![json!({"v": 1}); 3]);
}

async fn invisible_and_generated_columns_are_carried(flavor: Flavor) {
    let mut database = Database::new(flavor).await;
    database.sql(database.either(
        "SET sql_generate_invisible_primary_key = ON;
         CREATE TABLE t (a int, b text INVISIBLE, v int AS (a + 1), s int AS (a + 2) STORED, KEY ((a * 2)))",
        "CREATE TABLE t (my_row_id int AUTO_INCREMENT PRIMARY KEY INVISIBLE, a int, b text INVISIBLE,
           v int AS (a + 1), s int AS (a + 2) STORED, UNIQUE (b))",
    ));
    let rig = database.synced().await;
    let log = database.log_of("INSERT INTO t (a, b) VALUES (1, 'b'); UPDATE t SET a = 5").await;
    assert_eq!(log, ["t +1|1|b|2|3", "t 1|1|b|2|3 > 1|5|b|6|7"]);
    assert_eq!(database.rows("t").await, ["1|5|b|6|7"]);
    assert_eq!(database.source().tables().await.unwrap()[0].key, ["my_row_id"]);
    rig.sync().await;
    rig.assert_equal().await;
}

async fn a_log_without_names_or_whole_rows_stops_only_that_table(flavor: Flavor) {
    let database = Database::alone(flavor).await;
    database.sql(
        "CREATE TABLE t (id int PRIMARY KEY, j json); CREATE TABLE u (id int); CREATE TABLE _x LIKE t;
         INSERT INTO t VALUES (1, JSON_OBJECT('a', 1, 'b', REPEAT('b', 200)))",
    );
    let mut settings = vec![
        ("GLOBAL binlog_row_metadata", "MINIMAL", "FULL"),
        ("SESSION binlog_row_image", "MINIMAL", "FULL"),
    ];
    settings.extend(
        database.either(Some(("SESSION binlog_row_value_options", "PARTIAL_JSON", "''")), None),
    );
    for (id, (setting, bad, good)) in (2..).zip(settings) {
        let mut position = database.now().await;
        database.sql(&format!(
            "SET {setting} = {bad}; UPDATE t SET j = JSON_SET(j, '$.a', {id});
             INSERT INTO _x (id) VALUES ({id}); SET {setting} = {good}; INSERT INTO u VALUES (1)"
        ));
        let log = database.log(&mut position).await.unwrap();
        let fix = format!("{} = {good}", setting.split_once(' ').unwrap().1);
        assert!(log[0].starts_with("t unreadable") && log[0].contains(&fix), "{log:?}");
        assert_eq!(log[1..], ["u +1"]);
    }
}

async fn an_enum_is_never_its_number(flavor: Flavor) {
    let mut database = Database::alone(flavor).await;
    database.sql(
        "CREATE TABLE t (id int PRIMARY KEY, e enum('lo','hi')); INSERT INTO t VALUES (1, 'hi')",
    );
    let rig = database.synced().await;
    database.set("binlog_row_metadata", "MINIMAL");
    database.sql("INSERT INTO t VALUES (2, 'hi')");
    _ = rig.try_sync().await;
    let object = rig.object(&database.name, "t").await;
    assert!(object.errors().any(|it| it.message.contains("binlog_row_metadata")), "{object:?}");
    assert_eq!(rig.rows(&database.copy_of("t")).await, [json!({"id": 1, "e": "hi"})]);

    database.set("binlog_row_metadata", "FULL");
    rig.state().start_backfill(&object.id(), None).await.unwrap();
    rig.sync().await;
    rig.assert_equal().await;
}

async fn a_prepared_xa_transaction_waits_for_its_outcome(flavor: Flavor) {
    let mut database = Database::alone(flavor).await;
    for uses_gtids in [false, true] {
        database.options.uses_gtids = uses_gtids;
        database.sql("DROP TABLE IF EXISTS t; CREATE TABLE t (id int PRIMARY KEY)");
        let prepare = |id| {
            let mut client = database.client();
            client.run(&format!("XA START '{id}'; INSERT INTO t VALUES ({id}); XA END '{id}'"));
            client.run(&format!("XA PREPARE '{id}'"));
            client
        };
        let mut early = prepare(1);
        let mut position = database.now().await;
        let (mut kept, mut undone) = (prepare(2), prepare(3));
        database.sql("XA START 'x'; INSERT INTO t VALUES (4); XA END 'x'; XA COMMIT 'x' ONE PHASE");
        assert_eq!(database.log(&mut position).await.unwrap(), ["t +4"]);
        undone.run("XA ROLLBACK '3'; FLUSH BINARY LOGS; INSERT INTO t VALUES (5)");
        assert_eq!(database.log(&mut position).await.unwrap(), ["t +5"]);
        kept.run("XA COMMIT '2'");
        assert_eq!(database.log(&mut position).await.unwrap(), ["t +2"]);
        early.run("XA COMMIT '1'");
        assert_eq!(database.log(&mut position).await.unwrap(), ["t rewritten", "altered"]);
    }
}

async fn compressed_events_are_unpacked(flavor: Flavor) {
    let mut database = Database::alone(flavor).await;
    database.set(database.either("binlog_transaction_compression", "log_bin_compress"), "ON");
    database.sql("CREATE TABLE t (id int PRIMARY KEY, v text)");
    let long = "a".repeat(400);
    let log = database
        .log_of(&format!(
            "BEGIN; INSERT INTO t VALUES (1, '{long}'); UPDATE t SET id = 2; DELETE FROM t; COMMIT;
         TRUNCATE /* {long} */ t"
        ))
        .await;
    let expected = ["t +1|#", "t 1|# > 2|#", "t -2|#", "t truncated"];
    assert_eq!(log, expected.map(|line| line.replace('#', &long)));
    let file = database.sql(database.either("SHOW BINARY LOG STATUS", "SHOW MASTER STATUS"));
    let events =
        database.sql(&format!("SHOW BINLOG EVENTS IN '{}'", file.split('|').next().unwrap()));
    assert!(events.contains(database.either("Transaction_payload", "Update_rows_compressed")));
}

async fn a_large_transaction_comes_in_small_batches(flavor: Flavor) {
    let database = Database::new(flavor).await;
    database.sql("CREATE TABLE t (id int PRIMARY KEY, v longtext); CREATE TABLE _x (v blob)");
    let mut position = database.now().await;
    // MySQL's becomes one compressed event of several packets, and MariaDB's has a rollback on disk.
    let (compress, plain) = database.either(
        ("SET binlog_transaction_compression = ON", "DO 0"),
        ("DO 0", "CREATE TEMPORARY TABLE x (a int)"),
    );
    let insert =
        |sign| format!("INSERT INTO t SELECT {sign}n, REPEAT('v', 1000) FROM {}", numbers(6000));
    database.sql(&format!(
        "{compress}; BEGIN; {}; SAVEPOINT a; {}; {plain}; ROLLBACK TO a;
         INSERT INTO _x SELECT RANDOM_BYTES(1024) FROM {};
         INSERT INTO t VALUES (0, REPEAT('v', 17000000)); COMMIT",
        insert("+"),
        insert("-"),
        numbers(database.either(17_000, 1)),
    ));
    let (mut rows, mut bytes, mut large_batches) = (0, 0, 0);
    let read = database.read(&mut position, |batch| {
        rows += batch.rows.len();
        bytes += batch.rows.iter().map(|row| row.get(1).unwrap().len()).sum::<usize>();
        large_batches += usize::from(batch.rows.byte_len() > 1 << 20);
    });
    read.await.unwrap();
    assert_eq!((rows, bytes, large_batches), (6001, 23_000_000, 1));
}

async fn a_feed_may_stay_full_for_longer_than_the_server_would_wait(flavor: Flavor) {
    let mut database = Database::alone(flavor).await;
    database.set("net_write_timeout", "1");
    database.sql("CREATE TABLE t (v longtext)");
    let (source, position) = (database.source(), database.now().await);
    database.sql(&"INSERT INTO t VALUES (REPEAT('v', 1000000));".repeat(30));
    let (feed, mut batches) = feed(&position);
    let read = async move {
        // The server's own clock tells when its usual patience would have run out.
        let mut client = database.client();
        tokio::task::spawn_blocking(move || client.run("DO SLEEP(3)")).await.unwrap();
        let mut rows = 0;
        while rows < 30 {
            rows += batches.recv().await.expect("the connection was lost").rows.len();
        }
    };
    tokio::join!(source.follow(&position, feed), read).0.unwrap();
}
