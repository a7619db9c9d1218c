//! All that the source asks of a connection.

use std::str::FromStr;

use crate::source::{Error, ErrorKind, Result, TableId};

pub(super) const SNAPSHOT_TOO_OLD: &str = "ORACLE_SNAPSHOT_TOO_OLD";
pub(super) const FILE_UNREADABLE: &str = "ORACLE_LOG_FILE_UNREADABLE";

/// A connection to Oracle, or something that answers as one would. Its calls block.
pub trait Session: Send {
    /// Runs a statement that gives no rows.
    fn execute(&mut self, query: &Query) -> Result<()>;

    /// Hands each row of a query to `row`, and stops at the first error of either.
    fn query(&mut self, query: &Query, row: &mut dyn FnMut(Cells) -> Result<()>) -> Result<()>;
}

/// A statement and its values.
#[derive(Clone, Debug)]
pub struct Query {
    /// Has `:1`, `:2` and so on once each and in that order, which is how Oracle matches them.
    pub sql: String,
    /// Their values.
    pub binds: Vec<String>,
    /// How many rows to fetch in one round trip.
    pub batch_rows: u32,
}

/// One row. A cell is NULL, the bytes of a BLOB, or else text in UTF-8.
#[derive(Clone, Debug)]
pub struct Cells(pub Vec<Option<Vec<u8>>>);

/// What an `ORA-` error means to the engine.
pub fn server_error(code: usize, message: &str) -> Error {
    let message = message.trim_end();
    let refused = |reason, way_out| Error::refused(reason, format!("{message}; {way_out}"));
    let passing = |reason| Error { kind: ErrorKind::Unavailable, reason, message: message.into() };
    match code {
        1005 | 1017 | 1045 | 28000 | 28001 => refused(
            "ORACLE_LOGIN_REFUSED",
            "check the user and the password, and that the account is open and has CREATE SESSION",
        ),
        942 | 1031 | 6550 | 41900 => refused(
            "ORACLE_PERMISSION_DENIED",
            "if a right is missing, the stream's checks give the GRANT for it",
        ),
        1325 => refused(
            "ORACLE_ARCHIVELOG_OFF",
            "the stream's checks give the statements that turn archiving on",
        ),
        932 | 1722 | 1830..=1865 => {
            refused("ORACLE_VALUE_REFUSED", "give each value of a filter in its column's type")
        }
        1466 | 1555 | 8180 | 8181 | 22924 => passing(SNAPSHOT_TOO_OLD),
        308 | 1284 => passing(FILE_UNREADABLE),
        _ => Error::unavailable(message),
    }
}

impl Query {
    pub(super) fn new(sql: impl Into<String>) -> Self {
        Self { sql: sql.into(), binds: Vec::new(), batch_rows: 500 }
    }

    /// Adds a value, and gives its placeholder.
    pub(super) fn bind(&mut self, value: impl ToString) -> String {
        self.binds.push(value.to_string());
        format!(":{}", self.binds.len())
    }

    /// All its rows.
    pub(super) fn rows(&self, session: &mut dyn Session) -> Result<Vec<Cells>> {
        let mut rows = Vec::new();
        session.query(self, &mut |cells| {
            rows.push(cells);
            Ok(())
        })?;
        Ok(rows)
    }

    /// The row of a query that always has one.
    pub(super) fn row(&self, session: &mut dyn Session) -> Result<Cells> {
        self.rows(session)?.pop().ok_or_else(|| unexpected("no row"))
    }
}

impl Cells {
    pub(super) fn bytes(&self, index: usize) -> Result<Option<&[u8]>> {
        self.0.get(index).map(Option::as_deref).ok_or_else(|| unexpected("too few columns"))
    }

    /// Empty for NULL, which to Oracle is the same.
    pub(super) fn text(&self, index: usize) -> Result<&str> {
        let bytes = self.bytes(index)?.unwrap_or_default();
        str::from_utf8(bytes).map_err(|_| unexpected("text that is not UTF-8"))
    }

    pub(super) fn optional<T: FromStr>(&self, index: usize) -> Result<Option<T>> {
        let text = Some(self.text(index)?).filter(|text| !text.is_empty());
        text.map(str::parse).transpose().map_err(|_| unexpected("a number that cannot be read"))
    }

    pub(super) fn number<T: FromStr>(&self, index: usize) -> Result<T> {
        self.optional(index)?.ok_or_else(|| unexpected("NULL for a number"))
    }
}

/// A name as an identifier. Oracle allows no `"` in one, and refuses the doubled form.
pub(super) fn quote(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}

pub(super) fn quote_table(table: &TableId) -> String {
    format!("{}.{}", quote(&table.schema), quote(&table.name))
}

pub(super) fn unexpected(what: &str) -> Error {
    let message = format!("Oracle answered with {what}; please report this, with its version");
    Error::refused("ORACLE_UNEXPECTED_ANSWER", message)
}
