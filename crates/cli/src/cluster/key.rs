//! Keeps out a node that could not read the secrets which the others store.

use anyhow::{Result, ensure};
use rowonce_api::SecretKey;
use rowonce_store::{Outcome, Store, Txn};

/// Holds nothing, sealed with the key.
const PROOF: &str = "cluster/1/key";

/// The first node's key becomes the store's.
pub(super) async fn check(store: &Store, key: &SecretKey, is_new: bool) -> Result<()> {
    loop {
        let proof = store.get(PROOF).await?;
        if let Some(proof) = proof.as_ref().filter(|_| !is_new) {
            ensure!(
                key.open(PROOF, &proof.value).await.is_ok(),
                "this node lacks the secret key of the store in {}; set ROWONCE_SECRET_KEY to what \
                 the other nodes have, which may be in the file secret.key under the first one's \
                 --data; or, if it is lost, pass --new-secret-key once and enter each secret again",
                store.place()
            );
            return Ok(());
        }
        let mut txn = Txn::new();
        txn.guard(PROOF, proof.map(|it| it.version)).put(PROOF, key.seal(PROOF, Vec::new()).await?);
        if store.commit(txn).await? == Outcome::Committed {
            return Ok(());
        }
    }
}

/// Tells a copy of an embedded store which key its secrets have, so that a cluster asks for it.
pub(crate) async fn note_key(copy: &Store, key: &SecretKey) -> Result<()> {
    let mut txn = Txn::new();
    txn.guard(PROOF, None).put(PROOF, key.seal(PROOF, Vec::new()).await?);
    Ok(copy.commit(txn).await.map(drop)?)
}
