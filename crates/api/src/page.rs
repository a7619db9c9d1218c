//! The sizes and tokens of pages.
//!
//! A token holds the sort key of the last entry, so entries that come and go shift no others.

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD as BASE64;
use serde::Serialize;
use serde::de::DeserializeOwned;
use xxhash_rust::xxh3::xxh3_64;

use crate::{Result, invalid};

/// How many entries a page has, which is 1,000 at most.
pub fn size(asked: i32, default: usize) -> Result<usize> {
    match usize::try_from(asked) {
        Ok(0) => Ok(default),
        Ok(size) => Ok(size.min(1000)),
        Err(_) => Err(invalid("pageSize cannot be negative")),
    }
}

/// The token for what follows a key. `list` tells this list from others.
pub fn token(list: &str, key: &impl Serialize) -> String {
    let token = serde_json::to_vec(&(xxh3_64(list.as_bytes()), key));
    BASE64.encode(token.expect("a key is plain data"))
}

/// The key in a token, unless that is empty.
pub fn key<K: DeserializeOwned>(list: &str, token: &str) -> Result<Option<K>> {
    if token.is_empty() {
        return Ok(None);
    }
    let token = BASE64.decode(token).ok();
    match token.and_then(|token| serde_json::from_slice::<(u64, K)>(&token).ok()) {
        Some((hash, key)) if hash == xxh3_64(list.as_bytes()) => Ok(Some(key)),
        _ => Err(invalid(
            "pageToken is not from this list; keep parent, filter and orderBy between pages",
        )),
    }
}
