//! Repetition and definition levels, one at a time, so that a row of any length takes no memory.

use bytes::{Buf, Bytes};

use crate::input::columnar::varint::varint;

/// Runs that repeat one level, and runs of packed bits. The default is all zeros.
#[derive(Clone, Default)]
pub(super) struct Levels {
    rest: Bytes,
    most: u8,
    width: u32,
    left_in_run: u64,
    /// `None` in a packed run.
    repeated: Option<u8>,
    bits: u32,
    bit_count: u32,
}

impl Levels {
    pub(super) fn new(bytes: Bytes, most: u8) -> Self {
        Self { rest: bytes, most, width: u8::BITS - most.leading_zeros(), ..Self::default() }
    }

    /// How many of the next `count` are the highest.
    pub(super) fn count_highest(mut self, mut count: u64) -> Option<u64> {
        if self.most == 0 {
            return Some(count);
        }
        let mut highest = 0;
        while count > 0 {
            let level = self.next()?;
            let more = self.repeated.map_or(0, |_| self.left_in_run.min(count - 1));
            (self.left_in_run, count) = (self.left_in_run - more, count - 1 - more);
            highest += if level == self.most { 1 + more } else { 0 };
        }
        Some(highest)
    }

    /// `None` if it is missing or too high.
    #[inline]
    pub(super) fn next(&mut self) -> Option<u8> {
        if self.most == 0 {
            return Some(0);
        }
        while self.left_in_run == 0 {
            self.start_run()?;
        }
        self.left_in_run -= 1;
        let level = self.repeated.or_else(|| {
            if self.bit_count < self.width {
                self.bits |= u32::from(self.rest.try_get_u8().ok()?) << self.bit_count;
                self.bit_count += 8;
            }
            let level = self.bits & ((1 << self.width) - 1);
            (self.bits, self.bit_count) = (self.bits >> self.width, self.bit_count - self.width);
            Some(level as u8)
        });
        level.filter(|&level| level <= self.most)
    }

    fn start_run(&mut self) -> Option<()> {
        let mut rest = &self.rest[..];
        let head = varint(&mut rest)?;
        (self.left_in_run, self.repeated) = match head & 1 {
            0 => (head >> 1, Some(*rest.split_off_first()?)),
            _ => ((head >> 1).checked_mul(8)?, None),
        };
        self.rest.advance(self.rest.len() - rest.len());
        Some(())
    }
}
