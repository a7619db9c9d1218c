//! Opens a store on PostgreSQL and a bucket, after checking that they will keep what it is given.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use object_store::ObjectStore;
use object_store::prefix::PrefixStore;

use crate::error::Cause;
use crate::objects::Objects;
use crate::postgres::{Login, Postgres};
use crate::sql::{self, Access, Database, Db, params};
use crate::txn::now_micros;
use crate::{Error, Store, Tuning, Version, blocking};

const CLUSTER: Tuning = Tuning {
    writers: 4,
    readers: 8,
    idle_readers: 8,
    look_every: Duration::from_millis(40),
    is_in_process: false,
};

/// Shows that a folder belongs to the database, and says so to whoever finds it.
const MARKER: &str = "store.txt";
const MARKER_TEXT: &str = "rowonce store 1\nIts PostgreSQL database refers to these files. Do not change or expire them.\n";
const BUCKET_FIX: &str = "check that the bucket exists, and that the credentials in the environment \
                          may read, write, list and delete in it";

/// Where a cluster keeps its large batches.
#[derive(Clone)]
pub struct Bucket {
    /// Its client. It should give up on a request within seconds.
    pub objects: Arc<dyn ObjectStore>,
    /// Its URL for messages, such as `s3://name`.
    pub url: String,
    /// A folder in it, or nothing.
    pub prefix: String,
}

impl Store {
    /// Whether a store was ever opened in this database.
    pub async fn exists_in(login: Login) -> Result<bool, Error> {
        let place = login.place();
        blocking(move || Postgres::new(login).has_store().map_err(|it| it.in_store(&place))).await
    }

    /// Opens the store in this database and bucket, and creates it if the database has none.
    /// `directory` takes this node's temporary files.
    pub async fn connect(login: Login, bucket: Bucket, directory: &Path) -> Result<Self, Error> {
        let (place, postgres) = (login.place(), Arc::new(Postgres::new(login)));
        let (own, own_place) = (postgres.clone(), place.clone());
        let (db, known) = blocking(move || {
            let open = || own.set_up().and_then(|db| Ok((sql::meta(&*db, "id")?, db)));
            open().map(|(id, db)| (db, id)).map_err(|cause| cause.in_store(&own_place))
        })
        .await?;

        let id = known.unwrap_or_else(now_micros);
        bucket.probe(id).await?;
        let (db, id) = match known {
            Some(id) => (db, id),
            None => bucket.adopt(db, id, place.clone()).await?,
        };
        let objects = bucket.folder(id);
        if objects.get(MARKER, 0).await?.is_none() {
            let problem = format!(
                "the store in {place} has its files elsewhere, in a folder named {}; give the \
                 bucket and the path that the other nodes have",
                folder_name(id)
            );
            return Err(Error::Unsuitable { place: bucket.path(), problem });
        }
        let database: Arc<dyn Database> = postgres;
        let assemble = || {
            std::fs::create_dir_all(directory)?;
            Self::assemble(database, db, objects, CLUSTER, &place, directory.into())
        };
        assemble().map_err(|cause| cause.in_store(&directory.display().to_string()))
    }
}

impl Bucket {
    fn path(&self) -> String {
        format!("{}/{}", self.url, self.prefix).trim_end_matches('/').into()
    }

    /// Each store has its own, so that none sweeps the files of another.
    fn folder(&self, id: i64) -> Objects {
        let (name, objects) = (folder_name(id), self.objects.clone());
        let files = PrefixStore::new(objects, format!("{}/{name}", self.prefix));
        Objects::in_bucket(Arc::new(files), format!("{}/{name}", self.path()))
    }

    async fn probe(&self, id: i64) -> Result<(), Error> {
        let (objects, name) = (self.folder(id), format!("probe-{}", Version::unique()));
        let probe = async {
            objects.put(&name, name.clone().into()).await?;
            let read = objects.get(&name, 0).await?;
            objects.delete(&name).await.map(|()| read)
        };
        let problem = match probe.await {
            Ok(read) if read.as_deref() == Some(name.as_bytes()) => return Ok(()),
            Ok(_) => "it does not return what was just written; use another object store".into(),
            Err(Error::Unavailable { cause, .. }) => format!("{cause}; {BUCKET_FIX}"),
            Err(other) => return Err(other),
        };
        Err(Error::Unsuitable { place: self.path(), problem })
    }

    /// Gives a new store its folder, unless another node comes first. Returns the id that holds.
    async fn adopt(
        &self,
        db: Box<dyn Db>,
        id: i64,
        place: String,
    ) -> Result<(Box<dyn Db>, i64), Error> {
        self.folder(id).put(MARKER, MARKER_TEXT.into()).await?;
        let (db, settled) = blocking(move || {
            let settled = db.within(Access::Alone, || {
                db.execute(
                    "INSERT INTO meta VALUES ('id', ?1) ON CONFLICT DO NOTHING",
                    params![id],
                )?;
                sql::meta(&*db, "id")?.ok_or_else(Cause::mistyped)
            });
            settled.map(|id| (db, id)).map_err(|cause| cause.in_store(&place))
        })
        .await?;
        if settled != id {
            self.folder(id).remove(MARKER).await;
        }
        Ok((db, settled))
    }
}

fn folder_name(id: i64) -> String {
    format!("rowonce-{id:x}")
}
