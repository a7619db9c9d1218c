//! How to reach a database.

use std::fmt;

/// A kind of database.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "the names say it all")]
pub enum Engine {
    Postgres,
    Mysql,
    Oracle,
}

impl Engine {
    /// Where its servers usually listen.
    pub fn port(self) -> u16 {
        match self {
            Self::Postgres => 5432,
            Self::Mysql => 3306,
            Self::Oracle => 1521,
        }
    }
}

/// A server and a login.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Connection {
    /// A name or an address.
    pub host: String,
    /// The TCP port.
    pub port: u16,
    /// The user.
    pub user: String,
    /// Empty for none.
    pub password: Secret,
    /// PostgreSQL's database or Oracle's service. MySQL's databases are chosen by the selection.
    pub database: String,
    /// Encryption.
    pub tls: Tls,
}

/// How a connection is encrypted.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Tls {
    /// What is demanded of the server.
    pub mode: TlsMode,
    /// The authorities to trust, as PEM, in place of the system's.
    pub ca_certificate: Option<String>,
    /// A certificate and its key, as PEM, to log in with.
    pub client_identity: Option<(String, Secret)>,
    /// The name that the certificate must have, if it is not the host's.
    pub server_name: Option<String>,
}

/// As libpq's `sslmode`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum TlsMode {
    /// No encryption.
    Disable,
    /// Encryption if the server offers it.
    #[default]
    Prefer,
    /// Encryption, with any certificate.
    Require,
    /// A certificate from a trusted authority.
    VerifyCa,
    /// One that also names the server.
    VerifyFull,
}

/// Text that is never printed.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Secret(pub String);

impl Connection {
    /// `host:port`, as it was given.
    pub fn address(&self) -> String {
        format!("{}:{}", self.host.to_lowercase(), self.port)
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("(secret)")
    }
}
