//! The credentials that authorization codes are traded for.
//!
//! All callers of a server count as one, whose credentials for a source are those given last in
//! the project. The configs of one owner share a grant, so a new code mends them all.

use std::sync::Arc;

use rowonce_api::{Result, SecretKey, invalid, refused};
use rowonce_transport::async_trait;
use rowonce_wire::transfer::{CheckValidCredsRequest, CheckValidCredsResponse, UserInfo};
use xxhash_rust::xxh3::xxh3_128;

use crate::catalog::Entry;
use crate::name::{self, Name, new_id};
use crate::service::Service;
use crate::source::{Credentials, Vault};
use crate::store::{SavedConfig, SavedGrant, Store, Txn, key};

/// A grant that is about to become a config's.
pub(super) struct Ownership {
    key: String,
    grant: SavedGrant,
    is_new: bool,
}

struct StoredGrant {
    store: Store,
    secret_key: SecretKey,
    key: String,
}

impl Service {
    pub(super) async fn check_valid_creds(
        &self,
        request: CheckValidCredsRequest,
    ) -> Result<CheckValidCredsResponse> {
        let name = Name::parse("name", &request.name, name::SOURCE)?;
        let entry = self.find_source(&name).await?;
        let has_valid_creds =
            !entry.needs_grant() || self.callers_grant(entry, name.project).await?.is_some();
        Ok(CheckValidCredsResponse { has_valid_creds })
    }

    /// Spends the code, so it comes after every other check.
    pub(super) async fn trade(&self, config: &SavedConfig, code: &str) -> Result<Ownership> {
        let source = &config.config.data_source_id;
        let entry = self.catalog.get(source)?;
        let grant = entry.source.authorize(code).await?;
        let id = match &grant.owner {
            Some(owner) => format!("{:032x}", xxh3_128(owner.as_bytes())),
            None => new_id(self.now()),
        };
        let key = match entry.needs_own_grant() {
            true => key::own_grant(&config.id()),
            false => key::grant(config.project(), source, &id),
        };
        let sealed = self.key.seal(&key, grant.secret.into_bytes()).await?;
        Ok(Ownership { key, grant: SavedGrant { owner: grant.owner, sealed }, is_new: true })
    }

    /// For a new config that comes without a code.
    pub(super) async fn require_grant(&self, entry: &Entry, project: &str) -> Result<Ownership> {
        self.callers_grant(entry, project).await?.ok_or_else(|| {
            invalid(format_args!(
                "authorization_code is required, since there are no valid credentials for {}; \
                 get one with its client_id and scopes",
                entry.metadata.data_source_id
            ))
        })
    }

    pub(crate) fn credentials(&self, key: &str) -> Credentials {
        let (store, secret_key) = (self.store.clone(), self.key.clone());
        Credentials(Arc::new(StoredGrant { store, secret_key, key: key.into() }))
    }

    async fn callers_grant(&self, entry: &Entry, project: &str) -> Result<Option<Ownership>> {
        let last = key::last_grant(project, &entry.metadata.data_source_id);
        let key = self.store.get::<String>(&last).await?.filter(|_| !entry.needs_own_grant());
        let Some(key) = key else { return Ok(None) };
        let Some(grant) = self.store.get(&key).await? else { return Ok(None) };
        let is_valid = entry.source.accepts(&self.credentials(&key)).await?;
        Ok(is_valid.then_some(Ownership { key, grant, is_new: false }))
    }
}

impl Ownership {
    pub(super) async fn give(&self, txn: &mut Txn<'_>, config: &mut SavedConfig) -> Result<()> {
        config.grant = Some(self.key.clone());
        config.config.owner_info = self.grant.owner.clone().map(|it| UserInfo { email: Some(it) });
        if self.is_new {
            txn.get::<SavedGrant>(&self.key).await?;
            txn.put(&self.key, &self.grant);
            let last = key::last_grant(config.project(), &config.config.data_source_id);
            txn.get::<String>(&last).await?;
            txn.put(&last, &self.key);
        }
        Ok(())
    }
}

impl StoredGrant {
    async fn open(&self, txn: &mut Txn<'_>) -> Result<(SavedGrant, String)> {
        let gone =
            || refused("the credentials are gone; update the config with authorization_code");
        let grant: SavedGrant = txn.get(&self.key).await?.ok_or_else(gone)?;
        let plain = self.secret_key.open(&self.key, &grant.sealed).await?;
        Ok((grant, String::from_utf8_lossy(&plain).into_owned()))
    }
}

#[async_trait]
impl Vault for StoredGrant {
    async fn secret(&self) -> Result<String> {
        Ok(self.open(&mut self.store.begin()).await?.1)
    }

    async fn replace(&self, old: &str, new: &str) -> Result<bool> {
        let (sealed, mut txn) =
            (self.secret_key.seal(&self.key, new.into()).await?, self.store.begin());
        loop {
            let (grant, secret) = self.open(&mut txn).await?;
            if secret != old {
                return Ok(false);
            }
            txn.put(&self.key, &SavedGrant { sealed: sealed.clone(), ..grant });
            if txn.commit().await? {
                return Ok(true);
            }
        }
    }
}
