//! A SELECT, checked against its table.

use std::sync::Arc;

use arrow_array::{ArrayRef, RecordBatch};
use arrow_schema::SortOptions;
use rowonce_rows::schema::fold_name;
use rowonce_rows::{Field, Mode, Schema, Type};
use rowonce_transport::Result;
use sqlparser::ast::Expr;

use super::Predicate;
use super::operand::{Column, ORDERED};
use super::statement::{Item, Select, number, refuse};
use crate::invalid;
use crate::scan::Selection;
use crate::stored::damaged;

pub(crate) struct QueryPlan {
    /// The columns of the result.
    pub(crate) schema: Schema,
    pub(crate) selection: Selection,
    pub(crate) limit: Option<u64>,
    pub(crate) offset: u64,
    /// Where each comes from. None do in a count.
    outputs: Vec<Column>,
    order: Vec<(Column, SortOptions)>,
}

impl QueryPlan {
    /// It is CPU work.
    pub(crate) fn new(select: &Select, table: &Schema) -> Result<Self> {
        let (mut fields, mut outputs) = (Vec::new(), Vec::new());
        for item in &select.items {
            let (columns, alias) = match item {
                Item::Count(_) if select.items.len() > 1 => {
                    return Err(refuse("COUNT(*) beside other columns"));
                }
                Item::Count(name) => {
                    fields.push(Field::new(name.as_deref().unwrap_or("f0_"), Type::Int64));
                    continue;
                }
                Item::All => (table.fields().iter().map(Column::of).collect(), &None),
                Item::Column(name, alias) => (vec![column(name, table)?], alias),
            };
            for column in columns {
                let name = alias.as_ref().or(column.path.last()).expect("a path is never empty");
                let field = Field::new(name, column.kind.clone());
                fields.push(if column.is_array { field.repeated() } else { field });
                outputs.push(column);
            }
        }
        let schema = Schema::new(fields).map_err(invalid)?;
        let mut order = Vec::new();
        // A count has one row, so there is nothing to order.
        for term in select.order.iter().filter(|_| !outputs.is_empty()) {
            let options = SortOptions::new(term.descending, term.nulls_first);
            order.push((sort_column(&term.by, &schema, &outputs, table)?, options));
        }
        let used = outputs.iter().chain(order.iter().map(|(column, _)| column));
        let used: Vec<_> = used.map(|column| fold_name(&column.path[0])).collect();
        let read = table.fields().iter().filter(|field| used.contains(&fold_name(&field.name)));
        let predicate = select.filter.as_ref().map(|filter| Predicate::compile(filter, table));
        let selection = Selection {
            columns: Schema::new(read.cloned()).map_err(invalid)?,
            predicate: predicate.transpose()?.map(Arc::new),
        };
        Ok(Self { schema, selection, limit: select.limit, offset: select.offset, outputs, order })
    }

    /// All of a table, with its own schema.
    pub(crate) fn copy_of(table: &Schema) -> Self {
        Self {
            schema: table.clone(),
            selection: Selection { columns: table.clone(), predicate: None },
            limit: None,
            offset: 0,
            outputs: table.fields().iter().map(Column::of).collect(),
            order: Vec::new(),
        }
    }

    pub(crate) fn is_count(&self) -> bool {
        self.outputs.len() < self.schema.fields().len()
    }

    pub(crate) fn sort_options(&self) -> Vec<SortOptions> {
        self.order.iter().map(|(_, options)| *options).collect()
    }

    /// The result's columns for a scanned batch.
    pub(crate) fn outputs(&self, batch: &RecordBatch) -> Result<Vec<ArrayRef>> {
        self.outputs.iter().map(|column| column.values(batch).map_err(damaged)).collect()
    }

    pub(crate) fn sort_keys(&self, batch: &RecordBatch) -> Result<Vec<ArrayRef>> {
        self.order.iter().map(|(column, _)| column.values(batch).map_err(damaged)).collect()
    }
}

impl Column {
    fn of(field: &Field) -> Self {
        let is_array = field.mode == Mode::Repeated;
        Self { path: vec![field.name.clone()], kind: field.kind.clone(), is_array }
    }
}

fn column(name: &Expr, table: &Schema) -> Result<Column> {
    Column::resolve(name, table)?.ok_or_else(|| refuse(format_args!("the expression {name}")))
}

/// The result's own names and positions come before the table's names.
fn sort_column(by: &Expr, result: &Schema, outputs: &[Column], table: &Schema) -> Result<Column> {
    let column = match (by, number(by)) {
        (_, Some(position)) => (position.checked_sub(1))
            .and_then(|index| outputs.get(usize::try_from(index).ok()?).cloned())
            .ok_or_else(|| invalid(format!("ORDER BY {position} names no column of the result")))?,
        (Expr::Identifier(name), _) if let Some(index) = result.position(&name.value) => {
            outputs[index].clone()
        }
        _ => column(by, table)?,
    };
    match ORDERED.contains(&column.kind) && !column.is_array {
        true => Ok(column),
        false => {
            Err(invalid(format!("{} has a type that cannot be ordered", column.path.join("."))))
        }
    }
}
