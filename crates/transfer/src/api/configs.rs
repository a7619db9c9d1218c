//! Creating, changing and deleting configs.

use prost::Message;
use prost_types::FieldMask;
use rowonce_api::{Result, invalid, reflect, required};
use rowonce_wire::transfer::{
    CreateTransferConfigRequest, DeleteTransferConfigRequest, GetTransferConfigRequest,
    TransferConfig, UpdateTransferConfigRequest,
};

use super::{dataset, find_config};
use crate::catalog::params_of;
use crate::name::{self, Name, new_id};
use crate::scheduler::{Timetable, Timing};
use crate::service::Service;
use crate::source::Draft;
use crate::store::{SavedConfig, SavedRun, key};
use crate::time;

const MAX_CONFIG_BYTES: usize = 256 << 10;
const MAX_DISPLAY_NAME_BYTES: usize = 1024;
/// Clients name these in masks, though they are fields of the request.
const OF_THE_REQUEST: [&str; 3] = ["service_account_name", "authorization_code", "version_info"];

impl Service {
    pub(super) async fn create_config(
        &self,
        request: CreateTransferConfigRequest,
    ) -> Result<TransferConfig> {
        let parent = Name::parse("parent", &request.parent, name::PARENT)?;
        let given = request.transfer_config.ok_or_else(|| required("transfer_config"))?;
        let mut config = with_outputs(given, TransferConfig::default());
        check_settings(&config, &request.service_account_name)?;
        let entry = match &config.data_source_id[..] {
            "" => return Err(required("data_source_id")),
            id => {
                self.catalog.get(id).map_err(|it| invalid(format_args!("data_source_id: {it}")))?
            }
        };
        self.check_enrolled(parent.project, &config.data_source_id).await?;
        let params = params_of(config.params.as_ref())?;
        entry.check_params(&params, None)?;
        Timetable::check(&config, &entry.metadata)?;
        let dataset = dataset::name_in(&config, parent.project)?;
        let draft =
            Draft { params: &params, dataset: &dataset, previous: None, has_succeeded: false };
        entry.source.check(&draft).await?;

        config.dataset_region = self.locate(&dataset, parent.location.as_deref()).await?;
        let location = format!("projects/{}/locations/{}", parent.project, config.dataset_region);
        let now = self.now();
        config.name = format!("{location}/transferConfigs/{}", new_id(now));
        config.update_time = time::to_proto(now);
        let mut saved = SavedConfig { config, created: now, ..SavedConfig::default() };
        self.seal(entry, &mut saved, &params).await?;
        let timetable = self.firing_timetable(&saved)?;
        saved.agenda.handle_timetable(None, timetable.as_ref(), now);
        let ownership = match &request.authorization_code[..] {
            "" if entry.needs_grant() => Some(self.require_grant(entry, parent.project).await?),
            "" => None,
            code => Some(self.trade(&saved, code).await?),
        };
        self.ensure_dataset(&self.client, &dataset, &saved.config.dataset_region).await?;
        self.store.note_location(&location).await?;
        let mut txn = self.store.begin();
        loop {
            if let Some(ownership) = &ownership {
                ownership.give(&mut txn, &mut saved).await?;
            }
            txn.save_config(&saved);
            if txn.commit().await? {
                return Ok(without_owner(saved));
            }
        }
    }

    pub(super) async fn get_config(
        &self,
        request: GetTransferConfigRequest,
    ) -> Result<TransferConfig> {
        let name = Name::parse("name", &request.name, name::CONFIG)?;
        Ok(find_config(&mut self.store.begin(), &name).await?.shown())
    }

    pub(super) async fn update_config(
        &self,
        request: UpdateTransferConfigRequest,
    ) -> Result<TransferConfig> {
        let given = request.transfer_config.ok_or_else(|| required("transfer_config"))?;
        let name = Name::parse("transfer_config.name", &given.name, name::CONFIG)?;
        let paths = mask_paths(request.update_mask)?;
        let (mut txn, mut ownership) = (self.store.begin(), None);
        loop {
            let old = find_config(&mut txn, &name).await?;
            let mut new =
                SavedConfig { config: masked(&old.config, &given, &paths)?, ..old.clone() };
            check_settings(&new.config, &request.service_account_name)?;
            if new.config.data_source_id != old.config.data_source_id {
                return Err(invalid("data_source_id is immutable; create another config"));
            }
            // What stays is not checked again, so a config can be disabled whatever else is wrong.
            let dataset = dataset::name_in(&new.config, name.project)?;
            let is_moved = new.dataset() != old.dataset();
            if is_moved || new.config.params != old.config.params {
                self.replace_params(&old, &mut new).await?;
            }
            let timing = |it: &TransferConfig| (Timing::of(it), it.data_refresh_window_days);
            if timing(&new.config) != timing(&old.config) {
                Timetable::check(&new.config, &self.catalog.metadata(&new.config.data_source_id))?;
            }
            let (before, after) = (self.firing_timetable(&old)?, self.firing_timetable(&new)?);
            if is_moved {
                let location = self.locate(&dataset, Some(&old.config.dataset_region)).await?;
                self.ensure_dataset(&self.client, &dataset, &location).await?;
            }
            if ownership.is_none() && !request.authorization_code.is_empty() {
                ownership = Some(self.trade(&new, &request.authorization_code).await?);
            }
            if let Some(ownership) = &ownership {
                ownership.give(&mut txn, &mut new).await?;
            }
            let now = self.now();
            new.config.update_time = time::to_proto(now);
            new.agenda.handle_timetable(before.as_ref(), after.as_ref(), now);
            txn.save_config(&new);
            if txn.commit().await? {
                return Ok(without_owner(new));
            }
        }
    }

    /// An attempt that is under way loses its claim, so it saves nothing more.
    pub(super) async fn delete_config(&self, request: DeleteTransferConfigRequest) -> Result<()> {
        let name = Name::parse("name", &request.name, name::CONFIG)?;
        let (id, mut txn) = (name.config(), self.store.begin());
        loop {
            let config = find_config(&mut txn, &name).await?;
            if let Some(current) = config.agenda.current()
                && let Some(run) = txn.get::<SavedRun>(&key::run(&id, &current.run)).await?
            {
                txn.release(&config, &run).await?;
            }
            txn.remove::<SavedConfig>(&key::config(&id));
            txn.discard(&key::belongings(&id)).await?;
            if txn.commit().await? {
                return self.store.sweep().await;
            }
        }
    }

    pub(crate) fn timetable(&self, saved: &SavedConfig) -> Result<Option<Timetable>> {
        Timetable::of(
            &saved.config,
            &self.catalog.metadata(&saved.config.data_source_id),
            saved.created,
        )
    }

    pub(super) fn firing_timetable(&self, saved: &SavedConfig) -> Result<Option<Timetable>> {
        Ok(self.timetable(saved)?.filter(|_| !saved.config.disabled))
    }

    async fn replace_params(&self, old: &SavedConfig, new: &mut SavedConfig) -> Result<()> {
        let entry = self.catalog.get(&old.config.data_source_id)?;
        let (mut params, shown) =
            (params_of(new.config.params.as_ref())?, old.config.params.as_ref());
        let previous = match self.unseal(&old.config.name, shown, &old.sealed).await {
            // After the key is lost, new secrets are the way out.
            Err(_) if entry.rules.secrets.iter().any(|id| params.get(id).is_some()) => {
                params_of(shown)?
            }
            opened => opened?,
        };
        entry.keep_secrets(&mut params, &previous)?;
        entry.check_params(&params, Some(&previous))?;
        let (dataset, has_succeeded) =
            (dataset::name_in(&new.config, old.project())?, old.has_succeeded);
        let draft =
            Draft { params: &params, dataset: &dataset, previous: Some(&previous), has_succeeded };
        entry.source.check(&draft).await?;
        self.seal(entry, new, &params).await
    }
}

/// Only Get shows the owner.
pub(super) fn without_owner(saved: SavedConfig) -> TransferConfig {
    TransferConfig { owner_info: None, ..saved.shown() }
}

/// `config`, with the fields that only the server sets as `stored` has them.
fn with_outputs(config: TransferConfig, stored: TransferConfig) -> TransferConfig {
    let TransferConfig { name, update_time, state, dataset_region, owner_info, error, .. } = stored;
    let (next_run_time, user_id) = (None, 0);
    TransferConfig {
        name,
        update_time,
        next_run_time,
        state,
        user_id,
        dataset_region,
        owner_info,
        error,
        ..config
    }
}

/// The paths within the config, in snake case.
fn mask_paths(mask: Option<FieldMask>) -> Result<Vec<String>> {
    let paths = mask.unwrap_or_default().paths;
    if paths.is_empty() {
        return Err(invalid("update_mask is required, and names the fields to change"));
    }
    let mut within = Vec::new();
    for path in paths.iter().map(|path| reflect::snake_case(path)) {
        let path = path.strip_prefix("transfer_config.").unwrap_or(&path);
        if path.starts_with("params.") {
            return Err(invalid(
                "update_mask: params is replaced whole; name `params`, and send all",
            ));
        }
        within.extend((!OF_THE_REQUEST.contains(&path)).then(|| path.to_owned()));
    }
    Ok(within)
}

fn masked(
    stored: &TransferConfig,
    given: &TransferConfig,
    paths: &[String],
) -> Result<TransferConfig> {
    let mut base = stored.clone();
    if paths.is_empty() {
        return Ok(base);
    }
    let names = |field| paths.iter().any(|path| path.split('.').next() == Some(field));
    let names_v2 = names("schedule_options_v2");
    let has_v2 = given.schedule_options_v2.as_ref().is_some_and(|it| it.schedule.is_some());
    // bq writes one form and Terraform the other, and either may change what the other made.
    if has_v2 && names_v2 {
        Timing::convert(&mut base, true);
    } else if names("schedule") || names("schedule_options") {
        let is_blank = given.schedule.is_empty() && given.schedule_options.is_none();
        // A config that is sent back as it was read has nothing in the form that it does not use.
        if !(is_blank && has_v2) {
            Timing::convert(&mut base, false);
        }
    }
    let merged = reflect::masked(&base, given.clone(), &Some(FieldMask { paths: paths.into() }));
    let merged = merged.map_err(|it| invalid(it.message.replace("updateMask", "update_mask")))?;
    Ok(with_outputs(merged, base))
}

fn check_settings(config: &TransferConfig, service_account: &str) -> Result<()> {
    let webhook = "start the server with --transfer-webhook to hear of each run's end";
    let kms_key = config.encryption_configuration.as_ref().and_then(|it| it.kms_key_name.as_ref());
    let only_at_google = [
        (!config.notification_pubsub_topic.is_empty(), "notification_pubsub_topic", webhook),
        (
            config.email_preferences.is_some_and(|it| it.enable_failure_email),
            "email_preferences.enable_failure_email",
            webhook,
        ),
        (
            kms_key.is_some_and(|name| !name.is_empty()),
            "encryption_configuration.kms_key_name",
            "set the key as the dataset's default",
        ),
        (
            !service_account.is_empty(),
            "service_account_name",
            "runs have the server's own credentials",
        ),
    ];
    if let Some((_, field, way_out)) = only_at_google.iter().find(|(is_set, ..)| *is_set) {
        return Err(invalid(format_args!(
            "rowonce does not support {field}; leave it out: {way_out}"
        )));
    }
    if config.display_name.len() > MAX_DISPLAY_NAME_BYTES {
        return Err(invalid(format_args!("display_name may have {MAX_DISPLAY_NAME_BYTES} bytes")));
    }
    match config.encoded_len() {
        ..=MAX_CONFIG_BYTES => Ok(()),
        bytes => Err(invalid(format_args!(
            "transfer_config has {bytes} bytes with its params, and may have {MAX_CONFIG_BYTES}; \
             split it into several"
        ))),
    }
}
