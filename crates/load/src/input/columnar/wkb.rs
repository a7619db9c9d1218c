//! Turns well-known binary, as GeoParquet and GeoPandas hold shapes, into well-known text.

use std::fmt::Write;

use bytes::Buf;

use crate::input::MAX_ROW_BYTES;

const MAX_DEPTH: u8 = 32;
const KINDS: [&str; 7] = [
    "POINT",
    "LINESTRING",
    "POLYGON",
    "MULTIPOINT",
    "MULTILINESTRING",
    "MULTIPOLYGON",
    "GEOMETRYCOLLECTION",
];

struct Reader<'a> {
    rest: &'a [u8],
    is_big_endian: bool,
    text: String,
}

/// `None` unless it is one shape of two dimensions.
pub(super) fn to_wkt(bytes: &[u8]) -> Option<String> {
    let mut reader = Reader { rest: bytes, is_big_endian: false, text: String::new() };
    reader.shape(None, 0)?;
    reader.rest.is_empty().then_some(reader.text)
}

impl Reader<'_> {
    /// The parts of a MULTI shape have one kind, which is not spelled out.
    fn shape(&mut self, implied: Option<usize>, depth: u8) -> Option<()> {
        self.is_big_endian = self.rest.try_get_u8().ok().filter(|&order| order < 2)? == 0;
        let kind = (self.count()? as usize).checked_sub(1).filter(|_| depth < MAX_DEPTH)?;
        match implied {
            None => self.text.push_str(KINDS.get(kind)?),
            Some(implied) => (implied == kind).then_some(())?,
        }
        match kind {
            // An empty point is written as two NaNs.
            0 if self.is_nan() => self.rest.split_off(..16).and_then(|_| self.list(0, Self::point)),
            0 => self.list(1, Self::point),
            1 => self.counted(Self::point),
            2 => self.counted(|this| this.counted(Self::point)),
            3..=5 => self.counted(|this| this.shape(Some(kind - 3), depth + 1)),
            _ => self.counted(|this| this.shape(None, depth + 1)),
        }
    }

    fn counted(&mut self, part: impl Fn(&mut Self) -> Option<()>) -> Option<()> {
        let count = self.count()?;
        self.list(count, part)
    }

    fn list(&mut self, count: u32, part: impl Fn(&mut Self) -> Option<()>) -> Option<()> {
        for index in 0..count {
            self.text.push_str(if index == 0 { "(" } else { ", " });
            part(self).filter(|()| self.text.len() <= MAX_ROW_BYTES)?;
        }
        self.text.push_str(if count == 0 { " EMPTY" } else { ")" });
        Some(())
    }

    fn point(&mut self) -> Option<()> {
        let (x, y) = (self.number()?, self.number()?);
        write!(self.text, "{x} {y}").ok()
    }

    fn is_nan(&self) -> bool {
        let mut ahead = Reader { text: String::new(), ..*self };
        [(); 2].iter().all(|()| ahead.number().is_some_and(f64::is_nan))
    }

    fn count(&mut self) -> Option<u32> {
        if self.is_big_endian { self.rest.try_get_u32() } else { self.rest.try_get_u32_le() }.ok()
    }

    fn number(&mut self) -> Option<f64> {
        if self.is_big_endian { self.rest.try_get_f64() } else { self.rest.try_get_f64_le() }.ok()
    }
}
