//! Parses the statements that LogMiner gives as `SQL_REDO`.
//!
//! LogMiner has been seen to leave a quote in a value undoubled. So the grammar is strict, and a
//! statement that names a column twice, or has more values than columns, is refused.

use std::borrow::Cow;

/// How deep the constructors of a type that is not replicated may nest.
const MAX_DEPTH: usize = 32;

/// Columns by name, each once, with their values.
pub type Fields<'a> = Vec<(&'a str, Value<'a>)>;

/// A change of one row.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Statement<'a> {
    /// What it does.
    pub verb: Verb,
    /// The table's owner.
    pub schema: &'a str,
    /// The table.
    pub table: &'a str,
    /// VALUES or SET.
    pub new: Fields<'a>,
    /// WHERE, without its ROWID.
    pub old: Fields<'a>,
}

/// What a statement does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "SQL says it all")]
pub enum Verb {
    Insert,
    Update,
    Delete,
    /// Selects a large object in order to write to it.
    Locate,
}

/// A value as the log writes it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Value<'a> {
    /// NULL, or the empty string.
    Null,
    /// Strings and UNISTR calls, joined. Numbers are written so too.
    Text(Cow<'a, str>),
    /// A conversion of a string, perhaps with a format.
    Call(Function, Cow<'a, str>, Option<Cow<'a, str>>),
    /// It does not tell the value: `Unsupported Type`, `EMPTY_BLOB()` or a constructor.
    Opaque,
}

/// A conversion.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "Oracle defines them")]
pub enum Function {
    HexToRaw,
    ToDate,
    ToTimestamp,
    ToTimestampTz,
    ToYmInterval,
    ToDsInterval,
}

/// Why a statement is refused. It quotes nothing, since the values may be secret.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("expected {expected} at byte {offset} of the statement")]
pub struct SyntaxError {
    /// What would have been right.
    pub expected: &'static str,
    /// Where.
    pub offset: usize,
}

type Parsed<T> = Result<T, SyntaxError>;

/// Reads one whole statement.
pub fn parse(sql: &str) -> Parsed<Statement<'_>> {
    let mut parser = Parser { rest: sql, len: sql.len() };
    let statement = parser.statement()?;
    parser.eat(";");
    parser.require(parser.rest.trim_ascii().is_empty(), "the end")?;
    for fields in [&statement.new, &statement.old] {
        let mut names: Vec<_> = fields.iter().map(|field| field.0).collect();
        names.sort_unstable();
        parser.require(names.windows(2).all(|pair| pair[0] != pair[1]), "each column once")?;
    }
    Ok(statement)
}

struct Parser<'a> {
    rest: &'a str,
    len: usize,
}

impl<'a> Parser<'a> {
    fn statement(&mut self) -> Parsed<Statement<'a>> {
        if self.eat("declare") {
            while !self.eat("begin") {
                let (_, rest) = self.rest.split_once(';').ok_or(self.error("BEGIN"))?;
                self.rest = rest;
            }
        }
        let verb = if self.eat("insert") {
            self.expect("into").map(|()| Verb::Insert)?
        } else if self.eat("delete") {
            self.expect("from").map(|()| Verb::Delete)?
        } else if self.eat("select") {
            self.column()?;
            self.expect("into")?;
            self.word();
            self.expect("from").map(|()| Verb::Locate)?
        } else {
            self.require_eaten("update", "INSERT, UPDATE or DELETE").map(|()| Verb::Update)?
        };
        let schema = self.name()?;
        self.expect(".")?;
        let table = self.name()?;
        if !["set", "where", "for"].iter().any(|word| self.sees(word)) {
            // An alias, if there is one.
            self.word();
        }
        let new = match verb {
            Verb::Insert => self.values()?,
            Verb::Update => self.assignments()?,
            Verb::Delete | Verb::Locate => Vec::new(),
        };
        let has_conditions = verb != Verb::Insert && self.eat("where");
        let old = if has_conditions { self.conditions()? } else { Vec::new() };
        if verb == Verb::Locate {
            self.expect("for")?;
            self.expect("update")?;
        }
        Ok(Statement { verb, schema, table, new, old })
    }

    fn values(&mut self) -> Parsed<Fields<'a>> {
        self.expect("(")?;
        let mut fields = vec![(self.column()?, Value::Null)];
        while self.eat(",") {
            fields.push((self.column()?, Value::Null));
        }
        self.expect(")")?;
        self.expect("values")?;
        for (index, field) in fields.iter_mut().enumerate() {
            self.expect(if index == 0 { "(" } else { "," })?;
            field.1 = self.value(0)?;
        }
        self.expect(")").map(|()| fields)
    }

    fn assignments(&mut self) -> Parsed<Fields<'a>> {
        self.expect("set")?;
        let mut fields = Vec::new();
        while fields.is_empty() || self.eat(",") {
            let column = self.column()?;
            self.expect("=")?;
            fields.push((column, self.value(0)?));
        }
        Ok(fields)
    }

    fn conditions(&mut self) -> Parsed<Fields<'a>> {
        let mut fields = Vec::new();
        loop {
            self.qualifier();
            if self.eat("rowid") {
                self.expect("=")?;
                self.string()?;
            } else {
                let column = self.name()?;
                let value = if self.eat("is") {
                    self.expect("null").map(|()| Value::Null)?
                } else {
                    self.expect("=")?;
                    self.value(0)?
                };
                fields.push((column, value));
            }
            if !self.eat("and") {
                return Ok(fields);
            }
        }
    }

    fn value(&mut self, depth: usize) -> Parsed<Value<'a>> {
        use Function as F;
        if self.sees("'") || self.sees("unistr") {
            let text = self.text()?;
            return Ok(if text.is_empty() { Value::Null } else { Value::Text(text) });
        }
        if self.eat("null") {
            return Ok(Value::Null);
        }
        if self.eat("unsupported") {
            self.eat("type");
            return Ok(Value::Opaque);
        }
        let functions = [
            ("hextoraw", F::HexToRaw),
            ("to_date", F::ToDate),
            ("to_timestamp", F::ToTimestamp),
            ("to_timestamp_tz", F::ToTimestampTz),
            ("to_yminterval", F::ToYmInterval),
            ("to_dsinterval", F::ToDsInterval),
        ];
        let Some((_, function)) = functions.into_iter().find(|(name, _)| self.eat(name)) else {
            return self.constructor(depth);
        };
        self.expect("(")?;
        let text = self.string()?;
        let format = if self.eat(",") { Some(self.string()?) } else { None };
        self.expect(")").map(|()| Value::Call(function, text, format))
    }

    fn constructor(&mut self, depth: usize) -> Parsed<Value<'a>> {
        self.require(depth < MAX_DEPTH, "less nesting")?;
        loop {
            let name = if self.sees("\"") { self.name()? } else { self.word() };
            self.require(!name.is_empty(), "a value")?;
            if !self.eat(".") {
                break;
            }
        }
        self.expect("(")?;
        if !self.sees(")") {
            self.value(depth + 1)?;
            while self.eat(",") {
                self.value(depth + 1)?;
            }
        }
        self.expect(")").map(|()| Value::Opaque)
    }

    fn text(&mut self) -> Parsed<Cow<'a, str>> {
        // In UTF-16, since a join may fall within a surrogate pair.
        let mut units = Vec::new();
        loop {
            if self.eat("unistr") {
                self.expect("(")?;
                let escaped = self.string()?;
                unescape(&escaped, &mut units).ok_or(self.error("four hex digits after \\"))?;
                self.expect(")")?;
            } else {
                let plain = self.string()?;
                if units.is_empty() && !self.sees("||") {
                    return Ok(plain);
                }
                units.extend(plain.encode_utf16());
            }
            if !self.eat("||") {
                let text = String::from_utf16(&units);
                return text.map(Cow::Owned).map_err(|_| self.error("whole surrogate pairs"));
            }
        }
    }

    fn string(&mut self) -> Parsed<Cow<'a, str>> {
        self.require_eaten("'", "a string")?;
        let mut end = 0;
        loop {
            end += self.rest[end..].find('\'').ok_or(self.error("a closing quote"))?;
            if !self.rest[end + 1..].starts_with('\'') {
                break;
            }
            end += 2;
        }
        let text = &self.rest[..end];
        self.rest = &self.rest[end + 1..];
        Ok(if text.contains('\'') { text.replace("''", "'").into() } else { text.into() })
    }

    fn column(&mut self) -> Parsed<&'a str> {
        self.qualifier();
        self.name()
    }

    /// Skips the alias before a column.
    fn qualifier(&mut self) {
        let before = self.rest;
        if self.word().is_empty() || !self.eat(".") {
            self.rest = before;
        }
    }

    fn name(&mut self) -> Parsed<&'a str> {
        self.require_eaten("\"", "a quoted name")?;
        let (name, rest) = self.rest.split_once('"').ok_or(self.error("a closing quote"))?;
        self.rest = rest;
        Ok(name)
    }

    /// Empty if there is none.
    fn word(&mut self) -> &'a str {
        let rest = self.rest.trim_ascii_start();
        let (word, rest) = rest.split_at(rest.bytes().take_while(is_word).count());
        self.rest = rest;
        word
    }

    /// What follows a keyword or a symbol, if that comes next.
    fn after(&self, token: &str) -> Option<&'a str> {
        let (head, rest) = self.rest.trim_ascii_start().split_at_checked(token.len())?;
        let starts_word = |text: &str| text.as_bytes().first().is_some_and(is_word);
        let runs_on = starts_word(token) && starts_word(rest);
        (head.eq_ignore_ascii_case(token) && !runs_on).then_some(rest)
    }

    fn sees(&self, token: &str) -> bool {
        self.after(token).is_some()
    }

    fn eat(&mut self, token: &str) -> bool {
        self.after(token).map(|rest| self.rest = rest).is_some()
    }

    fn expect(&mut self, token: &'static str) -> Parsed<()> {
        self.require_eaten(token, token)
    }

    fn require_eaten(&mut self, token: &str, expected: &'static str) -> Parsed<()> {
        let is_eaten = self.eat(token);
        self.require(is_eaten, expected)
    }

    fn require(&self, holds: bool, expected: &'static str) -> Parsed<()> {
        if holds { Ok(()) } else { Err(self.error(expected)) }
    }

    fn error(&self, expected: &'static str) -> SyntaxError {
        SyntaxError { expected, offset: self.len - self.rest.len() }
    }
}

fn is_word(byte: &u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'$' | b'#')
}

/// Reads the argument of UNISTR.
fn unescape(mut text: &str, units: &mut Vec<u16>) -> Option<()> {
    while let Some((plain, rest)) = text.split_once('\\') {
        units.extend(plain.encode_utf16());
        if let Some(rest) = rest.strip_prefix('\\') {
            units.push(u16::from(b'\\'));
            text = rest;
        } else {
            let (hex, rest) = rest.split_at_checked(4).filter(|(hex, _)| !hex.starts_with('+'))?;
            units.push(u16::from_str_radix(hex, 16).ok()?);
            text = rest;
        }
    }
    units.extend(text.encode_utf16());
    Some(())
}
