//! Which type of column a decimal gets.

use std::str::FromStr;

use crate::input::InputError;

/// A type for decimals. Of those allowed, the first in this order that holds them all is taken.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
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
