//! The REST properties of datasets and tables that the warehouse acts on.

use rowonce_store::now_micros;
use rowonce_transport::{Result, Settings};
use serde_json::Value;

use crate::{invalid, unsupported};

const EXPIRATION: &str = "expirationTime";
const DEFAULT_EXPIRATION: &str = "defaultTableExpirationMs";

/// Settings that change what a table does. Keeping them without effect would mislead.
const UNSUPPORTED: &[&str] = &[
    "defaultPartitionExpirationMs",
    "defaultRoundingMode",
    "externalDataConfiguration",
    "materializedView",
    "view",
];

/// The settings as they are kept.
pub(crate) fn checked(settings: &Settings) -> Result<Settings> {
    let mut settings = settings.clone();
    // Clients send `null` for what they leave unset, and an etag if they copy a resource.
    settings.retain(|name, value| !value.is_null() && name != "etag");
    if let Some(name) = UNSUPPORTED.iter().find(|name| settings.contains_key(**name)) {
        return Err(unsupported(format_args!("{name}; leave it out")));
    }
    for name in [EXPIRATION, DEFAULT_EXPIRATION] {
        match settings.remove(name).as_ref().map(millis) {
            None | Some(Some(0)) => {}
            Some(Some(millis @ 1..)) => {
                drop(settings.insert(name.into(), millis.to_string().into()))
            }
            Some(_) => return Err(invalid(format!("{name} must be a number of milliseconds"))),
        }
    }
    Ok(settings)
}

/// Gives a new table what it takes from its dataset.
pub(crate) fn inherit(table: &mut Settings, dataset: &Settings, created_millis: i64) {
    table.extend(dataset.get("location").map(|at| ("location".into(), at.clone())));
    if let Some(lifetime) = dataset.get(DEFAULT_EXPIRATION).and_then(millis) {
        let end = created_millis.saturating_add(lifetime);
        table.entry(EXPIRATION).or_insert(end.to_string().into());
    }
}

pub(crate) fn has_expired(table: &Settings) -> bool {
    table.get(EXPIRATION).and_then(millis).is_some_and(|at| at <= now_micros() / 1000)
}

fn millis(value: &Value) -> Option<i64> {
    value.as_i64().or_else(|| value.as_str()?.parse().ok())
}
