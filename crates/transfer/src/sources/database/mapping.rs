//! Which column of the destination each of a source's columns fills, and with what.

use std::borrow::Cow;

use rowonce_replicate::source::{Column, Engine, Kind, Row};
use rowonce_rows::schema::{fold_name, legal_name};
use rowonce_rows::{Cells, Field, RowError, Schema, Type};

use super::job::Job;

pub(super) struct Mapping {
    /// The destination's columns, and then those that it still lacks.
    pub(super) schema: Schema,
    /// The source's columns that are read, in the order of a row's cells.
    pub(super) columns: Vec<Mapped>,
}

pub(super) struct Mapped {
    pub(super) name: String,
    pub(super) kind: Kind,
    /// Its index in the schema.
    to: usize,
    text: Text,
}

/// What a reader's text needs before it suits the column.
#[derive(Clone, Copy)]
enum Text {
    AsItIs,
    WithoutZone,
    FromHex,
}

impl Mapping {
    /// An error continues a sentence about the source's table.
    pub(super) fn new(job: &Job, source: &[Column], existing: &Schema) -> Result<Self, String> {
        let (mut fields, mut columns) = (existing.fields().to_vec(), Vec::<Mapped>::new());
        for column in source {
            let Some((kind, text)) = convert(job, column) else { continue };
            let new = Field::new(legal_name(&column.name), Type::from(kind));
            let folded = fold_name(&new.name);
            let to =
                fields.iter().position(|it| fold_name(&it.name) == folded).unwrap_or_else(|| {
                    fields.push(new.clone());
                    fields.len() - 1
                });
            if let Some(twin) = columns.iter().find(|it| it.to == to) {
                return Err(format!(
                    "has the columns {:?} and {:?}, which BigQuery takes for one; rename either",
                    twin.name, column.name
                ));
            }
            if fields[to].kind != new.kind {
                return Err(format!(
                    "has the column {} as {}, which is loaded as {}, but the destination has it as \
                     {}; delete that table to have it made anew",
                    column.name, column.source_type, new.kind, fields[to].kind
                ));
            }
            columns.push(Mapped { name: column.name.clone(), kind, to, text });
        }
        if columns.is_empty() {
            return Err("has no column that can be loaded; remove it from the assets".into());
        }
        let schema = Schema::new(fields).map_err(|error| format!("does not fit: {error}"))?;
        Ok(Self { schema, columns })
    }

    /// The cell of the source's column with this name, in another letter case if there is none.
    pub(super) fn cell(&self, name: &str) -> Option<usize> {
        let names = || self.columns.iter().map(|column| &column.name);
        let alike = || names().position(|it| fold_name(it) == fold_name(name));
        names().position(|it| it == name).or_else(alike)
    }

    /// What the destination calls a cell's column.
    pub(super) fn destination_name(&self, cell: usize) -> &str {
        &self.schema.fields()[self.columns[cell].to].name
    }

    pub(super) fn write(&self, row: Row, out: &mut Cells) -> Result<(), RowError> {
        for (column, value) in self.columns.iter().zip(row.iter()) {
            if let Some(value) = value {
                out.text(column.to, &column.text.apply(value))?;
            }
        }
        Ok(())
    }
}

impl Text {
    fn apply(self, value: &[u8]) -> Cow<'_, [u8]> {
        match self {
            Self::AsItIs => value.into(),
            Self::WithoutZone => value.strip_suffix(b"Z").unwrap_or(value).into(),
            Self::FromHex => {
                let nibble = |digit: u8| char::from(digit).to_digit(16).unwrap_or(0) as u8;
                let pairs = value.as_chunks::<2>().0.iter();
                pairs.map(|&[high, low]| nibble(high) << 4 | nibble(low)).collect()
            }
        }
    }
}

/// The readers give Datastream's types, from which a transfer's differ in a few places.
fn convert(job: &Job, column: &Column) -> Option<(Kind, Text)> {
    let declared = column.source_type.as_str();
    let base = declared.split(['(', ' ']).next().unwrap_or_default();
    let is_binary = base.ends_with("binary") || base.ends_with("blob");
    Some(match (job.engine, column.kind?) {
        (_, Kind::Json) if job.is_legacy => (Kind::String, Text::AsItIs),
        (Engine::Mysql, Kind::DateTime) if job.is_legacy => (Kind::Timestamp, Text::AsItIs),
        (Engine::Postgres, Kind::Timestamp)
            if !job.is_legacy && declared.ends_with("without time zone") =>
        {
            (Kind::DateTime, Text::WithoutZone)
        }
        (Engine::Mysql, Kind::String) if is_binary => (Kind::Bytes, Text::FromHex),
        (Engine::Oracle, Kind::String) if base == "RAW" => (Kind::Bytes, Text::FromHex),
        (_, kind) => (kind, Text::AsItIs),
    })
}
