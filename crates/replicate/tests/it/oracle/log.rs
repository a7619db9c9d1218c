//! From LogMiner's rows to events.

use rowonce_replicate::source::Source;
use rowonce_replicate::{Mode, Pattern, Selection};

use super::script::{DELETE, INSERT, LOCATE, Log, Redo, Script, UPDATE};
use super::server::Server;
use super::{first, follow};

const MISMATCHED: &str = r#"insert into "S"."T"("COL 1","COL 2") values (HEXTORAW('c102'),NULL);"#;

async fn changes_in(mode: Mode, large: bool, write: impl FnOnce(&mut Script)) -> Vec<String> {
    let server = Server::new();
    let source = server.source_in(mode, large);
    let from = first(&source).await;
    server.write(write);
    follow(&source, &from).await.unwrap().changes().into_iter().map(String::from).collect()
}

async fn changes(write: impl FnOnce(&mut Script)) -> Vec<String> {
    changes_in(Mode::Merge, false, write).await
}

#[track_caller]
fn assert_unreadable(changes: &[String], why: &str) {
    let [change] = changes else { panic!("{changes:?}") };
    assert!(change.starts_with("T unreadable") && change.contains(why), "{change}");
}

#[tokio::test]
async fn o1_a_new_row_is_the_conditions_overlaid_by_the_assignments() {
    let changes = changes(|script| {
        script.create("K", &["A NUMBER", "B CHAR(1)", "C XMLTYPE", "SYS_NC1$ RAW(9) HIDDEN"]);
        script.run(INSERT, "K", r#"insert into "S"."K"("B","A","SYS_NC1$") values (NULL,'1','x')"#);
        script.run(UPDATE, "K", r#"update "S"."K" set "B" = 'b' where "A" = '1' and "B" IS NULL"#);
        script.run(UPDATE, "K", r#"update "S"."K" set "A" = NULL where "A" = '1' and "B" = 'b'"#);
        let delete = r#"delete from "S"."K" where "A" IS NULL and "B" = 'b' and "C" = Unsupported"#;
        script.run(DELETE, "K", delete);
    });
    let updates = ["K 1,NULL,NULL>1,b,NULL", "K 1,b,NULL>NULL,b,NULL"];
    assert_eq!(changes.await, ["K +1,NULL,NULL", updates[0], updates[1], "K -NULL,b,NULL"]);
}

#[tokio::test]
async fn o1_a_row_that_is_not_whole_is_not_fed() {
    let write =
        |script: &mut Script| _ = script.run(UPDATE, "T", r#"update "S"."T" set "V" = 'b';"#);
    assert_eq!(changes(write).await, ["T rewritten"]);
    assert_unreadable(&changes_in(Mode::AppendOnly, false, write).await, "lacks some of the row's");
    let unlogged = changes(|script| {
        script.tables.get_mut("T").unwrap().flags.push("UNLOGGED");
        write(script);
    });
    assert_unreadable(&unlogged.await, r#"ALTER TABLE "S"."T" ADD SUPPLEMENTAL LOG DATA (ALL)"#);
}

#[tokio::test]
async fn o2_an_unreadable_change_stops_only_its_table() {
    let changes = changes(|script| {
        script.create("U", &["A NUMBER"]);
        let xid = script.begin();
        script.insert(xid, 1, "it's");
        script.log(xid, INSERT, "U", r#"insert into "S"."U"("A") values ('1');"#);
        script.insert(xid, 2, "b");
        script.commit(xid);
        script.run(255, "T", "Unsupported").info = "Object or Data type Unsupported";
        script.run(INSERT, "T", r#"insert into "S"."U"("ID","V") values ('1','a');"#);
    });
    let changes = changes.await;
    assert_unreadable(&changes[..1], "expected ) at byte 46");
    assert_eq!(changes[1], "U +1");
    assert_unreadable(&changes[2..3], "code 255: Object or Data type Unsupported");
    assert_unreadable(&changes[3..], "not what LogMiner calls it");
}

#[tokio::test]
async fn o3_pieces_are_joined_before_they_are_parsed() {
    let quotes = "'".repeat(10_000);
    let write = |script: &mut Script, keep: usize| {
        let xid = script.begin();
        let whole = script.insert(xid, 1, &quotes).clone();
        script.redo.pop();
        for (index, piece) in whole.sql.as_bytes().chunks(3999).enumerate().take(keep) {
            let (sql, is_continued) = (String::from_utf8(piece.into()).unwrap(), index < 2);
            script.redo.push(Redo { sql, is_continued, ..whole.clone() });
        }
        script.commit(xid);
    };
    assert_eq!(changes(|script| write(script, 3)).await, [format!("T +1,{}", &quotes[..5000])]);
    assert_unreadable(&changes(|script| write(script, 2)).await, "a piece of a long statement");
}

#[tokio::test]
async fn o4_only_committed_work_is_fed_in_the_order_of_commits() {
    let changes = changes(|script| {
        let [early, undone, open, late] = [(); 4].map(|()| script.begin());
        for (xid, id) in [(late, 1), (undone, 2), (early, 3), (open, 4), (undone, 5), (late, 6)] {
            script.insert(xid, id, "a");
        }
        script.delete(undone, 5, "a").undoing();
        script.roll_back(undone);
        script.commit(early);
        script.commit(late);
    });
    assert_eq!(changes.await, ["T +3,a", "T +1,a", "T +6,a"]);
}

#[tokio::test]
async fn o4_a_savepoint_cancels_the_latest_matching_changes() {
    let changes = changes(|script| {
        let xid = script.begin();
        script.insert(xid, 1, "a");
        script.update(xid, 1, "a", "b");
        // The savepoint.
        script.update(xid, 1, "b", "c");
        script.insert(xid, 2, "x").unplaced();
        script.delete(xid, 1, "c");
        script.insert(xid, 3, "y");
        script.insert(xid, 4, "z");
        // An array of rows is undone from its first.
        script.delete(xid, 3, "y").undoing();
        script.delete(xid, 4, "z").undoing();
        script.insert(xid, 1, "c").undoing();
        script.log(xid, DELETE, "T", r#"delete from "S"."T";"#).at(2).undoing();
        let undo = r#"update "S"."T" set "V" = 'b';"#;
        script.log(xid | u64::from(u32::MAX), UPDATE, "T", undo).at(1).undoing();
        script.insert(xid, 2, "again");
        script.commit(xid);
    });
    assert_eq!(changes.await, ["T +1,a", "T 1,a>1,b", "T +2,again"]);
}

#[tokio::test]
async fn o4_a_rollback_that_matches_nothing_is_an_error() {
    let changes = changes(|script| {
        let xid = script.begin();
        script.insert(xid, 1, "a");
        script.delete(xid, 2, "a").undoing();
        script.commit(xid);
    });
    assert_unreadable(&changes.await, "a rollback to a savepoint matches no change");
}

#[tokio::test]
async fn o5_a_change_that_the_dictionary_no_longer_fits_has_the_table_copied() {
    for (status, info) in [(2, "Dictionary Version Mismatch"), (0, "")] {
        let write = |script: &mut Script| {
            let redo = script.run(INSERT, "T", MISMATCHED);
            (redo.status, redo.info) = (status, info);
        };
        assert_eq!(changes(write).await, ["T rewritten"]);
        assert_unreadable(&changes_in(Mode::AppendOnly, false, write).await, "was altered before");
    }
}

#[tokio::test]
async fn o7_commits_that_share_an_scn_are_one_transaction() {
    let server = Server::new();
    let source = server.source();
    let from = first(&source).await;
    let scn = server.write(|script| {
        script.logs.push(Log { thread: 2, sequence: 40, first: 20, next: None });
        let [a, b] = [script.begin(), script.begin()];
        script.insert(a, 1, "a").thread = 2;
        script.insert(b, 2, "b");
        script.commit(a).thread = 2;
        script.scn -= 1;
        script.commit(b).scn
    });
    let begin = format!("begin {scn} at {}", (1_700_000_000 + scn) * 1000);
    assert_eq!(follow(&source, &from).await.unwrap().lines, [&begin, "T +2,b", "T +1,a"]);
}

#[tokio::test]
async fn a_transaction_whose_start_or_end_is_not_in_the_log_has_its_tables_copied() {
    let changes = changes(|script| {
        script.insert(9 << 32, 1, "no start");
        script.commit(9 << 32);
        script.log(8 << 32, 5, "T", "truncate table t");
        script.commit(8 << 32);
        let xid = script.begin();
        script.insert(xid, 2, "no end");
        script.log(xid + 1, 6, "", "set transaction read write;");
    });
    assert_eq!(changes.await, ["T rewritten"; 3]);
}

#[tokio::test]
async fn o8_ddl_is_a_truncation_harmless_or_a_reason_to_copy() {
    for (sql, expected) in [
        ("/* drop */ truncate -- a\n table s.t reuse storage;", &["T truncated"][..]),
        ("TRUNCATE TABLE T CASCADE", &["T truncated", "U rewritten"]),
        (r#"ALTER TABLE "S"."T" ADD ("DEFAULT" NUMBER)"#, &["altered"]),
        ("alter table t add constraint c check (v <> 'drop')", &["altered"]),
        ("alter table t drop constraint c", &["altered"]),
        ("create index i on t (v)", &["altered"]),
        (r#"ALTER TABLE "S"."T" RENAME TO "BIN$x==$0" ;"#, &["altered"]),
        ("alter table t add tier number default 7 not null", &["T rewritten"]),
        ("alter table s.t drop column v", &["T rewritten"]),
        ("alter table t rename column v to w", &["T rewritten"]),
        ("alter table t truncate partition p", &["T rewritten"]),
        ("alter table t move including rows where id > 1", &["T rewritten"]),
        ("alter table t exchange partition p with table s.u", &["T rewritten", "U rewritten"]),
        ("rename t to u", &["U rewritten"]),
        ("flashback table t to before drop", &["T rewritten"]),
    ] {
        let changes = changes(|script| {
            script.create("U", &["A NUMBER"]);
            script.ddl("T", sql);
        });
        assert_eq!(changes.await, expected, "{sql}");
    }
    assert!(changes(|script| script.ddl("P", "alter package p compile")).await.is_empty());
}

fn write_documents(script: &mut Script) {
    script.create("T", &["ID NUMBER(9,0) KEY", "V VARCHAR2(20)", "DOC CLOB"]);
    let insert =
        |id| format!(r#"insert into "S"."T"("ID","V","DOC") values ('{id}','a',EMPTY_CLOB())"#);
    let row = |id, v| format!(r#"where "ID" = '{id}' and "V" = '{v}'"#);
    let xid = script.begin();
    for id in [1, 2] {
        script.log(xid, INSERT, "T", &insert(id)).unplaced();
        let fill = format!(r#"update "S"."T" set "DOC" = 'short' {}"#, row(id, "a"));
        script.log(xid, UPDATE, "T", &fill).at(id);
    }
    script.log(xid, DELETE, "T", r#"delete from "S"."T""#).at(2).undoing();
    script.commit(xid);
    script.store("T", &["1|a|short"]);

    let xid = script.begin();
    script.update(xid, 1, "a", "b");
    script.commit(xid);
    script.store("T", &["1|b|short"]);
    let locate = format!(r#"select "DOC" into loc_c from "S"."T" {} for update;"#, row(1, "b"));
    script.run(LOCATE, "T", &format!("DECLARE loc_c CLOB; BEGIN {locate}"));
    script.store("T", &["1|b|long"]);
}

#[tokio::test]
async fn o8_large_objects_are_null_or_as_they_were_at_each_commit() {
    assert_eq!(changes(write_documents).await, ["T +1,a,NULL", "T 1,a,NULL>1,b,NULL"]);
    assert_eq!(
        changes_in(Mode::Merge, true, write_documents).await,
        ["T +1,a,short", "T >1,a,short", "T 1,a,NULL>1,b,short", "T >1,b,long"]
    );
    let too_old = changes_in(Mode::Merge, true, |script| {
        write_documents(script);
        script.faults.push(("AS OF SCN", 1555));
    });
    assert_eq!(too_old.await, ["T rewritten"; 3]);
}

#[tokio::test]
async fn a_key_that_one_row_leaves_and_another_took_keeps_its_row() {
    let shift = |script: &mut Script| {
        let xid = script.begin();
        script.rekey(xid, 1, 2, "a");
        script.rekey(xid, 2, 3, "b");
        script.commit(xid);
        script.store("T", &["2|a", "3|b"]);
    };
    assert_eq!(changes(shift).await, ["T 1,a>2,a", "T 2,b>3,b", "T >2,a"]);
    assert_eq!(changes_in(Mode::AppendOnly, false, shift).await, ["T 1,a>2,a", "T 2,b>3,b"]);
    let deferred = changes(|script| {
        script.tables.get_mut("T").unwrap().flags.push("DEFERRABLE");
        let xid = script.begin();
        script.insert(xid, 1, "new");
        script.delete(xid, 1, "old");
        script.commit(xid);
        script.store("T", &["1|new"]);
    });
    assert_eq!(deferred.await, ["T +1,new", "T -1,old", "T >1,new"]);
}

#[tokio::test]
async fn g10_a_transaction_larger_than_memory_passes_whole() {
    let changes = changes(|script| {
        let xid = script.begin();
        (0..20_000).for_each(|id| _ = script.insert(xid, id, "a"));
        script.switch(1);
        (18_000..20_000).rev().for_each(|id| _ = script.delete(xid, id, "a").undoing());
        script.commit(xid);
    });
    assert!(changes.await.into_iter().eq((0..18_000).map(|id| format!("T +{id},a"))));
}

#[tokio::test]
async fn only_the_selected_tables_of_the_pluggable_database_are_fed() {
    let server = Server::new();
    let include = vec![Pattern { schema: "S".into(), table: "T".into(), columns: Vec::new() }];
    let source = server.source_of(Selection { include, exclude: Vec::new() }, Mode::Merge, false);
    server.lock().container = Some("SHOP");
    let from = first(&source).await;
    server.write(|script| {
        script.create("U", &["A NUMBER"]);
        script.run(INSERT, "U", "not even SQL");
        script.ddl("U", "truncate table u");
        script.add(1, "a");
    });
    assert_eq!(follow(&source, &from).await.unwrap().changes(), ["T +1,a"]);
    assert_eq!(source.tables().await.unwrap().len(), 1);
}
