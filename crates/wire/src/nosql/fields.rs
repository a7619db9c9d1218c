//! Reading and writing the maps that messages are made of.

use bytes::Bytes;

use crate::nson::{Error, Item, Map, Value, Writer};

pub(super) type Result<T> = std::result::Result<T, Error>;

/// No map of the protocol comes near it.
const MAX_KEYS: usize = 256;

/// A map of a message. Unknown keys are passed over, and a null counts as absent.
pub(super) struct Keyed<'a> {
    body: &'a Bytes,
    fields: Vec<(&'a str, Item<'a>)>,
}

/// What the value of a key can be read as.
pub(super) trait Field<'a>: Sized {
    /// `body` is the whole message, which `item` lies in.
    fn read(item: Item<'a>, body: &'a Bytes) -> Result<Self>;
}

impl<'a> Keyed<'a> {
    pub(super) fn optional<T: Field<'a>>(&self, key: &str) -> Result<Option<T>> {
        let field = self.fields.iter().find(|field| field.0 == key && !field.1.is_null());
        let read = field.map(|field| T::read(field.1.clone(), self.body));
        read.transpose().map_err(|error| error.within(key))
    }

    pub(super) fn required<T: Field<'a>>(&self, key: &str) -> Result<T> {
        self.optional(key)?.ok_or_else(|| Error::Mismatch(format!("the key `{key}` is missing")))
    }

    pub(super) fn or_default<T: Field<'a> + Default>(&self, key: &str) -> Result<T> {
        self.optional(key).map(Option::unwrap_or_default)
    }

    /// An array of maps, which may be absent.
    pub(super) fn list<T>(&self, key: &str, read: impl Fn(&Self) -> Result<T>) -> Result<Vec<T>> {
        match self.optional(key)? {
            None => Ok(Vec::new()),
            Some(Item::Array(items)) => {
                items.map(|item| read(&Self::read(item?, self.body)?)).collect()
            }
            Some(other) => Err(mismatch("an ARRAY", &other)),
        }
    }
}

pub(super) fn mismatch(expected: &str, found: &Item<'_>) -> Error {
    Error::Mismatch(format!("expected {expected}, found {}", found.type_name()))
}

impl<'a> Field<'a> for Item<'a> {
    fn read(item: Item<'a>, _: &'a Bytes) -> Result<Self> {
        Ok(item)
    }
}

impl<'a> Field<'a> for Keyed<'a> {
    fn read(item: Item<'a>, body: &'a Bytes) -> Result<Self> {
        match item {
            Item::Map(fields) if fields.len() > MAX_KEYS => {
                Err(Error::Mismatch(format!("a map has more than {MAX_KEYS} keys")))
            }
            Item::Map(fields) => Ok(Self { body, fields: fields.collect::<Result<_>>()? }),
            other => Err(mismatch("a MAP", &other)),
        }
    }
}

impl<'a> Field<'a> for Map {
    fn read(item: Item<'a>, _: &'a Bytes) -> Result<Self> {
        match item.to_value()? {
            Value::Map(fields) => Ok(fields),
            _ => Err(mismatch("a MAP", &item)),
        }
    }
}

impl<'a> Field<'a> for bool {
    fn read(item: Item<'a>, _: &'a Bytes) -> Result<Self> {
        if let Item::Bool(value) = item { Ok(value) } else { Err(mismatch("a BOOLEAN", &item)) }
    }
}

impl<'a> Field<'a> for String {
    fn read(item: Item<'a>, _: &'a Bytes) -> Result<Self> {
        let Item::String(text) = item else { return Err(mismatch("a STRING", &item)) };
        Ok(text.to_owned())
    }
}

impl<'a> Field<'a> for Bytes {
    #[inline]
    fn read(item: Item<'a>, body: &'a Bytes) -> Result<Self> {
        let Item::Binary(bytes) = item else { return Err(mismatch("a BINARY", &item)) };
        Ok(body.slice_ref(bytes))
    }
}

macro_rules! integers {
    ($($name:ty),*) => {$(
        impl<'a> Field<'a> for $name {
            #[inline]
            fn read(item: Item<'a>, _: &'a Bytes) -> Result<Self> {
                let value = match item {
                    Item::Int(value) => value.into(),
                    Item::Long(value) => value,
                    other => return Err(mismatch("an integer", &other)),
                };
                Self::try_from(value).map_err(|_| Error::Mismatch(format!("{value} is out of range")))
            }
        }
    )*};
}

integers!(i32, u32, i64, u64);

macro_rules! arrays {
    ($($name:ty),*) => {$(
        impl<'a> Field<'a> for Vec<$name> {
            fn read(item: Item<'a>, body: &'a Bytes) -> Result<Self> {
                let Item::Array(items) = item else { return Err(mismatch("an ARRAY", &item)) };
                items.map(|item| <$name>::read(item?, body)).collect()
            }
        }
    )*};
}

arrays!(String, Bytes);

/// Oracle's clients demand the exact type of each key, and no nulls.
impl Writer {
    pub(super) fn object(&mut self, fill: impl FnOnce(&mut Self)) {
        let map = self.begin_map();
        fill(self);
        self.end(map);
    }

    pub(super) fn array<T>(&mut self, items: &[T], write: impl Fn(&T, &mut Self)) {
        let array = self.begin_array();
        items.iter().for_each(|item| write(item, self));
        self.end(array);
    }

    pub(super) fn objects<T>(&mut self, items: &[T], fill: impl Fn(&T, &mut Self)) {
        self.array(items, |item, out| out.object(|out| fill(item, out)));
    }

    pub(super) fn flag(&mut self, key: &str, is_set: bool) {
        if is_set {
            self.key(key).bool(true);
        }
    }

    pub(super) fn some_string(&mut self, key: &str, text: &Option<String>) {
        if let Some(text) = text {
            self.key(key).string(text);
        }
    }

    pub(super) fn some_binary(&mut self, key: &str, bytes: &Option<Bytes>) {
        if let Some(bytes) = bytes {
            self.key(key).binary(bytes);
        }
    }

    pub(super) fn some_uint(&mut self, key: &str, value: Option<u32>) {
        if let Some(value) = value {
            self.key(key).uint(value);
        }
    }

    pub(super) fn uint(&mut self, value: u32) {
        self.int(value.try_into().unwrap_or(i32::MAX));
    }

    pub(super) fn ulong(&mut self, value: u64) {
        self.long(value.try_into().unwrap_or(i64::MAX));
    }
}
