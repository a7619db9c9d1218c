//! Objects on real servers, which are read in place once there is no room for copies.

use std::sync::{Arc, Mutex};

use futures_util::TryStreamExt;
use object_store::aws::AmazonS3Builder;
use object_store::azure::MicrosoftAzureBuilder;
use object_store::{ObjectStore, ObjectStoreExt};
use rowonce_load::input::{Input, InputError, Listing, Location, ReadOptions};
use rowonce_testbed::{Azurite, Minio};
use tokio::runtime::Runtime;

use crate::compression::zstd;
use crate::listings::read;

#[test]
fn minio() {
    let server = Minio::start();
    let builder = (server.variables().into_iter())
        .fold(AmazonS3Builder::new(), |it, (key, value)| {
            it.with_config(key.to_lowercase().parse().unwrap(), value)
        });
    check(|| builder.with_bucket_name(server.create_bucket()).build().unwrap());
}

#[test]
fn azurite() {
    let server = Azurite::start();
    let builder = (server.variables().into_iter())
        .fold(MicrosoftAzureBuilder::new(), |it, (key, value)| {
            it.with_config(key.to_lowercase().parse().unwrap(), value)
        });
    check(|| builder.with_container_name(server.create_container()).build().unwrap());
}

fn check<S: ObjectStore>(connect: impl FnOnce() -> S) {
    #[allow(deprecated, reason = "it is the provider that the product uses")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    let (runtime, store) = (Runtime::new().unwrap(), Arc::new(connect()));
    let put = |name: &str, content: Vec<u8>| {
        runtime.block_on(store.put(&name.into(), content.into())).unwrap();
    };
    // More than one request fetches.
    let large: String = (0..2200).map(|id| format!("{id},{}\n", "x".repeat(1000))).collect();
    put("a.csv", format!("id,text\n{large}").into());
    put("b.csv", Vec::new());
    put("c.csv.zst", zstd(b"id,text\n2200,caf\xe9\n"));
    put("d.csv", "id,text\n2201,old\n".into());
    let locations = store.list(None).map_ok(|meta| {
        let name = meta.location.to_string();
        Location::object(store.clone(), meta, name)
    });
    let listing = Listing::from_iter(runtime.block_on(locations.try_collect::<Vec<_>>()).unwrap());

    let [in_place, copied] = [0, u64::MAX].map(|copy_bytes| {
        let (mut options, told) = (ReadOptions::default(), Arc::new(Mutex::new(Vec::new())));
        options.copy_bytes = Some(copy_bytes);
        let tell = told.clone();
        let progress = Arc::new(move |bytes| tell.lock().unwrap().push(bytes));
        let input = Input::open_listed(listing.clone(), options, progress).unwrap();
        let told = told.lock().unwrap();
        assert!(told.is_sorted() && told.last() == Some(&listing.total_bytes()), "{told:?}");
        input
    });
    let loaded = read(&in_place).unwrap();
    assert!(loaded.rows.iter().map(|row| row[0].parse::<u32>().unwrap()).eq(0..=2201));
    assert_eq!(loaded.rows[2200][1], "café");

    put("d.csv", "id,text\n2201,new\n".into());
    assert!(matches!(read(&in_place), Err(InputError::Changed { .. })));
    runtime.block_on(store.delete(&"a.csv".into())).unwrap();
    assert!(matches!(read(&in_place), Err(InputError::Changed { .. })));
    assert_eq!(read(&copied).unwrap(), loaded);
}
