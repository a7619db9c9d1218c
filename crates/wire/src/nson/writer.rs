use super::{CONTAINER_HEAD, Value, tag};

/// Appends values to a buffer, and allocates nothing else.
///
/// It counts the items of arrays and maps itself. In a map, the caller writes a key before each
/// value.
///
/// ```
/// # use rowonce_wire::nson::{Value, Writer};
/// let mut writer = Writer::new();
/// let map = writer.begin_map();
/// writer.key("id").int(7);
/// writer.end(map);
/// assert_eq!(Value::decode(writer.as_bytes())?.get("id"), Some(&Value::Int(7)));
/// # Ok::<(), rowonce_wire::nson::Error>(())
/// ```
#[derive(Debug, Default)]
pub struct Writer {
    out: Vec<u8>,
    /// The values so far in the innermost open container.
    count: u32,
}

/// An array or a map that awaits [`Writer::end`].
#[derive(Debug)]
#[must_use = "pass it to `Writer::end`"]
pub struct Open {
    at: usize,
    outer_count: u32,
}

/// The types whose values are text.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub enum Text {
    /// Any text.
    String = tag::STRING,
    /// ISO 8601 in UTC.
    Timestamp = tag::TIMESTAMP,
    /// Decimal digits.
    Number = tag::NUMBER,
}

/// A map's key, encoded once for many maps.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Key {
    /// Padded to a [`BLOCK`] at least.
    encoded: Box<[u8]>,
    length: usize,
}

/// Copying this many bytes and cutting back is faster than a copy of varying length.
const BLOCK: usize = 32;

impl Key {
    /// Encodes the name.
    pub fn new(name: &str) -> Self {
        let mut writer = Writer::new();
        writer.key(name);
        let length = writer.out.len();
        writer.out.resize(length.max(BLOCK), 0);
        Self { encoded: writer.out.into(), length }
    }
}

impl From<Vec<u8>> for Writer {
    /// Appends to what the buffer holds.
    fn from(out: Vec<u8>) -> Self {
        Self { out, count: 0 }
    }
}

impl Writer {
    /// An empty one.
    pub fn new() -> Self {
        Self::default()
    }

    /// What has been written.
    #[inline]
    pub fn as_bytes(&self) -> &[u8] {
        &self.out
    }

    /// The buffer.
    pub fn into_bytes(self) -> Vec<u8> {
        self.out
    }

    /// How many bytes have been written.
    #[inline]
    #[doc(hidden)]
    pub fn position(&self) -> usize {
        self.out.len()
    }

    /// Opens a MAP.
    #[inline]
    pub fn begin_map(&mut self) -> Open {
        self.begin(tag::MAP)
    }

    /// Opens an ARRAY.
    #[inline]
    pub fn begin_array(&mut self) -> Open {
        self.begin(tag::ARRAY)
    }

    /// Closes the container that was opened last.
    ///
    /// # Panics
    /// If it has grown to 2 GiB, which NSON cannot express.
    #[inline]
    pub fn end(&mut self, open: Open) {
        let size = i32::try_from(self.out.len() - open.at - 5).expect("NSON is under 2 GiB");
        let head = &mut self.out[open.at..open.at + CONTAINER_HEAD];
        head[1..5].copy_from_slice(&size.to_be_bytes());
        head[5..].copy_from_slice(&self.count.to_be_bytes());
        self.count = open.outer_count + 1;
    }

    /// The key of the next value.
    #[inline]
    pub fn key(&mut self, name: &str) -> &mut Self {
        self.sized(name.as_bytes());
        self
    }

    /// Like [`Self::key`].
    #[inline]
    #[doc(hidden)]
    pub fn encoded_key(&mut self, key: &Key) -> &mut Self {
        self.first_bytes(&key.encoded, key.length);
        self
    }

    /// One whole value that is encoded already.
    #[inline]
    #[doc(hidden)]
    pub fn raw(&mut self, value: &[u8]) {
        self.count += 1;
        self.out.extend_from_slice(value);
    }

    /// A BINARY.
    #[inline]
    pub fn binary(&mut self, bytes: &[u8]) {
        self.tag(tag::BINARY).sized(bytes);
    }

    /// A BOOLEAN.
    #[inline]
    pub fn bool(&mut self, value: bool) {
        self.raw(&[tag::BOOL, value.into()]);
    }

    /// A DOUBLE.
    #[inline]
    pub fn double(&mut self, value: f64) {
        let mut bytes = [tag::DOUBLE; 9];
        bytes[1..].copy_from_slice(&value.to_be_bytes());
        self.raw(&bytes);
    }

    /// An INTEGER.
    #[inline]
    pub fn int(&mut self, value: i32) {
        self.tag(tag::INT).packed(value.into());
    }

    /// A LONG.
    #[inline]
    pub fn long(&mut self, value: i64) {
        self.tag(tag::LONG).packed(value);
    }

    /// A STRING.
    #[inline]
    pub fn string(&mut self, text: &str) {
        self.tag(tag::STRING).sized(text.as_bytes());
    }

    /// A STRING of the first `length` bytes of `text`, which must be UTF-8. It is faster than
    /// [`Self::string`] where more bytes follow.
    #[inline]
    #[doc(hidden)]
    pub fn string_at(&mut self, text: &[u8], length: usize) {
        match length {
            ..=120 => self.raw(&[tag::STRING, length as u8 + 127]),
            _ => self.tag(tag::STRING).packed(length as i64),
        }
        self.first_bytes(text, length);
    }

    /// A TIMESTAMP, from ISO 8601 in UTC.
    #[inline]
    pub fn timestamp(&mut self, text: &str) {
        self.tag(tag::TIMESTAMP).sized(text.as_bytes());
    }

    /// A NUMBER, from its decimal digits.
    #[inline]
    pub fn number(&mut self, text: &str) {
        self.tag(tag::NUMBER).sized(text.as_bytes());
    }

    /// A value whose text, of at most 120 bytes of UTF-8, `write` appends to the buffer.
    ///
    /// # Panics
    /// If the text is longer.
    #[inline(always)]
    #[doc(hidden)]
    pub fn short_text<T>(&mut self, kind: Text, write: impl FnOnce(&mut Vec<u8>) -> T) -> T {
        self.count += 1;
        self.out.extend_from_slice(&[kind as u8, 0]);
        let start = self.out.len();
        let outcome = write(&mut self.out);
        let length = self.out.len() - start;
        assert!(length <= 120, "a longer text has a longer head");
        self.out[start - 1] = length as u8 + 127;
        outcome
    }

    /// The `null` inside a JSON value.
    #[inline]
    pub fn json_null(&mut self) {
        self.tag(tag::JSON_NULL);
    }

    /// SQL's NULL.
    #[inline]
    pub fn null(&mut self) {
        self.tag(tag::NULL);
    }

    /// A whole MAP.
    pub fn map(&mut self, fields: &[(String, Value)]) {
        let map = self.begin_map();
        fields.iter().for_each(|(key, value)| self.key(key).value(value));
        self.end(map);
    }

    /// Any value.
    pub fn value(&mut self, value: &Value) {
        match value {
            Value::Array(values) => {
                let array = self.begin_array();
                values.iter().for_each(|value| self.value(value));
                self.end(array);
            }
            Value::Map(fields) => self.map(fields),
            Value::Binary(bytes) => self.binary(bytes),
            Value::Bool(value) => self.bool(*value),
            Value::Double(value) => self.double(*value),
            Value::Int(value) => self.int(*value),
            Value::Long(value) => self.long(*value),
            Value::String(text) => self.string(text),
            Value::Timestamp(text) => self.timestamp(text),
            Value::Number(text) => self.number(text),
            Value::JsonNull => self.json_null(),
            Value::Null => self.null(),
            Value::Empty => self.raw(&[tag::EMPTY]),
        }
    }

    #[inline]
    fn begin(&mut self, tag: u8) -> Open {
        let open = Open { at: self.out.len(), outer_count: std::mem::take(&mut self.count) };
        self.out.extend_from_slice(&[tag, 0, 0, 0, 0, 0, 0, 0, 0]);
        open
    }

    #[inline]
    fn tag(&mut self, tag: u8) -> &mut Self {
        self.count += 1;
        self.out.push(tag);
        self
    }

    #[inline(always)]
    fn first_bytes(&mut self, bytes: &[u8], length: usize) {
        match bytes.first_chunk::<BLOCK>() {
            Some(block) if length <= BLOCK => {
                let end = self.out.len() + length;
                self.out.extend_from_slice(block);
                self.out.truncate(end);
            }
            _ => self.out.extend_from_slice(&bytes[..length]),
        }
    }

    #[inline(always)]
    fn sized(&mut self, bytes: &[u8]) {
        self.packed(bytes.len() as i64);
        self.out.extend_from_slice(bytes);
    }

    #[inline(always)]
    fn packed(&mut self, value: i64) {
        let (digits, spare_bits) = match value {
            -119..=120 => return self.out.push((value + 127) as u8),
            121.. => (value - 121, (value - 121).leading_zeros()),
            _ => (value + 119, (value + 119).leading_ones()),
        };
        let length = (8 - spare_bits / 8).max(1) as u8;
        // Copying all nine bytes and cutting back is faster than a copy of varying length.
        let mut bytes = [if value > 0 { 0xF7 + length } else { 0x08 - length }; 9];
        bytes[1..].copy_from_slice(&(digits << (64 - 8 * length)).to_be_bytes());
        let end = self.out.len() + 1 + usize::from(length);
        self.out.extend_from_slice(&bytes);
        self.out.truncate(end);
    }
}
