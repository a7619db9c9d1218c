//! DDL, partitions and what a publication leaves out.

use rowonce_replicate::Mode;
use rowonce_replicate::source::{Event, Kind, Source, Start};
use serde_json::json;

use super::{Database, batches, log, table};
use crate::support::Rig;

const PARTITIONED: &str = "
    CREATE TABLE t (id int PRIMARY KEY, v text) PARTITION BY RANGE (id);
    CREATE TABLE low PARTITION OF t FOR VALUES FROM (0) TO (10);
    CREATE TABLE high (v text, id int PRIMARY KEY);
    ALTER TABLE t ATTACH PARTITION high FOR VALUES FROM (10) TO (20);
    INSERT INTO t VALUES (1, 'a'), (2, 'b'), (11, 'c');";

#[tokio::test]
async fn old_rows_get_a_new_columns_default() {
    let database = Database::new("CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (1)");
    let rig = database.synced(Mode::Merge).await;
    let script = "ALTER TABLE t ADD tier int NOT NULL DEFAULT 7; INSERT INTO t VALUES (2, 8)";
    database.converge(&rig, script).await;
    assert_eq!(
        rig.rows("public_t").await,
        [json!({"id": 1, "tier": 7}), json!({"id": 2, "tier": 8})]
    );
}

#[tokio::test]
async fn the_destination_follows_ddl_that_the_log_does_not_show() {
    let database = Database::new(
        "CREATE TYPE mood AS ENUM ('lo'); CREATE TABLE t (id int PRIMARY KEY, a int, b int, m mood);
         INSERT INTO t VALUES (1, 2, 3, 'lo')",
    );
    let rig = database.synced(Mode::Merge).await;
    for script in [
        "ALTER TABLE t RENAME a TO x; ALTER TABLE t RENAME b TO a; ALTER TABLE t RENAME x TO b",
        "ALTER TABLE t DROP a; ALTER TABLE t ADD a int",
        "ALTER TYPE mood RENAME VALUE 'lo' TO 'low'",
        "ALTER TABLE t ALTER b TYPE int USING b * 10",
        "ALTER TABLE t ALTER b TYPE int USING b + 1",
        "UPDATE t SET b = 5; ALTER TABLE t ALTER b TYPE text; INSERT INTO t (id, b) VALUES (2, 'x')",
        "ALTER TABLE t ADD r float8 DEFAULT random(); ALTER TABLE t ALTER r DROP DEFAULT",
        "DROP TABLE t; CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (7)",
        r#"CREATE TABLE "a ""b'\" ("c ""d'" int PRIMARY KEY); INSERT INTO "a ""b'\" VALUES (1)"#,
    ] {
        database.converge(&rig, script).await;
    }
}

#[tokio::test]
async fn upkeep_leaves_the_revision_alone() {
    let database = Database::new("CREATE TABLE t (id int PRIMARY KEY, v text DEFAULT 'a')");
    let source = database.source(Mode::Merge);
    source.start(&Start::First, None).await.unwrap();
    let before = table(&source, "t").await.revision;
    database
        .sql("TRUNCATE t; VACUUM FULL t; CREATE INDEX ON t (v); ANALYZE t; CLUSTER t USING t_pkey");
    assert_eq!(table(&source, "t").await.revision, before);
    database.sql("ALTER TABLE t ADD n int");
    assert!(table(&source, "t").await.revision.starts_with(&before));
}

#[tokio::test]
async fn a_spell_without_logging_changes_the_revision() {
    let database = Database::new("CREATE TABLE t (id int PRIMARY KEY, v text)");
    let source = database.source(Mode::Merge);
    let before = table(&source, "t").await.revision;
    database.sql("ALTER TABLE t SET UNLOGGED; INSERT INTO t VALUES (1); ALTER TABLE t SET LOGGED");
    let after = table(&source, "t").await.revision;
    assert!(before.split(' ').any(|word| !after.contains(word)));
}

#[tokio::test]
async fn changes_have_the_columns_of_their_time() {
    let database = Database::new("CREATE TABLE t (id int PRIMARY KEY, a int)");
    let source = database.source(Mode::Merge);
    let from = source.start(&Start::First, None).await.unwrap();
    database.sql(
        "INSERT INTO t VALUES (1, 1); ALTER TABLE t RENAME a TO b; ALTER TABLE t ALTER b TYPE text;
         INSERT INTO t VALUES (2, 'x'); DROP TABLE t",
    );
    let events = batches(&source, &from).await.unwrap().into_iter().flat_map(|batch| batch.events);
    let second = events.filter_map(|event| match event {
        Event::Change(shape, _) => Some(shape.columns[1].clone()),
        _ => None,
    });
    let expected = [("a".to_owned(), Some(Kind::Int64)), ("b".to_owned(), Some(Kind::String))];
    assert_eq!(second.collect::<Vec<_>>(), expected);
}

#[tokio::test]
async fn partitions_are_one_table() {
    let database = Database::new(PARTITIONED);
    let rig = database.synced(Mode::Merge).await;
    assert_eq!(rig.source.tables().await.unwrap().len(), 1);
    for script in [
        "UPDATE t SET id = 12 WHERE id = 2; UPDATE high SET v = 'd'",
        "TRUNCATE low",
        "ALTER TABLE t DETACH PARTITION high",
        "INSERT INTO high VALUES ('e', 13); ALTER TABLE t ATTACH PARTITION high DEFAULT",
        "CREATE TABLE brief PARTITION OF t FOR VALUES FROM (50) TO (60);
         INSERT INTO t VALUES (50); DROP TABLE brief",
    ] {
        database.converge(&rig, script).await;
    }
    assert_eq!(rig.rows("public_t").await.len(), 3);
}

#[tokio::test]
async fn an_heirs_rows_are_its_own() {
    let database = Database::new(
        "CREATE TABLE t (id int PRIMARY KEY); CREATE TABLE heir (PRIMARY KEY (id)) INHERITS (t);
         INSERT INTO t VALUES (1); INSERT INTO heir VALUES (2)",
    );
    let rig = database.synced(Mode::Merge).await;
    database.converge(&rig, "UPDATE t SET id = id + 10").await;
    assert_eq!(rig.rows("public_t").await, [json!({"id": 11})]);
}

#[tokio::test]
async fn a_generated_column_is_carried_or_left_out_on_both_paths() {
    let database = Database::new(
        "CREATE TABLE t (id int PRIMARY KEY, twice int GENERATED ALWAYS AS (id * 2) STORED, v int);
         INSERT INTO t (id, v) VALUES (1, 5)",
    );
    let rig = database.synced(Mode::Merge).await;
    database.converge(&rig, "INSERT INTO t (id, v) VALUES (2, 6)").await;
    let is_carried =
        database.sql("SELECT current_setting('server_version_num')::int >= 180000") == "t";
    let rows = rig.rows("public_t").await;
    assert!(rows.len() == 2 && rows.iter().all(|row| row["twice"].is_i64() == is_carried));
}

#[tokio::test]
async fn the_backfill_matches_a_publications_filter_and_columns() {
    let database = Database::new(
        "CREATE TABLE t (id int PRIMARY KEY, v text, secret text);
         INSERT INTO t VALUES (1, 'a', 's'), (11, 'b', 's');
         CREATE PUBLICATION @ FOR TABLE t (id, v) WHERE (id > 10);
         SELECT pg_create_logical_replication_slot('@', 'pgoutput')",
    );
    let rig = Rig::new(database.unmanaged(), Mode::Merge).await;
    rig.sync().await;
    assert_eq!(rig.rows("public_t").await, [json!({"id": 11, "v": "b"})]);
    database.converge(&rig, "UPDATE t SET id = 13 - id").await;
    assert_eq!(rig.rows("public_t").await, [json!({"id": 12, "v": "a"})]);
    assert!(rig.source.release().await.unwrap().is_empty());
}

#[tokio::test]
async fn a_users_publication_decides_what_is_a_table() {
    let database = Database::new(&format!(
        "{PARTITIONED} CREATE PUBLICATION @ FOR ALL TABLES;
         SELECT pg_create_logical_replication_slot('@', 'pgoutput');
         CREATE TABLE born (n int); CREATE TABLE x (n int); ALTER TABLE x RENAME TO renamed"
    ));
    let source = database.unmanaged();
    assert!(table(&source, "t").await.problem.unwrap().contains("publish_via_partition_root"));
    assert_eq!(table(&source, "low").await.problem, None);
    let born = table(&source, "born").await;
    assert!(born.is_logged_from_birth && born.warnings[0].contains("refuses to update"));
    assert!(!table(&source, "renamed").await.is_logged_from_birth);
    let from = source.start(&Start::First, None).await.unwrap();
    database.sql("INSERT INTO t VALUES (12, 'd')");
    assert_eq!(log(&source, &from).await.unwrap(), ["high +d,12"]);
}
