//! A table's columns as one flat list, nested ones after their parents.

use std::ops::Range;

use super::super::types::{OFFSET_BYTES, decoded_bytes, value_bytes};
use crate::{Field, Mode, Schema, Type};

/// The table is node 0: a STRUCT whose slots are the rows.
///
/// A field of a STRUCT has the same slots as the STRUCT. An array is two nodes: its offsets, then
/// its elements, which have slots of their own.
pub(super) struct Layout {
    pub(super) nodes: Vec<Node>,
}

pub(super) struct Node {
    /// The column, without the fields of a STRUCT, which have their own nodes.
    pub(super) field: Field,
    /// The dotted name, for messages.
    pub(super) path: String,
    /// The bytes per slot in its buffer.
    pub(super) width: usize,
    /// The nodes of a STRUCT's fields or a RANGE's bounds.
    pub(super) children: Vec<usize>,
    /// All the nodes below it.
    pub(super) descendants: Range<usize>,
    /// For the table and for elements: the nodes that share its slots, itself included.
    pub(super) members: Vec<usize>,
    /// For the table and for elements: what one slot counts towards the size limit.
    pub(super) slot_bytes: usize,
}

impl Layout {
    pub(super) fn new(schema: &Schema) -> Self {
        let mut layout = Self { nodes: Vec::new() };
        layout.add_values(&Field::new("", Type::Struct(schema.fields().to_vec())), "", 0);
        layout
    }

    fn add_field(&mut self, field: &Field, parent: &str, owner: usize) -> usize {
        let path = match parent {
            "" => field.name.clone(),
            _ => format!("{parent}.{}", field.name),
        };
        let index = self.nodes.len();
        if field.mode == Mode::Repeated {
            self.push(field, &path, OFFSET_BYTES, owner);
            self.add_values(field, &path, index + 1);
        } else {
            self.add_values(field, &path, owner);
        }
        index
    }

    fn add_values(&mut self, field: &Field, path: &str, owner: usize) {
        let index = self.nodes.len();
        self.push(field, path, value_bytes(&field.kind), owner);
        let mut add = |field: &Field| self.add_field(field, path, owner);
        let children = match &field.kind {
            Type::Struct(fields) => fields.iter().map(add).collect(),
            Type::Range(element) => element.bounds().iter().map(&mut add).collect(),
            _ => Vec::new(),
        };
        let descendants = index + 1..self.nodes.len();
        let node = &mut self.nodes[index];
        (node.children, node.descendants) = (children, descendants);
        if owner == index {
            node.slot_bytes = decoded_bytes(&field.kind);
        }
    }

    fn push(&mut self, field: &Field, path: &str, width: usize, owner: usize) {
        let index = self.nodes.len();
        let mut field = field.clone();
        if let Type::Struct(fields) = &mut field.kind {
            *fields = Vec::new();
        }
        self.nodes.push(Node {
            field,
            path: path.into(),
            width,
            children: Vec::new(),
            descendants: 0..0,
            members: Vec::new(),
            slot_bytes: 0,
        });
        self.nodes[owner].members.push(index);
    }
}
