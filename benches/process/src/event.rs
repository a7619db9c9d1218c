//! The events workload as a reader sees it, and a proof that two readers saw the same rows.

use std::borrow::Cow;

use anyhow::{Result, ensure};
use rowonce::Client;
use rowonce::arrow::Printer;
use rowonce_benches::{Format, Workload};
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

#[derive(Deserialize, Serialize)]
pub(crate) struct Event<'a> {
    pub(crate) id: u64,
    user_id: u64,
    ts: &'a str,
    kind: &'a str,
    country: &'a str,
    session: &'a str,
    latency: f64,
    score: f64,
    mobile: bool,
    ok: bool,
    amount: &'a str,
    #[serde(borrow)]
    note: Option<Text<'a>>,
}

/// serde borrows a `Cow` only where it is a field of its own.
#[derive(Deserialize, Serialize)]
struct Text<'a>(#[serde(borrow)] Cow<'a, str>);

/// Covers every value of some rows.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Digest {
    pub(crate) rows: usize,
    sum: u64,
    /// The sum of all sums so far, which depends on the order of the rows.
    order: u64,
}

impl Digest {
    /// Of the workload's first rows.
    pub(crate) fn of_events(rows: usize) -> Result<Self> {
        let (mut digest, mut lines) = (Self::default(), Workload::Events.rows(Format::Ndjson));
        lines.by_ref().take(rows).try_for_each(|line| digest.add_json(line.as_bytes()))?;
        Ok(digest)
    }

    pub(crate) async fn of_table(client: &Client, table: &str) -> Result<Self> {
        let mut scan = client.scan(table).await?;
        let (printer, mut digest) = (Printer::new(scan.schema()), Self::default());
        while let Some(batch) = scan.next_batch().await? {
            let mut lines = Vec::new();
            printer.write_ndjson(&batch, &mut lines)?;
            let mut lines = str::from_utf8(&lines)?.lines();
            lines.try_for_each(|line| digest.add_json(line.as_bytes()))?;
        }
        Ok(digest)
    }

    #[inline]
    pub(crate) fn add(&mut self, event: &Event) {
        let hash = |text: &str| xxh3_64(text.as_bytes());
        let words = [
            event.id,
            event.user_id,
            hash(without_last_zeros(event.ts.trim_end_matches('Z'))),
            hash(event.kind),
            hash(event.country),
            hash(event.session),
            event.latency.to_bits(),
            event.score.to_bits(),
            u64::from(event.mobile) << 1 | u64::from(event.ok),
            hash(without_last_zeros(event.amount)),
            event.note.as_ref().map_or(0, |note| hash(&note.0)),
        ];
        self.sum = self.sum.wrapping_add(xxh3_64(words.map(u64::to_le_bytes).as_flattened()));
        self.order = self.order.wrapping_add(self.sum);
        self.rows += 1;
    }

    #[inline]
    pub(crate) fn add_json(&mut self, object: &[u8]) -> Result<()> {
        self.add(&serde_json::from_slice(object)?);
        Ok(())
    }

    pub(crate) fn expect(self, sent: Self, side: &str) -> Result<()> {
        let is_same = (self.rows, self.sum) == (sent.rows, sent.sum);
        ensure!(is_same, "{side} delivered {self:?}, but the input was {sent:?}");
        Ok(())
    }

    pub(crate) fn expect_in_order(self, sent: Self, side: &str) -> Result<()> {
        self.expect(sent, side)?;
        ensure!(self.order == sent.order, "{side} delivered the rows in another order");
        Ok(())
    }
}

/// The sides pad a fraction differently.
fn without_last_zeros(number: &str) -> &str {
    match number.ends_with('0') && number.contains('.') {
        true => number.trim_end_matches('0').trim_end_matches('.'),
        false => number,
    }
}
