//! Where a group begins in a table, and what it notes of the table then.

use rowonce_group::coordinator::Table;
use rowonce_store::now_micros;
use rowonce_wire::DatasetName;
use rowonce_wire::nosql::{Error, Fault, Start};
use serde::{Deserialize, Serialize};

use crate::Warehouse;
use crate::log::Moment;
use crate::nosql::Result;
use crate::nosql::names::Located;
use crate::records::{UpkeepRecord, upkeep_key};

/// A group that starts at the earliest event is not held to the oldest part in this many of the
/// retention, or it could fall behind before it has caught up.
const HEAD_START: i64 = 8;

/// Fixed when a table joins a group, and by a force reset.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Subscription {
    /// The position at which the group began.
    #[serde(default)]
    pub(super) start: u64,
    /// Where the table had last been cleared, and its revision. A later clear stops the group.
    pub(super) since: Moment,
    /// It decides the rows' partitions, so another would make the positions meaningless.
    pub(super) key: Vec<String>,
    /// From this position on, a dropped row means that the group fell behind.
    pub(super) promised_from: u64,
    /// Earlier events are passed over, which matters if the start lay in the future.
    pub(super) not_before_ms: i64,
}

impl Warehouse {
    pub(super) async fn subscribe(
        &self,
        home: &DatasetName,
        table: &str,
        start: Start,
    ) -> Result<Table<Subscription>> {
        let found = self.locate(home, table).await?;
        check_enabled(&found)?;
        let history = self.history_of(&found.name, &found.table.id).await?;
        let upkeep = self.read::<UpkeepRecord>(&upkeep_key(&found.table.id)).await?;
        let dropping = upkeep.map_or(0, |upkeep| upkeep.dropping.rows);
        let (mut snapshot, mut promised_from, mut not_before_ms) = (history.latest()?, 0, i64::MIN);
        let position = match start {
            Start::Latest => snapshot.moment.rows,
            Start::Earliest | Start::FirstUncommitted => {
                let (now, horizon) = (now_micros(), self.options.horizon_micros(now_micros()));
                let time = horizon.saturating_add(now.saturating_sub(horizon) / HEAD_START);
                promised_from = self.moment_at(&history, time).await?.rows.max(dropping);
                snapshot.start
            }
            Start::AtTime(millis) => {
                let before = millis.saturating_mul(1000).saturating_sub(1);
                let moment = self.moment_at(&history, before).await?;
                // A table that has never lost a row has all its events, however old.
                let is_whole = snapshot.start == 0 && snapshot.is_dense();
                if !is_whole {
                    let then = history.at(moment).ok().filter(|_| moment.rows >= dropping);
                    snapshot = then.ok_or_else(|| too_early(&found))?;
                }
                not_before_ms = millis;
                moment.rows
            }
        };
        let since = Moment { rows: snapshot.start, revision: snapshot.moment.revision };
        let key = history.last_with(position)?.shape.key;
        let subscription =
            Subscription { start: position, since, key, promised_from, not_before_ms };
        Ok(Table::new(found.ocid(), position, subscription))
    }
}

pub(super) fn check_enabled(found: &Located) -> Result<()> {
    if found.table.is_streaming() {
        return Ok(());
    }
    let name = found.created_name();
    let message = format!("change streaming is not enabled for the table {name}; enable it first");
    Err(Error::fault(Fault::NotEnabled, message))
}

fn too_early(found: &Located) -> Error {
    let message = format!(
        "the start time lies before the retention of {}; start later, or at the earliest event",
        found.name
    );
    Error::fault(Fault::FellBehind, message)
}
