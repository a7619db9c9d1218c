//! Reads a table's rows, in chunks along its key if it has one.

use std::sync::Arc;

use bytes::Bytes;
use tokio::sync::mpsc;
use xxhash_rust::xxh3::xxh3_64;

use super::catalog::{Described, SqlType};
use super::cursor::{Cursor, Invalid, Parsed};
use super::session::{Session, literal, quote, quote_table};
use super::value::{Charset, Charsets, Format};
use super::wire::cell;
use crate::filter::Literal;
use crate::source::{Copy, Error, Kind, Piece, Result, Rows};

pub(super) struct Copier {
    /// Up to its condition. The key follows the wanted columns once more.
    select: String,
    formats: Vec<Format>,
    /// Empty unless it is read in chunks.
    key: Vec<KeyColumn>,
    /// Begins a resume token, which is of no use once the key or its order has changed.
    token_prefix: String,
}

struct KeyColumn {
    /// In quotes.
    name: String,
    /// What its values are read as, or none if they are numbers.
    charset: Option<String>,
}

impl Copier {
    pub(super) async fn new(
        session: &mut Session,
        described: &Described,
        charsets: &Charsets,
        copy: &Copy,
    ) -> Result<Self> {
        let table = &described.table;
        let find = |name: &String| {
            let index = table.columns.iter().position(|column| column.name == *name);
            let missing = || format!("{} has no column {name:?}", table.id);
            index.ok_or_else(|| Error::refused("COLUMN_MISSING", missing()))
        };
        let (mut values, mut formats) = (Vec::new(), Vec::new());
        for name in &copy.columns {
            let (index, name) = (find(name)?, quote(name));
            let sql_type = &described.types[index];
            let charset = charsets.named(session, &sql_type.charset).await?;
            formats.push(format(sql_type, table.columns[index].kind, charset));
            values.push(exactly(name, sql_type));
        }

        let (mut key, mut signature) = (Vec::new(), String::new());
        for name in table.key.iter().filter(|_| described.is_key_ordered) {
            let (index, name) = (find(name)?, quote(name));
            let (column, sql_type) = (&table.columns[index], &described.types[index]);
            signature += &format!("{name} {} {},", column.source_type, sql_type.collation);
            let (value, charset) = match (sql_type.name.as_str(), column.kind) {
                // They sort by their numbers, but would be compared with text by their labels.
                ("enum" | "set", _) => (format!("CAST({name} AS UNSIGNED)"), None),
                ("decimal", _) | (_, Some(Kind::Int64 | Kind::Numeric | Kind::Float64)) => {
                    (exactly(name.clone(), sql_type), None)
                }
                _ if !sql_type.charset.is_empty() => (name.clone(), Some(&*sql_type.charset)),
                (other, Some(Kind::String)) if !is_printed(other) => (name.clone(), Some("binary")),
                _ => (name.clone(), Some("utf8mb4")),
            };
            values.push(value);
            key.push(KeyColumn { name, charset: charset.map(str::to_owned) });
        }

        let mut constant = |value: &Literal| match value {
            Literal::Number(number) if is_number(number.as_bytes()) => number.clone(),
            Literal::Number(text) | Literal::Text(text) => literal(text),
            Literal::Bool(value) => value.to_string(),
        };
        let filter = copy.filter.as_ref().map(|filter| filter.to_sql(&quote, &mut constant));
        values.extend(values.is_empty().then(|| "1".to_owned()));
        let select = format!(
            "SELECT {} FROM {} WHERE {}",
            values.join(", "),
            quote_table(&table.id),
            filter.as_deref().unwrap_or("TRUE")
        );
        let token_prefix = format!("1:{:016x}:", xxh3_64(signature.as_bytes()));
        Ok(Self { select, formats, key, token_prefix })
    }

    pub(super) async fn run(
        &self,
        session: &mut Session,
        chunk_rows: u64,
        resume: Option<&str>,
        out: &mpsc::Sender<Piece>,
    ) -> Result<()> {
        if self.key.is_empty() {
            return self.send_rows(session, &self.select, out).await.map(drop);
        }
        let order: Vec<_> = self.key.iter().map(|column| column.name.as_str()).collect();
        let order = order.join(", ");
        // To begin anew is always right, if slow.
        let mut after = resume.and_then(|token| self.after(token)).unwrap_or("TRUE".to_owned());
        loop {
            let sql = format!("{} AND ({after}) ORDER BY {order} LIMIT {chunk_rows}", self.select);
            let (count, last) = self.send_rows(session, &sql, out).await?;
            if count < chunk_rows {
                return Ok(());
            }
            let token = self.token(&last).map_err(Invalid::in_reply)?;
            after = self
                .after(&token)
                .ok_or_else(|| Invalid("a key is no number".into()).in_reply())?;
            // Whoever runs us stops when the channel closes.
            _ = out.send(Piece::Resume(token)).await;
        }
    }

    /// Returns how many rows there were, and the last.
    async fn send_rows(
        &self,
        session: &mut Session,
        sql: &str,
        out: &mpsc::Sender<Piece>,
    ) -> Result<(u64, Bytes)> {
        session.start_query(sql).await?;
        let (mut rows, mut count, mut last) = (Rows::default(), 0, Bytes::new());
        while let Some(row) = session.next_row().await? {
            self.push(&row, &mut rows).map_err(|why| Error::refused("ROW_UNREADABLE", why.0))?;
            (count, last) = (count + 1, row);
            if rows.is_full_piece() {
                _ = out.send(Piece::Rows(std::mem::take(&mut rows))).await;
            }
        }
        if !rows.is_empty() {
            _ = out.send(Piece::Rows(rows)).await;
        }
        Ok((count, last))
    }

    fn push(&self, row: &[u8], rows: &mut Rows) -> Parsed<()> {
        let mut row = Cursor(row);
        for format in &self.formats {
            match cell(&mut row)? {
                Some(text) => format.push(text, rows)?,
                None => rows.push_null(),
            }
        }
        rows.end_row();
        Ok(())
    }

    /// The row's key, in the server's own bytes.
    fn token(&self, row: &[u8]) -> Parsed<String> {
        let mut row = Cursor(row);
        self.formats.iter().try_for_each(|_| cell(&mut row).map(drop))?;
        let key = self.key.iter().map(|_| Ok(hex::encode(cell(&mut row)?.unwrap_or_default())));
        Ok(self.token_prefix.clone() + &key.collect::<Parsed<Vec<_>>>()?.join(","))
    }

    /// The condition for rows after a token's. The server compares, by each column's collation.
    /// It is spelled out, since a comparison of rows would not use the index.
    fn after(&self, token: &str) -> Option<String> {
        let mut values = token.strip_prefix(&self.token_prefix)?.split(',');
        let (mut equal, mut cases) = (String::new(), Vec::new());
        for KeyColumn { name, charset } in &self.key {
            let value = hex::decode(values.next()?).ok()?;
            let value = match charset {
                Some(charset) => format!("_{charset} x'{}'", hex::encode(&value)),
                None => String::from_utf8(value).ok().filter(|it| is_number(it.as_bytes()))?,
            };
            cases.push(format!("{equal}{name} > {value}"));
            equal += &format!("{name} = {value} AND ");
        }
        Some(cases.join(" OR "))
    }
}

/// The column, in a form whose text loses nothing.
fn exactly(column: String, sql_type: &SqlType) -> String {
    match sql_type.name.as_str() {
        "float" | "double" => format!("{column} * 1e0"),
        "bit" => format!("CAST({column} AS UNSIGNED)"),
        _ => column,
    }
}

fn format(sql_type: &SqlType, kind: Option<Kind>, charset: Arc<Charset>) -> Format {
    match (sql_type.name.as_str(), kind) {
        ("float", _) => Format::Float,
        ("double", _) => Format::Double,
        ("decimal", _) | (_, Some(Kind::Int64 | Kind::Numeric)) => Format::Number,
        (_, Some(Kind::Date | Kind::DateTime | Kind::Timestamp)) => Format::Date,
        ("time", _) => Format::Time,
        ("json", _) => Format::Json(charset),
        (name, _) if matches!(*charset, Charset::Binary) && !is_printed(name) => Format::Hex,
        _ => Format::Text(charset),
    }
}

/// Whether the server sends text for this type, even where it has no character set.
fn is_printed(sql_type: &str) -> bool {
    matches!(sql_type, "uuid" | "inet4" | "inet6" | "enum" | "set")
}

fn is_number(text: &[u8]) -> bool {
    text.iter().all(|byte| b"0123456789+-.eE".contains(byte))
        && str::from_utf8(text).is_ok_and(|text| text.parse::<f64>().is_ok())
}
