//! The rules for rows that have `_CHANGE_TYPE` or `_CHANGE_SEQUENCE_NUMBER`.

use std::collections::HashSet;
use std::sync::Arc;

use arrow_array::StringArray;
use arrow_array::cast::AsArray;
use bytes::Bytes;
use rowonce_rows::arrow::{RecordBatch, arrow_schema};
use rowonce_rows::change::{ChangeType, SEQUENCE_COLUMN, SequenceNumber, TYPE_COLUMN};
use rowonce_rows::schema::fold_name;

use super::{Definition, Misfit, first_null};
use crate::stored::BatchWriter;

const MAX_COLUMNS: usize = 2000;
const BAD_TYPE: &str = "The given value is not a valid CHANGE_TYPE";

/// What rows do to their table. A connection keeps to one for each stream.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(in crate::append) enum Effect {
    Insert,
    /// An upsert or a delete.
    Change,
}

pub(super) struct Changes {
    key: Vec<usize>,
    /// The sequence number follows it.
    type_column: usize,
    writer: BatchWriter,
}

impl Changes {
    /// Without a primary key there are none, and the pseudo-columns are extra fields.
    pub(super) fn new(table: &Definition, sent: &HashSet<String>) -> Result<Option<Self>, Misfit> {
        let is_sent = |column: &&str| sent.contains(&fold_name(column));
        if table.key.is_empty() || ![TYPE_COLUMN, SEQUENCE_COLUMN].iter().any(is_sent) {
            return Ok(None);
        }
        let type_column = table.schema.fields().len();
        if type_column > MAX_COLUMNS {
            return Err(Misfit::Other(format!(
                "A table with more than {MAX_COLUMNS} top-level columns takes no {TYPE_COLUMN}."
            )));
        }
        let key =
            table.schema.key_columns(&table.key).map_err(|it| Misfit::Other(it.to_string()))?;
        let stored = arrow_schema(&table.schema.relaxed(|_| true).with_change_columns());
        Ok(Some(Self { key, type_column, writer: BatchWriter::new(&stored) }))
    }

    /// Checks a row's pseudo-columns and key, and says whether it is a delete.
    pub(super) fn check(
        &self,
        batch: &RecordBatch,
        row: usize,
        is_default_stream: bool,
        effect: &mut Option<Effect>,
    ) -> Result<bool, String> {
        let text = |index: usize| {
            let column = batch.column(index);
            column.is_valid(row).then(|| column.as_string::<i32>().value(row))
        };
        let change = parse_type(text(self.type_column))?;
        if change.is_some() && !is_default_stream {
            return Err(format!("{BAD_TYPE}: only the default stream takes UPSERT and DELETE."));
        }
        let own = if change.is_some() { Effect::Change } else { Effect::Insert };
        let settled = *effect.get_or_insert(own);
        if own != settled {
            return Err(mixed(settled));
        }
        if let Some(number) = text(self.type_column + 1) {
            let invalid = |why| format!("Invalid {SEQUENCE_COLUMN} \"{number:.80}\": {why}.");
            number.parse::<SequenceNumber>().map_err(invalid)?;
        }
        match change.and_then(|_| first_null(batch, row, &self.key)) {
            Some(key) => {
                Err(format!("Field value of {key} cannot be empty: it is in the primary key."))
            }
            None => Ok(change == Some(ChangeType::Delete)),
        }
    }

    /// Stores checked upserts and deletes, with their types in upper case.
    pub(super) fn write(&self, batch: &RecordBatch) -> Bytes {
        let mut columns = batch.columns().to_vec();
        let types = batch.column(self.type_column).as_string::<i32>().iter();
        let names = types.map(|text| parse_type(text).ok().flatten().map(ChangeType::name));
        columns[self.type_column] = Arc::new(names.collect::<StringArray>());
        let batch = RecordBatch::try_new(batch.schema(), columns);
        self.writer.write(&batch.expect("one column of strings has replaced another"))
    }
}

/// The message for a row whose effect is not the settled one.
pub(super) fn mixed(settled: Effect) -> String {
    let earlier = if settled == Effect::Change { "UPSERT or DELETE" } else { "INSERT or none" };
    format!("{BAD_TYPE}: earlier rows on this connection have {earlier}; open another.")
}

/// An insert is no change.
fn parse_type(text: Option<&str>) -> Result<Option<ChangeType>, String> {
    let Some(text) = text.filter(|text| !text.eq_ignore_ascii_case("INSERT")) else {
        return Ok(None);
    };
    let mut types = [ChangeType::Upsert, ChangeType::Delete].into_iter();
    let found = types.find(|change| text.eq_ignore_ascii_case(change.name()));
    found.map(Some).ok_or_else(|| format!("{BAD_TYPE}: \"{text:.80}\"; use UPSERT or DELETE."))
}
