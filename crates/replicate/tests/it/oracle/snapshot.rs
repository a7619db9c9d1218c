//! Backfills by flashback.

use rowonce_replicate::filter::{Filter, Literal, Operator};
use rowonce_replicate::source::{Copy, ErrorKind, Piece, Source, TableId};
use tokio::sync::mpsc;

use super::copy;
use super::server::Server;

fn last_statement(server: &Server) -> (String, Vec<String>) {
    server.lock().statements.pop().unwrap()
}

#[tokio::test]
async fn g1_a_snapshot_shows_the_commits_up_to_its_order() {
    let server = Server::new();
    let source = server.source();
    server.lock().store("T", &["1|a"]);
    let order = source.current_order().await.unwrap();
    let snapshot = source.snapshot(&TableId::new("S", "T")).await.unwrap();
    assert_eq!(snapshot.order(), order);
    assert_eq!(snapshot.table(), &source.tables().await.unwrap()[0]);
    server.write(|script| {
        script.add(2, "b");
        script.store("T", &["1|a", "2|b"]);
    });
    let (out, mut pieces) = mpsc::channel(9);
    snapshot.copy(Copy { columns: vec!["V".into()], ..Copy::default() }, out).await.unwrap();
    let Some(Piece::Rows(rows)) = pieces.recv().await else { panic!("no rows") };
    assert_eq!((rows.len(), super::show(&rows, 0)), (1, "a".into()));
    assert!(pieces.recv().await.is_none());
}

#[tokio::test]
async fn g4_a_copy_resumes_after_any_chunk_of_a_composite_key() {
    let server = Server::new();
    let source = server.source();
    let keys = (0..10).map(|index| (index / 4, index % 4));
    let stored: Vec<_> = keys.clone().rev().map(|(a, b)| format!("{a}|{b}|v{a}{b}")).collect();
    server.write(|script| {
        script.create("T", &["A NUMBER KEY", "B VARCHAR2(9) KEY", "V VARCHAR2(9)"]);
        script.store("T", &stored);
    });
    let from = |resume| Copy { columns: vec!["V".into()], filter: None, resume };
    let (rows, tokens) = copy(&source, "T", from(None)).await.unwrap();
    assert_eq!(rows, keys.map(|(a, b)| format!("v{a}{b}")).collect::<Vec<_>>());
    assert_eq!(tokens.iter().map(|it| it.0).collect::<Vec<_>>(), [3, 6, 9]);
    assert_eq!(
        last_statement(&server).0,
        "SELECT t.\"V\" c0, TO_CHAR(t.\"A\", 'TM9') c1, t.\"B\" c2 FROM \"S\".\"T\" \
         AS OF SCN TO_NUMBER(:1) t WHERE t.\"A\" >= TO_NUMBER(:2) AND (t.\"A\" > TO_NUMBER(:3) \
         OR t.\"B\" > :4) ORDER BY t.\"A\", t.\"B\" FETCH FIRST 3 ROWS ONLY"
    );
    for (before, token) in &tokens {
        assert_eq!(copy(&source, "T", from(Some(token.clone()))).await.unwrap().0, rows[*before..]);
    }

    let newer = from(Some("2:{}".into()));
    assert_eq!(copy(&source, "T", newer).await.unwrap_err().reason, "RESUME_UNREADABLE");
    server.lock().tables.get_mut("T").unwrap().columns[2] += " KEY";
    assert_eq!(copy(&source, "T", from(Some(tokens[1].1.clone()))).await.unwrap().0, rows);
}

#[tokio::test]
async fn g6_a_keyless_table_is_one_query_with_its_duplicates() {
    let server = Server::new();
    server.write(|script| {
        script.create("T", &["V VARCHAR2(9)"]);
        script.store("T", &["a"; 7]);
    });
    let copied = copy(&server.source(), "T", Copy::default()).await.unwrap();
    assert_eq!(copied, (vec!["a".to_owned(); 7], Vec::new()));
}

#[tokio::test]
async fn a_filters_values_are_binds() {
    let server = Server::new();
    server.lock().create("T", &["N NUMBER", "C CHAR(9)"]);
    let text = "it's";
    let filter = Filter::Or(vec![
        Filter::Compare {
            column: "N".into(),
            operator: Operator::Less,
            value: Literal::Number("-1.5".into()),
        },
        Filter::In { column: "C".into(), values: vec![Literal::Text(text.into())], negated: true },
    ]);
    copy(&server.source(), "T", Copy { filter: Some(filter), ..Copy::default() }).await.unwrap();
    let (sql, binds) = last_statement(&server);
    let condition = r#"((t."N" < TO_NUMBER(:2)) OR (NVL(RTRIM(t."C"), t."C") NOT IN (:3)))"#;
    assert_eq!(sql.split_once(" WHERE ").unwrap().1, condition);
    assert_eq!(binds[1..], ["-1.5", text]);
}

#[tokio::test]
async fn o6_a_snapshot_that_is_too_old_may_be_retried_but_a_missing_right_is_refused() {
    let server = Server::new();
    let source = server.source();
    use ErrorKind::{Refused, Unavailable};
    for (code, kind) in [(1555, Unavailable), (1466, Unavailable), (1031, Refused)] {
        server.lock().faults = vec![("AS OF SCN", code)];
        assert_eq!(copy(&source, "T", Copy::default()).await.unwrap_err().kind, kind);
    }
    assert_eq!(copy(&source, "X", Copy::default()).await.unwrap_err().reason, "TABLE_MISSING");
}
