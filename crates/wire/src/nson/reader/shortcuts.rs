//! Reads a value if it is of the expected type and in its usual form. Otherwise these take nothing,
//! and leave it to [`Reader::item`] to read the value or to say what is wrong with it.

use super::{CONTAINER_HEAD, Container, Fields, Items, MAX_DEPTH, Reader, tag};

/// The packed form of zero, and of the most that one byte holds.
const ZERO: u8 = 127;
const LONGEST_SHORT: u8 = 0xF7;

impl<'a> Reader<'a> {
    #[inline(always)]
    pub(crate) fn unread(&self) -> usize {
        self.rest.len()
    }

    #[inline(always)]
    pub(crate) fn take_bool(&mut self) -> Option<bool> {
        let [tag::BOOL, byte @ 0..=1, rest @ ..] = self.rest else { return None };
        self.rest = rest;
        Some(*byte == 1)
    }

    /// Only a finite one.
    #[inline(always)]
    pub(crate) fn take_double(&mut self) -> Option<f64> {
        let (&[tag::DOUBLE, bytes @ ..], rest) = self.rest.split_first_chunk::<9>()? else {
            return None;
        };
        let value = Some(f64::from_be_bytes(bytes)).filter(|value| value.is_finite())?;
        self.rest = rest;
        Some(value)
    }

    #[inline(always)]
    pub(crate) fn take_integer<T: TryFrom<i64>>(&mut self) -> Option<T> {
        let [kind @ (tag::INT | tag::LONG), first, rest @ ..] = self.rest else { return None };
        let (value, rest) = match *first {
            0x08..=LONGEST_SHORT => (i64::from(*first) - i64::from(ZERO), rest),
            // One load of eight bytes serves every length up to seven.
            0xF8..=0xFE => {
                let length = usize::from(first - LONGEST_SHORT);
                let digits = u64::from_be_bytes(*rest.first_chunk()?) >> (64 - 8 * length);
                (digits as i64 + 121, &rest[length..])
            }
            _ => return None,
        };
        if *kind == tag::INT && value > i32::MAX.into() {
            return None;
        }
        let value = value.try_into().ok()?;
        self.rest = rest;
        Some(value)
    }

    #[inline(always)]
    pub(crate) fn take_string(&mut self) -> Option<&'a str> {
        self.take_text_up_to(tag::STRING)
    }

    /// A STRING or a TIMESTAMP, or if `or_number` a NUMBER.
    #[inline(always)]
    pub(crate) fn take_text(&mut self, or_number: bool) -> Option<&'a str> {
        self.take_text_up_to(if or_number { tag::NUMBER } else { tag::TIMESTAMP })
    }

    #[inline(always)]
    fn take_text_up_to(&mut self, last: u8) -> Option<&'a str> {
        let [kind, length @ ZERO..=LONGEST_SHORT, rest @ ..] = self.rest else { return None };
        if !(tag::STRING..=last).contains(kind) {
            return None;
        }
        let (text, rest) = rest.split_at_checked((length - ZERO).into())?;
        let text = str::from_utf8(text).ok()?;
        self.rest = rest;
        Some(text)
    }

    /// Takes every form of nothing, so that what it leaves is something.
    #[inline(always)]
    pub(crate) fn take_null(&mut self) -> bool {
        match self.rest {
            [tag::JSON_NULL..=tag::EMPTY, rest @ ..] => self.rest = rest,
            [tag::BINARY | tag::STRING..=tag::NUMBER, 0x7E, rest @ ..] => self.rest = rest,
            _ => return false,
        }
        true
    }

    #[inline(always)]
    pub(crate) fn take_map(&mut self) -> Option<Fields<'a>> {
        self.take_container(tag::MAP).map(Fields)
    }

    #[inline(always)]
    pub(crate) fn take_array(&mut self) -> Option<Items<'a>> {
        self.take_container(tag::ARRAY).map(Items)
    }

    #[inline(always)]
    fn take_container(&mut self, kind: u8) -> Option<Container<'a>> {
        let [found, a, b, c, d, count @ ..] = *self.rest.first_chunk::<CONTAINER_HEAD>()?;
        let (size, left) = (i32::from_be_bytes([a, b, c, d]), u32::from_be_bytes(count));
        let (encoded, rest) = self.rest.split_at_checked(5 + usize::try_from(size).ok()?)?;
        let items = encoded.get(CONTAINER_HEAD..)?;
        let adds_up = left as usize <= items.len() && (left > 0 || items.is_empty());
        if found != kind || self.depth == MAX_DEPTH || !adds_up {
            return None;
        }
        self.rest = rest;
        Some(Container { encoded, reader: Self { rest: items, depth: self.depth + 1 }, left })
    }
}

impl Fields<'_> {
    /// Takes the next key if it is this one. Its value must be read next.
    #[inline(always)]
    pub(crate) fn take_key(&mut self, name: &str) -> bool {
        let Container { reader, left: left @ 1.., .. } = &mut self.0 else { return false };
        let [length @ ZERO..=LONGEST_SHORT, rest @ ..] = reader.rest else { return false };
        match rest.split_at_checked((length - ZERO).into()) {
            Some((key, rest)) if is_same(key, name.as_bytes()) => {
                (reader.rest, *left) = (rest, *left - 1);
                true
            }
            _ => false,
        }
    }
}

impl<'a> Items<'a> {
    /// Takes the next item if it is a map.
    #[inline(always)]
    pub(crate) fn take_map(&mut self) -> Option<Fields<'a>> {
        let (left, mut reader) = (self.0.left.checked_sub(1)?, self.0.reader);
        let fields = reader.take_map().filter(|_| left > 0 || reader.rest.is_empty())?;
        (self.0.left, self.0.reader) = (left, reader);
        Some(fields)
    }
}

/// For short names, a call to `memcmp` costs more than the comparison.
#[inline(always)]
fn is_same(a: &[u8], b: &[u8]) -> bool {
    #[inline(always)]
    fn ends<const N: usize>(a: &[u8], b: &[u8]) -> bool {
        a.first_chunk::<N>() == b.first_chunk() && a.last_chunk::<N>() == b.last_chunk()
    }
    a.len() == b.len()
        && match a.len() {
            2..4 => ends::<2>(a, b),
            4..8 => ends::<4>(a, b),
            8..=16 => ends::<8>(a, b),
            _ => a == b,
        }
}
