//! Several processes on one store, and their deaths.

use std::future::pending;

use rowonce_transfer::Options;
use rowonce_transfer::source::Failure;
use rowonce_wire::transfer::start_manual_transfer_runs_request::Time;
use rowonce_wire::transfer::{StartManualTransferRunsRequest, StartManualTransferRunsResponse};
use serde_json::json;

use crate::rig::{DAY, MINUTE, Process, Rig, until};

#[tokio::test(flavor = "multi_thread", worker_threads = 3)]
async fn missed_slots_are_made_up_once_each_and_in_order_by_any_number_of_processes() {
    let rig = Rig::new().await;
    let config =
        rig.create(json!({"schedule": "every 15 minutes", "params": {"mode": "held"}})).await;
    rig.advance(DAY + 6 * 60 * MINUTE);
    let _servers = [rig.serve(), rig.serve(), rig.serve()];
    let first: jiff::Timestamp = "2026-01-05T10:00:00Z".parse().unwrap();
    for slot in 0..=120 {
        let attempt = rig.attempt().await;
        assert_eq!(attempt.run.run_time().as_second(), first.as_second() + slot * 15 * MINUTE);
        attempt.end(Ok(()));
    }
    assert_eq!(rig.succeeded(&config, 121).await.len(), 121);
    assert_eq!(rig.config(&config).await.unwrap()["nextRunTime"], "2026-01-06T16:15:00Z");
}

#[tokio::test]
async fn a_run_is_taken_over_when_the_lease_ends_and_the_old_attempt_saves_nothing_more() {
    let rig = Rig::new().await;
    let (config, killed) = (rig.create(json!({"params": {"mode": "held"}})).await, rig.serve());
    let (run, old) = (rig.start(&config).await, rig.attempt().await);
    assert!(old.run.state().compare_and_swap("place", None, Some(b"1")).await.unwrap());
    drop(killed);
    let _server = rig.serve();
    rig.settle().await;
    assert!(rig.logs(&run, json!({})).await.is_empty());

    rig.advance(10);
    let new = rig.attempt().await;
    assert!(old.run.state().compare_and_swap("place", Some(b"1"), Some(b"2")).await.is_err());
    assert_eq!(new.run.state().get("place").await.unwrap().unwrap(), b"1");
    new.end(Ok(()));
    assert_eq!(rig.ended(&run).await["startTime"], "2026-01-05T10:00:00Z");
}

#[tokio::test]
async fn a_restart_waits_for_no_lease_after_a_stop_or_a_kill_on_this_machine() {
    let (mut rig, locks) = (Rig::new().await, tempfile::tempdir().unwrap());
    rig.options.lock_folder = Some(locks.path().into());
    let (config, stopped) = (rig.create(json!({"params": {"mode": "held"}})).await, rig.serve());
    let (run, _first) = (rig.start(&config).await, rig.attempt().await);
    stopped.stop().await;
    assert_eq!(rig.state(&run).await, "RUNNING");
    let (killed, _second) = (rig.serve(), rig.attempt().await);
    drop(killed);
    let last = rig.serve();
    rig.attempt().await.end(Ok(()));
    assert_eq!(rig.ended(&run).await["state"], "SUCCEEDED");
    last.stop().await;
    assert_eq!(locks.path().join("local").read_dir().unwrap().count(), 0);
}

#[tokio::test]
async fn a_run_that_is_cancelled_between_attempts_may_still_complete_its_commit() {
    let rig = Rig::new().await;
    let (config, _server) =
        (rig.create(json!({"params": {"mode": "committing"}})).await, rig.serve());
    let run = rig.start(&config).await;
    rig.attempt().await.end(Err(Failure::transient("the reply was lost")));
    until(async || !rig.logs(&run, json!({})).await.is_empty()).await;
    rig.cancel(&run).await.unwrap();
    let last = rig.attempt().await;
    assert!(last.run.is_stopped());
    last.end(Ok(()));
    assert_eq!(rig.ended(&run).await["state"], "SUCCEEDED");
}

#[tokio::test]
async fn a_command_does_its_own_run_beside_a_server_and_first_finishes_what_is_in_its_way() {
    let rig = Rig::new().await;
    let (blocker, stopped) = (rig.create(json!({"params": {"mode": "held"}})).await, rig.serve());
    let (left, _cut) = (rig.start(&blocker).await, rig.attempt().await);
    stopped.stop().await;
    let parent = rig.create(json!({"schedule": "every day 23:00"})).await;
    let command = rig.open(Options { keeps_runs: true, ..rig.options.clone() });
    let ask = async || {
        let time = Some(Time::RequestedRunTime(<_>::default()));
        let request = StartManualTransferRunsRequest { parent: parent.clone(), time };
        [command
            .ask::<_, StartManualTransferRunsResponse>(request)
            .await
            .unwrap()
            .runs
            .remove(0)
            .name]
    };
    let own = ask().await;
    let (finished, ()) =
        tokio::join!(command.finish(&own, pending()), async { rig.attempt().await.end(Ok(())) });
    finished.unwrap();
    assert_eq!([rig.state(&left).await, rig.state(&own[0]).await], ["SUCCEEDED"; 2]);

    let (own, _server) = (ask().await, Process::serving(rig.api.clone()));
    rig.settle().await;
    assert_eq!(rig.state(&own[0]).await, "PENDING");
    // The command has died.
    rig.advance(10);
    assert_eq!(rig.ended(&own[0]).await["state"], "SUCCEEDED");
}

#[tokio::test]
async fn a_source_knows_which_failure_ends_its_run() {
    let mut rig = Rig::new().await;
    rig.options.attempts = 2;
    let (config, _server) = (rig.create(json!({"params": {"mode": "held"}})).await, rig.serve());
    let (run, down) = (rig.start(&config).await, Failure::transient("down"));
    for is_last in [false, true] {
        let attempt = rig.attempt().await;
        assert_eq!(attempt.run.ends_with(&down), is_last);
        attempt.end(Err(down.clone()));
        until(async || !rig.logs(&run, json!({})).await.is_empty()).await;
        rig.advance(1);
    }
    assert_eq!(rig.ended(&run).await["state"], "FAILED");
}
