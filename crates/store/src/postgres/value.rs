//! Values in PostgreSQL's binary form, in which text and bytes are alike.

use bytes::BytesMut;
use tokio_postgres::types::{FromSql, IsNull, ToSql, Type, to_sql_checked};

use crate::error::Cause;
use crate::sql::{Row, Value};

type Failure = Box<dyn std::error::Error + Send + Sync>;

/// Every number that the store passes is a BIGINT.
#[derive(Debug)]
pub(super) struct Param(Option<Vec<u8>>);

impl Param {
    pub(super) fn all(values: &[Value]) -> Vec<Self> {
        let encode = |value: &Value| match *value {
            Value::Null => None,
            Value::Integer(number) => Some(number.to_be_bytes().into()),
            Value::Text(text) => Some(text.into()),
            Value::Bytes(bytes) => Some(bytes.into()),
        };
        values.iter().map(encode).map(Self).collect()
    }

    pub(super) fn bytes(&self) -> usize {
        self.0.as_ref().map_or(0, Vec::len)
    }
}

impl ToSql for Param {
    fn to_sql(&self, _: &Type, out: &mut BytesMut) -> Result<IsNull, Failure> {
        out.extend_from_slice(self.0.as_deref().unwrap_or_default());
        Ok(if self.0.is_some() { IsNull::No } else { IsNull::Yes })
    }

    fn accepts(_: &Type) -> bool {
        true
    }

    to_sql_checked!();
}

impl<'a> FromSql<'a> for Value<'a> {
    fn from_sql(kind: &Type, raw: &'a [u8]) -> Result<Self, Failure> {
        Ok(match *kind {
            Type::INT8 => Self::Integer(i64::from_be_bytes(raw.try_into()?)),
            Type::TEXT => Self::Text(str::from_utf8(raw)?),
            _ => Self::Bytes(raw),
        })
    }

    fn from_sql_null(_: &Type) -> Result<Self, Failure> {
        Ok(Self::Null)
    }

    fn accepts(_: &Type) -> bool {
        true
    }
}

impl Row for tokio_postgres::Row {
    fn value(&self, column: usize) -> Result<Value<'_>, Cause> {
        self.try_get(column).map_err(|_| Cause::mistyped())
    }
}
