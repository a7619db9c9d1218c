//! When a table's rows were committed.

use rowonce_rows::Schema;
use rowonce_transport::Result;
use rowonce_wire::TableName;

use crate::log::LogReader;
use crate::log::columns::{Extra, log_schema, positions};
use crate::{Warehouse, store_status};

impl Warehouse {
    /// How many rows were committed after each of these rising times and by the next. Upserts and
    /// deletes count too. It reads at most one batch for each time.
    pub async fn arrivals(&self, name: &TableName, edges_micros: &[i64]) -> Result<Vec<u64>> {
        let history = self.history(name).await?;
        let (log, head) = (&history.table.id, &history.head);
        let schema =
            log_schema(&Schema::default(), |_| false, &[Extra::Position, Extra::Committed]);
        let mut lengths = Vec::new();
        while let Some(&edge) = edges_micros.get(lengths.len()) {
            let unsure = match edge {
                _ if edge / 1000 < history.table.created_millis => head.start..head.start,
                _ if edge >= head.published_at_micros => head.rows..head.rows,
                _ => self.store.find_time(log, edge).await.map_err(store_status)?,
            };
            // One compacted batch may span many of the times, and is read once for all of them.
            let mut reader = LogReader::new(&self.store, log, unsure.clone(), schema.clone());
            let known = lengths.len();
            while let Some(batch) = reader.next().await? {
                let times = Extra::Committed.times(&batch).values();
                let first_after =
                    |&edge| positions(&batch).get(times.partition_point(|&at| at <= edge));
                lengths.extend(edges_micros[lengths.len()..].iter().map_while(first_after));
            }
            if lengths.len() == known {
                lengths.push(unsure.end);
            }
        }
        Ok(lengths.windows(2).map(|pair| pair[1].saturating_sub(pair[0])).collect())
    }
}
