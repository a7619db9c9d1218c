//! Reads a database's URL. No error repeats it, since it may hold a password.

use std::path::Path;

use anyhow::{Result, bail};
use percent_encoding::percent_decode_str;
use rowonce_replicate::source::{Connection, Engine, Secret, Tls, TlsMode};
use url::{Host, Url};

use crate::Usage;
use crate::global::read_file;

const FORM: &str = "write it as postgres://USER@HOST:PORT/DATABASE, with mysql:// or oracle:// in \
                    its place, and escape @ : / ? # in a password as %40 %3A %2F %3F %23";

pub(crate) fn parse(text: &str) -> Result<(Engine, Connection)> {
    let refuse = |problem: &str| Usage(format!("the database's URL {problem}; {FORM}"));
    let url = Url::parse(text.trim().trim_start_matches("jdbc:"));
    let url =
        url.ok().filter(|url| url.fragment().is_none()).ok_or_else(|| refuse("is not valid"))?;
    let engine = match url.scheme() {
        "postgres" | "postgresql" => Engine::Postgres,
        "mysql" | "mariadb" => Engine::Mysql,
        "oracle" => Engine::Oracle,
        _ => bail!(refuse("names no kind of database that rowonce reads")),
    };
    let decode = |part: &str| {
        let text = percent_decode_str(part).decode_utf8();
        text.map(String::from).map_err(|_| refuse("has an escape that is not UTF-8"))
    };
    let mut connection = Connection {
        host: match url.host().ok_or_else(|| refuse("has no host"))? {
            Host::Ipv6(address) => address.to_string(),
            host => host.to_string(),
        },
        port: url.port().unwrap_or(engine.port()),
        user: decode(url.username())?,
        password: Secret(decode(url.password().unwrap_or_default())?),
        database: decode(url.path().trim_start_matches('/'))?,
        tls: Tls::default(),
    };
    let (mut certificate, mut key) = (None, None);
    for (name, value) in url.query_pairs() {
        let file =
            || read_file(Path::new(&*value)).map(|it| String::from_utf8_lossy(&it).into_owned());
        match &name.to_lowercase().replace(['-', '_'], "")[..] {
            "user" => connection.user = value.into(),
            "password" => connection.password = Secret(value.into()),
            "sslmode" => connection.tls.mode = tls_mode(&value)?,
            "sslrootcert" if value == "system" => {}
            "sslrootcert" | "sslca" => connection.tls.ca_certificate = Some(file()?),
            "sslcert" => certificate = Some(file()?),
            "sslkey" => key = Some(Secret(file()?)),
            "applicationname" | "connecttimeout" => {}
            _ => bail!(Usage(
                "the database's URL takes only the parameters user, password, sslmode, \
                 sslrootcert, sslcert and sslkey; leave the others out"
                    .into()
            )),
        }
    }
    if certificate.is_some() != key.is_some() {
        bail!(Usage("sslcert and sslkey go together; give both".into()));
    }
    connection.tls.client_identity = certificate.zip(key);
    match &connection {
        Connection { user, .. } if user.is_empty() => bail!(refuse("has no user")),
        Connection { database, .. } if database.contains('@') => bail!(refuse("is not valid")),
        Connection { database, .. } if database.is_empty() && engine != Engine::Mysql => {
            bail!(refuse("names no database"))
        }
        _ => Ok((engine, connection)),
    }
}

/// In PostgreSQL's words or MySQL's.
fn tls_mode(name: &str) -> Result<TlsMode, Usage> {
    match &name.to_lowercase().replace('_', "-")[..] {
        "disable" | "disabled" => Ok(TlsMode::Disable),
        "allow" | "prefer" | "preferred" => Ok(TlsMode::Prefer),
        "require" | "required" => Ok(TlsMode::Require),
        "verify-ca" => Ok(TlsMode::VerifyCa),
        "verify-full" | "verify-identity" => Ok(TlsMode::VerifyFull),
        _ => Err(Usage("sslmode is disable, prefer, require, verify-ca or verify-full".into())),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parts_are_unescaped_and_ports_have_defaults() {
        let (engine, it) = parse("mariadb://a%40b:p%2Fw@[::1]/my%20db?ssl-mode=REQUIRED").unwrap();
        assert_eq!((engine, it.port, it.tls.mode), (Engine::Mysql, 3306, TlsMode::Require));
        assert_eq!([it.user, it.password.0, it.host, it.database], ["a@b", "p/w", "::1", "my db"]);
    }

    #[test]
    fn no_refusal_repeats_a_password() {
        for url in [
            "postgres://app:hunter2@db",
            "postgres://app:1/hunter2@db/shop",
            "postgres://app:hunter2#@db/shop",
            "app:hunter2@db/shop",
            "postgres://app@db/shop?hunter2",
            "postgres://app@db/shop?sslmode=hunter2",
        ] {
            let error = parse(url).unwrap_err();
            assert!(error.is::<Usage>() && !error.to_string().contains("hunter2"), "{error}");
        }
    }
}
