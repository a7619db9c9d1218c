//! The text that leads up to a member's value.

use crate::scan::{self, Lanes};

/// The longest lead that can be expected.
pub(super) const MAX_LEAD_BYTES: usize = 31;

/// What lay between the `{` or `,` and a column's value last time: its key, the colon and any space.
///
/// Rows from one source nearly always repeat it, so it is compared and not parsed.
#[derive(Clone, Copy)]
pub(crate) struct Lead {
    text: [u8; 32],
    /// A bit for each byte that counts.
    counted: u32,
    len: u8,
    /// Whether the first 16 bytes settle it.
    is_simple: bool,
    has_line_feed: bool,
}

impl Lead {
    /// One that is too long is never found.
    pub(crate) fn new(text: &[u8]) -> Self {
        let (len, has_line_feed) = (text.len().min(32), text.contains(&b'\n'));
        Self {
            text: scan::padded(text, 0),
            counted: ((1u64 << len) - 1) as u32,
            len: len as u8,
            is_simple: len <= 16 && !has_line_feed,
            has_line_feed,
        }
    }

    /// Its length, if `text` starts with it. Only in `multiline` text may it cross a line end.
    #[inline(always)]
    pub(super) fn find(&self, text: &[u8; 32], multiline: bool) -> Option<usize> {
        let same = |half: usize| {
            Lanes::new(text.as_chunks().0[half]).same_as(self.text.as_chunks().0[half])
        };
        let len = usize::from(self.len);
        let found = if self.is_simple {
            !same(0) & self.counted == 0
        } else {
            !(same(0) | same(1) << 16) & self.counted == 0
                && len <= MAX_LEAD_BYTES
                && (multiline || !self.has_line_feed)
        };
        found.then_some(len & MAX_LEAD_BYTES)
    }
}
