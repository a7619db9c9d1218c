//! The columns that the log has besides a table's own. No table may use their names.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{TimestampMicrosecondType, UInt64Type};
use arrow_array::{ArrayRef, RecordBatch, StringArray, TimestampMicrosecondArray};
use arrow_schema::{DataType, Field, SchemaRef, TimeUnit};
use rowonce_rows::Schema;
use rowonce_rows::arrow::arrow_schema;
use rowonce_rows::change::{SEQUENCE_COLUMN, TYPE_COLUMN};

/// A column that says something about a row, and that no user can read.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Extra {
    ChangeType,
    Sequence,
    /// The start of the ingestion-time partition that a job named. NULL for that of `Committed`.
    Partition,
    Position,
    Committed,
    /// The JSON that a NoSQL put or delete gave as its metadata.
    Metadata,
    /// When the row's time to live ends. NULL for never.
    Expires,
}

impl Extra {
    pub(crate) const ALL: [Self; 7] = [
        Self::ChangeType,
        Self::Sequence,
        Self::Partition,
        Self::Position,
        Self::Committed,
        Self::Metadata,
        Self::Expires,
    ];

    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::ChangeType => TYPE_COLUMN,
            Self::Sequence => SEQUENCE_COLUMN,
            Self::Partition => "_PARTITIONTIME",
            Self::Position => "_FILE_POSITION",
            Self::Committed => "_ROW_TIMESTAMP",
            Self::Metadata => "_FILE_METADATA",
            Self::Expires => "_FILE_EXPIRES",
        }
    }

    pub(crate) fn field(self) -> Field {
        let time = || DataType::Timestamp(TimeUnit::Microsecond, Some("UTC".into()));
        match self {
            Self::ChangeType | Self::Sequence | Self::Metadata => {
                Field::new(self.name(), DataType::Utf8, true)
            }
            Self::Partition | Self::Expires => Field::new(self.name(), time(), true),
            Self::Position => Field::new(self.name(), DataType::UInt64, false),
            Self::Committed => Field::new(self.name(), time(), false),
        }
    }

    pub(crate) fn text(self, batch: &RecordBatch) -> &StringArray {
        self.of(batch).as_string()
    }

    pub(crate) fn times(self, batch: &RecordBatch) -> &TimestampMicrosecondArray {
        self.of(batch).as_primitive::<TimestampMicrosecondType>()
    }

    fn of(self, batch: &RecordBatch) -> &ArrayRef {
        batch.column_by_name(self.name()).expect("the reader was asked for this column")
    }
}

/// The log position of each row, ascending.
pub(crate) fn positions(batch: &RecordBatch) -> &[u64] {
    Extra::Position.of(batch).as_primitive::<UInt64Type>().values()
}

/// The form in which the log is read. No column is REQUIRED, since a delete has only its key.
pub(crate) fn log_schema(
    table: &Schema,
    wanted: impl Fn(&str) -> bool,
    extras: &[Extra],
) -> SchemaRef {
    let relaxed = arrow_schema(&table.relaxed(|_| true));
    let own = relaxed.fields().iter().filter(|field| wanted(field.name())).cloned();
    let fields: Vec<_> = own.chain(extras.iter().map(|extra| Arc::new(extra.field()))).collect();
    Arc::new(arrow_schema::Schema::new(fields))
}

/// The batch with more columns at its end.
pub(crate) fn extended(
    batch: &RecordBatch,
    extras: impl IntoIterator<Item = (Extra, ArrayRef)>,
) -> RecordBatch {
    let (mut fields, mut columns) = (batch.schema().fields().to_vec(), batch.columns().to_vec());
    for (extra, column) in extras {
        fields.push(extra.field().into());
        columns.push(column);
    }
    RecordBatch::try_new(Arc::new(arrow_schema::Schema::new(fields)), columns)
        .expect("each added column has a value for each row")
}

pub(crate) fn time_column(micros: Vec<i64>) -> ArrayRef {
    Arc::new(TimestampMicrosecondArray::from(micros).with_timezone("UTC"))
}

/// The bytes that these rows take in memory, without what a slice shares with other rows.
pub(crate) fn weight(batch: &RecordBatch) -> usize {
    batch.columns().iter().map(array_weight).sum()
}

fn array_weight(array: &ArrayRef) -> usize {
    match array.data_type() {
        DataType::Struct(_) => array.as_struct().columns().iter().map(array_weight).sum(),
        DataType::List(_) => {
            let (list, rows) = (array.as_list::<i32>(), array.len());
            let (first, end) = (list.offsets()[0] as usize, list.offsets()[rows] as usize);
            4 * rows + array_weight(&list.values().slice(first, end - first))
        }
        _ => array.to_data().get_slice_memory_size().unwrap_or_default(),
    }
}
