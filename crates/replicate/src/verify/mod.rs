//! Compares a source's tables with their copies, value by value.

mod ledger;

use rowonce_client::Client;
use rowonce_rows::arrow::{Decoder, Printer, RecordBatch};
use rowonce_rows::{Batch, Schema};
use serde::Serialize;
use serde_json::Value;
use tokio::sync::mpsc;

use self::ledger::{Entry, Ledger, Side};
use crate::engine::catalog::selected;
use crate::engine::fault::{Fault, Result};
use crate::engine::layout::{Effect, Layout, Stamp};
use crate::engine::target::{METADATA, Style, Target, name_of};
use crate::source::{Copy, Piece, Source, TableId};
use crate::state::Problem;
use crate::{Mode, Spec};

/// How one table compares.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Comparison {
    /// The source's table.
    pub table: String,
    /// Its copy.
    pub destination: String,
    /// The rows in the source.
    pub source_rows: u64,
    /// The rows in the copy, once its changes are netted.
    pub destination_rows: u64,
    /// How many keys differ.
    pub differing: u64,
    /// The first of those.
    pub differences: Vec<Difference>,
    /// Why it could not be compared.
    pub error: Option<String>,
}

/// A key whose row differs.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Difference {
    /// Its columns and values. Without a key, that is the whole row.
    pub key: Vec<(String, Option<String>)>,
    /// How.
    pub kind: DifferenceKind,
    /// The columns that differ.
    pub columns: Vec<Mismatch>,
}

/// How a row differs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum DifferenceKind {
    /// Only the source has it.
    Missing,
    /// Only the copy has it.
    Extra,
    /// Both have it, with other values.
    Changed,
}

/// A value that differs, as `cat` prints it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the names say it all")]
pub struct Mismatch {
    pub column: String,
    pub source: Option<String>,
    pub destination: Option<String>,
}

/// Turns the rows of either side into entries.
struct Reading {
    printer: Printer,
    columns: Vec<usize>,
    key: Vec<usize>,
    metadata: usize,
    style: Style,
}

impl Comparison {
    /// Whether it was compared, and nothing differs.
    pub fn is_equal(&self) -> bool {
        self.error.is_none() && self.differing == 0
    }
}

/// Compares each selected table, and lists up to `max_listed` keys of each. A row that changes
/// meanwhile, or whose change is still under way, may be listed too.
///
/// An append-only copy is netted to each key's last change. The write mode is taken from the copy.
pub async fn verify(
    client: &Client,
    source: &dyn Source,
    spec: &Spec,
    max_listed: usize,
) -> Result<Vec<Comparison>, Problem> {
    let mut tables = source.tables().await.map_err(|error| Fault::from(error).problem())?;
    tables.sort_by(|a, b| a.id.cmp(&b.id));
    let mut comparisons = Vec::new();
    for table in tables.iter().filter(|table| spec.selection.has_table(&table.id)) {
        let mut comparison = Comparison { table: table.id.to_string(), ..Comparison::default() };
        match compare(client, source, spec, &table.id, max_listed, &mut comparison).await {
            Ok(()) => {}
            Err(Fault::Table(problem)) => comparison.error = Some(problem.message),
            Err(Fault::Source(error)) if error.kind == crate::source::ErrorKind::Refused => {
                comparison.error = Some(error.message);
            }
            Err(fault) => return Err(fault.problem()),
        }
        comparisons.push(comparison);
    }
    Ok(comparisons)
}

async fn compare(
    client: &Client,
    source: &dyn Source,
    spec: &Spec,
    id: &TableId,
    max_listed: usize,
    comparison: &mut Comparison,
) -> Result<()> {
    let name = name_of(client.project(), &spec.datasets, id).map_err(unfit)?.to_string();
    comparison.destination.clone_from(&name);
    let missing = || unfit(format_args!("{name} does not exist"));
    let found = client.find_table(&name).await?.ok_or_else(missing)?;
    let snapshot = source.snapshot(id).await?;
    let table = selected(spec, snapshot.table().clone());
    let mode = Mode::of_copy(&found).ok_or_else(|| unfit(format_args!("{name} is no copy")))?;
    let target = Target::new(found, mode, &table);
    let cells: Vec<_> = table.columns.iter().map(|it| Some((&it.name[..], it.kind?))).collect();
    let lacking =
        || unfit(format_args!("{name} lacks a column of its source, or has another type"));
    let mut layout = Layout::new(&target, &cells).ok_or_else(lacking)?;
    let (schema, mut ledger) = (target.schema.relaxed(|_| true), Ledger::new());

    // The source's rows take the way of a backfill's, so that both sides are spelled alike.
    let reading = Reading::new(&schema, &layout, target.style)?;
    let decoder = Decoder::new(layout.plan.schema(), layout.plan.descriptor()).map_err(unfit)?;
    let own: Vec<_> = (0..schema.fields().len()).collect();
    let columns: Vec<_> = table.columns.iter().map(|column| column.name.clone()).collect();
    let (sender, mut pieces) = mpsc::channel(2);
    let copy = snapshot.copy(Copy { columns: columns.clone(), ..Copy::default() }, sender);
    let note = async {
        let mut batch = Batch::new();
        while let Some(piece) = pieces.recv().await {
            let Piece::Rows(rows) = piece else { continue };
            rows.iter().try_for_each(|row| {
                layout.encode(row, Effect::Insert, &Stamp::default(), &mut batch)
            })?;
            let decoded = decoder.decode(&batch.take()).map_err(unfit)?;
            reading.note(&decoded.project(&own).map_err(unfit)?, Side::Source, &mut ledger)?;
        }
        Ok::<_, Fault>(())
    };
    tokio::try_join!(async { Ok(copy.await?) }, note)?;

    let mut scan = client.scan(&name).await?;
    let reading = Reading::new(scan.schema(), &layout, target.style)?;
    while let Some(batch) = scan.next_batch().await? {
        reading.note(&batch, Side::Destination, &mut ledger)?;
    }
    let is_key = |name: &&String| reading.key.is_empty() || table.key.contains(name);
    let key: Vec<_> = columns.iter().filter(is_key).cloned().collect();
    ledger.balance(&key, &columns, max_listed, comparison).map_err(no_room)
}

impl Reading {
    fn new(schema: &Schema, layout: &Layout, style: Style) -> Result<Self> {
        let metadata = schema.position(METADATA).ok_or_else(|| unfit("its copy has changed"))?;
        let (columns, key) = (layout.filled(), layout.key_columns());
        Ok(Self { printer: Printer::new(schema), columns, key, metadata, style })
    }

    fn note(&self, batch: &RecordBatch, side: Side, ledger: &mut Ledger) -> Result<()> {
        for cells in self.printer.cells(batch).map_err(unfit)? {
            let pick = |columns: &[usize]| columns.iter().map(|&at| cells[at].clone()).collect();
            let metadata = cells[self.metadata].as_deref().filter(|_| self.style != Style::Keyed);
            let metadata: Value = metadata.and_then(|it| it.parse().ok()).unwrap_or_default();
            let removes = metadata["is_deleted"] == true
                || metadata["change_type"].as_str().is_some_and(|kind| kind.ends_with("DELETE"));
            let rank = metadata["change_sequence_number"].as_str().unwrap_or_default().into();
            let (key, row) = match &self.key[..] {
                [] => (pick(&self.columns), None),
                key => (pick(key), Some(pick(&self.columns))),
            };
            ledger.add(&Entry { key, row, side, removes, rank }).map_err(no_room)?;
        }
        Ok(())
    }
}

fn unfit(problem: impl ToString) -> Fault {
    Fault::table("NOT_COMPARABLE", problem)
}

fn no_room(error: std::io::Error) -> Fault {
    unfit(format_args!(
        "the temporary files cannot be used: {error}; set TMPDIR or free some space"
    ))
}
