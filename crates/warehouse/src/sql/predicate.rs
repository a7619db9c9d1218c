use arrow_array::{BooleanArray, RecordBatch};
use rowonce_transport::Result;
pub(crate) struct Predicate;
impl Predicate {
    pub(crate) fn compile(_: &sqlparser::ast::Expr, _: &rowonce_rows::Schema) -> Result<Self> {
        Err(crate::unsupported("row_restriction; filter after reading"))
    }
    pub(crate) fn columns(&self) -> impl Iterator<Item = &str> {
        [].into_iter()
    }
    pub(crate) fn test(&self, batch: &RecordBatch) -> Result<BooleanArray> {
        Ok(vec![true; batch.num_rows()].into())
    }
}
