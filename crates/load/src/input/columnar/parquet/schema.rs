//! Reads a Parquet schema: how rows are put together from columns, and what their values mean.

use std::ops::Range;
use std::sync::Arc;

use parquet::basic::{ConvertedType, LogicalType, Repetition, TimeUnit, Type as Physical};
use parquet::schema::types::{ColumnDescriptor, ColumnPath, Type, TypePtr};

use super::column::Leaf;
use super::values::Reading;
use crate::input::columnar::flaw::{Flaw, Result};
use crate::input::columnar::shape::{Member, Scalar, Shape, ShapeId, Shapes, Unit, Wrapping, Zone};

/// A part of a row. The levels of its first column tell what is there.
pub(super) struct Node {
    pub(super) columns: Range<usize>,
    /// The definition level below which it is NULL.
    pub(super) defined: u8,
    pub(super) kind: Kind,
}

pub(super) enum Kind {
    Leaf,
    Record(Vec<Node>),
    /// With the repetition level of each element but the first.
    List(u8, Box<Node>),
}

#[derive(Default)]
pub(super) struct Layout {
    pub(super) shapes: Shapes,
    pub(super) leaves: Vec<Leaf>,
    pub(super) columns: Vec<Node>,
}

/// Repetition and definition.
type Levels = [u8; 2];

impl Layout {
    /// The schema's depth has been checked, so that levels fit a byte.
    pub(super) fn of(root: &Type) -> Result<Self> {
        let mut layout = Self::default();
        let (members, columns) = layout.members(root, [0, 0])?;
        (layout.shapes.row, layout.columns) = (layout.shapes.record(members), columns);
        Ok(layout)
    }

    fn members(&mut self, group: &Type, levels: Levels) -> Result<(Vec<Member>, Vec<Node>)> {
        let member = |field: &TypePtr| {
            let (shape, node) = self.field(field, levels)?;
            Ok((Member::new(field.name(), shape, repetition(field) != Repetition::OPTIONAL), node))
        };
        fields(group).iter().map(member).collect()
    }

    fn field(&mut self, field: &TypePtr, [repeated, defined]: Levels) -> Result<(ShapeId, Node)> {
        match repetition(field) {
            Repetition::REQUIRED => self.value(field, [repeated, defined]),
            Repetition::OPTIONAL => self.value(field, [repeated, defined + 1]),
            Repetition::REPEATED => {
                let element = self.value(field, [repeated + 1, defined + 1])?;
                Ok(self.list(element, [repeated, defined], false, Wrapping::default()))
            }
        }
    }

    /// What a field holds each time that it is there.
    fn value(&mut self, field: &TypePtr, levels: Levels) -> Result<(ShapeId, Node)> {
        use ConvertedType::{LIST, MAP, MAP_KEY_VALUE};
        let first = self.leaves.len();
        let (shape, kind) = match (fields(field), field.get_basic_info().converted_type()) {
            _ if field.is_primitive() => {
                let (scalar, reading) = scalar(field)?;
                let path = ColumnPath::new(Vec::new());
                let descriptor = Arc::new(ColumnDescriptor::new(field.clone(), 0, 0, path));
                self.leaves.push(Leaf { descriptor, reading, most: levels });
                (self.shapes.scalar(scalar), Kind::Leaf)
            }
            ([], _) => return Err(Flaw::damaged("its schema has a group without fields")),
            ([only], kind @ (LIST | MAP | MAP_KEY_VALUE))
                if repetition(only) == Repetition::REPEATED =>
            {
                return self.wrapped_list(field, only, levels, kind != LIST);
            }
            _ => {
                let (members, nodes) = self.members(field, levels)?;
                (self.shapes.record(members), Kind::Record(nodes))
            }
        };
        Ok((shape, Node { columns: first..self.leaves.len(), defined: levels[1], kind }))
    }

    /// Follows the format's rules for telling lists of three levels from older ones of two.
    fn wrapped_list(
        &mut self,
        outer: &Type,
        repeated: &TypePtr,
        levels: Levels,
        is_map: bool,
    ) -> Result<(ShapeId, Node)> {
        let (inner, name) = (levels.map(|level| level + 1), repeated.name());
        let is_element = name == "array" || name.strip_suffix("_tuple") == Some(outer.name());
        let mut wrapping = Wrapping { list: Some(name.into()), element: None };
        let element = match fields(repeated) {
            [only] if !is_element && repetition(only) != Repetition::REPEATED => {
                wrapping.element = Some(only.name().into());
                self.field(only, inner)?
            }
            _ => self.value(repeated, inner)?,
        };
        Ok(self.list(element, levels, is_map && fields(repeated).len() == 2, wrapping))
    }

    fn list(
        &mut self,
        (element, node): (ShapeId, Node),
        [repeated, defined]: Levels,
        is_map: bool,
        wrapping: Wrapping,
    ) -> (ShapeId, Node) {
        let shape = self.shapes.add(Shape::List { element, is_map, wrapping });
        let columns = node.columns.clone();
        (shape, Node { columns, defined, kind: Kind::List(repeated + 1, node.into()) })
    }
}

fn fields(field: &Type) -> &[TypePtr] {
    if field.is_group() { field.get_fields() } else { &[] }
}

fn repetition(field: &Type) -> Repetition {
    let info = field.get_basic_info();
    if info.has_repetition() { info.repetition() } else { Repetition::REQUIRED }
}

/// The crate has checked that annotations suit their physical types, and has added the older
/// annotation for each newer one that has it.
fn scalar(field: &Type) -> Result<(Scalar, Reading)> {
    use ConvertedType as Old;
    let (info, physical) = (field.get_basic_info(), field.get_physical_type());
    let unit = |unit: &TimeUnit| match unit {
        TimeUnit::MILLIS => Unit::Milli,
        TimeUnit::MICROS => Unit::Micro,
        TimeUnit::NANOS => Unit::Nano,
    };
    let scalar = match (info.logical_type_ref(), info.converted_type()) {
        (Some(LogicalType::Float16), _) => return Ok((Scalar::Float, Reading::Half)),
        (_, Old::INTERVAL) => return Ok((Scalar::Interval(Unit::Milli), Reading::Interval)),
        (_, Old::UINT_32) => return Ok((Scalar::Integer, Reading::Unsigned)),
        (_, Old::UINT_64) => return Ok((Scalar::Unsigned, Reading::Unsigned)),
        (Some(LogicalType::Unknown), _) => Scalar::Null,
        (Some(LogicalType::Uuid), _) => Scalar::Uuid,
        (Some(LogicalType::Time(time)), _) => Scalar::Time(unit(&time.unit)),
        (Some(LogicalType::Timestamp(it)), _) => Scalar::Instant(
            unit(&it.unit),
            if it.is_adjusted_to_u_t_c { Zone::Utc } else { Zone::Local },
        ),
        (_, Old::DECIMAL) => {
            let too_fine = |_| Flaw::refused("has a decimal's scale above 127; write it as text");
            let scale = field.get_scale().try_into().map_err(too_fine)?;
            Scalar::Decimal { precision: field.get_precision().unsigned_abs(), scale }
        }
        (_, Old::UTF8) => Scalar::Text,
        (_, Old::ENUM) => Scalar::Enum,
        (_, Old::JSON) => Scalar::Json,
        (_, Old::DATE) => Scalar::Date(Unit::Day),
        (_, Old::TIME_MILLIS) => Scalar::Time(Unit::Milli),
        (_, Old::TIME_MICROS) => Scalar::Time(Unit::Micro),
        (_, Old::TIMESTAMP_MILLIS) => Scalar::Instant(Unit::Milli, Zone::Unsaid),
        (_, Old::TIMESTAMP_MICROS) => Scalar::Instant(Unit::Micro, Zone::Unsaid),
        _ => match physical {
            Physical::BOOLEAN => Scalar::Bool,
            Physical::INT32 | Physical::INT64 => Scalar::Integer,
            Physical::INT96 => Scalar::Instant(Unit::Nano, Zone::Unsaid),
            Physical::FLOAT | Physical::DOUBLE => Scalar::Float,
            Physical::BYTE_ARRAY | Physical::FIXED_LEN_BYTE_ARRAY => Scalar::Bytes,
        },
    };
    Ok((scalar, Reading::Plain))
}
