//! A running stream's status in its state, where other processes can read it.

use std::convert::Infallible;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use tokio::time::{Instant, sleep, timeout};

use super::{Failure, Replicator, Status, Until};
use crate::state::{State, StateError, now_nanos};

const PULSE: &str = "pulse";
/// A status that has changed is saved this soon.
const LOOK_EVERY: Duration = Duration::from_secs(2);
/// One that has not is saved again this often, to show that its process lives.
const REPEAT_EVERY: Duration = Duration::from_secs(10);
const STALE_NANOS: i64 = 30_000_000_000;

#[derive(Clone, Serialize, Deserialize)]
struct Pulse {
    status: Status,
    at_nanos: i64,
}

impl Replicator {
    /// Like [`Self::run`], and meanwhile keeps [`State::status`] up to date.
    pub async fn run_in_view(
        &self,
        until: Until,
        stop: impl Future<Output = ()>,
    ) -> Result<(), Failure> {
        let outcome = tokio::select! {
            outcome = self.run(until, stop) => outcome,
            never = self.keep_pulse() => match never {},
        };
        // A pulse that cannot be removed goes stale.
        timeout(LOOK_EVERY, self.state().set_pulse(None)).await.ok();
        outcome
    }

    async fn keep_pulse(&self) -> Infallible {
        let (mut saved, mut saved_at) = (None, Instant::now());
        loop {
            sleep(LOOK_EVERY).await;
            let status = Some(self.status().borrow().clone());
            let is_due = status != saved || saved_at.elapsed() >= REPEAT_EVERY;
            // The run itself reports a store that fails.
            if is_due && self.state().set_pulse(status.clone()).await.is_ok() {
                (saved, saved_at) = (status, Instant::now());
            }
        }
    }
}

impl State {
    /// How the stream is doing, if any process runs it. That of a killed one lasts 30 seconds.
    pub async fn status(&self) -> Result<Option<Status>, StateError> {
        let pulse = self.get::<Pulse>(PULSE).await?.map(|stored| stored.value);
        Ok(pulse.filter(|it| now_nanos() - it.at_nanos < STALE_NANOS).map(|it| it.status))
    }

    async fn set_pulse(&self, status: Option<Status>) -> Result<(), StateError> {
        let old = self.get::<Pulse>(PULSE).await?;
        let new = status.map(|status| Pulse { status, at_nanos: now_nanos() });
        if old.is_some() || new.is_some() {
            self.swap(PULSE, old.as_ref(), new.as_ref()).await?;
        }
        Ok(())
    }
}
