//! Who is calling.

use http::header::AUTHORIZATION;
use http::{HeaderMap, HeaderValue};
use rowonce_wire::{Code, Status};

use crate::{Result, async_trait};

/// Proves who is calling.
#[async_trait]
pub trait Credentials: Send + Sync + 'static {
    /// The headers for one call, with a token that has not expired.
    async fn headers(&self) -> Result<HeaderMap>;
}

/// A token that never changes, such as that of a rowonce server.
pub struct BearerToken(HeaderValue);

impl BearerToken {
    /// Fails if no header can carry the token.
    pub fn new(token: &str) -> Result<Self> {
        let mut value = HeaderValue::try_from(format!("Bearer {token}")).map_err(|_| {
            Status::new(Code::InvalidArgument, "the token has control characters; remove them")
        })?;
        value.set_sensitive(true);
        Ok(Self(value))
    }
}

#[async_trait]
impl Credentials for BearerToken {
    async fn headers(&self) -> Result<HeaderMap> {
        Ok(HeaderMap::from_iter([(AUTHORIZATION, self.0.clone())]))
    }
}
