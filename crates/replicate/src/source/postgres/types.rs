//! PostgreSQL's types, and what each becomes.

use std::collections::HashMap;

use serde::Deserialize;

use super::client::Client;
use crate::source::{Kind, Result};

/// The first OID that is not built in.
const FIRST_USER_OID: u32 = 16_384;

/// The types with these OIDs, and all that they are made of.
const QUERY: &str = "
WITH RECURSIVE wanted(oid) AS (
    SELECT unnest($oids::oid[])
    UNION
    SELECT unnest(ARRAY[t.typbasetype, t.typelem]) FROM wanted JOIN pg_type t USING (oid)
)
SELECT json_build_object(
    'oid', t.oid::int8,
    'base', t.typbasetype::int8,
    'modifier', t.typtypmod,
    'element', CASE WHEN t.typoutput = 'array_out'::regproc THEN t.typelem::int8 ELSE 0 END,
    'delimiter', ascii(t.typdelim::text),
    'schema', CASE WHEN t.typtype = 'b' THEN n.nspname END,
    'labels', ARRAY(SELECT enumlabel FROM pg_enum WHERE enumtypid = t.oid ORDER BY oid),
    'money_scale', scale(0::money::numeric))
FROM wanted JOIN pg_type t USING (oid) JOIN pg_namespace n ON n.oid = t.typnamespace";

/// How a column's text is converted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Type {
    Scalar(Scalar),
    /// Of these elements, with this delimiter.
    Array(Scalar, u8),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Scalar {
    Bool,
    Integer,
    Float,
    Decimal(Kind),
    /// With this many digits after the point.
    Money(u8),
    Text,
    Bytea,
    Bits,
    Date,
    Time,
    TimeTz,
    Timestamp,
    Interval,
    Json,
}

/// Part of `pg_type`.
pub(super) struct Types(HashMap<u32, Definition>);

#[derive(Deserialize)]
struct Definition {
    oid: u32,
    base: u32,
    modifier: i32,
    element: u32,
    delimiter: u8,
    /// Of a base type, whose operators lie there too.
    schema: Option<String>,
    labels: Vec<String>,
    money_scale: u8,
}

impl Type {
    pub(super) fn kind(self) -> Kind {
        match self {
            Self::Array(..) | Self::Scalar(Scalar::Json) => Kind::Json,
            Self::Scalar(Scalar::Bool) => Kind::Bool,
            Self::Scalar(Scalar::Integer) => Kind::Int64,
            Self::Scalar(Scalar::Float | Scalar::Money(_)) => Kind::Float64,
            Self::Scalar(Scalar::Decimal(kind)) => kind,
            Self::Scalar(Scalar::Text) => Kind::String,
            Self::Scalar(Scalar::Bytea | Scalar::Bits) => Kind::Bytes,
            Self::Scalar(Scalar::Date) => Kind::Date,
            Self::Scalar(Scalar::Time | Scalar::TimeTz) => Kind::Time,
            Self::Scalar(Scalar::Timestamp) => Kind::Timestamp,
            Self::Scalar(Scalar::Interval) => Kind::Interval,
        }
    }
}

impl Types {
    pub(super) async fn load(client: &mut Client, mut oids: Vec<u32>) -> Result<Self> {
        oids.sort_unstable();
        oids.dedup();
        let oids: Vec<_> = oids.iter().map(u32::to_string).collect();
        let query = QUERY.replace("$oids", &format!("'{{{}}}'", oids.join(",")));
        let definitions = client.json::<Definition>(&query).await?;
        Ok(Self(definitions.into_iter().map(|it| (it.oid, it)).collect()))
    }

    /// A type that we do not know, or that was dropped since, stays text.
    pub(super) fn resolve(&self, oid: u32, modifier: i32) -> Type {
        let (oid, modifier) = self.base(oid, modifier);
        let definition = self.0.get(&oid);
        if let Some(array) = definition.filter(|it| it.element != 0) {
            return match self.resolve(array.element, modifier) {
                Type::Scalar(element) => Type::Array(element, array.delimiter),
                Type::Array(..) => Type::Array(Scalar::Text, array.delimiter),
            };
        }
        Type::Scalar(match oid {
            16 => Scalar::Bool,
            17 => Scalar::Bytea,
            20 | 21 | 23 | 26 => Scalar::Integer,
            114 | 3802 => Scalar::Json,
            700 | 701 => Scalar::Float,
            790 => Scalar::Money(definition.map_or(2, |it| it.money_scale)),
            1082 => Scalar::Date,
            1083 => Scalar::Time,
            1114 | 1184 => Scalar::Timestamp,
            1186 => Scalar::Interval,
            1266 => Scalar::TimeTz,
            1560 | 1562 => Scalar::Bits,
            1700 if modifier < 4 => Scalar::Decimal(Kind::String),
            // The scale is a signed number of 11 bits.
            1700 => {
                Scalar::Decimal(Kind::of_decimal((modifier - 4) >> 16, (modifier - 4) << 21 >> 21))
            }
            _ => Scalar::Text,
        })
    }

    /// The labels of the enum that its values hold, in the order of their creation.
    pub(super) fn labels(&self, oid: u32) -> &[String] {
        match self.0.get(&self.base(oid, -1).0) {
            Some(array) if array.element != 0 => self.labels(array.element),
            definition => definition.map_or(&[], |it| &it.labels),
        }
    }

    /// The schema of its operators.
    pub(super) fn operator_schema(&self, oid: u32) -> &str {
        let definition = self.0.get(&self.base(oid, -1).0).filter(|it| it.element == 0);
        definition.and_then(|it| it.schema.as_deref()).unwrap_or("pg_catalog")
    }

    /// Whether `<` on it is known to agree with ORDER BY.
    pub(super) fn is_built_in(&self, oid: u32) -> bool {
        self.base(oid, -1).0 < FIRST_USER_OID
    }

    /// What lies under any domains.
    fn base(&self, oid: u32, modifier: i32) -> (u32, i32) {
        match self.0.get(&oid) {
            Some(domain) if domain.base != 0 => {
                self.base(domain.base, if modifier < 0 { domain.modifier } else { modifier })
            }
            _ => (oid, modifier),
        }
    }
}
