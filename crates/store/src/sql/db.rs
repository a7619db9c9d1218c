//! What the store asks of a database. Every call blocks.

use crate::Txn;
use crate::error::Cause;

/// Where connections come from.
pub(crate) trait Database: Send + Sync {
    fn connect(&self) -> Result<Box<dyn Db>, Cause>;
}

/// One connection. Statements number their parameters as `?1`.
pub(crate) trait Db: Send {
    fn begin(&self, access: Access) -> Result<(), Cause>;

    /// Runs a statement before the next query, which may then be the one to report its failure.
    fn execute(&self, sql: &str, params: &[Value]) -> Result<(), Cause>;

    /// Hands over one row at a time. `take` must not use this connection.
    fn each(&self, sql: &str, params: &[Value], take: Take) -> Result<(), Cause>;

    /// Runs `COMMIT` or `ROLLBACK`, and waits for it.
    fn end(&self, sql: &str) -> Result<(), Cause>;

    /// The one clock that all processes of the store can read.
    fn now_micros(&self) -> Result<i64, Cause>;

    /// The store's format and that clock. A server tells both in one round trip.
    fn format_and_now(&self) -> Result<(Option<i64>, i64), Cause>;

    /// Gives free pages back to the file system, where that is up to us.
    fn shrink(&self, _spare_pages: i64) -> Result<(), Cause> {
        Ok(())
    }

    /// What the database finds wrong with its own files.
    fn inspect(&self) -> Result<Vec<String>, Cause> {
        Ok(Vec::new())
    }
}

pub(crate) type Take<'a> = &'a mut dyn FnMut(&dyn Row) -> Result<(), Cause>;

/// What a database transaction is for.
#[derive(Clone, Copy)]
#[cfg_attr(not(feature = "cluster"), allow(dead_code))]
pub(crate) enum Access<'a> {
    /// Reading one moment, briefly.
    Snapshot,
    /// Reading one moment, with pauses of any length.
    Survey,
    /// Applying these, while nobody else writes what they touch.
    Commit(&'a [Txn]),
    /// Writing anything, with pauses of any length, while nobody else writes.
    Alone,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Value<'a> {
    Null,
    Integer(i64),
    Text(&'a str),
    Bytes(&'a [u8]),
}

pub(crate) trait Row {
    fn value(&self, column: usize) -> Result<Value<'_>, Cause>;
}

macro_rules! params {
    ($($value:expr),* $(,)?) => { &[$($crate::sql::Value::from($value)),*] };
}
pub(crate) use params;

impl dyn Db + '_ {
    pub(crate) fn all<T>(
        &self,
        sql: &str,
        params: &[Value],
        parse: impl Fn(&dyn Row) -> Result<T, Cause>,
    ) -> Result<Vec<T>, Cause> {
        let mut rows = Vec::new();
        self.each(sql, params, &mut |row| parse(row).map(|row| rows.push(row)))?;
        Ok(rows)
    }

    /// For a query with at most one row.
    pub(crate) fn one<T>(
        &self,
        sql: &str,
        params: &[Value],
        parse: impl Fn(&dyn Row) -> Result<T, Cause>,
    ) -> Result<Option<T>, Cause> {
        let mut found = None;
        self.each(sql, params, &mut |row| parse(row).map(|row| found = Some(row)))?;
        Ok(found)
    }

    pub(crate) fn exists(&self, sql: &str, params: &[Value]) -> Result<bool, Cause> {
        Ok(self.one(sql, params, |_| Ok(()))?.is_some())
    }

    /// Commits what `work` did, or nothing if it fails.
    pub(crate) fn within<T>(
        &self,
        access: Access,
        work: impl FnOnce() -> Result<T, Cause>,
    ) -> Result<T, Cause> {
        let outcome = self.begin(access).and_then(|()| work());
        let outcome = outcome.and_then(|result| self.end("COMMIT").map(|()| result));
        // After a passing failure the connection is closed, which rolls back without a wait.
        if outcome.as_ref().is_err_and(|cause| !cause.is_passing()) {
            // It fails if SQLite has rolled back by itself.
            self.end("ROLLBACK").ok();
        }
        outcome
    }
}

impl dyn Row + '_ {
    pub(crate) fn is_null(&self, column: usize) -> Result<bool, Cause> {
        Ok(matches!(self.value(column)?, Value::Null))
    }

    pub(crate) fn signed(&self, column: usize) -> Result<i64, Cause> {
        match self.value(column)? {
            Value::Integer(number) => Ok(number),
            _ => Err(Cause::mistyped()),
        }
    }

    pub(crate) fn unsigned(&self, column: usize) -> Result<u64, Cause> {
        self.signed(column).map(i64::cast_unsigned)
    }

    pub(crate) fn text(&self, column: usize) -> Result<&str, Cause> {
        match self.value(column)? {
            Value::Text(text) => Ok(text),
            Value::Bytes(bytes) => str::from_utf8(bytes).map_err(|_| Cause::mistyped()),
            _ => Err(Cause::mistyped()),
        }
    }

    pub(crate) fn bytes(&self, column: usize) -> Result<&[u8], Cause> {
        match self.value(column)? {
            Value::Bytes(bytes) => Ok(bytes),
            _ => Err(Cause::mistyped()),
        }
    }
}

impl From<i64> for Value<'_> {
    fn from(number: i64) -> Self {
        Self::Integer(number)
    }
}

/// SQL has no unsigned numbers. Counts stay far below 2^63, and checksums keep their bits.
impl From<u64> for Value<'_> {
    fn from(number: u64) -> Self {
        Self::Integer(number.cast_signed())
    }
}

impl<'a> From<&'a str> for Value<'a> {
    fn from(text: &'a str) -> Self {
        Self::Text(text)
    }
}

impl<'a> From<&'a String> for Value<'a> {
    fn from(text: &'a String) -> Self {
        Self::Text(text)
    }
}

impl<'a> From<&'a [u8]> for Value<'a> {
    fn from(bytes: &'a [u8]) -> Self {
        Self::Bytes(bytes)
    }
}

impl<T: Into<Self>> From<Option<T>> for Value<'_> {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Null, Into::into)
    }
}
