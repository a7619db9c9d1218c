//! The parameters of the database sources, under Google's ids.

use rowonce_replicate::source::Engine;
use rowonce_wire::transfer::data_source_parameter::Type;
use rowonce_wire::transfer::{DataSource, DataSourceParameter};

use crate::source::{Rules, describe, parameter};
use crate::sources::parameters::{flag, list, one_of, required, text};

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

pub(super) fn asset_form(engine: Engine) -> &'static str {
    match engine {
        Engine::Mysql => "DATABASE/TABLE",
        Engine::Postgres | Engine::Oracle => "DATABASE/SCHEMA/TABLE",
    }
}

pub(super) fn of(engine: Engine) -> DataSource {
    let (id, name, database) = match engine {
        Engine::Postgres => ("postgresql", "PostgreSQL", "The database of assets that name none."),
        Engine::Mysql => ("mysql", "MySQL", "The database of assets that name none."),
        Engine::Oracle => ("oracle", "Oracle", "The service, or the SID."),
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
        one_of(text(TLS_MODE, "TLS mode", "What is demanded of the server."), &TLS_MODES),
        text(CERTIFICATE, "Trusted certificate", "The authorities to trust, as PEM."),
        required(list(ASSETS, "Tables", &format!("Each is {}.", asset_form(engine)))),
        one_of(
            text(INGESTION, "Ingestion type", "A full run, the default, replaces each table."),
            &["full", "incremental", "FULL", "INCREMENTAL"],
        ),
        one_of(
            text(WRITE_MODE, "Write mode", "How an incremental run writes. The default appends."),
            &[APPEND, UPSERT],
        ),
        list(WATERMARKS, "Watermark columns", "For each table, a timestamp that only rises."),
        list(KEYS, "Primary keys", "For each table, the list of the columns to upsert by."),
    ];
    parameters.push(match engine {
        Engine::Oracle => one_of(
            text(CONNECTION_TYPE, "Connection type", "Whether the database is a service or a SID."),
            &["SERVICE", "SID", "TNS"],
        ),
        Engine::Postgres | Engine::Mysql => flag(
            LEGACY,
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
