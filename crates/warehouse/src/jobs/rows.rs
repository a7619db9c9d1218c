//! The rows of a query, batch by batch.

use std::sync::Arc;

use arrow_array::{ArrayRef, Int64Array, RecordBatch, RecordBatchOptions};
use arrow_schema::SchemaRef;
use rowonce_rows::arrow::arrow_schema;
use rowonce_transport::Result;
use rowonce_wire::{Code, Status};

use super::sort::{Sorted, Sorter};
use crate::Warehouse;
use crate::scan::Scan;
use crate::snapshot::Snapshot;
use crate::sql::QueryPlan;
use crate::stored::damaged;

pub(super) struct Rows {
    plan: Arc<QueryPlan>,
    schema: SchemaRef,
    source: Source,
    to_skip: u64,
    left: u64,
}

enum Source {
    Scan(Box<Scan>),
    Sorted(Sorted),
    Count(u64),
    Spent,
}

impl Rows {
    /// A count or a sort reads its whole input here.
    pub(super) async fn start(
        warehouse: &Warehouse,
        snapshot: Snapshot,
        plan: Arc<QueryPlan>,
    ) -> Result<Self> {
        let (to_skip, left) = (plan.offset, plan.limit.unwrap_or(u64::MAX));
        let scan =
            warehouse.scan(snapshot.clone(), plan.selection.clone(), snapshot.positions(), 0);
        let source = match (plan.is_count(), plan.sort_options()) {
            _ if left == 0 => Source::Spent,
            (true, _) if plan.selection.predicate.is_none() => {
                Source::Count(warehouse.count(&snapshot).await?)
            }
            (true, _) => Source::Count(count(scan.await?).await?),
            (false, order) if order.is_empty() => Source::Scan(scan.await?.into()),
            (false, order) => {
                let memory = warehouse.options.merge_memory_bytes / 2;
                let sorter = Sorter::new(order, to_skip.saturating_add(left), memory);
                Source::Sorted(sort(scan.await?, &plan, sorter).await?)
            }
        };
        Ok(Self { schema: arrow_schema(&plan.schema), plan, source, to_skip, left })
    }

    pub(super) async fn next(&mut self) -> Result<Option<RecordBatch>> {
        while self.left > 0
            && let Some((columns, rows)) = self.next_columns().await?
        {
            let options = RecordBatchOptions::new().with_row_count(Some(rows));
            let batch = RecordBatch::try_new_with_options(self.schema.clone(), columns, &options);
            let skipped = self.to_skip.min(rows as u64);
            let taken = self.left.min(rows as u64 - skipped);
            (self.to_skip, self.left) = (self.to_skip - skipped, self.left - taken);
            if taken > 0 {
                return Ok(Some(batch.map_err(damaged)?.slice(skipped as usize, taken as usize)));
            }
        }
        Ok(None)
    }

    async fn next_columns(&mut self) -> Result<Option<(Vec<ArrayRef>, usize)>> {
        match std::mem::replace(&mut self.source, Source::Spent) {
            Source::Spent => Ok(None),
            Source::Count(rows) => {
                Ok(Some((vec![Arc::new(Int64Array::from(vec![rows.cast_signed()]))], 1)))
            }
            Source::Scan(mut scan) => {
                let batch = scan.next().await?;
                self.source = Source::Scan(scan);
                batch.map(|batch| Ok((self.plan.outputs(&batch)?, batch.num_rows()))).transpose()
            }
            Source::Sorted(mut sorted) => {
                let (columns, sorted) = sorting(move || Ok((sorted.next()?, sorted))).await?;
                self.source = Source::Sorted(sorted);
                Ok(columns.map(|columns| (columns.clone(), columns[0].len())))
            }
        }
    }
}

async fn count(mut scan: Scan) -> Result<u64> {
    let mut rows = 0;
    while let Some(batch) = scan.next().await? {
        rows += batch.num_rows() as u64;
    }
    Ok(rows)
}

async fn sort(mut scan: Scan, plan: &QueryPlan, mut sorter: Sorter) -> Result<Sorted> {
    while let Some(batch) = scan.next().await? {
        let (keys, values) = (plan.sort_keys(&batch)?, plan.outputs(&batch)?);
        sorter = sorting(move || sorter.push(keys, values).map(|()| sorter)).await?;
    }
    sorting(move || sorter.finish()).await
}

/// Not on the decoding threads, where a sort of a second would hold up every append.
async fn sorting<T: Send + 'static>(
    work: impl FnOnce() -> std::io::Result<T> + Send + 'static,
) -> Result<T> {
    let outcome = tokio::task::spawn_blocking(work).await;
    outcome.map_err(|error| Status::new(Code::Internal, error))?.map_err(|error| {
        let problem = format!("cannot sort the rows: {error}; check the free space in TMPDIR");
        Status::new(Code::FailedPrecondition, problem)
    })
}
