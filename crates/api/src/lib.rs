//! What the APIs of Datastream and Data Transfer share. Internal to rowonce: its API may change.

pub mod lease;
pub mod location;
pub mod name;
pub mod page;
pub mod record;
pub mod reflect;
mod secret;
pub mod wildcard;
pub mod words;

use std::fmt::Display;

pub use rowonce_wire::invalid;
use rowonce_wire::{Code, Status};
pub use secret::{Sealed, SecretKey};

/// The answer to a call.
pub type Result<T> = std::result::Result<T, Status>;

/// Calls the function that a method's name stands for with its request, and encodes the answer.
#[macro_export]
macro_rules! dispatch {
    ($api:ident, $method:ident, $request:expr; $($name:literal => $answer:ident,)*) => {
        match $method {
            $($name => prost::Message::encode_to_vec(&Box::pin($api.$answer($request?)).await?),)*
            _ => return Err($crate::unsupported($method, "it is no method of this server's")),
        }
    };
}

/// A request lacks a field.
pub fn required(field: &str) -> Status {
    invalid(format_args!("{field} is required"))
}

/// A request would be fine if things stood otherwise.
pub fn refused(problem: impl Display) -> Status {
    Status::new(Code::FailedPrecondition, problem)
}

/// A request asks for something that only Google has.
pub fn unsupported(what: &str, way_out: &str) -> Status {
    Status::new(Code::Unimplemented, format_args!("rowonce does not support {what}; {way_out}"))
}

/// The checkpoints cannot be read or written.
pub fn unavailable(error: impl Display) -> Status {
    Status::new(Code::Unavailable, error)
}

/// A user's text, cut short for a message.
pub fn excerpt(text: &str) -> &str {
    &text[..text.floor_char_boundary(200)]
}
