//! The Oracle source over the scripted server of `replicate`'s tests, which no client can reach.
//! It also stands in for the others where a run is cut off at every save.

#[allow(dead_code, unreachable_pub, reason = "most of it is about the log")]
#[path = "../../../../replicate/tests/it/oracle/script.rs"]
mod script;
#[allow(dead_code, reason = "most of it is about the log")]
#[path = "../../../../replicate/tests/it/oracle/server.rs"]
mod server;

use std::sync::Arc;

use rowonce_replicate::Mode;
use rowonce_replicate::source::Engine;
use serde_json::{Value, json};

use self::server::Server;
use super::Database;
use super::watermark::MAX_TIES;
use crate::sources::harness::Config;

const COLUMNS: [&str; 3] = ["ID NUMBER(9,0) KEY", "V VARCHAR2(20)", "AT DATE"];

/// `ID|V|SECOND` for each row.
fn store(server: &Server, table: &str, rows: &[impl AsRef<str>]) {
    let with_time = |row: &str| match row.rsplit_once('|').unwrap() {
        (_, "") => row.to_owned(),
        (rest, second) => format!("{rest}| 2024-03-01 10:00:0{second}"),
    };
    let rows: Vec<_> = rows.iter().map(|row| with_time(row.as_ref())).collect();
    server.write(|script| {
        script.tick();
        script.store(table, &rows);
    });
}

/// For the tables `T` and `U`, which have one row each.
async fn config(write_mode: Option<&str>) -> (Server, Config) {
    let server = Server::new();
    for table in ["T", "U"] {
        server.lock().create(table, &COLUMNS).flags.push("UNLOGGED");
        store(&server, table, &["1|a|1"]);
    }
    let scripted = server.clone();
    let connect = move |_, _| Ok(Box::new(scripted.source_in(Mode::Merge, true)) as _);
    let mut params = json!({
        "connector.endpoint.host": "127.0.0.1",
        "connector.database": "ORCL",
        "connector.authentication.username": "APP",
        "assets": ["ORCL/S/T", "ORCL/S/U"],
    });
    if let Some(mode) = write_mode {
        params["ingestionType"] = "incremental".into();
        params["writeMode"] = format!("WRITE_MODE_{mode}").into();
        params["watermarkColumns"] = json!(["AT", "at"]);
    }
    if write_mode == Some("UPSERT") {
        params["primaryKeys"] = json!([["ID"], "ID"]);
    }
    let source = Database { engine: Engine::Oracle, connect: Arc::new(connect) };
    (server, Config::new(source, params).await)
}

#[tokio::test]
async fn oracles_values_arrive_in_their_types() {
    let (server, config) = config(None).await;
    server.write(|script| {
        let columns = ["N NUMBER(9,2)", "R RAW(4)", "C CLOB", "TS TIMESTAMP(6)", "X SDO_GEOMETRY"];
        script.create("T", &columns);
        script.store("T", &["-.5|00FF|long| 2024-03-01 10:00:00.250000000|x"]);
    });
    let log = config.run(1).await.unwrap();
    assert!(log.contains("the column X (SDO_GEOMETRY) cannot be read"), "{log}");
    let row = json!({"N": "-0.5", "R": "AP8=", "C": "long", "TS": "2024-03-01T10:00:00.25Z"});
    let mut rows: Vec<Value> = config.warehouse.rows("d.T").await.unwrap();
    rows[0]["TS"] =
        rows[0]["TS"].as_str().unwrap().parse::<jiff::Timestamp>().unwrap().to_string().into();
    assert_eq!(rows, [row]);
}

#[tokio::test]
async fn a_run_that_is_cut_off_at_any_save_ends_as_if_it_had_not_been() {
    for (mode, expected) in [(None, "b c"), (Some("APPEND"), "a b c"), (Some("UPSERT"), "b c")] {
        for steps in 0.. {
            let (server, config) = config(mode).await;
            config.run(1).await.unwrap();
            for table in ["T", "U"] {
                store(&server, table, &["1|b|2", "2|c|2"]);
            }
            let ended = config.run_for(2, steps).await.map(Result::unwrap);
            // After one that has ended, this is the attempt whose end was never recorded.
            config.run(2).await.unwrap();
            for table in ["T", "U"] {
                assert_eq!(config.column(table, "V").await, expected, "{mode:?}, {steps} steps");
            }
            assert_eq!(config.tables().await, ["T", "U"]);
            if ended.is_some() {
                assert!(steps >= 4);
                break;
            }
        }
    }
}

#[tokio::test]
async fn a_table_that_cannot_be_read_leaves_the_others_as_they_were() {
    for mode in [None, Some("APPEND"), Some("UPSERT")] {
        let (server, config) = config(mode).await;
        config.run(1).await.unwrap();
        server.lock().tables.get_mut("T").unwrap().columns.push("NEW DATE".into());
        store(&server, "T", &["1|b| 2024-03-01 10:00:02|"]);
        server.lock().faults = vec![(r#"FROM "S"."U""#, 1555)];
        let failure = config.run(2).await.unwrap_err();
        assert!(
            failure.is_transient && failure.to_string().contains("S.U: ORA-01555"),
            "{failure}"
        );
        let rows = config.warehouse.rows("d.T").await.unwrap();
        assert_eq!(rows, [json!({"ID": 1, "V": "a", "AT": "2024-03-01T10:00:01"})]);
        assert_eq!(config.tables().await, ["T", "U"]);
    }
}

#[tokio::test]
async fn a_late_row_at_the_mark_is_added_and_no_row_twice() {
    let (server, config) = config(Some("APPEND")).await;
    server.lock().create("U", &["ID NUMBER(9,0)", "V VARCHAR2(20)", "AT DATE"]);
    store(&server, "T", &["1|a|"]);
    store(&server, "U", &["1|a|1"]);
    assert!(config.run(1).await.unwrap().contains("AT is NULL in 1 row,"));
    for (number, t, u) in [
        (2, &["1|a|", "2|b|1"][..], &["1|a|1", "1|a|1"][..]),
        (3, &["1|a|", "2|b|1", "3|c|1"], &[]),
        (4, &["1|a|", "2|b|1", "3|c|1"], &["1|a|1", "1|a|1"]),
    ] {
        store(&server, "T", t);
        store(&server, "U", u);
        config.run(number).await.unwrap();
    }
    assert_eq!(config.column("T", "V").await, "a b c");
    assert_eq!(config.column("U", "V").await, "a a");
    let (sql, binds) = server.lock().statements.pop().unwrap();
    assert!(sql.ends_with(r#"WHERE (t."AT" >= :2)"#), "{sql}");
    assert_eq!(binds[1], "2024-03-01 10:00:01");
}

#[tokio::test]
async fn too_many_rows_at_the_mark_are_not_added_again() {
    let (server, config) = config(Some("APPEND")).await;
    server.lock().create("T", &["ID NUMBER(9,0)", "V VARCHAR2(20)", "AT DATE"]);
    for (number, count) in [(1, MAX_TIES), (2, MAX_TIES + 1), (3, MAX_TIES + 1)] {
        store(&server, "T", &Vec::from_iter((0..count).map(|id| format!("{id}|v|1"))));
        config.run(number).await.unwrap();
        assert_eq!(config.warehouse.client().table("d.T").await.unwrap().rows, Some(count as u64));
    }
}

#[tokio::test]
async fn a_run_that_uses_up_its_attempts_leaves_no_empty_or_staging_table() {
    for mode in [None, Some("APPEND"), Some("UPSERT")] {
        for saves in 0.. {
            let (_server, config) = config(mode).await;
            if config.run_out(saves).await.is_none() {
                assert!(saves >= 4);
                break;
            }
            for table in config.tables().await {
                assert!(table == "T" || table == "U", "{mode:?}, {saves} saves: {table}");
                assert_eq!(config.column(&table, "V").await, "a", "{mode:?}, {saves} saves");
            }
            config.run(2).await.unwrap();
            for table in ["T", "U"] {
                assert_eq!(config.column(table, "V").await, "a", "{mode:?}, {saves} saves");
            }
        }
    }
}

#[tokio::test]
async fn primary_keys_without_a_write_mode_are_refused_and_not_appended_by() {
    let (_server, mut config) = config(Some("UPSERT")).await;
    config.params.as_object_mut().unwrap().remove("writeMode");
    let refusal = config.run(1).await.unwrap_err().to_string();
    assert!(refusal.contains("params.primaryKeys") && refusal.contains("set writeMode"));
}
