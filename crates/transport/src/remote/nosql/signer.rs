//! The signatures that Oracle's cloud demands.

use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use http::header::AUTHORIZATION;
use http::{HeaderMap, HeaderName, HeaderValue};
use parking_lot::Mutex;
use ring::digest::{SHA256, digest};
use ring::rand::SystemRandom;
use ring::signature::{RSA_PKCS1_SHA256, RsaKeyPair};
use rowonce_wire::invalid;
use rowonce_wire::nosql::http::DATA_PATH;
use rustls::pki_types::PrivateKeyDer;
use rustls::pki_types::pem::PemObject;

use super::CONTENT_TYPE;
use super::oci::{Profile, read_text};
use crate::Result;

/// The service allows five minutes, the difference between the clocks included.
const REUSE_FOR: Duration = Duration::from_secs(60);

pub(super) struct Signer {
    host: String,
    principal: Principal,
    key_file: PathBuf,
    pub(super) tenancy: String,
    latest: Mutex<Option<(SystemTime, HeaderMap)>>,
}

enum Principal {
    User {
        key_id: String,
        key: Box<RsaKeyPair>,
    },
    /// Oracle's tool replaces the token and its key while we run, so each signature reads them.
    Session {
        token_file: PathBuf,
    },
}

impl Signer {
    /// `host` has no port.
    pub(super) fn new(profile: &Profile, host: &str) -> Result<Self> {
        let (tenancy, key_file) = (profile.word("tenancy")?, profile.path("key_file")?);
        let principal = if profile.has("security_token_file") {
            Principal::Session { token_file: profile.path("security_token_file")? }
        } else {
            let key_id = [tenancy, profile.word("user")?, profile.word("fingerprint")?].join("/");
            Principal::User { key_id, key: read_key(&key_file)?.into() }
        };
        let (host, tenancy, latest) = (host.into(), tenancy.into(), Mutex::default());
        let signer = Self { host, principal, key_file, tenancy, latest };
        // A bad file is reported now, not at the first call.
        signer.headers(None, SystemTime::now()).map(|_| signer)
    }

    /// The headers of a request. Without a body to sign they suit any, and are used again.
    pub(super) fn headers(&self, body: Option<&[u8]>, now: SystemTime) -> Result<HeaderMap> {
        if body.is_some() {
            return self.sign(body, now);
        }
        let is_fresh = |at| now.duration_since(at).is_ok_and(|age| age < REUSE_FOR);
        if let Some((_, headers)) = self.latest.lock().as_ref().filter(|it| is_fresh(it.0)) {
            return Ok(headers.clone());
        }
        let headers = self.sign(None, now)?;
        *self.latest.lock() = Some((now, headers.clone()));
        Ok(headers)
    }

    /// Makes the next request sign afresh.
    pub(super) fn forget(&self) {
        *self.latest.lock() = None;
    }

    fn sign(&self, body: Option<&[u8]>, now: SystemTime) -> Result<HeaderMap> {
        let mut signed = vec![
            ("(request-target)", format!("post {DATA_PATH}")),
            ("host", self.host.clone()),
            ("date", httpdate::fmt_http_date(now)),
        ];
        if let Some(body) = body {
            signed.push(("content-length", body.len().to_string()));
            signed.push(("content-type", CONTENT_TYPE.into()));
            signed.push(("x-content-sha256", BASE64.encode(digest(&SHA256, body))));
        }
        let lines: Vec<_> = signed.iter().map(|(name, value)| format!("{name}: {value}")).collect();
        let (key_id, key) = match &self.principal {
            Principal::User { key_id, key } => (key_id, &**key),
            Principal::Session { token_file } => {
                (&format!("ST${}", read_token(token_file)?), &read_key(&self.key_file)?)
            }
        };
        let mut signature = vec![0; key.public().modulus_len()];
        let text = lines.join("\n");
        key.sign(&RSA_PKCS1_SHA256, &SystemRandom::new(), text.as_bytes(), &mut signature)
            .map_err(|_| invalid("the OCI key cannot sign; make a new one"))?;

        let names: Vec<_> = signed.iter().map(|header| header.0).collect();
        let (names, signature) = (names.join(" "), BASE64.encode(signature));
        let authorization = format!(
            "Signature headers=\"{names}\",keyId=\"{key_id}\",algorithm=\"rsa-sha256\",\
             signature=\"{signature}\",version=\"1\""
        );
        let value = |text: &str| HeaderValue::from_str(text).expect("each part is plain ASCII");
        let mut headers: HeaderMap = (signed[1..].iter())
            .map(|(name, text)| (HeaderName::from_static(name), value(text)))
            .collect();
        headers.entry(AUTHORIZATION).or_insert(value(&authorization)).set_sensitive(true);
        Ok(headers)
    }
}

fn read_key(path: &Path) -> Result<RsaKeyPair> {
    let pem = read_text(path, "the OCI key")?;
    let refuse = |why: &str| invalid(format_args!("the OCI key at {} {why}", path.display()));
    if pem.contains("ENCRYPTED PRIVATE KEY") || pem.contains("4,ENCRYPTED") {
        return Err(refuse(
            "is encrypted, which is not supported; make a plain copy with \
             `openssl pkey -in KEY -out COPY`, and point key_file to that",
        ));
    }
    let key = match PrivateKeyDer::from_pem_slice(pem.as_bytes()) {
        Ok(PrivateKeyDer::Pkcs1(key)) => RsaKeyPair::from_der(key.secret_pkcs1_der()).ok(),
        Ok(key) => RsaKeyPair::from_pkcs8(key.secret_der()).ok(),
        Err(_) if pem.contains("PUBLIC KEY") => {
            return Err(refuse("is a public key; point key_file to the private one"));
        }
        Err(_) => return Err(refuse("is not a private key in PEM; check key_file")),
    };
    key.ok_or_else(|| refuse("is not an RSA key of 2048 to 4096 bits; make a new API key"))
}

fn read_token(path: &Path) -> Result<String> {
    let token = read_text(path, "the OCI session token")?.trim().to_owned();
    if token.is_empty() || !token.bytes().all(|byte| byte.is_ascii_graphic() && byte != b'"') {
        let path = path.display();
        return Err(invalid(format_args!("{path} holds no token; run `oci session authenticate`")));
    }
    Ok(token)
}
