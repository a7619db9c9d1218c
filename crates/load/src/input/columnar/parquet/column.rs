//! One leaf column of a row group, as entries of two levels and perhaps a value.

use parquet::schema::types::ColumnDescPtr;

use super::levels::Levels;
use super::pages::{Encoded, MAX_PAGE_BYTES, Page, Pages, bad_page, too_large};
use super::values::{Reading, Values};
use crate::input::columnar::flaw::Result;
use crate::input::columnar::tape::Tape;
use crate::input::columnar::window::Window;
use crate::input::source::{Ranges, Spool};

/// A row needs a page of every column. Columns whose pages exceed this total go by way of the disk.
const MEMORY_BYTES: usize = 48 << 20;
/// A decoder keeps its last page until it has the next, which only small pages can afford.
const LARGE_PAGE_BYTES: usize = 4 << 20;

/// What the schema says about a column.
#[derive(Clone)]
pub(super) struct Leaf {
    /// Without levels.
    pub(super) descriptor: ColumnDescPtr,
    pub(super) reading: Reading,
    /// The highest repetition and definition levels.
    pub(super) most: [u8; 2],
}

/// What the columns of a row group share.
pub(super) struct Room {
    held: usize,
    spool: Spool,
    /// How much each reads at once.
    pub(super) step: u64,
}

pub(super) struct Column {
    /// The repetition and definition levels of the next entry.
    pub(super) next: Option<[u8; 2]>,
    entries: Entries,
}

enum Entries {
    Paged(Box<Paged>),
    /// Each is its levels, the length of its value, and that as on the tape.
    Spilled {
        window: Window,
        at: u64,
    },
}

struct Paged {
    leaf: Leaf,
    pages: Pages,
    dictionary: Option<Encoded>,
    values: Option<Values>,
    levels: [Levels; 2],
    left_in_page: u64,
    dictionary_bytes: usize,
    page_bytes: usize,
}

impl Room {
    pub(super) fn new(columns: usize) -> Self {
        let step = ((16 << 20) / columns.max(1) as u64).clamp(1 << 10, 256 << 10);
        Self { held: 0, spool: Spool::default(), step }
    }
}

impl Column {
    pub(super) fn new(leaf: &Leaf, pages: Pages, room: &mut Room) -> Result<Self> {
        let paged = Paged {
            leaf: leaf.clone(),
            pages,
            dictionary: None,
            values: None,
            levels: <_>::default(),
            left_in_page: 0,
            dictionary_bytes: 0,
            page_bytes: 0,
        };
        let mut column = Self { next: None, entries: Entries::Paged(paged.into()) };
        column.advance(room).map(|()| column)
    }

    /// Copies the value of the next entry, which has one.
    #[inline]
    pub(super) fn copy(&mut self, tape: &mut Tape, room: &mut Room) -> Result<()> {
        match &mut self.entries {
            Entries::Paged(paged) => paged.copy(tape)?,
            Entries::Spilled { window, at } => {
                let length = u32::from_le_bytes(window.fixed(*at)?).into();
                tape.copy(window.get(*at + 4, length)?)?;
                window.let_go();
                *at += 4 + length;
            }
        }
        self.advance(room)
    }

    /// Passes over an entry that has no value.
    #[inline]
    pub(super) fn advance(&mut self, room: &mut Room) -> Result<()> {
        self.next = match &mut self.entries {
            Entries::Paged(paged) if paged.left_in_page > 0 => paged.next_levels()?,
            Entries::Paged(paged) => {
                room.held -= paged.held();
                paged.turn_page()?;
                if room.held + paged.held() > MEMORY_BYTES {
                    self.entries = Entries::Spilled { window: paged.spill(room)?, at: 0 };
                    return self.advance(room);
                }
                room.held += paged.held();
                paged.next_levels()?
            }
            Entries::Spilled { window, at } if *at == window.len() => None,
            Entries::Spilled { window, at } => Some(window.fixed(*at).inspect(|_| *at += 2)?),
        };
        Ok(())
    }
}

impl Paged {
    fn held(&self) -> usize {
        self.dictionary_bytes + self.page_bytes
    }

    #[inline]
    fn copy(&mut self, tape: &mut Tape) -> Result<()> {
        self.values.as_mut().ok_or_else(bad_page)?.copy_next(tape)
    }

    #[inline]
    fn next_levels(&mut self) -> Result<Option<[u8; 2]>> {
        let Some(left) = self.left_in_page.checked_sub(1) else { return Ok(None) };
        self.left_in_page = left;
        let levels = self.levels[0].next().zip(self.levels[1].next());
        Ok(Some(levels.ok_or_else(bad_page)?.into()))
    }

    /// Leaves none in the page only at the end of the column.
    fn turn_page(&mut self) -> Result<()> {
        while self.left_in_page == 0 {
            self.levels = <_>::default();
            if std::mem::take(&mut self.page_bytes) > LARGE_PAGE_BYTES {
                self.values = None;
            }
            match self.pages.next(self.dictionary_bytes)? {
                None => {
                    (self.values, self.dictionary, self.dictionary_bytes) = (None, None, 0);
                    break;
                }
                Some(Page::Dictionary(dictionary)) => {
                    self.dictionary_bytes = dictionary.dictionary_bytes(&self.leaf.descriptor);
                    (self.values, self.dictionary) = (None, Some(dictionary));
                }
                Some(Page::Data { levels, count, values, bytes }) => {
                    self.page_bytes = bytes.saturating_add(values.decoding_bytes()?);
                    (self.levels, self.left_in_page) = (levels, count);
                    let decoder = self.values.get_or_insert_with(|| {
                        let mut fresh = Values::new(&self.leaf.descriptor, self.leaf.reading);
                        self.dictionary.iter().for_each(|it| fresh.add_dictionary(it.clone()));
                        fresh
                    });
                    decoder.add_page(values);
                }
            }
            if self.dictionary_bytes.saturating_add(self.page_bytes) > MAX_PAGE_BYTES {
                return Err(too_large());
            }
        }
        Ok(())
    }

    /// Moves all entries that are left to the disk.
    #[cold]
    fn spill(&mut self, room: &Room) -> Result<Window> {
        let (start, mut entries) = (room.spool.append(&[])?, Vec::new());
        while let Some(levels) = self.next_levels()? {
            entries.extend(levels);
            if levels[1] == self.leaf.most[1] {
                let at = entries.len() + 4;
                entries.resize(at, 0);
                self.copy(&mut Tape::new(&mut entries))?;
                let length = (entries.len() - at) as u32;
                entries[at - 4..at].copy_from_slice(&length.to_le_bytes());
            }
            if entries.len() >= 256 << 10 {
                room.spool.append(&entries)?;
                entries.clear();
            }
            self.turn_page()?;
        }
        let end = room.spool.append(&entries)?;
        Ok(Window::new(&Ranges::spooled(&room.spool), start..end, room.step))
    }
}
