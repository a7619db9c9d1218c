//! Reads `CREATE TABLE` and `DROP TABLE`, and refuses every other statement by name.

mod tokens;

use rowonce_transport::Result;

use self::tokens::{Token, Tokens};
use super::declared::{Column, Constant, Kind, Ttl};
use crate::{invalid, unsupported};

/// The most levels of ARRAY, MAP and RECORD within each other.
const MAX_DEPTH: usize = 15;
const MAX_TIMESTAMP_DIGITS: u8 = 9;
/// What Oracle's grammar has after a column's type or a table's columns, and rowonce has not.
const UNSUPPORTED_CLAUSES: &[(&[&str], &str)] = &[
    (&["GENERATED"], "IDENTITY columns"),
    (&["AS", "UUID"], "UUID columns"),
    (&["AS", "MR_COUNTER"], "MR_COUNTER columns"),
    (&["AS", "JSON"], "JSON collections"),
    (&["IN", "REGIONS"], "IN REGIONS"),
    (&["WITH", "SCHEMA"], "WITH SCHEMA FROZEN"),
    (&["ENABLE", "BEFORE"], "before images"),
];

#[derive(Debug, PartialEq)]
pub(super) enum Statement {
    Create(Create),
    Drop { name: String, if_exists: bool },
}

#[derive(Debug, Default, PartialEq)]
pub(super) struct Create {
    /// With its namespace, dataset or ancestors, as far as they were given.
    pub(super) name: String,
    pub(super) if_not_exists: bool,
    pub(super) comment: Option<String>,
    pub(super) columns: Vec<Column>,
    pub(super) key: Vec<String>,
    /// How many of the key's columns are in `SHARD(…)`.
    pub(super) shard_columns: Option<usize>,
    pub(super) ttl: Option<Ttl>,
}

pub(super) fn parse(text: &str) -> Result<Statement> {
    let tokens = &mut Tokens::new(text)?;
    let statement = if tokens.eat(&["CREATE", "TABLE"])? {
        Statement::Create(create(tokens)?)
    } else if tokens.eat(&["DROP", "TABLE"])? {
        let if_exists = tokens.eat(&["IF", "EXISTS"])?;
        Statement::Drop { name: table_name(tokens)?, if_exists }
    } else if let Token::Word(_) = tokens.peek() {
        let words = format!("{} {}", tokens.name()?, tokens.name().unwrap_or_default());
        let words = words.trim_end().to_uppercase();
        return Err(unsupported(format_args!("{words}; their DDL is CREATE TABLE and DROP TABLE")));
    } else {
        return Err(tokens.expected("CREATE TABLE or DROP TABLE"));
    };
    tokens.eat(&[";"])?;
    if *tokens.peek() == Token::End { Ok(statement) } else { Err(tokens.expected("its end")) }
}

/// Reads a time to live as a put gives it: `5 DAYS` or `2 HOURS`.
pub(super) fn parse_ttl(text: &str) -> Result<Ttl> {
    let whole = |mut tokens| {
        let ttl = ttl(&mut tokens).ok()?;
        (*tokens.peek() == Token::End).then_some(ttl)
    };
    let refuse = || invalid(format!("a TTL reads like `5 DAYS` or `2 HOURS`, not `{text:.40}`"));
    Tokens::new(text).ok().and_then(whole).ok_or_else(refuse)
}

fn create(tokens: &mut Tokens) -> Result<Create> {
    let if_not_exists = tokens.eat(&["IF", "NOT", "EXISTS"])?;
    let (name, comment) = (table_name(tokens)?, comment(tokens)?);
    let mut table = Create { name, if_not_exists, comment, ..Create::default() };
    tokens.expect("(")?;
    tokens.list(|tokens| table_item(tokens, &mut table))?;
    if tokens.eat(&["USING", "TTL"])? {
        table.ttl = Some(ttl(tokens)?);
    }
    refuse_clauses(tokens)?;
    if table.key.is_empty() {
        return Err(invalid("the table has no primary key; add PRIMARY KEY(column, …)"));
    }
    Ok(table)
}

fn table_name(tokens: &mut Tokens) -> Result<String> {
    let mut name = tokens.name()?.to_owned();
    if tokens.eat(&[":"])? {
        name.extend([":", tokens.name()?]);
    }
    while tokens.eat(&["."])? {
        name.extend([".", tokens.name()?]);
    }
    Ok(name)
}

fn table_item(tokens: &mut Tokens, table: &mut Create) -> Result<()> {
    let key = if tokens.eat(&["PRIMARY", "KEY"])? {
        tokens.expect("(")?;
        let mut key = Vec::new();
        if tokens.eat(&["SHARD", "("])? {
            key = tokens.list(key_column)?;
            table.shard_columns = Some(key.len());
        }
        if key.is_empty() || !tokens.eat(&[")"])? {
            tokens.eat(&[","])?;
            key.extend(tokens.list(key_column)?);
        }
        key
    } else {
        let (column, is_key) = column(tokens, 0)?;
        let name = column.name.clone();
        table.columns.push(column);
        if !is_key {
            return Ok(());
        }
        vec![name]
    };
    match std::mem::replace(&mut table.key, key).is_empty() {
        true => Ok(()),
        false => Err(invalid("the table has two primary keys; list all key columns in one")),
    }
}

fn key_column(tokens: &mut Tokens) -> Result<String> {
    let name = tokens.name()?;
    match tokens.eat(&["("])? {
        true => Err(unsupported(format_args!("a storage size for {name} in a key; leave it out"))),
        false => Ok(name.into()),
    }
}

/// Also says whether it is marked as the primary key.
fn column(tokens: &mut Tokens, depth: usize) -> Result<(Column, bool)> {
    let (name, kind) = (tokens.name()?.into(), kind(tokens, depth)?);
    let mut column = Column { name, kind, not_null: false, default: None, comment: None };
    let mut is_key = false;
    loop {
        if tokens.eat(&["NOT", "NULL"])? {
            column.not_null = true;
        } else if column.default.is_none() && tokens.eat(&["DEFAULT"])? {
            column.default = Some(constant(tokens, &column.kind)?);
        } else if depth == 0 && tokens.eat(&["PRIMARY", "KEY"])? {
            is_key = true;
        } else if let Some(comment) = comment(tokens)? {
            column.comment = Some(comment);
        } else {
            return refuse_clauses(tokens).map(|()| (column, is_key));
        }
    }
}

fn kind(tokens: &mut Tokens, depth: usize) -> Result<Kind> {
    if depth > MAX_DEPTH {
        return Err(invalid("types nest at most 15 deep; make the column JSON"));
    }
    let Token::Word(name) = *tokens.peek() else { return Err(tokens.expected("a type")) };
    tokens.take()?;
    let has_brackets = tokens.eat(&["("])?;
    let count = |tokens: &mut Tokens| tokens.count().and_then(|it| tokens.expect(")").map(|()| it));
    let element = |tokens: &mut Tokens| {
        let element = kind(tokens, depth + 1)?;
        tokens.expect(")").map(|()| Box::new(element))
    };
    Ok(match (name.to_ascii_uppercase().as_str(), has_brackets) {
        ("BOOLEAN", false) => Kind::Boolean,
        ("INTEGER", false) => Kind::Integer,
        ("LONG", false) => Kind::Long,
        ("FLOAT", false) => Kind::Float,
        ("DOUBLE", false) => Kind::Double,
        ("NUMBER", false) => Kind::Number,
        ("STRING", false) => Kind::String,
        ("JSON", false) => Kind::Json,
        ("JSON", true) => return Err(unsupported("MR_COUNTER fields in JSON; leave them out")),
        ("BINARY", false) => Kind::Binary(None),
        ("BINARY", true) => Kind::Binary(Some(count(tokens)?)),
        ("TIMESTAMP", false) => Kind::Timestamp(MAX_TIMESTAMP_DIGITS),
        ("TIMESTAMP", true) => match count(tokens)?.try_into() {
            Ok(digits @ ..=MAX_TIMESTAMP_DIGITS) => Kind::Timestamp(digits),
            _ => return Err(invalid("the precision of a TIMESTAMP is 0 to 9")),
        },
        ("ENUM", true) => Kind::Enum(tokens.list(|tokens| tokens.name().map(Into::into))?),
        ("ARRAY", true) => Kind::Array(element(tokens)?),
        ("MAP", true) => Kind::Map(element(tokens)?),
        ("RECORD", true) => Kind::Record(tokens.list(|it| Ok(column(it, depth + 1)?.0))?),
        _ => {
            return Err(invalid(format!(
                "{name:.40} is no type as it stands; use BOOLEAN, INTEGER, LONG, FLOAT, DOUBLE, \
                 NUMBER, STRING, BINARY, TIMESTAMP(p), JSON, ENUM(…), ARRAY(…), MAP(…) or RECORD(…)"
            )));
        }
    })
}

fn constant(tokens: &mut Tokens, kind: &Kind) -> Result<Constant> {
    use Kind::{Double, Float, Integer, Long, Number};
    let constant = match (kind, tokens.peek()) {
        (Kind::Boolean, Token::Word(word)) => {
            word.to_lowercase().parse().ok().map(Constant::Boolean)
        }
        (Integer | Long | Float | Double | Number, Token::Number(digits)) => Some(
            Constant::Number(digits.trim_start_matches('+').trim_end_matches(['n', 'N']).into()),
        ),
        (Kind::Enum(_), Token::Word(word)) => Some(Constant::Text((*word).into())),
        (Kind::String | Kind::Enum(_) | Kind::Timestamp(_), Token::Text(text)) => {
            Some(Constant::Text(text.clone()))
        }
        (Kind::Binary(_) | Kind::Json | Kind::Array(_) | Kind::Map(_) | Kind::Record(_), _) => {
            return Err(unsupported(format_args!("a DEFAULT for {kind}; leave it out")));
        }
        _ => None,
    };
    let constant = constant.ok_or_else(|| tokens.expected(&format!("a constant of {kind}")))?;
    tokens.take().map(|_| constant)
}

fn comment(tokens: &mut Tokens) -> Result<Option<String>> {
    tokens.eat(&["COMMENT"])?.then(|| tokens.text()).transpose()
}

fn ttl(tokens: &mut Tokens) -> Result<Ttl> {
    let count = tokens.count()?;
    match tokens.eat(&["HOURS"])? {
        true => Ok(Ttl::Hours(count)),
        false if tokens.eat(&["DAYS"])? => Ok(Ttl::Days(count)),
        false => Err(tokens.expected("HOURS or DAYS")),
    }
}

fn refuse_clauses(tokens: &mut Tokens) -> Result<()> {
    for (phrase, what) in UNSUPPORTED_CLAUSES {
        if tokens.eat(phrase)? {
            return Err(unsupported(format_args!("{what}; leave the clause out")));
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    const FULL: &str = r#"create table if not exists ns:a.b comment 'it\'s "é"' ( /* first */
        sid Integer, id string, // second
        n number default -1.5e+3N not null comment "x", e enum(a, b) default b,
        r array(record(t timestamp(3), m map(binary(4)))), primary key(shard(sid), id)
    ) using ttl 2 days;"#;

    #[test]
    fn a_statement_is_read_in_any_case_and_with_comments() {
        let Statement::Create(table) = parse(FULL).unwrap() else { panic!() };
        assert_eq!((&*table.name, table.comment.as_deref()), ("ns:a.b", Some("it's \"é\"")));
        assert_eq!((table.key.join(" "), table.shard_columns), ("sid id".into(), Some(1)));
        assert_eq!((table.if_not_exists, table.ttl), (true, Some(Ttl::Days(2))));
        let columns: Vec<_> = table.columns[2..].iter().map(Column::to_string).collect();
        let expected = [
            r#"n NUMBER NOT NULL DEFAULT -1.5e+3 COMMENT "x""#,
            r#"e ENUM(a, b) DEFAULT b"#,
            "r ARRAY(RECORD(t TIMESTAMP(3), m MAP(BINARY(4))))",
        ];
        assert_eq!(columns, expected);
    }

    #[test]
    fn keywords_may_be_names() {
        let text = "CREATE TABLE if(primary LONG, shard LONG, PRIMARY KEY(shard, primary))";
        let Statement::Create(table) = parse(text).unwrap() else { panic!() };
        assert_eq!((table.key.join(" "), table.shard_columns), ("shard primary".into(), None));
    }

    #[test]
    fn a_statement_that_is_cut_short_is_refused() {
        let end = FULL.find("\n    )").unwrap();
        for (length, _) in FULL[..end].char_indices() {
            assert!(parse(&FULL[..length]).is_err(), "{length}");
        }
    }

    #[test]
    fn nesting_is_bounded() {
        let text = format!("CREATE TABLE t(a {}", "ARRAY(".repeat(100_000));
        assert!(parse(&text).unwrap_err().message.contains("15 deep"));
    }
}
