//! The promises that a [`Writer`](super::Writer) can make, as types.

/// Acknowledged rows are stored. A resend may store a row twice.
#[derive(Debug)]
pub enum AtLeastOnce {}

/// Rows are stored once and in order through any reconnect, but not through a crash.
#[derive(Debug)]
pub enum Ordered {}

/// Rows become visible at checkpoints, once, for any source that can restart at a position.
#[derive(Debug)]
pub enum ExactlyOnce {}

/// All rows become visible together, once. Checkpoints only save work after a crash.
#[derive(Debug)]
pub enum Atomic {}

/// A mode that saves a position, from which a successor goes on.
pub trait Resumable: sealed::Sealed {}

/// A mode that saves nothing.
pub trait Volatile: sealed::Sealed {}

impl Resumable for ExactlyOnce {}
impl Resumable for Atomic {}
impl Volatile for AtLeastOnce {}
impl Volatile for Ordered {}

mod sealed {
    pub trait Sealed {}

    impl Sealed for super::AtLeastOnce {}
    impl Sealed for super::Ordered {}
    impl Sealed for super::ExactlyOnce {}
    impl Sealed for super::Atomic {}
}
