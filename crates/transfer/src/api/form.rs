//! What a form tells of a config before it is saved.

use std::iter::successors;

use jiff::Timestamp;
use rowonce_api::Result;
use rowonce_wire::Status;
use rowonce_wire::transfer::TransferConfig;

use super::{dataset, find_config};
use crate::catalog::params_of;
use crate::name::{self, Name};
use crate::scheduler::Timetable;
use crate::service::Service;
use crate::store::SavedConfig;
use crate::time;

impl Service {
    pub(crate) async fn next_runs(
        &self,
        config: &TransferConfig,
        count: usize,
    ) -> Result<Vec<Timestamp>> {
        let now = self.now();
        let old = match &config.name[..] {
            "" => None,
            name => {
                let name = Name::parse("name", name, name::CONFIG)?;
                Some(find_config(&mut self.store.begin(), &name).await?)
            }
        };
        Timetable::check(config, &self.catalog.metadata(&config.data_source_id))?;
        let before = old.as_ref().map(|old| self.firing_timetable(old)).transpose()?.flatten();
        let old = old.unwrap_or(SavedConfig { created: now, ..SavedConfig::default() });
        let mut new = SavedConfig { config: config.clone(), ..old };
        let Some(timetable) = self.firing_timetable(&new)? else { return Ok(Vec::new()) };
        new.agenda.handle_timetable(before.as_ref(), Some(&timetable), now);
        let slots = successors(new.agenda.next_run_time(), |slot| timetable.first_from(slot + 1));
        Ok(slots.take(count).map(time::instant).collect())
    }

    pub(crate) fn flaws(&self, project: &str, config: &TransferConfig) -> Vec<Status> {
        let Ok(entry) = self.catalog.get(&config.data_source_id) else { return Vec::new() };
        let params = params_of(config.params.as_ref()).unwrap_or_default();
        let values = entry.metadata.parameters.iter().filter_map(|parameter| {
            entry.check_value(parameter, params.get(&parameter.param_id)?, &params).err()
        });
        let others = [
            dataset::name_in(config, project).err(),
            Timetable::check(config, &entry.metadata).err(),
        ];
        values.chain(others.into_iter().flatten()).collect()
    }
}
