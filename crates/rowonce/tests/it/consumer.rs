//! A consumer's calls.

use std::time::Duration;

use futures_util::FutureExt;
use rowonce::consumer::{Bundle, Consumer, ConsumerBuilder, Fault as Cause, Start};
use rowonce::{Error, NosqlEndpoint};

use crate::*;

pub(crate) const GROUP: &str = "g";
/// For what must come. No test that passes waits this long.
pub(crate) const PATIENCE: Duration = Duration::from_secs(60);

impl Setup {
    /// A table with the rows `0..rows`.
    pub(crate) async fn filled(rows: u64) -> Self {
        let setup = Self::with_ids().await;
        setup.append(TABLE, 0..rows).await;
        setup
    }

    pub(crate) async fn append(&self, table: &str, rows: Range<u64>) {
        let writer = self.client.writer(table).create_with(&"id:INT64".parse().unwrap());
        let writer = writer.ordered().await.unwrap();
        for row in ids(rows) {
            writer.write(&row).await.unwrap();
        }
        writer.finish().await.unwrap();
    }

    pub(crate) fn member(&self) -> ConsumerBuilder {
        self.client.consumer(GROUP).table(TABLE, Start::Earliest)
    }

    pub(crate) async fn manual(&self) -> Consumer {
        self.member().manual_commit().build().await.unwrap()
    }

    pub(crate) async fn lag(&self) -> u64 {
        self.client.group(GROUP, None).await.unwrap().lag()
    }
}

pub(crate) fn ids_of(bundle: &Bundle) -> Vec<u64> {
    let id = |row: Option<Value>| row.unwrap()["id"].as_u64().unwrap();
    bundle.records().map(|record| id(record.unwrap().row().unwrap())).collect()
}

pub(crate) async fn next(consumer: &mut Consumer, limit: u32) -> Vec<u64> {
    ids_of(&consumer.poll(limit, PATIENCE).await.unwrap())
}

/// All that is there now, in order.
pub(crate) async fn rest(consumer: &mut Consumer) -> Vec<u64> {
    let mut ids = Vec::new();
    loop {
        let bundle = consumer.poll(1000, Duration::ZERO).await.unwrap();
        ids.extend(ids_of(&bundle));
        if bundle.is_empty() {
            ids.sort_unstable();
            return ids;
        }
    }
}

pub(crate) fn cause<T: std::fmt::Debug>(outcome: rowonce::Result<T>) -> Cause {
    let error = outcome.unwrap_err();
    error.fault().unwrap_or_else(|| panic!("{error:?}"))
}

#[tokio::test]
async fn a_poll_keeps_to_its_limit_and_is_empty_when_nothing_comes() {
    let setup = Setup::filled(5).await;
    let mut consumer = setup.manual().await;
    assert!(consumer.poll(0, PATIENCE).await.unwrap().is_empty(), "zero is a heartbeat");
    let bundle = consumer.poll(2, PATIENCE).await.unwrap();
    assert_eq!((ids_of(&bundle), bundle.len(), bundle.events_remaining()), (vec![0, 1], 2, 3));
    assert_eq!(next(&mut consumer, u32::MAX).await, [2, 3, 4]);
    let empty = consumer.poll(10, Duration::from_millis(10)).await.unwrap();
    assert!(empty.is_empty() && empty.messages().is_empty() && empty.records().count() == 0);
}

#[tokio::test]
async fn a_poll_waits_at_the_warehouse_for_the_next_row() {
    let setup = Setup::filled(0).await;
    let mut consumer = setup.manual().await;
    consumer.poll(0, Duration::ZERO).await.unwrap();
    let polls = || setup.warehouse.faults().calls(Call::Poll);
    let write = async {
        until(async || polls() > 1).await;
        setup.append(TABLE, 7..8).await;
    };
    let (bundle, ()) = tokio::join!(consumer.poll(10, Duration::MAX), write);
    assert_eq!(ids_of(&bundle.unwrap()), [7]);
}

#[tokio::test]
async fn automatic_commit_covers_the_poll_before_and_at_a_close_the_last() {
    let setup = Setup::filled(6).await;
    let mut crashed = setup.member().member_id("a").build().await.unwrap();
    assert_eq!([next(&mut crashed, 2).await, next(&mut crashed, 2).await], [[0, 1], [2, 3]]);
    let mut closed = setup.member().member_id("a").build().await.unwrap();
    assert_eq!(next(&mut closed, 3).await, [2, 3, 4]);
    assert_eq!(cause(crashed.poll(1, PATIENCE).await), Cause::Fenced);

    closed.close().await.unwrap();
    closed.close().await.unwrap();
    assert!(closed.poll(1, PATIENCE).await.unwrap_err().to_string().contains("closed"));
    assert_eq!(rest(&mut setup.manual().await).await, [5]);
}

#[tokio::test]
async fn a_reset_and_a_successor_get_what_was_not_committed() {
    let setup = Setup::filled(6).await;
    let mut consumer = setup.manual().await;
    next(&mut consumer, 2).await;
    consumer.commit(PATIENCE).await.unwrap();
    assert_eq!([next(&mut consumer, 2).await, next(&mut consumer, 2).await], [[2, 3], [4, 5]]);
    consumer.reset().await.unwrap();
    assert_eq!(next(&mut consumer, 1).await, [2]);
    consumer.close().await.unwrap();
    assert_eq!(rest(&mut setup.manual().await).await, [2, 3, 4, 5]);
}

#[tokio::test]
async fn committing_a_bundle_covers_the_earlier_ones_and_no_later() {
    let setup = Setup::filled(8).await;
    let (mut consumer, mut bundles) = (setup.manual().await, Vec::new());
    for _ in 0..3 {
        bundles.push(consumer.poll(2, PATIENCE).await.unwrap());
    }
    consumer.commit_bundle(&bundles[1]).await.unwrap();
    consumer.commit_bundle(&bundles[0]).await.unwrap();
    assert_eq!(next(&mut consumer, 2).await, [6, 7], "reading goes on from where it was");
    consumer.reset().await.unwrap();
    assert_eq!(rest(&mut consumer).await, [4, 5, 6, 7]);
}

#[tokio::test]
async fn a_start_counts_only_for_a_new_table_or_a_force_reset() {
    let setup = Setup::filled(2).await;
    let from = |start| setup.client.consumer(GROUP).table(TABLE, start).member_id("a");
    from(Start::Latest).build().await.unwrap();
    setup.append(TABLE, 2..3).await;
    assert_eq!(rest(&mut from(Start::Earliest).build().await.unwrap()).await, [2]);

    let mut forced = from(Start::Earliest).force_reset().build().await.unwrap();
    let bundle = forced.poll(10, PATIENCE).await.unwrap();
    let times: Vec<_> = bundle.records().map(|it| it.unwrap().modified_millis()).collect();
    assert_eq!(ids_of(&bundle), [0, 1, 2]);
    let mut timed = from(Start::AtTime(times[2])).force_reset().build().await.unwrap();
    let expected: Vec<u64> = (0..3).filter(|&id| times[id as usize] == times[2]).collect();
    assert_eq!(rest(&mut timed).await, expected);
}

#[tokio::test]
async fn tables_come_and_go_by_any_name_in_the_configured_compartment() {
    let setup = Setup::filled(1).await;
    setup.append("d.u", 10..11).await;
    setup.append("e.u", 20..21).await;
    let ocid = setup.client.streamed_table("e.u", None).await.unwrap().ocid().to_owned();
    let builder = setup.client.consumer(GROUP).compartment("d");
    let mut consumer = builder.table("t", Start::Earliest).build().await.unwrap();
    consumer.add_table("u", None, Start::Earliest).await.unwrap();
    consumer.add_table("u", Some("e"), Start::Earliest).await.unwrap();
    assert_eq!(rest(&mut consumer).await, [0, 10, 20]);

    for again in [&ocid, "e.u", "local.e.u", "local:e.u", "projects/local/datasets/e/tables/u"] {
        consumer.add_table(again, None, Start::Earliest).await.unwrap();
        assert!(rest(&mut consumer).await.is_empty(), "{again} is there already");
        consumer.remove_table(again, None).await.unwrap();
        consumer.remove_table(again, None).await.unwrap();
        consumer.add_table(again, None, Start::Earliest).await.unwrap();
        assert_eq!(rest(&mut consumer).await, [20], "removing {again} forgets its commits");
    }
    consumer.remove_table("u", None).await.unwrap();
    let group = setup.client.group(GROUP, Some("d")).await.unwrap();
    let tables: Vec<_> = group.tables.iter().map(|it| (&*it.compartment, &*it.name)).collect();
    assert_eq!(tables, [("d", "t"), ("e", "u")]);
    assert_eq!(cause(setup.client.group(GROUP, None).await), Cause::UnknownGroup);

    let other = setup.client.consumer("h").compartment("d").table_in("e", "u", Start::Earliest);
    assert_eq!(rest(&mut other.build().await.unwrap()).await, [20]);
}

#[tokio::test]
async fn a_group_with_members_is_deleted_only_by_force() {
    let setup = Setup::filled(3).await;
    let (client, mut consumer) = (&setup.client, setup.manual().await);
    next(&mut consumer, 1).await;
    consumer.commit(PATIENCE).await.unwrap();
    let [group] = &client.groups(None).await.unwrap()[..] else { panic!() };
    assert_eq!((&*group.id, group.members.len(), group.lag()), (GROUP, 1, 2));
    assert!(group.oldest_uncommitted_ms.is_some());

    assert_eq!(cause(client.delete_group(GROUP, None, false).await), Cause::GroupInUse);
    client.delete_group(GROUP, Some("elsewhere"), true).await.unwrap();
    assert_eq!(next(&mut consumer, 1).await, [1]);
    client.delete_group(GROUP, None, true).await.unwrap();
    assert_eq!(cause(consumer.poll(1, PATIENCE).await), Cause::UnknownGroup);
    assert_eq!(client.groups(None).await.unwrap(), []);
    assert_eq!(rest(&mut setup.manual().await).await, [0, 1, 2]);
}

#[tokio::test]
async fn an_evicted_member_can_rejoin_and_repeats_no_force_reset() {
    let setup = Setup::filled(3).await;
    let builder = setup.member().manual_commit().force_reset();
    let mut consumer = builder.max_poll_interval(Duration::from_secs(2)).build().await.unwrap();
    next(&mut consumer, 1).await;
    consumer.commit(PATIENCE).await.unwrap();
    next(&mut consumer, 1).await;

    until(async || setup.client.group(GROUP, None).await.unwrap().members.is_empty()).await;
    assert_eq!(cause(consumer.commit(PATIENCE).await), Cause::Evicted);
    consumer.rejoin().await.unwrap();
    assert_eq!(rest(&mut consumer).await, [1, 2]);
}

#[tokio::test]
async fn a_cleared_or_dropped_table_stops_the_consumer_with_its_cause() {
    let setup = Setup::filled(1).await;
    let mut consumer = setup.manual().await;
    next(&mut consumer, 1).await;
    setup.append("d.other", 5..6).await;
    setup.client.replace_rows(TABLE, "d.other", "job").await.unwrap();
    assert_eq!(cause(consumer.poll(1, PATIENCE).await), Cause::Cleared);
    consumer.close().await.unwrap();

    let mut consumer = setup.member().force_reset().build().await.unwrap();
    assert_eq!(rest(&mut consumer).await, [5]);
    setup.client.delete_table(TABLE).await.unwrap();
    assert_eq!(cause(consumer.poll(1, PATIENCE).await), Cause::TableGone);
    consumer.add_table("d.other", None, Start::Earliest).await.unwrap();
    consumer.remove_table(TABLE, None).await.unwrap();
    assert_eq!(rest(&mut consumer).await, [5]);
}

#[tokio::test]
async fn lost_replies_and_silence_lose_and_repeat_nothing() {
    let setup = Setup::filled(9).await;
    let client =
        setup.warehouse.client_with(Client::builder().reply_timeout(Duration::from_secs(1)));
    setup.fail(Call::Group, Fault::LoseReply);
    let mut consumer = client.consumer(GROUP).table(TABLE, Start::Earliest).build().await.unwrap();
    let mut seen = Vec::new();
    for fault in [Fault::LoseReply, Fault::Cut, Fault::Silence] {
        setup.fail(Call::Poll, fault);
        seen.extend(ids_of(&consumer.poll(3, Duration::from_millis(100)).await.unwrap()));
    }
    setup.fail(Call::Group, Fault::LoseReply);
    consumer.close().await.unwrap();
    assert_eq!((seen, setup.warehouse.faults().pending()), ((0..9).collect(), 0));
    assert_eq!(setup.lag().await, 0);

    let mut consumer = setup.manual().await;
    setup.fail(Call::Group, Fault::Silence);
    let outcome = consumer.commit(Duration::from_millis(20)).await;
    assert!(matches!(outcome, Err(Error::GaveUp { .. })), "{outcome:?}");
    consumer.commit(PATIENCE).await.unwrap();
}

#[tokio::test]
async fn polls_that_are_cancelled_at_any_point_lose_and_repeat_nothing() {
    let setup = Setup::filled(200).await;
    let mut consumer = setup.member().build().await.unwrap();
    let (mut seen, mut cancelled, mut rng) = (Vec::new(), 0, fastrand::Rng::with_seed(1));
    for round in 0.. {
        let mut poll = Box::pin(consumer.poll(7, PATIENCE));
        // Now and then one runs to its end, so that a slow disk cannot starve them all.
        let mut outcome = if round % 5 == 4 { Some((&mut poll).await) } else { None };
        for _ in 0..rng.u32(..200) {
            outcome = outcome.or_else(|| (&mut poll).now_or_never());
            tokio::task::yield_now().await;
        }
        match outcome {
            Some(bundle) => seen.extend(ids_of(&bundle.unwrap())),
            None => cancelled += 1,
        }
        if seen.len() >= 200 {
            break;
        }
    }
    assert!(cancelled > 0);
    assert_eq!(seen, (0..200).collect::<Vec<_>>());
}

#[tokio::test]
async fn a_cancelled_reset_is_completed_before_a_close_can_commit() {
    let setup = Setup::filled(2).await;
    let mut consumer = setup.member().build().await.unwrap();
    next(&mut consumer, 2).await;
    setup.fail(Call::Group, Fault::Silence);
    assert!(consumer.reset().now_or_never().is_none());
    consumer.close().await.unwrap();
    assert_eq!(setup.lag().await, 2);
}

#[tokio::test]
async fn what_cannot_be_consumed_is_refused_clearly() {
    let setup = Setup::filled(0).await;
    let refusal = async |builder: ConsumerBuilder| builder.build().await.unwrap_err();
    assert!(matches!(refusal(setup.client.consumer(GROUP)).await, Error::Config(_)));
    let nameless = setup.client.consumer("").table(TABLE, Start::Earliest);
    assert!(refusal(nameless).await.to_string().contains("group id"));
    let missing = refusal(setup.member().table("d.missing", Start::Earliest)).await;
    assert!(missing.code() == Some(Code::NotFound) && missing.to_string().contains("d.missing"));
    let hasty = refusal(setup.member().max_poll_interval(Duration::ZERO)).await;
    assert!(hasty.to_string().contains("max poll interval"), "{hasty}");
    assert_eq!(setup.client.groups(None).await.unwrap(), []);

    // Neither call is sent, so it needs no server.
    let oracle = Client::nosql(NosqlEndpoint::on_premises("http://127.0.0.1:0")).await.unwrap();
    assert_eq!(oracle.table(TABLE).await.unwrap_err().code(), Some(Code::Unimplemented));
    assert_eq!(oracle.groups(None).await.unwrap_err().code(), Some(Code::Unimplemented));
}

#[test]
fn the_blocking_form_has_every_call() {
    let folder = tempfile::tempdir().unwrap();
    let client = rowonce::blocking::Client::local(&folder).unwrap();
    let schema = "id:INT64".parse().unwrap();
    for (table, row) in [(TABLE, 1), ("d.u", 2)] {
        let writer = client.writer(table, |it| it.create_with(&schema).ordered()).unwrap();
        writer.write(&id(row)).unwrap();
        writer.finish().unwrap();
    }
    let join =
        |it: ConsumerBuilder| it.table(TABLE, Start::Earliest).manual_commit().member_id("a");
    let mut consumer = client.consumer(GROUP, join).unwrap();
    consumer.poll(1, PATIENCE).unwrap();
    consumer.reset().unwrap();
    let bundle = consumer.poll(1, PATIENCE).unwrap();
    consumer.commit_bundle(&bundle).unwrap();
    consumer.add_table("u", Some("d"), Start::Earliest).unwrap();
    consumer.rejoin().unwrap();
    assert_eq!([ids_of(&bundle), ids_of(&consumer.poll(1, PATIENCE).unwrap())], [[1], [2]]);
    consumer.remove_table(TABLE, None).unwrap();
    consumer.commit(PATIENCE).unwrap();
    let group = client.wait(client.group(GROUP, None)).unwrap();
    assert_eq!((group.tables.len(), group.lag()), (1, 0));
    consumer.close().unwrap();
    client.delete_group(GROUP, None, false).unwrap();
}

#[tokio::test]
async fn reading_ahead_through_a_backlog_skips_and_commits_nothing() {
    let setup = Setup::filled(1000).await;
    let mut consumer = setup.manual().await;
    for first in [0, 100, 200, 300] {
        assert_eq!(next(&mut consumer, 100).await, Vec::from_iter(first..first + 100));
        consumer.commit(PATIENCE).await.unwrap();
    }
    assert_eq!(next(&mut consumer, 100).await, Vec::from_iter(400..500));
    assert_eq!(next(&mut consumer, 150).await, Vec::from_iter(500..650));
    consumer.reset().await.unwrap();
    assert_eq!(next(&mut consumer, 150).await, Vec::from_iter(400..550));
    assert_eq!(setup.lag().await, 600);
}

#[tokio::test]
async fn a_commit_keeps_what_another_process_has_done_to_the_group() {
    let folder = tempfile::tempdir().unwrap();
    let here = Client::local(folder.path()).await.unwrap();
    let there = Client::local(folder.path()).await.unwrap();
    let writer = here.writer(TABLE).create_with(&"id:INT64".parse().unwrap());
    let writer = writer.ordered().await.unwrap();
    writer.write(&serde_json::json!({ "id": 1 })).await.unwrap();
    writer.finish().await.unwrap();
    let member = |client: &Client| client.consumer(GROUP).table(TABLE, Start::Earliest);

    let mut first = member(&here).manual_commit().build().await.unwrap();
    assert_eq!(next(&mut first, 10).await, [1]);
    let _second = member(&there).build().await.unwrap();
    first.commit(PATIENCE).await.unwrap();

    let group = there.group(GROUP, None).await.unwrap();
    assert_eq!((group.members.len(), group.lag()), (2, 0));
}

#[tokio::test]
async fn events_that_fill_many_segments_come_whole_with_rising_ids() {
    let setup = Setup::filled(20_000).await;
    let mut consumer = setup.manual().await;
    let (mut rows, mut event_ids) = (Vec::new(), Vec::new());
    while rows.len() < 20_000 {
        let bundle = consumer.poll(7_000, PATIENCE).await.unwrap();
        rows.extend(ids_of(&bundle));
        event_ids.extend(bundle.records().map(|record| record.unwrap().id().to_owned()));
    }
    assert_eq!(rows, Vec::from_iter(0..20_000));
    let positions = event_ids.iter().map(|id| u64::from_str_radix(&id[17..], 16).unwrap());
    assert!(positions.eq(0..20_000));
}
