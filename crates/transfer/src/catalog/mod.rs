//! The data sources of this process, and what their metadata allows.

mod params;
mod values;

use std::borrow::Cow;
use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use regex::Regex;
use rowonce_api::{Result, excerpt, invalid};
use rowonce_wire::transfer::DataSource;
use rowonce_wire::transfer::data_source::AuthorizationType;
use rowonce_wire::{Code, Status};
pub(crate) use values::params_of;

use crate::source::{Rules, Source, describe};

pub(crate) struct Catalog(BTreeMap<String, Entry>);

pub(crate) struct Entry {
    pub(crate) source: Arc<dyn Source>,
    pub(crate) metadata: DataSource,
    pub(crate) rules: Rules,
    /// By parameter.
    patterns: HashMap<String, Regex>,
}

impl Catalog {
    pub(crate) fn new(sources: Vec<Arc<dyn Source>>) -> Result<Self> {
        let mut entries = BTreeMap::new();
        for source in sources {
            let (metadata, rules) = (source.metadata(), source.rules());
            let (id, mut patterns) = (metadata.data_source_id.clone(), HashMap::new());
            for parameter in metadata.parameters.iter().filter(|it| !it.validation_regex.is_empty())
            {
                let name = parameter.param_id.clone();
                let whole = Regex::new(&format!("^(?:{})$", parameter.validation_regex));
                let refuse =
                    |error| invalid(format_args!("validation_regex of {name} in {id}: {error}"));
                let whole = whole.map_err(refuse)?;
                patterns.insert(name, whole);
            }
            if entries.insert(id.clone(), Entry { source, metadata, rules, patterns }).is_some() {
                return Err(invalid(format_args!("two data sources have the id {id}; rename one")));
            }
        }
        Ok(Self(entries))
    }

    /// In the order of their ids.
    pub(crate) fn entries(&self) -> impl Iterator<Item = (&String, &Entry)> {
        self.0.iter()
    }

    pub(crate) fn get(&self, id: &str) -> Result<&Entry> {
        self.0.get(id).ok_or_else(|| {
            let known = self.0.keys().map(String::as_str).collect::<Vec<_>>().join(", ");
            let problem = match id {
                "scheduled_query" => {
                    "rowonce does not offer the data source scheduled_query".into()
                }
                _ => format!("there is no data source {:?}", excerpt(id)),
            };
            let way_out = "others are declared with --transfer-sources";
            Status::new(Code::NotFound, format_args!("{problem}; there are {known}, and {way_out}"))
        })
    }

    /// A config outlives a source that is no longer declared. Its runs then fail, and say why.
    pub(crate) fn metadata(&self, id: &str) -> Cow<'_, DataSource> {
        let stand_in = || Cow::Owned(describe(id, id, "", 0));
        self.0.get(id).map_or_else(stand_in, |entry| Cow::Borrowed(&entry.metadata))
    }
}

impl Entry {
    pub(crate) fn needs_grant(&self) -> bool {
        self.metadata.authorization_type() != AuthorizationType::Unspecified
    }

    /// Whether a grant serves one config only.
    pub(crate) fn needs_own_grant(&self) -> bool {
        self.metadata.authorization_type() == AuthorizationType::GooglePlusAuthorizationCode
    }
}
