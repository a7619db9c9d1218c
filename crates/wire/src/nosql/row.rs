//! The operations on rows.

use bytes::Bytes;

use super::fields::{Keyed, Result};
use crate::nson::{Error, Map, Writer};

/// Writes a whole row.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Put {
    /// The fields, those of the key among them.
    pub row: Map,
    /// When to write.
    pub condition: Condition,
    /// Whether the result has the row that was there.
    pub return_row: bool,
    /// The row's time to live, such as `5 DAYS`.
    pub ttl: Option<String>,
    /// Whether an existing row's time to live is replaced.
    pub update_ttl: bool,
    /// Whether the row must have all the table's fields and no others.
    pub exact_match: bool,
    /// JSON to keep with the row.
    pub metadata: Option<String>,
}

/// What a put demands of the row that has its key.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Condition {
    /// Nothing.
    #[default]
    Always,
    /// That there is none.
    IfAbsent,
    /// That there is one.
    IfPresent,
    /// That it has this version.
    IfVersion(Bytes),
}

/// Deletes a row.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Delete {
    /// The fields of the primary key.
    pub key: Map,
    /// The version that the row must have.
    pub if_version: Option<Bytes>,
    /// Whether the result has the row that was there.
    pub return_row: bool,
    /// JSON to keep with the deletion.
    pub metadata: Option<String>,
}

/// A change to one row.
#[derive(Clone, Debug, PartialEq)]
#[allow(missing_docs, reason = "the types say it all")]
pub enum Write {
    Put(Put),
    Delete(Delete),
}

/// One of several changes that are made together.
#[derive(Clone, Debug, PartialEq)]
pub struct WriteOperation {
    /// The table, if it is not the request's.
    pub table: Option<String>,
    /// The change.
    pub write: Write,
    /// Whether nothing is written if this one's condition fails.
    pub abort_on_failure: bool,
}

/// The outcome of a put or a delete.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct WriteResult {
    /// Whether a row was written or deleted.
    pub success: bool,
    /// The new row's version. A put that succeeds must have one.
    pub version: Option<Bytes>,
    /// The row that was there, if it was asked for.
    pub existing: Option<Row>,
}

/// A stored row.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Row {
    /// The fields, those of the key among them.
    pub value: Map,
    /// Changes with every write.
    pub version: Bytes,
    /// The time of the last write, in milliseconds since 1970.
    pub modified_ms: i64,
    /// When the row expires. Only a get reports it.
    pub expires_ms: Option<i64>,
    /// The JSON that was kept with the row. Only a get reports it.
    pub metadata: Option<String>,
}

impl Put {
    pub(super) fn opcode(&self) -> i32 {
        match self.condition {
            Condition::Always => 3,
            Condition::IfAbsent => 4,
            Condition::IfPresent => 5,
            Condition::IfVersion(_) => 6,
        }
    }

    pub(super) fn write(&self, out: &mut Writer) {
        out.key("rr").bool(self.return_row);
        out.flag("ec", self.exact_match);
        out.flag("ut", self.update_ttl);
        out.some_string("tt", &self.ttl);
        if let Condition::IfVersion(version) = &self.condition {
            out.key("rv").binary(version);
        }
        out.some_string("mt", &self.metadata);
        out.key("l").map(&self.row);
    }
}

impl Delete {
    pub(super) fn opcode(&self) -> i32 {
        self.if_version.is_some().into()
    }

    pub(super) fn write(&self, out: &mut Writer) {
        out.key("rr").bool(self.return_row);
        out.some_binary("rv", &self.if_version);
        out.some_string("mt", &self.metadata);
        out.key("k").map(&self.key);
    }
}

impl Write {
    pub(super) fn read(opcode: i32, map: &Keyed<'_>) -> Result<Self> {
        let (return_row, metadata) = (map.or_default("rr")?, map.optional("mt")?);
        let condition = match opcode {
            0 | 1 => {
                let if_version = if opcode == 1 { Some(map.required("rv")?) } else { None };
                let key = map.required("k")?;
                return Ok(Self::Delete(Delete { key, if_version, return_row, metadata }));
            }
            3 => Condition::Always,
            4 => Condition::IfAbsent,
            5 => Condition::IfPresent,
            6 => Condition::IfVersion(map.required("rv")?),
            _ => return Err(Error::Mismatch(format!("{opcode} is neither a put nor a delete"))),
        };
        Ok(Self::Put(Put {
            row: map.required("l")?,
            condition,
            return_row,
            ttl: map.optional("tt")?,
            update_ttl: map.or_default("ut")?,
            exact_match: map.or_default("ec")?,
            metadata,
        }))
    }
}

impl WriteOperation {
    pub(super) fn write(&self, out: &mut Writer) {
        out.some_string("n", &self.table);
        match &self.write {
            Write::Put(put) => {
                out.key("o").int(put.opcode());
                put.write(out);
            }
            Write::Delete(delete) => {
                out.key("o").int(delete.opcode());
                delete.write(out);
            }
        }
        out.key("a").bool(self.abort_on_failure);
    }

    pub(super) fn read(map: &Keyed<'_>) -> Result<Self> {
        let write = Write::read(map.required("o")?, map)?;
        Ok(Self { table: map.optional("n")?, write, abort_on_failure: map.or_default("a")? })
    }
}

impl WriteResult {
    pub(super) fn write(&self, out: &mut Writer) {
        out.key("ss").bool(self.success);
        self.write_rows(out);
    }

    /// All that a lone put answers: its version shows that it succeeded.
    pub(super) fn write_rows(&self, out: &mut Writer) {
        out.some_binary("rv", &self.version);
        let Some(row) = &self.existing else { return };
        out.key("ri").object(|out| {
            out.key("el").map(&row.value);
            out.key("ev").binary(&row.version);
            out.key("em").long(row.modified_ms);
        });
    }

    pub(super) fn read(map: &Keyed<'_>) -> Result<Self> {
        let version: Option<Bytes> = map.optional("rv")?;
        let existing = map.optional("ri")?.map(|map: Keyed<'_>| {
            let (value, version) = (map.or_default("el")?, map.or_default("ev")?);
            Ok(Row { value, version, modified_ms: map.or_default("em")?, ..Row::default() })
        });
        let success = map.optional("ss")?.unwrap_or(version.is_some());
        Ok(Self { success, version, existing: existing.transpose()? })
    }
}

impl Row {
    pub(super) fn write(&self, out: &mut Writer) {
        out.key("l").map(&self.value);
        out.key("rv").binary(&self.version);
        out.key("md").long(self.modified_ms);
        if let Some(millis) = self.expires_ms {
            out.key("xp").long(millis);
        }
        out.some_string("mt", &self.metadata);
    }

    pub(super) fn read(map: &Keyed<'_>) -> Result<Self> {
        Ok(Self {
            value: map.required("l")?,
            version: map.or_default("rv")?,
            modified_ms: map.or_default("md")?,
            expires_ms: map.optional("xp")?.filter(|&millis| millis != 0),
            metadata: map.optional("mt")?,
        })
    }
}
