//! A bucket's client, from the variables that its provider's own tools read.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use object_store::aws::{AmazonS3Builder, AmazonS3ConfigKey};
use object_store::azure::{AzureConfigKey, MicrosoftAzureBuilder};
use object_store::gcp::{GoogleCloudStorageBuilder, GoogleConfigKey};
use object_store::{ClientConfigKey, ObjectStore, RetryConfig};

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
