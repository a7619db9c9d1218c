//! The table that a pipe writes to.

use std::collections::HashMap;
use std::time::{SystemTime, UNIX_EPOCH};

use anyhow::{Result, anyhow, bail, ensure};
use rowonce::consumer::{Bundle, Record, StreamedTable};
use rowonce::writer::row::ExactJson;
use rowonce::writer::{BadRow, ChangeType, SequenceNumber, UpsertWriter};
use rowonce::{Client, Error, Schema, Settings};
use serde_json::Value;
use serde_json::value::RawValue;

use super::columns::{check_scales, initial, is_same, merged};
use crate::output;

pub(super) struct Destination {
    client: Client,
    table: String,
    key: Vec<String>,
    source: Client,
    followed: StreamedTable,
    writer: UpsertWriter<()>,
    numbering: Numbering,
    row: Vec<u8>,
    skips_null_keys: bool,
    /// The acknowledged upserts and deletes.
    counts: [u64; 2],
}

/// Numbers changes so that, for each key, the source's last one wins: whichever pipe sends it,
/// however often, and however late a pipe that has stalled sends an older one.
///
/// The time of the change comes first, in the form that a writer by the clock uses. Changes of one
/// millisecond are told apart by their position, which is the same for every pipe. Oracle tells no
/// position. There the time of arrival stands in, since a key's changes always arrive in order and
/// a replay goes on to the last.
#[derive(Default)]
struct Numbering {
    arrived_micros: u64,
    count: u64,
}

impl Destination {
    /// Creates the table, or gives it the columns that it lacks.
    pub(super) async fn open(
        client: &Client,
        table: &str,
        key: Vec<String>,
        source: &Client,
        followed: StreamedTable,
    ) -> Result<Self> {
        let writer = open_writer(client, table, &key, followed.schema()).await?;
        Ok(Self {
            client: client.clone(),
            table: table.into(),
            key,
            source: source.clone(),
            followed,
            writer,
            numbering: Numbering::default(),
            row: Vec::new(),
            skips_null_keys: false,
            counts: [0; 2],
        })
    }

    pub(super) fn skip_null_keys(self, skips_null_keys: bool) -> Self {
        Self { skips_null_keys, ..self }
    }

    /// Returns once the destination has acknowledged all of the bundle's changes.
    pub(super) async fn store(&mut self, bundle: &Bundle) -> Result<()> {
        self.numbering.begin_bundle(micros_now());
        let (mut counts, mut is_fresh) = (self.counts, false);
        for record in bundle.records() {
            let record = record?;
            ensure!(
                record.table_ocid() == self.followed.ocid(),
                "another member has made the group read {}; give each pipe's source its own group",
                record.table_name()
            );
            if !self.render(&record)? && !std::mem::replace(&mut is_fresh, true) {
                self.follow_columns().await?;
                self.render(&record)?;
            }
            let change = if record.is_delete() { ChangeType::Delete } else { ChangeType::Upsert };
            let number = self.numbering.next(record.modified_millis(), record.position());
            match self.writer.apply(change, Some(number), ExactJson(&self.row)).await {
                Ok(()) => counts[usize::from(record.is_delete())] += 1,
                Err(error) => self.refuse(error, &record)?,
            }
        }
        self.flush().await?;
        self.counts = counts;
        Ok(())
    }

    pub(super) fn counts(&self) -> [u64; 2] {
        self.counts
    }

    /// Returns whether the source, as last seen, has all of the record's fields.
    fn render(&mut self, record: &Record) -> Result<bool> {
        self.row.clear();
        Ok(self.followed.write_exact_row(record, &mut self.row)?)
    }

    async fn follow_columns(&mut self) -> Result<()> {
        self.flush().await?;
        let known = self.followed.schema().clone();
        self.followed = self.source.streamed_table(self.followed.ocid(), None).await?;
        if *self.followed.schema() != known {
            let schema = self.followed.schema();
            self.writer = open_writer(&self.client, &self.table, &self.key, schema).await?;
        }
        Ok(())
    }

    /// The key's columns with their JSON in the rendered row, which is `null` if they have none.
    fn key_values(&self) -> Vec<(&str, &str)> {
        let row: HashMap<String, &RawValue> = serde_json::from_slice(&self.row).unwrap_or_default();
        let value = |name| row.iter().find(|it| is_same(it.0, name)).map(|(_, &value)| value.get());
        self.key.iter().map(|name| (&**name, value(name).unwrap_or("null"))).collect()
    }

    /// Fails for the rendered row, unless it is one to pass over.
    fn refuse(&self, error: Error, record: &Record) -> Result<()> {
        let values = self.key_values();
        let pair = |(name, value): &(&str, &str)| format!("{}:{value}", Value::from(*name));
        let key = values.iter().map(pair).collect::<Vec<_>>().join(",");
        let change = format!("event {} with the key {{{key}}}", record.id());
        match (values.iter().find(|(_, value)| *value == "null"), error) {
            (Some(_), Error::BadRow(_)) if self.skips_null_keys => {
                output::note(format_args!("Skipped {change}"));
                Ok(())
            }
            (Some((column, _)), Error::BadRow(_)) => bail!(
                "{change} does not fit {}: the key's column {column} is NULL. It is not \
                 committed; add --skip-null-keys to pass over such rows",
                self.table
            ),
            (_, error) => Err(self.explain(error, &change)),
        }
    }

    async fn flush(&self) -> Result<()> {
        self.writer.flush().await.map_err(|error| self.explain(error, "a change"))?;
        Ok(())
    }

    fn explain(&self, error: Error, change: &str) -> anyhow::Error {
        let Error::BadRow(bad) = error else { return error.into() };
        let BadRow { column, reason, .. } = *bad;
        let column = column.map(|name| format!(" in the column {name}")).unwrap_or_default();
        anyhow!(
            "{change} does not fit {}{column}: {reason}. It is not committed; for a NULL, make the \
             column NULLABLE and run this again; otherwise create the table anew with a column \
             that holds the value, such as a STRING, and add --force-reset",
            self.table
        )
    }
}

impl Numbering {
    fn begin_bundle(&mut self, now_micros: u64) {
        // A clock that is set back must not make later changes lose.
        self.arrived_micros = self.arrived_micros.max(now_micros);
    }

    fn next(&mut self, modified_millis: i64, position: Option<u64>) -> SequenceNumber {
        self.count += 1;
        let millis = modified_millis.try_into().unwrap_or(0_u64);
        let [high, low] = position.map_or([self.arrived_micros, self.count], |it| [it, 0]);
        SequenceNumber([millis / 1000, millis % 1000 * 1_000_000, high, low])
    }
}

async fn open_writer(
    client: &Client,
    table: &str,
    key: &[String],
    source: &Schema,
) -> Result<UpsertWriter<()>> {
    let initial = Schema::new(initial(source.fields(), key))?;
    let open = || client.writer(table).create_with(&initial).primary_key(key).upsert();
    // It creates the table, or checks its key before anything is changed.
    let writer = open().await?;
    let mut current = writer.schema();
    check_scales(table, current.fields(), source.fields())?;
    let wanted = Schema::new(merged(current.fields(), source.fields()))?;
    if wanted == current {
        return Ok(writer);
    }
    output::note(format_args!("Adding the source's new columns to {table}"));
    // Only this call is safe beside another pipe's, but it cannot add to a STRUCT.
    let added = Schema::new(wanted.fields()[current.fields().len()..].iter().cloned())?;
    current = client.add_columns(table, &added).await?.schema;
    let wanted = Schema::new(merged(current.fields(), source.fields()))?;
    if wanted != current {
        let patch = Settings::from_iter([("schema".into(), serde_json::to_value(wanted)?)]);
        client.patch_table(table, &patch).await?;
    }
    Ok(open().await?)
}

fn micros_now() -> u64 {
    SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |since| since.as_micros() as u64)
}

#[cfg(test)]
mod tests {
    use super::Numbering;

    #[test]
    fn with_positions_every_pipe_gives_a_change_the_same_number() {
        let (mut first, mut second) = (Numbering::default(), Numbering::default());
        first.begin_bundle(900);
        let [early, late] = [7, 8].map(|position| first.next(1500, Some(position)));
        assert_eq!(second.next(1500, Some(8)), late);
        assert!(early < late && late < second.next(1501, Some(0)), "a new table starts at 0");
    }

    #[test]
    fn without_positions_a_successor_wins_a_tie_and_a_later_change_wins_over_any_clock() {
        let (mut stalled, mut successor) = (Numbering::default(), Numbering::default());
        stalled.begin_bundle(100);
        let [a, b] = [1500, 1500].map(|millis| stalled.next(millis, None));
        successor.begin_bundle(200);
        let c = successor.next(1500, None);
        successor.begin_bundle(50);
        let d = successor.next(1500, None);
        assert!(a < b && b < c && c < d && d < Numbering::default().next(1501, None));
    }
}
