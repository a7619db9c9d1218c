//! Protobuf messages of the user's own types, as rows.

mod compile;
mod node;

use std::fmt;
use std::sync::Arc;

use compile::Declared;
use node::MessageNode;

use crate::{RowError, Schema, typed};

/// A protobuf message type, by which serialized messages are read as rows. Cheap to clone.
///
/// A proto3 field without `optional` always has a value, so its zero is stored as zero, never as
/// NULL. An enum gives its name to a STRING and its number to an INT64. `Timestamp`, `Duration` and
/// the wrappers give their value, and a map is an array of `key` and `value`. BigQuery's own wire
/// forms of decimals, TIME and DATETIME are understood too.
#[derive(Clone)]
pub struct MessageType {
    /// The row's own type comes first.
    declared: Arc<[Declared]>,
}

/// Descriptors that do not define the message type.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct MessageTypeError(String);

impl MessageType {
    /// Finds a type such as `shop.Order` in a serialized `FileDescriptorSet`.
    ///
    /// prost-build writes one with `file_descriptor_set_path`, and protoc with
    /// `--descriptor_set_out --include_imports`.
    pub fn new(file_descriptor_set: &[u8], name: &str) -> Result<Self, MessageTypeError> {
        compile::from_files(file_descriptor_set, name).map(|all| Self { declared: all.into() })
    }

    /// The type of a plan's own rows.
    #[doc(hidden)]
    pub fn of_plan(plan: &crate::Plan) -> Self {
        let declared = compile::from_descriptor(plan.descriptor());
        Self { declared: declared.expect("a plan's descriptor is self-contained").into() }
    }

    /// A message as the JSON of a row of this table, whether or not the table would take it.
    #[doc(hidden)]
    pub fn to_json(&self, message: &[u8], table: &Schema) -> Result<String, RowError> {
        typed::to_json(&self.node(message), Some(table.fields()))
    }

    pub(crate) fn node<'a>(&'a self, message: &'a [u8]) -> MessageNode<'a> {
        MessageNode::row(&self.declared, message)
    }
}

impl fmt::Debug for MessageType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("MessageType").field(&self.declared[0].name).finish()
    }
}
