//! Files in a bucket or a folder. The four sources differ in their parameters and in where they look.

mod attempt;
mod bucket;
mod catalog;
mod choice;
mod folder;
mod history;
mod intent;
use crate::sources::parameters::refuse;

pub(super) mod journal;
mod options;
mod pattern;
mod place;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use jiff::Timestamp;
use rowonce_schedule::Template;
use rowonce_transport::async_trait;
use rowonce_wire::transfer::DataSource;
use rowonce_wire::{DatasetName, Status};

use self::bucket::{Bucket, Service};
use self::folder::{Folder, Reach};
use self::options::Options;
use self::place::Place;
use super::Settings;
use crate::source::{Draft, Failure, Params, Rules, Run, Source};

const TABLE: &str = "destination_table_name_template";

enum Files {
    Bucket(Service),
    Local(Reach),
}

pub(super) fn all(settings: &Settings) -> Result<Vec<Arc<dyn Source>>, Status> {
    let buckets = [Service::CloudStorage, Service::S3, Service::Azure].map(Files::Bucket);
    let all = buckets.into_iter().chain([Files::Local(Reach::of(settings)?)]);
    Ok(all.map(|files| Arc::new(files) as _).collect())
}

#[async_trait]
impl Source for Files {
    fn metadata(&self) -> DataSource {
        match self {
            Self::Bucket(service) => catalog::bucket(*service),
            Self::Local(_) => catalog::local(),
        }
    }

    fn rules(&self) -> Rules {
        match self {
            Self::Bucket(service) => catalog::rules(*service),
            Self::Local(_) => Rules::default(),
        }
    }

    async fn check(&self, draft: &Draft<'_>) -> Result<(), Status> {
        let now = Timestamp::now();
        table(draft.params, draft.dataset, now)?;
        Options::of(draft.params)?;
        self.place(draft.params, now).map(drop)
    }

    fn tables(&self, params: &Params, run_time: Timestamp) -> Vec<String> {
        let table = template(params, TABLE).map(|it| it.render(run_time));
        table.iter().map(|table| without_decorator(table).into()).collect()
    }

    async fn run(&self, run: &Run) -> Result<(), Failure> {
        let (params, run_time) = (run.params(), run.run_time());
        let (table, options) = (table(params, run.dataset(), run_time)?, Options::of(params)?);
        attempt::attempt(run, &*self.place(params, run_time)?, &table, &options).await
    }
}

impl Files {
    fn place(&self, params: &Params, run_time: Timestamp) -> Result<Box<dyn Place>, Status> {
        Ok(match self {
            Self::Bucket(service) => Box::new(Bucket::new(*service, params, run_time)?),
            Self::Local(reach) => Box::new(Folder::new(reach, params, run_time)?),
        })
    }
}

/// A run's table, with its decorator.
fn table(params: &Params, dataset: &DatasetName, run_time: Timestamp) -> Result<String, Status> {
    let table = template(params, TABLE)?.render(run_time);
    let id = without_decorator(&table);
    dataset.table(id).map_err(|error| refuse(TABLE, error))?;
    if let Some((_, partition)) = table.split_once('$') {
        rowonce_load::check_partition(partition).map_err(|error| refuse(TABLE, error))?;
    }
    Ok(table)
}

fn without_decorator(table: &str) -> &str {
    table.split_once('$').map_or(table, |(id, _)| id)
}

fn template(params: &Params, id: &str) -> Result<Template, Status> {
    params.text(id).unwrap_or_default().parse().map_err(|error| refuse(id, error))
}

/// A STRING, unless it is empty, which is how forms send one that was left out.
fn given<'a>(params: &'a Params, id: &str) -> Option<&'a str> {
    params.text(id).filter(|text| !text.is_empty())
}
