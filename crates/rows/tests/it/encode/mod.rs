//! Tests of the encoders. Whatever one accepts must pass the decoder, and is compared as printed.

mod arrow;
mod batch;
mod change;
mod csv;
mod ecosystem;
mod json;
mod learning;
mod message;
mod of_type;
mod round_trip;
mod serde;
mod types;

use rowonce_rows::arrow::{Decoder, Printer, RecordBatch};
use rowonce_rows::{
    Batch, CsvEncoder, CsvOptions, Field, JsonEncoder, Plan, RowError, Schema, SerdeEncoder, Type,
};

struct Table {
    plan: Plan,
}

type Printed = Result<String, RowError>;

impl Table {
    fn new(columns: &str) -> Self {
        Self::of(fields(columns))
    }

    fn of(fields: impl IntoIterator<Item = Field>) -> Self {
        Self { plan: Plan::new(&Schema::new(fields).unwrap()) }
    }

    /// `id`, a STRUCT `to`, and an array of STRUCTs `items`.
    fn orders() -> Self {
        Self::of([
            Field::new("id", Type::Int64).required(),
            record("to", "city:STRING:REQUIRED,zip:STRING"),
            record("items", "qty:INT64,tags:STRING:REPEATED").repeated(),
        ])
    }

    fn json(&self, row: impl AsRef<[u8]>) -> Printed {
        self.row(|batch| JsonEncoder::new(&self.plan).encode(row.as_ref(), batch))
    }

    fn csv(&self, record: impl AsRef<[u8]>) -> Printed {
        self.csv_with(CsvOptions::default(), record)
    }

    fn csv_with(&self, options: CsvOptions, record: impl AsRef<[u8]>) -> Printed {
        self.row(|batch| {
            let consumed = self.csv_encoder(options).encode_record(record.as_ref(), batch)?;
            assert_eq!(consumed, record.as_ref().len());
            Ok(())
        })
    }

    fn serde(&self, row: &impl ::serde::Serialize) -> Printed {
        self.row(|batch| SerdeEncoder::new(&self.plan).encode(row, batch))
    }

    fn csv_encoder(&self, options: CsvOptions) -> CsvEncoder {
        let columns = (0..self.plan.schema().fields().len()).map(Some);
        CsvEncoder::new(&self.plan, columns, options).unwrap()
    }

    fn row(&self, encode: impl FnOnce(&mut Batch) -> Result<(), RowError>) -> Printed {
        let mut batch = Batch::new();
        let outcome = encode(&mut batch);
        assert_eq!(batch.len(), usize::from(outcome.is_ok()));
        outcome.map(|()| self.lines(&mut batch).remove(0))
    }

    fn decode(&self, batch: &mut Batch) -> RecordBatch {
        let decoder = Decoder::new(self.plan.schema(), self.plan.descriptor()).unwrap();
        decoder.decode(&batch.take()).unwrap()
    }

    fn lines(&self, batch: &mut Batch) -> Vec<String> {
        self.print(&self.decode(batch))
    }

    fn print(&self, rows: &RecordBatch) -> Vec<String> {
        let mut out = Vec::new();
        Printer::new(self.plan.schema()).write_ndjson(rows, &mut out).unwrap();
        String::from_utf8(out).unwrap().lines().map(String::from).collect()
    }
}

fn fields(columns: &str) -> Vec<Field> {
    columns.parse::<Schema>().unwrap().fields().to_vec()
}

fn record(name: &str, columns: &str) -> Field {
    Field::new(name, Type::Struct(fields(columns)))
}

/// How a Rust value is printed once it is in a column of this type.
fn stored(kind: &str, value: impl ::serde::Serialize) -> Printed {
    #[derive(::serde::Serialize)]
    struct Row<T> {
        v: T,
    }
    Table::new(&format!("v:{kind}")).serde(&Row { v: value }).map(only_value)
}

fn only_value(row: String) -> String {
    row[r#"{"v":"#.len()..row.len() - 1].into()
}

fn csv_quoted(text: &str) -> String {
    format!("\"{}\"", text.replace('"', "\"\""))
}
