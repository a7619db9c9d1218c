//! Real databases for `replicate`, and the tests that run alike on each kind.

use std::sync::LazyLock;

use rowonce_testbed::{Flavor, Mysql, Postgres};
use serde_json::Value;

use crate::support::{Folder, lines};

static POSTGRES: LazyLock<Postgres> = LazyLock::new(Postgres::start);
static MYSQL: LazyLock<Mysql> = LazyLock::new(|| Mysql::start(Flavor::Mysql));
static MARIADB: LazyLock<Mysql> = LazyLock::new(|| Mysql::start(Flavor::Mariadb));

/// An empty database, and a folder in which it is replicated into the dataset `d`.
pub(crate) struct Database {
    pub(crate) folder: Folder,
    pub(crate) url: String,
    name: String,
    mysql: Option<&'static Mysql>,
}

impl Database {
    pub(crate) fn postgres() -> Self {
        let name = POSTGRES.create_database();
        Self { folder: Folder::new(), url: POSTGRES.url(&name), name, mysql: None }
    }

    pub(crate) fn mysql() -> Self {
        Self::on(&MYSQL)
    }

    pub(crate) fn mariadb() -> Self {
        Self::on(&MARIADB)
    }

    pub(crate) fn is_postgres(&self) -> bool {
        self.mysql.is_none()
    }

    #[track_caller]
    pub(crate) fn sql(&self, script: &str) -> String {
        match self.mysql {
            Some(server) => server.sql(&self.name, script),
            None => POSTGRES.sql(&self.name, script),
        }
    }

    /// The words of a command that takes the database and the dataset.
    pub(crate) fn words(&self, command: &str, flags: &str) -> String {
        format!("{command} {} d {flags}", self.url)
    }

    #[track_caller]
    pub(crate) fn copy_of(&self, table: &str, flags: &str) -> Vec<Value> {
        let schema = if self.is_postgres() { "public" } else { &self.name };
        lines(&self.folder.ok(&format!("cat d.{schema}_{table} {flags}")))
    }

    fn on(server: &'static Mysql) -> Self {
        let name = server.create_database();
        Self { folder: Folder::new(), url: server.url(&name), name, mysql: Some(server) }
    }
}

macro_rules! on_each {
    ($($kind:ident),*) => {$(
        mod $kind {
            use super::Database;
            use crate::replicate_crash::{history_through_kills, merge_through_kills, seeds};

            #[test]
            fn the_copy_equals_its_source_after_ddl_backfills_and_kills() {
                seeds().for_each(|seed| merge_through_kills(&Database::$kind(), seed));
            }

            #[test]
            fn each_change_stands_once_after_backfills_and_kills() {
                seeds().for_each(|seed| history_through_kills(&Database::$kind(), seed));
            }
        }
    )*};
}

on_each!(postgres, mysql, mariadb);
