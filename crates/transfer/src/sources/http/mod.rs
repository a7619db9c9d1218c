//! Reports over HTTP, from sources that an operator declares in a TOML file.

mod declaration;
mod destination;
mod download;
mod loading;
mod metadata;
mod oauth;
mod request;
#[cfg(test)]
mod tests;
mod values;
mod web;

use std::io::Read;
use std::path::Path;
use std::sync::Arc;

use jiff::Timestamp;
use rowonce_load::Report;
use rowonce_transport::async_trait;
use rowonce_wire::transfer::DataSource;
use rowonce_wire::{Code, Status};

use self::declaration::{Declared, File};
use self::destination::Destination;
use self::download::Download;
use self::oauth::Oauth;
use self::request::Endpoint;
use self::values::Values;
use super::created;
use super::files::journal::count;
use crate::source::{Credentials, Draft, Failure, Grant, Params, Rules, Run, Source, invalid};

const VERSION: u32 = 1;
const MAX_FILE_BYTES: u64 = 16 << 20;

struct Http {
    metadata: DataSource,
    secrets: Vec<String>,
    endpoint: Endpoint,
    destination: Destination,
    oauth: Option<Arc<Oauth>>,
}

/// Adds the file's sources to the others. An error names the line and the key.
pub(super) fn add_declared(path: &Path, sources: &mut Vec<Arc<dyn Source>>) -> Result<(), Status> {
    let text = read_text(path).map_err(invalid)?;
    // No error quotes a line, which may hold the client's secret.
    let at = |offset: usize, problem: &str| {
        let line = 1 + text.bytes().take(offset).filter(|&byte| byte == b'\n').count();
        invalid(format!("{}, line {line}: {problem}", path.display()))
    };
    let file: File = toml::from_str(&text).map_err(|error| {
        let span = error.span().unwrap_or_default();
        at(span.start, &format!("{}{}", error.message(), hint(&text, span.start, error.message())))
    })?;
    if file.version.is_some_and(|version| version != VERSION) {
        return Err(at(0, &format!("this rowonce reads only version = {VERSION}; upgrade it")));
    }
    if file.source.is_empty() {
        return Err(at(0, "it declares no source; begin one with [[source]]"));
    }
    let mut ids: Vec<_> = sources.iter().map(|it| it.metadata().data_source_id).collect();
    for declared in &file.source {
        let (start, declared) = (declared.span().start, declared.get_ref());
        let refuse = |problem: String| at(start, &format!("source {:?}: {problem}", declared.id));
        if ids.contains(&declared.id) {
            return Err(refuse("another source has that id".into()));
        }
        ids.push(declared.id.clone());
        sources.push(Arc::new(Http::new(declared, path.parent().unwrap_or(path)).map_err(refuse)?));
    }
    Ok(())
}

/// For the slips that the parser's own words do not explain.
fn hint(text: &str, offset: usize, message: &str) -> &'static str {
    let (before, after) = text.split_at_checked(offset).unwrap_or_default();
    let line = [before.rsplit('\n').next(), after.split('\n').next()];
    let has = |is_odd: fn(char) -> bool| line.iter().flatten().any(|part| part.contains(is_odd));
    if message.starts_with("invalid type: string") {
        "; write numbers, true and false without quotes, and lists in brackets"
    } else if has(is_odd_space) {
        "; the line has a no-break or invisible space, so type it anew"
    } else if has(|char| matches!(char, '“' | '”' | '„' | '‘' | '’')) {
        "; the line has curly quotes, where TOML needs straight ones"
    } else {
        ""
    }
}

/// Such as text from a web page has.
fn is_odd_space(char: char) -> bool {
    !char.is_ascii() && char.is_whitespace() || matches!(char, '\u{200b}' | '\u{feff}')
}

fn read_text(path: &Path) -> Result<String, String> {
    let (mut bytes, name) = (Vec::new(), path.display());
    let file = std::fs::File::open(path);
    let read = file.and_then(|file| file.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes));
    if read.map_err(|error| format!("cannot read {name}: {error}"))? as u64 > MAX_FILE_BYTES {
        return Err(format!("{name} is over the limit of {} MiB", MAX_FILE_BYTES >> 20));
    }
    match encoding_rs::UTF_8.decode(&bytes) {
        (text, _, false) => Ok(text.into()),
        _ => Err(format!("{name} is not UTF-8; save it in that encoding")),
    }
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
