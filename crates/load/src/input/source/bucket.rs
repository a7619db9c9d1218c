//! Finds the objects that an `s3://`, `gs://` or `az://` URL names.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

use futures_util::TryStreamExt;
use object_store::path::Path as Key;
use object_store::{ObjectMeta, ObjectStore, ObjectStoreExt};

use super::connect::connect_bucket;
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
