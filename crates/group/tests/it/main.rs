//! The tests of the coordinator and the member.

mod assignment;
mod bad_input;
mod calls;
mod contract;
mod read_ahead;
mod retries;
mod rig;
mod saves;
mod service;
mod simulation;
