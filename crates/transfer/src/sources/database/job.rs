//! What a config's parameters ask for.

use std::collections::HashMap;
use std::fmt::Display;

use rowonce_api::excerpt;
use rowonce_replicate::source::{Connection, Engine, Secret, Server, TableId, Tls, TlsMode};
use rowonce_wire::{DatasetName, Status, TableName};
use serde_json::Value;

use super::metadata::{self as id, APPEND, TLS_MODES, UPSERT};
use super::{Connect, Database};
use crate::source::Params;
use crate::sources::parameters::refuse;

const MAX_ASSETS: usize = 1000;

pub(super) struct Job {
    pub(super) engine: Engine,
    pub(super) server: Server,
    pub(super) connect: Connect,
    pub(super) connection: Connection,
    pub(super) is_legacy: bool,
    pub(super) mode: Mode,
    pub(super) assets: Vec<Asset>,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Mode {
    Full,
    Append,
    Upsert,
}

pub(super) struct Asset {
    /// To log in to.
    pub(super) database: String,
    pub(super) table: TableId,
    pub(super) destination: TableName,
    /// Empty in a full transfer.
    pub(super) watermark: String,
    /// Empty unless the rows are upserts.
    pub(super) key: Vec<String>,
}

impl Job {
    pub(super) fn parse(
        source: &Database,
        params: &Params,
        dataset: &DatasetName,
    ) -> Result<Self, Status> {
        let (engine, mode) = (source.engine, mode(params)?);
        let is_legacy = engine != Engine::Oracle && params.flag(id::LEGACY) != Some(false);
        if is_legacy && mode != Mode::Full {
            return Err(refuse(id::LEGACY, "an incremental transfer needs it set to false"));
        }
        let server = match engine {
            Engine::Postgres => Server::Postgres,
            Engine::Mysql => Server::Mysql,
            Engine::Oracle if params.text(id::CONNECTION_TYPE) == Some("SID") => Server::OracleSid,
            Engine::Oracle => Server::Oracle,
        };
        let (connection, connect) = (connection(engine, params)?, source.connect.clone());
        let assets = assets(engine, mode, params, dataset)?;
        Ok(Self { engine, server, connect, connection, is_legacy, mode, assets })
    }

    /// The rows that are there were written by the earlier rules, and others would not fit them.
    pub(super) fn check_change_from(&self, earlier: &Self) -> Result<(), Status> {
        let differ = |same: fn(&Asset, &Asset) -> bool| {
            self.assets.len() != earlier.assets.len()
                || self.assets.iter().zip(&earlier.assets).any(|(new, old)| !same(new, old))
        };
        let field = match (earlier.mode, self.mode) {
            (Mode::Full, Mode::Full) => return Ok(()),
            (Mode::Full, _) | (_, Mode::Full) => id::INGESTION,
            (old, new) if old != new => id::WRITE_MODE,
            _ if differ(|a, b| a.table == b.table && a.database == b.database) => id::ASSETS,
            _ if differ(|a, b| a.watermark == b.watermark) => id::WATERMARKS,
            _ if differ(|a, b| a.key == b.key) => id::KEYS,
            _ => return Ok(()),
        };
        Err(refuse(field, "it cannot change once a run has succeeded; create another config"))
    }
}

pub(super) fn table_ids(engine: Engine, params: &Params) -> Vec<String> {
    let assets = params.list(id::ASSETS).into_iter().filter_map(|it| split(engine, params, it));
    assets.map(|(_, table)| table_id(&table)).collect()
}

fn mode(params: &Params) -> Result<Mode, Status> {
    if params.text(id::INGESTION).is_some_and(|it| it.eq_ignore_ascii_case("incremental")) {
        if is_set(params, id::KEYS) && !is_set(params, id::WRITE_MODE) {
            let rule =
                format!("they serve only {UPSERT}, and the default is {APPEND}; set writeMode");
            return Err(refuse(id::KEYS, rule));
        }
        let is_upsert = params.text(id::WRITE_MODE) == Some(UPSERT);
        return Ok(if is_upsert { Mode::Upsert } else { Mode::Append });
    }
    match [id::WRITE_MODE, id::WATERMARKS, id::KEYS].into_iter().find(|it| is_set(params, it)) {
        Some(field) => Err(refuse(
            field,
            "a full transfer replaces each table; leave it out, or set ingestionType to incremental",
        )),
        None => Ok(Mode::Full),
    }
}

fn is_set(params: &Params, field: &str) -> bool {
    params.get(field).is_some_and(|it| it != "" && it.as_array().is_none_or(|it| !it.is_empty()))
}

fn connection(engine: Engine, params: &Params) -> Result<Connection, Status> {
    let text = |id| params.text(id).unwrap_or_default().to_owned();
    let certificate = Some(text(id::CERTIFICATE)).filter(|pem| !pem.is_empty());
    let modes = [TlsMode::Disable, TlsMode::Require, TlsMode::VerifyCa, TlsMode::VerifyFull];
    let given = TLS_MODES.into_iter().zip(modes).find(|(name, _)| *name == text(id::TLS_MODE));
    let usual = if certificate.is_some() { TlsMode::VerifyFull } else { TlsMode::Prefer };
    let mode = given.map_or(usual, |(_, mode)| mode);
    let verifies = matches!(mode, TlsMode::VerifyCa | TlsMode::VerifyFull);
    let tls = Tls { mode, ca_certificate: certificate.filter(|_| verifies), ..Tls::default() };
    if tls.ca_certificate.is_some() {
        tls.client_config().map_err(|error| refuse(id::CERTIFICATE, error))?;
    }
    let host = text(id::HOST).trim_matches(['[', ']']).to_owned();
    if tls.name_for(&host).is_err() {
        return Err(refuse(
            id::HOST,
            "it must be a name or an address, without a scheme or a port",
        ));
    }
    let port = params.integer(id::PORT).and_then(|port| port.try_into().ok());
    Ok(Connection {
        host,
        port: port.unwrap_or(engine.port()),
        user: text(id::USER),
        password: Secret(text(id::PASSWORD)),
        database: text(id::DATABASE),
        tls,
    })
}

fn assets(
    engine: Engine,
    mode: Mode,
    params: &Params,
    dataset: &DatasetName,
) -> Result<Vec<Asset>, Status> {
    let texts = params.list(id::ASSETS);
    if !(1..=MAX_ASSETS).contains(&texts.len()) {
        return Err(refuse(id::ASSETS, format_args!("it must list 1 to {MAX_ASSETS} tables")));
    }
    let watermarks = for_each_asset(params, id::WATERMARKS, mode != Mode::Full, texts.len())?;
    let keys = for_each_asset(params, id::KEYS, mode == Mode::Upsert, texts.len())?;
    let (mut assets, mut taken) = (Vec::new(), HashMap::new());
    for ((text, watermark), key) in texts.into_iter().zip(watermarks).zip(keys) {
        let bad = |rule: &dyn Display| refuse(id::ASSETS, format!("{:?} {rule}", excerpt(text)));
        let (database, table) = split(engine, params, text)
            .ok_or_else(|| bad(&format_args!("is not {}", id::asset_form(engine))))?;
        let destination = dataset.table(&table_id(&table)).map_err(|error| bad(&error))?;
        if let Some(other) = taken.insert(destination.id().to_owned(), text) {
            return Err(bad(&format_args!(
                "and {other:?} would both go to {destination}; give one a config with another dataset"
            )));
        }
        assets.push(Asset { database, table, destination, watermark: watermark.concat(), key });
    }
    Ok(assets)
}

/// A list that parallels the assets, each of whose elements is a column or a list of them.
fn for_each_asset(
    params: &Params,
    field: &str,
    is_needed: bool,
    count: usize,
) -> Result<Vec<Vec<String>>, Status> {
    if !is_needed {
        return Ok(vec![Vec::new(); count]);
    }
    let columns = |element: &Value| {
        let names = element.as_array().map_or(std::slice::from_ref(element), Vec::as_slice);
        let name = |name: &Value| name.as_str().filter(|it| !it.is_empty()).map(String::from);
        names.iter().map(name).collect::<Option<Vec<_>>>().filter(|names| !names.is_empty())
    };
    let elements = params.get(field).and_then(Value::as_array).into_iter().flatten();
    let all: Option<Vec<_>> = elements.map(columns).collect();
    all.filter(|all| all.len() == count).ok_or_else(|| {
        let rule = "this mode needs one entry for each of the assets, in their order";
        refuse(field, format_args!("{rule}: {count} in all, and none empty"))
    })
}

/// The database to log in to, and the table. The asset's first part may be left out.
fn split(engine: Engine, params: &Params, asset: &str) -> Option<(String, TableId)> {
    let usual = params.text(id::DATABASE).unwrap_or_default();
    let parts: Vec<_> = asset.splitn(if engine == Engine::Mysql { 2 } else { 3 }, '/').collect();
    let (database, schema, table) = match (engine, &parts[..]) {
        _ if parts.contains(&"") || asset.contains('\0') => return None,
        (Engine::Mysql, &[table]) => (usual, usual, table),
        (Engine::Postgres, &[database, schema, table]) => (database, schema, table),
        (_, &[.., schema, table]) => (usual, schema, table),
        _ => return None,
    };
    Some((database.into(), TableId::new(schema, table)))
}

fn table_id(table: &TableId) -> String {
    table.name.replace(|it: char| !it.is_alphanumeric() && !matches!(it, '-' | ' '), "_")
}
