//! What a connection profile says: a database to connect to.

use std::sync::Arc;

use rowonce_wire::datastream::connection_profile::Profile;
use rowonce_wire::datastream::postgresql_ssl_config::EncryptionSetting;
use rowonce_wire::datastream::source_config::SourceStreamConfig as Config;
use rowonce_wire::datastream::{ConnectionProfile, MysqlProfile, OracleProfile, PostgresqlProfile};

use super::{Result, invalid, required, unsupported};
use crate::source::{Connection, Engine, Scope, Secret, Source, Tls, TlsMode};

impl Engine {
    /// `None` for BigQuery.
    pub(super) fn of_profile(profile: &ConnectionProfile) -> Option<Self> {
        match profile.profile {
            Some(Profile::PostgresqlProfile(_)) => Some(Self::Postgres),
            Some(Profile::MysqlProfile(_)) => Some(Self::Mysql),
            Some(Profile::OracleProfile(_)) => Some(Self::Oracle),
            _ => None,
        }
    }

    pub(super) fn of_config(config: &Config) -> Option<Self> {
        match config {
            Config::PostgresqlSourceConfig(_) => Some(Self::Postgres),
            Config::MysqlSourceConfig(_) => Some(Self::Mysql),
            Config::OracleSourceConfig(_) => Some(Self::Oracle),
            _ => None,
        }
    }

    /// What the API's fields for it begin with.
    pub(super) fn prefix(self) -> &'static str {
        ["postgresql", "mysql", "oracle"][self as usize]
    }

    /// With the defaults for a source that only lists its tables.
    pub(super) fn default_config(self) -> Config {
        match self {
            Self::Postgres => Config::PostgresqlSourceConfig(<_>::default()),
            Self::Mysql => Config::MysqlSourceConfig(<_>::default()),
            Self::Oracle => Config::OracleSourceConfig(<_>::default()),
        }
    }
}

/// Checks a profile that has its secrets. `None` for BigQuery.
pub(super) fn read(profile: &ConnectionProfile) -> Result<Option<(Engine, Connection)>> {
    Ok(Some(match &profile.profile {
        Some(Profile::PostgresqlProfile(it)) => (Engine::Postgres, postgresql(it)?),
        Some(Profile::MysqlProfile(it)) => (Engine::Mysql, mysql(it)?),
        Some(Profile::OracleProfile(it)) => (Engine::Oracle, oracle(it)?),
        Some(Profile::BigqueryProfile(_)) => return Ok(None),
        _ => {
            return Err(required(
                "one of postgresqlProfile, mysqlProfile, oracleProfile and bigqueryProfile",
            ));
        }
    }))
}

/// It connects when it is first called.
#[cfg_attr(
    not(any(feature = "mysql", feature = "oracle", feature = "postgres")),
    allow(unused_variables, reason = "there is no source to take them")
)]
pub(super) fn source(
    config: &Config,
    connection: Connection,
    scope: Scope,
) -> Result<Arc<dyn Source>> {
    match config {
        #[cfg(feature = "postgres")]
        Config::PostgresqlSourceConfig(it) => {
            use crate::source::postgres::{Options, Postgres};
            let (slot, publication) = (it.replication_slot.clone(), it.publication.clone());
            let options = Options { slot, publication, is_managed: false };
            Ok(Arc::new(Postgres::new(connection, options, scope)))
        }
        #[cfg(feature = "mysql")]
        Config::MysqlSourceConfig(it) => {
            use rowonce_wire::datastream::mysql_source_config::CdcMethod;

            use crate::source::mysql::{Mysql, Options};
            let uses_gtids = matches!(it.cdc_method, Some(CdcMethod::Gtid(_)));
            Ok(Arc::new(Mysql::new(connection, Options { uses_gtids, ..<_>::default() }, scope)))
        }
        #[cfg(feature = "oracle")]
        Config::OracleSourceConfig(it) => {
            use rowonce_wire::datastream::oracle_source_config::LargeObjectsHandling as Handling;

            use crate::source::oracle::{Options, Oracle};
            let streams_large_objects =
                matches!(it.large_objects_handling, Some(Handling::StreamLargeObjects(_)));
            Ok(Arc::new(Oracle::new(connection, Options { streams_large_objects }, scope)))
        }
        _ => Err(unsupported(
            &format!("{} in this build", Engine::of_config(config).map_or("it", Engine::prefix)),
            "build it with its default features",
        )),
    }
}

fn postgresql(it: &PostgresqlProfile) -> Result<Connection> {
    let verified = |authority: &str, name: &str| -> Result<Tls> {
        Ok(Tls {
            mode: if name.is_empty() { TlsMode::VerifyCa } else { TlsMode::VerifyFull },
            ca_certificate: Some(needed(authority, "sslConfig's caCertificate")?),
            server_name: given(name),
            client_identity: None,
        })
    };
    let tls = match it.ssl_config.as_ref().and_then(|ssl| ssl.encryption_setting.as_ref()) {
        None => Tls::default(),
        Some(EncryptionSetting::ServerVerification(ssl)) => {
            verified(&ssl.ca_certificate, &ssl.server_certificate_hostname)?
        }
        Some(EncryptionSetting::ServerAndClientVerification(ssl)) => Tls {
            client_identity: Some(identity(&ssl.client_certificate, &ssl.client_key)?),
            ..verified(&ssl.ca_certificate, &ssl.server_certificate_hostname)?
        },
    };
    let password = password(&it.password, &it.secret_manager_stored_password)?;
    let login = login(&it.hostname, (it.port, Engine::Postgres.port()), &it.username, password)?;
    Ok(Connection { database: needed(&it.database, "database")?, tls, ..login })
}

fn mysql(it: &MysqlProfile) -> Result<Connection> {
    let mut tls = Tls::default();
    if let Some(ssl) = &it.ssl_config {
        tls.ca_certificate = given(&ssl.ca_certificate);
        tls.mode = if tls.ca_certificate.is_some() { TlsMode::VerifyCa } else { TlsMode::Require };
        if !ssl.client_certificate.is_empty() || !ssl.client_key.is_empty() {
            tls.client_identity = Some(identity(&ssl.client_certificate, &ssl.client_key)?);
        }
    }
    let password = password(&it.password, &it.secret_manager_stored_password)?;
    Ok(Connection {
        tls,
        ..login(&it.hostname, (it.port, Engine::Mysql.port()), &it.username, password)?
    })
}

fn oracle(it: &OracleProfile) -> Result<Connection> {
    if !it.connection_attributes.is_empty() {
        return Err(unsupported("connectionAttributes", "leave them out"));
    }
    let tls = match &it.oracle_ssl_config {
        None => Tls { mode: TlsMode::Disable, ..<_>::default() },
        Some(ssl) if ssl.server_certificate_distinguished_name.is_empty() => {
            let ca_certificate = given(&ssl.ca_certificate);
            Tls { mode: TlsMode::VerifyFull, ca_certificate, ..<_>::default() }
        }
        Some(_) => {
            let way_out = "leave it out, and the certificate must name the host";
            return Err(unsupported("serverCertificateDistinguishedName", way_out));
        }
    };
    let password = password(&it.password, &it.secret_manager_stored_password)?;
    let login = login(&it.hostname, (it.port, Engine::Oracle.port()), &it.username, password)?;
    Ok(Connection { database: needed(&it.database_service, "databaseService")?, tls, ..login })
}

fn login(
    host: &str,
    (port, default): (i32, u16),
    user: &str,
    password: Secret,
) -> Result<Connection> {
    // Drivers take a path for a local socket, and brackets or commas for more than a host.
    if !host.chars().all(|it| it.is_ascii_alphanumeric() || ".-_:".contains(it)) {
        return Err(invalid("hostname must be a host's name or an IP address"));
    }
    let port = u16::try_from(port).map_err(|_| invalid("port must be from 1 to 65535"))?;
    Ok(Connection {
        host: needed(host, "hostname")?,
        port: if port == 0 { default } else { port },
        user: needed(user, "username")?,
        password,
        ..<_>::default()
    })
}

fn password(password: &str, in_secret_manager: &str) -> Result<Secret> {
    match (password, in_secret_manager) {
        (_, "") => Ok(Secret(password.into())),
        ("", _) => Err(unsupported("secretManagerStoredPassword", "give the password itself")),
        _ => Err(invalid("password and secretManagerStoredPassword exclude each other")),
    }
}

fn identity(certificate: &str, key: &str) -> Result<(String, Secret)> {
    let certificate = needed(certificate, "sslConfig's clientCertificate")?;
    Ok((certificate, Secret(needed(key, "sslConfig's clientKey")?)))
}

fn given(text: &str) -> Option<String> {
    (!text.is_empty()).then(|| text.into())
}

fn needed(text: &str, field: &str) -> Result<String> {
    given(text).ok_or_else(|| required(field))
}
