//! The two things that a predicate compares: columns and constants.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{
    Date32Type, Decimal128Type, Decimal256Type, Float64Type, Int64Type, TimestampMicrosecondType,
};
use arrow_array::{Array, ArrayRef, RecordBatch, make_array};
use arrow_buffer::{NullBuffer, i256};
use arrow_schema::{ArrowError, DataType};
use rowonce_rows::schema::fold_name;
use rowonce_rows::value::DAY_MICROS;
use rowonce_rows::{Field, Mode, Schema, Type};
use rowonce_transport::Result;
use sqlparser::ast::Expr;

use super::literal;
use crate::invalid;

/// The types that have an order. A number also passes for each kind of number after its own.
pub(super) const ORDERED: [Type; 11] = {
    use Type::*;
    [Int64, Numeric, BigNumeric, Float64, Bool, String, Bytes, Date, DateTime, Time, Timestamp]
};

pub(super) enum Operand {
    /// With the type that its values are compared in.
    Column(Column, Type),
    /// One row.
    Constant(ArrayRef),
}

/// A column, or a field of a STRUCT.
#[derive(Clone)]
pub(super) struct Column {
    /// Spelled as in the schema.
    pub(super) path: Vec<String>,
    pub(super) kind: Type,
    pub(super) is_array: bool,
}

impl Column {
    /// None if the expression is not a name.
    pub(super) fn resolve(expr: &Expr, schema: &Schema) -> Result<Option<Self>> {
        let parts = match expr {
            Expr::Nested(inner) => return Self::resolve(inner, schema),
            Expr::Identifier(name) => std::slice::from_ref(name),
            Expr::CompoundIdentifier(names) => names,
            _ => return Ok(None),
        };
        let refuse = |problem| invalid(format!("{:.300} {problem}", expr.to_string()));
        let (mut fields, mut path, mut last) = (schema.fields(), Vec::new(), None::<&Field>);
        // No name has a dot, so one within quotes divides a path too.
        for name in parts.iter().flat_map(|part| part.value.split('.')).map(fold_name) {
            if last.is_some_and(|field| field.mode == Mode::Repeated) {
                return Err(refuse("lies inside an array, which a predicate cannot look into"));
            }
            let field = fields.iter().find(|field| fold_name(&field.name) == name);
            let field = field.ok_or_else(|| {
                refuse("is not a column of the table; check its name, or put a text in 'quotes'")
            })?;
            fields = field.kind.fields();
            path.push(field.name.clone());
            last = Some(field);
        }
        Ok(last.map(|it| Self { path, kind: it.kind.clone(), is_array: it.mode == Mode::Repeated }))
    }

    /// Its values, which are NULL where a STRUCT around them is.
    pub(super) fn values(&self, batch: &RecordBatch) -> std::result::Result<ArrayRef, ArrowError> {
        let missing = || ArrowError::SchemaError(format!("{} was not read", self.path.join(".")));
        let mut array = batch.column_by_name(&self.path[0]).ok_or_else(missing)?.clone();
        for name in &self.path[1..] {
            let inner = array.as_struct().column_by_name(name).ok_or_else(missing)?;
            let nulls = NullBuffer::union(array.nulls(), inner.nulls());
            array = make_array(inner.to_data().into_builder().nulls(nulls).build()?);
        }
        Ok(array)
    }

    fn passes_for(&self, kind: &Type) -> bool {
        use Type::{BigNumeric, Date, DateTime, Float64, Int64, Numeric};
        let widens = matches!(
            (&self.kind, kind),
            (Int64, Numeric) | (Int64 | Numeric, BigNumeric) | (Date, DateTime)
        ) || matches!((&self.kind, kind), (Int64 | Numeric | BigNumeric, Float64));
        !self.is_array && (self.kind == *kind || widens)
    }
}

/// Gives `build` the narrowest type that suits all these columns, and wider ones while it fails.
/// It is told of the type as a field, named for the messages of [`literal`].
pub(super) fn in_common_type<T>(
    columns: &[&Column],
    build: impl Fn(&Field) -> Result<T>,
) -> Result<T> {
    let name = columns.first().map_or("constant".into(), |column| column.path.join("."));
    let mut first_error = None;
    for kind in ORDERED.into_iter().filter(|kind| columns.iter().all(|it| it.passes_for(kind))) {
        match build(&Field::new(&name, kind)) {
            Ok(built) => return Ok(built),
            Err(error) => first_error = first_error.or(Some(error)),
        }
    }
    let describe = |column: &&Column| {
        let array = if column.is_array { "REPEATED " } else { "" };
        format!("{} of type {array}{}", column.path.join("."), column.kind)
    };
    let columns = columns.iter().map(describe).collect::<Vec<_>>().join(" and ");
    Err(first_error.unwrap_or_else(|| invalid(format!("{columns} cannot be compared"))))
}

impl Operand {
    pub(super) fn new(expr: &Expr, column: Option<&Column>, like: &Field) -> Result<Self> {
        match column {
            Some(column) => Ok(Self::Column(column.clone(), like.kind.clone())),
            None => literal::to_array(expr, like).map(Self::Constant),
        }
    }

    /// A value for each row.
    pub(super) fn values(&self, batch: &RecordBatch) -> std::result::Result<ArrayRef, ArrowError> {
        match self {
            Self::Column(column, kind) => Ok(widen(column.values(batch)?, kind)),
            Self::Constant(value) => {
                let firsts = arrow_array::UInt8Array::from_value(0, batch.num_rows());
                arrow_select::take::take(value, &firsts, None)
            }
        }
    }
}

fn widen(array: ArrayRef, to: &Type) -> ArrayRef {
    let shift = |value: i128, digits| i256::from_i128(value) * i256::from(10).wrapping_pow(digits);
    let (integers, numerics) =
        (|| array.as_primitive::<Int64Type>(), || array.as_primitive::<Decimal128Type>());
    let big = |values: arrow_array::Decimal256Array| -> ArrayRef {
        Arc::new(values.with_data_type(DataType::Decimal256(76, 38)))
    };
    // Going through text rounds once, as a FLOAT64 literal of the same digits is rounded.
    let float = |text: String| text.parse().unwrap_or(f64::NAN);
    match (array.data_type(), to) {
        (DataType::Int64, Type::Numeric) => {
            let scaled = integers().unary::<_, Decimal128Type>(|it| i128::from(it) * 1_000_000_000);
            Arc::new(scaled.with_data_type(DataType::Decimal128(38, 9)))
        }
        (DataType::Int64, Type::BigNumeric) => big(integers().unary(|it| shift(it.into(), 38))),
        (DataType::Decimal128(..), Type::BigNumeric) => big(numerics().unary(|it| shift(it, 29))),
        (DataType::Int64, Type::Float64) => {
            Arc::new(integers().unary::<_, Float64Type>(|it| it as f64))
        }
        (DataType::Decimal128(..), Type::Float64) => {
            Arc::new(numerics().unary::<_, Float64Type>(|it| float(format!("{it}e-9"))))
        }
        (DataType::Decimal256(..), Type::Float64) => {
            let values = array.as_primitive::<Decimal256Type>();
            Arc::new(values.unary::<_, Float64Type>(|it| float(format!("{it}e-38"))))
        }
        (DataType::Date32, Type::DateTime) => {
            let midnight = |day| i64::from(day).wrapping_mul(DAY_MICROS);
            Arc::new(
                array.as_primitive::<Date32Type>().unary::<_, TimestampMicrosecondType>(midnight),
            )
        }
        _ => array,
    }
}
