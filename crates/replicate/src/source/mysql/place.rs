//! Places in the binary log, their orders, and the token that stores them.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::gtid::{Gtid, MariadbGtids, MysqlGtids};
use crate::source::{Error, Position, Result};

/// An order is a file's number and then an offset of this many bits.
const OFFSET_BITS: u32 = 40;

/// A place between two transactions.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Place {
    File(FilePlace),
    Mysql(MysqlGtids),
    Mariadb(MariadbGtids),
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct FilePlace {
    pub(super) name: String,
    number: u64,
    pub(super) offset: u64,
    /// Who began the file, and when. It tells the file from another server's of the same name, and
    /// from one that was written after a reset.
    pub(super) birth: Option<(u32, u32)>,
}

/// What a [`Position`] stands for.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Token {
    pub(super) at: Place,
    /// An earlier place to read from, for the rows of XA transactions that are only prepared.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) reread: Option<Place>,
}

impl Place {
    pub(super) fn in_file(name: &str, offset: u64) -> Result<Self> {
        FilePlace::new(name, offset).map(Self::File)
    }

    pub(super) fn after_gtids(set: &str, is_mariadb: bool) -> Result<Self> {
        let place = match is_mariadb {
            true => set.to_owned().try_into().map(Self::Mariadb),
            false => set.to_owned().try_into().map(Self::Mysql),
        };
        place.map_err(|message| Error::refused("POSITION_INVALID", message))
    }

    /// With GTIDs it counts the transactions before it, which every server of a group agrees on.
    pub(super) fn order(&self) -> u64 {
        match self {
            Self::File(file) => file.number << OFFSET_BITS | file.offset,
            Self::Mysql(set) => set.count(),
            Self::Mariadb(set) => set.count(),
        }
    }

    /// Whether everything before `other` is before this too.
    pub(super) fn has_all(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::File(_), Self::File(_)) => self.order() >= other.order(),
            (Self::Mysql(set), Self::Mysql(other)) => set.has_all(other),
            (Self::Mariadb(set), Self::Mariadb(other)) => set.has_all(other),
            _ => false,
        }
    }

    /// Whether the transaction with this id, which ends at `end`, lies before it.
    pub(super) fn is_after(&self, gtid: Option<&Gtid>, end: &FilePlace) -> bool {
        match (self, gtid) {
            (Self::File(file), _) => (file.number, file.offset) >= (end.number, end.offset),
            (Self::Mysql(set), Some(Gtid::Mysql(origin, n))) => set.has(origin, *n..n + 1),
            (Self::Mariadb(set), Some(&Gtid::Mariadb { domain, sequence, .. })) => {
                set.has(domain, sequence)
            }
            _ => true,
        }
    }

    /// Moves past that transaction, and says whether it had to.
    pub(super) fn pass(&mut self, gtid: Option<&Gtid>, end: &FilePlace) -> bool {
        if self.is_after(gtid, end) {
            return false;
        }
        match (self, gtid) {
            (Self::File(file), _) => *file = end.clone(),
            (Self::Mysql(set), Some(Gtid::Mysql(origin, n))) => set.add(origin, *n..n + 1),
            (Self::Mariadb(set), Some(&Gtid::Mariadb { domain, server, sequence })) => {
                set.add(domain, server, sequence);
            }
            _ => {}
        }
        true
    }
}

impl FilePlace {
    pub(super) fn new(name: &str, offset: u64) -> Result<Self> {
        let number = name.rsplit_once('.').and_then(|(_, number)| number.parse::<u64>().ok());
        match number.filter(|number| number >> (63 - OFFSET_BITS) == 0) {
            Some(number) if offset >> OFFSET_BITS == 0 => {
                // Every file begins with four bytes that are no event.
                Ok(Self { name: name.to_owned(), number, offset: offset.max(4), birth: None })
            }
            _ => Err(Error::refused(
                "POSITION_INVALID",
                format!(
                    "{name:?} at {offset} is no place in a binary log: a file is named like \
                     binlog.000042, with a number under 8388608, and is shorter than 1 TiB"
                ),
            )),
        }
    }
}

impl Token {
    pub(super) fn parse(position: &Position) -> Result<Self> {
        let token = position.token.strip_prefix("1:");
        token
            .and_then(|json| serde_json::from_str(json).ok())
            .ok_or_else(Error::unreadable_position)
    }

    pub(super) fn position(&self) -> Position {
        let json = serde_json::to_string(self).expect("a token is plain data");
        Position { order: self.at.order(), token: format!("1:{json}") }
    }
}

impl From<Place> for Token {
    fn from(at: Place) -> Self {
        Self { at, reread: None }
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::File(file) => write!(f, "{}:{}", file.name, file.offset),
            Self::Mysql(set) => write!(f, "the GTIDs '{set}'"),
            Self::Mariadb(set) => write!(f, "the GTIDs '{set}'"),
        }
    }
}
