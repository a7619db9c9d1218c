//! What the targets share: a table with every type, and what must hold for any accepted row.

mod warehouse;

use std::sync::LazyLock;

use rowonce_rows::arrow::{Decoder, Printer, RecordBatch};
use rowonce_rows::{Batch, Field, JsonEncoder, Plan, RangeOf, Schema, Type};
use rowonce_wire::ProtoRows;
pub use warehouse::{Fixture, WAREHOUSE};

/// Each column has a one-letter name, which a fuzzer finds at once.
pub static TABLE: LazyLock<Table> = LazyLock::new(|| {
    let scalars = [
        Type::Bool,
        Type::Int64,
        Type::Float64,
        Type::Numeric,
        Type::BigNumeric,
        Type::String,
        Type::Bytes,
        Type::Date,
        Type::Time,
        Type::DateTime,
        Type::Timestamp,
        Type::Json,
        Type::Geography,
        Type::Interval,
        Type::Range(RangeOf::Timestamp),
    ];
    let mut fields: Vec<_> =
        ('a'..).zip(scalars).map(|(name, kind)| Field::new(name, kind)).collect();
    let arrays = fields.iter().cloned().map(Field::repeated).collect();
    let required = vec![Field::new("a", Type::Int64).required()];
    fields.push(Field::new("p", Type::Struct(arrays)));
    fields.push(Field::new("q", Type::Struct(required)).repeated());
    Table::new(&Plan::new(&Schema::new(fields).expect("the schema is valid")))
});

/// A schema, ready to be encoded and decoded.
pub struct Table {
    /// How rows are encoded.
    pub plan: Plan,
    /// Takes the plan's rows.
    pub decoder: Decoder,
}

impl Table {
    /// Panics if the decoder refuses the plan's descriptor.
    pub fn new(plan: &Plan) -> Self {
        let decoder = Decoder::new(plan.schema(), plan.descriptor());
        Self { plan: plan.clone(), decoder: decoder.expect("a plan suits its own schema") }
    }

    /// What an encoder accepts, the decoder accepts too. Returns the rows as NDJSON.
    pub fn check_encoded(&self, rows: &ProtoRows) -> Vec<u8> {
        let batch = self.decoder.decode(rows).expect("encoded rows decode");
        assert_eq!(batch.num_rows(), rows.len());
        self.check_decoded(&batch)
    }

    /// Stored rows print as NDJSON that loads again unchanged.
    pub fn check_decoded(&self, batch: &RecordBatch) -> Vec<u8> {
        let printed = self.print(batch);
        let (mut encoder, mut again) = (JsonEncoder::new(&self.plan), Batch::new());
        for line in printed.split_inclusive(|&byte| byte == b'\n') {
            if let Err(error) = encoder.encode(line, &mut again) {
                panic!("{} does not load: {error}", String::from_utf8_lossy(line));
            }
        }
        let reloaded = self.decoder.decode(&again.take()).expect("encoded rows decode");
        let reprinted = self.print(&reloaded);
        assert_eq!(String::from_utf8_lossy(&reprinted), String::from_utf8_lossy(&printed));
        printed
    }

    fn print(&self, batch: &RecordBatch) -> Vec<u8> {
        let mut text = Vec::new();
        Printer::new(self.plan.schema()).write_ndjson(batch, &mut text).expect("stored rows print");
        text
    }
}
