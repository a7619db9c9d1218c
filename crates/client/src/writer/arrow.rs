//! Whole Arrow batches.

use rowonce_rows::arrow::RecordBatch;
use rowonce_rows::{Batch, Plan, RowError};

use super::inbox::too_large;
use super::mode::Appending;
use super::request::Layout;
use super::row::{Arrow, Encoders, Row};
use super::{BadRow, Writer};
use crate::Result;

enum Fault {
    Refused(RowError),
    TooLarge(usize),
}

impl<T: ?Sized, M: Appending> Writer<T, M> {
    /// Accepts the rows of a batch together. Its columns match the table's by name.
    ///
    /// A bad row fails the call and none is accepted, unless
    /// [`on_bad_row`](super::WriterBuilder::on_bad_row) takes it.
    pub async fn write_batch(&self, rows: &RecordBatch) -> Result<()> {
        self.shared().within_timeout(self.accept_batch(rows)).await
    }

    async fn accept_batch(&self, rows: &RecordBatch) -> Result<()> {
        let shared = self.shared();
        let (plan, mut batch, faults) = loop {
            let layout = shared.inbox.lock().layout();
            let (batch, faults) = self.encode_batch(rows, &layout);
            let unknown = faults.iter().find_map(|(_, fault)| match fault {
                Fault::Refused(error) if error.is_unknown_column() => Some(error),
                _ => None,
            });
            match unknown {
                Some(error) if shared.has_newer_schema(error, layout.id).await? => {}
                _ => break (layout.plan.clone(), batch, faults),
            }
        };
        let bad_row = |first: u64, (index, fault): &(u64, Fault)| {
            let (column, reason) = match fault {
                Fault::Refused(error) => (error.column().map(Into::into), error.to_string()),
                Fault::TooLarge(bytes) => (None, too_large(*bytes)),
            };
            let json = to_json(&Arrow(rows, *index as usize), &plan);
            BadRow { table: self.table().clone(), number: first + index, column, reason, json }
        };
        if let (Some(fault), None) = (faults.first(), &shared.options.on_bad_row) {
            return Err(bad_row(self.stats().rows, fault).into());
        }
        let (good, skipped) =
            (batch.take(), faults.iter().map(|fault| fault.0).collect::<Vec<_>>());
        let first = shared.with_room(|inbox| inbox.offer_encoded(&plan, &good, &skipped)).await??;
        faults.iter().try_for_each(|fault| shared.report_bad_row(bad_row(first, fault), None))
    }

    /// Takes no lock while it encodes, so that tasks with large batches work in parallel.
    fn encode_batch(&self, rows: &RecordBatch, layout: &Layout) -> (Batch, Vec<(u64, Fault)>) {
        let options = &self.shared().options;
        let mut encoders = Encoders::new(&layout.plan, options.ignore_unknown);
        let (mut batch, mut faults) = (Batch::new(), Vec::new());
        for index in 0..rows.num_rows() {
            let (before, bytes_before) = (batch.mark(), batch.byte_len());
            let fault = match encode(&Arrow(rows, index), &mut encoders, &mut batch) {
                Err(error) => Fault::Refused(error),
                Ok(()) if batch.byte_len() - bytes_before <= layout.max_bytes => continue,
                Ok(()) => Fault::TooLarge(batch.byte_len() - bytes_before),
            };
            batch.truncate(before);
            faults.push((index as u64, fault));
            if options.on_bad_row.is_none() {
                break;
            }
        }
        (batch, faults)
    }
}

fn encode(row: &impl Row, encoders: &mut Encoders, batch: &mut Batch) -> Result<(), RowError> {
    row.encode(encoders, batch)
}

fn to_json(row: &impl Row, plan: &Plan) -> Option<String> {
    row.to_json(plan.schema())
}
