//! Checks a WHERE clause or a row restriction against a schema, and compiles it.

use std::collections::BTreeSet;

use arrow_array::cast::AsArray;
use arrow_array::{BooleanArray, RecordBatch};
use rowonce_rows::arrow::arrow_schema;
use rowonce_rows::{Field, Schema, Type};
use rowonce_transport::Result;
use rowonce_wire::Status;
use sqlparser::ast::{self, BinaryOperator as Operator, Expr, InTarget, UnaryOperator};

use super::condition::{Comparison, Condition, ValueSet};
use super::literal;
use super::operand::{Column, Operand, in_common_type};
use crate::invalid;

const MAX_DEPTH: usize = 100;
/// Each is a pass over every row. A whole IN list of constants counts as one.
const MAX_CONDITIONS: usize = 5000;

pub(crate) struct Predicate {
    condition: Condition,
    columns: BTreeSet<String>,
}

struct Compiler<'a> {
    schema: &'a Schema,
    columns: BTreeSet<String>,
    depth: usize,
    conditions: usize,
}

impl Predicate {
    /// Takes a tree from [`parse_expr`](super::parse_expr). It is CPU work.
    pub(crate) fn compile(expr: &Expr, schema: &Schema) -> Result<Self> {
        let mut compiler = Compiler { schema, columns: [].into(), depth: 0, conditions: 0 };
        let predicate = Self { condition: compiler.condition(expr)?, columns: compiler.columns };
        // Finds a LIKE pattern that is too large now, not in the middle of a read.
        predicate.test(&RecordBatch::new_empty(arrow_schema(schema)))?;
        Ok(predicate)
    }

    /// The top-level columns that it needs.
    pub(crate) fn columns(&self) -> impl Iterator<Item = &str> {
        self.columns.iter().map(String::as_str)
    }

    /// For each row in stored form, whether the predicate is TRUE.
    pub(crate) fn test(&self, batch: &RecordBatch) -> Result<BooleanArray> {
        let truth = self.condition.evaluate(batch).map_err(failed)?;
        Ok(BooleanArray::new(truth.is_true, None))
    }
}

impl Compiler<'_> {
    fn condition(&mut self, expr: &Expr) -> Result<Condition> {
        (self.depth, self.conditions) = (self.depth + 1, self.conditions + 1);
        if self.depth > MAX_DEPTH || self.conditions > MAX_CONDITIONS {
            return Err(invalid("the predicate is too large or nested too deeply"));
        }
        let (condition, negated) = self.positive(expr)?;
        self.depth -= 1;
        Ok(if negated { condition.not() } else { condition })
    }

    /// The condition without its NOT, and whether it had one.
    fn positive(&mut self, expr: &Expr) -> Result<(Condition, bool)> {
        Ok(match expr {
            Expr::Nested(inner) => (self.condition(inner)?, false),
            Expr::UnaryOp { op: UnaryOperator::Not, expr } => (self.condition(expr)?, true),
            Expr::BinaryOp { op: op @ Operator::And, .. } => {
                (Condition::All(self.terms(expr, op)?), false)
            }
            Expr::BinaryOp { op: op @ Operator::Or, .. } => {
                (Condition::Any(self.terms(expr, op)?), false)
            }
            Expr::BinaryOp { left, op, right } => {
                let comparison = comparison(op).ok_or_else(|| refuse(expr))?;
                (self.compare(left, comparison, right)?, *op == Operator::NotEq)
            }
            Expr::Between { expr, negated, low, high } => {
                let low = self.compare(expr, Comparison::GreaterOrEqual, low)?;
                let high = self.compare(expr, Comparison::LessOrEqual, high)?;
                (Condition::All(vec![low, high]), *negated)
            }
            Expr::Like { expr, negated, pattern, any: false, escape_char: None } => {
                (self.compare(expr, Comparison::Like, pattern)?, *negated)
            }
            Expr::In { expr, target: InTarget::List(list), negated, global: false } => {
                (self.in_list(expr, list)?, *negated)
            }
            Expr::In { expr, target: InTarget::Unnest(array), negated, global: false }
                if let Expr::Array(array) = &**array =>
            {
                (self.in_list(expr, &array.elem)?, *negated)
            }
            Expr::IsNull(inner) | Expr::IsUnknown(inner) => (self.is_null(inner)?, false),
            Expr::IsNotNull(inner) | Expr::IsNotUnknown(inner) => (self.is_null(inner)?, true),
            Expr::IsTrue(inner) => (self.is(inner, Some(true))?, false),
            Expr::IsNotTrue(inner) => (self.is(inner, Some(true))?, true),
            Expr::IsFalse(inner) => (self.is(inner, Some(false))?, false),
            Expr::IsNotFalse(inner) => (self.is(inner, Some(false))?, true),
            _ => (self.boolean(expr)?, false),
        })
    }

    /// A chain of one operator leans left and is as deep as it is long, so this does not recurse.
    fn terms(&mut self, mut chain: &Expr, operator: &Operator) -> Result<Vec<Condition>> {
        let mut terms = Vec::new();
        while let Expr::BinaryOp { left, op, right } = chain
            && op == operator
        {
            terms.push(&**right);
            chain = left;
        }
        terms.into_iter().chain([chain]).rev().map(|term| self.condition(term)).collect()
    }

    fn compare(&mut self, left: &Expr, comparison: Comparison, right: &Expr) -> Result<Condition> {
        let (a, b) = (self.column(left)?, self.column(right)?);
        let columns: Vec<_> = a.iter().chain(&b).collect();
        in_common_type(&columns, |like| {
            if matches!(comparison, Comparison::Like) && like.kind != Type::String {
                return Err(invalid("LIKE takes a STRING on both sides"));
            }
            let left = Operand::new(left, a.as_ref(), like)?;
            Ok(Condition::Compare(left, comparison, Operand::new(right, b.as_ref(), like)?))
        })
    }

    fn in_list(&mut self, expr: &Expr, list: &[Expr]) -> Result<Condition> {
        let (mut constants, mut terms, mut null) = (Vec::new(), Vec::new(), None);
        for item in list {
            match self.column(item)? {
                None if literal::is_null(item) => null = Some(item),
                None => constants.push(item.clone()),
                Some(_) if self.conditions + terms.len() > MAX_CONDITIONS => {
                    return Err(invalid("the predicate is too large"));
                }
                Some(_) => terms.push(self.compare(expr, Comparison::Equal, item)?),
            }
        }
        terms.extend(null.map(|null| self.compare(expr, Comparison::Equal, null)).transpose()?);
        self.conditions += terms.len();
        let column = self.column(expr)?;
        // Not even NULL is in an empty list.
        if constants.is_empty() {
            return Ok(Condition::Any(terms));
        }
        let constants = Expr::Array(ast::Array { elem: constants, named: false });
        terms.push(in_common_type(column.as_ref().as_slice(), |like| {
            let values = literal::to_array(&constants, &like.clone().repeated())?;
            let set = ValueSet::new(&values.as_list::<i32>().value(0)).map_err(failed)?;
            Ok(Condition::In(Operand::new(expr, column.as_ref(), like)?, set))
        })?);
        Ok(Condition::Any(terms))
    }

    fn is_null(&mut self, expr: &Expr) -> Result<Condition> {
        match Column::resolve(expr, self.schema)? {
            Some(column) => {
                self.columns.insert(column.path[0].clone());
                Ok(Condition::IsNull(column))
            }
            None if is_constant(expr) => {
                Ok(Condition::Is(self.compare(expr, Comparison::Equal, expr)?.into(), None))
            }
            None => self.is(expr, None),
        }
    }

    fn is(&mut self, expr: &Expr, wanted: Option<bool>) -> Result<Condition> {
        Ok(Condition::Is(self.condition(expr)?.into(), wanted))
    }

    fn boolean(&mut self, expr: &Expr) -> Result<Condition> {
        let column = self.column(expr)?;
        let is_bool = column.as_ref().is_none_or(|it| it.kind == Type::Bool && !it.is_array);
        let operand = Operand::new(expr, column.as_ref(), &Field::new("condition", Type::Bool));
        let operand = operand.ok().filter(|_| is_bool);
        let not_bool = || invalid(format!("{:.100} is not a BOOL", expr.to_string()));
        operand.map(Condition::Value).ok_or_else(not_bool)
    }

    /// None for a constant. Anything but that or a column is refused.
    fn column(&mut self, expr: &Expr) -> Result<Option<Column>> {
        let column = Column::resolve(expr, self.schema)?;
        self.columns.extend(column.as_ref().map(|column| column.path[0].clone()));
        if column.is_some() || is_constant(expr) { Ok(column) } else { Err(refuse(expr)) }
    }
}

fn comparison(operator: &Operator) -> Option<Comparison> {
    Some(match operator {
        Operator::Eq | Operator::NotEq => Comparison::Equal,
        Operator::Lt => Comparison::Less,
        Operator::LtEq => Comparison::LessOrEqual,
        Operator::Gt => Comparison::Greater,
        Operator::GtEq => Comparison::GreaterOrEqual,
        _ => return None,
    })
}

fn is_constant(expr: &Expr) -> bool {
    match expr {
        Expr::Nested(inner)
        | Expr::Cast { expr: inner, .. }
        | Expr::UnaryOp { op: UnaryOperator::Minus | UnaryOperator::Plus, expr: inner } => {
            is_constant(inner)
        }
        _ => matches!(expr, Expr::Value(_) | Expr::TypedString(_) | Expr::Interval(_)),
    }
}

fn refuse(expr: &Expr) -> Status {
    let what = match expr {
        Expr::Nested(inner) => return refuse(inner),
        Expr::Function(function) => format!("the function {}", function.name),
        Expr::BinaryOp { op, .. } => format!("the operator {op} in this place"),
        Expr::Subquery(_)
        | Expr::In { target: InTarget::Subquery(_), .. }
        | Expr::Exists { .. } => "a subquery".into(),
        _ => expr.to_string(),
    };
    invalid(format!(
        "a predicate cannot have {what:.200}; it compares columns and constants with =, <, IN, \
         BETWEEN, LIKE and IS, joined by AND, OR and NOT"
    ))
}

fn failed(error: arrow_schema::ArrowError) -> Status {
    invalid(format!("the predicate cannot be applied: {:.300}", error.to_string()))
}
