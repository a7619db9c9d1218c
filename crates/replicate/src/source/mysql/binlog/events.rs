//! The bodies of the events that open a transaction or hold a statement.

use std::borrow::Cow;

use super::kind;
use super::stream::RawEvent;
use crate::source::mysql::cursor::{Cursor, Parsed, invalid};
use crate::source::mysql::gtid::Gtid;
use crate::source::mysql::value::inflate;

/// The first event of a transaction.
#[derive(Debug, Default)]
pub(super) struct Opening {
    pub(super) gtid: Option<Gtid>,
    /// Whether it stands for BEGIN too, as MariaDB's does unless one statement follows alone.
    pub(super) begins: bool,
    /// The time of the commit, or zero.
    pub(super) time_ms: i64,
}

/// A statement, and the settings that tell how to read it.
pub(super) struct Query<'a> {
    pub(super) sql: Cow<'a, [u8]>,
    pub(super) database: &'a [u8],
    pub(super) sql_mode: u64,
    pub(super) collation: Option<u64>,
    pub(super) has_failed: bool,
}

impl Opening {
    pub(super) fn parse(event: &RawEvent) -> Parsed<Self> {
        let (mut body, mut opening) = (Cursor(&event.body), Self::default());
        match event.kind {
            kind::MARIADB_GTID => {
                let (sequence, domain) = (body.le(8)?, body.le(4)? as u32);
                opening.gtid = Some(Gtid::Mariadb { domain, server: event.server, sequence });
                opening.begins = body.byte()? & 1 == 0;
            }
            kind::TAGGED_GTID => opening.gtid = Some(tagged_gtid(body)?),
            _ => {
                body.byte()?;
                let uuid = body.take(16)?.try_into().expect("it has 16 bytes");
                let gtid = Gtid::Mysql((uuid, String::new()), body.le(8)? & (u64::MAX >> 1));
                opening.gtid = Some(gtid).filter(|_| event.kind == kind::GTID);
                let micros = body.take(17).and_then(|_| body.le(7)).unwrap_or(0) & ((1 << 55) - 1);
                opening.time_ms = micros as i64 / 1000;
            }
        }
        Ok(opening)
    }
}

impl<'a> Query<'a> {
    pub(super) fn parse(event: &'a RawEvent) -> Parsed<Self> {
        let mut body = Cursor(&event.body);
        body.take(8)?;
        let (database_len, has_failed) = (usize::from(body.byte()?), body.le(2)? != 0);
        let (mut settings, mut sql_mode, mut collation) = (Cursor(body.counted(2)?), 0, None);
        // Settings have no lengths, but those that we need come first.
        loop {
            match settings.byte() {
                Ok(0 | 3) => _ = settings.take(4)?,
                Ok(1) => sql_mode = settings.le(8)?,
                Ok(4) => collation = Some(settings.le(6)? & 0xffff),
                Ok(6) => _ = settings.counted(1)?,
                _ => break,
            }
        }
        let database = &body.take(database_len + 1)?[..database_len];
        let sql = if event.kind == kind::QUERY { body.0.into() } else { inflate(body.0)?.into() };
        Ok(Self { sql, database, sql_mode, collation, has_failed })
    }
}

/// Its fields are numbered, and each number's low bits count its further bytes in ones.
fn tagged_gtid(mut body: Cursor) -> Parsed<Gtid> {
    let mut number = || match body.0.first().map_or(0, |first| first.trailing_ones() as usize) {
        8 => body.byte().and_then(|_| body.le(8)),
        more => Ok(body.le(more + 1)? >> (more + 1)),
    };
    // The format's version, the length, the last field that matters, and the flags as field 0.
    (0..5).try_for_each(|_| number().map(drop))?;
    let mut field = |id, len: Option<u64>| -> Parsed<Vec<u64>> {
        if number()? != id {
            return Err(invalid("a tagged GTID lacks a field"));
        }
        (0..len.map_or_else(&mut number, Ok)?).map(|_| number()).collect()
    };
    let uuid = field(1, Some(16))?;
    let (uuid, sequence) = (std::array::from_fn(|at| uuid[at] as u8), field(2, Some(1))?[0] >> 1);
    let (id, len) = (number()?, number()?);
    let tag = if id == 3 { body.take(len as usize)? } else { &[] };
    Ok(Gtid::Mysql((uuid, String::from_utf8_lossy(tag).into_owned()), sequence))
}
