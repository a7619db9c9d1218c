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

/// Each key ends with its latest change, by the clock.
#[derive(Debug)]
pub enum Upsert {}

/// Each key ends with its latest change in the source, through any crash.
#[derive(Debug)]
pub enum ResumableUpsert {}

/// A mode that adds rows.
pub trait Appending: sealed::Sealed {}

/// A mode that upserts and deletes them.
pub trait Changing: sealed::Sealed {}

/// A mode that saves a position, from which a successor goes on.
pub trait Resumable: sealed::Sealed {}

/// A mode that saves nothing.
pub trait Volatile: sealed::Sealed {}

macro_rules! modes {
    ($($mode:ident: $rows:ident + $state:ident;)*) => {$(
        impl sealed::Sealed for $mode {}
        impl $rows for $mode {}
        impl $state for $mode {}
    )*};
}

modes! {
    AtLeastOnce: Appending + Volatile;
    Ordered: Appending + Volatile;
    ExactlyOnce: Appending + Resumable;
    Atomic: Appending + Resumable;
    Upsert: Changing + Volatile;
    ResumableUpsert: Changing + Resumable;
}

mod sealed {
    pub trait Sealed {}
}
