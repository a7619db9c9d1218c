//! Finds the column that a key names.

use std::collections::HashMap;

use crate::Field;
use crate::scan;
use crate::schema::{fold_name, legal_name};

/// How many spellings are remembered beyond one for each column, and how long they may be. Others
/// still work, but are folded anew each time.
const SPARE_SPELLINGS: usize = 2048;
const MAX_SPELLING_BYTES: usize = 1200;

/// The names of one record's fields, and the exact spellings that keys have used so far.
#[derive(Clone, Default)]
pub(crate) struct Names {
    folded: HashMap<String, usize>,
    /// Open addressing. Empty, or a power of two long and at most an eighth full.
    slots: Vec<Slot>,
    spellings: Vec<Box<[u8]>>,
}

/// Free while its `length` is 0.
#[derive(Clone, Copy, Default)]
struct Slot {
    head: [u64; 2],
    length: u16,
    column: Option<u16>,
    spelling: u16,
}

impl Names {
    pub(super) fn new(fields: &[Field]) -> Self {
        let folded = fields.iter().map(|field| fold_name(&field.name)).zip(0..).collect();
        Self { folded, ..Self::default() }
    }

    /// Matches in any case, and failing that by the key's nearest legal name.
    pub(crate) fn find(&mut self, key: &[u8]) -> Option<usize> {
        self.recall_any(key).unwrap_or_else(|| self.learn(key))
    }

    /// The answer for a spelling seen before.
    #[inline]
    pub(crate) fn recall_any(&self, key: &[u8]) -> Option<Option<usize>> {
        self.recall(key, head(key))
    }

    /// The same for the first `length` bytes of `text`.
    #[inline(always)]
    pub(crate) fn recall_short(&self, text: &[u8; 16], length: usize) -> Option<Option<usize>> {
        const ONES_THEN_ZEROS: [[u8; 16]; 2] = [[0xff; 16], [0; 16]];
        let mask = ONES_THEN_ZEROS.as_flattened()[16 - length..].first_chunk()?;
        let bits = u128::from_le_bytes(*text) & u128::from_le_bytes(*mask);
        self.recall(&text[..length], [bits as u64, (bits >> 64) as u64])
    }

    /// `head` is the key's first 16 bytes, padded with zeros.
    #[inline(always)]
    fn recall(&self, key: &[u8], head: [u64; 2]) -> Option<Option<usize>> {
        let mut index = hash(key, head);
        loop {
            let slot = self.slots.get(index & self.slots.len().wrapping_sub(1))?;
            if slot.length == 0 {
                return None;
            }
            let differs = (slot.head[0] ^ head[0]) | (slot.head[1] ^ head[1]) != 0;
            if !differs
                && usize::from(slot.length) == key.len()
                && (key.len() <= 16 || *self.spellings[usize::from(slot.spelling)] == *key)
            {
                return Some(slot.column.map(usize::from));
            }
            index += 1;
        }
    }

    #[cold]
    fn learn(&mut self, key: &[u8]) -> Option<usize> {
        let name = str::from_utf8(key).ok()?;
        let lookup = |name: &str| self.folded.get(&fold_name(name)).copied();
        let column = lookup(name).or_else(|| lookup(&legal_name(name)));
        let has_room = self.spellings.len() < self.folded.len() + SPARE_SPELLINGS;
        if has_room && (1..=MAX_SPELLING_BYTES).contains(&key.len()) {
            let spelling = self.spellings.len() as u16;
            self.spellings.push(key.into());
            if self.slots.len() < 8 * self.spellings.len() {
                let larger = vec![Slot::default(); (2 * self.slots.len()).max(256)];
                let old = std::mem::replace(&mut self.slots, larger);
                old.into_iter().filter(|slot| slot.length > 0).for_each(|slot| self.place(slot));
            }
            let (length, column) = (key.len() as u16, column.map(|index| index as u16));
            self.place(Slot { head: head(key), length, column, spelling });
        }
        column
    }

    fn place(&mut self, slot: Slot) {
        let last = self.slots.len() - 1;
        let mut index = hash(&self.spellings[usize::from(slot.spelling)], slot.head);
        while self.slots[index & last].length > 0 {
            index += 1;
        }
        self.slots[index & last] = slot;
    }
}

fn head(key: &[u8]) -> [u64; 2] {
    let bits = u128::from_le_bytes(scan::chunk(key, 0));
    [bits as u64, (bits >> 64) as u64]
}

#[inline(always)]
fn hash(key: &[u8], head: [u64; 2]) -> usize {
    // Long keys often differ only at their end.
    let tail =
        key.last_chunk().filter(|_| key.len() > 16).map_or(0, |&end| u64::from_le_bytes(end));
    let mixed = head[0] ^ head[1].rotate_left(29) ^ tail.rotate_left(43);
    let product = u128::from(mixed) * 0x9e37_79b9_7f4a_7c15;
    ((product >> 64) as u64 ^ product as u64) as u32 as usize >> 8
}
