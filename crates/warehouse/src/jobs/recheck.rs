//! Checks a job's rows again, for a table that asks more of them than their source did.

use arrow_array::RecordBatch;
use rowonce_rows::arrow::Decoder;
use rowonce_rows::schema::fold_name;
use rowonce_rows::{Batch, Field, Plan, Schema, Type, TypedEncoder};
use rowonce_transport::Result;

use crate::invalid;

pub(super) struct Recheck {
    plan: Plan,
    decoder: Decoder,
}

impl Recheck {
    /// None unless the table limits a length or a precision in another way than the rows do.
    pub(super) fn new(table: &Schema, rows: &Schema) -> Result<Option<Self>> {
        if !has_other_limits(table.fields(), rows.fields()) {
            return Ok(None);
        }
        let plan = Plan::new(table);
        Ok(Some(Self { decoder: Decoder::new(table, plan.descriptor()).map_err(invalid)?, plan }))
    }

    /// Sends the rows the way of any append. `first` is the number of rows before them.
    pub(super) fn apply(&self, rows: &RecordBatch, first: u64) -> Result<RecordBatch> {
        let (mut encoder, mut batch) = (TypedEncoder::new(&self.plan), Batch::new());
        for (index, number) in (0..rows.num_rows()).zip(first + 1..) {
            let encoded = encoder.encode_arrow(rows, index, &mut batch);
            encoded.map_err(|error| invalid(format!("row {number}: {error}")))?;
        }
        self.decoder.decode(&batch.take()).map_err(invalid)
    }
}

fn has_other_limits(table: &[Field], rows: &[Field]) -> bool {
    let is_limited = |it: &&Field| {
        it.max_length.is_some() || it.digits.is_some() || matches!(it.kind, Type::Struct(_))
    };
    table.iter().filter(is_limited).any(|column| {
        let given = rows.iter().find(|given| fold_name(&given.name) == fold_name(&column.name));
        given.is_some_and(|given| match (&column.kind, &given.kind) {
            (Type::Struct(ours), Type::Struct(theirs)) => has_other_limits(ours, theirs),
            _ => (column.max_length, column.digits) != (given.max_length, given.digits),
        })
    })
}
