//! The writers in use, so that connections which send the same schema share one.

use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use rowonce_rows::arrow::DescriptorError;
use rowonce_transport::Result;
use rowonce_wire::storage::StorageError;
use rowonce_wire::storage::storage_error::StorageErrorCode as Cause;
use rowonce_wire::{Code, Status, StreamName};

use super::{Definition, Misfit, Writer, WriterSchema, footprint};
use crate::append::about;
use crate::{Warehouse, workers};

const MAX_SCHEMA_BYTES: usize = 16 << 20;

#[derive(Default)]
pub(crate) struct Writers(Mutex<Vec<Weak<Writer>>>);

impl Writer {
    /// An error is one for the whole connection to `stream`.
    pub(in crate::append) async fn shared(
        warehouse: &Warehouse,
        definition: Arc<Definition>,
        schema: Arc<WriterSchema>,
        stream: &StreamName,
    ) -> Result<Arc<Self>> {
        let (warehouse, stream) = (warehouse.clone(), stream.clone());
        workers::run(move || find_or_compile(&warehouse, definition, schema, &stream)).await?
    }
}

fn find_or_compile(
    Warehouse { budgets, writers, .. }: &Warehouse,
    definition: Arc<Definition>,
    schema: Arc<WriterSchema>,
    stream: &StreamName,
) -> Result<Arc<Writer>> {
    let is_same = |it: &Arc<Writer>| it.schema == schema && it.definition == definition;
    if let Some(writer) = writers.0.lock().iter().filter_map(Weak::upgrade).find(is_same) {
        return Ok(writer);
    }
    let schema_bytes = footprint::of_schema(&schema);
    if schema_bytes > MAX_SCHEMA_BYTES {
        let problem = "The writer_schema takes more than 16 MiB; leave out what it does not use.";
        return Err(about(stream, Code::InvalidArgument, problem));
    }
    let share = budgets.keep(schema_bytes + footprint::of_table(&definition.schema), stream)?;
    let writer = Writer::compile(definition, schema, share);
    let writer = Arc::new(writer.map_err(|misfit| status(misfit, stream))?);
    let mut in_use = writers.0.lock();
    in_use.retain(|writer| writer.strong_count() > 0);
    in_use.push(Arc::downgrade(&writer));
    Ok(writer)
}

fn status(misfit: Misfit, stream: &StreamName) -> Status {
    match misfit {
        Misfit::Descriptor(error @ DescriptorError::ExtraFields(_)) => {
            about(stream, Code::InvalidArgument, error).with_storage_error(&StorageError {
                code: Cause::SchemaMismatchExtraFields.into(),
                entity: stream.to_string(),
                error_message: "Schema mismatch due to extra fields in user schema".into(),
            })
        }
        Misfit::Descriptor(error) => about(stream, Code::InvalidArgument, error),
        // Kept short, since the text travels in a gRPC trailer.
        Misfit::Other(problem) => {
            about(stream, Code::InvalidArgument, format_args!("{problem:.1000}"))
        }
    }
}
