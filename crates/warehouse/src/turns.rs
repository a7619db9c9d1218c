//! Lets the tasks of one process take turns at a record, where they would otherwise conflict.

use std::collections::HashMap;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use tokio::sync::OwnedMutexGuard;

#[derive(Default)]
pub(crate) struct Turns {
    by_name: Mutex<HashMap<String, Weak<tokio::sync::Mutex<()>>>>,
}

impl Turns {
    /// Waits for those who asked earlier. The turn ends when the result is dropped.
    pub(crate) async fn take(&self, name: &str) -> OwnedMutexGuard<()> {
        self.queue(name).lock_owned().await
    }

    fn queue(&self, name: &str) -> Arc<tokio::sync::Mutex<()>> {
        let mut by_name = self.by_name.lock();
        by_name.get(name).and_then(Weak::upgrade).unwrap_or_else(|| {
            let queue = Arc::default();
            by_name.retain(|_, queue| queue.strong_count() > 0);
            by_name.insert(name.into(), Arc::downgrade(&queue));
            queue
        })
    }
}
