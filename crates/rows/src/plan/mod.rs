//! A schema, compiled for writing.

mod column;
mod descriptor;
mod names;
mod text;

use std::fmt;
use std::sync::Arc;

pub(crate) use column::{Column, Kind};
pub(crate) use descriptor::message_fields;
pub(crate) use names::Names;
use rowonce_wire::descriptor::DescriptorProto;

use crate::Schema;

/// How the rows of one schema look as protobuf. Cheap to clone, and shared between threads.
///
/// Each thread makes an encoder of its own from it. Send [`descriptor`](Self::descriptor) as the
/// writer schema of the rows that they produce.
#[derive(Clone)]
pub struct Plan(Arc<Compiled>);

struct Compiled {
    schema: Schema,
    descriptor: DescriptorProto,
    row: Column,
}

impl Plan {
    /// Compiles a schema.
    pub fn new(schema: &Schema) -> Self {
        Self::described_as(schema, schema)
    }

    /// `wire` starts with the columns of `schema`, and asks no more of them.
    pub(crate) fn described_as(schema: &Schema, wire: &Schema) -> Self {
        Self(Arc::new(Compiled {
            schema: schema.clone(),
            descriptor: descriptor::describe("Row", wire.fields()),
            row: Column::row(schema.fields()),
        }))
    }

    /// The schema that was compiled.
    pub fn schema(&self) -> &Schema {
        &self.0.schema
    }

    /// The rows' message type: proto2 and self-contained, with fields numbered in table order.
    pub fn descriptor(&self) -> &DescriptorProto {
        &self.0.descriptor
    }

    /// A copy of the columns for an encoder, which keeps in them what it learns about its input.
    pub(crate) fn row(&self) -> Column {
        self.0.row.clone()
    }
}

impl fmt::Debug for Plan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Plan").field(self.schema()).finish()
    }
}
