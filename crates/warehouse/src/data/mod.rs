//! Rows as the JSON of the REST API: `tabledata.list` and `tabledata.insertAll`.

mod insert;
mod list;

pub(crate) use insert::InsertIds;
pub use list::{RowPage, RowRequest};
