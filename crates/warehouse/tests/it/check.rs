//! What `check` makes of unpublished rows. The tests of the binary damage stores from outside.

use rowonce_store::Txn;
use rowonce_transport::WriteApi;
use rowonce_wire::storage::FlushRowsRequest;
use rowonce_wire::storage::write_stream::Type;
use serde_json::json;

use crate::support::{Fixture, id_request};

#[tokio::test]
async fn rows_that_wait_are_no_damage_until_their_batch_or_their_owner_is_lost() {
    let fixture = Fixture::new().await;
    let Fixture { warehouse, store, .. } = &fixture;
    let table = fixture.create_table("t", "id:INT64").await;
    let mut streams = Vec::new();
    for kind in [Type::Buffered, Type::Pending] {
        let stream = fixture.create_stream(&table, kind).await;
        fixture.connect().append(id_request(&stream, Some(0), &[1, 2])).await.unwrap();
        streams.push(stream);
    }
    let flush = FlushRowsRequest { write_stream: streams[0].clone(), offset: Some(0) };
    warehouse.flush_rows(flush).await.unwrap();
    warehouse.upkeep().await.unwrap();
    let log = store.logs().await.unwrap().remove(0);
    warehouse.begin_upload("u", json!({})).await.unwrap();
    warehouse.extend_upload("u", 0, "bytes".into()).await.unwrap();
    assert_eq!(warehouse.check().await.unwrap().damage, []);

    let [buffered, pending] = [0, 1].map(|at| streams[at].rsplit('/').next().unwrap());
    let mut txns = [Txn::new(), Txn::new(), Txn::new()];
    txns[0].delete("uploads/u");
    txns[1].delete(&format!("streams/{log}/{pending}"));
    txns[2].drop_staged(&log, buffered);
    let findings = ["belongs to no table and no upload", "has no entry", "row 1 of a stream"];
    for (txn, finding) in txns.into_iter().zip(findings) {
        let _ = store.commit(txn).await.unwrap();
        let damage = warehouse.check().await.unwrap().damage;
        assert!(damage.iter().any(|it| it.what.contains(finding)), "{finding}: {damage:?}");
    }
}
