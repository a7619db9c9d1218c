//! A compiled predicate, and its value for each row in SQL's three-valued logic.

use std::collections::HashSet;

use arrow_array::cast::AsArray;
use arrow_array::types::Float64Type;
use arrow_array::{Array, ArrayRef, BooleanArray, Datum, RecordBatch, Scalar};
use arrow_buffer::BooleanBuffer;
use arrow_ord::cmp;
use arrow_row::{RowConverter, SortField};
use arrow_schema::ArrowError;

use super::operand::{Column, Operand};

type Result<T> = std::result::Result<T, ArrowError>;

pub(super) enum Condition {
    /// A BOOL.
    Value(Operand),
    Compare(Operand, Comparison, Operand),
    In(Operand, ValueSet),
    IsNull(Column),
    /// Whether a condition is true, false or, for `None`, NULL.
    Is(Box<Self>, Option<bool>),
    Not(Box<Self>),
    All(Vec<Self>),
    Any(Vec<Self>),
}

#[derive(Clone, Copy)]
pub(super) enum Comparison {
    Equal,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
    Like,
}

/// The constants of an IN list.
pub(super) struct ValueSet {
    values: HashSet<Box<[u8]>>,
}

/// A row that is neither true nor false is NULL.
pub(super) struct Truth {
    pub(super) is_true: BooleanBuffer,
    is_false: BooleanBuffer,
}

impl Condition {
    pub(super) fn evaluate(&self, batch: &RecordBatch) -> Result<Truth> {
        let everywhere = || Truth::known(BooleanBuffer::new_set(batch.num_rows()));
        Ok(match self {
            Self::Value(operand) => operand.values(batch)?.as_boolean().into(),
            // Constants stay single values, since a copy for each row could be huge.
            Self::Compare(Operand::Constant(left), comparison, Operand::Constant(right)) => {
                let result = comparison.apply(left, &Scalar::new(right))?;
                Truth::from(&result).repeated(batch.num_rows())
            }
            Self::Compare(Operand::Constant(left), comparison, right) => {
                (&comparison.apply_to_constant(left, &right.values(batch)?)?).into()
            }
            Self::In(Operand::Constant(value), set) => {
                Truth::from(&set.contains(value)?).repeated(batch.num_rows())
            }
            Self::Compare(left, comparison, right) => {
                let left = left.values(batch)?;
                let result = match right {
                    Operand::Constant(value) => comparison.apply(&left, &Scalar::new(value)),
                    column => comparison.apply(&left, &column.values(batch)?),
                };
                (&result?).into()
            }
            Self::In(operand, set) => (&set.contains(&operand.values(batch)?)?).into(),
            Self::IsNull(column) => match column.values(batch)?.nulls() {
                Some(valid) => Truth::known(!valid.inner()),
                None => everywhere().not(),
            },
            Self::Is(inner, wanted) => {
                let Truth { is_true, is_false } = inner.evaluate(batch)?;
                Truth::known(match wanted {
                    Some(true) => is_true,
                    Some(false) => is_false,
                    None => !&(&is_true | &is_false),
                })
            }
            Self::Not(inner) => inner.evaluate(batch)?.not(),
            Self::All(terms) => terms
                .iter()
                .try_fold(everywhere(), |all, term| term.evaluate(batch).map(|it| all.and(it)))?,
            Self::Any(terms) => {
                let nor =
                    |none: Truth, term: &Self| term.evaluate(batch).map(|it| none.and(it.not()));
                terms.iter().try_fold(everywhere(), nor)?.not()
            }
        })
    }

    pub(super) fn not(self) -> Self {
        Self::Not(self.into())
    }
}

impl Truth {
    /// The truth of its only row, for this many.
    fn repeated(self, rows: usize) -> Self {
        let repeat = |bits: BooleanBuffer| BooleanBuffer::collect_bool(rows, |_| bits.value(0));
        Self { is_true: repeat(self.is_true), is_false: repeat(self.is_false) }
    }
}

impl Comparison {
    fn apply_to_constant(self, left: &ArrayRef, right: &ArrayRef) -> Result<BooleanArray> {
        let mirrored = match self {
            Self::Like => return arrow_string::like::like(&Scalar::new(left), right),
            Self::Equal => Self::Equal,
            Self::Less => Self::Greater,
            Self::LessOrEqual => Self::GreaterOrEqual,
            Self::Greater => Self::Less,
            Self::GreaterOrEqual => Self::LessOrEqual,
        };
        mirrored.apply(right, &Scalar::new(left))
    }

    fn apply(self, left: &ArrayRef, right: &dyn Datum) -> Result<BooleanArray> {
        let (others, is_scalar) = right.get();
        let Some(floats) = left.as_primitive_opt::<Float64Type>() else {
            return match self {
                Self::Equal => cmp::eq(left, right),
                Self::Less => cmp::lt(left, right),
                Self::LessOrEqual => cmp::lt_eq(left, right),
                Self::Greater => cmp::gt(left, right),
                Self::GreaterOrEqual => cmp::gt_eq(left, right),
                Self::Like => arrow_string::like::like(left, right),
            };
        };
        // Arrow's kernels order NaN and tell the two zeros apart. SQL does neither.
        let holds = |a: f64, b: f64| match self {
            Self::Equal | Self::Like => a == b,
            Self::Less => a < b,
            Self::LessOrEqual => a <= b,
            Self::Greater => a > b,
            Self::GreaterOrEqual => a >= b,
        };
        let others = others.as_primitive::<Float64Type>();
        Ok(match is_scalar {
            true if others.is_null(0) => BooleanArray::new_null(floats.len()),
            true => BooleanArray::from_unary(floats, |a| holds(a, others.value(0))),
            false => BooleanArray::from_binary(floats, others, holds),
        })
    }
}

impl ValueSet {
    /// `values` has no NULLs.
    pub(super) fn new(values: &ArrayRef) -> Result<Self> {
        let floats = values.as_primitive_opt::<Float64Type>();
        let can_match = |index: &usize| floats.is_none_or(|it| !it.value(*index).is_nan());
        let keys = keys(values)?;
        let values = (0..values.len()).filter(can_match).map(|at| keys.row(at).data().into());
        Ok(Self { values: values.collect() })
    }

    fn contains(&self, values: &ArrayRef) -> Result<BooleanArray> {
        let found = keys(values)?.iter().map(|key| self.values.contains(key.data())).collect();
        Ok(BooleanArray::new(found, values.nulls().cloned()))
    }
}

fn keys(values: &ArrayRef) -> Result<arrow_row::Rows> {
    let values: ArrayRef = match values.as_primitive_opt::<Float64Type>() {
        // Adding zero turns the negative zero into the positive one.
        Some(floats) => std::sync::Arc::new(floats.unary::<_, Float64Type>(|it| it + 0.0)),
        None => values.clone(),
    };
    RowConverter::new(vec![SortField::new(values.data_type().clone())])?.convert_columns(&[values])
}

impl Truth {
    fn known(is_true: BooleanBuffer) -> Self {
        Self { is_false: !&is_true, is_true }
    }

    fn not(self) -> Self {
        Self { is_true: self.is_false, is_false: self.is_true }
    }

    fn and(self, other: Self) -> Self {
        Self { is_true: &self.is_true & &other.is_true, is_false: &self.is_false | &other.is_false }
    }
}

impl From<&BooleanArray> for Truth {
    fn from(array: &BooleanArray) -> Self {
        let known = Self::known(array.values().clone());
        let Some(valid) = array.nulls().map(|nulls| nulls.inner()) else { return known };
        Self { is_true: &known.is_true & valid, is_false: &known.is_false & valid }
    }
}
