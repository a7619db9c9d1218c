//! The values of a row in the binary log.

use std::io::{Read, Write};

use flate2::read::{DeflateDecoder, ZlibDecoder};
use jiff::Timestamp;
use jiff::tz::Offset;
use uuid::Uuid;

use super::json;
use super::scalar::{
    write_date, write_datetime, write_decimal, write_inet6, write_integer, write_time,
};
use crate::source::mysql::cursor::{Cursor, Parsed, invalid};
use crate::source::mysql::wire::MAX_PACKET;

/// How the log holds a column's values. A `width` is that of the length before the value.
#[derive(Clone, Debug)]
pub(in crate::source::mysql) enum Layout {
    Integer {
        len: usize,
        is_unsigned: bool,
    },
    Year,
    Bit {
        len: usize,
    },
    Float,
    Double,
    Decimal {
        precision: u8,
        scale: u8,
    },
    Date,
    Time {
        digits: u8,
    },
    DateTime {
        digits: u8,
    },
    Timestamp {
        digits: u8,
    },
    Bytes {
        width: usize,
    },
    /// BINARY, whose zeros at the end the log leaves out.
    Padded {
        len: usize,
    },
    Compressed {
        width: usize,
    },
    Enum {
        len: usize,
        labels: Vec<String>,
    },
    Set {
        len: usize,
        labels: Vec<String>,
    },
    Json {
        width: usize,
    },
    Uuid,
    Inet4,
    Inet6,
}

impl Layout {
    /// The next value, as the server would send it. That is written to `text` unless `row` has it.
    pub(in crate::source::mysql) fn read<'a, 'row: 'a>(
        &self,
        row: &mut Cursor<'row>,
        text: &'a mut Vec<u8>,
    ) -> Parsed<&'a [u8]> {
        text.clear();
        match *self {
            Self::Integer { len, is_unsigned: true } => write_integer(row.le(len)?, text),
            Self::Integer { len, .. } => {
                let spare = 64 - 8 * len;
                write_integer((row.le(len)? << spare) as i64 >> spare, text);
            }
            Self::Year => write_integer(row.le(1).map(|it| it + 1900 * u64::from(it > 0))?, text),
            Self::Bit { len } => write_integer(row.be(len)?, text),
            // Writing to a vector cannot fail.
            Self::Float => _ = write!(text, "{:e}", f64::from(f32::from_bits(row.le(4)? as u32))),
            Self::Double => _ = write!(text, "{:e}", f64::from_bits(row.le(8)?)),
            Self::Decimal { precision, scale } => write_decimal(row, precision, scale, text)?,
            Self::Date => {
                let packed = row.le(3)?;
                write_date(packed >> 9, packed >> 5 & 15, packed & 31, text);
            }
            Self::Time { digits } => {
                // The whole of it is one signed number, from which the top bit is flipped.
                let (len, unit) = fraction(digits);
                let number = row.be(3 + len)? as i64 - (0x80_0000 << (8 * len));
                let (whole, part) = (number.abs() >> (8 * len), number.abs() % (1 << (8 * len)));
                write_time(number.signum() * ((whole << 24) + part * unit as i64), digits, text);
            }
            Self::DateTime { digits } => {
                let (len, unit) = fraction(digits);
                let whole = row.be(5)? & 0x7f_ffff_ffff;
                write_datetime((whole << 24) + row.be(len)? * unit, digits, text);
            }
            Self::Timestamp { digits } => {
                let (len, unit) = fraction(digits);
                write_datetime(pack_instant(row.be(4)?, row.be(len)? * unit), digits, text);
            }
            Self::Bytes { width } => return row.counted(width),
            Self::Padded { len } => {
                text.extend_from_slice(row.counted(1)?);
                text.resize(len, 0);
            }
            Self::Compressed { width } => match row.counted(width)? {
                [] => {}
                [0, plain @ ..] => return Ok(plain),
                packed => *text = inflate(packed)?,
            },
            Self::Enum { len, ref labels } => {
                // Zero stands for a value that was refused, and reads as ''.
                if let Some(index) = row.le(len)?.checked_sub(1) {
                    let label = labels.get(index as usize);
                    text.extend(label.ok_or_else(|| invalid("an ENUM lacks a label"))?.as_bytes());
                }
            }
            Self::Set { len, ref labels } => {
                let bits = row.le(len)?;
                for (_, label) in (0..64).zip(labels).filter(|(bit, _)| bits >> bit & 1 == 1) {
                    text.extend((!text.is_empty()).then_some(b','));
                    text.extend(label.as_bytes());
                }
            }
            Self::Json { width } => json::write_document(row.counted(width)?, text)?,
            Self::Uuid => _ = write!(text, "{}", Uuid::from_bytes(padded(row)?)),
            Self::Inet4 => _ = write!(text, "{}", std::net::Ipv4Addr::from(padded::<4>(row)?)),
            Self::Inet6 => write_inet6(padded(row)?, text),
        }
        Ok(text)
    }
}

/// Unpacks one of MariaDB's compressed events or values: flags, the full length, and zlib's data.
pub(in crate::source::mysql) fn inflate(packed: &[u8]) -> Parsed<Vec<u8>> {
    let mut packed = Cursor(packed);
    let flags = packed.byte()?;
    let len = packed.be(usize::from(flags & 7))?;
    let (limit, mut plain) = (len.min(MAX_PACKET as u64) + 1, Vec::new());
    let outcome = match flags & 0xf8 {
        0x80 => ZlibDecoder::new(packed.0).take(limit).read_to_end(&mut plain),
        0x88 => DeflateDecoder::new(packed.0).take(limit).read_to_end(&mut plain),
        _ => return Err(invalid("data is compressed in an unknown way")),
    };
    match outcome {
        Ok(read) if read as u64 == len => Ok(plain),
        _ => Err(invalid("compressed data is damaged")),
    }
}

/// The bytes of a fraction of so many digits, and the microseconds that it counts in.
fn fraction(digits: u8) -> (usize, u64) {
    let len = digits.div_ceil(2);
    (len.into(), 100_u64.pow(3 - u32::from(len)))
}

/// Seconds since 1970 in the packed form of a DATETIME in UTC. Zero stands for the zero date.
fn pack_instant(seconds: u64, micros: u64) -> u64 {
    if seconds == 0 && micros == 0 {
        return 0;
    }
    let instant = Timestamp::from_second(seconds as i64).expect("32 bits of seconds end in 2106");
    let at = Offset::UTC.to_datetime(instant);
    let day = (at.year() as u64 * 13 + at.month() as u64) << 5 | at.day() as u64;
    let time = (at.hour() as u64) << 12 | (at.minute() as u64) << 6 | at.second() as u64;
    ((day << 17 | time) << 24) + micros
}

fn padded<const N: usize>(row: &mut Cursor) -> Parsed<[u8; N]> {
    let bytes = row.counted(1)?;
    Ok(std::array::from_fn(|index| bytes.get(index).copied().unwrap_or(0)))
}
