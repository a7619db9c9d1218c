//! The catalog, and copies of tables.

use std::sync::atomic::{AtomicBool, Ordering};

use rowonce_replicate::filter::{Filter, Literal, Operator};
use rowonce_replicate::source::{Copy, ErrorKind, Event, Source};
use rowonce_testbed::Flavor;

use super::database::{Database, copy, numbers};

on_both!(
    the_catalog_finds_keys_and_defaults,
    a_snapshot_shows_exactly_the_transactions_up_to_its_order,
    an_open_snapshot_keeps_no_writer_waiting,
    a_copy_resumes_after_any_chunk_whatever_its_key,
    a_filter_and_odd_names_are_only_data,
    cascades_are_logged_or_warned_of_and_repaired,
);

async fn the_catalog_finds_keys_and_defaults(flavor: Flavor) {
    let database = Database::new(flavor).await;
    database.sql(
        "CREATE TABLE a (x int, y int, z int NOT NULL UNIQUE, PRIMARY KEY (y, x));
         CREATE TABLE b (x int UNIQUE, y int NOT NULL, z int NOT NULL, UNIQUE (y, z), UNIQUE (z));
         CREATE TABLE c (x int UNIQUE, y char(4) DEFAULT 'NULL', z int AS (x)) ENGINE = MyISAM;
         CREATE VIEW v AS SELECT 1; CREATE TABLE _excluded (x int); INSERT INTO c (x) VALUES (1)",
    );
    let source = database.source();
    let tables = source.tables().await.unwrap();
    assert_eq!(Vec::from_iter(tables.iter().map(|it| it.key.join(","))), ["y,x", "z", ""]);
    assert!(tables[2].columns.iter().map(|it| it.fills_old_rows).eq([false, true, true]));
    assert!(tables[2].warnings[0].contains("ENGINE = InnoDB"));
    for table in &tables {
        assert_eq!(source.snapshot(&table.id).await.unwrap().table(), table);
    }
    assert_eq!(database.rows("c").await, ["1|NULL|1"]);
    let missing = source.snapshot(&database.table("v")).await.err().unwrap();
    assert_eq!(missing.reason, "TABLE_MISSING");
}

async fn a_snapshot_shows_exactly_the_transactions_up_to_its_order(flavor: Flavor) {
    let mut database = Database::new(flavor).await;
    for (uses_gtids, engine) in [(false, "InnoDB"), (true, "InnoDB"), (false, "MyISAM")] {
        database.options.uses_gtids = uses_gtids;
        database.sql(&format!("DROP TABLE IF EXISTS t; CREATE TABLE t (v int) ENGINE = {engine}"));
        let (source, mut position) = (database.source(), database.now().await);
        let is_done = std::sync::Arc::new(AtomicBool::new(false));
        let writers = [(); 2].map(|()| {
            let (mut client, is_done) = (database.client(), is_done.clone());
            client.run("INSERT INTO t VALUES (1)");
            std::thread::spawn(move || {
                for _ in (0..2000).take_while(|_| !is_done.load(Ordering::Relaxed)) {
                    client.run("INSERT INTO t VALUES (1)");
                }
            })
        });
        let mut seen = Vec::new();
        while seen.len() < 6 {
            let least = source.current_order().await.unwrap();
            match source.snapshot(&database.table("t")).await {
                Ok(snapshot) => {
                    assert!(snapshot.order() >= least);
                    seen.push((snapshot.order(), copy(snapshot, Copy::default()).await.0.len()));
                }
                Err(error) => assert_eq!(error.kind, ErrorKind::Unavailable, "{error}"),
            }
        }
        is_done.store(true, Ordering::Relaxed);
        writers.into_iter().for_each(|writer| writer.join().unwrap());

        let mut orders = Vec::new();
        let read = database.read(&mut position, |batch| {
            orders.extend(batch.events.iter().filter_map(|event| match event {
                Event::Begin { order, .. } => Some(*order),
                _ => None,
            }));
        });
        read.await.unwrap();
        for (order, rows) in seen {
            assert_eq!(orders.partition_point(|&it| it <= order), rows, "{engine}");
        }
    }
}

async fn an_open_snapshot_keeps_no_writer_waiting(flavor: Flavor) {
    let database = Database::new(flavor).await;
    database.sql("CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (1)");
    let (source, mut writer) = (database.source(), database.client());
    writer.run("BEGIN; INSERT INTO t VALUES (2)");
    match source.snapshot(&database.table("t")).await {
        Ok(snapshot) => assert_eq!(copy(snapshot, Copy::default()).await.0, ["1"]),
        Err(error) => assert_eq!((flavor, error.kind), (Flavor::Mysql, ErrorKind::Unavailable)),
    }
    writer.run("COMMIT");
    let snapshot = source.snapshot(&database.table("t")).await.unwrap();
    writer.run("SET lock_wait_timeout = 1; DELETE FROM t");
    // DDL does wait, so the table stays as it was described.
    assert!(
        database.server.try_sql(&database.name, "SET lock_wait_timeout = 1; DROP TABLE t").is_err()
    );
    assert_eq!(copy(snapshot, Copy::default()).await.0, ["1", "2"]);
}

async fn a_copy_resumes_after_any_chunk_whatever_its_key(flavor: Flavor) {
    let mut database = Database::new(flavor).await;
    database.scope.chunk_rows = 1;
    let mut keys = vec![
        ("varchar(5) COLLATE utf8mb4_general_ci", "'a' 'B' 'é'"),
        ("varchar(5) CHARSET latin1", r"'ä' 'Z' '\''"),
        ("char(2) CHARSET utf16", "'b' 'A' '😀'"),
        ("enum('z','a','m')", "'a' 'm' 'z'"),
        ("varbinary(2)", "x'ff' x'00' ''"),
        ("bigint unsigned", "18446744073709551615 18446744073709551614 1"),
        ("decimal(40,30)", "1.000000000000000000000000000001 1 -1"),
        ("float", "0.1 0.2 -0.3"),
        ("bit(64)", "18446744073709551615 18446744073709551614 1"),
        ("year", "0 1999 2001"),
        ("time(1)", "'-1:0:0.1' '100:0:0' '9:0:0'"),
        ("date", "'0000-00-00' '2020-02-30' '2020-03-01'"),
        ("timestamp(6)", "20200101000000.000001 20200101000000.000002 20190101000000"),
    ];
    let uuids = "'ffffffff-0000-1000-8000-000000000001' '00000000-0000-1000-8000-000000000002'";
    keys.extend(database.either(None, Some(("uuid", uuids))));
    let source = database.source();
    let mut foreign_token = None;
    for (sql_type, values) in keys {
        let values: Vec<_> = values.split(' ').map(|it| format!("({it}, 2), ({it}, 1)")).collect();
        database.sql(&format!(
            "SET sql_mode = 'ALLOW_INVALID_DATES'; DROP TABLE IF EXISTS t;
             CREATE TABLE t (k {sql_type}, n int, PRIMARY KEY (k, n)); INSERT INTO t VALUES {}",
            values.join(", ")
        ));
        let from = async |resume| {
            let snapshot = source.snapshot(&database.table("t")).await.unwrap();
            copy(snapshot, Copy { resume, ..Copy::default() }).await
        };
        // The token of another key counts for nothing.
        let (rows, tokens) = from(foreign_token).await;
        assert_eq!((rows.len(), tokens.len()), (2 * values.len(), rows.len()), "{sql_type}");
        let (sent, token) = tokens[2].clone();
        assert_eq!(from(Some(token.clone())).await.0, rows[sent..], "{sql_type}");
        foreign_token = Some(token);
    }
}

async fn a_filter_and_odd_names_are_only_data(flavor: Flavor) {
    let mut database = Database::new(flavor).await;
    database.scope.chunk_rows = 2;
    let (table, column, text) = ("a`'b.c", "x`; --", r"\' OR 1 -- é");
    database.sql(&format!(
        r"CREATE TABLE `a``'b.c` (id int PRIMARY KEY, `x``; --` text CHARSET latin1);
          INSERT INTO `a``'b.c` SELECT n, IF(n = 2, '\\\' OR 1 -- é', NULL) FROM {}",
        numbers(9)
    ));
    let compare =
        |column: &str, operator, value| Filter::Compare { column: column.into(), operator, value };
    let filter = Filter::Or(vec![
        compare(column, Operator::Equal, Literal::Text(text.into())),
        compare("id", Operator::Greater, Literal::Number("6.5".into())),
    ]);
    let snapshot = database.source().snapshot(&database.table(table)).await.unwrap();
    let (rows, _) = copy(snapshot, Copy { filter: Some(filter), ..Copy::default() }).await;
    assert_eq!(rows, [&format!("2|{text}"), "7|NULL", "8|NULL", "9|NULL"]);
}

async fn cascades_are_logged_or_warned_of_and_repaired(flavor: Flavor) {
    let database = Database::new(flavor).await;
    database.sql(
        "CREATE TABLE parent (id int PRIMARY KEY); INSERT INTO parent VALUES (1), (2);
         CREATE TABLE child (id int PRIMARY KEY, FOREIGN KEY (id) REFERENCES parent (id) ON DELETE CASCADE);
         CREATE TABLE strict (id int PRIMARY KEY, FOREIGN KEY (id) REFERENCES parent (id));
         INSERT INTO child VALUES (1), (2)",
    );
    let rig = database.synced().await;
    database.sql("DELETE FROM parent WHERE id = 1");
    rig.sync().await;
    let child = rig.object(&database.name, "child").await;
    let is_warned = child.table.warnings.iter().any(|warning| warning.contains("cascades"));
    assert_eq!(rig.rows(&database.copy_of("child")).await.len(), if is_warned { 2 } else { 1 });
    assert!(rig.object(&database.name, "strict").await.table.warnings.is_empty());
    rig.state().start_backfill(&child.id(), None).await.unwrap();
    rig.sync().await;
    rig.assert_equal().await;
}
