//! The `filter` of a list, in the grammar of Google's AIP-160, without functions and bare words.

use std::iter::Peekable;
use std::marker::PhantomData;

use prost::Name;
use prost_reflect::{DynamicMessage, Kind, MapKey, Value};
use serde::{Deserialize, Serialize};

use super::reflect::Path;
use super::{Result, excerpt, invalid};

const MAX_BYTES: usize = 4096;
const MAX_DEPTH: usize = 16;
const SIGNS: [&str; 9] = ["<=", ">=", "!=", "<", ">", "=", ":", "(", ")"];

pub(super) enum Query {
    All(Vec<Query>),
    Any(Vec<Query>),
    Not(Box<Query>),
    Has(Path),
    Compare(Path, &'static str, Scalar),
}

/// A value that can be compared. Truth, enums and times are numbers.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) enum Scalar {
    Number(i128),
    Text(String),
}

#[derive(Debug, PartialEq)]
enum Token<'a> {
    Sign(&'static str),
    Word(&'a str),
    Quoted(String),
}

struct Parser<'a, M> {
    tokens: Peekable<std::vec::IntoIter<Token<'a>>>,
    message: PhantomData<M>,
}

impl Query {
    pub(super) fn parse<M: Name>(text: &str) -> Result<Self> {
        let parse = || {
            let tokens = tokenize(text)?.into_iter().peekable();
            let mut parser = Parser::<M> { tokens, message: PhantomData };
            if parser.tokens.peek().is_none() {
                return Ok(Self::All(Vec::new()));
            }
            let query = parser.all(0)?;
            parser.tokens.next().map_or(Ok(query), |_| Err(invalid("a `)` has no `(`")))
        };
        parse().map_err(|problem| {
            invalid(format_args!(
                "filter: {problem}; write it like `state = RUNNING AND labels.a:*`"
            ))
        })
    }

    pub(super) fn matches(&self, message: &DynamicMessage) -> bool {
        let (found, sign, wanted) = match self {
            Self::All(parts) => return parts.iter().all(|it| it.matches(message)),
            Self::Any(parts) => return parts.iter().any(|it| it.matches(message)),
            Self::Not(query) => return !query.matches(message),
            Self::Has(path) => return path.get(message).is_some(),
            Self::Compare(path, sign, wanted) => (Scalar::at(path, message), *sign, wanted),
        };
        let is_like = |is_part: bool| match (&found, wanted) {
            (Scalar::Text(found), Scalar::Text(pattern)) => {
                let core = pattern.trim_matches('*');
                match (is_part || pattern.starts_with('*'), is_part || pattern.ends_with('*')) {
                    (true, true) => found.contains(core),
                    (true, false) => found.ends_with(core),
                    (false, true) => found.starts_with(core),
                    (false, false) => found == core,
                }
            }
            _ => found == *wanted,
        };
        match sign {
            "<" => found < *wanted,
            "<=" => found <= *wanted,
            ">" => found > *wanted,
            ">=" => found >= *wanted,
            "!=" => !is_like(false),
            _ => is_like(sign == ":"),
        }
    }
}

impl Scalar {
    /// Fails unless the field holds one value that can be compared.
    pub(super) fn check(path: &Path) -> Result<()> {
        let is_time = |it: &prost_reflect::MessageDescriptor| it.name() == "Timestamp";
        let is_plain = !path.field.is_list() && path.field.kind().as_message().is_none_or(is_time);
        match is_plain || path.key.is_some() {
            true => Ok(()),
            false => Err(invalid(format_args!("{} cannot be compared", path.field.json_name()))),
        }
    }

    pub(super) fn at(path: &Path, message: &DynamicMessage) -> Self {
        match path.get(message) {
            Some(Value::String(text)) => Self::Text(text),
            Some(Value::Bool(truth)) => Self::Number(truth.into()),
            Some(Value::I32(number) | Value::EnumNumber(number)) => Self::Number(number.into()),
            Some(Value::I64(number)) => Self::Number(number.into()),
            Some(Value::Message(time)) => {
                let time: prost_types::Timestamp = time.transcode_to().unwrap_or_default();
                Self::Number(i128::from(time.seconds) * 1_000_000_000 + i128::from(time.nanos))
            }
            _ if is_text(path) => Self::Text(String::new()),
            _ => Self::Number(0),
        }
    }

    fn parse(path: &Path, text: &str) -> Result<Self> {
        Self::check(path)?;
        let number = match path.field.kind() {
            _ if is_text(path) => return Ok(Self::Text(text.into())),
            Kind::Bool => text.parse::<bool>().ok().map(i128::from),
            Kind::Enum(values) => values.get_value_by_name(text).map(|it| it.number().into()),
            Kind::Message(_) => text.parse().ok().map(jiff::Timestamp::as_nanosecond),
            _ => text.parse().ok(),
        };
        number.map(Self::Number).ok_or_else(|| {
            invalid(format_args!("{:?} is no value of {}", excerpt(text), path.field.json_name()))
        })
    }
}

impl<M: Name> Parser<'_, M> {
    fn all(&mut self, depth: usize) -> Result<Query> {
        let mut parts = vec![self.any(depth)?];
        // Terms side by side must all hold too.
        while self.tokens.peek().is_some_and(|token| *token != Token::Sign(")")) {
            self.tokens.next_if_eq(&Token::Word("AND"));
            parts.push(self.any(depth)?);
        }
        Ok(Query::All(parts))
    }

    /// Unlike in SQL, OR binds tighter than AND.
    fn any(&mut self, depth: usize) -> Result<Query> {
        let mut parts = vec![self.term(depth)?];
        while self.tokens.next_if_eq(&Token::Word("OR")).is_some() {
            parts.push(self.term(depth)?);
        }
        Ok(Query::Any(parts))
    }

    fn term(&mut self, depth: usize) -> Result<Query> {
        if depth > MAX_DEPTH {
            return Err(invalid(format_args!("it may be nested {MAX_DEPTH} deep")));
        }
        let not = |query| Query::Not(Box::new(query));
        match self.tokens.next() {
            Some(Token::Word("NOT" | "-")) => self.term(depth + 1).map(not),
            Some(Token::Word(field)) => match field.strip_prefix('-') {
                Some(field) => self.restriction(field).map(not),
                None => self.restriction(field),
            },
            Some(Token::Sign("(")) => match (self.all(depth + 1)?, self.tokens.next()) {
                (query, Some(_)) => Ok(query),
                (_, None) => Err(invalid("a `(` has no `)`")),
            },
            _ => Err(invalid("a field is missing")),
        }
    }

    fn restriction(&mut self, field: &str) -> Result<Query> {
        let path = Path::parse::<M>(field)?;
        let (sign, value) = match (self.tokens.next(), self.tokens.next()) {
            (Some(Token::Sign("(" | ")")), _) => return Err(invalid("a comparison is missing")),
            (Some(Token::Sign(":")), Some(Token::Word("*"))) => return Ok(Query::Has(path)),
            (Some(Token::Sign(sign)), Some(Token::Word(value))) => (sign, value.to_owned()),
            (Some(Token::Sign(sign)), Some(Token::Quoted(value))) => (sign, value),
            _ => return Err(invalid(format_args!("{} is compared with nothing", excerpt(field)))),
        };
        if sign == ":" && path.field.is_map() && path.key.is_none() {
            return Ok(Query::Has(path.with_key(MapKey::String(value))));
        }
        Scalar::parse(&path, &value).map(|value| Query::Compare(path, sign, value))
    }
}

/// Every map of these resources holds strings.
fn is_text(path: &Path) -> bool {
    path.key.is_some() || path.field.kind() == Kind::String
}

fn tokenize(text: &str) -> Result<Vec<Token<'_>>> {
    if text.len() > MAX_BYTES {
        return Err(invalid(format_args!("it may have {MAX_BYTES} bytes")));
    }
    let (mut rest, mut tokens) = (text.trim_start(), Vec::new());
    while let Some(first) = rest.chars().next() {
        let (token, length) = if let Some(sign) = SIGNS.iter().find(|it| rest.starts_with(**it)) {
            (Token::Sign(sign), sign.len())
        } else if matches!(first, '"' | '\'') {
            unquote(rest, first).ok_or_else(|| invalid("a quote is not closed"))?
        } else {
            let ends = |it: char| it.is_whitespace() || "<>=!:()\"'".contains(it);
            match rest.find(ends).unwrap_or(rest.len()) {
                0 => return Err(invalid("`!` stands only in `!=`")),
                length => (Token::Word(&rest[..length]), length),
            }
        };
        tokens.push(token);
        rest = rest[length..].trim_start();
    }
    Ok(tokens)
}

fn unquote(text: &str, quote: char) -> Option<(Token<'static>, usize)> {
    let (mut value, mut chars) = (String::new(), text.char_indices().skip(1));
    loop {
        match chars.next()? {
            (at, it) if it == quote => return Some((Token::Quoted(value), at + 1)),
            (_, '\\') => value.push(chars.next()?.1),
            (_, it) => value.push(it),
        }
    }
}

#[cfg(test)]
mod tests {
    use rowonce_wire::datastream::{Stream, stream};

    use super::super::reflect::dynamic;
    use super::*;

    fn holds(filter: &str) -> Result<bool> {
        let stream = Stream {
            display_name: "my \"shop\"".into(),
            state: stream::State::Paused.into(),
            labels: [("team".into(), "a".into())].into(),
            create_time: Some(super::super::timestamp(1_000_000_001)),
            ..Stream::default()
        };
        Ok(Query::parse::<Stream>(filter)?.matches(&dynamic(&stream)))
    }

    #[test]
    fn filters_compare_by_the_type_of_their_field() {
        for filter in [
            " ",
            "state=PAUSED labels.team = 'a'",
            r#"displayName = "my \"shop\"""#,
            "display_name = my* AND display_name:shop AND name = ''",
            "labels:team -labels.x:* NOT source_config:*",
            "state = RUNNING OR (state != RUNNING)",
            r#"create_time > "1970-01-01T00:00:01Z""#,
        ] {
            assert_eq!(holds(filter), Ok(true), "{filter}");
        }
        for filter in ["display_name = my", "state = RUNNING AND labels:x OR labels:team"] {
            assert_eq!(holds(filter), Ok(false), "{filter}");
        }
    }

    #[test]
    fn what_cannot_be_parsed_is_refused() {
        let deep = "(".repeat(4000);
        for filter in [
            "shop",
            "state",
            "state = up",
            "a = 1",
            "name = 'a",
            "(name = a",
            "name = a)",
            "()",
            "name ! a",
            "name = a AND",
            "errors = 1",
            "labels = a",
            "name(a)",
            &deep,
        ] {
            assert!(holds(filter).is_err(), "{filter}");
        }
    }
}
