//! Keeps a copy of a table in memory by following its changes, through a restart.
//!
//! `cargo run --example consumer` uses a temporary store. For a server, make the client with
//! `Client::connect(url)`, and for Oracle NoSQL with `Client::nosql(endpoint)`.

use std::collections::BTreeMap;
use std::time::Duration;

use rowonce::consumer::{Bundle, Consumer, Start};
use rowonce::{Client, Result};
use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize)]
struct Stock {
    sku: String,
    left: u32,
}

#[derive(Serialize, Deserialize)]
struct Key {
    sku: String,
}

async fn join(client: &Client) -> Result<Consumer> {
    let builder = client.consumer("shelves").table("shop.stock", Start::Earliest).manual_commit();
    // With a fixed id, a restart takes its predecessor's place without waiting for its eviction.
    builder.member_id("shelf-1").build().await
}

/// Applying a change twice does no harm, which suits delivery at least once.
fn apply(bundle: &Bundle, copy: &mut BTreeMap<String, u32>) -> Result<()> {
    for record in bundle.records() {
        let record = record?;
        match record.row::<Stock>()? {
            Some(stock) => copy.insert(stock.sku, stock.left),
            None => copy.remove(&record.key::<Key>()?.sku),
        };
    }
    Ok(())
}

#[tokio::main]
async fn main() -> std::result::Result<(), Box<dyn std::error::Error>> {
    let folder = tempfile::tempdir()?;
    let client = Client::local(&folder).await?;
    let stock = client.writer("shop.stock").create_if_missing().primary_key(["sku"]);
    let stock = stock.upsert().await?;
    for (sku, left) in [("tea", 5), ("jam", 2), ("tea", 4)] {
        stock.upsert(&Stock { sku: sku.into(), left }).await?;
    }
    stock.delete(&Key { sku: "jam".into() }).await?;
    stock.finish().await?;

    // The first consumer ends before it commits, so its events come again.
    let (mut copy, wait) = (BTreeMap::new(), Duration::from_millis(200));
    apply(&join(&client).await?.poll(2, wait).await?, &mut copy)?;

    let mut consumer = join(&client).await?;
    loop {
        let bundle = consumer.poll(500, wait).await?;
        if bundle.is_empty() {
            break;
        }
        apply(&bundle, &mut copy)?;
        consumer.commit_bundle(&bundle).await?;
    }
    consumer.close().await?;

    assert_eq!(copy, BTreeMap::from([("tea".into(), 4)]));
    println!("In stock: {copy:?}");
    Ok(())
}
