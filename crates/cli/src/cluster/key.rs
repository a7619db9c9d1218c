//! Keeps out a node that could not read the secrets which the others store.

use std::sync::Arc;

use anyhow::{Result, ensure};
use rowonce::LocalStore;
use rowonce_api::{Sealed, SecretKey};
use rowonce_replicate::datastream::Datastream;
use rowonce_store::{Outcome, Store, Txn};
use rowonce_transfer::Transfers;

use crate::global::Global;

/// Holds nothing, sealed with the key.
const PROOF: &str = "cluster/1/key";

/// The first node's key becomes the store's, unless that has secrets under another.
pub(super) async fn check(store: &Store, key: &SecretKey, is_new: bool) -> Result<()> {
    loop {
        let proof = store.get(PROOF).await?;
        if !is_new {
            let secrets = match &proof {
                Some(proof) => vec![(PROOF.into(), proof.value.to_vec())],
                None => secrets(store).await?,
            };
            ensure!(
                fits(key, &secrets).await,
                "this node lacks the secret key of the store in {}; set ROWONCE_SECRET_KEY to what \
                 the other nodes have, which may be in the file secret.key under the first one's \
                 --data; or, if it is lost, pass --new-secret-key once and enter each secret again",
                store.place()
            );
            if proof.is_some() {
                return Ok(());
            }
        }
        let mut txn = Txn::new();
        txn.guard(PROOF, proof.map(|it| it.version)).put(PROOF, key.seal(PROOF, Vec::new()).await?);
        if store.commit(txn).await? == Outcome::Committed {
            return Ok(());
        }
    }
}

/// Tells a copy of an embedded store which of these keys is its own, so that a cluster asks for
/// that. Says whether one is, as any is if there are no secrets.
pub(crate) async fn note_key(copy: &Store, keys: &[SecretKey]) -> Result<bool> {
    let (secrets, mut txn) = (secrets(copy).await?, Txn::new());
    let mut is_known = secrets.is_empty();
    // A store that came from a cluster may have had another key since.
    txn.delete(PROOF);
    for key in keys {
        if fits(key, &secrets).await {
            txn.put(PROOF, key.seal(PROOF, Vec::new()).await?);
            is_known = true;
            break;
        }
    }
    Ok(copy.commit(txn).await.map(|_| is_known)?)
}

/// One secret is enough, since those of a lost key stay until they are entered again.
async fn fits(key: &SecretKey, secrets: &[Sealed]) -> bool {
    for (name, sealed) in secrets {
        if key.open(name, sealed).await.is_ok() {
            return true;
        }
    }
    secrets.is_empty()
}

async fn secrets(store: &Store) -> Result<Vec<Sealed>> {
    let store = Arc::new(LocalStore::over(store.clone(), None).await?);
    let mut secrets = Datastream::secrets(store.clone()).await?;
    for realm in Global::KINDS {
        secrets.extend(Transfers::secrets(store.clone(), realm).await?);
    }
    Ok(secrets)
}
