//! Writes that a job makes: any number of batches, which then appear in one transaction.

use arrow_array::RecordBatch;
use rowonce_rows::Schema;
use rowonce_rows::arrow::arrow_schema;
use rowonce_store::{Txn, Version, now_micros};
use rowonce_transport::Result;
use rowonce_wire::{Code, Status, TableName};

use crate::log::columns::{Extra, extended, time_column};
use crate::log::conform;
use crate::partition::{Partition, check_partitioning};
use crate::records::{Read, STAGINGS_PREFIX, StagingRecord, TableRecord, put};
use crate::snapshot::Cleared;
use crate::stored::BatchWriter;
use crate::{Warehouse, invalid, store_status, workers};

/// What becomes of the rows that the table has. A partition is named by what follows the `$`.
#[derive(Clone)]
pub(crate) enum Placement {
    Append,
    /// They go. The schema and the primary key stay.
    Truncate,
    /// They go with the schema, the primary key and every open stream.
    Replace(Schema),
    AppendToPartition(String),
    ReplacePartition(String),
}

/// Batches that no reader sees yet. Upkeep removes them once they lie idle for the orphan grace.
pub(crate) struct Staging {
    warehouse: Warehouse,
    name: TableName,
    /// As it was at the start.
    table: TableRecord,
    placement: Placement,
    partition: Option<Partition>,
    /// Whether `table` has a schema that takes effect only with the rows.
    evolves_from: Option<Schema>,
    segment: String,
    /// Of the record that keeps the batches from being swept. None until there is a batch.
    version: Option<Version>,
    rows: u64,
}

impl Warehouse {
    /// Begins a write to a table that exists. Nothing is stored yet.
    pub(crate) async fn stage(&self, name: &TableName, placement: Placement) -> Result<Staging> {
        let table = self.table(name).await?.value;
        let partition = match &placement {
            Placement::AppendToPartition(decorator) | Placement::ReplacePartition(decorator) => {
                Some(Partition::parse(decorator, &table.settings)?)
            }
            Placement::Replace(schema) => {
                check_partitioning(schema, &table.settings).map(|()| None)?
            }
            Placement::Append | Placement::Truncate => None,
        };
        let (warehouse, name, segment) =
            (self.clone(), name.clone(), Version::unique().to_string());
        Ok(Staging {
            warehouse,
            name,
            table,
            placement,
            partition,
            evolves_from: None,
            segment,
            version: None,
            rows: 0,
        })
    }
}

impl Staging {
    /// The columns that batches are fitted to.
    pub(crate) fn schema(&self) -> &Schema {
        if let Placement::Replace(schema) = &self.placement { schema } else { &self.table.schema }
    }

    /// Gives the table more columns, or laxer ones, together with the rows.
    pub(crate) fn evolve(&mut self, schema: Schema) {
        self.evolves_from = Some(std::mem::replace(&mut self.table.schema, schema));
    }

    /// How many rows are staged.
    pub(crate) fn rows(&self) -> u64 {
        self.rows
    }

    /// Stores a batch of checked values in stored form. Columns match by name: those that the
    /// batch lacks are NULL, and those that the schema lacks are left out.
    pub(crate) async fn write(&mut self, batch: RecordBatch) -> Result<()> {
        let rows = self.rows..self.rows + batch.num_rows() as u64;
        if rows.is_empty() {
            return Ok(());
        }
        let (schema, partition) = (self.schema().clone(), self.partition.clone());
        let bytes = workers::run(move || encode(&batch, &schema, partition)).await??;
        let body = self.warehouse.store.prepare(bytes).await.map_err(store_status)?;
        loop {
            let mut txn = Txn::new();
            self.guarded(&mut txn).await?.guard(&mut txn);
            let record = StagingRecord { log: self.table.id.clone(), active_micros: now_micros() };
            put(&mut txn, &self.key(), &record);
            let id = txn.stage(&self.table.id, &self.segment, rows.clone(), body.clone()).id();
            if self.warehouse.commit(txn).await? {
                (self.version, self.rows) = (Some(id), rows.end);
                return Ok(());
            }
        }
    }

    /// Clears what the placement says and publishes the batches, if any, together with the guards
    /// and writes that `txn` has. After `false`, nothing has happened: try again with a new one.
    pub(crate) async fn publish(&mut self, mut txn: Txn) -> Result<bool> {
        let mut table = self.guarded(&mut txn).await?;
        let before = table.shape();
        let cleared = match &self.placement {
            Placement::Append | Placement::AppendToPartition(_) => None,
            Placement::Truncate | Placement::Replace(_) => Some(Cleared::Table),
            Placement::ReplacePartition(_) => self.partition.clone().map(Cleared::Partition),
        };
        if let Placement::Replace(schema) = &self.placement {
            table.settings.remove("tableConstraints");
            (table.schema, table.has_changes) = (schema.clone(), false);
            table.generation += 1;
            table.changed_millis = now_micros() / 1000;
        }
        if let Some(earlier) = &self.evolves_from {
            if table.schema != *earlier && table.schema != self.table.schema {
                let problem =
                    format!("the schema of {} changed while a job ran; run it again", self.name);
                return Err(Status::new(Code::Aborted, problem));
            }
            let schema = serde_json::json!(self.table.schema);
            crate::patch::apply(&mut table, &[("schema".into(), schema)].into_iter().collect())?;
        }
        if let Some(cleared) = &cleared {
            table.has_gaps = matches!(cleared, Cleared::Partition(_));
        }
        if cleared.is_some() || self.evolves_from.is_some() {
            table.revise(&mut txn, before, cleared);
            table.rewrite(&mut txn);
        } else {
            table.guard(&mut txn);
        }
        txn.publish(&table.id, &self.segment, 0..self.rows).delete(&self.key());
        self.warehouse.commit(txn).await
    }

    /// Gives the space of unpublished batches back now.
    pub(crate) async fn discard(self) -> Result<()> {
        let (mut txn, key) = (Txn::new(), self.key());
        txn.guard(&key, self.version).delete(&key).drop_staged(&self.table.id, &self.segment);
        self.warehouse.commit(txn).await.map(drop)
    }

    /// Makes the transaction depend on the batches being there, and returns the table as it is.
    async fn guarded(&self, txn: &mut Txn) -> Result<Read<TableRecord>> {
        let table = self.warehouse.same_table(&self.name, &self.table.id).await?;
        let record = self.warehouse.read::<StagingRecord>(&self.key()).await?;
        let brings_schema = matches!(self.placement, Placement::Replace(_));
        let problem = if record.map(|record| record.version) != self.version {
            "waited too long and was removed"
        } else if table.generation != self.table.generation && !brings_schema {
            "was overtaken by one that replaced the schema"
        } else {
            txn.guard(&self.key(), self.version);
            return Ok(table);
        };
        Err(Status::new(
            Code::Aborted,
            format!("the write to {} {problem}; run it again", self.name),
        ))
    }

    fn key(&self) -> String {
        format!("{STAGINGS_PREFIX}{}", self.segment)
    }
}

fn encode(
    batch: &RecordBatch,
    schema: &Schema,
    partition: Option<Partition>,
) -> Result<bytes::Bytes> {
    let mut batch = conform(batch, &arrow_schema(schema))
        .map_err(|error| invalid(format!("the rows do not suit the table: {error}")))?;
    match partition {
        Some(Partition { column: None, micros }) => {
            let times = time_column(vec![micros.start; batch.num_rows()]);
            batch = extended(&batch, [(Extra::Partition, times)]);
        }
        Some(partition) if partition.holds(&batch).contains(&false) => {
            return Err(invalid("Some rows belong to different partitions than the destination"));
        }
        _ => {}
    }
    Ok(BatchWriter::new(batch.schema_ref()).write(&batch))
}
