//! Words to a rule.

use std::ops::Range;

use crate::calendar::{Calendar, Days, LAST, Set};
use crate::interval::Interval;
use crate::schedule::Rule;
use crate::tokens::{self, Token};
use crate::{Error, MINUTES_A_DAY};

const MAX_BYTES: usize = 4096;

const START: &str = "\"every\", an ordinal such as 1st, or a day of the month, as in \
                     \"every 6 hours\", \"1st monday 09:00\" or \"15 of month 09:00\"";
const WEEKDAY: &str = "a weekday such as mon or monday";
const TIME: &str = "a time of day such as 09:00";
const ORDINAL: &str = "an ordinal from 1st to 5th, or \"last\"";

pub(crate) fn parse(text: &str) -> Result<Rule, Error> {
    if text.len() > MAX_BYTES {
        let excess = text.floor_char_boundary(MAX_BYTES)..text.len();
        return Err(Error::at(text, excess, format!("is past the limit of {MAX_BYTES} bytes")));
    }
    if is_cron(text) {
        let complaint = format!("looks like cron's syntax, which is not read; begin with {START}");
        return Err(Error::at(text, 0..text.len(), complaint));
    }
    let mut parser = Parser { text, tokens: tokens::split(text)?, next: 0 };
    let rule = parser.schedule()?;
    match parser.peek() {
        None => Ok(rule),
        Some(_) => Err(parser.expected("the end of the schedule")),
    }
}

fn is_cron(text: &str) -> bool {
    let fields = text.split_whitespace();
    (5..=6).contains(&fields.clone().count()) && fields.into_iter().any(|it| it.starts_with('*'))
}

struct Parser<'a> {
    text: &'a str,
    tokens: Vec<(Token, Range<usize>)>,
    next: usize,
}

impl Parser<'_> {
    fn schedule(&mut self) -> Result<Rule, Error> {
        if self.take(Token::Daily) {
            return self.calendar(Days::ALL, Set::ALL);
        }
        if self.take(Token::Every) {
            return self.every();
        }
        match self.peek() {
            Some(Token::Number(_)) => self.dates(),
            Some(Token::Ordinal(_) | Token::Last) => self.ordinals(),
            _ => Err(self.expected(START)),
        }
    }

    fn every(&mut self) -> Result<Rule, Error> {
        let after_next = self.tokens.get(self.next + 1).map(|(token, _)| *token);
        let days = match (self.peek(), after_next) {
            (Some(Token::Number(_) | Token::Unit(_)), _)
            | (Some(Token::Day), None | Some(Token::On)) => return self.interval(),
            (Some(Token::Weekday(_)), _) => Days::on(self.weekdays()?),
            _ if self.take(Token::Day) => Days::ALL,
            _ => return Err(self.expected("a number, \"day\", or a weekday such as mon or monday")),
        };
        self.calendar_of(days)
    }

    fn interval(&mut self) -> Result<Rule, Error> {
        let first = self.next;
        let count = self.take_with(number).unwrap_or(1);
        let unit = self.need("\"minutes\", \"hours\" or \"days\"", |token| match token {
            Token::Unit(minutes) => Some(minutes),
            Token::Day => Some(MINUTES_A_DAY),
            _ => None,
        })?;
        let (minutes, text, words) = (count * unit, self.text, self.since(first));
        let refuse = |complaint| Err(Error::at(text, words.clone(), complaint));
        if minutes == 0 {
            return refuse("is no interval; the least is 1 minute");
        }
        let window = if self.take(Token::Synchronized) {
            if !MINUTES_A_DAY.is_multiple_of(minutes) {
                return refuse("does not divide 24 hours, as a synchronized interval must");
            }
            Some((0, MINUTES_A_DAY - 1))
        } else if self.take(Token::From) {
            if minutes > MINUTES_A_DAY {
                return refuse("is over 24 hours, and from … to starts again each day");
            }
            let from = self.need(TIME, time)?;
            self.need("\"to\"", |token| (token == Token::To).then_some(()))?;
            Some((from, self.need(TIME, time)?))
        } else {
            None
        };
        let weekdays = if self.take(Token::On) { self.weekdays()? } else { Set::ALL };
        let Some((from, to)) = window else {
            return match Interval::new(minutes, weekdays) {
                Some(interval) => Ok(Rule::Interval(interval)),
                None => refuse("never meets some weekdays; write it like \"every mon 09:00\""),
            };
        };
        let to = if to < from { to + MINUTES_A_DAY } else { to };
        let times = (from..=to).step_by(minutes as usize).map(|time| time % MINUTES_A_DAY);
        Ok(Rule::Calendar(Calendar::new(Days::on(weekdays), Set::ALL, times)))
    }

    fn dates(&mut self) -> Result<Rule, Error> {
        let first = self.next;
        let dates = self.list("a day of the month, from 1 to 31", |token| {
            number(token).filter(|day| (1..=31).contains(day)).map(|day| day - 1)
        })?;
        let words = self.since(first);
        self.need("\"of\" and months, as in \"of month\"", |token| {
            (token == Token::Of).then_some(())
        })?;
        let months = self.months()?;
        if !Days::any_date_exists(dates, months) {
            return Err(Error::at(self.text, words, "names no day that those months have"));
        }
        self.calendar(Days::Dates(dates), months)
    }

    fn ordinals(&mut self) -> Result<Rule, Error> {
        let ordinals = self.list(ORDINAL, |token| match token {
            Token::Ordinal(index) => Some(index),
            Token::Last => Some(LAST),
            _ => None,
        })?;
        let days = match self.peek() {
            Some(Token::Weekday(_)) => Days::Weekdays { ordinals, weekdays: self.weekdays()? },
            _ if self.take(Token::Day) => Days::Dates(ordinals),
            _ => return Err(self.expected("\"day\", or a weekday such as mon or monday")),
        };
        self.calendar_of(days)
    }

    fn calendar_of(&mut self, days: Days) -> Result<Rule, Error> {
        let months = if self.take(Token::Of) { self.months()? } else { Set::ALL };
        self.calendar(days, months)
    }

    fn calendar(&mut self, days: Days, months: Set) -> Result<Rule, Error> {
        Ok(Rule::Calendar(Calendar::new(days, months, [self.need(TIME, time)?])))
    }

    fn months(&mut self) -> Result<Set, Error> {
        let of_quarter = match self.peek() {
            Some(Token::MonthName(_)) => {
                return self.list("a month such as jan or january", |token| match token {
                    Token::MonthName(index) => Some(index),
                    _ => None,
                });
            }
            Some(Token::Ordinal(_)) => {
                let ordinals = self.list("1st, 2nd or 3rd", |token| match token {
                    Token::Ordinal(index @ 0..3) => Some(index),
                    _ => None,
                })?;
                for word in [Token::Month, Token::Of, Token::Quarter] {
                    self.need("\"month of quarter\"", |token| (token == word).then_some(()))?;
                }
                ordinals
            }
            _ if self.take(Token::Month) => return Ok(Set::ALL),
            _ if self.take(Token::Quarter) => Set::from_iter([0]),
            _ => return Err(self.expected("\"month\", \"quarter\", or a month such as jan")),
        };
        Ok((0..12).filter(|month| of_quarter.has(month % 3)).collect())
    }

    fn weekdays(&mut self) -> Result<Set, Error> {
        self.list(WEEKDAY, |token| match token {
            Token::Weekday(index) => Some(index),
            _ => None,
        })
    }

    fn list(&mut self, what: &str, read: impl Fn(Token) -> Option<u32>) -> Result<Set, Error> {
        let mut members = vec![self.need(what, &read)?];
        while self.take(Token::Comma) {
            members.push(self.need(what, &read)?);
        }
        Ok(members.into_iter().collect())
    }

    fn peek(&self) -> Option<Token> {
        self.tokens.get(self.next).map(|(token, _)| *token)
    }

    fn take(&mut self, wanted: Token) -> bool {
        self.take_with(|token| (token == wanted).then_some(())).is_some()
    }

    fn take_with<T>(&mut self, read: impl Fn(Token) -> Option<T>) -> Option<T> {
        let value = read(self.peek()?)?;
        self.next += 1;
        Some(value)
    }

    fn need<T>(&mut self, what: &str, read: impl Fn(Token) -> Option<T>) -> Result<T, Error> {
        self.take_with(read).ok_or_else(|| self.expected(what))
    }

    /// The text of the tokens taken from `first` on.
    fn since(&self, first: usize) -> Range<usize> {
        self.tokens[first].1.start..self.tokens[self.next - 1].1.end
    }

    fn expected(&self, what: &str) -> Error {
        let Some((token, span)) = self.tokens.get(self.next) else {
            return Error::at_end(self.text, what);
        };
        let problem = if *token == Token::Unknown { "is not understood" } else { "does not fit" };
        Error::at(self.text, span.clone(), format!("{problem}; expected {what}"))
    }
}

fn number(token: Token) -> Option<u32> {
    match token {
        Token::Number(number) => Some(number),
        _ => None,
    }
}

fn time(token: Token) -> Option<u32> {
    match token {
        Token::Time(minute) => Some(minute),
        _ => None,
    }
}
