use rowonce::{Checkpoints, Dataset};
use rowonce_transfer::Options;
use rowonce_wire::Code::{FailedPrecondition, InvalidArgument, NotFound};
use serde_json::{Value, json};

use crate::rig::{DAY, MINUTE, Process, Rig, name_of, refused, until};

#[tokio::test]
async fn a_config_is_where_its_dataset_is_and_answers_with_or_without_that_location() {
    let rig = Rig::new().await;
    let (client, at) = (rig.warehouse.client(), |parent| json!({"parent": parent}));
    let mut dataset = Dataset::new(rowonce::DatasetName::new("p", "d").unwrap());
    dataset.settings.insert("location".into(), "EU".into());
    client.create_dataset(&dataset).await.unwrap();

    for parent in ["projects/p", "projects/p/locations/-", "projects/p/locations/EU"] {
        let config = rig.try_create(json!({"name": "mine", "state": "FAILED"}), at(parent)).await;
        let (name, config) = (name_of(config.as_ref().unwrap()), config.unwrap());
        assert!(name.starts_with("projects/p/locations/eu/transferConfigs/"));
        assert_eq!((&config["datasetRegion"], &config["state"]), (&json!("eu"), &Value::Null));
        assert_eq!(rig.config(&name.replace("/locations/eu", "")).await.unwrap(), config);
        refused(rig.config(&name.replace("/eu/", "/us/")).await, NotFound, &["transfer config"]);
    }
    let elsewhere = rig.try_create(json!({}), at("projects/p/locations/us")).await;
    refused(elsewhere, InvalidArgument, &["destination_dataset_id", "location eu"]);

    let fields = json!({"destinationDatasetId": "new"});
    let config = rig.try_create(fields, at("projects/p/locations/asia-east1")).await.unwrap();
    assert_eq!(client.dataset("p.new").await.unwrap().settings["location"], "asia-east1");
    let (name, fields) = (name_of(&config), json!({"destinationDatasetId": "d"}));
    refused(rig.update(&name, "destination_dataset_id", fields).await, InvalidArgument, &["eu"]);
}

#[tokio::test]
async fn a_refusal_names_its_field_and_creates_nothing() {
    let rig = Rig::new().await;
    let v2 = |form: Value| json!({"scheduleOptionsV2": form});
    let (early, late) = ("2026-01-01T00:00:00Z", "2026-02-01T00:00:00Z");
    for (fields, named) in [
        (json!({"dataSourceId": ""}), "data_source_id is required"),
        (
            json!({"dataSourceId": "scheduled_query"}),
            "does not offer the data source scheduled_query",
        ),
        (json!({"destinationDatasetId": ""}), "destination_dataset_id is required"),
        (json!({"destinationDatasetId": "a.b"}), "destination_dataset_id: "),
        (json!({"displayName": "x".repeat(1025)}), "display_name"),
        (json!({"params": {"table": "x".repeat(300_000)}}), "params"),
        (json!({"schedule": "every day 24:00"}), "schedule: "),
        (
            json!({"scheduleOptions": {"startTime": late, "endTime": early}}),
            "schedule_options.end_time",
        ),
        (v2(json!({"timeBasedSchedule": {"schedule": "often"}})), "time_based_schedule.schedule: "),
        (v2(json!({"eventDrivenSchedule": {}})), "event_driven_schedule"),
        (
            json!({"schedule": "every 9 hours", "scheduleOptionsV2": {"manualSchedule": {}}}),
            "combined",
        ),
        (json!({"notificationPubsubTopic": "projects/p/topics/t"}), "notification_pubsub_topic"),
        (json!({"emailPreferences": {"enableFailureEmail": true}}), "email_preferences"),
        (json!({"encryptionConfiguration": {"kmsKeyName": "k"}}), "kms_key_name"),
    ] {
        refused(rig.try_create(fields, json!({})).await, InvalidArgument, &[named]);
    }
    let account = rig.try_create(json!({}), json!({"serviceAccountName": "a@b"})).await;
    refused(account, InvalidArgument, &["service_account_name"]);
    refused(rig.try_create(json!({}), json!({"parent": "p"})).await, InvalidArgument, &["parent"]);
    assert!(rig.ledger.list("").await.unwrap().is_empty());
    assert!(rig.warehouse.client().dataset("p.d").await.is_err());

    rig.try_create(json!({"emailPreferences": {}}), json!({"versionInfo": "7"})).await.unwrap();
}

#[tokio::test]
async fn an_update_changes_only_what_its_mask_names() {
    let rig = Rig::new().await;
    let name =
        rig.create(json!({"displayName": "a", "params": {"table": "t", "mode": "quick"}})).await;
    rig.advance(MINUTE);
    let given =
        json!({"displayName": "b", "disabled": true, "params": {"table": "u"}, "state": "FAILED"});
    let mask = "transfer_config.displayName params state service_account_name versionInfo";
    let mut expected = rig.config(&name).await.unwrap();
    (expected["displayName"], expected["params"]) = ("b".into(), json!({"table": "u"}));
    expected["updateTime"] = "2026-01-05T10:01:00Z".into();
    assert_eq!(rig.update(&name, mask, given).await.unwrap(), expected);

    for (mask, rule) in [
        ("", "update_mask is required"),
        ("colour", r#"update_mask: TransferConfig has no field "colour""#),
        ("params.table", "replaced whole"),
        ("data_source_id", "data_source_id is immutable"),
        ("notification_pubsub_topic", "notification_pubsub_topic"),
        ("schedule schedule_options", "minimum_schedule_interval"),
    ] {
        let given = json!({"notificationPubsubTopic": "t", "schedule": "every 1 minutes"});
        refused(rig.update(&name, mask, given).await, InvalidArgument, &[rule]);
    }
    assert_eq!(rig.config(&name).await.unwrap(), expected);
}

#[tokio::test]
async fn either_form_of_the_schedule_options_can_change_the_other() {
    let rig = Rig::new().await;
    let (start, end) = ("2026-01-07T00:30:00Z", "2026-01-09T00:00:00Z");
    let name = rig
        .create(json!({"schedule": "every 2 hours", "scheduleOptions": {"startTime": start}}))
        .await;
    let timed = |fields| json!({"scheduleOptionsV2": {"timeBasedSchedule": fields}});

    let mask = "schedule_options_v2.time_based_schedule.end_time";
    let config = rig.update(&name, mask, timed(json!({"endTime": end}))).await.unwrap();
    let whole = timed(json!({"schedule": "every 2 hours", "startTime": start, "endTime": end}));
    assert_eq!(config["scheduleOptionsV2"], whole["scheduleOptionsV2"]);
    assert_eq!((&config["schedule"], &config["nextRunTime"]), (&Value::Null, &json!(start)));
    let every_field = "schedule schedule_options schedule_options_v2";
    assert_eq!(rig.update(&name, every_field, config.clone()).await.unwrap(), config);

    let config =
        rig.update(&name, "schedule", json!({"schedule": "every day 05:00"})).await.unwrap();
    assert_eq!(config["scheduleOptions"], json!({"startTime": start, "endTime": end}));
    assert_eq!(config["nextRunTime"], "2026-01-07T05:00:00Z");

    let _server = rig.serve();
    rig.advance(9 * DAY);
    assert_eq!(rig.succeeded(&name, 2).await, ["2026-01-07T05:00:00Z", "2026-01-08T05:00:00Z"]);
    assert_eq!(rig.config(&name).await.unwrap()["nextRunTime"], Value::Null);
    assert_eq!(rig.ended(&rig.start(&name).await).await["state"], "SUCCEEDED");
}

#[tokio::test]
async fn a_disabled_config_finishes_its_runs_and_makes_none_up() {
    let rig = Rig::new().await;
    let name = rig.create(json!({"schedule": "every day 11:00"})).await;
    let run = rig.start(&name).await;
    let disabled = rig.update(&name, "disabled", json!({"disabled": true})).await.unwrap();
    assert_eq!(disabled["nextRunTime"], Value::Null);
    let now = json!({"requestedRunTime": "2026-01-05T10:00:00Z"});
    refused(rig.try_start(&name, now).await, FailedPrecondition, &["disabled"]);

    let _server = rig.serve();
    assert_eq!(rig.ended(&run).await["state"], "SUCCEEDED");
    rig.advance(3 * DAY);
    let enabled = rig.update(&name, "disabled", json!({})).await.unwrap();
    assert_eq!(enabled["nextRunTime"], "2026-01-08T11:00:00Z");
}

#[tokio::test]
async fn a_secret_reaches_only_its_source_and_only_at_its_address() {
    let rig = Rig::new().await;
    let params = |host| json!({"params": {"mode": "held", "host": host, "table": host}});
    let mut first = params("a");
    (first["params"]["password"], first["params"]["table"]) = ("sesame".into(), "t".into());
    let name = rig.create(first).await;
    let moved = rig.update(&name, "params", params("b")).await;
    refused(moved, InvalidArgument, &["params.password must be given again", "params.host"]);
    assert_eq!(
        rig.update(&name, "params", params("a")).await.unwrap()["params"],
        params("a")["params"]
    );

    let _server = rig.serve();
    let (run, attempt) = (rig.start(&name).await, rig.attempt().await);
    assert_eq!(attempt.run.params().text("password"), Some("sesame"));
    assert_eq!(rig.run(&run).await.unwrap()["params"], params("a")["params"]);
    for key in rig.ledger.list("").await.unwrap() {
        let stored = rig.ledger.get(&key).await.unwrap().unwrap_or_default();
        assert!(!String::from_utf8_lossy(&stored).contains("sesame"), "{key}");
    }
}

#[tokio::test]
async fn deleting_a_config_stops_its_run_and_leaves_nothing() {
    let rig = Rig::new().await;
    let fields = json!({"schedule": "", "params": {"mode": "committing"}});
    let (name, server) = (rig.create(fields).await, rig.serve());
    let (attempt, pending) = (rig.attempt().await, rig.start(&name).await);
    let state = attempt.run.config_state();
    assert!(state.compare_and_swap("mark", None, Some(b"1")).await.unwrap());
    attempt.run.info("begun");
    until(async || !rig.logs(attempt.run.name(), json!({})).await.is_empty()).await;

    rig.delete(&name).await;
    assert!(state.compare_and_swap("intent", None, Some(b"1")).await.is_err());
    until(async || attempt.run.is_stopped()).await;
    refused(rig.run(&pending).await, NotFound, &[]);
    attempt.run.info("too late");
    attempt.end(Ok(()));
    server.stop().await;
    assert_eq!(rig.ledger.list("transfer/").await.unwrap(), [""; 0]);
}

#[tokio::test]
async fn a_config_outlives_its_source() {
    let mut rig = Rig::new().await;
    let name = rig.create(json!({"schedule": ""})).await;
    rig.api = rig.open(Options { sources: Vec::new(), ..rig.options.clone() });
    let _server = Process::serving(rig.api.clone());
    until(async || rig.config(&name).await.unwrap()["state"] == "FAILED").await;

    let config = rig.update(&name, "disabled", json!({"disabled": true})).await.unwrap();
    assert!(config["error"]["message"].as_str().unwrap().contains(r#"no data source "test""#));
}
