//! Walks a serialized message.

use prost::encoding::decode_varint;
use rowonce_wire::descriptor::Type as Proto;

use super::compile::{Declared, Member, Shape, Unset};
use crate::RowError;
use crate::plan::Kind;
use crate::typed::{Datum, Node, Visit};
use crate::value::{self, I256, Interval};

pub(crate) struct MessageNode<'a> {
    declared: &'a [Declared],
    shape: &'a Shape,
    content: Content<'a>,
}

#[derive(Clone, Copy)]
enum Content<'a> {
    /// A varint or a number of fixed width.
    Number(u64),
    Delimited(&'a [u8]),
    /// All occurrences of a repeated field, with their tags.
    Run(&'a [u8]),
    Zero,
    Default(&'a str),
}

impl<'a> MessageNode<'a> {
    pub(super) fn row(declared: &'a [Declared], message: &'a [u8]) -> Self {
        Self { declared, shape: &Shape::Message(0), content: Content::Delimited(message) }
    }

    fn fields(&self, members: &'a [Member], mut rest: &'a [u8], visit: Visit<Self>) -> Outcome {
        let mut visit = |member: &'a Member, content| {
            visit(&member.name, &Self { declared: self.declared, shape: &member.shape, content })
        };
        // Fields come in the order of their numbers, so those that were passed over are unset.
        let mut passed = 0;
        loop {
            let start = rest;
            let field = (!rest.is_empty()).then(|| next_field(&mut rest)).transpose()?;
            let index = match field {
                Some((number, _)) => members.binary_search_by_key(&number, |it| it.number),
                None => Ok(members.len()),
            };
            let Ok(index) = index else { return Err(malformed()) };
            if !members.get(index).is_some_and(|member| member.is_in_oneof) {
                for member in members.get(passed..index).unwrap_or_default() {
                    match &member.when_unset {
                        Unset::Null => {}
                        Unset::Zero => visit(member, Content::Zero)?,
                        Unset::Default(text) => visit(member, Content::Default(text))?,
                    }
                }
                passed = passed.max(index + 1);
            }
            let Some((number, mut content)) = field else { return Ok(()) };
            if members[index].is_repeated {
                let mut ahead = rest;
                while !ahead.is_empty() && next_field(&mut ahead)?.0 == number {
                    rest = ahead;
                }
                content = Content::Run(&start[..start.len() - rest.len()]);
            }
            visit(&members[index], content)?;
        }
    }

    fn elements(&self, mut run: &'a [u8], visit: Visit<Self>) -> Outcome {
        let packed_as = match self.shape {
            Shape::Plain(proto) => Some(wire_type(*proto)).filter(|&wire| wire != DELIMITED),
            Shape::Enum(_) => Some(VARINT),
            _ => None,
        };
        while !run.is_empty() {
            match (next_field(&mut run)?.1, packed_as) {
                (Content::Delimited(mut packed), Some(wire_type)) => {
                    while !packed.is_empty() {
                        let content = next_value(wire_type, &mut packed)?;
                        visit("", &Self { content, ..*self })?;
                    }
                }
                (content, _) => visit("", &Self { content, ..*self })?,
            }
        }
        Ok(())
    }
}

impl Node for MessageNode<'_> {
    fn datum(&self, column: Option<Kind>) -> Outcome<Datum<'_>> {
        let datum = match (self.shape, self.content) {
            (_, Content::Run(_)) => Datum::List,
            (Shape::Message(_), _) => Datum::Record,
            (Shape::Plain(proto), content) => scalar(*proto, content)?,
            (Shape::Wrapper(proto), content) => scalar(*proto, part(content, 1)?)?,
            (Shape::Enum(values), content) => {
                let value = match scalar(Proto::Int32, content)? {
                    Datum::Integer(n) => values.iter().find(|it| n == it.0.into()).ok_or(n),
                    _ => values.iter().find(|it| content.is_default(&it.1)).ok_or(0),
                };
                match value {
                    Ok((_, name)) if column != Some(Kind::Int64) => Datum::Text(name.as_bytes()),
                    Ok((number, _)) => Datum::Integer((*number).into()),
                    Err(unnamed) => Datum::Integer(unnamed),
                }
            }
            (Shape::Timestamp, content) => {
                let micros = nanoseconds(content)?.div_euclid(1000);
                Datum::Timestamp(micros.try_into().unwrap_or(i64::MAX))
            }
            (Shape::Duration, content) => {
                Datum::Interval(Interval::checked(0, 0, nanoseconds(content)? / 1000)?)
            }
        };
        from_wire_form(datum, column)
    }

    fn children(&self, visit: Visit<Self>) -> Outcome {
        match (self.shape, self.content) {
            (_, Content::Run(run)) => self.elements(run, visit),
            (Shape::Message(index), Content::Delimited(message)) => {
                self.fields(&self.declared[*index].fields, message, visit)
            }
            _ => Err(malformed()),
        }
    }
}

impl Content<'_> {
    fn is_default(&self, name: &str) -> bool {
        matches!(self, Self::Default(text) if *text == name)
    }
}

type Outcome<T = ()> = Result<T, RowError>;

const VARINT: u64 = 0;
const FIXED64: u64 = 1;
const DELIMITED: u64 = 2;
const FIXED32: u64 = 5;

fn wire_type(proto: Proto) -> u64 {
    match proto {
        Proto::Double | Proto::Fixed64 | Proto::Sfixed64 => FIXED64,
        Proto::Float | Proto::Fixed32 | Proto::Sfixed32 => FIXED32,
        Proto::String | Proto::Bytes => DELIMITED,
        _ => VARINT,
    }
}

fn next_field<'a>(rest: &mut &'a [u8]) -> Outcome<(u32, Content<'a>)> {
    let tag = decode_varint(rest).map_err(|_| malformed())?;
    Ok(((tag >> 3).try_into().map_err(|_| malformed())?, next_value(tag & 7, rest)?))
}

fn next_value<'a>(wire_type: u64, rest: &mut &'a [u8]) -> Outcome<Content<'a>> {
    let little_endian = |bytes: &[u8]| bytes.iter().rfold(0, |n, &byte| n << 8 | u64::from(byte));
    let content = match wire_type {
        VARINT => decode_varint(rest).ok().map(Content::Number),
        FIXED64 => rest.split_off(..8).map(little_endian).map(Content::Number),
        FIXED32 => rest.split_off(..4).map(little_endian).map(Content::Number),
        DELIMITED => (decode_varint(rest).ok())
            .and_then(|length| rest.split_off(..length.try_into().ok()?))
            .map(Content::Delimited),
        _ => None,
    };
    content.ok_or_else(malformed)
}

/// One field of a well-known message.
fn part(message: Content<'_>, number: u32) -> Outcome<Content<'_>> {
    let Content::Delimited(mut rest) = message else { return Err(malformed()) };
    while !rest.is_empty() {
        match next_field(&mut rest)? {
            (found, content) if found == number => return Ok(content),
            _ => {}
        }
    }
    Ok(Content::Zero)
}

fn nanoseconds(message: Content) -> Outcome<i128> {
    match (scalar(Proto::Int64, part(message, 1)?)?, scalar(Proto::Int32, part(message, 2)?)?) {
        (Datum::Integer(seconds), Datum::Integer(nanos)) => Ok(seconds * 1_000_000_000 + nanos),
        _ => Err(malformed()),
    }
}

fn scalar(proto: Proto, content: Content<'_>) -> Outcome<Datum<'_>> {
    let bits = match (proto, content) {
        (Proto::Bytes, Content::Default(text)) => return Ok(Datum::Bytes(text.as_bytes())),
        (_, Content::Default(text)) => return Ok(Datum::Text(text.as_bytes())),
        (Proto::String, Content::Delimited(text)) => return Ok(Datum::Text(text)),
        (Proto::Bytes, Content::Delimited(bytes)) => return Ok(Datum::Bytes(bytes)),
        (Proto::String | Proto::Bytes, Content::Zero) => {
            return scalar(proto, Content::Delimited(&[]));
        }
        (_, Content::Zero) => 0,
        (_, Content::Number(bits)) if wire_type(proto) != DELIMITED => bits,
        _ => return Err(malformed()),
    };
    Ok(Datum::Integer(match proto {
        Proto::Bool => return Ok(Datum::Bool(bits != 0)),
        Proto::Float => return Ok(Datum::Float(f32::from_bits(bits as u32))),
        Proto::Double => return Ok(Datum::Double(f64::from_bits(bits))),
        Proto::Int32 | Proto::Sfixed32 => (bits as i32).into(),
        Proto::Int64 | Proto::Sfixed64 => bits.cast_signed().into(),
        Proto::Sint32 | Proto::Sint64 => ((bits >> 1) as i64 ^ -((bits & 1) as i64)).into(),
        _ => bits.into(),
    }))
}

/// Reads a number or bytes as the Storage Write API does for this kind of column.
fn from_wire_form(datum: Datum<'_>, column: Option<Kind>) -> Outcome<Datum<'_>> {
    let narrow = |number: i128| i64::try_from(number).unwrap_or(i64::MAX);
    Ok(match (datum, column) {
        (Datum::Integer(days), Some(Kind::Date)) => Datum::Date(narrow(days)),
        (Datum::Integer(micros), Some(Kind::Timestamp)) => Datum::Timestamp(narrow(micros)),
        (Datum::Integer(packed), Some(Kind::Time)) => {
            Datum::Time(value::unpack_time(narrow(packed))?)
        }
        (Datum::Integer(packed), Some(Kind::DateTime)) => {
            Datum::DateTime(value::unpack_datetime(narrow(packed))?)
        }
        (Datum::Bytes(bytes @ [.., last]), Some(kind @ (Kind::Numeric | Kind::BigNumeric)))
            if bytes.len() <= 32 =>
        {
            let mut wide = [(last.cast_signed() >> 7).cast_unsigned(); 32];
            wide[..bytes.len()].copy_from_slice(bytes);
            Datum::Decimal(I256::from_le_bytes(wide), if kind == Kind::Numeric { 9 } else { 38 })
        }
        _ => datum,
    })
}

fn malformed() -> RowError {
    RowError::expecting("a message of the type that the descriptors define")
}
