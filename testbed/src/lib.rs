//! Real databases and object stores for the tests and benchmarks, on loopback and in temporary folders.
//!
//! A server ends when it is dropped, and also when the process that started it dies, so one may be
//! kept in a static. Its methods panic with the server's own words, as a test would.

mod azurite;
mod link;
mod minio;
mod mysql;
mod package;
mod postgres;
mod process;

pub use azurite::Azurite;
pub use link::Link;
pub use minio::Minio;
pub use mysql::{Flavor, Mysql, MysqlBuilder};
pub use package::Package;
pub use postgres::{Postgres, PostgresBuilder};

/// Every server that the tests need.
pub const PACKAGES: &[&Package] =
    &[&postgres::PACKAGE, &mysql::MYSQL, &mysql::MARIADB, &minio::PACKAGE, &azurite::PACKAGE];

/// The browser of the console's tests, which start it themselves.
pub const CHROMIUM: Package = Package {
    name: "chromium",
    programs: &["chromium"],
    folders: &[],
    accepts: |_| true,
    conda: &[],
    debian: &["chromium"],
    npm: &[],
};

/// The peer of a benchmark, which starts it itself.
pub const NATS: Package = Package {
    name: "nats",
    programs: &["nats-server"],
    folders: &["/usr/sbin"],
    accepts: |_| true,
    conda: &[],
    debian: &["nats-server"],
    npm: &[],
};
