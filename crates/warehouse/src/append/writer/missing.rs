//! Puts column defaults in the place of missing values.

use std::collections::{BTreeMap, HashMap, HashSet};

use arrow_array::cast::AsArray;
use arrow_array::{Array, BooleanArray, Scalar};
use arrow_buffer::BooleanBuffer;
use arrow_select::zip::zip;
use jiff::Timestamp;
use rowonce_rows::arrow::{DecodeError, MAX_DECODED_BYTES, RecordBatch};
use rowonce_rows::schema::fold_name;
use rowonce_rows::{Field, Schema};
use rowonce_wire::storage::append_rows_request::MissingValueInterpretation as Interpretation;

use super::{Fault, Misfit};
use crate::defaults::ColumnDefault;

/// Which of the columns that a request leaves unset take their default, and not NULL.
pub(in crate::append) struct MissingValues {
    by_folded_name: HashMap<String, bool>,
    others: bool,
}

/// The defaults of a table, by folded column name.
pub(super) struct Defaults(HashMap<String, Column>);

struct Column {
    index: usize,
    default: ColumnDefault,
    /// What one value adds to a batch.
    bytes: usize,
    is_in_writer_schema: bool,
}

impl MissingValues {
    pub(in crate::append) fn new(by_name: BTreeMap<String, i32>, others: bool) -> Self {
        let given = by_name.into_iter().filter(|(_, it)| *it != Interpretation::Unspecified as i32);
        let fold =
            |(name, it): (String, _)| (fold_name(&name), it == Interpretation::DefaultValue as i32);
        Self { by_folded_name: given.map(fold).collect(), others }
    }

    pub(in crate::append) fn bytes(&self) -> usize {
        self.by_folded_name.keys().map(|name| name.len() + 80).sum()
    }

    fn means_default(&self, folded_name: &str) -> bool {
        self.by_folded_name.get(folded_name).copied().unwrap_or(self.others)
    }
}

impl Defaults {
    pub(super) fn new(table: &Schema, sent: &HashSet<String>) -> Result<Self, Misfit> {
        let mut columns = HashMap::new();
        for (index, field) in table.fields().iter().enumerate() {
            let default = ColumnDefault::of(field).map_err(|it| Misfit::Other(it.message))?;
            if let Some(default) = default {
                let name = fold_name(&field.name);
                let bytes = used_bytes(&default.values(1, Timestamp::UNIX_EPOCH));
                let is_in_writer_schema = sent.contains(&name);
                columns.insert(name, Column { index, default, bytes, is_in_writer_schema });
            }
        }
        Ok(Self(columns))
    }

    pub(super) fn covers(&self, column: &Field) -> bool {
        self.0.contains_key(&fold_name(&column.name))
    }

    /// The most that they add to one row.
    pub(super) fn row_bytes(&self) -> usize {
        self.0.values().map(|column| column.bytes).sum()
    }

    /// All rows of the batch get the same current time.
    pub(super) fn fill(
        &self,
        batch: RecordBatch,
        rule: &MissingValues,
    ) -> Result<RecordBatch, Fault> {
        if self.0.is_empty() {
            return Ok(batch);
        }
        let (now, (schema, mut arrays, rows)) = (Timestamp::now(), batch.into_parts());
        let mut bytes: usize = arrays.iter().map(|array| used_bytes(array)).sum();
        for (name, column) in &self.0 {
            if column.is_in_writer_schema && !rule.means_default(name) {
                continue;
            }
            let sent = &arrays[column.index];
            let missing = missing(sent);
            if missing.true_count() == 0 {
                continue;
            }
            bytes = bytes.saturating_add(missing.true_count().saturating_mul(column.bytes));
            if bytes > MAX_DECODED_BYTES {
                return Err(Fault::Decode(DecodeError::TooLarge));
            }
            let filled = match column.default.values(rows, now) {
                one if one.len() == 1 => zip(&missing, &Scalar::new(one), sent),
                each => zip(&missing, &each, sent),
            };
            arrays[column.index] = filled.expect("a default has the type of its column");
        }
        Ok(RecordBatch::try_new(schema, arrays).expect("the columns have kept their types"))
    }
}

/// On the wire, an empty array is an unset one.
fn missing(array: &dyn Array) -> BooleanArray {
    let is_missing = |row| match array.as_list_opt::<i32>() {
        Some(list) => list.value_length(row) == 0,
        None => array.is_null(row),
    };
    BooleanBuffer::collect_bool(array.len(), is_missing).into()
}

fn used_bytes(array: &dyn Array) -> usize {
    array.to_data().get_slice_memory_size().unwrap_or_else(|_| array.get_buffer_memory_size())
}
