//! Steps over the CSV records that show nothing new, as nearly all do.

use rowonce_rows::CsvSyntax;
use wide::u8x16;

use super::facts::Facts;
use super::glance::{self, Window};
use crate::input::csv::spelling::Rules;

/// Whether [`skim`] holds for text that is written in this way.
pub(super) fn applies(syntax: CsvSyntax, rules: &Rules) -> bool {
    !glance::may_hold(syntax.delimiter) && !glance::may_hold(syntax.quote) && !Facts::obey(rules)
}

/// The length of the first record, if it is plainly well-formed and adds nothing to `columns`.
/// `watched` has the column of each field that matters.
#[inline(never)]
pub(super) fn skim(
    text: &[u8],
    syntax: CsvSyntax,
    watched: &[Option<usize>],
    columns: &[Facts],
    rules: &Rules,
) -> Option<usize> {
    let CsvSyntax { delimiter, quote, is_padded } = syntax;
    let window = |at: usize| -> Option<&Window> { text.get(at..)?.first_chunk() };
    let mut at = 0;
    for column in watched {
        while is_padded && *text.get(at)? == b' ' {
            at += 1;
        }
        let start = window(at)?;
        match *column {
            Some(index) if start[0] != quote => at += columns[index].covered(start, rules),
            Some(index) => {
                at += 1 + columns[index].covered(window(at + 1)?, rules);
                at += (text[at] == quote).then_some(1)?;
            }
            None if start[0] != quote => at = find(text, at, [delimiter, b'\n', b'\r'])?,
            None => {
                while text.get(at) == Some(&quote) {
                    at = find(text, at + 1, [quote])? + 1;
                }
            }
        }
        if *text.get(at)? != delimiter {
            return match text[at..] {
                [b'\r', b'\n', ..] => Some(at + 2),
                [b'\r' | b'\n', ..] => Some(at + 1),
                _ => None,
            };
        }
        at += 1;
    }
    None
}

/// The first of `bytes` from `at` on, unless it is near the end of the text.
#[inline(always)]
fn find<const N: usize>(text: &[u8], mut at: usize, bytes: [u8; N]) -> Option<usize> {
    loop {
        let found = glance::mask(text.get(at..)?.first_chunk()?, |lanes| {
            bytes.iter().fold(u8x16::splat(0), |all, &it| all | lanes.simd_eq(u8x16::splat(it)))
        });
        if found != 0 {
            return Some(at + found.trailing_zeros() as usize);
        }
        at += 32;
    }
}

#[cfg(test)]
mod tests {
    use super::glance::tests::{SORTS, sample};
    use super::*;
    use crate::input::ReadOptions;

    #[test]
    fn a_skimmed_record_adds_nothing() {
        let (mut rng, mut skimmed) = (fastrand::Rng::with_seed(1), 0);
        for _ in 0..1500 {
            let options = ReadOptions { strict: rng.u8(..4) == 0, ..ReadOptions::default() };
            let rules = Rules::new(&options).unwrap();
            let syntax = CsvSyntax { is_padded: rng.bool(), ..CsvSyntax::rfc_4180(b',') };
            let sorts = [(); 3].map(|()| rng.u8(..SORTS));
            let watched = [0, 1, 2].map(|index| (rng.u8(..3) > 0).then_some(index));
            let mut text = Vec::new();
            for sort in sorts.iter().enumerate().cycle().take(3 * 30) {
                let wraps = [("\"", "\""), (" ", ""), ("\"", "\"\"\n\""), (" \"", "\"")];
                let (before, after) = wraps.get(rng.usize(..40)).unwrap_or(&("", ""));
                let value = if rng.u8(..9) == 0 { vec![] } else { sample(&mut rng, *sort.1, 30) };
                let end = if sort.0 < 2 { "," } else { ["\n", "\r\n", "\r"][rng.usize(..3)] };
                text.extend([before.as_bytes(), &value, after.as_bytes(), end.as_bytes()].concat());
            }
            let (mut rest, mut columns) = (&text[..], [Facts::default(); 3]);
            while !rest.is_empty() {
                let (before, mut fields) = (columns, syntax.fields(rest));
                for (index, field) in watched.iter().zip(&mut fields) {
                    let text = field.text();
                    if let Some(index) = index.filter(|_| !text.trim_ascii().is_empty()) {
                        columns[index] |= Facts::of(text.trim_ascii(), &rules, &mut Vec::new());
                    }
                }
                let record = fields.finish();
                if let Some(length) = skim(rest, syntax, &watched, &before, &rules) {
                    let expected = (record.consumed, columns, record.error);
                    assert_eq!((length, before, None), expected, "{}", rest.escape_ascii());
                    skimmed += 1;
                }
                rest = &rest[record.consumed..];
            }
        }
        assert!(skimmed > 10_000, "{skimmed}");
    }
}
