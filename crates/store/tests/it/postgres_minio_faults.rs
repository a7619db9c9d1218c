//! What only a cluster's store meets: servers that are unfit, out of reach, or silent at a bad moment.

use std::io::Write;
use std::process::Stdio;

use rowonce_store::{Error, Login, Outcome, Store, Txn};
use rowonce_testbed::{Link, Postgres};

use crate::site::{MINIO, POSTGRES, Site, bucket, durable_postgres, new_database};
use crate::{commit, publish, read, stage, until};

fn links() -> [Link; 2] {
    [Link::to(&[POSTGRES.port()]), Link::to(&[MINIO.port()])]
}

#[tokio::test]
async fn a_commit_whose_reply_is_lost_applies_once() {
    let (site, [link, _]) = (Site::cluster(), links());
    let store = site.open_through(link.port(), MINIO.port()).await;
    stage(&store, "s", 0, "abc").await;
    link.lose_commit_replies(1);
    let mut txn = Txn::new();
    txn.guard("a", None).put("a", "1").publish("log", "s", 0..3);
    let (outcome, published_at) = store.commit_timed(txn).await.unwrap();

    assert_eq!((outcome, link.commits_lost()), (Outcome::Committed, 1));
    assert_eq!(published_at, Some(store.head("log").await.unwrap().published_at_micros));
    assert_eq!(read(&store, 0).await.unwrap(), b"abc");
}

#[tokio::test]
async fn calls_fail_while_a_server_is_cut_off_or_silent_and_succeed_afterwards() {
    let (site, [postgres, minio]) = (Site::cluster(), links());
    let store = site.open_through(postgres.port(), minio.port()).await;
    stage(&store, "s", 0, vec![7; 1 << 20]).await;
    publish(&store, "s", 0..1).await;
    for fault in [Link::cut, Link::stall] {
        fault(&postgres);
        fault(&minio);
        let reads = futures_util::future::join_all((0..200).map(|_| store.get("a")));
        let large = store.prepare(vec![1; 300_000].into());
        let (reads, write, large) = tokio::join!(reads, store.commit(Txn::new()), large);
        for error in reads.into_iter().map(Result::err).chain([write.err(), large.err()]) {
            assert!(matches!(error, Some(Error::Unavailable { .. })), "{error:?}");
        }
        postgres.heal();
        minio.heal();
        assert_eq!(until(async || read(&store, 0).await.ok()).await, [7]);
        assert_eq!(commit(&store, |txn| txn.put("a", "")).await, Outcome::Committed);
    }
}

#[tokio::test]
async fn what_was_committed_outlasts_a_crash_of_the_database() {
    let server = durable_postgres();
    let site =
        Site { cluster: Some((new_database(&server), MINIO.create_bucket())), ..Site::embedded() };
    let store = site.open().await;
    stage(&store, "s", 0, "abc").await;
    publish(&store, "s", 0..2).await;
    assert_eq!(read(&store, 0).await.unwrap(), b"ab");
    server.crash();
    server.start_again();
    publish(&store, "s", 2..3).await;
    assert_eq!(read(&store, 0).await.unwrap(), b"abc");
}

#[tokio::test]
async fn a_session_that_is_frozen_with_its_locks_is_ended() {
    let site = Site::cluster();
    let (store, database) = (site.open().await, &site.cluster.as_ref().unwrap().0.database);
    let mut psql = POSTGRES.client("psql", database);
    let mut frozen =
        psql.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    let lock = "BEGIN; SELECT pg_advisory_xact_lock(1919907695, 1);";
    writeln!(frozen.stdin.as_ref().unwrap(), "{lock}").unwrap();
    let held = "SELECT count(*) FROM pg_locks JOIN pg_database ON oid = database
                WHERE locktype = 'advisory' AND datname = current_database()";
    until(async || (POSTGRES.sql(database, held) == "1").then_some(())).await;

    assert_eq!(commit(&store, |txn| txn.put("a", "")).await, Outcome::Committed);
    frozen.wait().unwrap();
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn the_lease_of_a_node_that_is_cut_off_moves() {
    let (site, [link, _]) = (Site::cluster(), links());
    let cut_off = site.open_through(link.port(), MINIO.port()).await.join().await.unwrap();
    let lease = cut_off.acquire("kind", "a").await.unwrap().unwrap();
    let other = site.open().await.join().await.unwrap();
    link.cut();
    let _next = until(async || other.acquire("kind", "a").await.unwrap()).await;
    lease.lost().await;
    assert!(!cut_off.is_in_touch());

    link.heal();
    until(async || cut_off.is_in_touch().then_some(())).await;
    assert_eq!(lease.store().commit(Txn::new()).await, Err(Error::Fenced));
}

#[tokio::test]
async fn a_key_that_the_database_cannot_index_fails_its_own_transaction_only() {
    let site = Site::cluster();
    let store = site.open().await;
    let long: String = (0..400).map(|_| rowonce_store::Version::unique().to_string()).collect();
    let (mut bad, mut good) = (Txn::new(), Txn::new());
    bad.put("a", "bad").put(&long, "");
    good.put("a", "good");
    let (bad, good) = tokio::join!(store.commit(bad), store.commit(good));
    assert!(matches!(bad, Err(Error::Unsuitable { .. })), "{bad:?}");
    assert_eq!(good, Ok(Outcome::Committed));
}

#[tokio::test]
async fn unfit_servers_are_refused_with_the_fix() {
    let site = Site::cluster();
    let (login, name) = site.cluster.clone().unwrap();
    let refuses = async |login: &Login, name: &str, part: &str| {
        let opened =
            Store::connect(login.clone(), bucket(name, MINIO.port()), site.directory.path());
        let message = opened.await.err().expect(part).to_string();
        assert!(message.contains(part), "{message}");
    };
    refuses(&login, "missing", "check that the bucket exists").await;
    drop(site.open().await);
    refuses(&login, &MINIO.create_bucket(), "has its files elsewhere").await;
    refuses(&Login { database: "missing".into(), ..login.clone() }, &name, "does not exist").await;
    let unsynced = Postgres::builder().access_rule("host all all all trust").start();
    refuses(&new_database(&unsynced), &name, "set fsync = on").await;

    let lax = new_database(&POSTGRES);
    POSTGRES
        .sql("postgres", &format!("ALTER DATABASE {} SET synchronous_commit = off", lax.database));
    refuses(&lax, &name, "SET synchronous_commit = on").await;
    POSTGRES.sql("postgres", "CREATE ROLE plain LOGIN");
    refuses(&Login { user: "plain".into(), ..new_database(&POSTGRES) }, &name, "CREATE on").await;
}

#[tokio::test]
async fn torn_pages_and_a_standby_that_is_not_waited_for_are_refused() {
    let server = Postgres::builder().setting("fsync", "on").setting("synchronous_commit", "local");
    let server = server.access_rule("host all all all trust").start();
    let site =
        Site { cluster: Some((new_database(&server), MINIO.create_bucket())), ..Site::embedded() };
    // With no standby, `local` is as safe as `on`.
    drop(site.open().await);
    for (setting, value, fix) in [
        ("synchronous_standby_names", "other", "SET synchronous_commit = on"),
        ("full_page_writes", "off", "set full_page_writes = on"),
    ] {
        let script = format!("ALTER SYSTEM RESET ALL; ALTER SYSTEM SET {setting} = {value}");
        server.sql("postgres", &script);
        server.start_again();
        let message = site.try_open().await.err().expect(setting).to_string();
        assert!(message.contains(fix), "{message}");
    }
}

#[tokio::test]
async fn rows_and_marks_are_dated_by_the_clock_of_the_database() {
    let site = Site::cluster();
    POSTGRES.set_clock_ahead(&site.cluster.as_ref().unwrap().0.database, 8);
    let store = site.open().await;
    stage(&store, "s", 0, "abc").await;
    let before = store.now_micros().await.unwrap();
    let _ = commit(&store, |txn| txn.mark("log", "m").publish("log", "s", 0..3)).await;
    let during = before..store.now_micros().await.unwrap();
    let (head, marks) = store.marks("log").await.unwrap();
    assert!(during.contains(&head.published_at_micros) && during.contains(&marks[0].at_micros));
}

#[tokio::test]
async fn stores_that_share_a_bucket_leave_each_others_files_alone() {
    let first = Site::cluster();
    let shared = (new_database(&POSTGRES), first.cluster.clone().unwrap().1);
    let second = Site { cluster: Some(shared), ..Site::embedded() };
    stage(&first.open().await, "s", 0, vec![7; 1 << 20]).await;
    assert_eq!(second.open().await.sweep(std::time::Duration::ZERO).await, Ok(0));
    assert_eq!(first.batch_files().await.len(), 1);
}
