//! Decides when runs are made, started, tried again and forgotten. Does no I/O and reads no clock.
//!
//! Each config has an [`Agenda`], which is saved in one step with the runs that it asks for. That
//! is why a slot fires once, however many processes look at it and whenever they are killed.

mod agenda;
mod request;
#[cfg(test)]
mod tests;
mod timetable;

pub(crate) use agenda::{Agenda, Origin, Outcome, Planned, RETENTION, Verdict};
pub(crate) use request::Request;
pub(crate) use timetable::{Timetable, Timing};
