//! A PostgreSQL server that is ready for logical replication.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Mutex, MutexGuard};

use anyhow::Result;

use crate::Package;
use crate::process::{Home, Server, on_free_port, output};

pub(crate) const PACKAGE: Package = Package {
    name: "postgres",
    programs: &["postgres", "initdb", "psql"],
    folders: &["/usr/lib/postgresql/*/bin"],
    accepts: |_| true,
    conda: &["postgresql"],
    debian: &["postgresql"],
    npm: &[],
};

const SETTINGS: &[&str] = &[
    "listen_addresses=127.0.0.1",
    "unix_socket_directories=",
    "wal_level=logical",
    "max_replication_slots=100",
    "max_wal_senders=100",
    "max_connections=300",
    "shared_buffers=64MB",
    "fsync=off",
];

/// A running server, with the superuser [`Self::USER`].
#[derive(Debug)]
pub struct Postgres {
    server: Mutex<Server>,
    home: Home,
    programs: PathBuf,
    settings: Vec<String>,
    port: u16,
    databases: AtomicU32,
}

/// How a server differs from the usual one.
#[derive(Debug, Default)]
pub struct PostgresBuilder {
    settings: Vec<String>,
    files: Vec<(&'static str, String)>,
    rules: String,
}

impl Postgres {
    /// The superuser.
    pub const USER: &str = "postgres";
    /// The superuser's password.
    pub const PASSWORD: &str = "testbed-password";

    /// Starts one with `wal_level=logical`, many slots and no syncs.
    pub fn start() -> Self {
        Self::builder().start()
    }

    /// For other settings.
    pub fn builder() -> PostgresBuilder {
        PostgresBuilder::default()
    }

    /// Its port on 127.0.0.1.
    pub fn port(&self) -> u16 {
        self.port
    }

    /// The superuser's URL of a database.
    pub fn url(&self, database: &str) -> String {
        format!("postgres://{}:{}@127.0.0.1:{}/{database}", Self::USER, Self::PASSWORD, self.port)
    }

    /// Creates an empty database, and returns its name.
    pub fn create_database(&self) -> String {
        let name = format!("db{}", self.databases.fetch_add(1, Ordering::Relaxed));
        self.sql("postgres", &format!("CREATE DATABASE {name} TEMPLATE template0"));
        name
    }

    /// Runs a script through psql. Rows come back a line each, with `|` between their values.
    #[track_caller]
    pub fn sql(&self, database: &str, script: &str) -> String {
        match self.try_sql(database, script) {
            Ok(rows) => rows,
            Err(error) => panic!("{error:#}\nin: {script:.2000}"),
        }
    }

    /// The same, for a script that may fail. It stops at the first error.
    pub fn try_sql(&self, database: &str, script: &str) -> Result<String> {
        let mut psql = self.client("psql", database);
        psql.args(["--no-psqlrc", "--quiet", "--no-align", "--tuples-only"]);
        let rows = output(psql.arg("--set=ON_ERROR_STOP=1"), script)?;
        Ok(rows.trim_end_matches('\n').to_owned())
    }

    /// Makes `clock_timestamp()` run ahead of this machine's clock, in one database.
    pub fn set_clock_ahead(&self, database: &str, seconds: u32) {
        let script = format!(
            "ALTER FUNCTION clock_timestamp RENAME TO true_timestamp;
             CREATE FUNCTION pg_catalog.clock_timestamp() RETURNS timestamptz LANGUAGE sql
                 AS $$ SELECT true_timestamp() + interval '{seconds} s' $$"
        );
        self.sql(database, &script);
    }

    /// One of its client programs, such as `pgbench`, set to log in as the superuser.
    pub fn client(&self, program: &str, database: &str) -> Command {
        let mut command = Command::new(self.programs.join(program));
        command.env_clear().env("PGHOST", "127.0.0.1").env("PGPORT", self.port.to_string());
        command.env("PGUSER", Self::USER).env("PGPASSWORD", Self::PASSWORD);
        command.env("PGDATABASE", database).env("PGCLIENTENCODING", "UTF8");
        command
    }

    /// Shuts it down cleanly, ending all sessions.
    pub fn stop(&self) {
        self.server().stop("INT");
    }

    /// Ends it as a crash would, so that it recovers at its next start.
    pub fn crash(&self) {
        self.server().stop("QUIT");
    }

    /// Starts it on the same port with the same data. If it still runs, it is stopped first.
    pub fn start_again(&self) {
        self.stop();
        let server = launch(&self.home, &self.programs, &self.settings, self.port);
        *self.server() = server.unwrap_or_else(|error| panic!("{error:#}"));
    }

    /// What it has logged so far.
    pub fn log(&self) -> String {
        self.server().log()
    }

    fn server(&self) -> MutexGuard<'_, Server> {
        self.server.lock().unwrap_or_else(|poisoned| poisoned.into_inner())
    }
}

impl PostgresBuilder {
    /// Sets a parameter of postgresql.conf.
    pub fn setting(mut self, name: &str, value: &str) -> Self {
        self.settings.push(format!("{name}={value}"));
        self
    }

    /// Offers TLS with this certificate and key, both PEM.
    pub fn tls(mut self, certificate: &str, key: &str) -> Self {
        self.files.push(("ssl_cert_file", certificate.to_owned()));
        self.files.push(("ssl_key_file", key.to_owned()));
        self.setting("ssl", "on")
    }

    /// Trusts the client certificates of this authority, as PEM.
    pub fn client_authority(mut self, certificate: &str) -> Self {
        self.files.push(("ssl_ca_file", certificate.to_owned()));
        self
    }

    /// Adds a line to pg_hba.conf, before the one that asks everyone for a password by SCRAM.
    pub fn access_rule(mut self, line: &str) -> Self {
        self.rules += &format!("{line}\n");
        self
    }

    /// Starts it, and waits until it takes connections.
    pub fn start(self) -> Postgres {
        self.try_start().unwrap_or_else(|error| panic!("cannot start PostgreSQL: {error:#}"))
    }

    fn try_start(self) -> Result<Postgres> {
        let (programs, home) = (PACKAGE.install()?, Home::new(PACKAGE.name)?);
        let mut initdb = home.command(programs.join("initdb"));
        initdb.args(["--pgdata=data", "--encoding=UTF8", "--locale=C", "--no-sync"]);
        initdb.args(["--auth=scram-sha-256", "--username", Postgres::USER, "--pwfile"]);
        output(initdb.arg(home.write("password", Postgres::PASSWORD)?), "")?;
        home.write(
            "data/pg_hba.conf",
            &(self.rules + "host all all 127.0.0.1/32 scram-sha-256\n"),
        )?;

        let mut settings: Vec<_> = SETTINGS.iter().map(|&setting| setting.to_owned()).collect();
        for (setting, content) in &self.files {
            settings.push(format!("{setting}={}", home.write(setting, content)?.display()));
        }
        settings.extend(self.settings);
        let (port, server) = on_free_port(|port| launch(&home, &programs, &settings, port))?;
        let (server, databases) = (Mutex::new(server), AtomicU32::new(1));
        Ok(Postgres { server, home, programs, settings, port, databases })
    }
}

fn launch(home: &Home, programs: &Path, settings: &[String], port: u16) -> Result<Server> {
    let mut arguments = vec!["-D".to_owned(), "data".to_owned(), format!("--port={port}")];
    arguments.extend(settings.iter().map(|setting| format!("--{setting}")));
    // One that a crash left behind would say "ready".
    let pid_file = home.path().join("data/postmaster.pid");
    _ = fs::remove_file(&pid_file);
    let mut server = home.spawn(&programs.join("postgres"), arguments, "QUIT")?;
    let is_ready = |file: String| file.lines().any(|line| line.trim() == "ready");
    server.wait_until(|| fs::read_to_string(&pid_file).is_ok_and(is_ready))?;
    Ok(server)
}
