//! Reads a filter from a user's text.

use std::iter::Peekable;

use sqlparser::dialect::Dialect;
use sqlparser::keywords::Keyword;
use sqlparser::tokenizer::{Token, Tokenizer, Whitespace};

use super::{Filter, Literal, Operator};

/// Why a text is no [`Filter`].
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error(
    "{0}; compare columns with literals by =, !=, <, <=, >, >=, [NOT] IN or IS [NOT] NULL, and \
     join those by AND, OR and brackets"
)]
pub struct ParseError(String);

const MAX_BYTES: usize = 64 << 10;
const MAX_DEPTH: usize = 16;

impl Filter {
    /// Reads a condition: columns against literals with `=`, `!=`, `<`, `<=`, `>`, `>=`, `[NOT] IN`
    /// and `IS [NOT] NULL`, joined by `AND`, `OR` and brackets.
    pub fn parse(text: &str) -> Result<Self, ParseError> {
        if text.len() > MAX_BYTES {
            return Err(ParseError(format!("the condition has over {MAX_BYTES} bytes")));
        }
        let tokens = Tokenizer::new(&Plain, text).tokenize();
        let mut tokens = tokens.map_err(|error| ParseError(error.to_string()))?;
        // Comments stay, and fit nowhere.
        tokens.retain(|token| {
            use Whitespace::{Newline, Space, Tab};
            !matches!(token, Token::Whitespace(Space | Newline | Tab))
        });
        let mut parser = Parser(tokens.into_iter().peekable());
        let filter = parser.any(0)?;
        parser.0.next().map_or(Ok(filter), |token| Err(expected("AND or OR", Some(token))))
    }
}

/// Standard SQL's tokens, with no vendor's escapes or hints.
#[derive(Debug)]
struct Plain;

impl Dialect for Plain {
    fn is_identifier_start(&self, ch: char) -> bool {
        ch.is_alphabetic() || ch == '_'
    }

    fn is_identifier_part(&self, ch: char) -> bool {
        ch.is_alphanumeric() || "_$#".contains(ch)
    }
}

struct Parser(Peekable<std::vec::IntoIter<Token>>);

impl Parser {
    fn any(&mut self, depth: usize) -> Result<Filter, ParseError> {
        let all = |parser: &mut Self| parser.joined(Keyword::AND, Filter::And, |it| it.term(depth));
        self.joined(Keyword::OR, Filter::Or, all)
    }

    fn joined(
        &mut self,
        by: Keyword,
        join: fn(Vec<Filter>) -> Filter,
        part: impl Fn(&mut Self) -> Result<Filter, ParseError>,
    ) -> Result<Filter, ParseError> {
        let mut parts = vec![part(self)?];
        while self.takes(by) {
            parts.push(part(self)?);
        }
        Ok(if parts.len() == 1 { parts.remove(0) } else { join(parts) })
    }

    fn term(&mut self, depth: usize) -> Result<Filter, ParseError> {
        use Keyword::{AND, FALSE, IN, IS, NOT, NULL, OR, TRUE};
        let column = match self.0.next() {
            Some(Token::LParen) if depth == MAX_DEPTH => {
                return Err(ParseError(format!("brackets may be nested {MAX_DEPTH} deep")));
            }
            Some(Token::LParen) => {
                let inner = self.any(depth + 1)?;
                return self.expect(&Token::RParen).map(|()| inner);
            }
            Some(Token::Word(word))
                if !matches!(word.keyword, AND | FALSE | NOT | NULL | OR | TRUE) =>
            {
                word.value
            }
            other => return Err(expected("a column", other)),
        };
        if self.takes(IS) {
            let negated = self.takes(NOT);
            let is_null = self.takes(NULL).then_some(Filter::IsNull { column, negated });
            return is_null.ok_or_else(|| expected("NULL", self.0.next()));
        }
        let negated = self.takes(NOT);
        if self.takes(IN) {
            self.expect(&Token::LParen)?;
            let mut values = vec![self.literal()?];
            while self.0.next_if_eq(&Token::Comma).is_some() {
                values.push(self.literal()?);
            }
            return self.expect(&Token::RParen).map(|()| Filter::In { column, values, negated });
        }
        let operator = match self.0.next() {
            other if negated => return Err(expected("IN", other)),
            Some(Token::Eq) => Operator::Equal,
            Some(Token::Neq) => Operator::NotEqual,
            Some(Token::Lt) => Operator::Less,
            Some(Token::LtEq) => Operator::AtMost,
            Some(Token::Gt) => Operator::Greater,
            Some(Token::GtEq) => Operator::AtLeast,
            other => return Err(expected("a comparison", other)),
        };
        Ok(Filter::Compare { column, operator, value: self.literal()? })
    }

    fn literal(&mut self) -> Result<Literal, ParseError> {
        let sign = self.0.next_if(|token| matches!(token, Token::Minus | Token::Plus));
        let minus = if sign == Some(Token::Minus) { "-" } else { "" };
        match self.0.next() {
            Some(Token::Number(digits, false)) if digits.parse::<f64>().is_ok() => {
                Ok(Literal::Number(format!("{minus}{digits}")))
            }
            other if sign.is_some() => Err(expected("a number", other)),
            Some(Token::SingleQuotedString(text)) if !text.contains('\0') => {
                Ok(Literal::Text(text))
            }
            Some(Token::Word(word)) if matches!(word.keyword, Keyword::TRUE | Keyword::FALSE) => {
                Ok(Literal::Bool(word.keyword == Keyword::TRUE))
            }
            other => Err(expected("a number, text in single quotes, TRUE or FALSE", other)),
        }
    }

    fn takes(&mut self, keyword: Keyword) -> bool {
        self.0.next_if(|token| matches!(token, Token::Word(it) if it.keyword == keyword)).is_some()
    }

    fn expect(&mut self, token: &Token) -> Result<(), ParseError> {
        match self.0.next() {
            Some(found) if found == *token => Ok(()),
            other => Err(expected(&format!("`{token}`"), other)),
        }
    }
}

fn expected(what: &str, found: Option<Token>) -> ParseError {
    let found = found.map_or("the end".into(), |token| format!("`{:.40}`", token.to_string()));
    ParseError(format!("expected {what}, and found {found}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_grammar_is_read_and_printed_so_that_it_reads_the_same() {
        for (text, printed) in [
            ("id>=-1.5e3", r#""id" >= -1.5e3"#),
            (r"`a b` != 'it''s \'", r#""a b" <> 'it''s \'"#),
            (r#""x""y" not in (1, +2, true)"#, r#""x""y" NOT IN (1, 2, TRUE)"#),
            (
                "a<1 OR b IS NULL AND date IS NOT NULL",
                r#"("a" < 1) OR (("b" IS NULL) AND ("date" IS NOT NULL))"#,
            ),
            (
                "(a<=1 OR a>2)\r\n AND \"null\"=FALSE",
                r#"(("a" <= 1) OR ("a" > 2)) AND ("null" = FALSE)"#,
            ),
        ] {
            let filter = Filter::parse(text).unwrap();
            assert_eq!(filter.to_string(), printed);
            assert_eq!(Filter::parse(printed), Ok(filter));
        }
    }

    #[test]
    fn all_other_sql_is_refused() {
        let (deep, long) = ("(".repeat(60_000), "a = 1 OR ".repeat(8000) + "a = 1");
        for text in [
            "",
            "a",
            "1 = 1",
            "a = b",
            "a = NULL",
            "NOT a = 1",
            "a NOT = 1",
            "f(a) = 1",
            "a + 1 = 2",
            "a = 1 + 1",
            "a::int = 1",
            "a = DATE '2020-01-01'",
            "a LIKE 'x'",
            "a BETWEEN 1 AND 2",
            "a IN ()",
            "a IN (SELECT 1)",
            "a = 1 -- x",
            "a = /*! 1 */ 1",
            "a = 1; DROP TABLE t",
            "t.a = 1",
            "a = 'x",
            "(a = 1",
            "a = 1)",
            "a = -'x'",
            "a = 0x1F",
            "a = 1L",
            "a = E'x'",
            "a IS TRUE",
            "a = '\0'",
            &deep,
            &long,
        ] {
            assert!(Filter::parse(text).is_err(), "{text:.40}");
        }
    }
}
