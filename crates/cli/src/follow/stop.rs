//! Ctrl-C and its relatives, as a request to end in good order.

use std::pin::pin;
use std::time::Duration;

use anyhow::Result;
use tokio::sync::watch;

use crate::signal;

pub(super) struct Stop(watch::Receiver<bool>);

impl Stop {
    /// From this call on, a signal no longer ends the process by itself.
    pub(super) fn listen() -> Result<Self> {
        let (signal, (sender, receiver)) = (signal::stop()?, watch::channel(false));
        tokio::spawn(async move {
            signal.await;
            sender.send_replace(true);
        });
        Ok(Self(receiver))
    }

    pub(super) async fn requested(&mut self) {
        // It fails only when the runtime ends.
        self.0.wait_for(|&is_requested| is_requested).await.ok();
    }

    /// Gives up on `work` this long after a request to stop.
    pub(super) async fn with_grace<T>(
        &mut self,
        grace: Duration,
        work: impl Future<Output = T>,
    ) -> Option<T> {
        let mut work = pin!(work);
        tokio::select! {
            outcome = &mut work => Some(outcome),
            () = self.requested() => tokio::time::timeout(grace, work).await.ok(),
        }
    }
}
