//! Encrypts what holds secrets, with AES-256-GCM.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD as BASE64;
use ring::aead::{AES_256_GCM, Aad, LessSafeKey, NONCE_LEN, Nonce, UnboundKey};
use ring::hkdf::{HKDF_SHA256, Salt};
use ring::rand::{SecureRandom, SystemRandom};
use rowonce_wire::{Code, Status};

use crate::{Result, invalid, refused};

/// The first byte of what is sealed. A nonce, the ciphertext and its tag follow.
const FORMAT: u8 = 1;
const MIN_KEY_BYTES: usize = 32;

/// The key that encrypts what a store keeps secret.
#[derive(Clone)]
pub struct SecretKey(Origin);

/// What [`SecretKey::seal`] has made, with the name that it opens under.
pub type Sealed = (String, Vec<u8>);

#[derive(Clone)]
enum Origin {
    Text(String),
    File(PathBuf),
}

impl SecretKey {
    /// From random text of at least 32 characters.
    pub fn new(text: &str) -> Result<Self> {
        derive(text).map(|_| Self(Origin::Text(text.into())))
    }

    /// From a file with such text. If it is missing when the first secret is saved, it is made,
    /// readable only by its owner.
    pub fn in_file(path: impl Into<PathBuf>) -> Self {
        Self(Origin::File(path.into()))
    }

    /// The result opens only under the same name.
    pub async fn seal(&self, name: &str, mut plain: Vec<u8>) -> Result<Vec<u8>> {
        let (key, nonce) = (self.load(true).await?, random::<NONCE_LEN>().map_err(internal)?);
        let unique = Nonce::assume_unique_for_key(nonce);
        key.seal_in_place_append_tag(unique, Aad::from(name), &mut plain).map_err(internal)?;
        Ok([&[FORMAT][..], &nonce, &plain].concat())
    }

    /// The plain text of what was sealed under this name.
    pub async fn open(&self, name: &str, sealed: &[u8]) -> Result<Vec<u8>> {
        let key = self.load(false).await?;
        let open = || {
            let (nonce, rest) = sealed.strip_prefix(&[FORMAT])?.split_first_chunk()?;
            let (nonce, mut rest) = (Nonce::assume_unique_for_key(*nonce), rest.to_vec());
            Some(key.open_in_place(nonce, Aad::from(name), &mut rest).ok()?.to_vec())
        };
        open().ok_or_else(|| {
            let origin = match &self.0 {
                Origin::Text(_) => "ROWONCE_SECRET_KEY".into(),
                Origin::File(path) => path.display().to_string(),
            };
            refused(format_args!(
                "the secrets of {name} were not encrypted with the key in {origin}; start the \
                 server with their key, or update it with all its secrets (a profile, with no mask)"
            ))
        })
    }

    async fn load(&self, may_create: bool) -> Result<LessSafeKey> {
        let path = match &self.0 {
            Origin::Text(text) => return derive(text),
            Origin::File(path) => path.clone(),
        };
        let read = move || {
            let text = match std::fs::read_to_string(&path) {
                Err(error) if may_create && error.kind() == io::ErrorKind::NotFound => {
                    create(&path).and_then(|()| std::fs::read_to_string(&path))
                }
                other => other,
            };
            let key = text.map_err(|it| it.to_string());
            key.and_then(|text| derive(&text).map_err(|it| it.message)).map_err(|error| {
                refused(format_args!(
                    "cannot use the secret key in {}: {error}; restore that file, or set \
                     ROWONCE_SECRET_KEY to the key",
                    path.display()
                ))
            })
        };
        tokio::task::spawn_blocking(read).await.map_err(internal)?
    }
}

fn derive(text: &str) -> Result<LessSafeKey> {
    let text = text.trim();
    if text.len() < MIN_KEY_BYTES {
        return Err(invalid(format_args!(
            "a secret key needs {MIN_KEY_BYTES} random characters or more, as \
             `openssl rand -base64 32` prints them"
        )));
    }
    let seed = Salt::new(HKDF_SHA256, b"rowonce secrets").extract(text.as_bytes());
    Ok(LessSafeKey::new(UnboundKey::from(seed.expand(&[], &AES_256_GCM).map_err(internal)?)))
}

/// The file appears whole, and is durable before anything depends on it.
fn create(path: &Path) -> io::Result<()> {
    let folder = path.parent().filter(|it| !it.as_os_str().is_empty()).unwrap_or(".".as_ref());
    // A temporary file has mode 0600.
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    writeln!(file, "rowonce-key-1-{}", BASE64.encode(random::<32>()?))?;
    file.as_file().sync_all()?;
    match file.persist_noclobber(path) {
        Err(failure) if failure.error.kind() != io::ErrorKind::AlreadyExists => Err(failure.error),
        _ if cfg!(unix) => std::fs::File::open(folder)?.sync_all(),
        _ => Ok(()),
    }
}

fn random<const N: usize>() -> io::Result<[u8; N]> {
    let mut bytes = [0; N];
    let filled = SystemRandom::new().fill(&mut bytes);
    filled.map(|()| bytes).map_err(|_| io::Error::other("the system gives no random numbers"))
}

fn internal(error: impl std::fmt::Display) -> Status {
    Status::new(Code::Internal, format_args!("cannot encrypt: {error}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_secret_opens_only_with_its_key_and_name_and_unchanged() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("key");
        let key = SecretKey::in_file(&path);
        assert!(key.open("a", b"").await.unwrap_err().message.contains("restore that file"));
        let mut sealed = key.seal("a", b"tea".into()).await.unwrap();
        assert_ne!(key.seal("a", b"tea".into()).await.unwrap(), sealed);

        let same = SecretKey::new(&std::fs::read_to_string(path).unwrap()).unwrap();
        assert_eq!(same.open("a", &sealed).await.unwrap(), b"tea");
        assert!(SecretKey::new(&"x".repeat(32)).unwrap().open("a", &sealed).await.is_err());
        assert!(key.open("b", &sealed).await.is_err());
        sealed[14] ^= 1;
        assert!(key.open("a", &sealed).await.is_err());
        assert!(SecretKey::new("short").is_err());
    }
}
