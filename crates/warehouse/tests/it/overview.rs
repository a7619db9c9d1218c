//! What the console reads.

use std::time::SystemTime;

use rowonce_transport::{Dataset, Table, TableApi};
use rowonce_wire::TableName;
use serde_json::json;

use crate::support::{Fixture, ids};

#[tokio::test]
async fn arrivals_are_the_same_after_compaction() {
    let fixture = Fixture::new().await;
    let now = || SystemTime::UNIX_EPOCH.elapsed().unwrap().as_micros() as i64;
    let table = fixture.create_table("t", "id:INT64").await;
    let mut edges = vec![0, now()];
    for rows in [3, 0, 1, 0, 0].into_iter().cycle().take(100) {
        if rows > 0 {
            fixture.append(&table, &ids(0..rows)).await;
        }
        edges.push(now());
    }
    let expected: Vec<u64> = [0].into_iter().chain([3, 0, 1, 0, 0].repeat(20)).collect();
    assert_eq!(fixture.warehouse.arrivals(&table, &edges).await.unwrap(), expected);
    assert!(fixture.warehouse.upkeep().await.unwrap().compactions > 0);
    assert_eq!(fixture.warehouse.arrivals(&table, &edges).await.unwrap(), expected);
}

#[tokio::test]
async fn a_page_of_rows_is_merged_and_its_cells_are_cut() {
    let fixture = Fixture::new().await;
    let table = fixture.create_keyed_table("t", "id:INT64,s:STRING", &["id"]).await;
    let change = |id, s, kind| json!({"id": id, "s": s, "_CHANGE_TYPE": kind});
    let long = format!("a{}", "é".repeat(300));
    let mut changes: Vec<_> = (0..4).map(|id| change(id, None, "UPSERT")).collect();
    changes.extend([change(0, None, "DELETE"), change(1, Some(&long), "UPSERT")]);
    fixture.append_changes(&table, &changes).await;

    let page = fixture.warehouse.row_texts(&table, 1, 5).await.unwrap();
    let rows: Vec<_> = page.rows.into_iter().map(|row| (row.index, row.cells)).collect();
    let (three, one, cut) = (Some("3".into()), Some("1".into()), format!("{}…", &long[..399]));
    assert_eq!(rows, [(1, vec![three, None]), (2, vec![one, Some(cut)])]);
    assert_eq!((page.total, page.is_merged), (3, true));
    assert!(fixture.warehouse.row_texts(&table, u64::MAX, 5).await.unwrap().rows.is_empty());
}

#[tokio::test]
async fn tables_are_listed_across_datasets_without_the_hidden_ones() {
    let Fixture { warehouse, directory: _directory, .. } = Fixture::new().await;
    for name in ["p._jobs.a", "p.d.a", "p.d.b", "p.e.a", "p-2.d.a"] {
        let name = TableName::parse(name, "").unwrap();
        warehouse.create_dataset(&Dataset::new(name.dataset().clone())).await.ok();
        warehouse.create_table(&Table::new(name, "id:INT64".parse().unwrap())).await.unwrap();
    }
    let list = async |start: &str, token: &str| {
        let page = warehouse.table_summaries("p", start, token, 2).await.unwrap();
        (page.items.iter().map(|it| it.name.to_string()).collect::<Vec<_>>().join(" "), page.next)
    };
    let (first, next) = list("", "").await;
    assert_eq!(first, "p.d.a p.d.b");
    assert_eq!(list("", &next.unwrap()).await, ("p.e.a".into(), None));
    assert_eq!(list("d.b", "").await.0, "p.d.b");
    assert_eq!(list("_", "").await.0, "p._jobs.a");
    assert_eq!(warehouse.projects(9).await.unwrap(), ["p-2", "p"]);
}
