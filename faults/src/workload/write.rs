//! A writer in each mode. Those with checkpoints are also dropped halfway, as a crash would.

use std::time::Duration;

use anyhow::Result;
use fastrand::Rng;
use rowonce::MemoryCheckpoints;
use rowonce::writer::Writer;
use rowonce::writer::mode::Appending;
use serde_json::json;
use tokio::time::sleep;

use super::{Row, Work};
use crate::history::{Ids, Promise};
use crate::rest;

#[derive(Clone, Copy)]
pub(super) enum Mode {
    AtLeastOnce,
    Ordered,
    ExactlyOnce,
    Atomic,
    Upsert,
}

pub(super) const MODES: [Mode; 5] =
    [Mode::AtLeastOnce, Mode::Ordered, Mode::ExactlyOnce, Mode::Atomic, Mode::Upsert];

const KEYS: u64 = 40;
const BATCH: u64 = 8;
/// The ids of rows that are written and never committed.
const ABANDONED: Ids = 1 << 40..(1 << 40) + BATCH;
const PAUSE: Duration = Duration::from_millis(100);

/// What outlasts a writer.
struct Source {
    table: &'static str,
    next: u64,
    random: Rng,
    checkpoints: MemoryCheckpoints,
}

impl Mode {
    pub(super) fn table(self) -> &'static str {
        ["w.at_least_once", "w.ordered", "w.exactly_once", "w.atomic", "w.upsert"][self as usize]
    }
}

impl Work<'_> {
    pub(super) async fn create_tables(&self) -> Result<()> {
        for mode in MODES {
            let promise = match mode {
                Mode::AtLeastOnce => Promise::AtLeastOnce,
                Mode::Ordered | Mode::ExactlyOnce => Promise::OnceInOrder,
                Mode::Atomic => Promise::Once,
                Mode::Upsert => Promise::Latest(KEYS),
            };
            self.create_table(mode.table(), promise).await?;
        }
        // Before the other writers can take the faults for themselves.
        self.lose_replies().await?;
        let (builder, mut source) =
            (self.client().await?.writer(Mode::Ordered.table()), self.source(Mode::Ordered));
        let ids = 0..source.next;
        self.offer(source.table, &ids, false);
        match self.without_offsets {
            true => source.store(&builder.at_least_once().await?, &ids).await,
            false => source.store(&builder.ordered().await?, &ids).await,
        }
    }

    pub(super) async fn write(&self, mode: Mode) {
        let (table, mut source) = (mode.table(), self.source(mode));
        let mut session = async || {
            let builder = self.client().await?.writer::<Row>(table);
            match mode {
                Mode::AtLeastOnce => self.append(builder.at_least_once().await?, &mut source).await,
                Mode::Ordered if self.without_offsets => {
                    self.append(builder.at_least_once().await?, &mut source).await
                }
                Mode::Ordered => self.append(builder.ordered().await?, &mut source).await,
                Mode::ExactlyOnce => self.write_exactly_once(&mut source).await,
                Mode::Atomic => self.write_atomically(&mut source).await,
                Mode::Upsert => self.upsert(&mut source).await,
            }
        };
        while !self.persist(table, &mut session).await {}
    }

    fn source(&self, mode: Mode) -> Source {
        let random = Rng::with_seed(self.seed.wrapping_add(mode as u64));
        Source { table: mode.table(), next: BATCH, random, checkpoints: MemoryCheckpoints::new() }
    }

    /// Has every node store its next append and then fail it, as a broken connection would.
    async fn lose_replies(&self) -> Result<()> {
        let ports: Vec<_> = self.site.nodes.lock().iter().map(|node| node.port).collect();
        for port in ports {
            let rule = json!({"call": "append", "fault": "lose_reply", "times": 1});
            rest::call(port, "/rowonce/faults", rule).await?;
        }
        Ok(())
    }

    /// Each of these says whether the work is done. A batch that fails here is not sent again.
    async fn append<M: Appending>(
        &self,
        writer: Writer<Row, M>,
        source: &mut Source,
    ) -> Result<bool> {
        loop {
            let (is_last, ids) = (self.is_calm(), source.take());
            self.offer(source.table, &ids, false);
            source.store(&writer, &ids).await?;
            self.acknowledge(source.table, &ids);
            if is_last {
                return Ok(true);
            }
            sleep(PAUSE).await;
        }
    }

    async fn write_exactly_once(&self, source: &mut Source) -> Result<bool> {
        let builder = self.client().await?.writer::<Row>(source.table);
        let mut writer = builder.exactly_once(source.checkpoints.clone()).await?;
        source.resume(writer.position())?;
        while source.random.u8(..20) > 0 {
            let (is_last, ids) = (self.is_calm(), source.take());
            source.store(&writer, &ids).await?;
            self.offer(source.table, &ids, false);
            writer.checkpoint(ids.end.to_string()).await?;
            self.acknowledge(source.table, &ids);
            if is_last {
                return Ok(true);
            }
            sleep(PAUSE).await;
        }
        source.store(&writer, &ABANDONED).await.map(|()| false)
    }

    /// Over two streams, which must appear together.
    async fn write_atomically(&self, source: &mut Source) -> Result<bool> {
        let (is_last, halves) = (self.is_calm(), [source.take(), source.take()]);
        let builder = self.client().await?.writer::<Row>(source.table);
        let mut writer = builder.atomic(MemoryCheckpoints::new()).await?;
        if source.random.u8(..5) == 0 {
            source.store(&writer, &ABANDONED).await?;
            return Ok(writer.checkpoint("half").await.map(|()| false)?);
        }
        source.store(&writer, &halves[0]).await?;
        writer.checkpoint("half").await?;
        source.store(&writer, &halves[1]).await?;
        let ids = halves[0].start..halves[1].end;
        self.offer(source.table, &ids, true);
        writer.finish("whole").await?;
        self.acknowledge(source.table, &ids);
        sleep(3 * PAUSE).await;
        Ok(is_last)
    }

    async fn upsert(&self, source: &mut Source) -> Result<bool> {
        let builder = self.client().await?.writer::<Row>(source.table);
        let mut writer = builder.resumable_upsert(source.checkpoints.clone()).await?;
        source.resume(writer.position())?;
        loop {
            let (is_last, ids) = (self.is_calm(), source.take());
            self.offer(source.table, &ids, false);
            for row in source.rows(&ids) {
                writer.upsert(&row).await?;
            }
            if source.random.u8(..20) == 0 {
                return Ok(false);
            }
            writer.checkpoint(ids.end.to_string()).await?;
            self.acknowledge(source.table, &ids);
            if is_last {
                return Ok(true);
            }
            sleep(PAUSE).await;
        }
    }
}

impl Source {
    fn take(&mut self) -> Ids {
        self.next += BATCH;
        self.next - BATCH..self.next
    }

    fn resume(&mut self, position: Option<&[u8]>) -> Result<()> {
        self.next = str::from_utf8(position.unwrap_or(b"0"))?.parse()?;
        Ok(())
    }

    /// Now and then a batch is large enough for a file of its own.
    fn rows(&mut self, ids: &Ids) -> Vec<Row> {
        let is_large = self.random.u8(..50) == 0;
        let text = |id| (is_large && id == ids.start).then(|| "x".repeat(270_000));
        ids.clone().map(|id| Row { key: id % KEYS, id, text: text(id) }).collect()
    }

    async fn store<M: Appending>(&mut self, writer: &Writer<Row, M>, ids: &Ids) -> Result<()> {
        for row in self.rows(ids) {
            writer.write(&row).await?;
        }
        Ok(writer.flush().await?)
    }
}
