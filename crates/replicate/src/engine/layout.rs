//! Encodes a source's rows for their table in the destination, with Datastream's metadata.

use rowonce_rows::{Batch, CellEncoder, Cells, Plan, RowError, Type};
use xxhash_rust::xxh3::xxh3_128_with_seed;

use super::target::{METADATA, Place, Style, Target};
use crate::source::{Kind, Row};
use crate::state::Order;

/// The step at which a snapshot stands within its order: after any transaction's last.
const SNAPSHOT_STEP: u64 = 0xFFFF_FFFF_FFFF;

/// How the cells of one shape of row fill a table's columns.
pub(crate) struct Layout {
    pub(crate) plan: Plan,
    encoder: CellEncoder,
    style: Style,
    cells: Vec<Cell>,
    key: Vec<Cell>,
    metadata: usize,
    width: usize,
}

#[derive(Clone, Copy)]
struct Cell {
    from: usize,
    to: usize,
    /// BYTES in a key go into a STRING.
    as_hex: bool,
}

/// What a row stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Effect {
    Insert,
    UpdateInsert,
    UpdateDelete,
    Delete,
}

/// The metadata of a row, as text.
#[derive(Clone, Default)]
pub(crate) struct Stamp {
    uuid: Vec<u8>,
    time: Vec<u8>,
    /// Short for a keyed table. In a history it has a fixed width, so that it sorts as text.
    number: Vec<u8>,
}

impl Layout {
    /// `columns` has `None` for a cell that is left out. There is no layout if a column has no place
    /// in the table, or the rows lack the key of a keyed one.
    pub(crate) fn new(target: &Target, columns: &[Option<(&str, Kind)>]) -> Option<Self> {
        let (mut cells, mut key) = (Vec::new(), Vec::new());
        for (from, column) in columns.iter().enumerate() {
            let Some((name, kind)) = *column else { continue };
            let Place::At(to) = target.place(name, kind) else { return None };
            let as_hex = kind == Kind::Bytes && target.schema.fields()[to].kind == Type::String;
            cells.push(Cell { from, to, as_hex });
            key.extend(target.key.iter().any(|it| it == name).then_some(Cell { from, to, as_hex }));
        }
        let mut schema = target.schema.relaxed(|_| true);
        let (metadata, width) = (schema.position(METADATA)?, schema.fields().len());
        if target.style == Style::Keyed {
            schema = (key.len() == target.key.len()).then(|| schema.with_change_columns())?;
        }
        let plan = Plan::new(&schema);
        let encoder = CellEncoder::new(&plan);
        Some(Self { plan, encoder, style: target.style, cells, key, metadata, width })
    }

    /// The table's columns that the rows fill, in the order of their cells.
    pub(crate) fn filled(&self) -> Vec<usize> {
        self.cells.iter().map(|cell| cell.to).collect()
    }

    /// Those of the key.
    pub(crate) fn key_columns(&self) -> Vec<usize> {
        self.key.iter().map(|cell| cell.to).collect()
    }

    /// Whether the row can be merged.
    pub(super) fn has_key(&self, row: Row) -> bool {
        self.style != Style::Keyed || self.key.iter().all(|cell| row.get(cell.from).is_some())
    }

    /// Whether an update must first remove its old row.
    pub(super) fn moves(&self, old: Row, new: Row) -> bool {
        self.style == Style::Keyless
            || self.key.iter().any(|cell| old.get(cell.from) != new.get(cell.from))
    }

    pub(crate) fn encode(
        &mut self,
        row: Row,
        effect: Effect,
        stamp: &Stamp,
        batch: &mut Batch,
    ) -> Result<(), RowError> {
        let (style, removes) =
            (self.style, matches!(effect, Effect::UpdateDelete | Effect::Delete));
        let cells = if removes && style == Style::Keyed { &self.key } else { &self.cells };
        self.encoder.encode(batch, |out| {
            for cell in cells {
                match row.get(cell.from) {
                    None => {}
                    Some(bytes) if cell.as_hex => {
                        out.text(cell.to, hex::encode(bytes).as_bytes())?
                    }
                    Some(value) => out.text(cell.to, value)?,
                }
            }
            out.record(self.metadata, |out| stamp.write(style, effect, removes, out))?;
            if style == Style::Keyed {
                out.text(self.width, if removes { &b"DELETE"[..] } else { b"UPSERT" })?;
                out.text(self.width + 1, &stamp.number)?;
            }
            Ok(())
        })
    }
}

impl Stamp {
    /// That of a backfill's rows. A later run outranks an earlier one of the same snapshot, and the
    /// deletes of its sweep rank just below its rows.
    pub(super) fn of_backfill(
        target: &Target,
        snapshot: Order,
        run: u64,
        is_sweep: bool,
        time_ms: i64,
    ) -> Self {
        let mut stamp = Self::default();
        let rank = 2 * run + u64::from(!is_sweep);
        stamp.set(target, [snapshot.epoch, snapshot.order, SNAPSHOT_STEP, rank], time_ms);
        stamp
    }

    /// Makes it that of the change with this sequence number.
    pub(super) fn set(&mut self, target: &Target, number: [u64; 4], time_ms: i64) {
        self.number.clear();
        for part in number {
            let least = if target.style == Style::History { 16 } else { 1 };
            let digits = least.max(16 - part.leading_zeros() / 4);
            self.number
                .extend((0..digits).rev().map(|at| digit(b"0123456789ABCDEF", part >> (4 * at))));
            self.number.push(b'/');
        }
        self.number.pop();
        self.time.clear();
        self.time.extend_from_slice(itoa::Buffer::new().format(time_ms).as_bytes());
        self.uuid.clear();
        let bits = xxh3_128_with_seed(&self.number, target.created_millis.cast_unsigned());
        for at in (0..32).rev() {
            self.uuid.push(digit(b"0123456789abcdef", (bits >> (4 * at)) as u64));
            self.uuid.extend(matches!(at, 12 | 16 | 20 | 24).then_some(b'-'));
        }
    }

    pub(super) fn uuid(&self) -> String {
        String::from_utf8_lossy(&self.uuid).into()
    }

    fn write(
        &self,
        style: Style,
        effect: Effect,
        removes: bool,
        out: &mut Cells,
    ) -> Result<(), RowError> {
        // Only `verify` has rows without a stamp.
        if self.uuid.is_empty() {
            return Ok(());
        }
        out.text(0, &self.uuid)?;
        out.text(1, &self.time)?;
        match style {
            Style::Keyed => Ok(()),
            Style::Keyless => out.text(2, if removes { &b"true"[..] } else { b"false" }),
            Style::History => {
                let name = ["INSERT", "UPDATE-INSERT", "UPDATE-DELETE", "DELETE"][effect as usize];
                out.text(2, &self.number)?;
                out.text(3, name.as_bytes())?;
                out.text(4, &self.time)?;
                out.text(4, &self.number)
            }
        }
    }
}

fn digit(alphabet: &[u8; 16], bits: u64) -> u8 {
    alphabet[bits as usize & 15]
}
