//! Any text is refused at a place in it, or is a schedule whose runs rise, or a template that renders.
#![no_main]

use jiff::Timestamp;
use rowonce_schedule::{Schedule, Template};

libfuzzer_sys::fuzz_target!(|input: (i64, &str)| {
    let (second, text) = input;
    let Ok(anchor) = Timestamp::from_second(second >> 25) else { return };
    match text.parse::<Template>() {
        Ok(template) => assert!(template.render(anchor).starts_with(template.literal_prefix())),
        Err(error) => assert!(text.get(error.span()).is_some()),
    }
    let schedule = match text.parse::<Schedule>() {
        Ok(schedule) => schedule,
        Err(error) => return assert!(text.get(error.span()).is_some()),
    };
    assert_eq!(text.to_ascii_uppercase().parse().as_ref(), Ok(&schedule));
    assert!(schedule.next_after(anchor).is_none_or(|run| run > anchor));
    let (gap, runs) =
        (schedule.shortest_gap(), Vec::from_iter(schedule.runs(anchor, anchor).take(4)));
    for pair in runs.windows(2) {
        assert!(pair[0] < pair[1]);
        let between = pair[1].duration_since(pair[0]).unsigned_abs();
        // Gaps of years are reckoned without the centuries that skip a leap day.
        assert!(between >= gap || between.as_secs() > 364 * 24 * 3600);
    }
});
