//! Connecting: TCP, TLS, the password and the session's settings.

use std::sync::Arc;
use std::time::Duration;

use postgres_protocol::authentication::md5_hash;
use postgres_protocol::authentication::sasl::{ChannelBinding, SCRAM_SHA_256, ScramSha256};
use postgres_protocol::message::frontend;
use socket2::{SockRef, TcpKeepalive};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;

use super::client::{Client, OVERSIZED, Socket};
use super::error::{malformed, reason, server_error};
use super::fields::Fields;
use crate::source::{Connection, Error, Result, TlsMode};

const LOGIN_LIMIT: Duration = Duration::from_secs(30);
const SSL_REQUEST: [u8; 8] = [0, 0, 0, 8, 4, 210, 22, 47];

/// They make a value's text the same on every connection, whatever the user's defaults are.
const SETTINGS: &[(&str, &str)] = &[
    ("application_name", "rowonce"),
    ("client_encoding", "UTF8"),
    ("TimeZone", "UTC"),
    ("DateStyle", "ISO, YMD"),
    ("IntervalStyle", "iso_8601"),
    ("bytea_output", "hex"),
    ("extra_float_digits", "3"),
    ("standard_conforming_strings", "on"),
    ("search_path", "pg_catalog"),
    // A policy then fails the query, and does not hide rows.
    ("row_security", "off"),
    ("statement_timeout", "0"),
    ("lock_timeout", "0"),
    ("idle_in_transaction_session_timeout", "0"),
    ("default_transaction_isolation", "read committed"),
    ("default_transaction_read_only", "off"),
    ("synchronous_commit", "local"),
    ("client_min_messages", "warning"),
    ("jit", "off"),
];

/// What a connection is for.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Purpose {
    Sql,
    /// It takes replication commands as well.
    Replication,
}

pub(super) async fn connect(to: &Connection, purpose: Purpose) -> Result<Client> {
    let attempt = async {
        let mut client = Client::new(open(to).await?);
        log_in(&mut client, to, purpose).await?;
        Ok(client)
    };
    let outcome = tokio::time::timeout(LOGIN_LIMIT, attempt).await;
    outcome.map_err(|_| cannot_reach(to, "no answer in 30 seconds"))?
}

async fn open(to: &Connection) -> Result<Box<dyn Socket>> {
    let config = to.tls.client_config()?;
    let mut socket = open_tcp(to).await?;
    let Some(config) = config else { return Ok(Box::new(socket)) };
    let may_go_plain = to.tls.mode == TlsMode::Prefer;
    socket.write_all(&SSL_REQUEST).await.map_err(|error| cannot_reach(to, error))?;
    match socket.read_u8().await.map_err(|error| cannot_reach(to, error))? {
        b'S' => {}
        b'N' if may_go_plain => return Ok(Box::new(socket)),
        b'N' => {
            let message = "the server offers no TLS; set ssl = on there, or use sslmode=prefer";
            return Err(Error::refused("TLS_FAILED", message));
        }
        b'E' => return Err(cannot_reach(to, "it takes no connections now")),
        _ => return Err(malformed("a greeting")),
    }
    let connector = TlsConnector::from(Arc::new(config));
    match connector.connect(to.tls.name_for(&to.host)?, socket).await {
        Ok(socket) => Ok(Box::new(socket)),
        Err(error) if error.kind() != std::io::ErrorKind::InvalidData => {
            Err(cannot_reach(to, error))
        }
        Err(_) if may_go_plain => Ok(Box::new(open_tcp(to).await?)),
        Err(error) => Err(Error::refused(
            "TLS_FAILED",
            format!("TLS with {} failed: {error}; check the CA certificate and the name", to.host),
        )),
    }
}

async fn open_tcp(to: &Connection) -> Result<TcpStream> {
    let attempt = async {
        let socket = TcpStream::connect((to.host.as_str(), to.port)).await?;
        socket.set_nodelay(true)?;
        // A query or the log may rightly be silent for long, so only TCP can tell a dead server.
        let probes = TcpKeepalive::new().with_time(Duration::from_secs(30));
        #[cfg(target_os = "linux")]
        let probes = probes.with_interval(Duration::from_secs(10));
        SockRef::from(&socket).set_tcp_keepalive(&probes)?;
        #[cfg(target_os = "linux")]
        SockRef::from(&socket).set_tcp_user_timeout(Some(Duration::from_secs(90)))?;
        Ok(socket)
    };
    attempt.await.map_err(|error: std::io::Error| cannot_reach(to, error))
}

async fn log_in(client: &mut Client, to: &Connection, purpose: Purpose) -> Result<()> {
    let mut parameters = vec![("user", to.user.as_str()), ("database", to.database.as_str())];
    parameters.extend((purpose == Purpose::Replication).then_some(("replication", "database")));
    parameters.extend(SETTINGS);
    client.writer.send(|out| frontend::startup_message(parameters, out)).await?;
    let mut scram = None;
    loop {
        let (tag, body) = client.reader.receive().await?;
        let mut fields = Fields(&body);
        match tag {
            b'R' => authenticate(client, to, fields, &mut scram).await?,
            b'K' => client.pid = fields.u32()?,
            b'S' if body.starts_with(b"server_version\0") => {
                let version = fields.text().and_then(|_| fields.text())?;
                let major = version.split(|digit: char| !digit.is_ascii_digit()).next();
                client.version = major.and_then(|major| major.parse().ok()).unwrap_or_default();
            }
            b'E' => return Err(server_error(&body)),
            b'Z' if scram.is_none() => return Ok(()),
            b'Z' | OVERSIZED => return Err(malformed("a greeting")),
            _ => {}
        }
    }
}

/// Answers one request. `scram` holds an exchange until the server has proved itself.
async fn authenticate(
    client: &mut Client,
    to: &Connection,
    mut request: Fields<'_>,
    scram: &mut Option<ScramSha256>,
) -> Result<()> {
    let refused = |message: String| Error::refused(reason::LOGIN, message);
    let unproved = |error| refused(format!("the server failed the SCRAM exchange: {error}"));
    let (password, writer) = (to.password.0.as_bytes(), &mut client.writer);
    match (request.u32()?, scram.as_mut()) {
        (0, None) => Ok(()),
        (3 | 5 | 10, None) if password.is_empty() => Err(refused(format!(
            "the server wants a password for {}, and none was given; on the command line, use --password-file or PGPASSWORD",
            to.user
        ))),
        (3, None) => writer.send(|out| frontend::password_message(password, out)).await,
        (5, None) => {
            let hash = md5_hash(to.user.as_bytes(), password, request.array()?);
            writer.send(|out| frontend::password_message(hash.as_bytes(), out)).await
        }
        (10, None) => {
            let first = scram.insert(ScramSha256::new(password, ChannelBinding::unsupported()));
            writer
                .send(|out| frontend::sasl_initial_response(SCRAM_SHA_256, first.message(), out))
                .await
        }
        (11, Some(exchange)) => {
            exchange.update(request.0).map_err(unproved)?;
            writer.send(|out| frontend::sasl_response(exchange.message(), out)).await
        }
        (12, Some(exchange)) => {
            exchange.finish(request.0).map_err(unproved)?;
            *scram = None;
            Ok(())
        }
        (method, _) => Err(refused(format!(
            "the server asks for login method {method}; allow scram-sha-256, md5 or cert for {} in \
             pg_hba.conf",
            to.user
        ))),
    }
}

fn cannot_reach(to: &Connection, why: impl std::fmt::Display) -> Error {
    Error::unavailable(format!("cannot reach PostgreSQL at {}:{}: {why}", to.host, to.port))
}
