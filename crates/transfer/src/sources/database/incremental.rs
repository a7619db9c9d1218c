//! A run that adds each table's new rows, or upserts them.
//!
//! Every table is read to its end before any is written, since nothing takes an upsert back. A
//! table's mark is its writer's position, so the rows and the mark are saved as one.

use jiff::{SignedDuration, Timestamp};
use rowonce_api::words::count;
use rowonce_client::Error;
use rowonce_client::writer::{SequenceNumber, WriterBuilder};
use rowonce_rows::Plan;
use rowonce_rows::change::{ChangePlan, ChangeType};
use rowonce_transport::Table;
use serde::{Deserialize, Serialize};

use super::extract::{Extract, misfit};
use super::job::{Asset, Job, Mode};
use super::mapping::Mapping;
use super::spool::{Portion, Spool};
use super::watermark::{Mark, Sieve};
use crate::source::{Failure, Run};
use crate::sources::{staging, stored};

/// More than any zone is ahead of UTC.
const FAR_AHEAD: SignedDuration = SignedDuration::from_hours(24);

/// What a table's writer saves.
#[derive(Serialize, Deserialize)]
struct Position {
    mark: Mark,
    /// The run that saved it, and how many rows that wrote.
    run: String,
    rows: u64,
}

/// One table's new rows, which are in the spool.
struct Increment {
    table: Table,
    plan: Writes,
    portions: Vec<Portion>,
    /// What they were read after, as it was stored.
    from: Option<Vec<u8>>,
    to: Position,
}

enum Writes {
    Appends(Plan),
    Upserts(ChangePlan),
}

pub(super) async fn run(run: &Run, job: &Job) -> Result<(), Failure> {
    let (mut spool, mut increments) = (Spool::new()?, Vec::new());
    let (mut due, mut is_committing) = (Vec::new(), false);
    for asset in &job.assets {
        let existing = run.client().find_table(&asset.destination.path()).await?;
        let from = match &existing {
            Some(table) => position(run, job, asset, table).await?,
            None => None,
        };
        match from.as_deref().map(stored::decode::<Position>).transpose()? {
            Some(done) if done.run == run.name() => {
                is_committing = true;
                run.info(format_args!(
                    "Wrote {} to {}",
                    count(done.rows, "row"),
                    asset.destination
                ));
            }
            _ => due.push((asset, existing, from)),
        }
    }
    let read_all = async {
        for (asset, existing, from) in due {
            increments.push(read(run, job, asset, existing.as_ref(), from, &mut spool).await?);
        }
        spool.rewind().await
    };
    match is_committing {
        true => read_all.await?,
        false => run.unless_stopped(read_all).await??,
    }
    for increment in increments {
        increment.write(run, &mut spool).await?;
    }
    Ok(())
}

/// Opening the writer completes whatever its predecessor had saved the intent of.
async fn position(
    run: &Run,
    job: &Job,
    asset: &Asset,
    table: &Table,
) -> Result<Option<Vec<u8>>, Failure> {
    let (writer, state) = (writer(run, table), run.config_state());
    if job.mode == Mode::Append {
        return Ok(writer.exactly_once(state).await?.position().map(Vec::from));
    }
    if table.primary_key().is_empty() {
        let problem = format!(
            "goes to {}, which has no primary key to upsert by; delete that to have it made anew",
            table.name
        );
        return Err(misfit(&asset.table, problem));
    }
    Ok(writer.resumable_upsert(state).await?.position().map(Vec::from))
}

/// A table that is created again is another, and starts without a mark.
fn writer(run: &Run, table: &Table) -> WriterBuilder<()> {
    let name = format!("{}/{}", table.name, table.created_millis.unwrap_or_default());
    run.client().writer(&table.name.path()).name(name)
}

async fn read(
    run: &Run,
    job: &Job,
    asset: &Asset,
    existing: Option<&Table>,
    from: Option<Vec<u8>>,
    spool: &mut Spool,
) -> Result<Increment, Failure> {
    let (id, extract) = (&asset.table, Extract::open(run, job, asset, existing).await?);
    let earlier = from.as_deref().map(stored::decode::<Position>).transpose()?.map(|it| it.mark);
    if earlier.is_none() && job.mode == Mode::Append && existing.is_some_and(|it| it.rows > Some(0))
    {
        run.warn(format_args!("{} has rows already, and gets all of {id}", asset.destination));
    }
    // An upsert is due whenever anything in its row differs.
    let identity = if job.mode == Mode::Append { extract.source_key() } else { &[] };
    let sieve = Sieve::new(&extract.mapping, &asset.watermark, identity, earlier.as_ref());
    let sieve = sieve.map_err(|problem| misfit(id, problem))?;
    let (table, plan) =
        destination(asset, &extract.mapping, existing).map_err(|problem| misfit(id, problem))?;

    let (mut reading, mut portions) = (extract.start(run, plan.rows(), Some(sieve)), Vec::new());
    while let Some(rows) = reading.next().await {
        portions.push(spool.push(&rows).await?);
    }
    let sieve = reading.finish().await?.ok_or(Error::Closed)?;
    let (mark, column) = (sieve.next_mark(earlier.as_ref()), &asset.watermark);
    if sieve.nulls > 0 {
        let rows = count(sieve.nulls, "row");
        run.warn(format_args!("{id}: {column} is NULL in {rows}, which only a first run reads"));
    }
    if mark.micros > Some((Timestamp::now() + FAR_AHEAD).as_microsecond()) {
        run.warn(format_args!(
            "{id}: a row's {column} lies in the future, and no row before it will be read; correct \
             it, and delete {} to start again",
            asset.destination
        ));
    }
    let rows = portions.iter().map(|portion| portion.rows as u64).sum();
    run.info(format_args!("Read {} of {id}", count(rows, "new row")));
    Ok(Increment {
        table,
        plan,
        portions,
        from,
        to: Position { mark, run: run.name().into(), rows },
    })
}

/// The table as it must be. An error continues a sentence about the source's table.
fn destination(
    asset: &Asset,
    mapping: &Mapping,
    existing: Option<&Table>,
) -> Result<(Table, Writes), String> {
    let table = Table::new(asset.destination.clone(), mapping.schema.clone());
    if asset.key.is_empty() {
        return Ok((table, Writes::Appends(Plan::new(&mapping.schema))));
    }
    let column = |name: &String| match mapping.cell(name) {
        Some(cell) => Ok(mapping.destination_name(cell).to_owned()),
        None => Err(format!("has no column {name:?}, which primaryKeys names")),
    };
    let key = asset.key.iter().map(column).collect::<Result<Vec<_>, _>>()?;
    let plan = ChangePlan::new(&table.schema, &key)
        .map_err(|error| format!("does not suit primaryKeys: {error}"))?;
    let columns = |key: &[String]| table.schema.key_columns(key).ok();
    match existing.map(Table::primary_key) {
        Some(own) if columns(&own) != columns(&key) => Err(format!(
            "goes to {}, whose primary key is {own:?} and not {key:?}; change primaryKeys, or \
             delete that table",
            table.name
        )),
        _ => Ok((table.with_primary_key(key), Writes::Upserts(plan))),
    }
}

impl Increment {
    async fn write(self, run: &Run, spool: &mut Spool) -> Result<(), Failure> {
        let builder = writer(run, &staging::provide(run, &self.table).await?);
        let (state, to) = (run.config_state(), stored::encode(&self.to));
        let check = |position: Option<&[u8]>| match position == self.from.as_deref() {
            true => Ok(()),
            false => Err(Error::Superseded),
        };
        match &self.plan {
            Writes::Appends(plan) => {
                let writer = builder.exactly_once(state).await?;
                check(writer.position())?;
                for portion in &self.portions {
                    writer.write_encoded(plan, spool.read(portion).await?).await?;
                    run.heartbeat();
                }
                writer.finish(to).await?;
            }
            Writes::Upserts(plan) => {
                let writer = builder.resumable_upsert(state).await?;
                check(writer.position())?;
                let mut sent = 0;
                for portion in &self.portions {
                    let first = SequenceNumber([writer.epoch(), 0, 0, sent]);
                    writer.upsert_encoded(plan, &spool.read(portion).await?, first).await?;
                    sent += portion.rows as u64;
                    run.heartbeat();
                }
                writer.finish(to).await?;
            }
        }
        run.info(format_args!("Wrote {} to {}", count(self.to.rows, "row"), self.table.name));
        Ok(())
    }
}

impl Writes {
    fn rows(&self) -> &Plan {
        match self {
            Self::Appends(plan) => plan,
            Self::Upserts(plan) => plan.plan(ChangeType::Upsert),
        }
    }
}
