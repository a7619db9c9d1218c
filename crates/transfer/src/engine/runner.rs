//! The attempts of this process: starts them, and takes over those of the dead.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use rowonce_api::Result;
use tokio::sync::watch;
use tokio::task::{Id, JoinSet};

use super::claims::Start;
use crate::scheduler::Outcome;
use crate::service::Service;
use crate::store::{Claim, key};
use crate::time::{self, Micros, SECOND};

/// How many configs that cannot start are looked at before a pause.
const MAX_BLOCKED: usize = 100;
const BLOCKED_PAUSE: Micros = SECOND / 10;
/// How long attempts get to stop when the process does.
const STOP_WITHIN: Duration = Duration::from_secs(10);

pub(super) struct Runner {
    service: Arc<Service>,
    tasks: JoinSet<()>,
    claims: HashMap<Id, Claim>,
    is_closing: watch::Sender<bool>,
    /// Where in the index of ready configs the next look begins.
    after: String,
}

impl Runner {
    pub(super) fn new(service: Arc<Service>) -> Self {
        let (tasks, claims, after) = (JoinSet::new(), HashMap::new(), String::new());
        Self { service, tasks, claims, is_closing: watch::Sender::new(false), after }
    }

    /// Starts what may start, the longest wait first, and says when more may.
    pub(super) async fn start_any(&mut self) -> Result<Option<Micros>> {
        let (now, mut failure) = (self.service.now(), self.recover().await);
        for _ in 0..MAX_BLOCKED {
            if self.tasks.len() >= self.service.options.parallel_runs {
                return failure.map(|()| None);
            }
            match self.service.store.entries::<String>(key::READY, &self.after, 1).await?.pop() {
                Some((place, config)) if time::of_key(&place) <= now => {
                    self.after = place;
                    // One that fails holds up no other.
                    failure = failure.and(self.start(&config).await.map(drop));
                }
                next => {
                    self.after.clear();
                    return failure.map(|()| next.map(|(place, _)| time::of_key(&place)));
                }
            }
        }
        failure.map(|()| Some(self.service.now() + BLOCKED_PAUSE))
    }

    /// Starts this config's next attempt, or one that it waits for, and says whether it did.
    pub(super) async fn start_for(&mut self, config: &str) -> Result<bool> {
        self.recover().await?;
        if let Some(blocker) = self.start(config).await? {
            self.start(&blocker).await?;
        }
        Ok(!self.tasks.is_empty())
    }

    /// Never resolves while there is none.
    pub(super) async fn attempt_ended(&mut self) {
        let Some(ended) = self.tasks.join_next_with_id().await else {
            return std::future::pending().await;
        };
        self.claims.remove(&ended.map_or_else(|error| error.id(), |(id, ())| id));
        self.after.clear();
    }

    pub(super) async fn close(mut self) {
        self.is_closing.send_replace(true);
        let all_ended = async { while self.tasks.join_next().await.is_some() {} };
        tokio::time::timeout(STOP_WITHIN, all_ended).await.ok();
        self.tasks.shutdown().await;
        if let Err(status) = self.service.presence.leave(self.service.now()).await {
            tracing::warn!(%status, "others will take over its runs when its lease ends");
        }
    }

    /// Returns the config whose run is in the way, if one is.
    async fn start(&mut self, config: &str) -> Result<Option<String>> {
        match self.service.claim(config).await? {
            Start::Claimed(claimed) => {
                let claim = claimed.claim.clone();
                let attempt = self.service.clone().attempt(*claimed, self.is_closing.subscribe());
                self.claims.insert(self.tasks.spawn(attempt).id(), claim);
                Ok(None)
            }
            Start::BlockedBy(other) => Ok(Some(other)),
            Start::NotNow => Ok(None),
        }
    }

    /// Ends the claims that no attempt stands behind. Ours may be so if the store has failed.
    async fn recover(&self) -> Result<()> {
        let Service { store, presence, .. } = &*self.service;
        for (config, token) in store.all::<String>(key::CLAIMS).await? {
            let Some(claim) = Claim::parse(config, &token) else { continue };
            let is_live = match claim.process == presence.id() {
                true => self.claims.values().any(|own| *own == claim),
                false => self.service.is_upheld(&claim).await?,
            };
            if !is_live {
                self.service.settle(&claim, None, Outcome::Interrupted, &[]).await?;
            }
        }
        Ok(())
    }
}
