//! The service, over a source that the tests play and a clock that they set.

mod configs;
mod credentials;
mod leases;
mod lists;
mod metadata;
mod processes;
mod rig;
mod runs;
