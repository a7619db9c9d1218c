//! Oracle NoSQL's operations, on the same tables that BigQuery's APIs see.

mod current;
mod ddl;
mod declared;
mod describe;
mod expiry;
mod form;
mod lanes;
pub(crate) mod names;
mod round;
mod rows;
mod tables;
mod values;

use rowonce_transport::{NosqlApi, async_trait};
use rowonce_wire::DEFAULT_PROJECT;
use rowonce_wire::nosql::{Error, ErrorCode, Operation, Request, Response, Write};

pub(crate) use declared::Declared;
pub(crate) use lanes::Lanes;

use crate::{Warehouse, invalid};

pub(crate) type Result<T, E = Error> = std::result::Result<T, E>;

#[async_trait]
impl NosqlApi for Warehouse {
    async fn call(&self, request: Request) -> Result<Response> {
        let Request { table, compartment, project, operation, timeout_ms } = request;
        let project = project.as_deref().unwrap_or(DEFAULT_PROJECT);
        let home = names::dataset_of(project, compartment.as_deref())?;
        let named = || table.as_deref().ok_or_else(|| invalid("the request must name a table"));
        match operation {
            Operation::Consumer(request) => self.call_group(&home, request).await,
            Operation::Poll(request) => Ok(Response::Poll(self.poll(request).await?)),
            Operation::Table(request) => {
                Ok(Response::Table(self.change_table(&home, table.as_deref(), request).await?))
            }
            Operation::GetTable { .. } => {
                Ok(Response::Table(self.locate(&home, named()?).await?.describe(&home)))
            }
            Operation::ListTables { start, limit, namespace } => {
                Ok(self.list_names(&home, namespace.as_deref(), start, limit).await?)
            }
            Operation::Get { key, .. } => {
                Ok(Response::Get(self.get_row(self.locate(&home, named()?).await?, key).await?))
            }
            Operation::Put(put) => self
                .write_one(&home, named()?, Write::Put(put), timeout_ms)
                .await
                .map(Response::Put),
            Operation::Delete(delete) => {
                let delete = Write::Delete(delete);
                self.write_one(&home, named()?, delete, timeout_ms).await.map(Response::Delete)
            }
            Operation::WriteMultiple(operations) => {
                self.write_multiple(&home, table.as_deref(), operations, timeout_ms).await
            }
            other => Err(Error::new(
                ErrorCode::OPERATION_NOT_SUPPORTED,
                format_args!(
                    "rowonce does not support operation {}; it has change streams, table \
                     requests, get table, list tables, put, get, delete and write multiple",
                    other.opcode()
                ),
            )),
        }
    }
}
