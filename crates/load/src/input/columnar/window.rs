//! Reads a part of a file through a buffer of bounded size.

use std::ops::Range;

use bytes::Bytes;

use super::flaw::{Flaw, Result};
use crate::input::source::Ranges;

/// Offsets count from the start of the part.
pub(super) struct Window {
    file: Ranges,
    part: Range<u64>,
    /// How much is read at once, unless more is asked for.
    step: u64,
    held: Bytes,
    held_from: u64,
}

impl Window {
    pub(super) fn new(file: &Ranges, part: Range<u64>, step: u64) -> Self {
        Self { file: file.clone(), part, step, held: Bytes::new(), held_from: 0 }
    }

    /// A window that shows these bytes and no others.
    pub(super) fn onto(file: &Ranges, held: Bytes) -> Self {
        Self { file: file.clone(), part: 0..held.len() as u64, step: 0, held, held_from: 0 }
    }

    pub(super) fn len(&self) -> u64 {
        self.part.end.saturating_sub(self.part.start)
    }

    /// The caller bounds the length.
    #[inline]
    pub(super) fn get(&mut self, offset: u64, length: u64) -> Result<&[u8]> {
        let end = offset.saturating_add(length);
        if offset < self.held_from || end > self.held_from + self.held.len() as u64 {
            self.slide(offset, end)?;
        }
        Ok(&self.held[(offset - self.held_from) as usize..][..length as usize])
    }

    #[inline]
    pub(super) fn fixed<const N: usize>(&mut self, offset: u64) -> Result<[u8; N]> {
        let mut bytes = [0; N];
        bytes.copy_from_slice(self.get(offset, N as u64)?);
        Ok(bytes)
    }

    /// Like [`Self::get`], but shorter at the end of the part.
    pub(super) fn at_most(&mut self, offset: u64, length: u64) -> Result<&[u8]> {
        self.get(offset, length.min(self.len().saturating_sub(offset)))
    }

    /// Like [`Self::get`], and a long stretch is freed as soon as the caller drops it.
    pub(super) fn take(&mut self, offset: u64, length: u64) -> Result<Bytes> {
        self.get(offset, length)?;
        let start = (offset - self.held_from) as usize;
        let taken = self.held.slice(start..start + length as usize);
        self.let_go();
        Ok(taken)
    }

    /// Frees what was read beyond the usual step.
    #[inline]
    pub(super) fn let_go(&mut self) {
        if self.step > 0 && self.held.len() as u64 > self.step {
            self.held = Bytes::new();
        }
    }

    #[cold]
    fn slide(&mut self, offset: u64, end: u64) -> Result<()> {
        if end > self.len() {
            return Err(Flaw::damaged("it ends too early, or a length in it is wrong"));
        }
        let end = end.max(offset.saturating_add(self.step)).min(self.len());
        self.held = Bytes::new();
        self.held = self.file.read(self.part.start + offset..self.part.start + end)?;
        self.held_from = offset;
        Ok(())
    }
}
