//! Deletes the rows whose time to live has ended, with ordinary deletes that every reader sees.

use std::time::Duration;

use arrow_array::BooleanArray;
use arrow_select::filter::filter_record_batch;
use rowonce_rows::schema::fold_name;
use rowonce_wire::nosql::ErrorCode;
use rowonce_wire::{Code, Status, TableName};

use super::Result;
use super::form::Fitted;
use super::names::Located;
use super::round::{Action, Job, Step};
use crate::Warehouse;
use crate::log::LogReader;
use crate::log::columns::{Extra, log_schema, positions};
use crate::records::TableRecord;
use crate::stored::damaged;

const ROWS_PER_JOB: usize = 1000;
const TIMEOUT: Duration = Duration::from_secs(60);

impl Warehouse {
    /// Deletes the rows that have expired by `now_micros`, and returns how many there were.
    pub(crate) async fn expire_rows(
        &self,
        name: &TableName,
        table: &TableRecord,
        now_micros: i64,
    ) -> rowonce_transport::Result<u64> {
        if !table.has_expiries || table.primary_key().is_empty() {
            return Ok(0);
        }
        match self.delete_expired(name, &table.id, now_micros).await {
            Err(error) if error.code == ErrorCode::TABLE_NOT_FOUND => Ok(0),
            outcome => outcome.map_err(|error| Status::new(Code::FailedPrecondition, error)),
        }
    }

    async fn delete_expired(&self, name: &TableName, log: &str, now_micros: i64) -> Result<u64> {
        let history = self.history_of(name, log).await?;
        let (snapshot, found) =
            (history.latest()?, Located { name: name.clone(), table: history.table });
        let key: Vec<_> = snapshot.shape.key.iter().map(|name| fold_name(name)).collect();
        let extras = [Extra::Position, Extra::Expires];
        let schema = log_schema(&snapshot.shape.schema, |it| key.contains(&fold_name(it)), &extras);
        let mut reader = LogReader::new(&self.store, log, snapshot.positions(), schema);
        let (mut hidden, mut deleted) = (None, 0);
        while let Some(batch) = reader.next().await? {
            let has_ended = |end: Option<i64>| end.is_some_and(|end| end <= now_micros);
            if !Extra::Expires.times(&batch).iter().any(has_ended) {
                continue;
            }
            // The merge is the costly part, so a table with nothing expired is spared it.
            let hidden = match &hidden {
                Some(hidden) => hidden,
                None => &*hidden.insert(self.hidden(&snapshot).await?),
            };
            let rows = positions(&batch).iter().zip(Extra::Expires.times(&batch));
            let is_due = rows.map(|(&at, end)| has_ended(end) && !hidden.contains(at));
            let due = filter_record_batch(&batch, &BooleanArray::new(is_due.collect(), None));
            let due = due.map_err(damaged)?;
            for first in (0..due.num_rows()).step_by(ROWS_PER_JOB) {
                let rows = due.slice(first, ROWS_PER_JOB.min(due.num_rows() - first));
                let step = |(row, &position)| Step {
                    row: (0, row),
                    action: Action::Expire { position },
                    metadata: None,
                    abort_on_failure: false,
                };
                let steps = positions(&rows).iter().enumerate().map(step).collect();
                let job = Job { parts: vec![Fitted::new(found.clone(), rows)?], steps };
                let outcome = self.write_in_lane(job, TIMEOUT).await?;
                deleted += outcome.steps.iter().flat_map(|done| done.written).count() as u64;
            }
        }
        Ok(deleted)
    }
}

#[cfg(test)]
mod tests {
    use rowonce_store::{Store, now_micros};
    use rowonce_wire::DatasetName;
    use rowonce_wire::nosql::{Condition, Put, TableRequest, Write};

    use super::super::declared::Ttl;
    use super::super::form::Form;
    use super::super::round::Round;
    use super::*;
    use crate::Options;

    #[tokio::test]
    async fn an_expired_row_is_hidden_at_once_and_deleted_by_upkeep() {
        let directory = tempfile::tempdir().unwrap();
        let warehouse = Warehouse::new(Store::open(&directory).await.unwrap(), Options::default());
        let home = DatasetName::new("p", "d").unwrap();
        let statement = Some("CREATE TABLE t(id INTEGER PRIMARY KEY)".into());
        let create = TableRequest { statement, ..TableRequest::default() };
        warehouse.change_table(&home, None, create).await.unwrap();
        let found = warehouse.locate(&home, "t").await.unwrap();
        let key = |id: i32| vec![("id".to_owned(), id.into())];

        // Written three days ago, to last for one day, one day, five days and for ever.
        let mut form = Form::new(found.clone()).unwrap();
        let step = |(id, days)| Step {
            row: (0, form.push_row(&key(id), true).unwrap()),
            action: Action::Put {
                condition: Condition::Always,
                ttl: Some(Ttl::Days(days)),
                renew: true,
            },
            metadata: None,
            abort_on_failure: false,
        };
        let steps = [(0, 1), (1, 1), (2, 5), (3, 0)].map(step).into();
        let job = Job { parts: vec![form.finish().unwrap()], steps };
        Round::run(&warehouse, &[&job], now_micros() - 3 * 86_400_000_000).await.unwrap().unwrap();
        for (id, is_there) in [(0, false), (1, false), (2, true), (3, true)] {
            assert_eq!(
                warehouse.get_row(found.clone(), key(id)).await.unwrap().is_some(),
                is_there
            );
        }
        let again =
            Write::Put(Put { row: key(1), condition: Condition::IfAbsent, ..Put::default() });
        assert!(warehouse.write_one(&home, "t", again, 0).await.unwrap().success);

        for _ in 0..2 {
            warehouse.upkeep().await.unwrap();
            let snapshot = warehouse.snapshot(&found.name, None).await.unwrap();
            assert_eq!((snapshot.moment.rows, warehouse.count(&snapshot).await.unwrap()), (6, 3));
        }
        let renewed = warehouse.get_row(found.clone(), key(1)).await.unwrap().unwrap();
        assert_eq!(renewed.expires_ms, None);
    }
}
