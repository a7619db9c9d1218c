//! A MySQL or MariaDB server that writes a row binlog.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Mutex, MutexGuard};

use anyhow::{Context, Result};

use crate::Package;
use crate::package::servers_folder;
use crate::process::{Home, Server, hand_over, on_free_port, output};

pub(crate) const MYSQL: Package = Package {
    name: "mysql",
    programs: &["mysqld", "mysql"],
    folders: &[],
    // MariaDB answers to the same names.
    accepts: |server| version(server).is_ok_and(|it| !it.contains("MariaDB")),
    conda: &["mysql-server>=8.4", "mysql-client>=8.4"],
    debian: &[],
    npm: &[],
};

/// Debian keeps the server apart from the other programs. Its core packages start no service.
pub(crate) const MARIADB: Package = Package {
    name: "mariadb",
    programs: &["mariadb-install-db", "mariadb"],
    folders: &[],
    accepts: |installer| installer.parent().is_some_and(|folder| mariadbd(folder).is_some()),
    conda: &[],
    debian: &["mariadb-server-core", "mariadb-client-core"],
    npm: &[],
};

const SETTINGS: &[&str] = &[
    "bind-address=127.0.0.1",
    "skip-name-resolve=ON",
    "log-bin=binlog",
    "relay-log=relay",
    "binlog-format=ROW",
    "binlog-row-metadata=FULL",
    "character-set-server=utf8mb4",
    "max-connections=300",
    "max-allowed-packet=256M",
    "performance-schema=OFF",
    "sync-binlog=0",
    "innodb-flush-log-at-trx-commit=2",
    "innodb-use-native-aio=OFF",
    "innodb-doublewrite=OFF",
];

/// Which of the two a server is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flavor {
    /// Oracle's.
    Mysql,
    /// The fork.
    Mariadb,
}

/// A running server, with the superuser [`Self::USER`].
#[derive(Debug)]
pub struct Mysql {
    server: Mutex<Server>,
    home: Home,
    flavor: Flavor,
    programs: PathBuf,
    settings: Vec<String>,
    port: u16,
    databases: AtomicU32,
}

/// How a server differs from the usual one.
#[derive(Debug)]
pub struct MysqlBuilder {
    flavor: Flavor,
    settings: Vec<String>,
    files: Vec<(&'static str, String)>,
}

impl Mysql {
    /// The superuser.
    pub const USER: &str = "admin";
    /// The superuser's password.
    pub const PASSWORD: &str = "testbed-password";

    /// Starts one with a row binlog, full metadata, GTIDs and few syncs.
    pub fn start(flavor: Flavor) -> Self {
        Self::builder(flavor).start()
    }

    /// For other settings.
    pub fn builder(flavor: Flavor) -> MysqlBuilder {
        MysqlBuilder { flavor, settings: Vec::new(), files: Vec::new() }
    }

    /// Which of the two it is.
    pub fn flavor(&self) -> Flavor {
        self.flavor
    }

    /// Its port on 127.0.0.1, which is also its `server_id`.
    pub fn port(&self) -> u16 {
        self.port
    }

    /// The superuser's URL of a database.
    pub fn url(&self, database: &str) -> String {
        format!("mysql://{}:{}@127.0.0.1:{}/{database}", Self::USER, Self::PASSWORD, self.port)
    }

    /// Creates an empty database, and returns its name.
    pub fn create_database(&self) -> String {
        let name = format!("db{}", self.databases.fetch_add(1, Ordering::Relaxed));
        self.sql("", &format!("CREATE DATABASE {name}"));
        name
    }

    /// Runs a script in a database, or in none if that is empty. Rows come back a line each, with
    /// `|` between their values.
    #[track_caller]
    pub fn sql(&self, database: &str, script: &str) -> String {
        match self.try_sql(database, script) {
            Ok(rows) => rows,
            Err(error) => panic!("{error:#}\nin: {script:.2000}"),
        }
    }

    /// The same, for a script that may fail. It stops at the first error.
    pub fn try_sql(&self, database: &str, script: &str) -> Result<String> {
        let rows = output(&mut self.client(database), script)?;
        Ok(rows.trim_end_matches('\n').replace('\t', "|"))
    }

    /// Its client program, set to log in as the superuser and to run its input.
    pub fn client(&self, database: &str) -> Command {
        let mut command = Command::new(self.programs.join(self.flavor.package().programs[1]));
        command.env_clear().env("MYSQL_PWD", Self::PASSWORD);
        command.args(["--no-defaults", "--protocol=tcp", "--host=127.0.0.1", "--user", Self::USER]);
        command.arg(format!("--port={}", self.port)).arg("--default-character-set=utf8mb4");
        command.args(["--batch", "--raw", "--skip-column-names", "--comments", "--unbuffered"]);
        command.args(Some(database).filter(|name| !name.is_empty()));
        command
    }

    /// Shuts it down cleanly, ending all sessions.
    pub fn stop(&self) {
        self.server().stop("TERM");
    }

    /// Kills it, so that it recovers at its next start.
    pub fn crash(&self) {
        self.server().stop("KILL");
    }

    /// Starts it on the same port with the same data. If it still runs, it is stopped first.
    pub fn start_again(&self) {
        self.stop();
        let server = self.flavor.launch(&self.home, &self.programs, &self.settings, self.port);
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

impl MysqlBuilder {
    /// Sets an option of my.cnf.
    pub fn setting(mut self, name: &str, value: &str) -> Self {
        self.settings.push(format!("{name}={value}"));
        self
    }

    /// Offers TLS with this certificate and key, both PEM. Without it, MySQL makes its own.
    pub fn tls(mut self, certificate: &str, key: &str) -> Self {
        self.files.extend([("ssl-cert", certificate.to_owned()), ("ssl-key", key.to_owned())]);
        self
    }

    /// Trusts the client certificates of this authority, as PEM.
    pub fn client_authority(mut self, certificate: &str) -> Self {
        self.files.push(("ssl-ca", certificate.to_owned()));
        self
    }

    /// Starts it, and waits until it takes connections.
    pub fn start(self) -> Mysql {
        let flavor = self.flavor;
        self.try_start().unwrap_or_else(|error| panic!("cannot start {flavor:?}: {error:#}"))
    }

    fn try_start(self) -> Result<Mysql> {
        let flavor = self.flavor;
        let (programs, home) = (flavor.package().install()?, Home::new(flavor.package().name)?);
        copy_folder(&flavor.template(&programs)?, &home.path().join("data"))?;
        let (user, password) = (Mysql::USER, Mysql::PASSWORD);
        let first = format!(
            "SET sql_log_bin = 0;\nCREATE USER IF NOT EXISTS {user} IDENTIFIED BY '{password}';\n\
             GRANT ALL ON *.* TO {user} WITH GRANT OPTION;\n"
        );
        let usual = SETTINGS.iter().chain(flavor.settings());
        let mut settings: Vec<_> = usual.map(|&setting| setting.to_owned()).collect();
        for (setting, content) in self.files.iter().chain([&("init-file", first)]) {
            settings.push(format!("{setting}={}", home.write(setting, content)?.display()));
        }
        settings.extend(self.settings);
        let (port, server) = on_free_port(|port| flavor.launch(&home, &programs, &settings, port))?;
        let (server, databases) = (Mutex::new(server), AtomicU32::new(1));
        Ok(Mysql { server, home, flavor, programs, settings, port, databases })
    }
}

impl Flavor {
    fn package(self) -> &'static Package {
        match self {
            Self::Mysql => &MYSQL,
            Self::Mariadb => &MARIADB,
        }
    }

    fn settings(self) -> &'static [&'static str] {
        match self {
            Self::Mysql => &[
                "gtid-mode=ON",
                "enforce-gtid-consistency=ON",
                "loose-mysqlx=OFF",
                "innodb-redo-log-capacity=32M",
                "innodb-flush-method=nosync",
            ],
            Self::Mariadb => &[
                "gtid-strict-mode=ON",
                "log-slave-updates=ON",
                "innodb-log-file-size=32M",
                "innodb-flush-method=nosync",
                "debug-no-sync",
            ],
        }
    }

    fn server(self, programs: &Path) -> Result<PathBuf> {
        match self {
            Self::Mysql => Ok(programs.join("mysqld")),
            Self::Mariadb => mariadbd(programs).context("mariadbd is missing"),
        }
    }

    /// An empty data folder, which is made once for each version since that takes many seconds.
    fn template(self, programs: &Path) -> Result<PathBuf> {
        let (name, version) = (self.package().name, version(&self.server(programs)?)?);
        let number = version.split_whitespace().skip_while(|&word| word != "Ver").nth(1);
        let template = servers_folder().join(format!("{name}-data-{}", number.unwrap_or("")));
        fs::create_dir_all(servers_folder())?;
        let lock = File::create(servers_folder().join(format!("{name}-data.lock")))?;
        lock.lock()?;
        if template.exists() {
            return Ok(template);
        }
        let home = Home::new(name)?;
        let data = home.path().join("data");
        let mut initialize = home.command(programs.join(self.package().programs[0]));
        initialize.arg("--no-defaults").arg(format!("--datadir={}", data.display()));
        initialize.arg(format!("--tmpdir={}", home.path().display()));
        initialize.args(["--innodb-flush-method=nosync", "--innodb-use-native-aio=OFF"]);
        initialize.args(match self {
            Self::Mysql => ["--initialize-insecure", "--innodb-redo-log-capacity=32M"],
            Self::Mariadb => ["--skip-test-db", "--innodb-log-file-size=32M"],
        });
        output(&mut initialize, "")?;
        if self == Self::Mysql {
            // It holds the server's UUID, which each copy must make anew.
            fs::remove_file(data.join("auto.cnf"))?;
        }
        let unfinished = tempfile::tempdir_in(servers_folder())?;
        copy_folder(&data, &unfinished.path().join("data"))?;
        fs::rename(unfinished.path().join("data"), &template)?;
        Ok(template)
    }

    fn launch(self, home: &Home, bin: &Path, settings: &[String], port: u16) -> Result<Server> {
        let folder = home.path().display();
        let mut arguments = vec![
            "--no-defaults".to_owned(),
            format!("--datadir={folder}/data"),
            format!("--tmpdir={folder}"),
            format!("--socket={folder}/socket"),
            format!("--port={port}"),
            format!("--server-id={port}"),
        ];
        arguments.extend(settings.iter().map(|setting| format!("--{setting}")));
        let log = || fs::read_to_string(home.path().join("server.log")).unwrap_or_default();
        let starts = || log().matches("ready for connections").count();
        let starts_before = starts();
        let mut server = home.spawn(&self.server(bin)?, arguments, "KILL")?;
        server.wait_until(|| starts() > starts_before)?;
        Ok(server)
    }
}

fn mariadbd(programs: &Path) -> Option<PathBuf> {
    let places = ["mariadbd", "../sbin/mariadbd", "../libexec/mariadbd"];
    places.into_iter().map(|place| programs.join(place)).find(|path| path.is_file())
}

fn version(server: &Path) -> Result<String> {
    output(Command::new(server).args(["--no-defaults", "--version"]), "")
}

fn copy_folder(from: &Path, to: &Path) -> Result<()> {
    fs::create_dir(to)?;
    for entry in fs::read_dir(from)? {
        let entry = entry?;
        let target = to.join(entry.file_name());
        if entry.file_type()?.is_dir() {
            copy_folder(&entry.path(), &target)?;
        } else {
            fs::copy(entry.path(), &target)?;
            hand_over(&target)?;
        }
    }
    hand_over(to)
}
