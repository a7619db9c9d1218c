//! Finds the objects that an `s3://`, `gs://` or `az://` URL names.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use futures_util::TryStreamExt;
use object_store::aws::{AmazonS3Builder, AmazonS3ConfigKey};
use object_store::azure::{AzureConfigKey, MicrosoftAzureBuilder};
use object_store::gcp::{GoogleCloudStorageBuilder, GoogleConfigKey};
use object_store::path::Path as Key;
use object_store::{ClientConfigKey, ObjectMeta, ObjectStore, ObjectStoreExt, RetryConfig};

use super::listing::{Listing, Location, MAX_FILES};
use super::object::{Pending, failure};
use super::pattern::{self, Selection};
use crate::input::InputError;

const RETRIES: usize = 7;

/// The stores of one listing, by `SCHEME://BUCKET`, so that its URLs share their connections.
pub(super) type Stores = HashMap<String, Arc<dyn ObjectStore>>;

pub(super) fn list(url: &str, stores: &mut Stores) -> Result<Listing, InputError> {
    let (scheme, rest) = url.split_once("://").unwrap_or_default();
    let (bucket, key) = rest.split_once('/').unwrap_or((rest, ""));
    let root = format!("{scheme}://{bucket}");
    let has_query =
        key.split_once('?').is_some_and(|(_, query)| query.contains('=') && query.contains('&'));
    let is_in_name = |c: char| c.is_ascii_alphanumeric() || "._-$".contains(c);
    if !["s3", "gs", "az"].contains(&scheme) {
        return Err(InputError::Unsupported {
            path: format!("{scheme}://…").into(),
            kind: "a URL of a kind that is not read",
            remedy: "use s3://, gs:// or az://, or download the file, as in curl -fsS URL | rowonce load TABLE -",
        });
    } else if bucket.is_empty() || !bucket.chars().all(is_in_name) || has_query {
        // Not repeated, as it may hold a secret.
        return Err(InputError::Usage(format!(
            "write the URL as {scheme}://BUCKET/PATH, and give credentials in the environment"
        )));
    }
    if !stores.contains_key(&root) {
        let store = connect_bucket(scheme, bucket, RETRIES)
            .map_err(|error| failure(Path::new(&root), &error))?;
        stores.insert(root.clone(), store);
    }
    let (store, url, key) = (stores[&root].clone(), url.to_owned(), key.to_owned());
    Pending::start(async move {
        let (objects, notes) = find(&*store, &url, &key).await?;
        let locate = |meta: ObjectMeta| {
            let name = format!("{root}/{}", meta.location);
            Location::object(store.clone(), meta, name)
        };
        Ok(Listing { locations: objects.into_iter().map(locate).collect(), notes })
    })
    .wait()
}

/// Must be called before a store is built.
pub fn prepare_tls() {
    // It fails only if there is a provider already.
    #[allow(deprecated, reason = "ring builds with nothing but a C compiler")]
    let _ = rustls::crypto::ring::default_provider().install_default();
}

/// A client of an `s3`, `gs` or `az` bucket, as the usual variables describe it.
pub fn connect_bucket(
    scheme: &str,
    bucket: &str,
    max_retries: usize,
) -> object_store::Result<Arc<dyn ObjectStore>> {
    prepare_tls();
    let retry =
        RetryConfig { max_retries, retry_timeout: Duration::from_secs(120), ..Default::default() };
    Ok(match scheme {
        "s3" => Arc::new(s3()?.with_bucket_name(bucket).with_retry(retry).build()?),
        "az" => Arc::new(azure()?.with_container_name(bucket).with_retry(retry).build()?),
        _ => Arc::new(google().with_bucket_name(bucket).with_retry(retry).build()?),
    })
}

fn s3() -> object_store::Result<AmazonS3Builder> {
    let builder = AmazonS3Builder::from_env();
    let endpoint = [AmazonS3ConfigKey::S3Endpoint, AmazonS3ConfigKey::Endpoint]
        .iter()
        .find_map(|key| builder.get_config_value(key));
    Ok(if is_plain_http(endpoint)? { builder.with_allow_http(true) } else { builder })
}

/// A connection string is what Azure's portal hands out, and object_store does not read one.
fn azure() -> object_store::Result<MicrosoftAzureBuilder> {
    let mut builder = MicrosoftAzureBuilder::from_env();
    let connection = variable("AZURE_STORAGE_CONNECTION_STRING").unwrap_or_default();
    let parts: HashMap<_, _> = connection.split(';').filter_map(|it| it.split_once('=')).collect();
    let part = |name| parts.get(name).map(|value| value.trim().to_owned());
    let in_its_cloud = part("AccountName")
        .zip(part("EndpointSuffix"))
        .map(|(account, suffix)| format!("https://{account}.blob.{suffix}"));
    let endpoint = part("BlobEndpoint").or(in_its_cloud);
    // With a signature, only the endpoint names the account.
    let in_endpoint = endpoint.as_ref().and_then(|it| it.split_once("://")?.1.split('.').next());
    let account = part("AccountName").or(in_endpoint.map(Into::into));
    for (key, value) in [
        (AzureConfigKey::AccountName, account.or(variable("AZURE_STORAGE_ACCOUNT"))),
        (AzureConfigKey::AccessKey, part("AccountKey").or(variable("AZURE_STORAGE_KEY"))),
        (AzureConfigKey::SasKey, part("SharedAccessSignature")),
        (AzureConfigKey::Endpoint, endpoint),
    ] {
        if let Some(value) = value.filter(|_| builder.get_config_value(&key).is_none()) {
            builder = builder.with_config(key, value);
        }
    }
    let endpoint = builder.get_config_value(&AzureConfigKey::Endpoint);
    Ok(if is_plain_http(endpoint)? { builder.with_allow_http(true) } else { builder })
}

fn google() -> GoogleCloudStorageBuilder {
    let builder = GoogleCloudStorageBuilder::from_env();
    let Some(host) = variable("STORAGE_EMULATOR_HOST") else { return builder };
    let url = if host.contains("://") { host } else { format!("http://{host}") };
    let builder = builder.with_base_url(url.trim_end_matches('/')).with_skip_signature(true);
    builder.with_config(GoogleConfigKey::Client(ClientConfigKey::AllowHttp), "true")
}

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

/// Whoever writes `http://` has asked for it.
fn is_plain_http(endpoint: Option<String>) -> object_store::Result<bool> {
    match endpoint.as_ref().map(|url| url.split_once("://")) {
        Some(Some(("http", _))) => Ok(true),
        None | Some(Some(("https", _))) => Ok(false),
        _ => {
            let source = "the endpoint must start with https:// or http://".into();
            Err(object_store::Error::Generic { store: "endpoint", source })
        }
    }
}

/// The object of that name, or else those that the pattern matches or that lie under the prefix.
async fn find(
    store: &dyn ObjectStore,
    url: &str,
    key: &str,
) -> Result<(Vec<ObjectMeta>, Vec<String>), InputError> {
    let failed = |error| failure(Path::new(url), &error);
    let parse = |key| Key::parse(key).map_err(|error| failed(error.into()));
    if !key.is_empty() && !key.ends_with('/') && !key.contains('*') {
        match store.head(&parse(key)?).await {
            // Some stores show a folder as an empty object.
            Ok(meta)
                if meta.size > 0
                    || key.rsplit('/').next().is_some_and(|name| name.contains('.')) =>
            {
                return Ok((vec![meta], Vec::new()));
            }
            Ok(_) | Err(object_store::Error::NotFound { .. }) => {}
            Err(error) => return Err(failed(error)),
        }
    }
    let (base, mut selection) = match pattern::split(key) {
        Some((base, pattern)) => (parse(base)?, Selection::matching(url, pattern, true)?),
        None => (parse(key)?, Selection::everything(url)),
    };
    let (mut listed, mut objects, mut empty) = (store.list(Some(&base)), Vec::new(), None);
    while let Some(meta) = listed.try_next().await.map_err(failed)? {
        let path = meta.location.as_ref().strip_prefix(base.as_ref()).unwrap_or_default();
        if !selection.choose(path.trim_start_matches('/'))? {
            continue;
        } else if meta.size == 0 {
            // It has no rows, and may stand for a folder, but an empty export is not a mistake.
            empty = Some(meta);
        } else if objects.len() == MAX_FILES {
            return Err(InputError::TooManyFiles);
        } else {
            objects.push(meta);
        }
    }
    objects.extend(empty.filter(|_| objects.is_empty()));
    objects.sort_by(|a, b| a.location.as_ref().cmp(b.location.as_ref()));
    Ok((objects, selection.finish()?))
}
