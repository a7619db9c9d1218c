//! Upserts and deletes.

use rowonce_rows::change::{ChangeType, SequenceNumber};
use serde::Serialize;

use super::mode::Changing;
use super::row::{Row, Value};
use super::{Ack, Writer};
use crate::Result;

impl<T: ?Sized, M: Changing> Writer<T, M> {
    /// Accepts a row that replaces whatever its key had.
    pub async fn upsert(&self, row: &T) -> Result<()>
    where
        T: Serialize,
    {
        self.apply(ChangeType::Upsert, None, Value(row)).await
    }

    /// Accepts the deletion of a key: a struct or map with the key's columns, or a whole row.
    pub async fn delete(&self, key: &(impl Serialize + ?Sized)) -> Result<()> {
        self.apply(ChangeType::Delete, None, Value(key)).await
    }

    /// Accepts a change with a row in any [form](super::row), and with the source's own number for
    /// it, such as a version or a log position. Give a table's changes all such numbers, or none.
    pub async fn apply(
        &self,
        change: ChangeType,
        number: Option<SequenceNumber>,
        row: impl Row,
    ) -> Result<()> {
        self.submit(&row, Some((change, number)), None).await
    }

    /// Like [`Self::apply`], with a future for the destination's acknowledgement of this change.
    pub async fn apply_acked(
        &self,
        change: ChangeType,
        number: Option<SequenceNumber>,
        row: impl Row,
    ) -> Result<Ack> {
        self.submit_acked(&row, Some((change, number))).await
    }
}
