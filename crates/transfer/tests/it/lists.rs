use rowonce_wire::Code::InvalidArgument;
use rowonce_wire::transfer::*;
use serde_json::json;

use crate::rig::{Rig, name_of, refused, texts};

#[tokio::test]
async fn configs_are_listed_by_project_location_and_source() {
    let rig = Rig::new().await;
    for (name, parent, source) in [
        ("a", "p/locations/us", "test"),
        ("b", "p/locations/eu", "other"),
        ("c", "p/locations/eu", "test"),
        ("d", "p2", "test"),
    ] {
        let fields =
            json!({"displayName": name, "dataSourceId": source, "destinationDatasetId": name});
        rig.try_create(fields, json!({"parent": format!("projects/{parent}")})).await.unwrap();
        rig.advance(1);
    }
    for (parent, sources, expected) in [
        ("p", &[][..], "abc"),
        ("p/locations/-", &["other", "test", "test"], "abc"),
        ("p/locations/eu", &[], "bc"),
        ("p/locations/eu", &["test"], "c"),
        ("p", &["nope"], ""),
    ] {
        let parent = format!("projects/{parent}");
        let request = json!({"parent": parent, "dataSourceIds": sources, "pageSize": 2});
        let pages = rig.pages::<ListTransferConfigsRequest, ListTransferConfigsResponse>(
            request,
            "transferConfigs",
        );
        assert_eq!(texts(&pages.await, "displayName").concat(), expected);
    }

    let list =
        |request| rig.call::<ListTransferConfigsRequest, ListTransferConfigsResponse>(request);
    let token =
        list(json!({"parent": "projects/p", "pageSize": 1})).await.unwrap()["nextPageToken"].take();
    refused(
        list(json!({"parent": "projects/p2", "pageToken": token})).await,
        InvalidArgument,
        &["pageToken"],
    );
}

#[tokio::test]
async fn runs_are_listed_newest_first_by_state_and_by_the_latest_attempt_of_each_day() {
    let rig = Rig::new().await;
    let (config, mut names) = (rig.create(json!({})).await, Vec::new());
    for time in ["03T12", "04T00", "03T23", "01T00", "03T00", "04T00"] {
        let request = json!({"requestedRunTime": format!("2026-01-{time}:00:00Z")});
        names.push(name_of(&rig.try_start(&config, request).await.unwrap()[0]));
    }
    for run in [1, 4] {
        rig.cancel(&names[run]).await.unwrap();
    }
    for (states, attempt, expected) in [
        (&[][..], 0, &[5, 1, 2, 0, 4, 3][..]),
        (&["CANCELLED", "PENDING"], 0, &[5, 1, 2, 0, 4, 3]),
        (&["CANCELLED"], 0, &[1, 4]),
        (&[], 1, &[5, 4, 3]),
        (&["PENDING"], 1, &[5, 3]),
    ] {
        for size in [1, 2, 1000] {
            let request = json!({"states": states, "runAttempt": attempt, "pageSize": size});
            let expected: Vec<_> = expected.iter().map(|&run| names[run].clone()).collect();
            assert_eq!(texts(&rig.runs(&config, request).await, "name"), expected);
        }
    }
}

#[tokio::test]
async fn a_log_keeps_its_order_across_severities_and_pages_that_a_client_can_take() {
    let rig = Rig::new().await;
    let (config, _server) = (rig.create(json!({"params": {"mode": "held"}})).await, rig.serve());
    let (run, attempt) = (rig.start(&config).await, rig.attempt().await);
    attempt.run.warn("a");
    attempt.run.error("b");
    (0..1100).for_each(|_| attempt.run.info("é".repeat(3000)));
    attempt.run.warn("c");
    attempt.end(Ok(()));
    rig.ended(&run).await;

    let request = json!({"messageTypes": ["ERROR", "WARNING"], "pageSize": 2});
    assert_eq!(rig.logs(&run, request).await, ["a", "b", "c"]);
    let all = rig.logs(&run, json!({"pageSize": 5000})).await;
    assert_eq!((all.len(), &all[2]), (1104, &format!("{}…", "é".repeat(2048))));
    let request = ListTransferLogsRequest { parent: run, ..<_>::default() };
    let page: ListTransferLogsResponse = rig.api.ask(request).await.unwrap();
    assert!(prost::Message::encoded_len(&page) < 4_000_000);
}
