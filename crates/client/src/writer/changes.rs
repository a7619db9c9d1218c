//! Upserts and deletes.

use std::fmt::Write;

use prost::encoding::string;
use rowonce_rows::change::{ChangePlan, ChangeType, SequenceNumber};
use rowonce_wire::ProtoRows;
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

    /// Accepts upserts that were encoded elsewhere, for the columns of the plan's upserts. The
    /// first gets this number, and each further one counts its last part up.
    #[doc(hidden)]
    pub async fn upsert_encoded(
        &self,
        plan: &ChangePlan,
        rows: &ProtoRows,
        first: SequenceNumber,
    ) -> Result<()> {
        let plan = plan.plan(ChangeType::Upsert);
        let (shared, rows) = (self.shared(), stamp(rows, plan.schema().fields().len(), first));
        let accept = shared.with_room(|inbox| inbox.offer_encoded(plan, &rows, &[]));
        shared.within_timeout(accept).await?.map(drop)
    }
}

/// The two pseudo-columns are numbered behind the table's own.
fn stamp(rows: &ProtoRows, columns: usize, mut number: SequenceNumber) -> ProtoRows {
    let (mut stamped, mut whole, mut text) = (ProtoRows::default(), Vec::new(), String::new());
    let upsert = ChangeType::Upsert.name().to_owned();
    for row in rows.iter() {
        row.clone_into(&mut whole);
        text.clear();
        write!(text, "{number}").expect("memory takes any text");
        string::encode(columns as u32 + 1, &upsert, &mut whole);
        string::encode(columns as u32 + 2, &text, &mut whole);
        stamped.push(&whole);
        number.0[3] = number.0[3].saturating_add(1);
    }
    stamped.into_shared()
}
