//! Numbers in sentences.

use indicatif::HumanCount;

/// As in `1 row` and `2,000 rows`.
pub fn count(number: u64, noun: &str) -> String {
    format!("{} {noun}{}", HumanCount(number), if number == 1 { "" } else { "s" })
}
