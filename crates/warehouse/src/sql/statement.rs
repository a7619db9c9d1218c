//! The two statements that the warehouse runs. Whatever else it meets is refused by name.

use std::fmt::Display;

use rowonce_transport::Result;
use rowonce_wire::Status;
use serde_json::Value;
use sqlparser::ast::{self, Expr};
use sqlparser::keywords::Keyword;
use sqlparser::parser::Parser;
use sqlparser::tokenizer::Token;

use super::{parameters, parser, syntax, tokenize};
use crate::invalid;

pub(crate) enum Statement {
    Select(Box<Select>),
    /// The table, as it was written.
    Truncate(String),
}

pub(crate) struct Select {
    pub(crate) table: String,
    pub(super) items: Vec<Item>,
    pub(super) filter: Option<Expr>,
    pub(super) order: Vec<Order>,
    pub(super) limit: Option<u64>,
    pub(super) offset: u64,
}

/// The names are those that `AS` gives.
pub(super) enum Item {
    All,
    Column(Box<Expr>, Option<String>),
    Count(Option<String>),
}

pub(super) struct Order {
    pub(super) by: Expr,
    pub(super) descending: bool,
    pub(super) nulls_first: bool,
}

impl Statement {
    pub(crate) fn parse(text: &str, parameters: &[Value]) -> Result<Self> {
        let mut parser = parser(parameters::bind(tokenize(text)?, parameters)?)?;
        let statement = if parser.parse_keywords(&[Keyword::TRUNCATE, Keyword::TABLE]) {
            Self::Truncate(table(&mut parser)?)
        } else if parser.parse_keyword(Keyword::SELECT) {
            Self::Select(select(&mut parser)?.into())
        } else {
            return Err(refuse_next(&parser));
        };
        while parser.consume_token(&Token::SemiColon) {}
        if parser.peek_token().token == Token::EOF {
            Ok(statement)
        } else {
            Err(refuse_next(&parser))
        }
    }
}

fn select(parser: &mut Parser) -> Result<Select> {
    let items = list(parser, item)?;
    if !parser.parse_keyword(Keyword::FROM) {
        return Err(refuse_next(parser));
    }
    let table = table(parser)?;
    let filter = parser.parse_keyword(Keyword::WHERE).then(|| parser.parse_expr().map_err(syntax));
    let is_ordered = parser.parse_keywords(&[Keyword::ORDER, Keyword::BY]);
    let order = if is_ordered { list(parser, order)? } else { Vec::new() };
    let limit = count_after(parser, Keyword::LIMIT)?;
    let offset = if limit.is_some() { count_after(parser, Keyword::OFFSET)? } else { None };
    let (filter, offset) = (filter.transpose()?, offset.unwrap_or(0));
    Ok(Select { table, items, filter, order, limit, offset })
}

fn list<T>(parser: &mut Parser, one: fn(&mut Parser) -> Result<T>) -> Result<Vec<T>> {
    let mut all = vec![one(parser)?];
    // GoogleSQL allows a comma before FROM.
    while parser.consume_token(&Token::Comma) && !parser.peek_keyword(Keyword::FROM) {
        all.push(one(parser)?);
    }
    Ok(all)
}

fn item(parser: &mut Parser) -> Result<Item> {
    if parser.consume_token(&Token::Mul) {
        return Ok(Item::All);
    }
    if parser.peek_keyword(Keyword::DISTINCT) {
        return Err(refuse_next(parser));
    }
    let expr = parser.parse_expr().map_err(syntax)?;
    let has_as = parser.parse_keyword(Keyword::AS);
    let is_named = matches!(parser.peek_token().token, Token::Word(_));
    let name = (has_as || is_named && !parser.peek_keyword(Keyword::FROM))
        .then(|| parser.parse_identifier().map(|name| name.value).map_err(syntax));
    match &expr {
        Expr::Identifier(_) | Expr::CompoundIdentifier(_) => {
            Ok(Item::Column(expr.into(), name.transpose()?))
        }
        Expr::Function(call) => match &*call.to_string().to_uppercase() {
            "COUNT(*)" | "COUNT(1)" => Ok(Item::Count(name.transpose()?)),
            _ => Err(refuse(format_args!("the function {}", call.name))),
        },
        _ => Err(refuse(format_args!("the expression {expr}"))),
    }
}

fn table(parser: &mut Parser) -> Result<String> {
    if parser.peek_token().token == Token::LParen {
        return Err(refuse("a subquery"));
    }
    let name = parser.parse_object_name(true).map_err(syntax)?;
    let parts: Vec<_> = name.0.iter().filter_map(|part| Some(&*part.as_ident()?.value)).collect();
    match parts.join(".") {
        name if name.to_uppercase().contains("INFORMATION_SCHEMA") => Err(refuse(name)),
        name => Ok(name),
    }
}

fn order(parser: &mut Parser) -> Result<Order> {
    let by = parser.parse_expr().map_err(syntax)?;
    let descending = !parser.parse_keyword(Keyword::ASC) && parser.parse_keyword(Keyword::DESC);
    let nulls_first = parser.parse_keywords(&[Keyword::NULLS, Keyword::FIRST])
        || !parser.parse_keywords(&[Keyword::NULLS, Keyword::LAST]) && !descending;
    Ok(Order { by, descending, nulls_first })
}

fn count_after(parser: &mut Parser, keyword: Keyword) -> Result<Option<u64>> {
    let wrong = || invalid(format!("{keyword:?} takes a whole number that is not negative"));
    let count =
        |parser: &mut Parser| number(&parser.parse_expr().map_err(syntax)?).ok_or_else(wrong);
    parser.parse_keyword(keyword).then(|| count(parser)).transpose()
}

pub(super) fn number(expr: &Expr) -> Option<u64> {
    match expr {
        Expr::Value(value) if let ast::Value::Number(digits, _) = &value.value => {
            digits.parse().ok()
        }
        _ => None,
    }
}

fn refuse_next(parser: &Parser) -> Status {
    match parser.peek_tokens() {
        [Token::EOF, _] => refuse("a query without FROM"),
        [Token::Comma, _] => refuse("a join"),
        [Token::Word(first), Token::Word(second)]
            if matches!(second.keyword, Keyword::BY | Keyword::JOIN | Keyword::TABLE) =>
        {
            refuse(format_args!("{first} {second}"))
        }
        [Token::Word(word), _] if matches!(word.keyword, Keyword::NoKeyword | Keyword::AS) => {
            refuse(format_args!("{word} here, and a table takes no alias"))
        }
        [token, _] => refuse(token),
    }
}

pub(super) fn refuse(what: impl Display) -> Status {
    invalid(format!(
        "rowonce does not run {:.200}. It runs only SELECT columns | * | COUNT(*) FROM table \
         [WHERE …] [ORDER BY …] [LIMIT …] and TRUNCATE TABLE; for anything else, read the table into \
         DuckDB or Polars",
        what.to_string()
    ))
}
