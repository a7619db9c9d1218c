//! Sessions on the `oracledb` driver.

use std::sync::mpsc;
use std::time::Duration;
use std::{fs, io, thread};

use oracledb::{Config, ErrorKind, OracleNumber, ToDbValue};
use rustls::pki_types::ServerName;
use tempfile::TempDir;

use super::{Cells, Query, Session, server_error};
use crate::source::{Connection, Error, Result, Tls, TlsMode};

const LOGIN_TIMEOUT: Duration = Duration::from_secs(30);
/// LogMiner may read gigabytes between two rows.
const CALL_TIMEOUT: Duration = Duration::from_secs(30 * 60);

struct Driver(oracledb::Connection);

/// `keyword` says what the connection's database is: `SERVICE_NAME` or `SID`.
pub(super) fn connect(connection: &Connection, keyword: &str) -> Result<Box<dyn Session>> {
    let descriptor = descriptor(connection, keyword)?;
    let mut config = Config::default()
        .set_connect_string(&descriptor)
        .map_err(failure)?
        .set_credentials(&connection.user, &connection.password.0)
        .set_transport_connect_timeout(Some(LOGIN_TIMEOUT));
    let wallet = if is_encrypted(&connection.tls) { wallet(&connection.tls)? } else { None };
    if let Some(folder) = &wallet {
        config = config.set_wallet_location(folder.path().to_string_lossy());
    }
    // The driver takes the process's provider, and panics if none is chosen.
    #[allow(deprecated, reason = "ring builds with nothing but a C compiler")]
    rustls::crypto::ring::default_provider().install_default().ok();

    // The driver would wait for ever for a listener that accepts and then says nothing.
    let (sender, outcome) = mpsc::channel();
    let login = move || drop(sender.send(oracledb::connect(config).map_err(failure)));
    thread::Builder::new().name("oracle-login".into()).spawn(login).map_err(Error::unavailable)?;
    let silent = |_| Err(Error::unavailable("it did not answer as an Oracle listener does"));
    let session = outcome.recv_timeout(LOGIN_TIMEOUT).unwrap_or_else(silent).map_err(|error| {
        let Connection { host, port, .. } = connection;
        Error { message: format!("cannot log in to Oracle at {host}:{port}: {error}"), ..error }
    })?;
    session.set_call_timeout(Some(CALL_TIMEOUT)).map_err(failure)?;
    Ok(Box::new(Driver(session)))
}

impl Session for Driver {
    fn execute(&mut self, query: &Query) -> Result<()> {
        self.0.execute(&query.sql, &binds(query)).map(drop).map_err(failure)
    }

    fn query(&mut self, query: &Query, row: &mut dyn FnMut(Cells) -> Result<()>) -> Result<()> {
        let builder = self.0.statement(&query.sql).map_err(failure)?;
        let statement = builder.fetch_array_size(query.batch_rows).build().map_err(failure)?;
        for fetched in statement.query(&binds(query)).map_err(failure)? {
            row(fetched.and_then(|fetched| cells(&fetched)).map_err(failure)?)?;
        }
        Ok(())
    }
}

fn binds(query: &Query) -> Vec<&dyn ToDbValue> {
    query.binds.iter().map(|value| value as &dyn ToDbValue).collect()
}

fn cells(row: &oracledb::Row) -> std::result::Result<Cells, oracledb::Error> {
    let binary = [oracledb::DB_TYPE_BLOB, oracledb::DB_TYPE_LONG_RAW, oracledb::DB_TYPE_RAW];
    let cells = row.columns().iter().enumerate().map(|(index, column)| {
        if binary.contains(&column.db_type()) {
            row.get::<Option<Vec<u8>>>(index)
        } else if column.db_type() == oracledb::DB_TYPE_NUMBER {
            Ok(row.get::<Option<OracleNumber>>(index)?.map(|it| it.to_string().into_bytes()))
        } else {
            Ok(row.get::<Option<String>>(index)?.map(String::into_bytes))
        }
    });
    cells.collect::<std::result::Result<_, _>>().map(Cells)
}

fn failure(error: oracledb::Error) -> Error {
    match error.kind() {
        ErrorKind::DbError(error) => server_error(error.code(), error.message()),
        ErrorKind::InvalidConnectString(..)
        | ErrorKind::NoCredentials
        | ErrorKind::NotImplemented(_)
        | ErrorKind::PemFileOperation
        | ErrorKind::ServerVersionNotSupported
        | ErrorKind::TlsOperation
        | ErrorKind::WalletPrivateKeyInvalid(_) => invalid(error),
        _ => Error::unavailable(error),
    }
}

fn invalid(message: impl ToString) -> Error {
    Error::refused("ORACLE_CONNECTION_INVALID", message)
}

/// A listener's port speaks TLS or does not, so there is no offer to wait for.
fn is_encrypted(tls: &Tls) -> bool {
    match tls.mode {
        TlsMode::Disable => false,
        TlsMode::Prefer => tls.ca_certificate.is_some() || tls.client_identity.is_some(),
        TlsMode::Require | TlsMode::VerifyCa | TlsMode::VerifyFull => true,
    }
}

/// A descriptor has no way to quote, so its parts are checked instead.
fn descriptor(connection: &Connection, keyword: &str) -> Result<String> {
    let Connection { host, port, database: service, tls, .. } = connection;
    if ServerName::try_from(host.as_str()).is_err() {
        return Err(invalid(format!("the host {host:?} is neither a name nor an address")));
    }
    let is_plain = |it: char| it.is_ascii_alphanumeric() || "_.-$#".contains(it);
    if service.is_empty() || !service.chars().all(is_plain) {
        return Err(invalid(format!(
            "{service:?} is not a service's name; give one of letters, digits and _.-$#"
        )));
    }
    if is_encrypted(tls) && tls.server_name.as_ref().is_some_and(|name| name != host) {
        return Err(invalid(
            "Oracle's driver checks the certificate against the host, and no other name; \
             connect by the name that the certificate has",
        ));
    }
    let protocol = if is_encrypted(tls) { "tcps" } else { "tcp" };
    Ok(format!(
        "(DESCRIPTION=(ADDRESS=(PROTOCOL={protocol})(HOST={host})(PORT={port}))\
         (CONNECT_DATA=({keyword}={service})))"
    ))
}

/// The driver reads certificates only from a folder, which lasts as long as the login.
fn wallet(tls: &Tls) -> Result<Option<TempDir>> {
    let pem = match (&tls.ca_certificate, &tls.client_identity) {
        (None, None) => return Ok(None),
        (Some(authority), None) if authority.contains("-----BEGIN CERTIFICATE-----") => {
            authority.clone()
        }
        (Some(_), None) => return Err(invalid("the CA certificate is not PEM; convert it")),
        (None, Some((chain, key))) if key.0.contains("-----BEGIN PRIVATE KEY-----") => {
            format!("{chain}\n{}", key.0)
        }
        (None, Some(_)) => {
            return Err(invalid(
                "the client's key must be unencrypted PKCS #8; \
                 convert it with `openssl pkcs8 -topk8 -nocrypt`",
            ));
        }
        (Some(_), Some(_)) => {
            return Err(invalid(
                "Oracle's driver takes a CA certificate or a client certificate, not both; \
                 leave one out",
            ));
        }
    };
    let write = || -> io::Result<TempDir> {
        let mut builder = tempfile::Builder::new();
        #[cfg(unix)]
        builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
        let folder = builder.tempdir()?;
        fs::write(folder.path().join("ewallet.pem"), &pem)?;
        Ok(folder)
    };
    let failed = |error| Error::unavailable(format!("cannot write a temporary wallet: {error}"));
    write().map(Some).map_err(failed)
}
