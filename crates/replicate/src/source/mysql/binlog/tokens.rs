//! Splits a logged statement into words.

const ANSI_QUOTES: u64 = 1 << 2;
const NO_BACKSLASH_ESCAPES: u64 = 1 << 20;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Token<'a> {
    /// A keyword, a number or a bare name.
    Word(&'a str),
    /// A name in quotes.
    Name(String),
    Text,
    Sign(char),
}

/// Leaves out comments, but not the code in those that begin with `/*!`.
#[derive(Clone, Debug)]
pub(super) struct Tokens<'a> {
    rest: &'a str,
    sql_mode: u64,
    is_in_code_comment: bool,
}

impl Token<'_> {
    /// Whether it is one of these keywords, which have spaces between them.
    pub(super) fn is(&self, keywords: &str) -> bool {
        let Self::Word(word) = self else { return false };
        keywords.split(' ').any(|keyword| keyword.eq_ignore_ascii_case(word))
    }

    pub(super) fn name(&self) -> Option<&str> {
        match self {
            Self::Word(name) => Some(name),
            Self::Name(name) => Some(name),
            Self::Text | Self::Sign(_) => None,
        }
    }
}

impl<'a> Tokens<'a> {
    pub(super) fn new(sql: &'a str, sql_mode: u64) -> Self {
        Self { rest: sql, sql_mode, is_in_code_comment: false }
    }

    /// Takes the next token if it is one of these keywords.
    pub(super) fn eat(&mut self, keywords: &str) -> bool {
        self.eat_if(|token| token.is(keywords))
    }

    pub(super) fn eat_sign(&mut self, sign: char) -> bool {
        self.eat_if(|token| *token == Token::Sign(sign))
    }

    /// Takes all that follow of these keywords, in any order.
    pub(super) fn skip_all(&mut self, keywords: &str) {
        while self.eat(keywords) {}
    }

    /// What is left, as it was written.
    pub(super) fn rest(&self) -> &'a str {
        self.rest.trim()
    }

    fn eat_if(&mut self, is_wanted: impl Fn(&Token) -> bool) -> bool {
        let mut ahead = self.clone();
        let is_there = ahead.next().is_some_and(|token| is_wanted(&token));
        if is_there {
            *self = ahead;
        }
        is_there
    }

    fn skip_comments(&mut self) {
        loop {
            let rest = self.rest.trim_start_matches(|it: char| it <= ' ');
            let after = |end| rest[1..].split_once(end).map_or("", |(_, after)| after);
            let dashes = rest.strip_prefix("--").is_some_and(|it| !it.starts_with(|it| it > ' '));
            self.rest = if let Some(code) = rest.strip_prefix("/*!").or(rest.strip_prefix("/*M!")) {
                self.is_in_code_comment = true;
                code.trim_start_matches(|it: char| it.is_ascii_digit())
            } else if let Some(comment) = rest.strip_prefix("/*") {
                comment.split_once("*/").map_or("", |(_, after)| after)
            } else if dashes || rest.starts_with('#') {
                after('\n')
            } else if self.is_in_code_comment && rest.starts_with("*/") {
                self.is_in_code_comment = false;
                &rest[2..]
            } else {
                self.rest = rest;
                return;
            };
        }
    }

    fn quoted(&mut self, quote: char) -> Token<'a> {
        let is_name = quote == '`' || (quote == '"' && self.sql_mode & ANSI_QUOTES != 0);
        let has_escapes = !is_name && self.sql_mode & NO_BACKSLASH_ESCAPES == 0;
        let (mut name, mut characters) = (String::new(), self.rest[1..].chars());
        while let Some(character) = characters.next() {
            if character == quote && !characters.as_str().starts_with(quote) {
                break;
            }
            if character == quote || (character == '\\' && has_escapes) {
                characters.next();
            }
            name.extend(is_name.then_some(character));
        }
        self.rest = characters.as_str();
        if is_name { Token::Name(name) } else { Token::Text }
    }
}

impl<'a> Iterator for Tokens<'a> {
    type Item = Token<'a>;

    fn next(&mut self) -> Option<Token<'a>> {
        self.skip_comments();
        let first = self.rest.chars().next()?;
        if matches!(first, '`' | '"' | '\'') {
            return Some(self.quoted(first));
        }
        let is_in_word =
            |it: char| it.is_ascii_alphanumeric() || matches!(it, '_' | '$' | '\u{80}'..);
        let len = self.rest.find(|it| !is_in_word(it)).unwrap_or(self.rest.len());
        let (word, rest) = self.rest.split_at(len.max(1));
        self.rest = rest;
        Some(if len == 0 { Token::Sign(first) } else { Token::Word(word) })
    }
}
