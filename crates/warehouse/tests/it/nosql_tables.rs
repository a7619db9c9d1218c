//! NoSQL's DDL, names and listings.

use futures_util::future::join_all;
use rowonce_rows::{Mode, Type};
use rowonce_store::Txn;
use rowonce_transport::{NosqlApi, TableApi};
use rowonce_wire::TableName;
use rowonce_wire::nosql::{
    ErrorCode, Limits, Operation, Request, Response, TableRequest, TableState,
};
use serde_json::{Value, json};

use crate::nosql_support::{Nosql, assert_refused, id, put};
use crate::support::{Fixture, table_name};

const ILLEGAL: ErrorCode = ErrorCode::ILLEGAL_ARGUMENT;
const NOT_FOUND: ErrorCode = ErrorCode::TABLE_NOT_FOUND;

async fn setup() -> (Fixture, Nosql) {
    let fixture = Fixture::new().await;
    let nosql = Nosql(fixture.warehouse.clone());
    (fixture, nosql)
}

#[tokio::test]
async fn ddl_makes_a_keyed_table_and_is_given_back() {
    let (fixture, nosql) = setup().await;
    let ddl = "CREATE TABLE Users COMMENT \"people\" (s INTEGER, id STRING, \
        n NUMBER NOT NULL DEFAULT 1.5 COMMENT \"x\", e ENUM(a, b) DEFAULT b, t TIMESTAMP(3), \
        tags ARRAY(STRING), m MAP(LONG), r RECORD(b BINARY(2), f FLOAT DEFAULT 2), \
        PRIMARY KEY(SHARD(s), id)) USING TTL 3 HOURS";
    let created = nosql.ddl(ddl).await.unwrap();
    assert_eq!((&*created.name, created.ddl.as_deref()), ("Users", Some(ddl)));
    let schema: Value = created.schema.unwrap().parse().unwrap();
    assert_eq!((&schema["shardKey"], &schema["ttl"]), (&json!(["s"]), &json!("3 HOURS")));
    let tags = json!({"name": "tags", "type": "ARRAY", "collection": {"type": "STRING"}, "nullable": true});
    assert_eq!(schema["fields"][5], tags);

    let table = fixture.warehouse.get_table(&table_name("Users")).await.unwrap();
    assert_eq!(table.primary_key(), ["s", "id"]);
    let fields = table.schema.fields();
    let types: Vec<_> = fields.iter().map(|field| field.kind.name()).collect();
    assert_eq!(types.join(" "), "INT64 STRING BIGNUMERIC STRING TIMESTAMP STRING JSON STRUCT");
    assert_eq!(
        [1, 2, 5].map(|at| fields[at].mode),
        [Mode::Required, Mode::Required, Mode::Repeated]
    );

    let again = "create table USERS(x long primary key)";
    assert_refused(nosql.ddl(again).await, ErrorCode::TABLE_EXISTS, "Users");
    let kept = nosql.ddl(&again.replace("table", "table if not exists")).await.unwrap();
    assert_eq!(kept.ocid, created.ocid);
}

#[tokio::test]
async fn a_dotted_name_is_a_child_if_there_is_a_parent_and_otherwise_in_a_dataset() {
    let (fixture, nosql) = setup().await;
    let create = async |name| nosql.ddl(&format!("CREATE TABLE {name}")).await.unwrap();
    create("Shop(s INTEGER, id LONG, x STRING, PRIMARY KEY(SHARD(s), id))").await;
    let child = create("shop.Items(n INTEGER PRIMARY KEY)").await;
    assert_eq!(child.ddl.unwrap(), "CREATE TABLE Shop.Items (n INTEGER, PRIMARY KEY(n))");
    let stored = fixture.warehouse.get_table(&table_name("Shop-Items")).await.unwrap();
    assert_eq!(stored.primary_key(), ["s", "id", "n"]);
    assert_eq!(stored.schema.fields()[0].kind, Type::Int64);
    for spelling in ["SHOP.items", "d.shop.items", "D:shop.ITEMS", child.ocid.as_ref().unwrap()] {
        assert_eq!(nosql.table(spelling).await.unwrap().ocid, child.ocid, "{spelling}");
    }

    let other = create("other.a(id LONG PRIMARY KEY)").await;
    assert_eq!((&*other.name, other.compartment.as_deref()), ("other.a", Some("other")));
    assert_eq!(create("OTHER.a.b(n LONG PRIMARY KEY)").await.name, "other.a.b");
    fixture.warehouse.get_table(&TableName::parse("other.a-b", "p").unwrap()).await.unwrap();
    let orphan = nosql.ddl("CREATE TABLE other.x.y(n LONG PRIMARY KEY)").await;
    assert_refused(orphan, NOT_FOUND, "other.x");

    fixture.create_table("x-y", "id:INT64").await;
    assert_refused(nosql.table("x.y").await, NOT_FOUND, "x.y");
}

#[tokio::test]
async fn a_parent_outlives_its_children_and_an_ocid_dies_with_its_table() {
    let (fixture, nosql) = setup().await;
    let first = nosql.ddl("CREATE TABLE a(id LONG PRIMARY KEY)").await.unwrap();
    nosql.ddl("CREATE TABLE a.b(n LONG PRIMARY KEY)").await.unwrap();
    assert_refused(nosql.ddl("DROP TABLE IF EXISTS a").await, ILLEGAL, "a.b");
    assert!(fixture.warehouse.delete_table(&table_name("a")).await.is_err());
    for name in ["a.b", "a.b", "d.A", "d.a", "a.b", "nowhere.a"] {
        let dropped = nosql.ddl(&format!("DROP TABLE IF EXISTS {name}")).await.unwrap();
        assert_eq!(dropped.state, TableState::Dropped);
    }
    assert_refused(nosql.ddl("DROP TABLE a").await, NOT_FOUND, "a");
    nosql.ddl("CREATE TABLE a(id LONG PRIMARY KEY)").await.unwrap();
    assert_refused(nosql.table(&first.ocid.unwrap()).await, NOT_FOUND, "ocid1");
}

#[tokio::test]
async fn of_tables_that_differ_only_in_case_ddl_makes_one_and_finds_the_exact_one() {
    let (fixture, nosql) = setup().await;
    let create = async |name| nosql.ddl(&format!("CREATE TABLE {name}(id LONG PRIMARY KEY)")).await;
    assert_eq!(join_all(["ab", "Ab", "aB", "AB"].map(create)).await.iter().flatten().count(), 1);
    for name in ["Xy", "xY", "xx"] {
        fixture.create_table(name, "id:INT64").await;
    }
    assert_eq!(nosql.table("xY").await.unwrap().name, "xY");
    assert_refused(nosql.table("xy").await, ILLEGAL, "match its case");
}

#[tokio::test]
async fn what_cannot_be_kept_is_refused_by_name() {
    let (_fixture, nosql) = setup().await;
    nosql.ddl("CREATE TABLE p(id LONG PRIMARY KEY)").await.unwrap();
    for (statement, part) in [
        ("CREATE INDEX i ON p(id)", "CREATE INDEX"),
        ("alter table p(add x long)", "ALTER TABLE"),
        ("CREATE TABLE t(id LONG GENERATED ALWAYS AS IDENTITY, PRIMARY KEY(id))", "IDENTITY"),
        ("CREATE TABLE t(id LONG PRIMARY KEY) AS JSON COLLECTION", "JSON collections"),
    ] {
        assert_refused(nosql.ddl(statement).await, ErrorCode::OPERATION_NOT_SUPPORTED, part);
    }
    for (table, part) in [
        ("t(id LONG)", "no primary key"),
        ("t(id LONG, PRIMARY KEY(x))", "x is in the primary key"),
        ("t(id JSON PRIMARY KEY)", "cannot be in a primary key"),
        ("t(id VARCHAR PRIMARY KEY)", "VARCHAR is no type"),
        ("t(id LONG PRIMARY KEY, ID LONG)", "twice"),
        ("t(id LONG PRIMARY KEY, n INTEGER DEFAULT 3000000000)", "default of n"),
        ("p.c(n LONG, PRIMARY KEY(SHARD(n)))", "parent's shard key"),
    ] {
        assert_refused(nosql.ddl(&format!("CREATE TABLE {table}")).await, ILLEGAL, part);
    }
    let query = nosql.call("p", Operation::Unsupported(7)).await;
    assert_refused(query, ErrorCode::OPERATION_NOT_SUPPORTED, "operation 7");
}

#[tokio::test]
async fn limits_are_kept_and_tables_are_listed_in_pages() {
    let (fixture, nosql) = setup().await;
    let limits = Some(Limits { read_units: 1, write_units: 2, storage_gb: 3, mode: 1 });
    fixture.create_table("c", "id:INT64").await;
    nosql.change("c", TableRequest { limits, ..Default::default() }).await.unwrap();
    nosql.change("c", TableRequest { streaming: Some(false), ..Default::default() }).await.unwrap();
    assert_eq!(nosql.table("c").await.unwrap().limits, limits);
    assert_refused(nosql.change("c", TableRequest::default()).await, ILLEGAL, "statement");

    nosql.ddl("CREATE TABLE a(id LONG PRIMARY KEY)").await.unwrap();
    nosql.ddl("CREATE TABLE a.b(n LONG PRIMARY KEY)").await.unwrap();
    for (start, limit, names, last_index) in
        [(0, 0, &["a", "a.b", "c"][..], 3), (1, 1, &["a.b"], 2), (2, 5, &["c"], 3), (3, 5, &[], 3)]
    {
        let page = nosql.call("", Operation::ListTables { start, limit, namespace: None }).await;
        let tables = names.iter().map(|name| name.to_string()).collect();
        assert_eq!(page.unwrap(), Response::ListTables { tables, last_index });
    }
}

#[tokio::test]
async fn without_a_compartment_the_dataset_is_nosql() {
    let fixture = Fixture::new().await;
    let statement = Some("CREATE TABLE t(id LONG PRIMARY KEY)".into());
    let create = Operation::Table(TableRequest { statement, ..Default::default() });
    fixture.warehouse.call(Request::new(create)).await.unwrap();
    fixture.warehouse.get_table(&TableName::parse("nosql.t", "local").unwrap()).await.unwrap();
}

#[tokio::test]
async fn a_table_from_before_these_operations_takes_them() {
    let (fixture, nosql) = setup().await;
    fixture.create_keyed_table("t", "id:INT64", &["id"]).await;
    let record = fixture.store.get("tables/p/d/t").await.unwrap().unwrap();
    let mut old: serde_json::Map<_, _> = serde_json::from_slice(&record.value).unwrap();
    let known =
        "id created_millis changed_millis schema settings has_changes generation has_gaps revision";
    old.retain(|name, _| known.split(' ').any(|it| it == name));
    let mut txn = Txn::new();
    txn.put(&record.key, serde_json::to_vec(&old).unwrap());
    let _ = fixture.store.commit(txn).await.unwrap();
    assert!(nosql.put("t", put(id(1))).await.unwrap().success);
}
