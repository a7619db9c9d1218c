//! The parameters of the database sources, under Google's ids.

use rowonce_wire::transfer::data_source_parameter::Type;
use rowonce_wire::transfer::{DataSource, DataSourceParameter};

use super::Engine;
use crate::source::{Rules, describe, parameter};

pub(super) const DATABASE: &str = "connector.database";
pub(super) const HOST: &str = "connector.endpoint.host";
pub(super) const PORT: &str = "connector.endpoint.port";
pub(super) const USER: &str = "connector.authentication.username";
pub(super) const PASSWORD: &str = "connector.authentication.password";
pub(super) const TLS_MODE: &str = "connector.tls.mode";
pub(super) const CERTIFICATE: &str = "connector.tls.trustedServerCertificate";
pub(super) const LEGACY: &str = "connector.legacyMapping";
pub(super) const CONNECTION_TYPE: &str = "connector.connectionType";
pub(super) const ASSETS: &str = "assets";
pub(super) const INGESTION: &str = "ingestionType";
pub(super) const WRITE_MODE: &str = "writeMode";
pub(super) const WATERMARKS: &str = "watermarkColumns";
pub(super) const KEYS: &str = "primaryKeys";

pub(super) const TLS_MODES: [&str; 4] =
    ["DISABLE", "ENCRYPT_VERIFY_NONE", "ENCRYPT_VERIFY_CA", "ENCRYPT_VERIFY_CA_AND_HOST"];
pub(super) const APPEND: &str = "WRITE_MODE_APPEND";
pub(super) const UPSERT: &str = "WRITE_MODE_UPSERT";

impl Engine {
    pub(super) fn port(self) -> u16 {
        match self {
            Self::Postgres => 5432,
            Self::Mysql => 3306,
            Self::Oracle => 1521,
        }
    }

    pub(super) fn asset_form(self) -> &'static str {
        match self {
            Self::Mysql => "DATABASE/TABLE",
            Self::Postgres | Self::Oracle => "DATABASE/SCHEMA/TABLE",
        }
    }
}

pub(super) fn of(engine: Engine) -> DataSource {
    let (id, name, database) = match engine {
        Engine::Postgres => ("postgresql", "PostgreSQL", "The database of assets that name none."),
        Engine::Mysql => ("mysql", "MySQL", "The database of assets that name none."),
        Engine::Oracle => ("oracle", "Oracle", "The service, or the SID."),
    };
    let text = |id, name, description: &str| parameter(id, Type::String, name, description);
    let list = |id, name, description: &str| parameter(id, Type::List, name, description);
    let required = |parameter| DataSourceParameter { required: true, ..parameter };
    let one_of = |values: &[&str], parameter| DataSourceParameter {
        allowed_values: values.iter().map(|&value| value.into()).collect(),
        ..parameter
    };
    let port = format!("The server's port. The default is {}.", engine.port());
    let mut parameters = vec![
        required(text(HOST, "Host", "The server's name or address.")),
        DataSourceParameter {
            min_value: Some(1.0),
            max_value: Some(u16::MAX.into()),
            ..parameter(PORT, Type::Integer, "Port", &port)
        },
        required(text(DATABASE, "Database", database)),
        required(text(USER, "User", "Who logs in.")),
        text(PASSWORD, "Password", "It is stored encrypted, and never read back."),
        one_of(&TLS_MODES, text(TLS_MODE, "TLS mode", "What is demanded of the server.")),
        text(CERTIFICATE, "Trusted certificate", "The authorities to trust, as PEM."),
        required(list(ASSETS, "Tables", &format!("Each is {}.", engine.asset_form()))),
        one_of(
            &["full", "incremental", "FULL", "INCREMENTAL"],
            text(INGESTION, "Ingestion type", "A full run, the default, replaces each table."),
        ),
        one_of(
            &[APPEND, UPSERT],
            text(WRITE_MODE, "Write mode", "How an incremental run writes. The default appends."),
        ),
        list(WATERMARKS, "Watermark columns", "For each table, a timestamp that only rises."),
        list(KEYS, "Primary keys", "For each table, the list of the columns to upsert by."),
    ];
    parameters.push(match engine {
        Engine::Oracle => one_of(
            &["SERVICE", "SID", "TNS"],
            text(CONNECTION_TYPE, "Connection type", "Whether the database is a service or a SID."),
        ),
        Engine::Postgres | Engine::Mysql => parameter(
            LEGACY,
            Type::Boolean,
            "Legacy mapping",
            "Unless it is false, JSON is loaded as STRING, and times without a zone as TIMESTAMP.",
        ),
    });
    let description = format!("Copies tables of {name}, whole or past a watermark.");
    DataSource { parameters, ..describe(id, name, &description, 15) }
}

pub(super) fn rules() -> Rules {
    Rules {
        secrets: vec![PASSWORD.into()],
        addresses: [HOST, PORT, TLS_MODE, CERTIFICATE].map(String::from).into(),
        nested_lists: vec![KEYS.into()],
        skips_overlaps: true,
    }
}
