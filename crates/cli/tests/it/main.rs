//! The built binary, run as its users run it.
#![cfg(unix)]

mod bad_input;
mod crash;
mod damage;
mod google;
mod hostile;
mod library;
mod load;
mod nson;
mod replace;
mod serve;
mod support;
mod tables;
mod wiretap;
