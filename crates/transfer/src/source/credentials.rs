//! What a user has granted through OAuth.

use std::sync::Arc;

use rowonce_transport::async_trait;
use rowonce_wire::Status;

/// What an authorization code was traded for.
pub struct Grant {
    /// The address of the user who gave it, who becomes the config's owner.
    pub owner: Option<String>,
    /// Such as a refresh token. It is stored encrypted.
    pub secret: String,
}

/// The stored secret of a [`Grant`], which several configs and processes may share.
#[derive(Clone)]
pub struct Credentials(pub(crate) Arc<dyn Vault>);

#[async_trait]
pub(crate) trait Vault: Send + Sync {
    async fn secret(&self) -> Result<String, Status>;
    async fn replace(&self, old: &str, new: &str) -> Result<bool, Status>;
}

impl Credentials {
    /// The secret as it is stored now.
    pub async fn secret(&self) -> Result<String, Status> {
        self.0.secret().await
    }

    /// Stores a rotated secret if the stored one is still `old`, and says whether it was.
    pub async fn replace(&self, old: &str, new: &str) -> Result<bool, Status> {
        self.0.replace(old, new).await
    }
}
