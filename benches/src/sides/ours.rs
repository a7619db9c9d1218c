//! rowonce, through the public API of `rowonce-rows`.

use anyhow::Result;
use arrow_array::RecordBatch;
use rowonce_rows::arrow::Decoder;
use rowonce_rows::{
    Batch, CsvEncoder, CsvOptions, JsonEncoder, RowError, SerdeEncoder, TypedEncoder,
};
use rowonce_wire::ProtoRows;
use rowonce_wire::storage::append_rows_request::{ProtoData, Rows};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{Input, Side, encoding, write_request};
use crate::Format;

const NAME: &str = "rowonce";

pub(crate) fn structs<T>(input: &Input) -> Result<Box<dyn Side>>
where
    T: Serialize + DeserializeOwned + 'static,
{
    let mut encoder = SerdeEncoder::new(&input.plan);
    batching(input, input.structs::<T>()?, move |rows, batch| {
        rows.iter().try_for_each(|row| encoder.encode(row, batch))
    })
}

pub(crate) fn ndjson(input: &Input) -> Result<Box<dyn Side>> {
    let mut encoder = JsonEncoder::new(&input.plan);
    batching(input, input.text(Format::Ndjson), move |text, batch| {
        consume(text, |rest| encoder.encode_line(rest, batch))
    })
}

pub(crate) fn csv(input: &Input) -> Result<Box<dyn Side>> {
    let columns = (0..input.schema().fields().len()).map(Some);
    let mut encoder = CsvEncoder::new(&input.plan, columns, CsvOptions::default())?;
    batching(input, input.text(Format::Csv), move |text, batch| {
        consume(text, |rest| encoder.encode_record(rest, batch))
    })
}

pub(crate) fn arrow(input: &Input) -> Result<Box<dyn Side>> {
    let (decoder, mut encoder) = (input.decoder()?, TypedEncoder::new(&input.plan));
    let parts =
        encoded(input)?.iter().map(|rows| decoder.decode(rows)).collect::<Result<_, _>>()?;
    batching(input, parts, move |rows: &RecordBatch, batch| {
        (0..rows.num_rows()).try_for_each(|index| encoder.encode_arrow(rows, index, batch))
    })
}

pub(crate) fn decoder(input: &Input) -> Result<Box<dyn Side>> {
    Ok(Box::new(Decoding { decoder: input.decoder()?, parts: encoded(input)? }))
}

/// The rows as a server receives them.
pub(super) fn encoded(input: &Input) -> Result<Vec<ProtoRows>> {
    let (mut encoder, mut batch) = (JsonEncoder::new(&input.plan), Batch::new());
    let part = |text: &String| {
        consume(text, |rest| encoder.encode_line(rest, &mut batch))?;
        Ok(batch.take())
    };
    input.text(Format::Ndjson).iter().map(part).collect()
}

struct Decoding {
    decoder: Decoder,
    parts: Vec<ProtoRows>,
}

impl Side for Decoding {
    fn name(&self) -> &'static str {
        NAME
    }

    fn run(&mut self, part: usize) -> Result<()> {
        std::hint::black_box(self.rows(part)?);
        Ok(())
    }

    fn rows(&mut self, part: usize) -> Result<RecordBatch> {
        Ok(self.decoder.decode(&self.parts[part])?)
    }
}

fn batching<Part: 'static>(
    input: &Input,
    parts: Vec<Part>,
    mut fill: impl FnMut(&Part, &mut Batch) -> Result<(), RowError> + 'static,
) -> Result<Box<dyn Side>> {
    let mut batch = Batch::new();
    encoding(NAME, input, input.plan.descriptor(), parts, move |part, out| {
        fill(part, &mut batch)?;
        let data = ProtoData { writer_schema: None, rows: Some(batch.take()) };
        write_request(Rows::ProtoRows(data), out)
    })
}

fn consume(
    text: &str,
    mut record: impl FnMut(&[u8]) -> Result<usize, RowError>,
) -> Result<(), RowError> {
    let mut rest = text.as_bytes();
    while !rest.is_empty() {
        rest = &rest[record(rest)?..];
    }
    Ok(())
}
