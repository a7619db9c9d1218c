//! The contestants. Each turns the same parts of a workload into requests, or rows into values.

pub(crate) mod ours;
pub(crate) mod peers;
pub(crate) mod writer;

use anyhow::{Context, Result};
use arrow_array::RecordBatch;
use prost::Message;
use rowonce_rows::arrow::{Decoder, ipc};
use rowonce_rows::{Plan, Schema};
use rowonce_wire::descriptor::DescriptorProto;
use rowonce_wire::storage::AppendRowsRequest;
use rowonce_wire::storage::append_rows_request::Rows;
use serde::de::DeserializeOwned;

use crate::{Format, Workload};

/// One way of doing a benchmark's work.
pub trait Side {
    /// Whose way it is.
    fn name(&self) -> &'static str;

    /// Does the work for one part of the input. This is what is timed.
    fn run(&mut self, part: usize) -> Result<()>;

    /// Does the same work, and reads the outcome back as rows.
    fn rows(&mut self, part: usize) -> Result<RecordBatch>;
}

/// A workload cut into parts, each of which becomes one request of about a megabyte.
pub(crate) struct Input {
    pub(crate) workload: Workload,
    pub(crate) plan: Plan,
    pub(crate) parts: usize,
    pub(crate) rows_per_part: usize,
}

const STREAM: &str = "projects/bench/datasets/bench/tables/rows/streams/_default";

impl Input {
    pub(crate) fn new(workload: Workload, parts: usize) -> Self {
        let rows_per_part = match workload {
            Workload::Events | Workload::Messy => 10_000,
            Workload::Orders => 4_000,
            Workload::Wide => 1_250,
        };
        Self { workload, plan: Plan::new(&workload.schema()), parts, rows_per_part }
    }

    fn schema(&self) -> &Schema {
        self.plan.schema()
    }

    fn decoder(&self) -> Result<Decoder> {
        Ok(Decoder::new(self.schema(), self.plan.descriptor())?)
    }

    fn text(&self, format: Format) -> Vec<String> {
        let mut rows = self.workload.rows(format);
        (0..self.parts).map(|_| rows.by_ref().take(self.rows_per_part).collect()).collect()
    }

    fn structs<T: DeserializeOwned>(&self) -> Result<Vec<Vec<T>>> {
        let part = |text: &String| text.lines().map(|row| Ok(serde_json::from_str(row)?)).collect();
        self.text(Format::Ndjson).iter().map(part).collect()
    }
}

/// A side whose outcome is the bytes of an `AppendRowsRequest`.
struct Encoding<Part, Encode> {
    name: &'static str,
    parts: Vec<Part>,
    encode: Encode,
    /// Reused, as a connection's send buffer is.
    request: Vec<u8>,
    decoder: Decoder,
}

fn encoding<Part: 'static>(
    name: &'static str,
    input: &Input,
    descriptor: &DescriptorProto,
    parts: Vec<Part>,
    encode: impl FnMut(&Part, &mut Vec<u8>) -> Result<()> + 'static,
) -> Result<Box<dyn Side>> {
    let decoder = Decoder::new(input.schema(), descriptor)?;
    Ok(Box::new(Encoding { name, parts, encode, request: Vec::new(), decoder }))
}

impl<Part, Encode: FnMut(&Part, &mut Vec<u8>) -> Result<()>> Side for Encoding<Part, Encode> {
    fn name(&self) -> &'static str {
        self.name
    }

    fn run(&mut self, part: usize) -> Result<()> {
        self.request.clear();
        (self.encode)(&self.parts[part], &mut self.request)?;
        std::hint::black_box(&self.request);
        Ok(())
    }

    fn rows(&mut self, part: usize) -> Result<RecordBatch> {
        self.run(part)?;
        Ok(match AppendRowsRequest::decode(&self.request[..])?.rows.context("no rows")? {
            Rows::ProtoRows(data) => self.decoder.decode(&data.rows.context("no rows")?)?,
            Rows::ArrowRows(data) => {
                let message = data.rows.context("no rows")?.serialized_record_batch;
                ipc::read_batch(self.decoder.schema(), message)?
            }
        })
    }
}

fn write_request(rows: Rows, out: &mut Vec<u8>) -> Result<()> {
    let request =
        AppendRowsRequest { write_stream: STREAM.into(), rows: Some(rows), ..Default::default() };
    Ok(request.encode(out)?)
}
