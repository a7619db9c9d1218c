//! Numbers as people type them: `1.234,5`, `1 234`, `(12.50)`.

use crate::input::DecimalMark;

const MINUS: &[u8] = "\u{2212}".as_bytes();
/// They group thousands whatever the decimal mark is.
const SEPARATORS: [&str; 6] = [" ", "\u{a0}", "\u{202f}", "\u{2009}", "'", "\u{2019}"];

/// How a number was written.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(in crate::input) struct Form {
    /// Its thousands are separated by the mark that is not the decimal one.
    pub(in crate::input) has_other_mark: bool,
    /// It could as well be a phone number, an address or a footnote.
    pub(in crate::input) may_be_code: bool,
}

/// Replaces `out` with the number in plain spelling, if `text` is one under this mark.
pub(in crate::input) fn respell(text: &[u8], mark: DecimalMark, out: &mut Vec<u8>) -> Option<Form> {
    let (decimal, other) = match mark {
        DecimalMark::Point => (b'.', ","),
        DecimalMark::Comma => (b',', "."),
    };
    let (sign, text, may_be_code) = match text {
        [b'-', rest @ ..] => (Some(b'-'), rest, false),
        [b'+', rest @ ..] => (Some(b'+'), rest, true),
        [b'(', rest @ .., b')'] | [rest @ .., b'-'] => (Some(b'-'), rest, true),
        _ => text.strip_prefix(MINUS).map_or((None, text, false), |rest| (Some(b'-'), rest, false)),
    };
    let mut form = Form { has_other_mark: false, may_be_code };
    let (first, mut rest) = split_digits(text);
    out.clear();
    out.extend(sign);
    out.extend_from_slice(first);

    let mut separators = [other].into_iter().chain(SEPARATORS);
    if let Some(separator) = separators.find(|it| rest.starts_with(it.as_bytes())) {
        matches!(first, [b'1'..=b'9'] | [b'1'..=b'9', _] | [b'1'..=b'9', _, _]).then_some(())?;
        // Every group has three digits, or, as in India, all but the last have two.
        let (mut threes, mut twos, mut are_bytes) = (0, 0, is_byte(first));
        while let Some(behind) = rest.strip_prefix(separator.as_bytes()) {
            let group;
            (group, rest) = split_digits(behind);
            match group.len() {
                3 => threes += 1,
                2 if separator == "," && threes == 0 && first.len() < 3 => twos += 1,
                _ => return None,
            }
            are_bytes &= is_byte(group);
            out.extend_from_slice(group);
        }
        (threes == 1 || threes > 1 && twos == 0).then_some(())?;
        form.has_other_mark = separator == other;
        let is_address = separator == "." && threes == 3 && are_bytes;
        form.may_be_code |= rest.is_empty() && (is_address || separator == " " || twos > 0);
    }
    match rest.strip_prefix(&[decimal]).map(split_digits) {
        Some(([], _)) => return None,
        Some((fraction, behind)) => {
            out.push(b'.');
            out.extend_from_slice(fraction);
            rest = behind;
        }
        None if first.is_empty() => return None,
        None => {}
    }
    let is_exponent = |digits: &[u8]| !digits.is_empty() && digits.iter().all(u8::is_ascii_digit);
    match rest {
        [] => {}
        [b'e' | b'E', b'+' | b'-', digits @ ..] | [b'e' | b'E', digits @ ..]
            if is_exponent(digits) =>
        {
            out.extend_from_slice(rest);
        }
        _ => return None,
    }
    Some(form)
}

/// Whether a plain number has the shape of `1.234`, which is a thousand and more in much of the world.
#[inline]
pub(in crate::input) fn may_be_grouped(text: &[u8]) -> bool {
    let [whole @ .., b'.', a, b, c] = text else { return false };
    let whole = whole.strip_prefix(b"-").unwrap_or(whole);
    matches!(whole, [b'1'..=b'9'] | [b'1'..=b'9', _] | [b'1'..=b'9', _, _])
        && whole.iter().chain([a, b, c]).all(u8::is_ascii_digit)
}

#[inline]
pub(in crate::input) fn split_digits(text: &[u8]) -> (&[u8], &[u8]) {
    const ONES: u64 = 0x0101_0101_0101_0101;
    let mut count = 0;
    while let Some(&bytes) = text[count..].first_chunk() {
        // Only a digit stays below 10. A carry out of another byte spoils none before it.
        let word = u64::from_le_bytes(bytes) ^ (0x30 * ONES);
        let others = (word | word.wrapping_add(0x76 * ONES)) & (0x80 * ONES);
        if others != 0 {
            return text.split_at(count + others.trailing_zeros() as usize / 8);
        }
        count += 8;
    }
    text.split_at(count + text[count..].iter().take_while(|byte| byte.is_ascii_digit()).count())
}

fn is_byte(digits: &[u8]) -> bool {
    digits.len() < 3 || digits <= &b"255"[..]
}
