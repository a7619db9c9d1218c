//! Many tables over few connections.

use std::time::Duration;

use rowonce::writer::AtLeastOnceWriter;

use crate::*;

/// Each table has another column, so that a row which met the wrong schema would show.
async fn open(
    client: &Client,
    tables: usize,
    set: fn(WriterBuilder<Value>) -> WriterBuilder<Value>,
) -> Vec<AtLeastOnceWriter<Value>> {
    let mut writers = Vec::new();
    for n in 0..tables {
        let schema = format!("c{n}:INT64").parse().unwrap();
        let writer = client.writer(&format!("d.t{n}")).create_with(&schema).multiplexed();
        writers.push(set(writer).batch_bytes(1).at_least_once().await.unwrap());
    }
    writers
}

fn row(table: usize, value: usize) -> Value {
    json!({ format!("c{table}"): value })
}

async fn write_in_turn(writers: &[AtLeastOnceWriter<Value>], rounds: usize) {
    for value in 0..rounds {
        for (table, writer) in writers.iter().enumerate() {
            writer.write(&row(table, value)).await.unwrap();
        }
    }
}

#[tokio::test]
async fn quiet_tables_share_one_connection_and_keep_their_order() {
    let warehouse = TestWarehouse::new().await.unwrap();
    let writers = open(&warehouse.client(), 10, |writer| writer).await;
    write_in_turn(&writers, 5).await;
    for (table, writer) in writers.into_iter().enumerate() {
        writer.finish().await.unwrap();
        let expected: Vec<_> = (0..5).map(|value| row(table, value)).collect();
        assert_eq!(warehouse.rows(&format!("d.t{table}")).await.unwrap(), expected);
    }
    assert_eq!(warehouse.faults().connections(), 1);
}

#[tokio::test]
async fn the_pool_grows_under_load_up_to_its_limit() {
    let warehouse = TestWarehouse::new().await.unwrap();
    let writers = open(&warehouse.client(), 30, |writer| writer.max_requests_in_flight(5)).await;
    warehouse
        .faults()
        .add(Fault::Delay(Duration::from_secs(3600)).on(Call::Append).times(u64::MAX));
    write_in_turn(&writers, 1).await;
    until(async || writers.iter().all(|writer| writer.stats().requests == 1)).await;
    assert_eq!(warehouse.faults().connections(), 20);
}

#[tokio::test]
async fn a_table_that_breaks_the_connection_fails_only_its_own_writer() {
    let warehouse = TestWarehouse::new().await.unwrap();
    let writers = open(&warehouse.client(), 3, |writer| writer).await;
    warehouse.client().delete_table("d.t0").await.unwrap();
    write_in_turn(&writers, 1).await;
    for (table, writer) in writers.into_iter().enumerate() {
        match writer.finish().await {
            Err(error) => assert_eq!((table, error.code()), (0, Some(Code::NotFound))),
            Ok(_) => {
                assert_eq!(warehouse.rows(&format!("d.t{table}")).await.unwrap(), [row(table, 0)])
            }
        }
    }
}
