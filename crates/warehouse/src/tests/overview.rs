//! What the console shows of a table that is too large to merge.

use serde_json::json;

use super::support::Fixture;

#[tokio::test]
async fn unmerged_changes_show_their_deletes() {
    let fixture = Fixture::new().await;
    let table = fixture.create_keyed_table("t", "id:INT64,s:STRING", &["id"]).await;
    let changes = [(1, "UPSERT"), (2, "UPSERT"), (2, "DELETE"), (3, "UPSERT")];
    let changes = changes.map(|(id, kind)| json!({"id": id, "_CHANGE_TYPE": kind}));
    fixture.append_changes(&table, &changes).await;

    let snapshot = fixture.warehouse.snapshot(&table, None).await.unwrap();
    let columns = snapshot.shape.schema.clone();
    let page = fixture.warehouse.change_texts(&snapshot, columns, 1, 2).await.unwrap();
    let rows = page.rows.iter().map(|row| (row.index, row.is_delete, row.cells[0].as_deref()));
    assert_eq!(rows.collect::<Vec<_>>(), [(1, false, Some("2")), (2, true, Some("2"))]);
    assert_eq!((page.total, page.is_merged), (4, false));
}
