//! All of a data source's metadata is enforced.

use rowonce_transfer::source::parameter;
use rowonce_wire::Code::{DeadlineExceeded, FailedPrecondition, InvalidArgument, NotFound};
use rowonce_wire::transfer::data_source::DataRefreshType;
use rowonce_wire::transfer::data_source_parameter::Type;
use rowonce_wire::transfer::*;
use serde_json::{Value, json};

use crate::rig::{DAY, MINUTE, PARENT, Rig, refused, texts};

async fn with_parameters() -> Rig {
    let of = |id, kind| parameter(id, kind, "", "");
    let parameters = [
        DataSourceParameter {
            required: true,
            immutable: true,
            min_value: Some(1.0),
            max_value: Some(99.0),
            ..of("count", Type::Integer)
        },
        DataSourceParameter { max_value: Some(0.5), ..of("share", Type::Double) },
        DataSourceParameter {
            validation_regex: "[a-z]+|[0-9]".into(),
            validation_description: "a word".into(),
            validation_help_url: "https://example.com/words".into(),
            ..of("word", Type::String)
        },
        DataSourceParameter {
            allowed_values: vec!["a".into(), "b".into()],
            ..of("tags", Type::List)
        },
        DataSourceParameter { deprecated: true, ..of("old", Type::String) },
        of("flag", Type::Boolean),
        of("page", Type::PlusPage),
    ];
    Rig::with(|source, _| {
        source.parameters[3].validation_regex = ".{8,}".into();
        source.parameters.extend(parameters);
    })
    .await
}

#[tokio::test]
async fn each_rule_of_a_parameter_is_named_when_it_is_broken() {
    let rig = with_parameters().await;
    for (id, value, rule) in [
        ("count", Value::Null, "is required"),
        ("count", json!(""), "is required"),
        ("count", json!(1.5), "type INTEGER"),
        ("count", json!("x"), r#"type INTEGER, and is a string, "x""#),
        ("count", json!("9223372036854775808"), "type INTEGER"),
        ("count", json!(0), "at least 1"),
        ("count", json!("100"), "at most 99"),
        ("share", json!(0.51), "at most 0.5"),
        ("share", json!("NaN"), "type DOUBLE"),
        ("word", json!("ab1"), r#""ab1" does not: a word (see https://example.com/words)"#),
        ("word", json!("ab\n"), "must match"),
        ("word", json!(1), "type STRING, and is a number"),
        ("tags", json!(r#"["a"]"#), "type LIST, and is a string"),
        ("tags", json!([["a"]]), "type LIST"),
        ("tags", json!(["a", "c"]), r#"one of a, b, and "c" is not"#),
        ("flag", json!("yes"), "type BOOLEAN"),
        ("page", json!({}), "type PLUS_PAGE, and is an object"),
        ("old", json!("x"), "deprecated"),
        ("colour", json!("x"), "no parameter of test, which has mode,"),
        ("password", json!("hush"), "and the value does not"),
        ("word", json!([[[[[[[[[1]]]]]]]]]), "levels"),
    ] {
        let mut params = json!({"count": 1});
        params[id] = value;
        let created = rig.try_create(json!({"params": params}), json!({})).await;
        refused(created, InvalidArgument, &[&format!("params.{id} "), rule]);
    }
}

#[tokio::test]
async fn values_are_taken_natively_or_as_strings_and_echoed_and_an_immutable_one_stays() {
    let rig = with_parameters().await;
    let native = json!({"count": 99.0, "share": 0.5, "flag": true, "tags": ["b"], "page": "+x"});
    let config = rig.create(json!({"params": native})).await;
    assert_eq!(rig.config(&config).await.unwrap()["params"], native);

    let strings = json!({"count": "99", "share": "-1e3", "flag": "TRUE", "word": "7"});
    let updated = rig.update(&config, "params", json!({"params": strings})).await;
    assert_eq!(updated.unwrap()["params"], strings);
    let changed = rig.update(&config, "params", json!({"params": {"count": 98}})).await;
    refused(changed, InvalidArgument, &["params.count is immutable"]);
}

#[tokio::test]
async fn a_config_that_has_a_deprecated_parameter_may_keep_it() {
    let before = Rig::new().await;
    let config = before.create(json!({"params": {"table": "a"}})).await;
    let mut after = Rig::with(|source, _| source.parameters[1].deprecated = true).await;
    after.api = before.open(after.options.clone());
    let set = |params| after.update(&config, "params", json!({"params": params}));
    set(json!({"table": "b"})).await.unwrap();
    set(json!({})).await.unwrap();
    refused(set(json!({"table": "b"})).await, InvalidArgument, &["deprecated"]);
}

#[tokio::test]
async fn a_schedule_keeps_the_minimum_interval_or_the_sources_own() {
    let rig = Rig::with(|source, _| {
        (source.supports_custom_schedule, source.manual_runs_disabled) = (false, true);
        source.default_schedule = "every day 03:00".into();
    })
    .await;
    let create = |source, schedule| {
        rig.try_create(json!({"dataSourceId": source, "schedule": schedule}), json!({}))
    };
    create("other", "every 15 minutes").await.unwrap();
    // The last run of a day is 10 minutes before the first of the next.
    for schedule in ["every 14 minutes", "every 110 minutes from 00:00 to 23:59"] {
        let rule = "minimum_schedule_interval of other is 15 minutes";
        refused(create("other", schedule).await, InvalidArgument, &[schedule, rule]);
    }
    refused(create("test", "every 24 hours").await, InvalidArgument, &["supports_custom_schedule"]);

    let config = create("test", "").await.unwrap();
    assert_eq!(config["nextRunTime"], "2026-01-06T03:00:00Z");
    let now = json!({"requestedRunTime": "2026-01-05T10:00:00Z"});
    let started = rig.try_start(config["name"].as_str().unwrap(), now).await;
    refused(started, InvalidArgument, &["manual_runs_disabled"]);
}

#[tokio::test]
async fn each_firing_reloads_the_refresh_window() {
    use DataRefreshType::{CustomSlidingWindow, SlidingWindow, Unspecified};
    for (kind, asked, days, wrong) in [
        (Unspecified, 0, 1, 2),
        (SlidingWindow, 0, 3, 2),
        (CustomSlidingWindow, 0, 3, 31),
        (CustomSlidingWindow, 2, 2, -1),
    ] {
        let rig = Rig::with(|source, _| {
            source.set_data_refresh_type(kind);
            source.default_data_refresh_window_days = 3;
        })
        .await;
        let fields = |days| json!({"schedule": "", "dataRefreshWindowDays": days});
        let created = rig.try_create(fields(wrong), json!({})).await;
        refused(created, InvalidArgument, &["data_refresh_window_days"]);

        let (config, _server) = (rig.create(fields(asked)).await, rig.serve());
        let window: Vec<_> = (6 - days..6).map(|day| format!("2026-01-0{day}T10:00:00Z")).collect();
        assert_eq!(rig.succeeded(&config, days).await, window);
        rig.advance(DAY);
        assert_eq!(rig.succeeded(&config, 2 * days).await.len(), 2 * days);
    }
}

#[tokio::test]
async fn a_source_that_is_silent_past_its_deadline_fails_the_run() {
    let rig = Rig::with(|source, _| source.update_deadline_seconds = 100).await;
    let (config, _server) = (rig.create(json!({"params": {"mode": "held"}})).await, rig.serve());
    let (run, attempt) = (rig.start(&config).await, rig.attempt().await);
    for beat in 1..=3 {
        rig.advance(MINUTE);
        attempt.run.info("working");
        crate::rig::until(async || rig.logs(&run, json!({})).await.len() == beat).await;
    }
    assert_eq!(rig.state(&run).await, "RUNNING");

    rig.advance(101);
    let ended = rig.ended(&run).await;
    assert_eq!(ended["state"], "FAILED");
    assert_eq!(ended["errorStatus"]["code"], DeadlineExceeded as i32);
}

#[tokio::test]
async fn an_unenrolled_source_is_hidden_and_its_slots_pass() {
    let rig = Rig::new().await;
    let config = rig.create(json!({"schedule": "every day 11:00"})).await;
    let listed = async |parent| {
        let request = json!({"parent": parent, "pageSize": 1});
        let pages =
            rig.pages::<ListDataSourcesRequest, ListDataSourcesResponse>(request, "dataSources");
        texts(&pages.await, "dataSourceId")
    };
    let (name, data_source_ids) = (format!("{PARENT}/locations/us"), vec!["test".to_owned()]);
    let unenroll = |data_source_ids| {
        rig.api.ask::<_, ()>(UnenrollDataSourcesRequest { name: name.clone(), data_source_ids })
    };
    refused(unenroll(vec![]).await, InvalidArgument, &["data_source_ids"]);
    refused(unenroll(vec!["nope".into()]).await, NotFound, &["data_source_ids", "nope"]);
    unenroll(data_source_ids.clone()).await.unwrap();
    assert_eq!(listed(PARENT).await, ["other"]);
    assert_eq!(listed("projects/q").await, ["other", "test"]);
    refused(rig.try_create(json!({}), json!({})).await, FailedPrecondition, &["unenrolled"]);

    let _server = rig.serve();
    rig.advance(DAY);
    rig.settle().await;
    rig.api.ask::<_, ()>(EnrollDataSourcesRequest { name, data_source_ids }).await.unwrap();
    rig.advance(60 * MINUTE);
    assert_eq!(rig.succeeded(&config, 1).await, ["2026-01-06T11:00:00Z"]);
}
