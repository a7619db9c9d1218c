//! Rows given as Rust values.

mod capture;
mod clock;
mod order;
mod record;
mod scalar;
mod sequence;
mod slot;

use std::fmt;

pub(crate) use order::Entry;
use serde::Serialize;
pub(crate) use slot::Slot;

use crate::plan::Column;
use crate::{Batch, Plan, RowError};

/// Encodes any [`Serialize`] struct or map as a row, checking everything in one pass.
///
/// Field names match columns as the keys of a [`JsonEncoder`](crate::JsonEncoder) do, and text is
/// read as it is there. So dates, times, decimals and UUIDs from other crates need no adapter.
/// Digits finer than a microsecond are cut. An integer is microseconds from 1970 in a TIMESTAMP, and
/// days in a DATE. A JSON column takes any value, as `serde_json` would write it.
///
/// ```
/// use rowonce_rows::{Batch, Plan, SerdeEncoder};
///
/// #[derive(serde::Serialize)]
/// struct Order<'a> {
///     id: u64,
///     total: &'a str,
///     note: Option<&'a str>,
/// }
///
/// let plan = Plan::new(&"id:INT64,total:NUMERIC,note:STRING".parse()?);
/// let (mut encoder, mut batch) = (SerdeEncoder::new(&plan), Batch::new());
/// encoder.encode(&Order { id: 1, total: "4.10", note: None }, &mut batch)?;
///
/// let error = encoder.encode(&Order { id: 2, total: "free", note: None }, &mut batch);
/// assert_eq!(error.unwrap_err().column(), Some("total"));
/// assert_eq!(batch.take().len(), 1);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone)]
pub struct SerdeEncoder {
    row: Column,
}

impl SerdeEncoder {
    /// An encoder that refuses fields which name no column.
    pub fn new(plan: &Plan) -> Self {
        Self { row: plan.row() }
    }

    /// Whether to skip fields that name no column.
    pub fn ignore_unknown(mut self, ignore_unknown: bool) -> Self {
        set_ignore_unknown(&mut self.row, ignore_unknown);
        self
    }

    /// Adds one row.
    #[inline]
    pub fn encode<T: Serialize + ?Sized>(
        &mut self,
        row: &T,
        batch: &mut Batch,
    ) -> Result<(), RowError> {
        batch.push(|out| row.serialize(Slot { column: &mut self.row, out }))
    }
}

impl fmt::Debug for SerdeEncoder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SerdeEncoder")
            .field("ignore_unknown", &self.row.details.ignore_unknown)
            .finish_non_exhaustive()
    }
}

impl serde::ser::Error for RowError {
    #[cold]
    fn custom<T: fmt::Display>(reason: T) -> Self {
        Self::expecting(format_args!("a value that can be serialized ({reason})"))
    }
}

/// Each column has its own copy, so that a serializer is two pointers and travels in registers.
fn set_ignore_unknown(column: &mut Column, ignore_unknown: bool) {
    column.details.ignore_unknown = ignore_unknown;
    column.fields.iter_mut().for_each(|field| set_ignore_unknown(field, ignore_unknown));
}
