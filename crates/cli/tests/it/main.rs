//! The built binary, run as its users run it.
#![cfg(unix)]

mod add_columns;
mod backup;
mod bad_input;
mod buckets;
mod console;
mod crash;
mod crash_groups;
mod damage;
mod databases;
mod existing;
mod file_sources;
mod following;
mod google;
mod hostile;
mod keyed;
mod library;
mod load;
mod nson;
mod pipe;
mod postgres_commands;
mod postgres_minio_cluster;
mod readme;
mod replace;
mod replicate_crash;
mod round_trip;
mod schedule;
mod serve;
mod shell;
mod support;
mod tables;
mod tail;
mod transfer;
mod wiretap;
