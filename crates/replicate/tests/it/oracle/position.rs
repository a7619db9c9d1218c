//! Starting, restarting, and gaps.

use rowonce_replicate::source::{ErrorKind, Event, Feed, Position, Source, Start};
use tokio::sync::{mpsc, watch};

use super::script::{Log, Script};
use super::server::Server;
use super::{first, follow};

#[tokio::test]
async fn a_new_stream_has_the_whole_of_a_transaction_that_was_open_at_its_start() {
    for start in [Start::First, Start::MostRecent] {
        let server = Server::new();
        let xid = server.write(|script| {
            let xid = script.begin();
            script.insert(xid, 1, "open");
            script.switch(1);
            script.add(2, "before");
            xid
        });
        let source = server.source();
        let from = source.start(&start, None).await.unwrap();
        assert_eq!(from.order, server.lock().scn);
        server.lock().commit(xid);
        assert_eq!(follow(&source, &from).await.unwrap().changes(), ["T +1,open"]);
    }
}

#[tokio::test]
async fn o7_a_restart_from_any_position_gives_exactly_the_rest() {
    for seed in 0..4 {
        let (server, mut random) = (Server::new(), fastrand::Rng::with_seed(seed));
        let source = server.source();
        let from = first(&source).await;
        let mut expected = Vec::new();
        server.write(|script| {
            let mut open = [(); 4].map(|()| (script.begin(), Vec::new()));
            for id in 0..200 {
                let (xid, ids) = &mut open[random.usize(..4)];
                match random.u8(..12) {
                    0..5 => {
                        script.insert(*xid, id, "a");
                        ids.push(id);
                    }
                    5 => ids
                        .pop()
                        .into_iter()
                        .for_each(|id| _ = script.delete(*xid, id, "a").undoing()),
                    6 => script.switch(1),
                    7 => {
                        script.roll_back(*xid);
                        (*xid, *ids) = (script.begin(), Vec::new());
                    }
                    _ => {
                        // Often at the SCN of the commit before.
                        let has_row_at_scn = script.redo.last().unwrap().scn == script.scn;
                        script.scn -= u64::from(has_row_at_scn && random.bool());
                        script.commit(*xid);
                        expected.extend(ids.drain(..).map(|id| format!("T +{id},a")));
                        (*xid, script.scn) = (u64::from(id + 1000) << 32, script.scn - 1);
                        script.log(*xid, 6, "", "");
                    }
                }
            }
        });
        let all = follow(&source, &from).await.unwrap();
        assert_eq!(all.changes(), expected, "seed {seed}");
        for (before, position) in &all.positions {
            let rest = follow(&source, position).await.unwrap();
            assert_eq!(rest.lines, all.lines[*before..], "seed {seed} from {position:?}");
        }
    }
}

#[tokio::test]
async fn an_idle_stream_moves_on_so_that_old_archives_may_go() {
    let server = Server::new();
    let source = server.source();
    let from = first(&source).await;
    server.write(|script| (0..9).for_each(|_| script.switch(1)));
    let idle = follow(&source, &from).await.unwrap();
    server.write(|script| {
        (1..9).for_each(|sequence| script.purge(1, sequence));
        script.add(1, "a");
    });
    assert_eq!(follow(&source, idle.end()).await.unwrap().changes(), ["T +1,a"]);
}

#[tokio::test]
async fn o7_no_position_passes_redo_that_a_thread_has_yet_to_write() {
    let server = Server::new();
    let source = server.source();
    let from = first(&source).await;
    let lagging = server.write(|script| {
        script.logs.push(Log { thread: 2, sequence: 1, first: 20, next: None });
        script.written = Some(script.tick() + 1);
        script.add(1, "a");
        script.written.unwrap()
    });
    let (events, mut batches) = mpsc::channel(1);
    let (_keep, durable) = watch::channel(from.clone());
    let feed = Feed { events, durable };
    let (outcome, ()) = tokio::join!(source.follow(&from, feed), async move {
        for _ in 0..3 {
            let batch = batches.recv().await.unwrap();
            let [Event::Reached(position)] = &batch.events[..] else {
                panic!("{batch:?}");
            };
            assert_eq!(position.order, lagging - 1);
        }
    });
    outcome.unwrap();
    server.lock().written = None;
    assert_eq!(follow(&source, &from).await.unwrap().changes(), ["T +1,a"]);
}

/// Three logs in each of two threads, with a row in each log of the first.
async fn history() -> (Server, Position, [u64; 3]) {
    let server = Server::new();
    server.lock().logs.push(Log { thread: 2, sequence: 1, first: 20, next: None });
    let from = first(&server.source()).await;
    let commits = [1, 2, 3].map(|id| {
        server.write(|script| {
            (1..3).filter(|_| id > 1).for_each(|thread| script.switch(thread));
            script.add(id, "a")
        })
    });
    (server, from, commits)
}

#[tokio::test]
async fn o6_missing_redo_loses_the_position() {
    type Damage = fn(&mut Script);
    let damages: [(Damage, &str); 7] = [
        (|script| script.purge(1, 1), "the log of thread 1"),
        (|script| script.purge(1, 2), "log 2 of thread 1"),
        (|script| script.purge(2, 2), "log 2 of thread 2"),
        (|script| script.faults.push(("/redo/1_1.log", 1284)), "1_1.log cannot be opened"),
        (|script| _ = script.log(0, 34, "", ""), "LogMiner lacks redo near SCN"),
        (|script| script.resetlogs = 2, "another one, or was restored"),
        (|script| script.scn = 50, "another one, or was restored"),
    ];
    for (damage, message) in damages {
        let (server, from, _) = history().await;
        server.write(damage);
        let error = follow(&server.source(), &from).await.unwrap_err();
        assert_eq!(error.kind, ErrorKind::PositionLost, "{error}");
        assert!(error.message.contains(message), "{error}");
    }
}

#[tokio::test]
async fn a_failure_of_the_session_is_no_gap() {
    for fault in [("/redo/1_3.log", 1284), ("v$logmnr_contents", 310), ("v$thread", 3113)] {
        let (server, from, _) = history().await;
        let source = server.source();
        server.lock().faults.push(fault);
        assert_eq!(follow(&source, &from).await.unwrap_err().kind, ErrorKind::Unavailable);
        server.lock().faults.clear();
        assert_eq!(follow(&source, &from).await.unwrap().changes().len(), 3);
    }
}

#[tokio::test]
async fn the_next_available_position_is_the_saved_one_or_the_first_after_the_last_gap() {
    let (server, saved, _) = history().await;
    let source = server.source();
    assert_eq!(source.start(&Start::NextAvailable, Some(&saved)).await.unwrap(), saved);
    server.lock().purge(2, 2);
    let next = source.start(&Start::NextAvailable, Some(&saved)).await.unwrap();
    assert_eq!(follow(&source, &next).await.unwrap().changes(), ["T +3,a"]);
    assert_eq!(source.start(&Start::NextAvailable, None).await.unwrap(), next);
}

#[tokio::test]
async fn a_stream_starts_at_any_scn_that_the_logs_have() {
    let (server, _, commits) = history().await;
    let source = server.source();
    for (scn, expected) in [(commits[1], &["T +2,a", "T +3,a"][..]), (commits[1] + 1, &["T +3,a"])]
    {
        let from = source.start(&Start::Scn(scn), None).await.unwrap();
        assert_eq!(follow(&source, &from).await.unwrap().changes(), expected);
    }
    for start in [Start::Scn(0), Start::Scn(19), Start::Scn(u64::MAX), Start::Gtids(String::new())]
    {
        assert_eq!(source.start(&start, None).await.unwrap_err().reason, "START_POSITION_INVALID");
    }
    let newer = Position { order: 100, token: "2:77.1:100".into() };
    assert_eq!(follow(&source, &newer).await.unwrap_err().reason, "POSITION_UNREADABLE");
}
