//! Row 2 of the benchmarks, with the arguments of `ratios`. It makes no client and no connection.

use std::process::ExitCode;

use anyhow::{Result, bail};
use bigquery::{
    BigQueryFieldMode, BigQueryFieldSchema, BigQueryFieldType, BigQueryTableSchema,
    BigQueryWriteCodecBench,
};
use rowonce_benches::{StructEncoder, Target};
use rowonce_rows::{Field, Mode, Schema, Type};
use serde::Serialize;

fn main() -> Result<ExitCode> {
    rowonce_benches::ratios(&[Target::against::<Peer>()])
}

struct Peer {
    encoder: BigQueryWriteCodecBench,
    last_length: usize,
}

impl StructEncoder for Peer {
    const NAME: &'static str = "bigquery 0.9";

    fn new(schema: &Schema) -> Result<Self> {
        let schema = BigQueryTableSchema { fields: convert(schema.fields())? };
        Ok(Self { encoder: BigQueryWriteCodecBench::new(&schema), last_length: 0 })
    }

    /// As the crate's own writer does it, less the locks: a `Vec` as long as the last row.
    fn encode(&mut self, row: &impl Serialize) -> Result<Vec<u8>> {
        let mut message = Vec::with_capacity(self.last_length);
        self.encoder.encode(row, &mut message)?;
        self.last_length = message.len();
        Ok(message)
    }
}

fn convert(fields: &[Field]) -> Result<Vec<BigQueryFieldSchema>> {
    let convert_one = |field: &Field| {
        let field_type = match &field.kind {
            Type::Bool => BigQueryFieldType::Bool,
            Type::Int64 => BigQueryFieldType::Int64,
            Type::Float64 => BigQueryFieldType::Float64,
            Type::Numeric => BigQueryFieldType::Numeric(None),
            Type::String => BigQueryFieldType::String { max_length: None },
            Type::Timestamp => BigQueryFieldType::Timestamp,
            Type::Struct(fields) => BigQueryFieldType::Struct(convert(fields)?),
            other => bail!("no workload had a column of {other}; add it here"),
        };
        let mode = match field.mode {
            Mode::Nullable => BigQueryFieldMode::Nullable,
            Mode::Required => BigQueryFieldMode::Required,
            Mode::Repeated => BigQueryFieldMode::Repeated,
        };
        let (name, description, default_value_expression) = (field.name.clone(), None, None);
        Ok(BigQueryFieldSchema { name, field_type, mode, description, default_value_expression })
    };
    fields.iter().map(convert_one).collect()
}
