//! Makes the runs of the slots that are due, and forgets old runs.

use futures_util::future::join_all;
use rowonce_api::Result;
use rowonce_wire::transfer::TransferState;

use crate::scheduler::RETENTION;
use crate::service::Service;
use crate::store::{SavedConfig, SavedRun, Txn, key};
use crate::time::{self, Micros};

/// Their commits share a sync.
const CONFIGS_AT_ONCE: usize = 32;
const EXPIRED_AT_ONCE: usize = 100;

impl Service {
    pub(super) async fn fire_due(&self) -> Result<Option<Micros>> {
        let (now, mut after, mut failure) = (self.now(), String::new(), Ok(()));
        loop {
            // Mostly nothing is due, which the first entry shows.
            let limit = if after.is_empty() { 1 } else { CONFIGS_AT_ONCE };
            let entries = self.store.entries::<String>(key::DUE, &after, limit).await?;
            let (due, later) =
                entries.split_at(entries.partition_point(|it| time::of_key(&it.0) <= now));
            // One that fails holds up no other.
            let fired = join_all(due.iter().map(|(_, config)| self.fire(config))).await;
            failure = fired.into_iter().fold(failure, Result::and);
            match (due.last(), later.first()) {
                (Some((place, _)), None) => after = place.clone(),
                (_, next) => return failure.map(|()| next.map(|(place, _)| time::of_key(place))),
            }
        }
    }

    async fn fire(&self, id: &str) -> Result<()> {
        let mut txn = self.store.begin();
        while let Some(mut config) = txn.config(id).await? {
            let (now, source) = (self.now(), config.config.data_source_id.clone());
            let skips_overlaps = self.catalog.get(&source).is_ok_and(|it| it.rules.skips_overlaps);
            match self.timetable(&config)? {
                Some(timetable) if self.is_enrolled(config.project(), &source).await? => {
                    for planned in config.agenda.poll_runs(&timetable, now) {
                        let mut run = SavedRun::new(&config, planned, now);
                        run.run.schedule = timetable.text.clone();
                        if planned.overlaps && skips_overlaps {
                            let why = "The run was skipped, since the one before was still running";
                            txn.call_off(&mut config, &mut run, why, self.is_reported(), now);
                        } else {
                            txn.save_run(&mut config, &mut run, TransferState::Pending, now);
                        }
                    }
                }
                timetable => config.agenda.handle_pause(timetable.as_ref(), now),
            }
            if config.agenda.has_expired_runs(now) {
                self.expire(&mut txn, &mut config, now).await?;
            }
            txn.save_config(&config);
            if txn.commit().await? {
                break;
            }
        }
        Ok(())
    }

    async fn expire(&self, txn: &mut Txn<'_>, config: &mut SavedConfig, now: Micros) -> Result<()> {
        let index = key::ended(&config.id());
        let ended = self.store.entries::<String>(&index, "", EXPIRED_AT_ONCE + 1).await?;
        let expired = ended.partition_point(|it| time::of_key(&it.0) + RETENTION <= now);
        let (expired, kept) = ended.split_at(expired.min(EXPIRED_AT_ONCE));
        for (_, key) in expired {
            if let Some(run) = txn.get(key).await? {
                txn.forget_run(config, &run).await?;
            }
        }
        config.agenda.handle_expired(kept.first().map(|(place, _)| time::of_key(place)));
        Ok(())
    }
}
