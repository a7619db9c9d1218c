//! A table's description in the log.

use std::collections::HashMap;
use std::sync::Arc;

use super::rows::Decoder;
use crate::source::mysql::cursor::{Cursor, Invalid, Parsed, invalid};
use crate::source::mysql::value::{Charset, Format, Layout};
use crate::source::{Kind, Shape, TableId};

const ENUM: u8 = 247;
const SET: u8 = 248;
const STRING: u8 = 254;

/// A table map, taken apart.
#[derive(Debug)]
pub(super) struct TableMap {
    columns: Vec<MappedColumn>,
}

#[derive(Debug, Default)]
struct MappedColumn {
    name: String,
    sql_type: u8,
    /// Lengths or digits, by its type.
    details: [u8; 2],
    is_unsigned: bool,
    collation: Option<u64>,
    labels: Vec<Vec<u8>>,
}

/// The start of a table map: the id that row events use, and the name.
pub(super) fn table_of(body: &mut Cursor, folds_names: bool) -> Parsed<(u64, TableId)> {
    let id = body.le(8)? & 0xffff_ffff_ffff;
    let mut name = || {
        let name = String::from_utf8_lossy(body.packed_bytes()?);
        body.byte()?;
        Parsed::Ok(if folds_names { name.to_lowercase() } else { name.into_owned() })
    };
    Ok((id, TableId::new(name()?, name()?)))
}

impl TableMap {
    /// From what follows the table's name.
    pub(super) fn parse(mut body: Cursor, is_mariadb: bool) -> Parsed<Self> {
        let (types, mut details) = (body.packed_bytes()?, Cursor(body.packed_bytes()?));
        let column = |&sql_type: &u8| MappedColumn::new(sql_type, &mut details);
        let mut map = Self { columns: types.iter().map(column).collect::<Parsed<_>>()? };
        body.take(types.len().div_ceil(8))?;
        while !body.0.is_empty() {
            map.add(body.byte()?, Cursor(body.packed_bytes()?), is_mariadb)?;
        }
        if map.columns.is_empty() || map.columns.iter().any(|column| column.name.is_empty()) {
            return Err(unmet("the names of its columns", "binlog_row_metadata = FULL"));
        }
        Ok(map)
    }

    pub(super) fn collations(&self) -> Vec<u64> {
        self.columns.iter().filter_map(|column| column.collation).collect()
    }

    /// MariaDB's log shows a UUID or an address as BINARY, and JSON as LONGTEXT.
    pub(super) fn may_hide_types(&self) -> bool {
        let may_hide =
            |it: &MappedColumn| matches!((it.sql_type, it.details), (STRING, [4 | 16, 0]));
        self.columns.iter().any(|it| may_hide(it) || (it.sql_type, it.details[0]) == (252, 4))
    }

    /// `declared` has the types that the catalog gives to columns, by their names.
    pub(super) fn decoder(
        self,
        table: TableId,
        charsets: &HashMap<u64, Arc<Charset>>,
        declared: &HashMap<String, String>,
    ) -> Parsed<Decoder> {
        let (mut shape, mut columns) = (Shape { table, columns: Vec::new() }, Vec::new());
        for column in self.columns {
            let charset = column.collation.and_then(|id| charsets.get(&id).cloned());
            let declared = declared.get(&column.name).map_or("", String::as_str);
            let (layout, format, kind) = column.reading(charset, declared)?;
            let is_hidden =
                ["DB_ROW_HASH_", "!hidden!"].iter().any(|it| column.name.starts_with(it));
            columns.push((layout, Some(format).filter(|_| !is_hidden)));
            shape.columns.extend((!is_hidden).then_some((column.name, Some(kind))));
        }
        Ok(Decoder { shape: Arc::new(shape), columns })
    }

    /// Takes in one optional field. Each has entries only for the columns of some types.
    fn add(&mut self, field: u8, mut data: Cursor, is_mariadb: bool) -> Parsed<()> {
        let applies = |column: &&mut MappedColumn| match (field, column.sql_type) {
            (1, sql_type) => matches!(sql_type, 1..=5 | 8 | 9 | 13 | 246),
            (2 | 3, 255) => is_mariadb,
            (2 | 3, sql_type) => matches!(sql_type, 15 | 140 | 141 | 242 | 252..=STRING),
            (4, _) | (5, SET) | (6, ENUM) | (10 | 11, ENUM | SET) => true,
            _ => false,
        };
        let mut columns: Vec<_> = self.columns.iter_mut().filter(applies).collect();
        if matches!(field, 2 | 10) {
            // The usual collation, and then the exceptions.
            let usual = data.packed()?;
            columns.iter_mut().for_each(|column| column.collation = Some(usual));
            while !data.0.is_empty() {
                let column = columns.get_mut(data.packed()? as usize);
                column.ok_or_else(|| invalid("a collation has no column"))?.collation =
                    Some(data.packed()?);
            }
            return Ok(());
        }
        for (index, column) in columns.into_iter().enumerate() {
            match field {
                1 => {
                    let bits = data.0.get(index / 8).ok_or_else(|| invalid("a sign is missing"))?;
                    column.is_unsigned = bits << (index % 8) & 0x80 != 0;
                }
                4 => column.name = String::from_utf8_lossy(data.packed_bytes()?).into_owned(),
                5 | 6 => {
                    let labels = (0..data.packed()?).map(|_| data.packed_bytes().map(Vec::from));
                    column.labels = labels.collect::<Parsed<_>>()?;
                }
                _ => column.collation = Some(data.packed()?),
            }
        }
        Ok(())
    }
}

impl MappedColumn {
    fn new(sql_type: u8, all_details: &mut Cursor) -> Parsed<Self> {
        let len = match sql_type {
            1..=3 | 8..=10 | 13 => 0,
            4 | 5 | 17..=19 | 140 | 242 | 245 | 252 | 255 => 1,
            15 | 16 | 141 | 246 | STRING => 2,
            7 | 11 | 12 => {
                let fix = "convert it with ALTER TABLE … FORCE";
                return Err(invalid(format!(
                    "a column of times has a format from before 2013; {fix}"
                )));
            }
            _ => return Err(invalid(format!("a column has the unknown type {sql_type}"))),
        };
        let (sql_type, details) = match (sql_type, (all_details.le(len)? as u16).to_le_bytes()) {
            (STRING, [real @ (ENUM | SET), len]) => (real, [len, 0]),
            // The length's high bits are folded into the type.
            (STRING, [real, low]) => (STRING, [low, !real >> 4 & 3]),
            other => other,
        };
        Ok(Self { sql_type, details, ..Self::default() })
    }

    fn reading(
        &self,
        charset: Option<Arc<Charset>>,
        declared: &str,
    ) -> Parsed<(Layout, Format, Kind)> {
        let ([first, second], is_unsigned) = (self.details, self.is_unsigned);
        let (len, digits) = (usize::from(first), first);
        let utf8 = || Arc::new(Charset::Utf8);
        let text = charset.clone().filter(|charset| !matches!(**charset, Charset::Binary));
        let integer = |len| {
            let kind = if len == 8 && is_unsigned { Kind::Numeric } else { Kind::Int64 };
            (Layout::Integer { len, is_unsigned }, Format::Number, kind)
        };
        let string =
            |layout| (layout, text.clone().map_or(Format::Hex, Format::Text), Kind::String);
        let printed = |layout| (layout, Format::Text(utf8()), Kind::String);
        let labels = || {
            let charset = charset.as_deref().unwrap_or(&Charset::Utf8);
            self.labels.iter().map(|label| charset.to_text(label)).collect()
        };
        let width = if second == 0 { 1 } else { 2 };
        Ok(match (self.sql_type, first) {
            (1, _) => integer(1),
            (2, _) => integer(2),
            (9, _) => integer(3),
            (3, _) => integer(4),
            (8, _) => integer(8),
            (13, _) => (Layout::Year, Format::Number, Kind::Int64),
            (16, ..8) if second <= 8 => {
                let layout = Layout::Bit { len: usize::from(second + first.min(1)) };
                (layout, Format::Number, if second == 8 { Kind::Numeric } else { Kind::Int64 })
            }
            (4, _) => (Layout::Float, Format::Float, Kind::Float64),
            (5, _) => (Layout::Double, Format::Double, Kind::Float64),
            (246, precision) => {
                let kind = Kind::of_decimal(precision.into(), second.into());
                (Layout::Decimal { precision, scale: second }, Format::Number, kind)
            }
            (10, _) => (Layout::Date, Format::Date, Kind::Date),
            (17, ..=6) => (Layout::Timestamp { digits }, Format::Date, Kind::Timestamp),
            (18, ..=6) => (Layout::DateTime { digits }, Format::Date, Kind::DateTime),
            (19, ..=6) => (Layout::Time { digits }, Format::Time, Kind::Interval),
            (ENUM, ..=2) => printed(Layout::Enum { len, labels: labels() }),
            (SET, ..=8) => printed(Layout::Set { len, labels: labels() }),
            (245, ..=4) => (Layout::Json { width: len }, Format::Json(utf8()), Kind::Json),
            (252, 4) if declared == "json" => {
                (Layout::Bytes { width: 4 }, Format::Json(text.unwrap_or_else(utf8)), Kind::Json)
            }
            (STRING, _) if text.is_none() => match (len, declared) {
                (16, "uuid") => printed(Layout::Uuid),
                (16, "inet6") => printed(Layout::Inet6),
                (4, "inet4") => printed(Layout::Inet4),
                _ => string(Layout::Padded { len }),
            },
            (15 | STRING, _) => string(Layout::Bytes { width }),
            (242 | 252 | 255, ..=4) => string(Layout::Bytes { width: len }),
            (141, _) => string(Layout::Compressed { width }),
            (140, ..=4) => string(Layout::Compressed { width: len }),
            _ => return Err(invalid(format!("the column {} has an impossible size", self.name))),
        })
    }
}

pub(super) fn has_bit(bits: &[u8], index: usize) -> bool {
    bits[index / 8] >> (index % 8) & 1 == 1
}

pub(super) fn unmet(what: &str, setting: &str) -> Invalid {
    invalid(format!(
        "the binary log lacks {what}; run SET GLOBAL {setting}, let the writers reconnect, and \
         backfill the table"
    ))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::source::Rows;
    use crate::source::mysql::binlog::kind;

    #[test]
    fn damaged_descriptions_and_rows_never_panic() {
        const TYPES: [u8; 24] = [
            1, 2, 3, 4, 5, 8, 9, 10, 13, 15, 16, 17, 18, 19, 140, 141, 242, 245, 245, 246, 252,
            254, 255, 7,
        ];
        let (mut random, mut read) = (fastrand::Rng::with_seed(1), 0);
        for _ in 0..50_000 {
            let sql_type = TYPES[random.usize(..TYPES.len())];
            // Small numbers make plausible lengths.
            let mut byte = || if random.u8(..4) == 0 { random.u8(..) } else { random.u8(..16) };
            let map = [1, sql_type, 2, byte(), byte(), 0, 4, 2, 1, b'c'];
            let mut event = vec![0, 0, 0, 0, 0, 0, 0, 0, 1, 1, 0];
            event.extend((0..40).map(|_| byte()));
            let mut decode = || {
                let map = TableMap::parse(Cursor(&map), true)?;
                let decoder =
                    map.decoder(TableId::new("d", "t"), &HashMap::new(), &HashMap::new())?;
                let (mut unpacked, mut rows) = (Vec::new(), Rows::default());
                let mut images = decoder.images(kind::ROWS[0], &event, &mut unpacked)?;
                while decoder.next(&mut images, &mut rows, &mut Vec::new())?.is_some() {
                    read += 1;
                }
                Parsed::Ok(())
            };
            _ = decode();
        }
        assert!(read > 50_000, "{read}");
    }
}
