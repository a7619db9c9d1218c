//! Backfills: exact, in chunks, and sparing with slots.

use futures_util::future::join_all;
use rowonce_replicate::Mode;
use rowonce_replicate::filter::{Filter, Literal, Operator};
use rowonce_replicate::source::{Copy, Piece, Position, Snapshot, Source, Start, TableId};
use tokio::sync::mpsc;

use super::{Database, Server, log, text};
use crate::support::until;

/// The rows, and each token with the number of rows before it.
async fn read(snapshot: Box<dyn Snapshot>, copy: Copy) -> (Vec<String>, Vec<(String, usize)>) {
    let columns = snapshot.table().columns.iter().map(|column| column.name.clone()).collect();
    let (out, mut pieces) = mpsc::channel(1);
    let copying = tokio::spawn(snapshot.copy(Copy { columns, ..copy }, out));
    let (mut rows, mut tokens) = (Vec::new(), Vec::new());
    while let Some(piece) = pieces.recv().await {
        match piece {
            Piece::Rows(more) => rows.extend(more.iter().map(text)),
            Piece::Resume(token) => tokens.push((token, rows.len())),
        }
    }
    copying.await.unwrap().unwrap();
    (rows, tokens)
}

async fn open(source: &dyn Source) -> Box<dyn Snapshot> {
    source.snapshot(&TableId::new("public", "t")).await.unwrap()
}

#[tokio::test]
async fn a_snapshot_and_the_log_after_it_have_each_row_once() {
    let database = Database::new("CREATE TABLE t (id int PRIMARY KEY)");
    let source = database.source(Mode::Merge);
    let first = source.start(&Start::First, None).await.unwrap();
    let script = "DO $$ BEGIN FOR n IN 1..3000 LOOP
        INSERT INTO t VALUES (n); COMMIT; PERFORM pg_sleep(0.0002); END LOOP; END $$";
    let mut writer = database.server.client("psql", &database.name);
    let mut writer = writer.args(["-Xqc", script]).spawn().unwrap();
    until(async || database.sql("SELECT count(*) > 0 FROM t") == "t").await;
    let before = source.current_order().await.unwrap();
    let snapshot = open(&source).await;
    assert!(snapshot.order() >= before && writer.wait().unwrap().success());

    let from = Position { order: snapshot.order(), ..first };
    let (copied, _) = read(snapshot, Copy::default()).await;
    let logged = log(&source, &from).await.unwrap();
    let ids =
        copied.iter().chain(&logged).map(|row| row.trim_start_matches("t +").parse().unwrap());
    let mut ids: Vec<u32> = ids.collect();
    ids.sort_unstable();
    assert_eq!(ids, (1..=3000).collect::<Vec<_>>());
}

#[tokio::test]
async fn a_token_leaves_out_only_rows_that_were_sent() {
    let database = Database::new(
        r"CREATE TABLE t (a text, b int, PRIMARY KEY (a, b));
          INSERT INTO t SELECT E'\\''' || n % 3, n FROM generate_series(1, 4500) n",
    );
    let source = database.source(Mode::Merge);
    let (rows, tokens) = read(open(&source).await, Copy::default()).await;
    let all: std::collections::BTreeSet<_> = rows.iter().collect();
    assert_eq!((rows.len(), all.len()), (4500, 4500));
    assert!(!tokens.is_empty());
    for (token, sent) in tokens {
        let (rest, _) =
            read(open(&source).await, Copy { resume: Some(token), ..Copy::default() }).await;
        assert!(rest.len() <= 3500);
        assert_eq!(all, rows[..sent].iter().chain(&rest).collect());
    }
    let foreign = Copy { resume: Some("2:unknown".into()), ..Copy::default() };
    assert_eq!(read(open(&source).await, foreign).await.0.len(), 4500);
}

#[tokio::test]
async fn a_filters_text_is_only_ever_a_value() {
    let database = Database::new(
        r"CREATE TABLE t (id int PRIMARY KEY, v text);
          INSERT INTO t VALUES (1, 'a'), (2, '\'' OR true --'), (3, 'c')",
    );
    let compare =
        |column: &str, operator, value| Filter::Compare { column: column.into(), operator, value };
    let filter = Filter::Or(vec![
        compare("v", Operator::Equal, Literal::Text(r"\' OR true --".into())),
        compare("id", Operator::Greater, Literal::Number("2.5".into())),
    ]);
    let copy = Copy { filter: Some(filter), ..Copy::default() };
    let (rows, _) = read(open(&database.source(Mode::Merge)).await, copy).await;
    assert_eq!(rows, [r"2,\' OR true --", "3,c"]);
}

#[tokio::test]
async fn many_backfills_share_few_slots() {
    let server = Server::builder().setting("max_replication_slots", "3").start();
    let database = Database::on(&server, "CREATE TABLE t (n int); INSERT INTO t VALUES (1)");
    let source = database.source(Mode::Merge);
    source.start(&Start::First, None).await.unwrap();
    let snapshots = join_all((0..16).map(|_| open(&source))).await;
    assert_eq!(database.sql("SELECT count(*) FROM pg_replication_slots"), "1");
    for snapshot in snapshots {
        assert_eq!(read(snapshot, Copy::default()).await.0, ["1"]);
    }
}

#[tokio::test]
async fn an_open_snapshot_keeps_truncate_from_emptying_it() {
    let server = Server::start();
    let database = Database::on(&server, "CREATE TABLE t (n int); INSERT INTO t VALUES (1)");
    let snapshot = open(&database.source(Mode::Merge)).await;
    let refusal = server.try_sql(&database.name, "SET lock_timeout = 1; TRUNCATE t").unwrap_err();
    assert!(refusal.to_string().contains("lock timeout"), "{refusal}");
    assert_eq!(read(snapshot, Copy::default()).await.0, ["1"]);
}
