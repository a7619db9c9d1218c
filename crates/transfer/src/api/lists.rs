//! Lists of configs, runs and messages. Every filter has an index.

use std::collections::BTreeSet;

use rowonce_api::{Result, invalid};
use rowonce_wire::transfer::list_transfer_runs_request::RunAttempt;
use rowonce_wire::transfer::transfer_message::MessageSeverity;
use rowonce_wire::transfer::{
    ListTransferConfigsRequest, ListTransferConfigsResponse, ListTransferLogsRequest,
    ListTransferLogsResponse, ListTransferRunsRequest, ListTransferRunsResponse, TransferState,
};

use super::configs::without_owner;
use super::{find_config, find_run};
use crate::name::{self, Name};
use crate::service::Service;
use crate::store::{Listing, Page, SavedRun, key};

const MAX_FILTERED_SOURCES: usize = 100;

impl Service {
    pub(super) async fn list_configs(
        &self,
        request: ListTransferConfigsRequest,
    ) -> Result<ListTransferConfigsResponse> {
        let parent = Name::parse("parent", &request.parent, name::PARENT)?;
        if request.data_source_ids.len() > MAX_FILTERED_SOURCES {
            return Err(invalid(format_args!(
                "data_source_ids may have {MAX_FILTERED_SOURCES} ids"
            )));
        }
        let location = parent.location.as_deref().unwrap_or(key::ANY);
        let indexes = indexes(request.data_source_ids.iter().cloned(), |source| {
            key::config_index(parent.project, location, source)
        });
        let listing = Listing::new(indexes.concat(), request.page_size, &request.page_token)?;
        let page = self.store.follow(self.store.merged(&indexes, &listing).await?).await?;
        let (configs, next_page_token) = listing.answer(page);
        let transfer_configs = configs.into_iter().map(without_owner).collect();
        Ok(ListTransferConfigsResponse { transfer_configs, next_page_token })
    }

    pub(super) async fn list_runs(
        &self,
        request: ListTransferRunsRequest,
    ) -> Result<ListTransferRunsResponse> {
        let parent = Name::parse("parent", &request.parent, name::CONFIG)?;
        let config = find_config(&mut self.store.begin(), &parent).await?.id();
        let states = chosen::<TransferState>("states", &request.states)?;
        let is_latest = !chosen::<RunAttempt>("run_attempt", &[request.run_attempt])?.is_empty();
        let indexes = indexes(states.iter().map(i32::to_string), |it| key::run_index(&config, it));
        let list = format!("{}{is_latest}", indexes.concat());
        let listing = Listing::new(list, request.page_size, &request.page_token)?;
        let entries = match is_latest {
            true => self.latest_of_each_day(&config, &listing).await?,
            false => self.store.merged(&indexes, &listing).await?,
        };
        let mut page = self.store.follow::<SavedRun>(entries).await?;
        page.entries.retain(|(_, saved)| states.is_empty() || states.contains(&saved.run.state));
        let (runs, next_page_token) = listing.answer(page);
        let transfer_runs = runs.into_iter().map(|saved| saved.run).collect();
        Ok(ListTransferRunsResponse { transfer_runs, next_page_token })
    }

    pub(super) async fn list_logs(
        &self,
        request: ListTransferLogsRequest,
    ) -> Result<ListTransferLogsResponse> {
        let parent = Name::parse("parent", &request.parent, name::RUN)?;
        let (config, run) = find_run(&mut self.store.begin(), &parent).await?;
        let mut severities = chosen::<MessageSeverity>("message_types", &request.message_types)?;
        if severities.is_empty() {
            use MessageSeverity::{Error, Info, Warning};
            severities.extend([Info, Warning, Error].map(i32::from));
        }
        let prefixes: Vec<_> =
            severities.into_iter().map(|it| key::logs_of(&config.id(), run.id(), it)).collect();
        let listing = Listing::new(prefixes.concat(), request.page_size, &request.page_token)?;
        let page = self.store.merged(&prefixes, &listing).await?;
        let (transfer_messages, next_page_token) = listing.answer(page);
        Ok(ListTransferLogsResponse { transfer_messages, next_page_token })
    }

    /// Reads one entry of each day, however many runs that has.
    async fn latest_of_each_day(&self, config: &str, listing: &Listing) -> Result<Page<String>> {
        let (index, mut after, mut days) = (key::days(config), listing.after.clone(), Vec::new());
        while days.len() <= listing.size
            && let Some((place, run)) = self.store.entries(&index, &after, 1).await?.pop()
        {
            after = format!("{}/~", place.split('/').next().unwrap_or_default());
            days.push((after.clone(), run));
        }
        Ok(listing.page(days))
    }
}

/// The index of each value of a filter, or the one of everything.
fn indexes(values: impl Iterator<Item = String>, index: impl Fn(&str) -> String) -> Vec<String> {
    let values: BTreeSet<_> = values.collect();
    match values.is_empty() {
        true => vec![index(key::ANY)],
        false => values.iter().map(|value| index(value)).collect(),
    }
}

/// The numbers in a filter, but for the one that stands for none.
fn chosen<E: TryFrom<i32>>(field: &str, numbers: &[i32]) -> Result<BTreeSet<i32>> {
    match numbers.iter().find(|&&number| E::try_from(number).is_err()) {
        Some(number) => Err(invalid(format_args!("{field} has {number}, which its enum has not"))),
        None => Ok(numbers.iter().copied().filter(|&number| number != 0).collect()),
    }
}
