//! Tests of what needs private items, with the helpers of the other tests.

#![allow(dead_code, reason = "the helpers serve more tests than these")]

mod changes;
mod model;
mod overview;
mod reader;
#[path = "../../tests/it/sessions.rs"]
mod sessions;
mod staging;
#[path = "../../tests/it/support.rs"]
mod support;

use rowonce_rows::arrow::{Decoder, RecordBatch};
use rowonce_rows::{Batch, JsonEncoder, Plan, Schema};
use rowonce_store::Txn;
use rowonce_wire::TableName;
use serde_json::Value;

use crate::Warehouse;
use crate::staging::Placement;

fn batch(schema: &Schema, rows: &[Value]) -> RecordBatch {
    let plan = Plan::new(schema);
    let (mut encoder, mut batch) = (JsonEncoder::new(&plan), Batch::new());
    rows.iter().for_each(|row| encoder.encode(row.to_string().as_bytes(), &mut batch).unwrap());
    Decoder::new(schema, plan.descriptor()).unwrap().decode(&batch.take()).unwrap()
}

/// Writes as a job does, two rows to a batch.
async fn place(warehouse: &Warehouse, table: &TableName, placement: Placement, rows: &[Value]) {
    let mut staging = warehouse.stage(table, placement).await.unwrap();
    for rows in rows.chunks(2) {
        staging.write(batch(staging.schema(), rows)).await.unwrap();
    }
    assert!(staging.publish(Txn::new()).await.unwrap());
}
