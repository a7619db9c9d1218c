//! The names of resources, with or without their location.

use rowonce_api::Result;
use rowonce_api::name::{ANY_LOCATION, check};

use crate::time::Micros;

pub(crate) const PARENT: &[&str] = &[];
pub(crate) const SOURCE: &[&str] = &["dataSources"];
pub(crate) const CONFIG: &[&str] = &["transferConfigs"];
pub(crate) const RUN: &[&str] = &["transferConfigs", "runs"];

pub(crate) struct Name<'a> {
    pub(crate) text: &'a str,
    pub(crate) project: &'a str,
    /// In lower case. None if it is left out or `-`.
    pub(crate) location: Option<String>,
    /// One for each collection after those.
    pub(crate) ids: Vec<&'a str>,
}

impl<'a> Name<'a> {
    pub(crate) fn parse(field: &str, text: &'a str, collections: &[&str]) -> Result<Self> {
        let is_located = text.split('/').nth(2) == Some("locations");
        let parents = &["projects", "locations"][..1 + usize::from(is_located)];
        check(text, &[parents, collections].concat())
            .map_err(|status| rowonce_api::invalid(format_args!("{field}: {status}")))?;
        let mut ids = text.split('/').skip(1).step_by(2);
        let project = ids.next().unwrap_or_default();
        let location = is_located.then(|| ids.next()).flatten().filter(|it| *it != ANY_LOCATION);
        let location = location.map(str::to_ascii_lowercase);
        Ok(Self { text, project, location, ids: ids.collect() })
    }

    /// What keys know the config by, in the name of a config or a run.
    pub(crate) fn config(&self) -> String {
        format!("{}/{}", self.project, self.ids[0])
    }
}

/// A UUID of version 7, so that configs are listed about as they were created.
pub(crate) fn new_id(now: Micros) -> String {
    let random = std::array::from_fn(|_| fastrand::u8(..));
    uuid::Builder::from_unix_timestamp_millis((now / 1000) as u64, &random).into_uuid().to_string()
}
