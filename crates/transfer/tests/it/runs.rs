use rowonce::Checkpoints;
use rowonce_transfer::source::Failure;
use rowonce_wire::Code::{self, FailedPrecondition, InvalidArgument, NotFound};
use rowonce_wire::transfer::*;
use serde_json::{Value, json};

use crate::rig::{DAY, MINUTE, Rig, name_of, refused, texts, until};

fn range(start: &str, end: &str) -> Value {
    let [start, end] = [start, end].map(|time| format!("{time}:00Z"));
    json!({"requestedTimeRange": {"startTime": start, "endTime": end}})
}

#[tokio::test]
async fn a_manual_run_is_due_at_once_and_never_of_the_future() {
    let rig = Rig::new().await;
    let config = rig.create(json!({"schedule": "every day 23:00"})).await;
    let at =
        |time| rig.try_start(&config, json!({"requestedRunTime": format!("2026-01-05T{time}Z")}));
    refused(at("10:03:00").await, InvalidArgument, &["requested_run_time", "future"]);
    refused(rig.try_start(&config, json!({})).await, InvalidArgument, &["requested_run_time"]);
    assert!(rig.runs(&config, json!({})).await.is_empty());

    let runs = at("09:00:00").await.unwrap();
    let expected = json!({
        "name": runs[0]["name"], "dataSourceId": "test", "destinationDatasetId": "d",
        "runTime": "2026-01-05T09:00:00Z", "scheduleTime": "2026-01-05T10:00:00Z",
        "state": "PENDING", "updateTime": "2026-01-05T10:00:00Z",
    });
    assert_eq!(runs, [expected]);
    at("10:00:03").await.expect("the caller's clock may be a little ahead");
}

#[tokio::test]
async fn a_backfill_has_a_run_for_each_match_15_seconds_apart_and_one_goes_at_a_time() {
    let rig = Rig::new().await;
    let config = rig.create(json!({"schedule": "every day 23:00"})).await;
    for (start, end, rule) in [
        ("2026-01-02T00:00", "2026-01-02T00:00", "end_time must be after start_time"),
        ("2026-01-02T00:00", "2026-01-05T10:01", "end_time must not be in the future"),
        ("2025-07-01T00:00", "2026-01-01T00:00", "180 days"),
    ] {
        let started = rig.try_start(&config, range(start, end)).await;
        refused(started, InvalidArgument, &["requested_time_range", rule]);
    }
    let days = range("2026-01-01T23:00", "2026-01-04T23:00");
    let on_demand = rig.create(json!({})).await;
    refused(rig.try_start(&on_demand, days.clone()).await, InvalidArgument, &["on demand"]);

    let runs = rig.try_start(&config, days.clone()).await.unwrap();
    assert_eq!(texts(&runs, "runTime"), [1, 2, 3].map(|day| format!("2026-01-0{day}T23:00:00Z")));
    assert_eq!(
        texts(&runs, "scheduleTime"),
        [0, 15, 30].map(|it| format!("2026-01-05T10:00:{it:02}Z"))
    );
    refused(rig.try_start(&config, days.clone()).await, FailedPrecondition, &["one backfill"]);

    let (_server, names) = (rig.serve(), texts(&runs, "name"));
    rig.ended(&names[0]).await;
    rig.ended(&rig.start(&config).await).await;
    assert_eq!(rig.state(&names[1]).await, "PENDING");
    assert_eq!(rig.cancel(&names[2]).await.unwrap()["state"], "CANCELLED");
    rig.advance(15);
    assert_eq!(rig.ended(&names[1]).await["startTime"], "2026-01-05T10:00:15Z");
    rig.try_start(&config, days).await.unwrap();
}

#[tokio::test]
async fn schedule_transfer_runs_makes_one_for_each_date_with_both_ends() {
    let rig = Rig::new().await;
    let (parent, start) = (rig.create(json!({})).await, "2026-01-02T08:00:00Z");
    let request = json!({"parent": parent, "startTime": start, "endTime": "2026-01-04T00:00:00Z"});
    let made = rig.call::<ScheduleTransferRunsRequest, ScheduleTransferRunsResponse>(request).await;
    assert_eq!(
        texts(made.unwrap()["runs"].as_array().unwrap(), "runTime"),
        [start, "2026-01-03T00:00:00Z", "2026-01-04T00:00:00Z"]
    );
}

#[tokio::test]
async fn a_transient_failure_is_retried_with_the_same_state_and_parameters() {
    let rig = Rig::new().await;
    let (config, _server) = (rig.create(json!({"params": {"mode": "held"}})).await, rig.serve());
    let (run, first) = (rig.start(&config).await, rig.attempt().await);
    first.run.state().compare_and_swap("place", None, Some(b"7")).await.unwrap();
    first.end(Err(Failure::transient("no answer")));
    let retry = "Trying again in 1 s after this: no answer";
    until(async || rig.logs(&run, json!({})).await == [retry]).await;
    assert_eq!(rig.config(&config).await.unwrap()["state"], "RUNNING");

    rig.update(&config, "params", json!({})).await.unwrap();
    rig.advance(1);
    let second = rig.attempt().await;
    assert_eq!(second.run.state().get("place").await.unwrap().unwrap(), b"7");
    second.end(Err(Failure::permanent(NotFound, "no file")));
    let error = json!({"code": NotFound as i32, "message": "no file"});
    assert_eq!(rig.ended(&run).await["errorStatus"], error);
    assert_eq!(rig.logs(&run, json!({"messageTypes": ["ERROR"]})).await, ["no file"]);
    assert_eq!(rig.config(&config).await.unwrap()["error"], error);

    rig.ended(&rig.start(&config).await).await;
    let mended = rig.config(&config).await.unwrap();
    assert_eq!((&mended["state"], &mended["error"]), (&json!("SUCCEEDED"), &Value::Null));
}

#[tokio::test]
async fn a_panic_fails_only_its_run() {
    let rig = Rig::new().await;
    let (config, _server) = (rig.create(json!({"params": {"mode": "buggy"}})).await, rig.serve());
    let ended = rig.ended(&rig.start(&config).await).await;
    assert_eq!(ended["errorStatus"]["code"], Code::Internal as i32);
    rig.settle().await;
}

#[tokio::test]
async fn a_cancelled_run_stops_unless_it_is_committing() {
    let (rig, mode) = (Rig::new().await, |mode| json!({"params": {"mode": mode}}));
    let _server = rig.serve();
    let (run, _attempt) = (rig.start(&rig.create(mode("held")).await).await, rig.attempt().await);
    assert_eq!(rig.cancel(&run).await.unwrap()["state"], "RUNNING");
    assert_eq!(rig.ended(&run).await["state"], "CANCELLED");

    let (run, attempt) =
        (rig.start(&rig.create(mode("committing")).await).await, rig.attempt().await);
    rig.cancel(&run).await.unwrap();
    until(async || attempt.run.is_stopped()).await;
    attempt.end(Ok(()));
    assert_eq!(rig.ended(&run).await["state"], "SUCCEEDED");
    refused(rig.cancel(&run).await, FailedPrecondition, &["SUCCEEDED"]);
}

#[tokio::test]
async fn runs_of_one_table_or_one_config_never_overlap() {
    let rig = Rig::new().await;
    let into = |table: Value| rig.create(json!({"params": {"mode": "held", "table": table}}));
    let (config, _server) = (into("a".into()).await, rig.serve());
    rig.start(&config).await;
    let first = rig.attempt().await;
    rig.update(&config, "params", json!({"params": {"table": "c"}})).await.unwrap();
    let same_config = rig.start(&config).await;
    let same_table = rig.start(&into("a".into()).await).await;
    let whole_dataset = rig.start(&into(Value::Null).await).await;
    let other_table = rig.start(&into("b".into()).await).await;
    let beside = rig.attempt().await;
    assert_eq!(beside.run.name(), other_table);
    rig.settle().await;
    for run in [&same_config, &same_table, &whole_dataset] {
        assert_eq!(rig.state(run).await, "PENDING");
    }

    first.end(Ok(()));
    rig.ended(&same_config).await;
    let next = rig.attempt().await;
    assert_eq!(next.run.name(), same_table);
    beside.end(Ok(()));
    next.end(Ok(()));
    assert_eq!(rig.attempt().await.run.name(), whole_dataset);
}

#[tokio::test]
async fn a_source_may_skip_a_slot_that_meets_a_run() {
    let rig = Rig::with(|_, rules| rules.skips_overlaps = true).await;
    let config =
        rig.create(json!({"schedule": "every 15 minutes", "params": {"mode": "held"}})).await;
    let (_server, _attempt) = (rig.serve(), rig.attempt().await);
    rig.advance(15 * MINUTE);
    until(async || rig.runs(&config, json!({})).await.len() == 2).await;
    let runs = rig.runs(&config, json!({})).await;
    assert_eq!(texts(&runs, "state"), ["CANCELLED", "RUNNING"]);
    assert_eq!(texts(&runs, "schedule"), ["every 15 minutes"; 2]);
    assert!(rig.logs(&name_of(&runs[0]), json!({})).await[0].contains("skipped"));
}

#[tokio::test]
async fn a_run_goes_with_its_log_when_it_is_deleted_or_90_days_old() {
    let rig = Rig::new().await;
    let (config, _server) = (rig.create(json!({"params": {"mode": "held"}})).await, rig.serve());
    let (running, _attempt) = (rig.start(&config).await, rig.attempt().await);
    for name in [rig.start(&config).await, running] {
        rig.api.ask::<_, ()>(DeleteTransferRunRequest { name: name.clone() }).await.unwrap();
        refused(rig.run(&name).await, NotFound, &["transfer run"]);
    }

    rig.update(&config, "params", json!({})).await.unwrap();
    rig.ended(&rig.start(&config).await).await;
    rig.advance(DAY);
    let younger = rig.ended(&rig.start(&config).await).await;
    rig.advance(89 * DAY);
    until(async || rig.runs(&config, json!({})).await == [younger.clone()]).await;
    rig.advance(DAY);
    until(async || rig.ledger.list("transfer/local/of/").await.unwrap().is_empty()).await;
}
