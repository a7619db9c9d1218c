//! The methods on connection profiles.

use std::sync::Arc;

use prost::Message;
use rowonce_wire::datastream::{
    ConnectionProfile, CreateConnectionProfileRequest, DeleteConnectionProfileRequest,
    GetConnectionProfileRequest, ListConnectionProfilesRequest, ListConnectionProfilesResponse,
    Stream, UpdateConnectionProfileRequest,
};
use rowonce_wire::longrunning::Operation;

use super::page::Listing;
use super::records::{Record, Records, check_size};
use super::secrets::without_secrets;
use super::{
    Api, Result, check_description, connection, invalid, name, now, plan, reflect, refused,
    required, secrets,
};
use crate::source::Engine;

#[derive(Clone, PartialEq, Message)]
pub(super) struct SavedProfile {
    /// Without its secrets, so that it can be read with no key.
    #[prost(message, required, tag = "1")]
    pub(super) public: ConnectionProfile,
    /// The whole profile, encrypted, so that not even an edit of the store redirects a password.
    #[prost(bytes = "vec", tag = "2")]
    pub(super) sealed: Vec<u8>,
}

impl Record for SavedProfile {
    const KIND: &str = "profile";
}

impl Api {
    pub(super) async fn list_profiles(
        &self,
        request: ListConnectionProfilesRequest,
    ) -> Result<ListConnectionProfilesResponse> {
        let ListConnectionProfilesRequest { parent, page_size, page_token, filter, order_by } =
            request;
        let all = self.records.in_location::<SavedProfile>(&parent).await?;
        let listing = Listing { parent, page_size, page_token, filter, order_by };
        let (connection_profiles, next_page_token) =
            listing.page(all.into_iter().map(|saved| saved.public).collect())?;
        Ok(ListConnectionProfilesResponse {
            connection_profiles,
            next_page_token,
            unreachable: Vec::new(),
        })
    }

    pub(super) async fn get_profile(
        &self,
        request: GetConnectionProfileRequest,
    ) -> Result<ConnectionProfile> {
        Ok(self.saved_profile(&request.name).await?.public)
    }

    pub(super) async fn create_profile(
        self: &Arc<Self>,
        request: CreateConnectionProfileRequest,
    ) -> Result<Operation> {
        let CreateConnectionProfileRequest { validate_only, force, .. } = request;
        let name = name::child(&request.parent, name::PROFILE, &request.connection_profile_id)?;
        let turn = self.turn("create", &name, &request.request_id, validate_only).await?;
        if let Some(first) = turn.repeats {
            return Ok(first);
        }
        let given = request.connection_profile.ok_or_else(|| required("connectionProfile"))?;
        let create_time = now();
        let profile =
            checked(ConnectionProfile { name, create_time, update_time: create_time, ..given })?;
        self.records.check_room::<SavedProfile>(&profile.name).await?;
        let (api, records, progress) = (self.clone(), turn.records.clone(), turn.progress.clone());
        let create = async move {
            if !force {
                api.validate_profile(&profile, &progress).await?;
            }
            if !validate_only {
                records.insert(&profile.name, &api.seal(&profile).await?).await?;
            }
            Ok(without_secrets(profile))
        };
        turn.run(create).await
    }

    pub(super) async fn update_profile(
        self: &Arc<Self>,
        request: UpdateConnectionProfileRequest,
    ) -> Result<Operation> {
        let UpdateConnectionProfileRequest { validate_only, force, update_mask, .. } = request;
        let given = request.connection_profile.ok_or_else(|| required("connectionProfile"))?;
        let name = name::check(&given.name, name::PROFILE)?.to_owned();
        let turn = self.turn("update", &name, &request.request_id, validate_only).await?;
        if let Some(first) = turn.repeats {
            return Ok(first);
        }
        let saved = self.saved_profile(&name).await?;
        let mut profile = reflect::masked(&saved.public, given, &update_mask)?;
        if Engine::of_profile(&profile) != Engine::of_profile(&saved.public) {
            return Err(invalid("a profile cannot change its kind; create another"));
        }
        let old = match self.unseal(&saved).await {
            Ok(old) => secrets::keep_secrets(&mut profile, old.clone()).map(|()| Some(old))?,
            // The way out after a key was lost.
            Err(_)
                if reflect::paths(&update_mask).is_none()
                    && secrets::has_password(&mut profile) =>
            {
                None
            }
            Err(status) => return Err(status),
        };
        let create_time = saved.public.create_time;
        let profile =
            checked(ConnectionProfile { name, create_time, update_time: now(), ..profile })?;
        let is_same = old.is_some_and(|old| connection::read(&old) == connection::read(&profile));
        let (api, records, progress) = (self.clone(), turn.records.clone(), turn.progress.clone());
        let update = async move {
            if !force && (validate_only || !is_same) {
                api.validate_profile(&profile, &progress).await?;
            }
            if !validate_only {
                api.replace_profile(&records, &profile, is_same).await?;
            }
            Ok(without_secrets(profile))
        };
        turn.run(update).await
    }

    pub(super) async fn delete_profile(
        self: &Arc<Self>,
        request: DeleteConnectionProfileRequest,
    ) -> Result<Operation> {
        let name = name::check(&request.name, name::PROFILE)?.to_owned();
        let turn = self.turn("delete", &name, &request.request_id, false).await?;
        if let Some(first) = turn.repeats {
            return Ok(first);
        }
        self.saved_profile(&name).await?;
        self.check_unused(&name).await?;
        let (api, records) = (self.clone(), turn.records.clone());
        let delete = async move {
            let _references = api.hold_references().await?;
            api.check_unused(&name).await?;
            records.remove::<SavedProfile>(&name).await
        };
        turn.run(delete).await
    }

    pub(super) async fn saved_profile(&self, name: &str) -> Result<SavedProfile> {
        self.records.get(name::check(name, name::PROFILE)?).await
    }

    /// The profile with its secrets.
    pub(super) async fn unseal(&self, saved: &SavedProfile) -> Result<ConnectionProfile> {
        if saved.sealed.is_empty() {
            return Ok(saved.public.clone());
        }
        let plain = self.key.open(&saved.public.name, &saved.sealed).await?;
        ConnectionProfile::decode(&plain[..]).map_err(refused)
    }

    async fn seal(&self, profile: &ConnectionProfile) -> Result<SavedProfile> {
        let public = without_secrets(profile.clone());
        let sealed = match Engine::of_profile(profile) {
            Some(_) => self.key.seal(&profile.name, profile.encode_to_vec()).await?,
            None => Vec::new(),
        };
        Ok(SavedProfile { public, sealed })
    }

    /// Its streams start again, unless it connects as before.
    async fn replace_profile(
        self: &Arc<Self>,
        records: &Records,
        profile: &ConnectionProfile,
        is_same: bool,
    ) -> Result<()> {
        let new = self.seal(profile).await?;
        let replace = |saved: &mut SavedProfile| {
            saved.clone_from(&new);
            Ok(())
        };
        records.update(&profile.name, replace).await?;
        if !is_same {
            let users = self.users(&profile.name).await?;
            futures_util::future::join_all(users.iter().map(|stream| self.restart(stream))).await;
        }
        Ok(())
    }

    async fn check_unused(&self, name: &str) -> Result<()> {
        self.users(name).await?.first().map_or(Ok(()), |stream| {
            Err(refused(format_args!("{stream} uses {name}; delete or update that stream first")))
        })
    }

    /// The names of the streams that name a profile.
    async fn users(&self, profile: &str) -> Result<Vec<String>> {
        let streams = self.records.all::<Stream>("").await?.into_iter();
        Ok(streams
            .filter(|it| plan::profile_names(it).contains(&profile))
            .map(|it| it.name)
            .collect())
    }
}

fn checked(profile: ConnectionProfile) -> Result<ConnectionProfile> {
    check_size(&profile)?;
    check_description(&profile.display_name, &profile.labels)?;
    connection::read(&profile)?;
    Ok(ConnectionProfile { satisfies_pzs: None, satisfies_pzi: None, ..profile })
}
