//! Recognises the JSON keys that have been met before, without reading them.

use wide::u8x16;

use super::glance::Window;

/// A key with its quotes and colon.
pub(super) struct Written {
    text: Box<[u8]>,
    head: [u8; 16],
    /// A bit for each byte of `head` that is part of the key.
    used: u32,
}

/// The last two members whose keys had some hash. A wrong hint costs only time.
#[derive(Default)]
pub(super) struct Hints(Vec<[u16; 2]>);

impl Written {
    pub(super) fn new(text: &[u8]) -> Self {
        let (mut head, length) = ([0; 16], text.len().min(16));
        head[..length].copy_from_slice(&text[..length]);
        Self { text: text.into(), head, used: (1 << length) - 1 }
    }

    /// Its length, if `text` starts with it and is not about to end.
    #[inline(always)]
    pub(super) fn length_in(&self, text: &[u8]) -> Option<usize> {
        let same = u8x16::from_array(*text.first_chunk()?).simd_eq(u8x16::from_array(self.head));
        let is_found = self.used & !same.to_bitmask() == 0
            && (self.text.len() <= 16 || text.starts_with(&self.text));
        is_found.then_some(self.text.len())
    }
}

impl Hints {
    /// Of the first 16 bytes of the key whose opening quote starts the window.
    #[inline(always)]
    pub(super) fn hash(window: &Window) -> usize {
        let head = window[1..].as_chunks::<16>().0[0];
        let quotes = u8x16::from_array(head).simd_eq(u8x16::splat(b'"')).to_bitmask();
        let length = (quotes | 1 << 16).trailing_zeros().max(1);
        let key = u128::from_le_bytes(head) & u128::MAX >> (128 - 8 * length);
        let folded = key as u64 ^ ((key >> 64) as u64).rotate_left(29);
        ((folded ^ folded >> 32).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 40) as usize
    }

    #[inline(always)]
    pub(super) fn get(&self, hash: usize) -> [u16; 2] {
        self.0.get(hash & self.0.len().wrapping_sub(1)).copied().unwrap_or_default()
    }

    pub(super) fn set(&mut self, hash: usize, index: usize, members: usize) {
        // So sparse that three keys seldom share a slot.
        let slots = (16 * members).next_power_of_two();
        self.0.resize(slots, [0; 2]);
        let slot = &mut self.0[hash & (slots - 1)];
        *slot = [index as u16, slot[0]];
    }
}
