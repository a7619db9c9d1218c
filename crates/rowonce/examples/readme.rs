//! Writes orders exactly once, and reads their changes as a member of a group.

use std::time::Duration;

use rowonce::consumer::Start;
use rowonce::{Client, FileCheckpoints};

#[derive(Debug, serde::Serialize, serde::Deserialize)]
struct Order {
    id: i64,
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let client = Client::local("tables").await?; // or ::bigquery(), ::connect(url)

    // Kill this at any moment and run it again: the table ends with each order once.
    let orders = client.writer::<Order>("shop.orders").create_if_missing();
    let mut orders = orders.exactly_once(FileCheckpoints::new("state")).await?;
    let next_unread = orders.position().map_or(Ok("0"), str::from_utf8)?.parse()?;
    for id in next_unread..10_000 {
        orders.write(&Order { id }).await?; // batches, and waits when the pipe is full
        if id % 1000 == 999 {
            orders.checkpoint((id + 1).to_string()).await?;
        }
    }
    orders.finish("10000").await?;

    // A group's members share the changes. Each arrives at least once, and in order for its key.
    let billing = client.consumer("billing").table("shop.orders", Start::Earliest);
    let mut billing = billing.manual_commit().build().await?;
    let bundle = billing.poll(3, Duration::from_secs(10)).await?;
    for record in bundle.records() {
        println!("{:?}", record?.row::<Order>()?); // None for a delete
    }
    billing.commit_bundle(&bundle).await?;
    billing.close().await?;
    Ok(())
}
