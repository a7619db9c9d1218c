//! Which type of column a decimal gets.

use std::str::FromStr;

use rowonce_rows::Type;

use crate::input::InputError;

/// A type for decimals. Of those allowed, the first in this order that holds them all is taken.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum DecimalTarget {
    /// 29 digits before the point and 9 after.
    Numeric,
    /// 38 digits before the point and 38 after.
    BigNumeric,
    /// Any number of digits.
    String,
}

impl FromStr for DecimalTarget {
    type Err = InputError;

    fn from_str(name: &str) -> Result<Self, InputError> {
        match name.trim().to_ascii_uppercase().as_str() {
            "NUMERIC" => Ok(Self::Numeric),
            "BIGNUMERIC" => Ok(Self::BigNumeric),
            "STRING" => Ok(Self::String),
            _ => Err(InputError::Usage(format!(
                "\"{name:.40}\" is no type for decimals; use NUMERIC, BIGNUMERIC or STRING"
            ))),
        }
    }
}

/// The first of `allowed` that holds every such decimal, or else the widest.
pub(super) fn choose(precision: u32, scale: i8, allowed: &[DecimalTarget]) -> Type {
    use DecimalTarget::{BigNumeric, Numeric, String};
    let whole = i64::from(precision) - i64::from(scale);
    let allowed = if allowed.is_empty() { &[Numeric, BigNumeric, String] } else { allowed };
    let holds = |target: &&DecimalTarget| match target {
        Numeric => whole <= 29 && scale <= 9,
        // BigQuery's own Avro gives BIGNUMERIC 77 digits, for the part of a 39th that it has.
        BigNumeric => whole <= 38 && scale <= 38 || (precision, scale) == (77, 38),
        String => true,
    };
    match allowed.iter().filter(holds).min().or(allowed.iter().max()) {
        Some(Numeric) => Type::Numeric,
        Some(BigNumeric) => Type::BigNumeric,
        _ => Type::String,
    }
}
