//! The operations on tables.

use super::fields::{Keyed, Result};
use crate::nson::{Error, Writer};

/// Runs a statement, or changes a setting of the request's table.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct TableRequest {
    /// The DDL, which names its table itself.
    pub statement: Option<String>,
    /// The capacity to provision.
    pub limits: Option<Limits>,
    /// Switches the change stream on or off.
    pub streaming: Option<bool>,
}

/// A table's capacity in Oracle's cloud.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[allow(missing_docs, reason = "Oracle defines them")]
pub struct Limits {
    pub read_units: i32,
    pub write_units: i32,
    pub storage_gb: i32,
    /// 1 is provisioned, 2 on demand.
    pub mode: i32,
}

/// A table, or the progress of a change to it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct TableResult {
    /// The name as it was created.
    pub name: String,
    /// Whether a change is under way.
    pub state: TableState,
    /// The table's id.
    pub ocid: Option<String>,
    /// The table's compartment.
    pub compartment: Option<String>,
    /// The provisioned capacity.
    pub limits: Option<Limits>,
    /// The statement that would create the table.
    pub ddl: Option<String>,
    /// The schema, as Oracle's JSON.
    pub schema: Option<String>,
    /// Names a change that is under way.
    pub operation_id: Option<String>,
}

/// Where a table is in its life.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[allow(missing_docs, reason = "Oracle defines them")]
pub enum TableState {
    #[default]
    Active = 0,
    Creating = 1,
    Dropped = 2,
    Dropping = 3,
    Updating = 4,
}

impl TableRequest {
    pub(super) fn write(&self, out: &mut Writer) {
        out.some_string("st", &self.statement);
        Limits::write(self.limits, out);
        if let Some(is_on) = self.streaming {
            out.key("ce").bool(is_on);
        }
    }

    pub(super) fn read(map: &Keyed<'_>) -> Result<Self> {
        let (statement, streaming) = (map.optional("st")?, map.optional("ce")?);
        Ok(Self { statement, limits: Limits::read(map)?, streaming })
    }
}

impl Limits {
    fn write(limits: Option<Self>, out: &mut Writer) {
        let Some(limits) = limits else { return };
        out.key("lm").object(|out| {
            out.key("ru").int(limits.read_units);
            out.key("wu").int(limits.write_units);
            out.key("sg").int(limits.storage_gb);
            out.key("mo").int(limits.mode);
        });
    }

    fn read(outer: &Keyed<'_>) -> Result<Option<Self>> {
        let Some(map) = outer.optional::<Keyed<'_>>("lm")? else { return Ok(None) };
        Ok(Some(Self {
            read_units: map.or_default("ru")?,
            write_units: map.or_default("wu")?,
            storage_gb: map.or_default("sg")?,
            mode: map.optional("mo")?.unwrap_or(1),
        }))
    }
}

impl TableResult {
    pub(super) fn write(&self, out: &mut Writer) {
        out.key("n").string(&self.name);
        out.key("as").int(self.state as i32);
        out.some_string("to", &self.ocid);
        out.some_string("cc", &self.compartment);
        Limits::write(self.limits, out);
        out.some_string("td", &self.ddl);
        out.some_string("ac", &self.schema);
        out.some_string("od", &self.operation_id);
    }

    pub(super) fn read(map: &Keyed<'_>) -> Result<Self> {
        let state = match map.required::<i32>("as")? {
            0 => TableState::Active,
            1 => TableState::Creating,
            2 => TableState::Dropped,
            3 => TableState::Dropping,
            4 => TableState::Updating,
            other => return Err(Error::Mismatch(format!("{other} is not a table state"))),
        };
        Ok(Self {
            name: map.or_default("n")?,
            state,
            ocid: map.optional("to")?,
            compartment: map.optional("cc")?,
            limits: Limits::read(map)?,
            ddl: map.optional("td")?,
            schema: map.optional("ac")?,
            operation_id: map.optional("od")?,
        })
    }
}
