//! A run that replaces each table.

use rowonce_api::words::count;
use rowonce_rows::Plan;
use rowonce_transport::Table;

use super::extract::Extract;
use super::job::Job;
use crate::source::{Failure, Run};
use crate::sources::staging::{self, Stager, Staging, Swap};

pub(super) async fn run(run: &Run, job: &Job) -> Result<(), Failure> {
    staging::replace(run, &Full { run, job }).await.map(drop)
}

struct Full<'a> {
    run: &'a Run,
    job: &'a Job,
}

impl Stager for Full<'_> {
    type Note = ();

    async fn stage(&self, staging: &mut Staging<'_>) -> Result<Vec<Swap<()>>, Failure> {
        let (&Self { run, job }, mut swaps) = (self, Vec::new());
        for asset in &job.assets {
            let existing = run.client().find_table(&asset.destination.path()).await?;
            let extract = Extract::open(run, job, asset, existing.as_ref()).await?;
            let mut table = Table::new(asset.destination.clone(), extract.mapping.schema.clone());
            if let Some(key) = existing.map(|it| it.primary_key()).filter(|key| !key.is_empty()) {
                table = table.with_primary_key(key);
            }
            let (writer, plan) = (staging.open(&table).await?, Plan::new(&table.schema));
            let mut reading = extract.start(run, &plan, None);
            while let Some(rows) = reading.next().await {
                writer.write_encoded(&plan, rows).await?;
            }
            reading.finish().await?;
            let swap = Swap::of(writer, table, ()).await?;
            run.info(format_args!("Read {} of {}", count(swap.rows, "row"), asset.table));
            swaps.push(swap);
        }
        Ok(swaps)
    }
}
