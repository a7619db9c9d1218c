//! `load` of `s3://`, `gs://` and `az://` URLs. Every client has its credentials and a loopback
//! endpoint, so none looks for a metadata server.

use std::process::Command;

use object_store::aws::{AmazonS3Builder, AwsAuthorizer, AwsCredential};
use object_store::azure::MicrosoftAzureBuilder;
use object_store::client::{HttpConnector, ReqwestConnector};
use object_store::{ClientOptions, ObjectStore, ObjectStoreExt};
use rowonce_testbed::{Azurite, Minio};
use serde_json::json;

use crate::file_sources::{ROWS, assert_resumes, gzip, zstd};
use crate::support::{Ended, Folder, bulky_csv};

/// Someone who has a bucket, and the variables that lead to it.
struct User {
    folder: Folder,
    url: String,
    variables: Vec<(&'static str, String)>,
}

#[tokio::test]
async fn s3_urls_are_read_from_minio() {
    let (server, bucket, store) = filled_minio().await;
    let mut user = User::new(format!("s3://{bucket}"), server.variables());
    user.variables.retain(|(name, _)| *name != "AWS_ALLOW_HTTP");
    user.check_urls(&store).await;
    assert_resumes(&user.folder, &format!("{}/large.zst", user.url), |words| user.command(words));

    let refused = user.with("AWS_SECRET_ACCESS_KEY", "wrong-secret").load("t", "in/");
    assert!(!refused.stderr.contains("wrong-secret"));
    refused.fails(1, &[&user.url, "403", "credentials"]);
    user.with("AWS_ENDPOINT_URL", &format!("127.0.0.1:{}", server.port()))
        .load("t", "in/")
        .fails(1, &["http://"]);
    User::new("s3://missing".into(), server.variables()).load("t", "a").fails(1, &["NoSuchBucket"]);
}

/// Cloud Storage's XML API is modelled on S3's, so a public bucket of MinIO can stand in for it.
#[tokio::test]
async fn gs_urls_are_read_from_minio() {
    let (server, bucket, store) = filled_minio().await;
    publish(&server, &bucket).await;
    let variables = vec![
        ("STORAGE_EMULATOR_HOST", server.endpoint()),
        ("GOOGLE_BEARER_TOKEN", "unused".into()),
    ];
    User::new(format!("gs://{bucket}"), variables).check_urls(&store).await;
}

#[tokio::test]
async fn az_urls_are_read_from_azurite() {
    let server = Azurite::start();
    let container = server.create_container();
    let builder = (server.variables().into_iter())
        .fold(MicrosoftAzureBuilder::new(), |it, (key, value)| {
            it.with_config(key.to_lowercase().parse().unwrap(), value)
        });
    install_provider();
    let store = builder.with_container_name(&container).build().unwrap();
    fill(&store).await;
    let user = User::new(format!("az://{container}"), server.variables());
    user.check_urls(&store).await;
    let wrong = user.with("AZURE_STORAGE_ACCOUNT_KEY", "d3Jvbmc=");
    wrong.load("t", "in/").fails(1, &[&user.url, "403", "credentials"]);

    let (account, key, endpoint) = (Azurite::ACCOUNT, Azurite::KEY, server.endpoint());
    let connection = format!("AccountName={account};AccountKey={key};BlobEndpoint={endpoint};");
    let variables = vec![
        ("AZURE_STORAGE_CONNECTION_STRING", connection),
        ("AZURE_CREDENTIAL_TYPE", "access_key".into()),
    ];
    User::new(user.url, variables).load("t", "in/").success();
}

impl User {
    fn new(url: String, variables: Vec<(&'static str, String)>) -> Self {
        Self { folder: Folder::new(), url, variables }
    }

    fn with(&self, name: &'static str, value: &str) -> Self {
        Self::new(self.url.clone(), [&self.variables[..], &[(name, value.into())]].concat())
    }

    fn command(&self, words: &str) -> Command {
        let mut command = self.folder.command(words);
        command.envs(self.variables.clone());
        command
    }

    fn load(&self, table: &str, key: &str) -> Ended {
        let mut load = self.command(&format!("load d.{table}"));
        load.arg(format!("{}/{key}", self.url)).output().unwrap().into()
    }

    async fn check_urls(&self, store: &dyn ObjectStore) {
        for (table, key, ids) in [
            ("object", "in/a.csv", json!([1])),
            ("odd", "in/sub/c [é] 100%+.csv", json!([3])),
            ("prefix", "in", json!([1, 2, 3])),
            ("pattern", "in/*.csv", json!([1, 3])),
        ] {
            self.load(table, key).success();
            assert_eq!(json!(self.folder.column(&format!("d.{table}"), "id")), ids, "{key}");
        }
        self.load("t", "in/gone.csv").fails(1, &["in/gone.csv", "no files"]);
        self.load("t", "cut.gz").fails(1, &["cut.gz", "ends too early"]);

        assert!(self.load("object", "in/a.csv").success().contains("already loaded"));
        store.put(&"in/a.csv".into(), "id,name\n5,Eve\n".into()).await.unwrap();
        self.load("object", "in/a.csv").success();
        assert_eq!(self.folder.column("d.object", "id"), [1, 5]);
    }
}

async fn filled_minio() -> (Minio, String, impl ObjectStore) {
    let server = Minio::start();
    let bucket = server.create_bucket();
    let store = minio_client(&server, &bucket);
    fill(&store).await;
    (server, bucket, store)
}

pub(crate) fn minio_client(server: &Minio, bucket: &str) -> impl ObjectStore + use<> {
    let builder = (server.variables().into_iter())
        .fold(AmazonS3Builder::new(), |it, (key, value)| {
            it.with_config(key.to_lowercase().parse().unwrap(), value)
        });
    install_provider();
    builder.with_bucket_name(bucket).build().unwrap()
}

async fn fill(store: &dyn ObjectStore) {
    for (key, content) in [
        ("in/a.csv", "id,name\n1,Ada\n".into()),
        ("in/b.csv.gz", gzip("id,name\n2,Bob\n")),
        ("in/sub/c [é] 100%+.csv", "id,name\n3,Cy\n".into()),
        ("in/_SUCCESS", "done".into()),
        ("inner/d.csv", "id,name\n4,Dee\n".into()),
        ("cut.gz", gzip("id,name\n1,Ada\n")[..20].into()),
        ("large.zst", zstd(bulky_csv(ROWS))),
    ] {
        store.put(&object_store::path::Path::parse(key).unwrap(), content.into()).await.unwrap();
    }
}

/// Lets anyone list and read the bucket.
async fn publish(server: &Minio, bucket: &str) {
    let policy = json!({"Version": "2012-10-17", "Statement": [{
        "Effect": "Allow",
        "Principal": "*",
        "Action": ["s3:GetObject", "s3:ListBucket"],
        "Resource": [format!("arn:aws:s3:::{bucket}"), format!("arn:aws:s3:::{bucket}/*")],
    }]});
    let request = http::Request::put(format!("{}/{bucket}?policy=", server.endpoint()));
    let mut request = request.body(policy.to_string().into()).unwrap();
    let (key_id, secret_key) = (Minio::ACCESS_KEY.into(), Minio::SECRET_KEY.into());
    let credential = AwsCredential { key_id, secret_key, token: None };
    AwsAuthorizer::new(&credential, "s3", "us-east-1").try_authorize(&mut request, None).unwrap();
    let client = ReqwestConnector::default().connect(&ClientOptions::new().with_allow_http(true));
    assert_eq!(client.unwrap().execute(request).await.unwrap().status(), 204);
}

fn install_provider() {
    #[allow(deprecated, reason = "it is the provider that the product uses")]
    let _ = rustls::crypto::ring::default_provider().install_default();
}
