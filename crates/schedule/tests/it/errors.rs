use proptest::prelude::*;
use proptest::string::string_regex;
use proptest::test_runner::RngSeed;
use rowonce_schedule::{Schedule, Template};

#[test]
fn an_error_points_at_the_word_and_says_the_rule() {
    for (text, word, rule) in [
        ("every day 24:00", "24:00", "00:00 to 23:59"),
        ("every day 9:00:00", "9:00:00", "HH:MM"),
        ("every mon,tues 09:00", "tues", "a weekday"),
        ("every mondy 09:00", "mondy", "a weekday"),
        ("1th tue 09:00", "1th", "ordinal"),
        ("1 of smarch 12:39", "smarch", "a month"),
        ("1,32 of month 12:39", "32", "1 to 31"),
        ("30,31 of feb 00:00", "30,31", "no day that those months have"),
        ("1 of 4th month of quarter 12:00", "4th", "1st, 2nd or 3rd"),
        ("every 0 hours", "0 hours", "the least is 1 minute"),
        ("every 100000 mins", "100000", "five digits"),
        ("every 7 hours synchronized", "7 hours", "divide 24 hours"),
        ("every 25 hours from 01:00 to 02:00", "25 hours", "over 24 hours"),
        ("every 7 days on mon", "7 days", "never meets"),
        ("every 5 seconds", "seconds", "\"minutes\""),
        ("every day 09:00;", ";", "the end"),
        ("every día 09:00", "día", "a number"),
        ("0 of month 09:00", "0", "1 to 31"),
        ("0 9 * * *", "0 9 * * *", "cron"),
    ] {
        let error = text.parse::<Schedule>().unwrap_err();
        let (message, position) = (error.to_string(), text.find(word).unwrap() + 1);
        assert_eq!(&text[error.span()], word, "{message}");
        assert!(message.starts_with(&format!("\"{word}\" at character {position} ")), "{message}");
        assert!(message.contains(rule), "{message}");
    }
}

#[test]
fn a_schedule_that_stops_short_says_what_is_missing() {
    let message = |text: &str| text.parse::<Schedule>().unwrap_err().to_string();
    assert_eq!(
        message("every monday"),
        "the schedule ends too soon; expected a time of day such as 09:00"
    );
    assert!(message(" ").starts_with("the schedule is empty"));
}

#[test]
fn a_message_stays_one_short_line() {
    for text in ["x".repeat(4000), "é".repeat(1_000_000), "\u{1b}[2J".into()] {
        let message = text.parse::<Schedule>().unwrap_err().to_string();
        assert!(message.len() < 300 && !message.contains(char::is_control), "{message}");
    }
}

const WORDS: &str = "every|daily|day|days|hours|mins|from|to|on|of|synchronized|month|quarter|last\
    |1st|5th|second|mon|friday|feb|jun|,| | | |[0-9]{1,6}|[0-2]?[0-9]:[0-6][0-9]\
    |\\{run_date\\}|\\{run_time|[-+][0-9.]{1,4}[hms]|\\|\"|\"\\}|%E?[0-9*]?[A-Za-z]|\\\\|.";

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(8), ..ProptestConfig::with_cases(1000) })]

    #[test]
    fn any_words_are_taken_or_refused_at_a_place_in_them(
        text in string_regex(&format!("(every |1 of |\\{{run_time\\|\")?({WORDS}){{0,6}}")).unwrap(),
    ) {
        let now = crate::at("2024-02-29T23:59:30Z");
        match text.parse::<Schedule>() {
            Ok(schedule) => prop_assert!(schedule.next_after(now) > Some(now)),
            Err(error) => prop_assert!(text.get(error.span()).is_some()),
        }
        match text.parse::<Template>() {
            Ok(template) => prop_assert!(template.render(now).starts_with(template.literal_prefix())),
            Err(error) => prop_assert!(text.get(error.span()).is_some()),
        }
    }
}
