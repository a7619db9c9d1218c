//! Reports over HTTP, from sources that an operator declares in a TOML file.

mod declaration;
mod destination;
mod download;
mod file;
mod loading;
mod metadata;
mod oauth;
mod request;
use rowonce_api::words::count;

#[cfg(test)]
mod tests;
mod values;
mod web;

use std::path::Path;
use std::sync::Arc;

use jiff::Timestamp;
use rowonce_load::Report;
use rowonce_transport::async_trait;
use rowonce_wire::transfer::DataSource;
use rowonce_wire::{Code, Status};

use self::declaration::Declared;
use self::destination::Destination;
use self::download::Download;
pub(super) use self::file::add_declared;
use self::oauth::Oauth;
use self::request::Endpoint;
use self::values::Values;
use super::created;
use crate::source::{Credentials, Draft, Failure, Grant, Params, Rules, Run, Source, invalid};

struct Http {
    metadata: DataSource,
    secrets: Vec<String>,
    endpoint: Endpoint,
    destination: Destination,
    oauth: Option<Arc<Oauth>>,
}

impl Http {
    fn new(declared: &Declared, folder: &Path) -> Result<Self, String> {
        let secrets = declared.parameter.iter().filter(|it| it.secret).map(|it| it.id.clone());
        let oauth = declared.oauth.as_ref().map(|oauth| Oauth::new(oauth, folder)).transpose()?;
        Ok(Self {
            metadata: metadata::of(declared)?,
            secrets: secrets.collect(),
            endpoint: Endpoint::new(declared)?,
            destination: Destination::new(declared)?,
            oauth: oauth.map(Arc::new),
        })
    }

    fn values(&self, params: &Params, run_time: Timestamp) -> Values {
        Values::new(&self.metadata.parameters, &self.secrets, params, run_time)
    }

    /// There is no report if the day has no rows and there is no table to clear it in.
    async fn fetch_and_load(
        &self,
        run: &Run,
        values: &Values,
        folder: &Path,
    ) -> Result<Option<Report>, Failure> {
        let download = Download::new(run, self.endpoint.request(values)?, self.oauth.as_ref())?;
        let (pages, bytes) = run.unless_stopped(download.save(folder)).await??;
        let table = run.table(&self.destination.place(values).0);
        let is_missing = run.client().find_table(&table).await?.is_none();
        if is_missing && bytes == 0 && !self.destination.has_schema() {
            return Ok(None);
        } else if is_missing {
            created::note(run, &table).await?;
        }
        let infers = !self.destination.has_schema() && created::is_noted(run, &table).await?;
        let load = self.destination.load(run, values, &pages);
        let report = loading::complete(run, load, folder, pages.len()).await?;
        // Types that were inferred from a header alone would not suit the next day's rows.
        if infers && report.written == 0 {
            run.client().delete_table_if_empty(&run.client().table(&table).await?).await?;
        }
        Ok(Some(report))
    }
}

#[async_trait]
impl Source for Http {
    fn metadata(&self) -> DataSource {
        self.metadata.clone()
    }

    fn rules(&self) -> Rules {
        Rules { secrets: self.secrets.clone(), ..Rules::default() }
    }

    async fn check(&self, draft: &Draft<'_>) -> Result<(), Status> {
        let values = self.values(draft.params, Timestamp::now());
        self.endpoint.request(&values)?;
        let table = draft.dataset.table(&self.destination.place(&values).0);
        table.map(drop).map_err(|error| invalid(format!("params: they name no table: {error}")))
    }

    fn tables(&self, params: &Params, run_time: Timestamp) -> Vec<String> {
        vec![self.destination.place(&self.values(params, run_time)).0]
    }

    async fn run(&self, run: &Run) -> Result<(), Failure> {
        let values = self.values(run.params(), run.run_time());
        let folder = download::folder(run)?;
        let earlier = loading::settle(run, &self.destination.load(run, &values, &[])).await;
        let loaded = match earlier {
            Ok(None) => self.fetch_and_load(run, &values, folder.path()).await,
            settled => settled,
        };
        let report = created::settle(run, loaded).await?;
        let (table, partition) = self.destination.place(&values);
        let (written, rejected) = report.map_or((0, 0), |it| (it.written, it.rejected));
        run.info(format_args!("{table}${partition} now has {}", count(written, "row")));
        if rejected > 0 {
            run.warn(format_args!("Left out {}", count(rejected, "bad record")));
        }
        Ok(())
    }

    async fn authorize(&self, code: &str) -> Result<Grant, Status> {
        match &self.oauth {
            Some(oauth) => oauth.exchange(code).await,
            None => Err(invalid("authorization_code: this data source takes none; leave it out")),
        }
    }

    async fn accepts(&self, credentials: &Credentials) -> Result<bool, Status> {
        let Some(oauth) = &self.oauth else { return Ok(false) };
        match oauth.refresh(credentials).await {
            Err(status) if status.code() == Code::Unauthenticated => Ok(false),
            other => other.map(|_| true),
        }
    }
}
