//! What pandas keeps in a file's metadata rather than in its columns.

use serde_json::Value;

use super::flaw::Result;
use super::shape::{Member, Scalar, Shape};
use super::tape::Tape;
use super::{Opened, Rows};
use crate::input::csv::names;

/// An index of evenly spaced integers, such as years or ids, of which only the bounds are stored.
pub(super) struct RangeIndex {
    name: String,
    start: i64,
    step: i64,
    pub(super) len: u64,
}

/// Rows with the index as their last value.
struct Indexed {
    rows: Box<dyn Rows>,
    next: i64,
    step: i64,
}

pub(super) fn metadata(text: Option<&[u8]>) -> Value {
    text.and_then(|text| serde_json::from_slice(text).ok()).unwrap_or_default()
}

pub(super) fn note_on_periods(metadata: &Value) -> Option<String> {
    let is_period =
        |it: &&Value| it["numpy_type"].as_str().is_some_and(|it| it.starts_with("period["));
    let periods = metadata["columns"].as_array()?.iter().filter(is_period);
    let periods: Vec<_> =
        periods.filter_map(|it| Some(it["field_name"].as_str()?.into())).collect();
    (!periods.is_empty()).then(|| {
        format!(
            "{}: pandas' periods are loaded as it stores them, counted from 1970; for dates, save \
             them after .dt.to_timestamp()",
            names::list(&periods)
        )
    })
}

impl RangeIndex {
    /// One without a name only counts the rows, and one that is also a column is there already.
    pub(super) fn of(opened: &Opened) -> Option<Self> {
        let index = opened.pandas["index_columns"].get(0).filter(|it| it["kind"] == "range")?;
        let name = index["name"].as_str()?;
        if opened.shapes.columns().iter().any(|column| column.name == name) {
            return None;
        }
        let [start, stop, step] = ["start", "stop", "step"].map(|key| index[key].as_i64());
        let (start, stop, step) = (start?, stop?, step.filter(|&step| step != 0)?);
        let len = stop.abs_diff(start).div_ceil(step.unsigned_abs());
        Some(Self { name: name.into(), start, step, len })
    }

    /// Makes it the last column, as pandas does with any other index.
    pub(super) fn add_to(self, mut opened: Opened) -> Opened {
        let (row, integer) = (opened.shapes.row, opened.shapes.scalar(Scalar::Integer));
        if let Shape::Record { members, .. } = opened.shapes.get_mut(row) {
            members.push(Member::new(&self.name, integer, false));
        }
        let rows = Indexed { rows: opened.rows, next: self.start, step: self.step };
        Opened { rows: Box::new(rows), ..opened }
    }
}

impl Rows for Indexed {
    fn next(&mut self, tape: &mut Tape) -> Result<bool> {
        let value = self.next;
        self.next = value.wrapping_add(self.step);
        tape.row_and_integer(|tape| self.rows.next(tape), value)
    }

    fn skip(&mut self, rows: u64) -> Result<u64> {
        let skipped = self.rows.skip(rows)?;
        self.next = self.next.wrapping_add(self.step.wrapping_mul(skipped.cast_signed()));
        Ok(skipped)
    }

    fn offset(&self) -> u64 {
        self.rows.offset()
    }

    fn want(&mut self, columns: &[bool]) {
        self.rows.want(columns);
    }
}
