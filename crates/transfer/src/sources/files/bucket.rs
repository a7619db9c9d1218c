//! Objects in Cloud Storage, S3, Azure Blob Storage, and stores that speak like them.

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use object_store::aws::{AmazonS3Builder, resolve_bucket_region};
use object_store::azure::{MicrosoftAzureBuilder, split_sas};
use object_store::gcp::GoogleCloudStorageBuilder;
use object_store::list::{PaginatedListOptions, PaginatedListStore};
use object_store::path::Path as Key;
use object_store::{ClientOptions, ObjectMeta, ObjectStore, ObjectStoreExt, RetryConfig};
use rowonce_load::input::{Location, bucket_failure};
use rowonce_transport::async_trait;
use rowonce_wire::Status;
use tokio::sync::OnceCell;
use url::Url;
use xxhash_rust::xxh3::xxh3_64;

use super::pattern::Pattern;
use super::place::{Found, Place, check_count};
use super::{given, template};
use crate::source::{Failure, Params, Run};
use crate::sources::load_errors::unreadable;
use crate::sources::parameters::refuse;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Service {
    CloudStorage,
    S3,
    Azure,
}

pub(super) struct Bucket {
    service: Service,
    name: String,
    /// What stands before a key in a file's name.
    root: String,
    pattern: Pattern,
    endpoint: Option<String>,
    params: Params,
    store: OnceCell<Arc<dyn Store>>,
}

trait Store: ObjectStore + PaginatedListStore {}

impl<S: ObjectStore + PaginatedListStore> Store for S {}

impl Service {
    pub(super) fn path_parameter(self) -> &'static str {
        if self == Self::CloudStorage { "data_path_template" } else { "data_path" }
    }
}

impl Bucket {
    /// Checks the parameters, and reaches no network.
    pub(super) fn new(service: Service, params: &Params, time: Timestamp) -> Result<Self, Status> {
        let id = service.path_parameter();
        let path = template(params, id)?.render(time);
        let text = |id| params.text(id).unwrap_or_default();
        let (scheme, name, key) = match service {
            Service::CloudStorage => split_url(id, "gs", text(id), &path)?,
            Service::S3 => split_url(id, "s3", text(id), &path)?,
            Service::Azure if path.contains("://") => {
                return Err(refuse(id, "give a path inside the container, not a URL"));
            }
            Service::Azure => ("az", text("container"), path.trim_start_matches('/')),
        };
        let pattern = match service {
            Service::CloudStorage => Pattern::within_folders(key),
            _ => Pattern::across_folders(key),
        };
        if Key::parse(key).is_err() || key.starts_with('/') {
            return Err(refuse(id, "no part of it may be empty, `.`, `..` or a control character"));
        }
        check_credentials(service, params)?;
        let account = given(params, "storage_account").map(|account| format!("{account}/"));
        Ok(Self {
            service,
            name: name.into(),
            root: format!("{scheme}://{}{name}/", account.unwrap_or_default()),
            pattern: pattern.map_err(|problem| refuse(id, problem))?,
            endpoint: given(params, "endpoint_url").map(endpoint).transpose()?,
            params: params.clone(),
            store: OnceCell::new(),
        })
    }

    async fn store(&self) -> Result<&Arc<dyn Store>, Failure> {
        let store = self.store.get_or_try_init(|| self.connect()).await;
        store.map_err(|error| failure(&self.root, &error))
    }

    /// The process's own credentials go to Google alone, and never to a config's endpoint.
    async fn connect(&self) -> object_store::Result<Arc<dyn Store>> {
        rowonce_load::input::prepare_tls();
        let text = |id| self.params.text(id).unwrap_or_default();
        let client = ClientOptions::new().with_allow_http(self.endpoint.is_some());
        // The run is tried again too, so a long outage need not be waited out here.
        let retry_timeout = Duration::from_secs(60);
        let retry = RetryConfig { max_retries: 4, retry_timeout, ..RetryConfig::default() };
        if self.service == Service::Azure {
            let mut azure = MicrosoftAzureBuilder::new()
                .with_account(text("storage_account"))
                .with_container_name(&self.name)
                .with_sas_authorization(split_sas(text("sas_token"))?);
            if let Some(endpoint) = &self.endpoint {
                azure = azure.with_endpoint(endpoint.clone());
            }
            return Ok(Arc::new(azure.with_client_options(client).with_retry(retry).build()?));
        }
        if self.service == Service::CloudStorage && text("access_key_id").is_empty() {
            let google = match &self.endpoint {
                Some(endpoint) => GoogleCloudStorageBuilder::new()
                    .with_base_url(endpoint)
                    .with_bearer_token("")
                    .with_skip_signature(true)
                    .with_client_options(client),
                None => GoogleCloudStorageBuilder::from_env(),
            };
            return Ok(Arc::new(google.with_bucket_name(&self.name).with_retry(retry).build()?));
        }
        // With an HMAC key, Cloud Storage speaks S3.
        let google =
            (self.service == Service::CloudStorage).then_some("https://storage.googleapis.com");
        let endpoint = self.endpoint.as_deref().or(google);
        let region = match (given(&self.params, "region"), endpoint) {
            (Some(region), _) => region.into(),
            (None, Some(_)) => "us-east-1".into(),
            (None, None) => resolve_bucket_region(&self.name, &client).await?,
        };
        let mut s3 = AmazonS3Builder::new()
            .with_bucket_name(&self.name)
            .with_region(region)
            .with_access_key_id(text("access_key_id"))
            .with_secret_access_key(text("secret_access_key"))
            .with_disable_bulk_delete(true);
        if let Some(endpoint) = endpoint {
            s3 = s3.with_endpoint(endpoint);
        }
        Ok(Arc::new(s3.with_client_options(client).with_retry(retry).build()?))
    }
}

#[async_trait]
impl Place for Bucket {
    fn pattern(&self) -> String {
        format!("{}{}", self.root, self.pattern.as_str())
    }

    async fn list(&self, run: &Run) -> Result<Vec<Found>, Failure> {
        let (store, mut found) = (self.store().await?, Vec::new());
        let mut prefix = self.pattern.prefix();
        if self.service == Service::Azure {
            // Its client leaves out a blob whose name is the whole prefix.
            prefix = prefix.strip_suffix(|last| last != '/').unwrap_or(prefix);
        }
        let prefix = Some(prefix).filter(|prefix| !prefix.is_empty());
        let delimiter = (!self.pattern.is_deep()).then_some("/".into());
        let mut options = PaginatedListOptions { delimiter, ..Default::default() };
        loop {
            let page = store.list_paginated(prefix, options.clone()).await;
            let page = page.map_err(|error| failure(&self.pattern(), &error))?;
            let objects = page.result.objects.into_iter();
            for meta in objects.filter(|meta| self.pattern.matches(meta.location.as_ref())) {
                let name = format!("{}{}", self.root, meta.location);
                let (version, is_empty) = (version(&meta), meta.size == 0);
                let location = Location::object(store.clone(), meta, &name);
                found.push(Found { name, version, is_empty, location });
            }
            check_count(found.len())?;
            let next = page.page_token.filter(|token| !token.is_empty());
            if next.is_none() {
                return Ok(found);
            } else if next == options.page_token {
                return Err(Failure::transient("the store lists the same page again and again"));
            }
            options.page_token = next;
            run.heartbeat();
        }
    }

    async fn delete(&self, name: &str, listed: u64) -> Result<bool, Failure> {
        // An earlier run may have read another container.
        let Some(key) = name.strip_prefix(&self.root) else { return Ok(false) };
        let store = self.store().await?;
        let deleted = async {
            let key = Key::parse(key)?;
            match version(&store.head(&key).await?) == listed {
                true => store.delete(&key).await.map(|()| true),
                false => Ok(false),
            }
        };
        match deleted.await {
            Err(object_store::Error::NotFound { .. }) => Ok(true),
            other => other.map_err(|error| failure(name, &error)),
        }
    }
}

/// The scheme, the bucket and the key. The bucket is read before the template is rendered.
fn split_url<'a>(
    id: &str,
    scheme: &'a str,
    written: &'a str,
    rendered: &'a str,
) -> Result<(&'a str, &'a str, &'a str), Status> {
    let split = |url: &'a str| {
        let rest = url.strip_prefix(scheme)?.strip_prefix("://")?;
        Some(rest.split_once('/').unwrap_or((rest, "")))
    };
    let Some(((bucket, _), (_, key))) = split(written).zip(split(rendered)) else {
        return Err(refuse(id, format_args!("write it as {scheme}://BUCKET/PATH")));
    };
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "-_.".contains(c);
    match bucket.starts_with(char::is_alphanumeric) && bucket.chars().all(is_plain) {
        true => Ok((scheme, bucket, key)),
        false => Err(refuse(
            id,
            "a bucket's name has only letters, digits, `-`, `_` and `.`, and so no wildcard, \
             template or credentials",
        )),
    }
}

fn check_credentials(service: Service, params: &Params) -> Result<(), Status> {
    let is_signed = |pairs: Vec<(String, String)>| pairs.iter().any(|(key, _)| key == "sig");
    let [key_id, secret] = ["access_key_id", "secret_access_key"].map(|id| given(params, id));
    if service == Service::Azure {
        let token = params.text("sas_token").unwrap_or_default();
        if token.contains("://") || !split_sas(token).is_ok_and(is_signed) {
            return Err(refuse("sas_token", "give the query of a signed URL, as in sv=…&sig=…"));
        }
    } else if key_id.is_some() != secret.is_some() {
        return Err(refuse("secret_access_key", "give it together with access_key_id, or neither"));
    }
    Ok(())
}

fn endpoint(text: &str) -> Result<String, Status> {
    let is_bare = |url: &Url| {
        let has_login = !url.username().is_empty() || url.password().is_some();
        let has_tail = url.query().is_some() || url.fragment().is_some();
        ["http", "https"].contains(&url.scheme()) && !has_login && !has_tail
    };
    // The store's client panics at a URL that only one of the two parsers takes.
    match Url::parse(text)
        .ok()
        .filter(|url| is_bare(url) && url.as_str().parse::<http::Uri>().is_ok())
    {
        Some(url) => Ok(url.as_str().trim_end_matches('/').into()),
        None => {
            Err(refuse("endpoint_url", "give an http:// or https:// URL with no login or query"))
        }
    }
}

fn version(meta: &ObjectMeta) -> u64 {
    // Azure lists tags without their quotes.
    let tag = meta.e_tag.as_ref().map(|tag| tag.trim_matches('"').to_owned());
    let tag = tag.unwrap_or_else(|| meta.last_modified.timestamp().to_string());
    xxh3_64(format!("{} {tag}", meta.size).as_bytes())
}

fn failure(name: &str, error: &object_store::Error) -> Failure {
    unreadable(bucket_failure(name.as_ref(), error))
}
