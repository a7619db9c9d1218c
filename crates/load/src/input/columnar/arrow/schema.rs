//! What Arrow's types mean.

use arrow_schema::{DataType, Field, Fields, IntervalUnit, Schema, TimeUnit};

use crate::input::columnar::shape::{Member, Scalar, Shape, ShapeId, Shapes, Unit, Zone};

pub(super) fn shapes(schema: &Schema) -> Shapes {
    let mut shapes = Shapes::default();
    let members = members(schema.fields(), &mut shapes);
    shapes.row = shapes.record(members);
    shapes
}

/// Sharpens the shapes of a Parquet file with the Arrow schema that it was written from.
pub(in crate::input::columnar) fn apply_hints(shapes: &mut Shapes, schema: &Schema) {
    let row = Field::new("", DataType::Struct(schema.fields().clone()), false);
    apply(shapes, shapes.row, &row, extension(&row));
}

/// BigQuery names the type of an array's elements on the array.
fn apply(shapes: &mut Shapes, id: ShapeId, hint: &Field, named: Option<&str>) {
    let (kind, named) = (plain(hint.data_type()), extension(hint).or(named));
    let inner: Vec<_> = match (shapes.get_mut(id), kind, scalar(kind, named)) {
        (shape @ Shape::Record { .. }, _, Some(interval @ Scalar::Interval(Unit::Micro))) => {
            *shape = Shape::Scalar(interval);
            return;
        }
        (Shape::Record { members, is_range }, DataType::Struct(fields), _) => {
            *is_range = named == Some("range");
            // Writers rename the fields of a map's entries, so only their order counts.
            let is_alike = members.len() == fields.len();
            let pairs = members.iter().zip(fields.iter()).filter(|_| is_alike);
            pairs.map(|(member, field)| (member.shape, &**field, None)).collect()
        }
        (Shape::List { element: id, .. }, _, _) => {
            element(kind).map(|field| (*id, field, named)).into_iter().collect()
        }
        (Shape::Scalar(own), _, Some(hinted)) => {
            use Scalar::{Date, Duration, Geography, Instant, Integer, Json, Text, Time};
            *own = match (*own, hinted) {
                (Integer, Date(_) | Time(_) | Instant(..) | Duration(_)) => hinted,
                (Text, Json | Geography) => hinted,
                (Instant(unit, Zone::Unsaid), Instant(_, zone)) => Instant(unit, zone),
                _ => *own,
            };
            return;
        }
        _ => return,
    };
    inner.into_iter().for_each(|(id, hint, named)| apply(shapes, id, hint, named));
}

fn members(fields: &Fields, shapes: &mut Shapes) -> Vec<Member> {
    let member =
        |field: &Field| Member::new(field.name(), shape(field, None, shapes), !field.is_nullable());
    fields.iter().map(|field| &**field).map(member).collect()
}

fn shape(field: &Field, named: Option<&str>, shapes: &mut Shapes) -> ShapeId {
    let (kind, named) = (plain(field.data_type()), extension(field).or(named));
    if let Some(scalar) = scalar(kind, named) {
        return shapes.scalar(scalar);
    }
    if let Some(element) = element(kind) {
        let element = shape(element, named, shapes);
        let is_map = matches!(kind, DataType::Map(..)) && shapes.members(element).len() == 2;
        return shapes.list(element, is_map);
    }
    let shape = match kind {
        DataType::Struct(fields) => {
            Shape::Record { members: members(fields, shapes), is_range: named == Some("range") }
        }
        DataType::Union(branches, _) => {
            Shape::Union(branches.iter().map(|(_, field)| shape(field, None, shapes)).collect())
        }
        _ => Shape::Scalar(Scalar::Null),
    };
    shapes.add(shape)
}

fn extension(field: &Field) -> Option<&str> {
    let get = |key: &str| field.metadata().get(key).map(|name| &**name);
    get("ARROW:extension:name").or_else(|| get("google:sqlType"))
}

/// The type of the values behind a dictionary or runs.
fn plain(kind: &DataType) -> &DataType {
    match kind {
        DataType::Dictionary(_, values) => plain(values),
        DataType::RunEndEncoded(_, values) => plain(values.data_type()),
        _ => kind,
    }
}

fn element(kind: &DataType) -> Option<&Field> {
    use DataType::{FixedSizeList, LargeList, LargeListView, List, ListView, Map};
    match kind {
        List(it) | LargeList(it) | ListView(it) | LargeListView(it) => Some(it),
        FixedSizeList(it, _) | Map(it, _) => Some(it),
        _ => None,
    }
}

fn scalar(kind: &DataType, named: Option<&str>) -> Option<Scalar> {
    use DataType as T;
    let unit = |unit: &TimeUnit| match unit {
        TimeUnit::Second => Unit::Second,
        TimeUnit::Millisecond => Unit::Milli,
        TimeUnit::Microsecond => Unit::Micro,
        TimeUnit::Nanosecond => Unit::Nano,
    };
    Some(match kind {
        T::Null => Scalar::Null,
        T::Boolean => Scalar::Bool,
        T::UInt64 => Scalar::Unsigned,
        _ if kind.is_integer() => Scalar::Integer,
        _ if kind.is_floating() => Scalar::Float,
        &(T::Decimal32(precision, scale)
        | T::Decimal64(precision, scale)
        | T::Decimal128(precision, scale)
        | T::Decimal256(precision, scale)) => {
            Scalar::Decimal { precision: precision.into(), scale }
        }
        T::Utf8 | T::LargeUtf8 | T::Utf8View => match named {
            Some("arrow.json" | "google:sqlType:json") => Scalar::Json,
            Some("google:sqlType:geography") => Scalar::Geography,
            _ => Scalar::Text,
        },
        T::FixedSizeBinary(16) if named == Some("arrow.uuid") => Scalar::Uuid,
        T::Binary | T::LargeBinary | T::BinaryView | T::FixedSizeBinary(_) => Scalar::Bytes,
        T::Date32 => Scalar::Date(Unit::Day),
        T::Date64 => Scalar::Date(Unit::Milli),
        T::Time32(of) | T::Time64(of) => Scalar::Time(unit(of)),
        T::Timestamp(of, None) => Scalar::Instant(unit(of), Zone::Local),
        T::Timestamp(of, Some(_)) => Scalar::Instant(unit(of), Zone::Utc),
        T::Duration(of) => Scalar::Duration(unit(of)),
        T::Interval(IntervalUnit::MonthDayNano) => Scalar::Interval(Unit::Nano),
        T::Interval(_) => Scalar::Interval(Unit::Milli),
        T::Struct(fields) if is_exact_interval(fields) => Scalar::Interval(Unit::Micro),
        _ => return None,
    })
}

/// As `cat` writes an INTERVAL, whose range is beyond that of Arrow's and Parquet's own.
fn is_exact_interval(fields: &Fields) -> bool {
    let parts =
        [("months", &DataType::Int32), ("days", &DataType::Int32), ("micros", &DataType::Int64)];
    fields.iter().map(|field| (&**field.name(), field.data_type())).eq(parts)
        && fields.iter().all(|field| !field.is_nullable())
}
