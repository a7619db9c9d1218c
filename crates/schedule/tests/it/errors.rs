use rowonce_schedule::Schedule;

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
        ("0 9 * * *", "0", "1 to 31"),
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
