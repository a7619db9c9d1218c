use crate::support::{Ended, Folder};

#[test]
fn the_next_runs_are_printed_one_a_line() {
    let folder = Folder::new();
    let mut quoted = folder.command("schedule --after 2026-01-01T00:00:00Z --count 3");
    let printed = Ended::from(quoted.arg("1st,3rd Monday of month 15:30").output().unwrap());
    assert_eq!(
        printed.success(),
        "2026-01-05T15:30:00Z\n2026-01-19T15:30:00Z\n2026-02-02T15:30:00Z\n"
    );
    assert_eq!(folder.ok("schedule every 6 hours").lines().count(), 5);
    assert!(!folder.path("data").exists());
}

#[test]
fn a_time_is_utc_unless_it_has_an_offset() {
    let folder = Folder::new();
    for after in ["2026-03-01", "2026-03-01T00:00", "2026-03-01T02:00:00+02:00"] {
        let runs = folder.json(&format!("schedule every 90 minutes -n 2 --after {after}"));
        assert_eq!(runs, serde_json::json!(["2026-03-01T01:30:00Z", "2026-03-01T03:00:00Z"]));
    }
    assert_eq!(folder.run("schedule every hour --after tomorrow").code, Some(2));
}

#[test]
fn a_bad_word_is_a_usage_error_and_the_calendar_has_an_end() {
    let folder = Folder::new();
    folder.run("schedule every day 24:00").fails(2, &["\"24:00\" at character 11", "23:59"]);
    let ended = folder.run("schedule 1 of jan 00:00 --after 9998-06-01");
    assert!(ended.stderr.contains("9999"));
    assert_eq!(ended.success(), "9999-01-01T00:00:00Z\n");
}
