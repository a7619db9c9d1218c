//! A service whose request handlers write structs, and answer once their row is stored.
//!
//! `cargo run --example service` uses a temporary store. For BigQuery, make the client with
//! `Client::bigquery()`.

use std::time::SystemTime;

use rowonce::writer::AtLeastOnceWriter;
use rowonce::{Client, Result};
use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize)]
struct PageView {
    at: SystemTime,
    path: String,
    user: Option<u64>,
}

async fn handle(request: u64, views: AtLeastOnceWriter<PageView>) -> Result<()> {
    let path = format!("/products/{}", request % 20);
    let view = PageView { at: SystemTime::now(), path, user: request.checked_sub(100) };
    // The first await only queues the row. Rows of many handlers travel in one request.
    views.write_acked(&view).await?.await
}

#[tokio::main]
async fn main() -> std::result::Result<(), Box<dyn std::error::Error>> {
    let folder = tempfile::tempdir()?;
    let client = Client::local(&folder).await?;
    let views = (client.writer::<PageView>("site.views").create_if_missing())
        .on_bad_row(|bad| eprintln!("set aside: {bad}"))
        .at_least_once()
        .await?;

    let handlers = (0..1000).map(|request| tokio::spawn(handle(request, views.clone())));
    for handler in handlers.collect::<Vec<_>>() {
        handler.await??;
    }

    let stats = views.finish().await?;
    assert_eq!(client.table("site.views").await?.rows, Some(1000));
    println!("Stored {} views in {} requests.", stats.acknowledged, stats.requests);
    Ok(())
}
