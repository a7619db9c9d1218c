//! The condition of a partial backfill. It is kept as a tree, so a user's text never becomes SQL.

mod parse;

use std::fmt;

pub use parse::ParseError;
use serde::{Deserialize, Serialize};

/// A condition on a table's rows.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[allow(missing_docs, reason = "SQL says it all")]
pub enum Filter {
    Compare { column: String, operator: Operator, value: Literal },
    In { column: String, values: Vec<Literal>, negated: bool },
    IsNull { column: String, negated: bool },
    And(Vec<Filter>),
    Or(Vec<Filter>),
}

/// A comparison.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[allow(missing_docs, reason = "SQL says it all")]
pub enum Operator {
    Equal,
    NotEqual,
    Less,
    AtMost,
    Greater,
    AtLeast,
}

/// A constant.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Literal {
    /// Only digits, a sign, a point and an exponent.
    Number(String),
    /// Any text.
    Text(String),
    /// TRUE or FALSE.
    Bool(bool),
}

impl Filter {
    /// As SQL in brackets. `identifier` quotes a column, and `literal` quotes or binds a constant.
    pub fn to_sql(
        &self,
        identifier: &dyn Fn(&str) -> String,
        literal: &mut dyn FnMut(&Literal) -> String,
    ) -> String {
        let not = |negated: &bool| if *negated { "NOT " } else { "" };
        let sql = match self {
            Self::Compare { column, operator, value } => {
                let symbol = ["=", "<>", "<", "<=", ">", ">="][*operator as usize];
                format!("{} {symbol} {}", identifier(column), literal(value))
            }
            Self::In { column, values, negated } => {
                let values: Vec<_> = values.iter().map(literal).collect();
                format!("{} {}IN ({})", identifier(column), not(negated), values.join(", "))
            }
            Self::IsNull { column, negated } => {
                format!("{} IS {}NULL", identifier(column), not(negated))
            }
            Self::And(parts) | Self::Or(parts) => {
                let parts: Vec<_> = parts.iter().map(|it| it.to_sql(identifier, literal)).collect();
                parts.join(if matches!(self, Self::And(_)) { " AND " } else { " OR " })
            }
        };
        format!("({sql})")
    }

    /// The columns that it names, with repeats.
    pub fn columns(&mut self) -> Vec<&mut String> {
        match self {
            Self::Compare { column, .. }
            | Self::In { column, .. }
            | Self::IsNull { column, .. } => {
                vec![column]
            }
            Self::And(parts) | Self::Or(parts) => {
                parts.iter_mut().flat_map(Self::columns).collect()
            }
        }
    }
}

impl fmt::Display for Filter {
    /// As [`Filter::parse`] reads it.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let identifier = |name: &str| format!("\"{}\"", name.replace('"', "\"\""));
        let sql = self.to_sql(&identifier, &mut |literal| match literal {
            Literal::Number(digits) => digits.clone(),
            Literal::Text(text) => format!("'{}'", text.replace('\'', "''")),
            Literal::Bool(truth) => if *truth { "TRUE" } else { "FALSE" }.into(),
        });
        f.write_str(&sql[1..sql.len() - 1])
    }
}
