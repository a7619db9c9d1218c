//! The types of a file, in terms that the three formats share.

use std::ops::Index;

/// How deep a schema, or a value of a recursive type, may nest.
pub(super) const MAX_NESTING: usize = 100;

/// Types refer to each other by index, since one of Avro's may contain itself.
#[derive(Debug, Default, PartialEq)]
pub(super) struct Shapes {
    all: Vec<Shape>,
    /// The record that each row is.
    pub(super) row: ShapeId,
}

pub(super) type ShapeId = usize;

/// Any of them may be NULL on the tape.
#[derive(Debug, PartialEq)]
pub(super) enum Shape {
    Scalar(Scalar),
    /// A group with a value for each member.
    Record {
        members: Vec<Member>,
        is_range: bool,
    },
    /// A group of elements. Those of a map are records of a key and a value.
    List {
        element: ShapeId,
        is_map: bool,
        wrapping: Wrapping,
    },
    /// A group of the index of a branch and its value.
    Union(Vec<ShapeId>),
}

#[derive(Debug, PartialEq)]
pub(super) struct Member {
    pub(super) name: String,
    pub(super) shape: ShapeId,
    pub(super) is_required: bool,
    pub(super) description: Option<String>,
}

/// The names of the groups of which Parquet builds a list. Without list inference they are fields.
#[derive(Debug, Default, PartialEq)]
pub(super) struct Wrapping {
    pub(super) list: Option<String>,
    pub(super) element: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Scalar {
    Null,
    Bool,
    Integer,
    /// Of 64 bits.
    Unsigned,
    Float,
    /// An integer, or its big-endian bytes.
    Decimal {
        precision: u32,
        scale: i8,
    },
    Text,
    Enum,
    Json,
    Geography,
    /// Text, as BigQuery writes a DATETIME in Avro.
    DateTimeText,
    Bytes,
    /// 16 bytes.
    Uuid,
    Date(Unit),
    Time(Unit),
    Instant(Unit, Zone),
    Duration(Unit),
    /// A group of months, days and time.
    Interval(Unit),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Unit {
    Day,
    Second,
    Milli,
    Micro,
    Nano,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Zone {
    Utc,
    Local,
    /// Parquet's older types, which writers have used for both.
    Unsaid,
}

impl Shapes {
    pub(super) fn add(&mut self, shape: Shape) -> ShapeId {
        self.all.push(shape);
        self.all.len() - 1
    }

    pub(super) fn scalar(&mut self, scalar: Scalar) -> ShapeId {
        self.add(Shape::Scalar(scalar))
    }

    pub(super) fn record(&mut self, members: Vec<Member>) -> ShapeId {
        self.add(Shape::Record { members, is_range: false })
    }

    pub(super) fn list(&mut self, element: ShapeId, is_map: bool) -> ShapeId {
        self.add(Shape::List { element, is_map, wrapping: Wrapping::default() })
    }

    pub(super) fn get_mut(&mut self, id: ShapeId) -> &mut Shape {
        &mut self.all[id]
    }

    pub(super) fn len(&self) -> usize {
        self.all.len()
    }

    pub(super) fn columns(&self) -> &[Member] {
        self.members(self.row)
    }

    /// None, unless it is a record.
    pub(super) fn members(&self, id: ShapeId) -> &[Member] {
        match &self[id] {
            Shape::Record { members, .. } => members,
            _ => &[],
        }
    }
}

impl Index<ShapeId> for Shapes {
    type Output = Shape;

    fn index(&self, id: ShapeId) -> &Shape {
        &self.all[id]
    }
}

impl Member {
    pub(super) fn new(name: &str, shape: ShapeId, is_required: bool) -> Self {
        Self { name: name.into(), shape, is_required, description: None }
    }
}

impl Unit {
    pub(super) fn nanos(self) -> i128 {
        match self {
            Self::Day => 86_400_000_000_000,
            Self::Second => 1_000_000_000,
            Self::Milli => 1_000_000,
            Self::Micro => 1000,
            Self::Nano => 1,
        }
    }
}
