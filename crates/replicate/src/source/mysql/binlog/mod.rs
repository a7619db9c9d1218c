//! The binary log: from a connection to [events](stream), to [transactions](reader), to the
//! engine's [feed](follow).

mod events;
mod follow;
mod reader;
mod rows;
mod spool;
mod statement;
mod stream;
mod table_map;
mod tokens;

pub(super) use follow::follow;
pub(super) use reader::{Reader, Step};

/// The types of events.
mod kind {
    pub(super) const QUERY: u8 = 2;
    pub(super) const ROTATE: u8 = 4;
    pub(super) const FORMAT: u8 = 15;
    pub(super) const XID: u8 = 16;
    pub(super) const LOAD_QUERY: u8 = 18;
    pub(super) const TABLE_MAP: u8 = 19;
    pub(super) const INCIDENT: u8 = 26;
    pub(super) const HEARTBEAT: u8 = 27;
    pub(super) const GTID: u8 = 33;
    pub(super) const ANONYMOUS_GTID: u8 = 34;
    pub(super) const XA_PREPARE: u8 = 38;
    pub(super) const PARTIAL_UPDATE: u8 = 39;
    pub(super) const PAYLOAD: u8 = 40;
    pub(super) const HEARTBEAT_V2: u8 = 41;
    pub(super) const TAGGED_GTID: u8 = 42;
    pub(super) const MARIADB_GTID: u8 = 162;
    pub(super) const COMPRESSED_QUERY: u8 = 165;

    /// Each form has a type for inserts, updates and deletes, in that order: the first version,
    /// the second, and both compressed.
    pub(super) const ROWS: [u8; 4] = [23, 30, 166, 169];

    pub(super) fn has_rows(kind: u8) -> bool {
        kind == PARTIAL_UPDATE || ROWS.iter().any(|&first| (first..first + 3).contains(&kind))
    }

    /// Stops, the context of statements, their text, lists of GTIDs, and the like.
    pub(super) fn is_of_no_interest(kind: u8) -> bool {
        matches!(kind, 3 | 5 | 9 | 11 | 13 | 14 | 17 | 28 | 29 | 35..=37 | 160 | 161 | 163 | 164)
    }
}
