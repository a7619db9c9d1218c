//! The library as programs use it, against a real warehouse with scripted faults.

mod append_rows_stream;
mod bad_rows;
mod checkpoints;
mod consumer;
mod consumer_cursors;
mod consumer_records;
mod consumer_stream;
mod faults;
mod forms;
mod modes;
mod multiplex;
mod pipe;
mod schema;
mod spread;
mod upserts;

use std::ops::Range;
use std::sync::{Arc, Mutex};

use rowonce::testing::{Call, Fault, TestWarehouse};
use rowonce::writer::{BadRow, WriterBuilder};
use rowonce::{Client, Code, Status};
use serde_json::{Value, json};

const TABLE: &str = "d.t";

/// A warehouse with one table.
struct Setup {
    warehouse: TestWarehouse,
    client: Client,
}

impl Setup {
    async fn new(columns: &str) -> Self {
        let warehouse = TestWarehouse::new().await.unwrap();
        let client = warehouse.client();
        client.create_table(TABLE, &columns.parse().unwrap()).await.unwrap();
        Self { warehouse, client }
    }

    async fn with_ids() -> Self {
        Self::new("id:INT64").await
    }

    fn writer(&self) -> WriterBuilder<Value> {
        self.client.writer(TABLE)
    }

    fn fail(&self, call: Call, fault: Fault) {
        self.warehouse.faults().add(fault.on(call));
    }

    async fn rows(&self) -> Vec<Value> {
        self.warehouse.rows(TABLE).await.unwrap()
    }
}

fn id(id: u64) -> Value {
    json!({ "id": id })
}

fn ids(range: Range<u64>) -> Vec<Value> {
    range.map(id).collect()
}

fn failure(code: Code) -> Fault {
    Fault::Fail(Status::new(code, "scripted"))
}

fn dead_letters() -> (Arc<Mutex<Vec<BadRow>>>, impl Fn(BadRow) + Send + Sync) {
    let letters = Arc::new(Mutex::new(Vec::new()));
    (letters.clone(), move |row| letters.lock().unwrap().push(row))
}

/// Yields until something that another task does has happened.
async fn until(mut condition: impl AsyncFnMut() -> bool) {
    let wait = async {
        while !condition().await {
            tokio::task::yield_now().await;
        }
    };
    tokio::time::timeout(std::time::Duration::from_secs(60), wait).await.expect("it happens");
}
