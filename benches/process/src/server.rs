//! A running `rowonce serve`, and the appends that it is sent.

use std::env;
use std::ffi::OsString;
use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use futures_util::{StreamExt, TryStreamExt, stream};
use rowonce::{Client, LocalStore};
use rowonce_benches::{Format, Workload};
use rowonce_rows::{Batch, JsonEncoder, Plan};
use rowonce_transport::remote::{Options, Remote};
use rowonce_transport::{AppendOptions, Dataset, Table, TableApi, WriteApi};
use rowonce_wire::storage::append_rows_request::{ProtoData, Rows};
use rowonce_wire::storage::append_rows_response::Response;
use rowonce_wire::storage::{AppendRowsRequest, AppendRowsResponse, ProtoSchema};
use rowonce_wire::{DatasetName, ProtoRows, TableName};
use tempfile::TempDir;

/// A process that is killed when it is dropped.
pub(crate) struct Running(pub(crate) Child);

pub(crate) struct Server {
    pub(crate) process: Running,
    pub(crate) remote: Remote,
    pub(crate) folder: TempDir,
    pub(crate) url: String,
}

pub(crate) struct Destination {
    name: TableName,
    plan: Plan,
}

impl Server {
    pub(crate) fn start(binary: &Path) -> Result<Self> {
        Self::start_in(binary, scratch(binary)?)
    }

    /// A node of the cluster that these variables describe.
    pub(crate) fn node(binary: &Path, variables: &[(&str, String)]) -> Result<Self> {
        let folder = scratch(binary)?;
        let mut serve = rowonce(binary, &folder);
        serve.envs(variables.iter().cloned());
        Self::launch(serve, folder)
    }

    /// Another process on the same store.
    pub(crate) fn restarted(self, binary: &Path) -> Result<Self> {
        drop(self.process);
        Self::start_in(binary, self.folder)
    }

    /// The same, once all of the store is compacted.
    pub(crate) fn compacted(self, binary: &Path) -> Result<Self> {
        drop(self.process);
        let compact = rowonce(binary, &self.folder).arg("compact").output()?;
        ensure!(compact.status.success(), "{}", String::from_utf8_lossy(&compact.stderr));
        Self::start_in(binary, self.folder)
    }

    pub(crate) async fn client(&self) -> Result<Client> {
        Ok(Client::connect(&self.url).await?)
    }

    pub(crate) fn start_in(binary: &Path, folder: TempDir) -> Result<Self> {
        let mut serve = rowonce(binary, &folder);
        serve.env("ROWONCE_FILES_ROOT", folder.path());
        Self::launch(serve, folder)
    }

    fn launch(mut serve: Command, folder: TempDir) -> Result<Self> {
        serve.args(["serve", "--listen", "127.0.0.1:0", "--log", "warn"]).stdout(Stdio::piped());
        let (mut process, mut line) = (Running(serve.spawn()?), String::new());
        BufReader::new(process.0.stdout.take().context("no output")?).read_line(&mut line)?;
        let url = line.trim_end().strip_prefix("listening on ").context("serve did not start")?;
        let options = Options { grpc_url: url.into(), rest_url: url.into(), ..Options::default() };
        Ok(Self { process, remote: Remote::new(options)?, folder, url: url.into() })
    }

    /// A table in a dataset of the same name.
    pub(crate) async fn create_table(&self, id: &str, plan: Plan) -> Result<Destination> {
        let dataset = DatasetName::new("bench", id)?;
        let table = Table::new(dataset.table(id)?, plan.schema().clone());
        self.remote.create_dataset(&Dataset::new(dataset)).await?;
        Ok(Destination { name: self.remote.create_table(&table).await?.name, plan })
    }

    pub(crate) async fn table(&self, id: &str) -> Result<Destination> {
        let table = self.client().await?.table(id).await?;
        Ok(Destination { plan: Plan::new(&table.schema), name: table.name })
    }

    /// Sends this on a new connection again and again, and says how long each reply took.
    pub(crate) async fn store_singly(
        &self,
        request: AppendRowsRequest,
        mut goes_on: impl FnMut(usize) -> bool,
    ) -> Result<Vec<Duration>> {
        let (requests, mut queue) = tokio::sync::mpsc::unbounded_channel();
        let queue = stream::poll_fn(move |context| queue.poll_recv(context)).boxed();
        let mut responses = self.remote.append_rows(AppendOptions::default(), queue);
        let mut delays = Vec::new();
        while goes_on(delays.len()) {
            let (request, start) = (request.clone(), Instant::now());
            requests.send(request)?;
            check(responses.try_next().await?.context("the call ended")?)?;
            delays.push(start.elapsed());
        }
        Ok(delays)
    }

    /// Sends these on a new connection without waiting for replies, and waits until all are stored.
    pub(crate) async fn store(&self, requests: Vec<AppendRowsRequest>, gzip: bool) -> Result<()> {
        let (mut unanswered, options) =
            (requests.len(), AppendOptions { gzip, ..Default::default() });
        let mut responses = self.remote.append_rows(options, stream::iter(requests).boxed());
        while let Some(response) = responses.try_next().await? {
            check(response)?;
            unanswered -= 1;
        }
        ensure!(unanswered == 0, "{unanswered} requests got no reply");
        Ok(())
    }

    pub(crate) async fn expect_rows(&self, table: &Destination, sent: usize) -> Result<()> {
        let stored = self.remote.get_table(&table.name).await?.rows;
        ensure!(stored == Some(sent as u64), "{sent} rows were sent, and {stored:?} stored");
        Ok(())
    }
}

impl Destination {
    /// The fewest events that take at least this many bytes.
    pub(crate) fn events(&self, bytes: usize) -> Result<ProtoRows> {
        let (mut encoder, mut batch) = (JsonEncoder::new(&self.plan), Batch::new());
        let (mut lines, mut rows) = (Workload::Events.rows(Format::Ndjson), ProtoRows::default());
        while rows.frames().len() < bytes {
            encoder.encode_line(lines.next().context("no more rows")?.as_bytes(), &mut batch)?;
            batch.take().iter().for_each(|row| rows.push(row));
        }
        Ok(rows.into_shared())
    }

    pub(crate) fn request(&self, rows: ProtoRows) -> AppendRowsRequest {
        let writer_schema =
            Some(ProtoSchema { proto_descriptor: Some(self.plan.descriptor().clone()) });
        AppendRowsRequest {
            write_stream: self.name.default_stream().to_string(),
            rows: Some(Rows::ProtoRows(ProtoData { writer_schema, rows: Some(rows) })),
            ..Default::default()
        }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.0.kill().and_then(|()| self.0.wait()).ok();
    }
}

pub(crate) fn events_plan() -> Plan {
    Plan::new(&Workload::Events.schema())
}

fn check(response: AppendRowsResponse) -> Result<()> {
    match response.response {
        Some(Response::AppendResult(_)) => Ok(()),
        other => bail!("an append was refused: {other:?}"),
    }
}

/// Beside the binary, since the system's temporary folder may be in memory.
pub(crate) fn scratch(binary: &Path) -> Result<TempDir> {
    Ok(TempDir::with_prefix_in("bench-", binary.parent().context("the binary has no folder")?)?)
}

/// With its store in this folder, and no settings from the environment.
pub(crate) fn rowonce(binary: &Path, folder: &TempDir) -> Command {
    let mut command = Command::new(binary);
    command.env_clear().env("ROWONCE_DATA", folder.path().join("data"));
    command
}

pub(crate) async fn open_store(folder: &TempDir) -> Result<Client> {
    let store = LocalStore::open_idle(folder.path().join("data"), None).await?;
    Ok(Client::builder().local(&store))
}

/// A peer's program, which this variable names.
pub(crate) fn installed(variable: &str) -> Result<OsString> {
    env::var_os(variable).with_context(|| format!("set {variable}, or use `cargo xtask bench`"))
}

/// How long the whole process took, and its output.
pub(crate) fn timed(command: &mut Command) -> Result<(Duration, String)> {
    let (program, start) = (command.get_program().display().to_string(), Instant::now());
    let output = command.output().with_context(|| format!("cannot run {program}"))?;
    let (time, complaint) = (start.elapsed(), String::from_utf8_lossy(&output.stderr));
    ensure!(output.status.success(), "{program} failed: {complaint}");
    Ok((time, String::from_utf8(output.stdout)?))
}
