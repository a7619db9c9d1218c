//! Fits a batch to another schema by column name, at every depth.

use std::collections::HashMap;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{
    Array, ArrayRef, ListArray, RecordBatch, RecordBatchOptions, StructArray, new_empty_array,
    new_null_array,
};
use arrow_buffer::OffsetBuffer;
use arrow_schema::{ArrowError, DataType, Fields, SchemaRef};
use rowonce_rows::schema::fold_name;

type Result<T> = std::result::Result<T, ArrowError>;

/// Columns that `target` lacks are left out, and those that the batch lacks are NULL or empty.
pub(crate) fn conform(batch: &RecordBatch, target: &SchemaRef) -> Result<RecordBatch> {
    let (found, rows) = (batch.schema_ref().fields(), batch.num_rows());
    let columns = columns(found, batch.columns(), target.fields(), rows)?;
    let options = RecordBatchOptions::new().with_row_count(Some(rows));
    RecordBatch::try_new_with_options(target.clone(), columns, &options)
}

fn columns(
    found: &Fields,
    arrays: &[ArrayRef],
    wanted: &Fields,
    rows: usize,
) -> Result<Vec<ArrayRef>> {
    let mut by_name: Option<HashMap<String, usize>> = None;
    let mut find = |index: usize, name: &str| match found.get(index) {
        Some(field) if field.name() == name => Some(index),
        _ => {
            let names = || found.iter().map(|field| fold_name(field.name())).zip(0..).collect();
            by_name.get_or_insert_with(names).get(&fold_name(name)).copied()
        }
    };
    let column = |(index, field): (usize, &arrow_schema::FieldRef)| match find(index, field.name())
    {
        Some(index) => array(&arrays[index], field.data_type()),
        None => Ok(absent(field.data_type(), rows)),
    };
    wanted.iter().enumerate().map(column).collect()
}

fn array(found: &ArrayRef, wanted: &DataType) -> Result<ArrayRef> {
    let (rows, nulls) = (found.len(), found.nulls().cloned());
    Ok(match (found.data_type(), wanted) {
        (same, _) if same == wanted => found.clone(),
        (DataType::Struct(from), DataType::Struct(to)) => {
            let columns = columns(from, found.as_struct().columns(), to, rows)?;
            Arc::new(StructArray::try_new_with_length(to.clone(), columns, nulls, rows)?)
        }
        (DataType::List(_), DataType::List(item)) => {
            // A sliced list keeps the elements of other rows, which need not suit `wanted`.
            let list = found.as_list::<i32>();
            let (first, end) = (list.offsets()[0] as usize, list.offsets()[rows] as usize);
            let values = array(&list.values().slice(first, end - first), item.data_type())?;
            let offsets = OffsetBuffer::from_lengths(list.offsets().lengths());
            Arc::new(ListArray::try_new(item.clone(), offsets, values, nulls)?)
        }
        (other, _) => return Err(ArrowError::SchemaError(format!("{other} is not {wanted}"))),
    })
}

fn absent(kind: &DataType, rows: usize) -> ArrayRef {
    let DataType::List(item) = kind else { return new_null_array(kind, rows) };
    let values = new_empty_array(item.data_type());
    Arc::new(ListArray::new(item.clone(), OffsetBuffer::new_zeroed(rows), values, None))
}
