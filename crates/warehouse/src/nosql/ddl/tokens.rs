//! Cuts a statement into tokens, and steps through them.

use rowonce_transport::Result;
use rowonce_wire::Status;

use crate::invalid;

const MAX_STATEMENT_BYTES: usize = 1 << 20;
const MAX_NAME_BYTES: usize = 256;

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Token<'a> {
    Word(&'a str),
    Number(&'a str),
    Text(String),
    Symbol(char),
    End,
}

pub(super) struct Tokens<'a> {
    next: Token<'a>,
    /// The text from `next` on.
    here: &'a str,
    rest: &'a str,
}

impl<'a> Tokens<'a> {
    pub(super) fn new(text: &'a str) -> Result<Self> {
        if text.len() > MAX_STATEMENT_BYTES {
            return Err(invalid(
                "a statement has at most 1 MiB; keep some fields in a JSON column",
            ));
        }
        let mut tokens = Self { next: Token::End, here: text, rest: text };
        tokens.take()?;
        Ok(tokens)
    }

    pub(super) fn peek(&self) -> &Token<'a> {
        &self.next
    }

    pub(super) fn take(&mut self) -> Result<Token<'a>> {
        self.here = skip_space(self.rest)?;
        let (token, length) = first_token(self.here)?;
        self.rest = &self.here[length..];
        Ok(std::mem::replace(&mut self.next, token))
    }

    /// Takes these keywords and symbols if all of them come next, in any case.
    pub(super) fn eat(&mut self, phrase: &[&str]) -> Result<bool> {
        let mut ahead = Self { next: self.next.clone(), ..*self };
        for part in phrase {
            let spelled = &ahead.here[..ahead.here.len() - ahead.rest.len()];
            if !spelled.eq_ignore_ascii_case(part) {
                return Ok(false);
            }
            ahead.take()?;
        }
        *self = ahead;
        Ok(true)
    }

    pub(super) fn expect(&mut self, part: &str) -> Result<()> {
        if self.eat(&[part])? { Ok(()) } else { Err(self.expected(&format!("`{part}`"))) }
    }

    pub(super) fn name(&mut self) -> Result<&'a str> {
        match self.next {
            Token::Word(word) if word.len() <= MAX_NAME_BYTES => self.take().map(|_| word),
            _ => Err(self.expected("a name of up to 256 letters, digits and underscores")),
        }
    }

    pub(super) fn count(&mut self) -> Result<u32> {
        let count = if let Token::Number(digits) = self.next { digits.parse().ok() } else { None };
        let count = count.ok_or_else(|| self.expected("a whole number that is not negative"))?;
        self.take().map(|_| count)
    }

    pub(super) fn text(&mut self) -> Result<String> {
        let Token::Text(text) = self.next.clone() else {
            return Err(self.expected("text in quotes"));
        };
        self.take().map(|_| text)
    }

    /// `item, item, …)`
    pub(super) fn list<T>(
        &mut self,
        mut item: impl FnMut(&mut Self) -> Result<T>,
    ) -> Result<Vec<T>> {
        let mut items = vec![item(self)?];
        while self.eat(&[","])? {
            items.push(item(self)?);
        }
        self.expect(")").map(|()| items)
    }

    pub(super) fn expected(&self, what: &str) -> Status {
        match self.next {
            Token::End => invalid(format!("the statement ends where it needs {what}")),
            _ => invalid(format!("the statement needs {what} at: {:.40}", self.here)),
        }
    }
}

fn skip_space(mut text: &str) -> Result<&str> {
    loop {
        text = text.trim_start();
        if let Some(comment) = text.strip_prefix("/*") {
            let unclosed = || invalid("a comment is never closed; end it with */");
            text = comment.split_once("*/").ok_or_else(unclosed)?.1;
        } else if text.starts_with("//") || text.starts_with('#') {
            text = text.split_once('\n').unwrap_or_default().1;
        } else {
            return Ok(text);
        }
    }
}

fn first_token(text: &str) -> Result<(Token<'_>, usize)> {
    let bytes = text.as_bytes();
    let end = |goes_on: &dyn Fn(usize) -> bool| {
        (1..bytes.len()).find(|&at| !goes_on(at)).unwrap_or(bytes.len())
    };
    let is_word = |at: usize| bytes[at].is_ascii_alphanumeric() || bytes[at] == b'_';
    let is_sign = |at: usize| b"+-".contains(&bytes[at]) && b"eE".contains(&bytes[at - 1]);
    Ok(match bytes {
        [b'a'..=b'z' | b'A'..=b'Z' | b'_', ..] => {
            let end = end(&is_word);
            (Token::Word(&text[..end]), end)
        }
        [b'0'..=b'9', ..] | [b'-' | b'+', b'0'..=b'9', ..] => {
            let end = end(&|at| is_word(at) || is_sign(at) || bytes[at] == b'.');
            (Token::Number(&text[..end]), end)
        }
        [quote @ (b'"' | b'\''), ..] => quoted(text, char::from(*quote))?,
        _ => text.chars().next().map_or((Token::End, 0), |c| (Token::Symbol(c), c.len_utf8())),
    })
}

/// The escapes are JSON's, and `\'`.
fn quoted(text: &str, quote: char) -> Result<(Token<'static>, usize)> {
    let (mut json, mut chars) = (String::from('"'), text.char_indices().skip(1));
    while let Some((at, c)) = chars.next() {
        match c {
            _ if c == quote => {
                let bad_escape = |_| invalid(format!("{:.40} has an unknown escape", &text[..=at]));
                let text = serde_json::from_str(&(json + "\"")).map_err(bad_escape)?;
                return Ok((Token::Text(text), at + 1));
            }
            '\\' => match chars.next() {
                Some((_, '\'')) => json.push('\''),
                escaped => json.extend(['\\'].into_iter().chain(escaped.map(|(_, c)| c))),
            },
            '"' | '\0'..' ' => json += &format!("\\u{:04x}", u32::from(c)),
            _ => json.push(c),
        }
    }
    Err(invalid(format!("the quotes around {text:.40} are never closed")))
}
