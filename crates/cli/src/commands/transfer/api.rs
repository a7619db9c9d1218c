//! The Data Transfer API, of the embedded store or of a server.

use std::time::Duration;

use anyhow::{Result, anyhow, bail};
use prost::{Message, Name};
use rowonce::{Code, Status};
use rowonce_api::name::last_id;
use rowonce_transfer::Transfers;
use rowonce_transport::remote::Remote;
use rowonce_wire::transfer::{
    DataSource, GetDataSourceRequest, GetTransferConfigRequest, ListTransferConfigsRequest,
    ListTransferConfigsResponse, TransferConfig,
};

use super::Settings;
use crate::global::Global;

const REPLY_TIMEOUT: Duration = Duration::from_secs(300);

pub(super) struct Api {
    pub(super) home: Home,
    /// `projects/ID`
    pub(super) parent: String,
    /// Where rows go, for people to read.
    pub(super) destination: String,
    pub(super) is_json: bool,
    pub(super) retry_for: Duration,
}

pub(super) enum Home {
    Store(Transfers),
    Server(Remote),
}

impl Api {
    pub(super) async fn open(global: &Global, settings: Settings, waits: bool) -> Result<Self> {
        let (home, client) = if global.kind() == "server" {
            let client = global.client().await?;
            (Home::Server(global.server()?.expect("the endpoint is one")), client)
        } else {
            let (client, store) = global.client_and_store().await?;
            (Home::Store(settings.for_command(global, &store, &client, waits).await?), client)
        };
        Ok(Self {
            home,
            parent: format!("projects/{}", client.project()),
            destination: client.destination().into(),
            is_json: global.json,
            retry_for: global.retry_for,
        })
    }

    /// Calls the method that the request is named after.
    pub(super) async fn ask<Q, A>(&self, request: Q) -> Result<A, Status>
    where
        Q: Name + 'static,
        A: Message + Default + 'static,
    {
        let server = match &self.home {
            Home::Store(transfers) => return transfers.ask(request).await,
            Home::Server(server) => server,
        };
        let service = Transfers::SERVICES.into_iter().find(|it| it.starts_with(Q::PACKAGE));
        let method = Q::NAME.trim_end_matches("Request");
        let call = server.call_grpc(service.expect("it is a request of one"), method, request);
        tokio::time::timeout(REPLY_TIMEOUT, call).await.unwrap_or_else(|_| {
            let silent = format!("{} was silent for {REPLY_TIMEOUT:?}", self.destination);
            Err(Status::new(Code::DeadlineExceeded, silent))
        })
    }

    /// The entries of a list's pages, up to a limit.
    pub(super) async fn list<Q, A, T>(
        &self,
        limit: usize,
        request: impl Fn(String) -> Q,
        open: impl Fn(A) -> (Vec<T>, String),
    ) -> Result<Vec<T>, Status>
    where
        Q: Name + 'static,
        A: Message + Default + 'static,
    {
        let (mut all, mut token) = (Vec::new(), String::new());
        loop {
            let page;
            (page, token) = open(self.ask(request(token)).await?);
            all.extend(page);
            if token.is_empty() || all.len() >= limit {
                all.truncate(limit);
                return Ok(all);
            }
        }
    }

    pub(super) async fn source(&self, id: &str) -> Result<DataSource, Status> {
        self.ask(GetDataSourceRequest { name: format!("{}/dataSources/{id}", self.parent) }).await
    }

    pub(super) async fn configs(&self, sources: &[String]) -> Result<Vec<TransferConfig>, Status> {
        let request = |page_token| ListTransferConfigsRequest {
            parent: self.parent.clone(),
            data_source_ids: sources.into(),
            page_token,
            page_size: 0,
        };
        let open = |it: ListTransferConfigsResponse| (it.transfer_configs, it.next_page_token);
        self.list(usize::MAX, request, open).await
    }

    /// By its resource name, its id or its display name.
    pub(super) async fn config(&self, wanted: &str) -> Result<TransferConfig> {
        let get = |name: String| self.ask(GetTransferConfigRequest { name });
        if wanted.starts_with("projects/") {
            return Ok(get(wanted.into()).await?);
        }
        match get(format!("{}/transferConfigs/{wanted}", self.parent)).await {
            Err(it) if matches!(it.code(), Code::NotFound | Code::InvalidArgument) => {}
            found => return Ok(found?),
        }
        let mut named = self.configs(&[]).await?;
        named.retain(|config| !wanted.is_empty() && config.display_name == wanted);
        match &named[..] {
            [only] => Ok(get(only.name.clone()).await?),
            [] => bail!(Status::new(
                Code::NotFound,
                format_args!(
                    "there is no transfer config {wanted:?} in {} ({}); `rowonce transfer ls` lists them",
                    self.destination, self.parent
                )
            )),
            [a, b, ..] => Err(anyhow!(
                "{} configs are named {wanted:?}, such as {} and {}; give an id",
                named.len(),
                last_id(&a.name),
                last_id(&b.name)
            )),
        }
    }
}
