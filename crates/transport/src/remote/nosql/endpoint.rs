use std::fmt;

use super::OciConfig;

/// Where an Oracle NoSQL service is, and how to prove who is calling.
///
/// Nothing is read or checked until a client is made from it.
#[derive(Clone)]
#[must_use = "an endpoint does nothing until it is given to a client"]
pub struct NosqlEndpoint {
    pub(super) url: Option<String>,
    pub(super) identity: Identity,
    pub(super) root_certificates: Vec<u8>,
}

#[derive(Clone)]
pub(super) enum Identity {
    Anonymous,
    Bearer(String),
    Login { user: String, password: String },
    Oci(OciConfig),
}

impl NosqlEndpoint {
    /// Oracle's cloud service in the profile's region. Requests are signed with the profile's key.
    pub fn cloud(config: OciConfig) -> Self {
        Self { url: None, identity: Identity::Oci(config), root_certificates: Vec::new() }
    }

    /// The proxy of a store at `http://HOST:PORT` or `https://HOST`, with no credentials yet. A
    /// compartment is a namespace there.
    pub fn on_premises(url: impl Into<String>) -> Self {
        Self { url: Some(url.into()), identity: Identity::Anonymous, root_certificates: Vec::new() }
    }

    /// A service that takes a fixed token, as Oracle's cloud simulator does.
    pub fn bearer(url: impl Into<String>, token: impl Into<String>) -> Self {
        Self { identity: Identity::Bearer(token.into()), ..Self::on_premises(url) }
    }

    /// Logs in to a secure store, and again whenever the session ends. Beyond loopback it needs
    /// `https`.
    pub fn login(self, user: impl Into<String>, password: impl Into<String>) -> Self {
        Self { identity: Identity::Login { user: user.into(), password: password.into() }, ..self }
    }

    /// Another address, such as a private endpoint of the cloud service.
    pub fn url(self, url: impl Into<String>) -> Self {
        Self { url: Some(url.into()), ..self }
    }

    /// Certificates in PEM to trust besides the system's.
    pub fn root_certificates(self, pem: impl Into<Vec<u8>>) -> Self {
        Self { root_certificates: pem.into(), ..self }
    }
}

impl fmt::Debug for NosqlEndpoint {
    /// Leaves out the secrets, and a URL that may hold one.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut out = f.debug_struct("NosqlEndpoint");
        out.field("url", &self.url.as_ref().filter(|url| !url.contains('@')));
        match &self.identity {
            Identity::Login { user, .. } => out.field("user", user),
            Identity::Oci(config) => out.field("config", config),
            Identity::Anonymous | Identity::Bearer(_) => &mut out,
        }
        .finish_non_exhaustive()
    }
}
