//! The tree of columns that an encoder walks, and the rules about which of them a row fills.

use rowonce_wire::descriptor::Type as ProtoType;

use super::descriptor::{message_fields, proto_type};
use super::names::Names;
use crate::json::{Lead, PutJson, Surprises, put_json};
use crate::output::{Output, Tag, WireType};
use crate::schema::Rounding;
use crate::ser::Entry;
use crate::value::ValueError;
use crate::{Field, Mode, RangeOf, RowError, Type};

/// A place for a value: the row itself, a column, a field of a STRUCT, or an array's element.
#[derive(Clone)]
// A size that is a power of two makes finding one a shift.
#[repr(align(64))]
pub(crate) struct Column {
    pub(crate) kind: Kind,
    /// The kind again, unless a length or a precision keeps the column off the fast paths.
    pub(crate) plain: Option<Kind>,
    pub(crate) tag: Tag,
    /// The fields of a STRUCT, the bounds of a RANGE, or an array's one element.
    pub(crate) fields: Box<[Column]>,
    pub(crate) lead: Lead,
    pub(crate) put_json: PutJson,
    /// The sibling whose key followed this one's last time.
    pub(crate) successor: usize,
    /// The fields of the Rust struct that was last written here.
    pub(crate) order: Box<[Entry]>,
    /// Counts the records written here. A field is filled when its `filled_in` equals this, so
    /// nothing needs clearing between rows.
    pub(crate) records: u64,
    pub(crate) filled_in: u64,
    /// Whether the keys of its JSON objects have lately come in no steady order.
    pub(crate) is_shuffled: bool,
    nullable: bool,
    pub(crate) details: Box<Details>,
}

/// What the usual row never needs.
#[derive(Clone, Default)]
pub(crate) struct Details {
    pub(crate) name: String,
    pub(crate) mode: Mode,
    pub(crate) max_length: Option<u64>,
    pub(crate) digits: Option<((u8, u8), Rounding)>,
    pub(crate) range_of: Option<RangeOf>,
    required_fields: Box<[usize]>,
    pub(crate) names: Names,
    pub(crate) surprises: Surprises,
    /// Room for the key that is being looked up.
    pub(crate) key: Vec<u8>,
    /// Room for the text of a Rust value, and for the integers that make up a time.
    pub(crate) buffer: Vec<u8>,
    pub(crate) parts: Vec<i64>,
    /// Where in its parent's `order` this column was last claimed.
    pub(crate) place: usize,
    /// Whether Rust fields that name none of this record's are skipped.
    pub(crate) ignore_unknown: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    Bool,
    Int64,
    Float64,
    Numeric,
    BigNumeric,
    String,
    Bytes,
    Date,
    Time,
    DateTime,
    Timestamp,
    Json,
    Geography,
    Interval,
    Range,
    Struct,
    Array,
}

impl Column {
    pub(super) fn row(fields: &[Field]) -> Self {
        let row = Field::new("", Type::Struct(fields.to_vec())).required();
        Self { tag: Tag::ROW, ..Self::single(&row, 0) }
    }

    pub(crate) fn name(&self) -> &str {
        &self.details.name
    }

    pub(crate) fn is_required(&self) -> bool {
        self.details.mode == Mode::Required
    }

    #[inline(always)]
    pub(crate) fn is_nullable(&self) -> bool {
        self.nullable
    }

    /// Checks that the column may be left without a value.
    #[inline(always)]
    pub(crate) fn accept_null(&self) -> Result<(), RowError> {
        if self.nullable { Ok(()) } else { Err(self.needs_value().found("null")) }
    }

    /// Starts a row, a STRUCT or a RANGE, and returns where its content starts.
    #[inline(always)]
    pub(crate) fn open_record(&mut self, out: &mut Output) -> usize {
        self.records += 1;
        out.open(self.tag)
    }

    /// Notes that the parent's record number `record` names this field, which it may do once.
    #[inline(always)]
    pub(crate) fn fill(&mut self, record: u64) -> Result<(), RowError> {
        if std::mem::replace(&mut self.filled_in, record) == record {
            return Err(Self::given_twice());
        }
        Ok(())
    }

    #[inline(always)]
    pub(crate) fn check_required(&self) -> Result<(), RowError> {
        for &index in &self.details.required_fields {
            let field = &self.fields[index];
            if field.filled_in != self.records {
                return Err(field.needs_value().within(field.name()));
            }
        }
        Ok(())
    }

    #[inline(always)]
    pub(crate) fn close_record(&self, start: usize, out: &mut Output) -> Result<(), RowError> {
        self.check_required()?;
        if self.kind == Kind::Range {
            check_order(&out.bytes[start..out.len])?;
        }
        out.close(self.tag, start);
        Ok(())
    }

    /// The same, once `filled` different fields have been named.
    #[inline(always)]
    pub(crate) fn close_counted(
        &self,
        filled: usize,
        start: usize,
        out: &mut Output,
    ) -> Result<(), RowError> {
        // With every field named, no REQUIRED one can be missing.
        if filled != self.fields.len() || self.kind != Kind::Struct {
            return self.close_record(start, out);
        }
        out.close(self.tag, start);
        Ok(())
    }

    /// The error for a value of the wrong shape altogether.
    #[cold]
    pub(crate) fn mismatch(&self) -> RowError {
        let expected = match self.kind {
            Kind::Bool => ValueError::Bool,
            Kind::Int64 => ValueError::Int64,
            Kind::Float64 => ValueError::Float64,
            Kind::Numeric | Kind::BigNumeric => ValueError::Decimal,
            Kind::Bytes => ValueError::Base64,
            Kind::Date => ValueError::Date,
            Kind::Time => ValueError::Time,
            Kind::DateTime => ValueError::DateTime,
            Kind::Timestamp => ValueError::Timestamp,
            Kind::Json => ValueError::Json,
            Kind::Geography => ValueError::Geography,
            Kind::Interval => ValueError::Interval,
            Kind::Range => ValueError::Range,
            Kind::String => return RowError::expecting("a STRING"),
            Kind::Struct => return RowError::expecting("an object with named fields"),
            Kind::Array => return RowError::expecting("an array, as the column is REPEATED"),
        };
        RowError::expecting(expected)
    }

    #[cold]
    pub(crate) fn given_twice() -> RowError {
        RowError::expecting("one value, but the column is given twice")
    }

    #[cold]
    pub(crate) fn needs_value(&self) -> RowError {
        match self.details.mode {
            _ if self.name().is_empty() => self.mismatch(),
            Mode::Repeated => RowError::expecting("a value, as an array cannot hold NULL"),
            _ => RowError::expecting("a value, as the column is REQUIRED"),
        }
    }

    fn new(field: &Field, number: usize) -> Self {
        let single = Self::single(field, number);
        if field.mode != Mode::Repeated {
            return single;
        }
        let array = Self::single(&Field::new(&field.name, Type::Bool), number);
        let (kind, plain) = (Kind::Array, Some(Kind::Array));
        Self { kind, plain, put_json: put_json(plain), fields: [single].into(), ..array }
    }

    /// The place for one value of the field, which for a REPEATED one is an element.
    fn single(field: &Field, number: usize) -> Self {
        let inner = message_fields(&field.kind).unwrap_or_default();
        let kind = Kind::of(&field.kind);
        let wire_type = match proto_type(&field.kind) {
            ProtoType::Bool | ProtoType::Int32 | ProtoType::Int64 => WireType::Varint,
            ProtoType::Double => WireType::Fixed64,
            _ => WireType::Delimited,
        };
        // No legal name holds a character that JSON must escape.
        let json_key = format!("\"{}\":", field.name);
        let rounding = field.rounding.unwrap_or(Rounding::HalfAwayFromZero);
        let plain = (field.max_length.is_none() && field.digits.is_none()).then_some(kind);
        Self {
            kind,
            plain,
            put_json: put_json(plain),
            tag: Tag::new(number, wire_type),
            fields: inner.iter().zip(1..).map(|(field, number)| Self::new(field, number)).collect(),
            lead: Lead::new(json_key.as_bytes()),
            successor: number,
            order: Box::default(),
            is_shuffled: false,
            records: 0,
            filled_in: 0,
            nullable: field.mode == Mode::Nullable,
            details: Box::new(Details {
                name: field.name.clone(),
                mode: field.mode,
                max_length: field.max_length,
                digits: field.digits.map(|digits| (digits, rounding)),
                range_of: if let Type::Range(of) = field.kind { Some(of) } else { None },
                required_fields: (0..inner.len())
                    .filter(|&i| inner[i].mode == Mode::Required)
                    .collect(),
                names: Names::new(&inner),
                ..Details::default()
            }),
        }
    }
}

impl Kind {
    pub(crate) fn of(kind: &Type) -> Self {
        match kind {
            Type::Bool => Self::Bool,
            Type::Int64 => Self::Int64,
            Type::Float64 => Self::Float64,
            Type::Numeric => Self::Numeric,
            Type::BigNumeric => Self::BigNumeric,
            Type::String => Self::String,
            Type::Bytes => Self::Bytes,
            Type::Date => Self::Date,
            Type::Time => Self::Time,
            Type::DateTime => Self::DateTime,
            Type::Timestamp => Self::Timestamp,
            Type::Json => Self::Json,
            Type::Geography => Self::Geography,
            Type::Interval => Self::Interval,
            Type::Range(_) => Self::Range,
            Type::Struct(_) => Self::Struct,
        }
    }
}

/// Reads back the bounds of a RANGE, which may have come in either order. Packing keeps the order
/// of DATETIMEs.
#[inline(never)]
fn check_order(mut written: &[u8]) -> Result<(), RowError> {
    let mut bounds = [i64::MIN, i64::MAX];
    while let Some(tag) = written.split_off_first() {
        let mut value = 0;
        for shift in (0..64).step_by(7) {
            let byte = written.split_off_first().copied().unwrap_or(0);
            value |= i64::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                break;
            }
        }
        bounds[usize::from(tag >> 3 == 2)] = value;
    }
    if bounds[0] < bounds[1] { Ok(()) } else { Err(RowError::expecting(ValueError::RangeOrder)) }
}
