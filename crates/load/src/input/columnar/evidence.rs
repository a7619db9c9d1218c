//! Reads the values of those columns whose type in the file does not settle their type in a table.

use std::collections::HashSet;

use super::Rows;
use super::flaw::Result;
use super::scalar::{self, Value};
use super::shape::{Member, Scalar, Shape, ShapeId, Shapes, Unit};
use super::tape::{Tape, Token, Tokens};
use crate::input::{InputError, InputFile};

/// What the values of one shape have shown.
#[derive(Clone, Copy, Default)]
pub(super) struct Evidence {
    pub(super) has_null: bool,
    pub(super) has_null_element: bool,
    pub(super) has_nanoseconds: bool,
    pub(super) is_beyond_int64: bool,
}

/// One for each shape. `progress` is told how far into the file it is.
pub(super) fn gather(
    file: &InputFile,
    (shapes, rows): (&Shapes, &mut dyn Rows),
    progress: impl Fn(u64),
) -> Result<Vec<Evidence>, InputError> {
    let mut found = vec![Evidence::default(); shapes.len()];
    let is_open = |member: &Member| is_open(shapes, member.shape);
    let wanted: Vec<_> = shapes.columns().iter().map(is_open).collect();
    if !wanted.contains(&true) {
        return Ok(found);
    }
    rows.want(&wanted);
    let (mut bytes, mut count) = (Vec::new(), 0);
    while rows.next(&mut Tape::new(&mut bytes)).map_err(|flaw| flaw.explain(file, count))? {
        let values = Tokens(&bytes).flat_map(Token::children).zip(shapes.columns());
        for ((value, column), _) in values.zip(&wanted).filter(|(_, wanted)| **wanted) {
            observe(shapes, column.shape, value, &mut found);
        }
        bytes.clear();
        count += 1;
        if count % 4096 == 0 {
            progress(rows.offset().min(file.source.len));
        }
    }
    Ok(found)
}

fn is_open(shapes: &Shapes, column: ShapeId) -> bool {
    let (mut waiting, mut seen) = (vec![column], HashSet::new());
    while let Some(shape) = waiting.pop() {
        match &shapes[shape] {
            _ if !seen.insert(shape) => {}
            Shape::List { .. } | Shape::Scalar(Scalar::Unsigned) => return true,
            Shape::Scalar(scalar) if is_in_nanoseconds(*scalar) => return true,
            Shape::Scalar(_) => {}
            Shape::Record { members, .. } => waiting.extend(members.iter().map(|it| it.shape)),
            Shape::Union(branches) => waiting.extend(branches),
        }
    }
    false
}

fn is_in_nanoseconds(scalar: Scalar) -> bool {
    use Scalar::{Duration, Instant, Interval, Time};
    matches!(
        scalar,
        Time(Unit::Nano) | Instant(Unit::Nano, _) | Duration(Unit::Nano) | Interval(Unit::Nano)
    )
}

/// Returns whether the value is NULL.
fn observe(shapes: &Shapes, shape: ShapeId, token: Token, found: &mut [Evidence]) -> bool {
    match (&shapes[shape], token) {
        (_, Token::Null) => {
            found[shape].has_null = true;
            return true;
        }
        (Shape::Scalar(Scalar::Unsigned), Token::Integer(number)) => {
            found[shape].is_beyond_int64 |= number > i64::MAX.into();
        }
        (&Shape::Scalar(scalar), _)
            if is_in_nanoseconds(scalar) && !found[shape].has_nanoseconds =>
        {
            found[shape].has_nanoseconds =
                matches!(scalar::read(scalar, token, false), Ok(Value::Spelled(_)));
        }
        (Shape::Scalar(_), _) => {}
        (Shape::Record { members, .. }, _) => {
            for (member, value) in members.iter().zip(token.children()) {
                observe(shapes, member.shape, value, found);
            }
        }
        (Shape::List { element, .. }, _) => {
            for value in token.children() {
                let is_null = observe(shapes, *element, value, found);
                found[shape].has_null_element |= is_null;
            }
        }
        (Shape::Union(branches), _) => {
            return token
                .branch()
                .is_none_or(|(at, value)| observe(shapes, branches[at], value, found));
        }
    }
    false
}
