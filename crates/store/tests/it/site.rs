//! A place for a store, on either back end.

use std::sync::{Arc, LazyLock};

use futures_util::TryStreamExt;
use object_store::aws::AmazonS3Builder;
use object_store::local::LocalFileSystem;
use object_store::path::Path;
use object_store::{ObjectStore, RetryConfig};
use rowonce_store::{Bucket, Error, Login, Store};
use rowonce_testbed::{Minio, Postgres};
use tempfile::TempDir;

pub(crate) static POSTGRES: LazyLock<Postgres> = LazyLock::new(durable_postgres);
pub(crate) static MINIO: LazyLock<Minio> = LazyLock::new(Minio::start);

pub(crate) struct Site {
    pub(crate) directory: TempDir,
    pub(crate) cluster: Option<(Login, String)>,
}

pub(crate) fn durable_postgres() -> Postgres {
    // Logging in by SCRAM is slow in a debug build.
    Postgres::builder()
        .setting("fsync", "on")
        .access_rule("host all all 127.0.0.1/32 trust")
        .start()
}

pub(crate) fn new_database(server: &Postgres) -> Login {
    let (host, user, database) =
        ("127.0.0.1".into(), Postgres::USER.into(), server.create_database());
    Login { host, port: server.port(), user, database, ..Login::default() }
}

pub(crate) fn bucket(name: &str, port: u16) -> Bucket {
    #[allow(deprecated, reason = "ring is the one provider of this project")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    let client = AmazonS3Builder::new()
        .with_endpoint(format!("http://127.0.0.1:{port}"))
        .with_allow_http(true)
        .with_access_key_id(Minio::ACCESS_KEY)
        .with_secret_access_key(Minio::SECRET_KEY)
        .with_retry(RetryConfig { max_retries: 2, ..RetryConfig::default() })
        .with_bucket_name(name);
    let objects = Arc::new(client.build().unwrap());
    Bucket { objects, url: format!("s3://{name}"), prefix: "a/b".into() }
}

impl Site {
    pub(crate) fn embedded() -> Self {
        Self { directory: TempDir::new().unwrap(), cluster: None }
    }

    pub(crate) fn cluster() -> Self {
        Self { cluster: Some((new_database(&POSTGRES), MINIO.create_bucket())), ..Self::embedded() }
    }

    pub(crate) async fn open(&self) -> Store {
        self.try_open().await.unwrap()
    }

    pub(crate) async fn try_open(&self) -> Result<Store, Error> {
        match &self.cluster {
            Some((login, name)) => {
                Store::connect(login.clone(), bucket(name, MINIO.port()), self.directory.path())
                    .await
            }
            None => Store::open(self.directory.path()).await,
        }
    }

    /// The same store, through other ports.
    pub(crate) async fn open_through(&self, postgres: u16, minio: u16) -> Store {
        let (login, name) = self.cluster.clone().unwrap();
        let login = Login { port: postgres, ..login };
        Store::connect(login, bucket(&name, minio), self.directory.path()).await.unwrap()
    }

    pub(crate) fn objects(&self) -> Arc<dyn ObjectStore> {
        match &self.cluster {
            Some((_, name)) => bucket(name, MINIO.port()).objects,
            None => Arc::new(LocalFileSystem::new_with_prefix(&self.directory).unwrap()),
        }
    }

    pub(crate) async fn batch_files(&self) -> Vec<Path> {
        let all = self.objects().list(None).map_ok(|meta| meta.location);
        let all: Vec<_> = all.try_collect().await.unwrap();
        all.into_iter().filter(|path| path.as_ref().contains("batches/")).collect()
    }

    /// Runs a statement behind the store's back.
    pub(crate) fn tamper(&self, sql: &str) {
        match &self.cluster {
            Some((login, _)) => {
                POSTGRES.sql(&login.database, &format!("SET search_path = rowonce; {sql}"));
            }
            None => crate::damage::tamper(&self.directory, sql),
        }
    }
}
