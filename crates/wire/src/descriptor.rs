//! The part of protobuf's descriptors that BigQuery reads.
//!
//! `prost_types` drops extensions, and a flexible column name travels in one. These types have the
//! same field numbers and keep it.

pub use prost_types::field_descriptor_proto::{Label, Type};
pub use prost_types::{EnumDescriptorProto, EnumValueDescriptorProto};

/// The `.proto` files that a compiler has read.
#[derive(Clone, PartialEq, prost::Message)]
pub struct FileDescriptorSet {
    /// The files.
    #[prost(message, repeated, tag = "1")]
    pub file: Vec<FileDescriptorProto>,
}

/// The types of one `.proto` file.
#[derive(Clone, PartialEq, prost::Message)]
pub struct FileDescriptorProto {
    /// Such as `shop.v1`.
    #[prost(string, optional, tag = "2")]
    pub package: Option<String>,
    /// Its outermost message types.
    #[prost(message, repeated, tag = "4")]
    pub message_type: Vec<DescriptorProto>,
    /// Its outermost enum types.
    #[prost(message, repeated, tag = "5")]
    pub enum_type: Vec<EnumDescriptorProto>,
    /// `proto3`, `editions`, or anything else for proto2.
    #[prost(string, optional, tag = "12")]
    pub syntax: Option<String>,
}

/// A message type: the shape of a row, or of a STRUCT in it.
#[derive(Clone, PartialEq, prost::Message)]
pub struct DescriptorProto {
    /// The type's name, without a package.
    #[prost(string, optional, tag = "1")]
    pub name: Option<String>,
    /// Its fields.
    #[prost(message, repeated, tag = "2")]
    pub field: Vec<FieldDescriptorProto>,
    /// Message types declared inside it.
    #[prost(message, repeated, tag = "3")]
    pub nested_type: Vec<DescriptorProto>,
    /// Enum types declared inside it.
    #[prost(message, repeated, tag = "4")]
    pub enum_type: Vec<EnumDescriptorProto>,
}

/// One field of a message type.
#[derive(Clone, PartialEq, prost::Message)]
pub struct FieldDescriptorProto {
    /// A protobuf identifier.
    #[prost(string, optional, tag = "1")]
    pub name: Option<String>,
    /// The number in the field's tag.
    #[prost(int32, optional, tag = "3")]
    pub number: Option<i32>,
    /// Optional, required or repeated.
    #[prost(enumeration = "Label", optional, tag = "4")]
    pub label: Option<i32>,
    /// The protobuf type.
    #[prost(enumeration = "Type", optional, tag = "5")]
    pub r#type: Option<i32>,
    /// For a message or an enum, its type's relative or absolute name.
    #[prost(string, optional, tag = "6")]
    pub type_name: Option<String>,
    /// The value stored when a row leaves the field unset, as text.
    #[prost(string, optional, tag = "7")]
    pub default_value: Option<String>,
    /// Packing and the column's real name.
    #[prost(message, optional, tag = "8")]
    pub options: Option<FieldOptions>,
    /// Which oneof it is in, if any.
    #[prost(int32, optional, tag = "9")]
    pub oneof_index: Option<i32>,
    /// Marks proto3's `optional`, which BigQuery refuses.
    #[prost(bool, optional, tag = "17")]
    pub proto3_optional: Option<bool>,
}

/// The options of a field.
#[derive(Clone, PartialEq, prost::Message)]
pub struct FieldOptions {
    /// Whether a repeated number is written as one run.
    #[prost(bool, optional, tag = "2")]
    pub packed: Option<bool>,
    /// The column's name, where that is no protobuf identifier.
    #[prost(string, optional, tag = "454943157")]
    pub column_name: Option<String>,
}

impl FieldDescriptorProto {
    /// The name of the column that this field fills.
    pub fn column_name(&self) -> &str {
        let flexible = self.options.as_ref().and_then(|options| options.column_name.as_deref());
        flexible.unwrap_or(self.name())
    }
}
