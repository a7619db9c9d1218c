//! `tail` and `groups`.

use std::fs::File;

use serde_json::{Value, json};

use crate::following::{Following, Source, sorted_rows, until};
use crate::support::{Ended, Folder, bulky_csv, lines};

/// With the rows `0..rows` in `d.t`, each of a kilobyte.
fn loaded(rows: u64) -> Folder {
    let folder = Folder::with("a.csv", bulky_csv(rows));
    folder.ok("load d.t a.csv");
    folder
}

fn ids(ndjson: &str) -> Vec<u64> {
    lines(ndjson).iter().map(|event| event["row"]["id"].as_u64().unwrap()).collect()
}

#[test]
fn it_prints_rows_as_cat_does_and_leaves_no_group_behind() {
    let folder = Folder::new();
    folder.write(
        "a.csv",
        "9007199254740993,1.50,2024-02-29 01:02:03.50,AP8=,1e21,\"{\"\"a\"\":1}\"\n2,,,,inf,\n",
    );
    folder.ok("load d.t a.csv --no-header --schema id:INT64,n:NUMERIC,at:TIMESTAMP,b:BYTES,f:FLOAT64,j:JSON");
    let events = folder.ok("tail d.t --from earliest --limit 2");
    let rows = folder.ok("cat d.t");
    assert_eq!(events.lines().count(), 2);
    for (event, row) in events.lines().zip(rows.lines()) {
        assert!(
            event.ends_with(&format!(r#""change":"insert","key":{{}},"row":{row}}}"#)),
            "{event}"
        );
    }
    let first = &lines(&events)[0];
    let time = first["time"].as_str().unwrap();
    assert_eq!(first["table"], "d.t");
    assert_eq!(folder.ok(&format!("tail local.d.t --from {time} --once")), events);
    assert_eq!(folder.ok("tail d.t --from 1h --once"), events);
    assert_eq!(folder.ok("tail d.t --once"), "");
    assert_eq!(folder.json("groups ls"), json!([]));
}

#[test]
fn it_follows_another_process_and_its_new_columns_until_ctrl_c() {
    let folder = Folder::new();
    let source = Source::embedded(&folder, "v:STRING,id:INT64");
    source.change(&[r#"{"id": 0}"#]);
    let mut tail = Following::start(&folder, "tail d.t");
    source.change(&[r#"{"id": 1, "v": "a"}"#, r#"-{"id": 1}"#]);
    let [upsert, delete] = [(); 2].map(|()| tail.event());
    source.set_columns("v:STRING,id:INT64,j:JSON");
    source.change(&[r#"{"id": 2, "j": 9007199254740993}"#]);
    let wider = tail.event();
    let told = |event: &Value| json!([event["change"], event["key"], event["row"]]);
    assert_eq!(told(&upsert), json!(["upsert", {"id": 1}, {"v": "a", "id": 1}]));
    assert_eq!(told(&delete), json!(["delete", {"id": 1}, null]));
    assert_eq!(wider["row"], sorted_rows(&folder, "d.t")[1]);

    assert_eq!(folder.json("groups ls").as_array().unwrap().len(), 1);
    tail.signal(&folder, "INT");
    assert_eq!(tail.end().success(), "");
    assert_eq!(folder.json("groups ls"), json!([]));
}

#[test]
fn a_group_goes_on_exactly_behind_the_limit_and_a_force_reset_starts_it_over() {
    let folder = loaded(7);
    assert_eq!(ids(&folder.ok("tail d.t --group g --limit 3")), [0, 1, 2]);
    assert_eq!(ids(&folder.ok("tail d.t --group g --limit 0")), [0; 0]);
    assert_eq!(ids(&folder.ok("tail d.t --group g -n 2 --from latest")), [3, 4]);
    assert_eq!(ids(&folder.ok("tail d.t --group other -n 1")), [0]);
    assert_eq!(ids(&folder.ok("tail d.t --group g --once")), [5, 6]);
    assert_eq!(ids(&folder.ok("tail d.t --group g -n 1 --force-reset")), [0]);

    folder.write("b.csv", "id,text\n9,x\n");
    folder.ok("load d.t b.csv --replace");
    folder.run("tail d.t --group g --once").fails(1, &["d.t", "--force-reset"]);
    assert_eq!(folder.json("groups show g")["tables"][0]["stopped"], "Cleared");
    assert_eq!(ids(&folder.ok("tail d.t --group g --once --force-reset")), [9]);
}

#[test]
fn several_tables_are_told_apart() {
    let folder = loaded(2);
    folder.ok("load e.u a.csv");
    let events = lines(&folder.ok("tail d.t u --compartment e --from earliest --once"));
    let mut tables: Vec<_> = events.iter().map(|event| event["table"].as_str().unwrap()).collect();
    tables.sort_unstable();
    assert_eq!(tables, ["d.t", "d.t", "e.u", "e.u"]);
}

#[test]
fn what_a_reader_never_got_is_not_committed() {
    let folder = loaded(1000);
    let lag = || folder.json("groups show g")["lag"].clone();
    let mut left = Following::start(&folder, "tail d.t --group g");
    left.event();
    left.stdout = None;
    left.end().success();
    assert_eq!(lag(), 1000);

    let mut stalled = Following::start(&folder, "tail d.t --group g");
    stalled.event();
    stalled.signal(&folder, "TERM");
    stalled.end().success();
    assert_eq!((lag(), &folder.json("groups show g")["members"]), (json!(1000), &json!([])));

    if let Ok(full) = File::options().write(true).open("/dev/full") {
        let output = folder.command("tail d.t --group g").stdout(full).output().unwrap();
        Ended::from(output).fails(1, &["cannot write the output"]);
        assert_eq!(lag(), 1000);
    }
}

#[test]
fn a_reader_may_stall_for_longer_than_the_group_waits() {
    let folder = loaded(1000);
    let mut tail = Following::start(&folder, "tail d.t --group g --max-poll-interval 2s -n 1000");
    tail.event();
    let age = || folder.json("groups show g")["oldest_uncommitted_ms"].as_u64().unwrap();
    let stalled_at = age();
    until(|| age() > stalled_at + 4000);
    assert!((1..1000).all(|id| tail.event()["row"]["id"] == id));
    assert_eq!(tail.end().success(), "");
    assert_eq!(folder.json("groups show g")["lag"], 0);
}

#[test]
fn a_member_that_was_evicted_joins_again_and_loses_nothing() {
    let folder = loaded(1000);
    let mut tail = Following::start(&folder, "tail d.t --group g --max-poll-interval 2s");
    tail.event();
    tail.signal(&folder, "STOP");
    until(|| folder.json("groups show g")["members"] == json!([]));
    // Another member's call makes the eviction final.
    folder.write("b.csv", "id\n1\n");
    folder.ok("load d.u b.csv");
    folder.ok("tail d.t d.u --group g --limit 0 --from latest");
    tail.signal(&folder, "CONT");
    let mut seen: Vec<_> = (0..1999).map(|_| tail.event()["row"]["id"].as_u64().unwrap()).collect();
    seen.sort_unstable();
    seen.dedup();
    assert_eq!(seen.len(), 1000);
    assert_eq!(folder.json("groups show g")["tables"][1]["table"], "d.u");
    assert!(folder.ok("groups show g").contains("redelivered         1 time\n"));
    until(|| folder.json("groups show g")["lag"] == 0);
}

#[cfg(target_os = "linux")]
#[test]
fn it_ends_when_its_reader_leaves_though_no_event_comes() {
    let folder = loaded(1);
    let mut tail = Following::start(&folder, "tail d.t");
    tail.stdout = None;
    tail.end().success();
    assert_eq!(folder.json("groups ls"), json!([]));
}

#[test]
fn two_processes_share_a_group_on_one_embedded_store() {
    let folder = Folder::new();
    let source = Source::embedded(&folder, "id:INT64");
    let mut tails = [(); 2].map(|()| Following::start(&folder, "tail d.t --group g"));
    let members = || folder.json("groups show g")["members"].as_array().unwrap().clone();
    until(|| members().iter().map(|member| &member["partitions"]).eq(&[16, 16]));
    let rows: Vec<_> = (0..100).map(|id| json!({"id": id}).to_string()).collect();
    source.change(&rows.iter().map(String::as_str).collect::<Vec<_>>());
    let firsts = tails.each_mut().map(Following::event);
    until(|| folder.json("groups show g")["lag"] == 0);

    let mut seen: Vec<_> =
        firsts.iter().map(|event| event["row"]["id"].as_u64().unwrap()).collect();
    for tail in tails {
        tail.signal(&folder, "INT");
        seen.extend(ids(&tail.end().success()));
    }
    seen.sort_unstable();
    assert_eq!(seen, (0..100).collect::<Vec<_>>());
}

#[test]
fn a_restart_takes_the_place_of_a_killed_member_at_once() {
    let folder = loaded(1000);
    let words = "tail d.t --group g --max-poll-interval 1d --limit 1000";
    Following::start(&folder, words).event();
    assert_eq!(folder.json("groups show g")["members"].as_array().unwrap().len(), 1);
    let mut restarted = Following::start(&folder, words);
    assert_eq!(folder.json("groups show g")["members"].as_array().unwrap().len(), 1);
    assert_eq!(restarted.event()["row"]["id"], 0);
}

#[test]
fn groups_are_listed_shown_and_deleted_on_a_server() {
    let (folder, flags) = (Folder::with("token", "secret"), "--token-file token");
    let server = folder.serve_with(flags);
    let at = format!("--endpoint {} {flags}", server.url);
    folder.write("a.csv", bulky_csv(5));
    folder.ok(&format!("load d.t a.csv {at}"));
    folder.ok(&format!("tail d.t --group g --limit 2 {at}"));
    let group = folder.json(&format!("groups show g {at}"));
    assert_eq!(
        json!([group["lag"], group["members"], group["tables"][0]["table"]]),
        json!([3, [], "d.t"])
    );
    assert!(group["oldest_uncommitted_ms"].is_u64());
    let listed = folder.ok(&format!("groups ls {at}"));
    let row: Vec<_> = listed.lines().last().unwrap().split_whitespace().collect();
    assert!(
        listed.contains("oldest uncommitted") && row[..4] == ["g", "nosql", "0", "3"],
        "{listed}"
    );
    folder.run(&format!("groups ls --endpoint {}", server.url)).fails(1, &["token"]);

    let mut tail = Following::start(&folder, &format!("tail d.t --group g --member first {at}"));
    tail.event();
    let shown = folder.ok(&format!("groups show g {at}"));
    assert!(
        shown.lines().last().unwrap().split_whitespace().take(2).eq(["first", "32"]),
        "{shown}"
    );
    folder.run(&format!("groups delete g {at}")).fails(1, &["members", "--force"]);
    assert_eq!(folder.json(&format!("groups delete g --force {at}"))["deleted"], true);
    tail.end().fails(1, &["deleted"]);
    assert_eq!(folder.ok(&format!("groups delete g {at}")), "There was no group g\n");
    folder.run(&format!("groups show g {at}")).fails(1, &["no group g", "groups ls"]);
}

#[test]
fn a_stream_that_is_switched_off_needs_enabling() {
    let folder = Folder::new();
    let source = Source::embedded(&folder, "id:INT64");
    source.change(&[r#"{"id": 1}"#]);
    source.runtime.block_on(source.client.enable_change_streaming("d.t", None, false)).unwrap();
    folder.run("tail d.t --group g --once").fails(1, &["not enabled", "--enable"]);
    assert_eq!(ids(&folder.ok("tail d.t --group g --once --enable")), [1]);
}

#[test]
fn a_start_before_the_retention_is_told_to_begin_at_the_earliest() {
    let folder = Folder::new();
    Source::embedded(&folder, "id:INT64").change(&[r#"{"id": 1}"#; 4]);
    until(|| folder.json("compact --retention 1ms")["dropped_rows"] != 0);
    folder.run("tail d.t --from 1h --once").fails(1, &["retention", "--from earliest"]);
    assert_eq!(ids(&folder.ok("tail d.t --from earliest --once")), [1]);
}

#[test]
fn a_group_that_leaves_a_table_says_so() {
    let folder = loaded(1);
    folder.ok("load d.u a.csv");
    folder.ok("tail d.t d.u --group g --once");
    folder.ok("rm d.t");
    folder.ok("load d.t a.csv");
    let ended = folder.run("tail d.t --group g --once");
    for note in ["d.t was made anew", "no longer reads d.u"] {
        assert!(ended.stderr.contains(note), "{}", ended.stderr);
    }
    assert_eq!(ids(&ended.success()), [0]);
}

#[test]
fn mistakes_are_named() {
    let folder = loaded(1);
    folder.run("tail d.missing").fails(1, &["no table d.missing", "rowonce ls"]);
    folder.run("tail d.t --max-poll-interval 1ms").fails(1, &["max poll interval"]);
    for words in ["tail", "tail d.t --from 2024", "tail d.t --force-reset", "groups show"] {
        assert_eq!(folder.run(words).code, Some(2), "{words}");
    }
    assert_eq!(folder.json("groups ls"), json!([]));
}
