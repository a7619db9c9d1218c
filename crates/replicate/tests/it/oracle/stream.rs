//! The source through the engine, into a warehouse.

use std::collections::BTreeMap;

use rowonce_replicate::source::Start;
use rowonce_replicate::{Failure, Mode};
use serde_json::json;

use super::script::{INSERT, Script};
use super::server::Server;
use crate::support::{Rig, until};

async fn rig(mode: Mode) -> (Server, Rig) {
    let server = Server::new();
    server.lock().store("T", &["1|a", "2|b"]);
    let rig = Rig::new(server.source_in(mode, true), mode).await;
    rig.sync().await;
    (server, rig)
}

/// One session's share of `T`, which no other touches.
#[derive(Default)]
struct Writer {
    xid: Option<u64>,
    committed: BTreeMap<u32, String>,
    /// The open transaction's changes: an id, and its value before and after.
    changes: Vec<(u32, Option<String>, Option<String>)>,
}

fn log(script: &mut Script, xid: u64, id: u32, old: Option<&str>, new: Option<&str>) {
    match (old, new) {
        (Some(old), Some(new)) => script.update(xid, id, old, new),
        (Some(old), None) => script.delete(xid, id, old),
        (None, new) => script.insert(xid, id, new.unwrap()),
    };
}

/// Lets one writer do one thing, and gives the number of changes that this committed.
fn step(script: &mut Script, writers: &mut [Writer], random: &mut fastrand::Rng) -> usize {
    let index = random.usize(..writers.len());
    let writer = &mut writers[index];
    let xid = *writer.xid.get_or_insert_with(|| script.begin());
    match random.u8(..10) {
        0 => {
            let savepoint = random.usize(..=writer.changes.len());
            for (id, old, new) in writer.changes.drain(savepoint..).rev() {
                log(script, xid, id, new.as_deref(), old.as_deref());
                script.redo.last_mut().unwrap().undoing();
            }
        }
        1 => {
            script.roll_back(xid);
            script.switch(1);
            (writer.xid, writer.changes) = (None, Vec::new());
        }
        2 | 3 => {
            let count = writer.changes.len();
            for (id, _, new) in writer.changes.drain(..) {
                match new {
                    Some(new) => writer.committed.insert(id, new),
                    None => writer.committed.remove(&id),
                };
            }
            writer.xid = None;
            script.commit(xid);
            let rows = writers.iter().flat_map(|it| &it.committed);
            script.store("T", &rows.map(|(id, v)| format!("{id}|{v}")).collect::<Vec<_>>());
            return count;
        }
        _ => {
            let id = index as u32 * 10 + random.u32(..6);
            let changed = writer.changes.iter().rfind(|it| it.0 == id).map(|it| it.2.clone());
            let old = changed.unwrap_or_else(|| writer.committed.get(&id).cloned());
            let new = (old.is_none() || random.bool()).then(|| format!("v{}", script.scn));
            log(script, xid, id, old.as_deref(), new.as_deref());
            writer.changes.push((id, old, new));
        }
    }
    0
}

#[tokio::test]
async fn random_transactions_stand_once_through_kills() {
    for (seed, mode) in [Mode::Merge, Mode::AppendOnly].into_iter().enumerate() {
        let (server, mut random) = (Server::new(), fastrand::Rng::with_seed(seed as u64));
        let mut writers: [Writer; 3] = Default::default();
        let mut work = |writers: &mut [Writer]| -> usize {
            (0..60).map(|_| step(&mut server.lock(), writers, &mut random)).sum()
        };
        work(&mut writers);
        let rig = Rig::new(server.source_in(mode, false), mode).await;
        rig.sync().await;
        let mut rows = writers.iter().map(|it| it.committed.len()).sum::<usize>();
        for _ in 0..4 {
            rows += work(&mut writers);
            rig.while_running(async |replicator| {
                until(async || {
                    rows += work(&mut writers);
                    replicator.status().borrow().changes > 0
                })
                .await;
            })
            .await;
        }
        rig.sync().await;
        rig.assert_equal().await;
        if mode == Mode::AppendOnly {
            assert_eq!(rig.raw_rows("S_T").await.len(), rows);
        }
    }
}

#[tokio::test]
async fn shifted_keys_and_a_truncation_leave_the_sources_rows() {
    let (server, rig) = rig(Mode::Merge).await;
    server.write(|script| {
        let xid = script.begin();
        script.rekey(xid, 1, 2, "a");
        script.rekey(xid, 2, 3, "b");
        script.commit(xid);
        script.store("T", &["2|a", "3|b"]);
    });
    rig.sync().await;
    assert_eq!(rig.rows("S_T").await, [json!({"ID": 2, "V": "a"}), json!({"ID": 3, "V": "b"})]);
    server.write(|script| {
        script.add(4, "gone");
        script.ddl("T", "truncate table t");
        script.add(5, "kept");
        script.store("T", &["5|kept"]);
    });
    rig.sync().await;
    assert_eq!(rig.rows("S_T").await, [json!({"ID": 5, "V": "kept"})]);
}

#[tokio::test]
async fn o5_a_table_that_was_altered_during_a_pause_is_copied_again() {
    let (server, rig) = rig(Mode::Merge).await;
    server.write(|script| {
        let sql =
            r#"insert into "S"."T"("COL 1","COL 2") values (HEXTORAW('c104'),HEXTORAW('63'))"#;
        let redo = script.run(INSERT, "T", sql);
        (redo.status, redo.info) = (2, "Dictionary Version Mismatch");
        script.ddl("T", "alter table t add tier number(1) default 7 not null");
        let table = script.tables.get_mut("T").unwrap();
        table.columns.push("TIER NUMBER(1,0) DEFAULT".into());
        script.store("T", &["1|a|7", "2|b|7", "3|c|7"]);
    });
    rig.sync().await;
    assert_eq!(rig.rows("S_T").await[2], json!({"ID": 3, "V": "c", "TIER": 7}));
    rig.assert_equal().await;
}

#[tokio::test]
async fn o2_an_unreadable_table_has_an_error_until_it_is_backfilled_and_others_go_on() {
    let (server, rig) = rig(Mode::Merge).await;
    server.lock().create("U", &["A NUMBER(9,0) KEY"]);
    rig.sync().await;
    server.write(|script| {
        script.add(3, "it's");
        script.store("T", &["1|a", "2|b", "3|it's"]);
        script.run(INSERT, "U", r#"insert into "S"."U"("A") values ('1');"#);
        script.store("U", &["1"]);
    });
    rig.sync().await;
    assert_eq!((rig.rows("S_T").await.len(), rig.rows("S_U").await.len()), (2, 1));
    let object = rig.object("S", "T").await;
    assert!(format!("{object:?}").contains("cannot be read: expected )"), "{object:?}");
    rig.state().start_backfill(&object.id(), None).await.unwrap();
    rig.sync().await;
    rig.assert_equal().await;
}

#[tokio::test]
async fn o6_a_missing_archive_stops_the_stream_until_it_is_recovered() {
    let (server, rig) = rig(Mode::Merge).await;
    server.write(|script| {
        script.add(3, "c");
        script.store("T", &["1|a", "2|b", "3|c"]);
        script.switch(1);
        script.purge(1, 1);
        script.tick();
    });
    let failure = rig.try_sync().await.unwrap_err();
    assert!(matches!(failure, Failure::PositionLost(_)), "{failure:?}");
    rig.replicator().position(&Start::NextAvailable).await.unwrap();
    rig.sync().await;
    rig.assert_equal().await;
}

#[tokio::test]
async fn o6_a_chunk_whose_undo_is_gone_is_read_at_a_new_scn() {
    let server = Server::new();
    server.write(|script| {
        script.store("T", &(1..=8).map(|id| format!("{id}|a")).collect::<Vec<_>>());
        script.faults.push((r#"t."ID" > "#, 1555));
    });
    let rig = Rig::new(server.source(), Mode::Merge).await;
    let chunks = || {
        let statements = server.lock().statements.clone().into_iter();
        statements.filter(|it| it.0.contains("FETCH FIRST")).map(|it| it.1).collect::<Vec<_>>()
    };
    rig.while_running(async |_| {
        until(async || chunks().len() >= 2).await;
        server.write(|script| {
            script.faults.clear();
            script.add(9, "a");
            script.store("T", &(1..=9).map(|id| format!("{id}|a")).collect::<Vec<_>>());
        });
        until(async || rig.rows("S_T").await.len() == 9).await;
    })
    .await;
    let chunks = chunks();
    assert_ne!(chunks[0][0], chunks.last().unwrap()[0]);
    assert_eq!(chunks.iter().filter(|binds| binds.len() == 1).count(), 1, "{chunks:?}");
    rig.sync().await;
    rig.assert_equal().await;
}
