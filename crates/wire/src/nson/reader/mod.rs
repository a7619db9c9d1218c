mod shortcuts;

use super::{CONTAINER_HEAD, Error, MAX_DEPTH, MAX_VALUES, Value, tag};

/// Reads values from encoded bytes, and copies nothing.
///
/// An array or a map is passed over in one step. Its contents are checked as they are iterated.
#[derive(Clone, Copy, Debug)]
pub struct Reader<'a> {
    rest: &'a [u8],
    depth: usize,
}

/// A borrowed [`Value`].
#[derive(Clone, Debug)]
#[allow(missing_docs, reason = "they are those of `Value`")]
pub enum Item<'a> {
    Array(Items<'a>),
    Binary(&'a [u8]),
    Bool(bool),
    Double(f64),
    Int(i32),
    Long(i64),
    Map(Fields<'a>),
    String(&'a str),
    Timestamp(&'a str),
    Number(&'a str),
    JsonNull,
    Null,
    Empty,
}

/// The items of an array. An error is the last one.
#[derive(Clone, Debug)]
pub struct Items<'a>(Container<'a>);

/// The fields of a map. An error is the last one.
#[derive(Clone, Debug)]
pub struct Fields<'a>(Container<'a>);

#[derive(Clone, Debug)]
struct Container<'a> {
    encoded: &'a [u8],
    reader: Reader<'a>,
    left: u32,
}

impl<'a> Reader<'a> {
    /// Starts at the first byte.
    pub fn new(bytes: &'a [u8]) -> Self {
        Self { rest: bytes, depth: 0 }
    }

    /// The one value that fills `bytes`.
    #[inline]
    pub fn single(bytes: &'a [u8]) -> Result<Item<'a>, Error> {
        let mut reader = Self::new(bytes);
        let item = reader.item()?;
        reader.finish().map(|()| item)
    }

    /// The one map that fills `bytes`.
    #[inline(always)]
    pub(crate) fn single_map(bytes: &'a [u8]) -> Result<Fields<'a>, Error> {
        let mut reader = Self::new(bytes);
        match reader.take_map() {
            Some(fields) if reader.rest.is_empty() => Ok(fields),
            _ => Err(Self::why_no_map(bytes)),
        }
    }

    #[cold]
    fn why_no_map(bytes: &[u8]) -> Error {
        let found = Reader::single(bytes).map(|item| item.type_name());
        found
            .map_or_else(|error| error, |it| Error::Mismatch(format!("expected a MAP, found {it}")))
    }

    /// The next value.
    // Out of line, the item would go through memory, which costs more than reading it.
    #[inline(always)]
    pub fn item(&mut self) -> Result<Item<'a>, Error> {
        let start = self.rest;
        Ok(match self.byte()? {
            tag::ARRAY => Item::Array(Items(self.container(start)?)),
            tag::MAP => Item::Map(Fields(self.container(start)?)),
            tag::BINARY => self.bytes()?.map_or(Item::Null, Item::Binary),
            tag::BOOL => match self.byte()? {
                byte @ 0..=1 => Item::Bool(byte == 1),
                byte => return Err(Error::Bool(byte)),
            },
            tag::DOUBLE => Item::Double(f64::from_be_bytes(self.fixed()?)),
            tag::INT => Item::Int(self.packed()?.try_into().map_err(|_| Error::Overflow)?),
            tag::LONG => Item::Long(self.packed()?),
            tag::STRING => self.text()?.map_or(Item::Null, Item::String),
            tag::TIMESTAMP => self.text()?.map_or(Item::Null, Item::Timestamp),
            tag::NUMBER => self.text()?.map_or(Item::Null, Item::Number),
            tag::JSON_NULL => Item::JsonNull,
            tag::NULL => Item::Null,
            tag::EMPTY => Item::Empty,
            other => return Err(Error::UnknownType(other)),
        })
    }

    /// Fails if any byte is unread.
    #[inline]
    pub fn finish(&self) -> Result<(), Error> {
        if self.rest.is_empty() { Ok(()) } else { Err(Error::Trailing(self.rest.len())) }
    }

    #[inline]
    fn container(&mut self, start: &'a [u8]) -> Result<Container<'a>, Error> {
        if self.depth == MAX_DEPTH {
            return Err(Error::TooDeep);
        }
        let size = i32::from_be_bytes(self.fixed()?);
        let size = usize::try_from(size).map_err(|_| Error::Length(size.into()))?;
        let mut reader = Self { rest: self.take(size)?, depth: self.depth + 1 };
        let count = i32::from_be_bytes(reader.fixed()?);
        let bytes = reader.rest.len();
        // Every item takes a byte at least.
        match u32::try_from(count) {
            Ok(left) if left as usize <= bytes && (left > 0 || bytes == 0) => {
                Ok(Container { encoded: &start[..CONTAINER_HEAD + bytes], reader, left })
            }
            _ => Err(Error::Count { count: count.into(), bytes }),
        }
    }

    #[inline]
    fn text(&mut self) -> Result<Option<&'a str>, Error> {
        self.bytes()?.map(|bytes| str::from_utf8(bytes).map_err(|_| Error::Utf8)).transpose()
    }

    #[inline]
    fn bytes(&mut self) -> Result<Option<&'a [u8]>, Error> {
        match self.packed()? {
            -1 => Ok(None),
            length => self.take(length.try_into().map_err(|_| Error::Length(length))?).map(Some),
        }
    }

    #[inline]
    fn packed(&mut self) -> Result<i64, Error> {
        let (length, fill, offset) = match self.byte()? {
            first @ 0x08..=0xF7 => return Ok(i64::from(first) - 127),
            first @ 0xF8.. => (first - 0xF7, 0, 121),
            first => (0x08 - first, -1, -119),
        };
        let digits = self.take(length.into())?;
        let value = digits.iter().fold(fill, |value: i128, &byte| value << 8 | i128::from(byte));
        (value + offset).try_into().map_err(|_| Error::Overflow)
    }

    #[inline]
    fn byte(&mut self) -> Result<u8, Error> {
        self.fixed().map(|[byte]| byte)
    }

    #[inline]
    fn fixed<const N: usize>(&mut self) -> Result<[u8; N], Error> {
        let Some((bytes, rest)) = self.rest.split_first_chunk() else {
            return Err(Error::Truncated);
        };
        self.rest = rest;
        Ok(*bytes)
    }

    #[inline]
    fn take(&mut self, length: usize) -> Result<&'a [u8], Error> {
        let Some((bytes, rest)) = self.rest.split_at_checked(length) else {
            return Err(Error::Truncated);
        };
        self.rest = rest;
        Ok(bytes)
    }
}

impl Item<'_> {
    /// Copies the item and all that is in it.
    pub fn to_value(&self) -> Result<Value, Error> {
        self.check()?;
        Value::from_checked(self.clone())
    }

    /// Checks all that is in the item, and counts its values, which may be up to [`MAX_VALUES`].
    pub fn check(&self) -> Result<usize, Error> {
        let mut values = 0;
        self.clone().count(&mut values).map(|()| values)
    }

    /// NSON's name for the type, such as `LONG`.
    pub fn type_name(&self) -> &'static str {
        match self {
            Self::Array(_) => "ARRAY",
            Self::Binary(_) => "BINARY",
            Self::Bool(_) => "BOOLEAN",
            Self::Double(_) => "DOUBLE",
            Self::Int(_) => "INTEGER",
            Self::Long(_) => "LONG",
            Self::Map(_) => "MAP",
            Self::String(_) => "STRING",
            Self::Timestamp(_) => "TIMESTAMP",
            Self::Number(_) => "NUMBER",
            Self::JsonNull | Self::Null | Self::Empty => "NULL",
        }
    }

    /// Whether this is one of the three values that stand for nothing.
    #[inline]
    pub fn is_null(&self) -> bool {
        matches!(self, Self::JsonNull | Self::Null | Self::Empty)
    }

    fn count(self, seen: &mut usize) -> Result<(), Error> {
        *seen += 1;
        match self {
            _ if *seen > MAX_VALUES => Err(Error::TooManyValues),
            Self::Array(mut items) => items.try_for_each(|item| item?.count(seen)),
            Self::Map(mut fields) => fields.try_for_each(|field| field?.1.count(seen)),
            _ => Ok(()),
        }
    }
}

impl<'a> Fields<'a> {
    /// Where the next value is read, once its key has been taken.
    #[inline(always)]
    pub(crate) fn reader(&mut self) -> &mut Reader<'a> {
        &mut self.0.reader
    }

    /// Takes the next key. There must be one.
    #[inline]
    pub(super) fn key_unchecked(&mut self) -> Result<&'a [u8], Error> {
        self.0.left -= 1;
        self.0.reader.bytes()?.ok_or(Error::Length(-1))
    }

    /// The next field with its key unchecked, for a caller that only compares it with its own.
    #[inline(always)]
    pub(crate) fn next_unchecked(&mut self) -> Option<Result<(&'a [u8], Item<'a>), Error>> {
        self.0.next(|reader| match reader.bytes()? {
            Some(key) => Ok((key, reader.item()?)),
            None => Err(Error::Length(-1)),
        })
    }
}

impl<'a> Container<'a> {
    #[inline(always)]
    fn next<T>(
        &mut self,
        read: impl FnOnce(&mut Reader<'a>) -> Result<T, Error>,
    ) -> Option<Result<T, Error>> {
        self.left = self.left.checked_sub(1)?;
        let mut next = read(&mut self.reader);
        if next.is_err() {
            self.left = 0;
        } else if self.left == 0 && !self.reader.rest.is_empty() {
            next = Err(Error::Trailing(self.reader.rest.len()));
        }
        Some(next)
    }
}

macro_rules! container {
    ($($name:ident),*) => {$(
        impl<'a> $name<'a> {
            /// The whole value as it was encoded, from its type byte on.
            #[inline]
            pub fn encoded(&self) -> &'a [u8] {
                self.0.encoded
            }

            /// How many are left, by the declared count.
            #[inline]
            pub fn len(&self) -> usize {
                self.0.left as usize
            }

            /// Whether none is left.
            #[inline]
            pub fn is_empty(&self) -> bool {
                self.0.left == 0
            }
        }
    )*};
}

container!(Items, Fields);

impl<'a> Iterator for Items<'a> {
    type Item = Result<Item<'a>, Error>;

    #[inline]
    fn next(&mut self) -> Option<Self::Item> {
        self.0.next(Reader::item)
    }
}

impl<'a> Iterator for Fields<'a> {
    type Item = Result<(&'a str, Item<'a>), Error>;

    #[inline]
    fn next(&mut self) -> Option<Self::Item> {
        self.0.next(|reader| match reader.text()? {
            Some(key) => Ok((key, reader.item()?)),
            None => Err(Error::Length(-1)),
        })
    }
}
