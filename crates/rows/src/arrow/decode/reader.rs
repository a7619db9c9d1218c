//! Protobuf's wire format.

pub(super) const VARINT: u8 = 0;
pub(super) const FIXED64: u8 = 1;
pub(super) const DELIMITED: u8 = 2;
const GROUP_START: u8 = 3;
const GROUP_END: u8 = 4;
pub(super) const FIXED32: u8 = 5;

/// A place in the buffer of all rows.
///
/// Numbers are read without regard to the end of their message, so that they can be loaded a word
/// at a time. Whoever reads a message checks afterwards that it stopped exactly at the end.
#[derive(Clone, Copy)]
pub(super) struct Reader<'a> {
    pub(super) bytes: &'a [u8],
    pub(super) at: usize,
}

impl<'a> Reader<'a> {
    #[inline(always)]
    pub(super) fn varint(&mut self) -> Option<u64> {
        let Some(&word) = self.bytes.get(self.at..)?.first_chunk() else {
            return self.long_varint();
        };
        let (value, Some(length)) = word_varint(u64::from_le_bytes(word)) else {
            return self.long_varint();
        };
        self.at += length;
        Some(value)
    }

    /// A varint that mostly has one byte or two, such as a tag or a length.
    #[inline(always)]
    pub(super) fn short_varint(&mut self) -> Option<u64> {
        let first = u64::from(*self.bytes.get(self.at)?);
        if first < 0x80 {
            self.at += 1;
            return Some(first);
        }
        let second = u64::from(*self.bytes.get(self.at + 1)?);
        if second < 0x80 {
            self.at += 2;
            return Some(first & 0x7f | second << 7);
        }
        self.long_varint()
    }

    #[inline(always)]
    pub(super) fn fixed<const N: usize>(&mut self) -> Option<[u8; N]> {
        let bytes = *self.bytes.get(self.at..)?.first_chunk()?;
        self.at += N;
        Some(bytes)
    }

    /// Reads a length, and returns where its value ends if that is within `limit`.
    #[inline(always)]
    pub(super) fn value_end(&mut self, limit: usize) -> Option<usize> {
        let length = usize::try_from(self.short_varint()?).ok()?;
        self.at.checked_add(length).filter(|&end| end <= limit)
    }

    #[inline(always)]
    pub(super) fn delimited(&mut self, limit: usize) -> Option<&'a [u8]> {
        let end = self.value_end(limit)?;
        self.bytes.get(std::mem::replace(&mut self.at, end)..end)
    }

    /// Passes over the value of a field whose tag has been read.
    pub(super) fn skip(&mut self, mut tag: u64, limit: usize) -> Option<()> {
        let mut open_groups = 0_usize;
        loop {
            u32::try_from(tag).ok().filter(|tag| tag >> 3 != 0)?;
            match tag as u8 & 7 {
                VARINT => _ = self.varint()?,
                FIXED64 => _ = self.fixed::<8>()?,
                DELIMITED => _ = self.delimited(limit)?,
                FIXED32 => _ = self.fixed::<4>()?,
                GROUP_START => open_groups += 1,
                GROUP_END => open_groups = open_groups.checked_sub(1)?,
                _ => return None,
            }
            if open_groups == 0 {
                return Some(());
            }
            tag = self.short_varint().filter(|_| self.at <= limit)?;
        }
    }

    #[inline(always)]
    fn long_varint(&mut self) -> Option<u64> {
        let (value, length) = bytewise_varint(self.bytes.get(self.at..)?)?;
        self.at += length;
        Some(value)
    }
}

/// The low 56 bits of the varint that starts a word, and its length if it ends there.
#[inline(always)]
pub(super) fn word_varint(word: u64) -> (u64, Option<usize>) {
    let stops = !word & 0x8080_8080_8080_8080;
    // Closes the gaps between the groups of seven bits, in pairs, fours and eights.
    let word = word & (stops ^ stops.wrapping_sub(1));
    let word = (word & 0x007f_007f_007f_007f) | ((word & 0x7f00_7f00_7f00_7f00) >> 1);
    let word = (word & 0x0000_3fff_0000_3fff) | ((word & 0x3fff_0000_3fff_0000) >> 2);
    let value = (word & 0x0fff_ffff) | ((word & 0x0fff_ffff_0000_0000) >> 4);
    (value, (stops != 0).then(|| stops.trailing_zeros() as usize / 8 + 1))
}

fn bytewise_varint(bytes: &[u8]) -> Option<(u64, usize)> {
    let mut value = 0;
    for (index, &byte) in bytes.iter().take(10).enumerate() {
        value |= u64::from(byte & 0x7f) << (7 * index);
        if byte < 0x80 {
            return (index < 9 || byte < 2).then_some((value, index + 1));
        }
    }
    None
}
