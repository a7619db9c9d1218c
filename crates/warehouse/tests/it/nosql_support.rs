//! A NoSQL client's side of its calls, in the compartment `d` of the project `p`.

use rowonce_transport::NosqlApi;
use rowonce_warehouse::Warehouse;
use rowonce_wire::nosql::{
    Delete, Error, ErrorCode, Operation, Put, Request, Response, Row, TableRequest, TableResult,
    WriteResult,
};
use rowonce_wire::nson::{Map, Value};

pub(crate) type Result<T> = std::result::Result<T, Error>;

pub(crate) struct Nosql(pub(crate) Warehouse);

impl Nosql {
    pub(crate) async fn call(&self, table: &str, operation: Operation) -> Result<Response> {
        let request = Request {
            table: (!table.is_empty()).then(|| table.into()),
            compartment: Some("d".into()),
            project: Some("p".into()),
            timeout_ms: 60_000,
            operation,
        };
        self.0.call(request).await
    }

    pub(crate) async fn change(&self, table: &str, request: TableRequest) -> Result<TableResult> {
        self.table_result(table, Operation::Table(request)).await
    }

    pub(crate) async fn ddl(&self, statement: &str) -> Result<TableResult> {
        self.change("", TableRequest { statement: Some(statement.into()), ..Default::default() })
            .await
    }

    pub(crate) async fn table(&self, table: &str) -> Result<TableResult> {
        self.table_result(table, Operation::GetTable { operation_id: None }).await
    }

    pub(crate) async fn put(&self, table: &str, put: Put) -> Result<WriteResult> {
        let Response::Put(result) = self.call(table, Operation::Put(put)).await? else { panic!() };
        Ok(result)
    }

    pub(crate) async fn delete(&self, table: &str, delete: Delete) -> Result<WriteResult> {
        let response = self.call(table, Operation::Delete(delete)).await?;
        let Response::Delete(result) = response else { panic!() };
        Ok(result)
    }

    pub(crate) async fn get(&self, table: &str, key: Map) -> Result<Option<Row>> {
        let response = self.call(table, Operation::Get { key, eventual: false }).await?;
        let Response::Get(row) = response else { panic!() };
        Ok(row)
    }

    /// The row with this `id`, which must be there.
    pub(crate) async fn row(&self, table: &str, key: i32) -> Row {
        self.get(table, id(key)).await.unwrap().unwrap()
    }

    async fn table_result(&self, table: &str, operation: Operation) -> Result<TableResult> {
        let Response::Table(result) = self.call(table, operation).await? else { panic!() };
        Ok(result)
    }
}

pub(crate) fn map<const N: usize>(fields: [(&str, Value); N]) -> Map {
    fields.into_iter().map(|(name, value)| (name.into(), value)).collect()
}

pub(crate) fn id(id: i32) -> Map {
    map([("id", id.into())])
}

pub(crate) fn put(row: Map) -> Put {
    Put { row, ..Put::default() }
}

#[track_caller]
pub(crate) fn assert_refused<T: std::fmt::Debug>(outcome: Result<T>, code: ErrorCode, part: &str) {
    let error = outcome.unwrap_err();
    assert!(error.code == code && error.message.contains(part), "{error:?} lacks {part:?}");
}
