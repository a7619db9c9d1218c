//! Wherever a fast reader answers, the byte-by-byte parser gives the same for the text that it took.

use std::fmt::Debug;

use fastrand::Rng;

use super::Window;
use crate::scan;
use crate::value::{self, ValueError};

#[test]
fn integers_agree_with_the_parser() {
    agree(number, super::int64, value::parse_int64);
}

#[test]
fn floats_agree_with_the_parser() {
    let read = |text: &Window| super::float64(text).map(|(value, end)| (value.to_bits(), end));
    agree(number, read, |text| value::parse_float64(text).map(f64::to_bits));
}

#[test]
fn numerics_agree_with_the_parser() {
    agree(number, super::numeric, value::parse_numeric);
}

#[test]
fn numbers_are_taken_only_as_json_spells_them() {
    let read = |text: &Window| super::float64(text).map(|(_, end)| ((), end));
    agree(number, read, value::check_json);
}

#[test]
fn dates_agree_with_the_parser() {
    agree(instant, super::date, value::parse_date);
}

#[test]
fn datetimes_agree_with_the_parser() {
    agree(instant, super::datetime, |text| value::parse_datetime(text).map(value::pack_datetime));
}

#[test]
fn timestamps_agree_with_the_parser() {
    agree(instant, super::timestamp, value::parse_timestamp);
}

fn agree<T: PartialEq + Debug>(
    draw: fn(&mut Rng) -> String,
    read: impl Fn(&Window) -> Option<(T, usize)>,
    parse: impl Fn(&[u8]) -> Result<T, ValueError>,
) {
    let (mut rng, mut answered) = (Rng::with_seed(1), 0);
    for _ in 0..40_000 {
        let mut text = (draw(&mut rng) + "," + &number(&mut rng)).into_bytes();
        if rng.u8(..4) == 0 {
            let at = rng.usize(..text.len());
            text[at] = if rng.bool() { rng.u8(..) } else { b"-.0e:/ "[rng.usize(..7)] };
        }
        if let Some((value, end)) = read(&scan::padded(&text, 0)) {
            assert_eq!(parse(&text[..end]), Ok(value), "{}", text.escape_ascii());
            answered += 1;
        }
    }
    assert!(answered > 4_000, "{answered}");
}

fn number(rng: &mut Rng) -> String {
    let sign = if rng.bool() { "-" } else { "" };
    let most = [2, 8, 21, 35][rng.usize(..4)];
    let whole = digits(rng, most);
    if rng.u8(..3) == 0 {
        format!("{sign}{whole}")
    } else {
        format!("{sign}{whole}.{}", digits(rng, 20))
    }
}

fn instant(rng: &mut Rng) -> String {
    let year = [0, 1, 1900, 2000, 9999, rng.u16(..10_000)][rng.usize(..6)];
    let [month, day, hour, minute, second] = [13, 32, 24, 60, 60].map(|most| rng.u8(..=most));
    let fraction = if rng.bool() { format!(".{}", digits(rng, 8)) } else { String::new() };
    let zone = ["", "Z", " UTC", "+05:30", "-14:00"][rng.usize(..5)];
    let gap = if rng.bool() { 'T' } else { ' ' };
    format!("{year:04}-{month:02}-{day:02}{gap}{hour:02}:{minute:02}:{second:02}{fraction}{zone}")
}

/// Often all zeros or all nines, where carries and limits lie.
fn digits(rng: &mut Rng, most: usize) -> String {
    let range = ['0'..='0', '9'..='9', '0'..='9', '0'..='9', '0'..='9'][rng.usize(..5)].clone();
    (0..rng.usize(..=most)).map(|_| rng.char(range.clone())).collect()
}

#[test]
fn short_numeric_agrees_with_the_parser() {
    let (mut rng, mut answered) = (Rng::with_seed(1), 0);
    for _ in 0..100_000 {
        let byte = |_| match rng.u8(..16) {
            0 => rng.u8(..),
            1 | 2 => b'.',
            _ => rng.u8(b'0'..=b'9'),
        };
        let text: Vec<u8> = (0..10).map(byte).collect();
        let text = &text[..rng.usize(..=10)];
        if let Some(value) = super::short_numeric(text) {
            assert_eq!(value::parse_numeric(text), Ok(value.into()), "{}", text.escape_ascii());
            answered += 1;
        }
    }
    assert!(answered > 10_000);
}
