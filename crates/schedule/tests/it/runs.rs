use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use rowonce_schedule::Schedule;
use serde_json::Value;

use crate::at;

fn parse(text: &str) -> Schedule {
    text.parse().unwrap_or_else(|error| panic!("{text}: {error}"))
}

fn next(text: &str, after: &str, count: usize) -> Vec<String> {
    let schedule = parse(text);
    let runs = std::iter::successors(Some(at(after)), |run| schedule.next_after(*run));
    runs.skip(1).take(count).map(|run| run.to_string()).collect()
}

#[test]
fn every_vector_holds_in_either_letter_case() {
    let vectors = include_str!("schedules.jsonl").lines();
    assert_eq!(vectors.clone().count(), 387);
    for line in vectors {
        let vector: Value = serde_json::from_str(line).unwrap();
        let text = vector["schedule"].as_str().unwrap();
        for text in [text, &text.to_uppercase()] {
            match vector["after"].as_str() {
                Some(after) => {
                    assert_eq!(Value::from(next(text, after, 5)), vector["next"], "{text}")
                }
                None => assert!(text.parse::<Schedule>().is_err(), "{text}"),
            }
        }
    }
}

#[test]
fn other_spellings_mean_the_same() {
    for (text, same) in [
        ("daily 00:00", "every day 00:00"),
        ("every hour", "every 60 minutes"),
        ("every 1 minute", "every 1 mins"),
        ("every day", "every 24 hours"),
        ("every 3 days", "every 72 hours"),
        ("every 24 hours synchronized on mon", "every mon 00:00"),
    ] {
        assert_eq!(parse(text), parse(same), "{text}");
    }
}

#[test]
fn on_keeps_the_runs_of_those_utc_days() {
    // A Friday.
    let after = "2026-01-02T22:17:30Z";
    assert_eq!(
        next("every hour on mon,tue,wed,thu,fri", after, 2),
        ["2026-01-02T23:17:00Z", "2026-01-05T00:17:00Z"]
    );
    assert_eq!(
        next("every 3 hours from 23:00 to 02:00 on sat", after, 3),
        ["2026-01-03T02:00:00Z", "2026-01-03T23:00:00Z", "2026-01-10T02:00:00Z"]
    );
}

#[test]
fn last_counts_from_the_end_of_the_month() {
    assert_eq!(
        next("1st,last day of month 06:00", "2028-02-02T00:00:00Z", 3),
        ["2028-02-29T06:00:00Z", "2028-03-01T06:00:00Z", "2028-03-31T06:00:00Z"]
    );
    assert_eq!(
        next("last fri 06:00", "2026-01-01T00:00:00Z", 2),
        ["2026-01-30T06:00:00Z", "2026-02-27T06:00:00Z"]
    );
}

#[test]
fn an_anchored_interval_starts_at_its_anchor_and_never_drifts() {
    let (schedule, anchor) = (parse("every 7 hours"), at("2026-01-01T10:00:17.9Z"));
    let next = |after| schedule.next_anchored(anchor, at(after)).unwrap();
    assert_eq!(next("2020-01-01T00:00:00Z"), at("2026-01-01T10:00:17Z"));
    assert_eq!(next("2026-01-01T10:00:17Z"), at("2026-01-01T17:00:17Z"));
    assert_eq!(next("2026-01-08T09:59:00Z"), at("2026-01-08T10:00:17Z"));
}

#[test]
fn only_a_backfill_reaches_before_the_anchor() {
    let (anchor, from) = (at("2026-01-03T10:00:00Z"), at("2026-01-01T10:00:00Z"));
    for text in ["every 24 hours", "every day 10:00"] {
        let schedule = parse(text);
        assert_eq!(schedule.runs(anchor, from).next(), Some(anchor));
        assert_eq!(schedule.runs_around(anchor, from).next(), Some(from));
        let later = at("2026-01-01T10:00:00.5Z");
        assert_eq!(schedule.runs_around(anchor, later).nth(1), Some(anchor));
    }
}

#[test]
fn runs_end_with_the_year_9999_and_reach_before_1970() {
    for text in ["every 99999 days", "29 of feb 00:00", "every 5 mins on mon"] {
        assert_eq!(parse(text).next_after(at("9999-12-29T00:00:00Z")), None, "{text}");
        assert_eq!(parse(text).next_after(Timestamp::MAX), None);
        assert!(parse(text).next_after(Timestamp::MIN).is_some());
    }
    assert_eq!(next("daily 00:00", "1969-12-30T23:59:59.5Z", 1), ["1969-12-31T00:00:00Z"]);
}

#[test]
fn the_shortest_gap_counts_midnight_and_the_ends_of_months() {
    const DAY: u64 = 24 * 60;
    for (text, minutes) in [
        ("every 14 minutes", 14),
        ("every 7 hours from 00:00 to 23:59", 3 * 60),
        ("every 7 hours from 00:00 to 23:59 on mon", 7 * 60),
        ("every 5 mins from 10:00 to 10:04", DAY),
        ("every 24 hours on mon,thu", 3 * DAY),
        ("every 36 hours on mon", 5 * 36 * 60),
        ("every mon,sat 09:00", 2 * DAY),
        ("1,27 of month 00:00", 2 * DAY),
        ("1 of month 00:00", 28 * DAY),
        ("5th mon of feb 00:00", 10_227 * DAY),
    ] {
        assert_eq!(parse(text).shortest_gap(), Duration::from_mins(minutes), "{text}");
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(8), ..ProptestConfig::with_cases(200) })]

    #[test]
    fn runs_rise_by_at_least_the_shortest_gap_and_none_is_skipped(
        text in "every [1-9][0-9]? (mins|hours)( from 1?[0-9]:00 to 1?[0-9]:30)?( on mon(,tue|,fri)?)?\
                 |(every|1st|5th|2nd,last) (day|sun|wed,thu)( of (quarter|feb,mar))? 1?[0-9]:15",
        anchor in -2_000_000_000..4_000_000_000_i64,
    ) {
        let Ok(schedule) = text.parse::<Schedule>() else { return Err(TestCaseError::reject(text)) };
        let (anchor, gap) = (Timestamp::from_second(anchor).unwrap(), schedule.shortest_gap());
        let runs: Vec<_> = schedule.runs(anchor, anchor).take(12).collect();
        prop_assert!(runs.len() == 12 && runs[0] >= anchor);
        for pair in runs.windows(2) {
            let between = pair[1].duration_since(pair[0]);
            prop_assert!(between >= SignedDuration::try_from(gap).unwrap());
            prop_assert_eq!(schedule.next_anchored(anchor, pair[0] + between / 2), Some(pair[1]));
        }
    }
}
