//! Reads row events, by the description of their table.

use std::sync::Arc;

use super::kind;
use super::table_map::{has_bit, unmet};
use crate::source::mysql::cursor::{Cursor, Parsed, invalid};
use crate::source::mysql::value::{Format, Layout, inflate};
use crate::source::{Change, Rows, Shape};

/// Reads the rows of one table.
#[derive(Debug)]
pub(super) struct Decoder {
    pub(super) shape: Arc<Shape>,
    /// A column that the server made for its own use has no format, and no cell.
    pub(super) columns: Vec<(Layout, Option<Format>)>,
}

/// The rows of one event.
pub(super) struct Images<'a> {
    /// 0 for inserts, 1 for updates and 2 for deletes.
    operation: u8,
    rest: Cursor<'a>,
}

impl Decoder {
    /// Finds the rows of an event. If they are compressed, they are unpacked into `unpacked`.
    pub(super) fn images<'a>(
        &self,
        event_kind: u8,
        body: &'a [u8],
        unpacked: &'a mut Vec<u8>,
    ) -> Parsed<Images<'a>> {
        let is_its_form = |&first: &u8| (first..first + 3).contains(&event_kind);
        let Some(form) = kind::ROWS.iter().position(is_its_form) else {
            return Err(unmet("whole JSON values", "binlog_row_value_options = ''"));
        };
        let (operation, mut rest) = (event_kind - kind::ROWS[form], Cursor(body));
        rest.take(8)?;
        if form % 2 == 1 {
            let len = rest.le(2)?.saturating_sub(2);
            rest.take(len as usize)?;
        }
        let count = self.columns.len();
        if rest.packed()? != count as u64 {
            return Err(invalid("its rows do not fit its description"));
        }
        for _ in 0..if operation == 1 { 2 } else { 1 } {
            let present = rest.take(count.div_ceil(8))?;
            if !(0..count).all(|column| has_bit(present, column)) {
                return Err(unmet("some of its columns", "binlog_row_image = FULL"));
            }
        }
        if form >= 2 {
            *unpacked = inflate(rest.0)?;
            rest = Cursor(unpacked);
        }
        Ok(Images { operation, rest })
    }

    /// Adds the rows of the next change. `text` is room to work in.
    pub(super) fn next(
        &self,
        images: &mut Images,
        rows: &mut Rows,
        text: &mut Vec<u8>,
    ) -> Parsed<Option<Change>> {
        if images.rest.0.is_empty() {
            return Ok(None);
        }
        let first = self.row(&mut images.rest, rows, text)?;
        Ok(Some(match images.operation {
            0 => Change::Insert { new: first },
            1 => Change::Update { old: Some(first), new: self.row(&mut images.rest, rows, text)? },
            _ => Change::Delete { old: first },
        }))
    }

    fn row(&self, image: &mut Cursor, rows: &mut Rows, text: &mut Vec<u8>) -> Parsed<usize> {
        let nulls = image.take(self.columns.len().div_ceil(8))?;
        for (index, (layout, format)) in self.columns.iter().enumerate() {
            match (has_bit(nulls, index), format) {
                (false, Some(format)) => format.push(layout.read(image, text)?, rows)?,
                (false, None) => _ = layout.read(image, text)?,
                (true, Some(_)) => rows.push_null(),
                (true, None) => {}
            }
        }
        Ok(rows.end_row())
    }
}
