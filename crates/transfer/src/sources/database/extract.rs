//! One table's rows, read and encoded for its destination.

use std::fmt::Display;

use rowonce_replicate::source::{Connection, Copy, Error, ErrorKind, Piece, Snapshot, TableId};
use rowonce_rows::{Batch, CellEncoder, Plan, Schema};
use rowonce_transport::Table;
use rowonce_wire::{Code, ProtoRows};
use tokio::sync::mpsc;
use tokio::task::JoinSet;

use super::job::{Asset, Job};
use super::mapping::Mapping;
use super::watermark::Sieve;
use crate::source::{Failure, Run};

/// A table at one moment, matched to its destination.
pub(super) struct Extract {
    snapshot: Box<dyn Snapshot>,
    pub(super) mapping: Mapping,
}

/// Rows that are being read. Dropping it ends the query.
pub(super) struct Reading {
    rows: mpsc::Receiver<ProtoRows>,
    tasks: JoinSet<Result<Option<Sieve>, Failure>>,
}

impl Extract {
    pub(super) async fn open(
        run: &Run,
        job: &Job,
        asset: &Asset,
        existing: Option<&Table>,
    ) -> Result<Self, Failure> {
        let id = &asset.table;
        let connection = Connection { database: asset.database.clone(), ..job.connection.clone() };
        let reader = (job.connect)(job.server, connection).map_err(|error| failed(id, &error))?;
        let snapshot = reader.read(id).await.map_err(|error| failed(id, &error))?;
        let table = snapshot.table();
        for warning in &table.warnings {
            run.warn(format_args!("{id}: {warning}"));
        }
        for column in table.columns.iter().filter(|column| column.kind.is_none()) {
            let (name, kind) = (&column.name, &column.source_type);
            run.warn(format_args!(
                "{id}: the column {name} ({kind}) cannot be read, and is left out"
            ));
        }
        let own = existing.map_or_else(Schema::default, |table| table.schema.clone());
        let mapping = Mapping::new(job, &table.columns, &own).map_err(|it| misfit(id, it))?;
        Ok(Self { snapshot, mapping })
    }

    /// The columns that tell the source's rows apart, if any do.
    pub(super) fn source_key(&self) -> &[String] {
        &self.snapshot.table().key
    }

    /// Reads the rows that pass the sieve, or all. The plan is for the mapping's schema.
    pub(super) fn start(self, run: &Run, plan: &Plan, mut sieve: Option<Sieve>) -> Reading {
        let Self { snapshot, mapping } = self;
        let columns = mapping.columns.iter().map(|column| column.name.clone()).collect();
        let copy = Copy { columns, filter: sieve.as_ref().and_then(Sieve::filter), resume: None };
        let ((read, mut pieces), (encoded, rows)) = (mpsc::channel(2), mpsc::channel(1));
        let (mut tasks, id) = (JoinSet::new(), snapshot.table().id.clone());
        tasks.spawn({
            let id = id.clone();
            async move { snapshot.copy(copy, read).await.map(|()| None).map_err(|it| failed(&id, &it)) }
        });
        let (run, mut encoder) = (run.clone(), CellEncoder::new(plan));
        tasks.spawn_blocking(move || {
            let (mut batch, mut adjusted, mut number) = (Batch::new(), 0, 0_u64);
            while let Some(piece) = pieces.blocking_recv() {
                let Piece::Rows(rows) = piece else { continue };
                run.heartbeat();
                adjusted += rows.adjusted;
                for row in rows.iter() {
                    number += 1;
                    if sieve.as_mut().is_none_or(|sieve| sieve.passes(row)) {
                        encoder.encode(&mut batch, |out| mapping.write(row, out)).map_err(
                            |it| misfit(&id, format_args!("does not fit in row {number}: {it}")),
                        )?;
                    }
                }
                if encoded.blocking_send(batch.take()).is_err() {
                    return Ok(None);
                }
            }
            if adjusted > 0 {
                run.warn(format_args!(
                    "{id}: {adjusted} values that BigQuery cannot hold were clamped or made NULL"
                ));
            }
            Ok(sieve)
        });
        Reading { rows, tasks }
    }
}

impl Reading {
    /// After the last, [`Self::finish`] says whether those were all.
    pub(super) async fn next(&mut self) -> Option<ProtoRows> {
        self.rows.recv().await
    }

    /// Gives the sieve back.
    pub(super) async fn finish(mut self) -> Result<Option<Sieve>, Failure> {
        let mut sieve = None;
        while let Some(outcome) = self.tasks.join_next().await {
            sieve = sieve.or(outcome.map_err(Failure::transient)??);
        }
        Ok(sieve)
    }
}

/// `problem` continues a sentence about the table.
pub(super) fn misfit(table: &TableId, problem: impl Display) -> Failure {
    Failure::permanent(Code::FailedPrecondition, format_args!("{table} {problem}"))
}

fn failed(table: &TableId, error: &Error) -> Failure {
    // The reader's advice is for the URL of `replicate`.
    let error_text = error.message.replace("use sslmode=prefer", "leave connector.tls.mode out");
    let problem = format!("cannot read {table}: {error_text}");
    match error.kind {
        ErrorKind::Unavailable => Failure::transient(problem),
        _ if error.reason == "TABLE_MISSING" => Failure::permanent(Code::NotFound, problem),
        _ => Failure::permanent(Code::FailedPrecondition, problem),
    }
}
