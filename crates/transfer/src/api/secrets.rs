//! Takes the secrets out of a config's parameters, and puts them back for its source.

use prost_types::Struct;
use rowonce_api::{Result, invalid};
use serde_json::{Map, Value};

use crate::catalog::{Entry, params_of};
use crate::service::Service;
use crate::source::Params;
use crate::store::SavedConfig;

impl Service {
    pub(super) async fn seal(
        &self,
        entry: &Entry,
        saved: &mut SavedConfig,
        params: &Params,
    ) -> Result<()> {
        let ids = &entry.rules.secrets;
        if let Some(shown) = &mut saved.config.params {
            shown.fields.retain(|id, _| !ids.contains(id));
        }
        let secrets = ids.iter().filter_map(|id| Some((id.clone(), params.get(id)?.clone())));
        let secrets: Map<_, _> = secrets.collect();
        saved.sealed = match secrets.is_empty() {
            true => Vec::new(),
            false => {
                self.key.seal(&saved.config.name, Value::from(secrets).to_string().into()).await?
            }
        };
        Ok(())
    }

    pub(crate) async fn unseal(
        &self,
        config_name: &str,
        shown: Option<&Struct>,
        sealed: &[u8],
    ) -> Result<Params> {
        let mut params = params_of(shown)?;
        if !sealed.is_empty() {
            let plain = self.key.open(config_name, sealed).await?;
            params.0.append(&mut serde_json::from_slice(&plain).map_err(invalid)?);
        }
        Ok(params)
    }
}
