//! The little GoogleSQL that the warehouse reads: expressions, and the statements of its jobs.

mod condition;
mod escapes;
pub(crate) mod literal;
mod operand;
mod parameters;
mod plan;
mod predicate;
mod statement;

use std::fmt::Display;

use rowonce_transport::Result;
use rowonce_wire::Status;
use sqlparser::ast::Expr;
use sqlparser::dialect::BigQueryDialect;
use sqlparser::parser::Parser;
use sqlparser::tokenizer::{Token, Tokenizer};

pub(crate) use plan::QueryPlan;
pub(crate) use predicate::Predicate;
pub(crate) use statement::Statement;

use crate::invalid;

const MAX_BYTES: usize = 1 << 20;
/// A node of the tree takes hundreds of bytes, so the text's size alone is no bound on memory.
const MAX_TOKENS: usize = 100_000;
const MAX_BRACKETS: usize = 40;
/// The parser's own limit misses a chain such as `a OR b OR …`, which is as deep as it is long.
const MAX_CHAIN_TOKENS: usize = 2000;

/// Parses exactly one expression.
///
/// Every string in the tree is a `SingleQuotedString` with its escapes resolved. A RANGE literal is
/// a CAST of its string.
pub(crate) fn parse_expr(text: &str) -> Result<Expr> {
    let mut parser = parser(tokenize(text)?)?;
    let expr = parser.parse_expr().map_err(syntax)?;
    match parser.next_token().token {
        Token::EOF => Ok(expr),
        extra => Err(syntax(format_args!("{extra} follows its end"))),
    }
}

fn tokenize(text: &str) -> Result<Vec<Token>> {
    if text.len() > MAX_BYTES {
        return Err(syntax(format_args!("it is longer than {MAX_BYTES} bytes")));
    }
    // The tokenizer resolves MySQL's escapes, which are not GoogleSQL's.
    let mut tokenizer = Tokenizer::new(&BigQueryDialect, text).with_unescape(false);
    let tokens = tokenizer.tokenize().map_err(syntax)?.into_iter();
    tokens.filter(|token| !matches!(token, Token::Whitespace(_))).map(resolve_string).collect()
}

fn parser(tokens: Vec<Token>) -> Result<Parser<'static>> {
    check_size(&tokens)?;
    let parser = Parser::new(&BigQueryDialect).with_recursion_limit(3 * MAX_BRACKETS);
    Ok(parser.with_tokens(rewrite_types(tokens)))
}

fn check_size(tokens: &[Token]) -> Result<()> {
    if tokens.len() > MAX_TOKENS {
        return Err(syntax(format_args!("it has more than {MAX_TOKENS} tokens")));
    }
    // For each open bracket: the chain before it, and the longest finished item of its own list.
    let (mut open, mut chain, mut longest) = (Vec::new(), 0, 0);
    for token in tokens {
        match token {
            Token::LParen | Token::LBracket | Token::LBrace => {
                open.push((chain, longest));
                (chain, longest) = (0, 0);
            }
            Token::RParen | Token::RBracket | Token::RBrace => {
                let outer = open.pop().unwrap_or_default();
                (chain, longest) = (outer.0 + chain.max(longest) + 1, outer.1);
            }
            Token::Comma => (chain, longest) = (0, chain.max(longest)),
            _ => chain += 1,
        }
        if open.len() > MAX_BRACKETS || chain > MAX_CHAIN_TOKENS {
            return Err(syntax("it is nested too deeply; for many alternatives use IN"));
        }
    }
    Ok(())
}

fn resolve_string(token: Token) -> Result<Token> {
    Ok(Token::SingleQuotedString(match token {
        Token::SingleQuotedString(text)
        | Token::DoubleQuotedString(text)
        | Token::TripleSingleQuotedString(text)
        | Token::TripleDoubleQuotedString(text) => escapes::string(&text).map_err(syntax)?,
        Token::SingleQuotedRawStringLiteral(text)
        | Token::DoubleQuotedRawStringLiteral(text)
        | Token::TripleSingleQuotedRawStringLiteral(text)
        | Token::TripleDoubleQuotedRawStringLiteral(text) => text,
        other => return Ok(other),
    }))
}

/// The parser knows neither `RANGE<DATE> '…'` nor `ARRAY<T>[…]`. It takes any single word as the
/// type of a CAST, and an array's elements are checked against their column anyway.
fn rewrite_types(tokens: Vec<Token>) -> Vec<Token> {
    let mut out = Vec::with_capacity(tokens.len());
    for token in tokens {
        if let [.., Token::Word(range), Token::Lt, Token::Word(element), Token::Gt] = &out[..]
            && range.value.eq_ignore_ascii_case("RANGE")
            && matches!(token, Token::SingleQuotedString(_))
        {
            let kind = Token::make_word(&format!("RANGE<{}>", element.value), None);
            out.truncate(out.len() - 4);
            let [cast, r#as] = ["CAST", "AS"].map(Token::make_keyword);
            out.extend([cast, Token::LParen, token, r#as, kind, Token::RParen]);
            continue;
        }
        if token == Token::LBracket {
            out.truncate(array_type_start(&out).unwrap_or(out.len()));
        }
        out.push(token);
    }
    out
}

/// Where the `ARRAY<…>` begins that these tokens end with.
fn array_type_start(tokens: &[Token]) -> Option<usize> {
    let mut open = 0;
    let before = tokens.iter().rev().take(MAX_CHAIN_TOKENS).position(|token| {
        match token {
            Token::Gt => open += 1,
            Token::ShiftRight => open += 2,
            Token::Lt => open -= 1,
            _ => {}
        }
        open <= 0
    });
    let start = tokens.len().checked_sub(before.filter(|&count| count > 0)? + 2)?;
    matches!(&tokens[start], Token::Word(word) if word.value.eq_ignore_ascii_case("ARRAY"))
        .then_some(start)
}

fn syntax(problem: impl Display) -> Status {
    invalid(format_args!("the SQL is not valid: {:.300}", problem.to_string()))
}
