//! A group of two members, which commit by hand.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use anyhow::Result;
use rowonce::consumer::Start;
use tokio::time::sleep;

use super::write::Mode;
use super::{Row, Work, scan};
use crate::history::Event;

impl Work<'_> {
    pub(super) async fn consume(&self, is_written: &AtomicBool) {
        let (table, seen) = (Mode::ExactlyOnce.table(), Seen::default());
        let member =
            async |id| self.persist(id, async || self.follow(table, id, &seen).await).await;
        let caught_up = async {
            while !is_written.load(Ordering::SeqCst) {
                sleep(Duration::from_millis(100)).await;
            }
            let count = async || Ok(scan::<Row>(&self.client().await?, table).await?.len());
            let rows = self.persist(table, count).await;
            // A gap shows as a wait in vain, after which the checker names it.
            for _ in 0..600 {
                if seen.lock().len() < rows {
                    sleep(Duration::from_millis(100)).await;
                }
            }
        };
        tokio::select! {
            _ = async { tokio::join!(member("first"), member("second")) } => {}
            () = caught_up => self.record(Event::CaughtUp { table: table.into() }),
        }
    }

    async fn follow(&self, table: &str, id: &str, seen: &Seen) -> Result<()> {
        let builder = self.client().await?.consumer("faults").table(table, Start::Earliest);
        let builder = builder.manual_commit().member_id(id).timeout(Duration::from_secs(5));
        let mut consumer = builder.max_poll_interval(Duration::from_secs(8)).build().await?;
        loop {
            let (bundle, mut rows) =
                (consumer.poll(100, Duration::from_millis(500)).await?, Vec::new());
            for record in bundle.records() {
                let record = record?;
                rows.extend(record.row::<Row>()?.map(|row| (record.partition(), row.id)));
            }
            if !rows.is_empty() {
                seen.lock().extend(rows.iter().map(|row| row.1));
                self.record(Event::Consumed { table: table.into(), rows });
                consumer.commit_bundle(&bundle).await?;
                sleep(Duration::from_millis(50)).await;
            }
        }
    }
}

type Seen = parking_lot::Mutex<std::collections::HashSet<u64>>;
