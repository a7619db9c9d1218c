//! Upserts and deletes: rows with the two pseudo-columns of BigQuery's change data capture.

use std::fmt;
use std::io::Write;
use std::str::FromStr;

use crate::output::{Tag, WireType};
use crate::schema::fold_name;
use crate::{Batch, Field, Mark, Mode, Plan, Schema, SchemaError};

/// The pseudo-column that says `UPSERT` or `DELETE`.
pub const TYPE_COLUMN: &str = "_CHANGE_TYPE";
/// The pseudo-column that holds a [`SequenceNumber`].
pub const SEQUENCE_COLUMN: &str = "_CHANGE_SEQUENCE_NUMBER";

/// What a row does to its key.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ChangeType {
    /// It becomes the key's row.
    Upsert,
    /// The key has no row any more.
    Delete,
}

/// Orders the changes to one key: the highest wins, whenever it arrives.
///
/// It has up to four parts, compared from the left. Its text is hexadecimal, as in `1F/0/3`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct SequenceNumber(pub [u64; 4]);

/// Text that is no [`SequenceNumber`].
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("a sequence number has 1 to 4 parts of 1 to 16 hexadecimal digits, joined by `/`")]
#[non_exhaustive]
pub struct SequenceNumberError;

/// The plans for the changes of a keyed table. They share one descriptor.
#[derive(Clone, Debug)]
#[doc(hidden)]
pub struct ChangePlan {
    upserts: Plan,
    deletes: Plan,
}

impl ChangePlan {
    /// Every change needs a value in each column of the key. A delete needs nothing else.
    pub fn new(schema: &Schema, key: &[String]) -> Result<Self, SchemaError> {
        let is_key = |field: &Field| key.iter().any(|it| fold_name(it) == fold_name(&field.name));
        schema.key_columns(key)?;
        let upserts = schema.with_modes(|it| if is_key(it) { Mode::Required } else { it.mode });
        let deletes = upserts.relaxed(|field| !is_key(field));
        let wire = deletes.with_change_columns();
        Ok(Self {
            upserts: Plan::described_as(&upserts, &wire),
            deletes: Plan::described_as(&deletes, &wire),
        })
    }

    /// The plan for rows of this type.
    pub fn plan(&self, change: ChangeType) -> &Plan {
        match change {
            ChangeType::Upsert => &self.upserts,
            ChangeType::Delete => &self.deletes,
        }
    }

    /// Adds the pseudo-columns to the batch's last row, which starts at `row`.
    ///
    /// # Panics
    ///
    /// If not exactly one row follows `row`.
    pub fn stamp(&self, batch: &mut Batch, row: Mark, change: ChangeType, number: SequenceNumber) {
        let columns = self.upserts.schema().fields().len();
        let [type_tag, number_tag] = [1, 2].map(|at| Tag::new(columns + at, WireType::Delimited));
        batch.extend_last(row, |out| {
            out.bytes(type_tag, change.name().as_bytes());
            out.with_scratch(|out, text| {
                write!(text, "{number}").expect("memory takes any text");
                out.bytes(number_tag, text);
            });
        });
    }
}

impl ChangeType {
    /// Its spelling in [`TYPE_COLUMN`].
    pub fn name(self) -> &'static str {
        match self {
            Self::Upsert => "UPSERT",
            Self::Delete => "DELETE",
        }
    }
}

impl From<u64> for SequenceNumber {
    fn from(number: u64) -> Self {
        Self([number, 0, 0, 0])
    }
}

impl fmt::Display for SequenceNumber {
    /// Always four parts, so that nothing rests on how a destination compares unequal lengths.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [a, b, c, d] = self.0;
        write!(f, "{a:X}/{b:X}/{c:X}/{d:X}")
    }
}

impl FromStr for SequenceNumber {
    type Err = SequenceNumberError;

    fn from_str(text: &str) -> Result<Self, SequenceNumberError> {
        let mut parts = [0; 4];
        for (index, part) in text.split('/').enumerate() {
            let value = u64::from_str_radix(part, 16).ok();
            let value = value.filter(|_| part.len() <= 16 && !part.starts_with('+'));
            *parts.get_mut(index).ok_or(SequenceNumberError)? = value.ok_or(SequenceNumberError)?;
        }
        Ok(Self(parts))
    }
}
