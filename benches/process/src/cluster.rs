//! Acknowledged appends to one node and to three, on PostgreSQL and MinIO on the same machine.

use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::Result;
use futures_util::future::try_join_all;
use rowonce_benches::quartiles;
use rowonce_testbed::{Minio, Postgres};

use crate::server::{Server, events_plan};

const ROUNDS: usize = 5;
const ROUND: Duration = Duration::from_secs(2);
/// Each has a connection and a table of its own, and one append under way.
const WRITERS: usize = 24;

/// It has no target, since the nodes share their cores with both servers.
pub(crate) async fn throughput(binary: &Path) -> Result<bool> {
    println!("A cluster: {WRITERS} writers, each waiting for its acknowledgement");
    let (postgres, minio) = (Postgres::builder().setting("fsync", "on").start(), Minio::start());
    for count in [1, 3] {
        for (what, bytes) in [("one row", 1), ("1 MiB", 1 << 20)] {
            let mut variables = minio.variables();
            variables.extend([
                ("ROWONCE_STORE", postgres.url(&postgres.create_database())),
                ("ROWONCE_BUCKET", format!("s3://{}", minio.create_bucket())),
                ("ROWONCE_SECRET_KEY", "the key of a benchmark, which hides nothing".into()),
            ]);
            let nodes: Result<Vec<_>> =
                (0..count).map(|_| Server::node(binary, &variables)).collect();
            let ([low, commits, high], length) = measure(&nodes?, bytes).await?;
            let megabytes = commits * length as f64 / 1e6;
            println!(
                "  {count} node(s), {what}: {commits:.0} commits/s (quartiles {low:.0}-{high:.0}), \
                 {megabytes:.1} MB/s"
            );
        }
    }
    Ok(true)
}

/// The quartiles of the commits in a second, and the size of each.
async fn measure(nodes: &[Server], bytes: usize) -> Result<([f64; 3], usize)> {
    let mut writers = Vec::new();
    for (index, node) in nodes.iter().cycle().take(WRITERS).enumerate() {
        writers.push((node, node.create_table(&format!("t{index}"), events_plan()).await?));
    }
    let (rows, mut rates, mut totals) = (writers[0].1.events(bytes)?, Vec::new(), [0; WRITERS]);
    for _ in 0..ROUNDS {
        let start = Instant::now();
        let all = writers.iter().map(|(node, table)| {
            node.store_singly(table.request(rows.clone()), move |_| start.elapsed() < ROUND)
        });
        let counts: Vec<_> = try_join_all(all).await?.iter().map(Vec::len).collect();
        rates.push(counts.iter().sum::<usize>() as f64 / start.elapsed().as_secs_f64());
        totals.iter_mut().zip(counts).for_each(|(total, count)| *total += count);
    }
    for ((node, table), total) in writers.iter().zip(totals) {
        node.expect_rows(table, total * rows.len()).await?;
    }
    Ok((quartiles(rates), rows.frames().len()))
}
