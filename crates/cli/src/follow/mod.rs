//! A member of a group that stays one until it is told to stop: what `tail` and `pipe` share.

mod flags;
mod member_id;
mod stop;

use std::pin::pin;
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow};
pub(crate) use flags::{Flags, parse_start};
use member_id::MemberId;
use rowonce::consumer::{Bundle, Consumer, Fault, Start};
use rowonce::{Client, Error};
use stop::Stop;

use crate::global::Global;
use crate::output;

const POLL_WAIT: Duration = Duration::from_secs(5);
/// With `--once`, every empty poll is a reason to look whether the group has caught up.
const POLL_WAIT_ONCE: Duration = Duration::from_millis(100);
const PROGRESS_CHECKED_EVERY: Duration = Duration::from_secs(1);
/// Oracle's service does not tell a group's lag, and may take a while to give a member its share.
const QUIET_MEANS_CAUGHT_UP: Duration = Duration::from_secs(30);
/// How long a command that was told to stop goes on with what it has begun, and with leaving.
const GRACE: Duration = Duration::from_secs(3);

/// The group to join.
pub(crate) enum Group {
    Named(String),
    /// One of its own, which it deletes when it leaves.
    Temporary,
}

pub(crate) struct Follower {
    client: Client,
    group: String,
    is_temporary: bool,
    flags: Flags,
    consumer: Consumer,
    stop: Stop,
    started: Instant,
    last_event: Instant,
    last_check: Instant,
    was_idle: bool,
    _member_id: Option<MemberId>,
}

impl Follower {
    /// Takes the tables by their OCIDs, so that it never passes unnoticed to one that is made anew.
    pub(crate) async fn join<'a>(
        client: &Client,
        group: Group,
        tables: impl IntoIterator<Item = &'a str>,
        start: Start,
        flags: Flags,
        global: &Global,
    ) -> Result<Self> {
        let (started, mut stop) = (Instant::now(), Stop::listen()?);
        let (group, is_temporary) = match group {
            Group::Named(id) => (id, false),
            Group::Temporary => (format!("tail-{:016x}", fastrand::u64(..)), true),
        };
        let mut builder =
            client.consumer(&group).manual_commit().max_poll_interval(flags.max_poll_interval);
        builder = tables.into_iter().fold(builder, |builder, ocid| builder.table(ocid, start));
        if let Some(compartment) = &flags.compartment {
            builder = builder.compartment(compartment);
        }
        let kept = match &flags.member {
            None if !is_temporary => MemberId::claim(global, &group),
            _ => None,
        };
        if let Some(id) = flags.member.as_deref().or(kept.as_ref().map(MemberId::as_str)) {
            builder = builder.member_id(id);
        }
        if flags.force_reset {
            builder = builder.force_reset();
        }
        let consumer = stop.with_grace(GRACE, builder.build()).await;
        let consumer = consumer.ok_or_else(|| anyhow!("stopped before the group answered"))?;
        Ok(Self {
            consumer: consumer.map_err(explain_join)?,
            client: client.clone(),
            group,
            is_temporary,
            flags,
            stop,
            started,
            last_event: started,
            last_check: started,
            was_idle: false,
            _member_id: kept,
        })
    }

    /// The next events, which may be none; or `None` when it is time to end.
    pub(crate) async fn next(&mut self, limit: u32) -> Result<Option<Bundle>> {
        if self.flags.once && self.has_caught_up().await? {
            return Ok(None);
        }
        let wait = if self.flags.once { POLL_WAIT_ONCE } else { POLL_WAIT };
        loop {
            let polled = tokio::select! {
                biased;
                () = self.stop.requested() => return Ok(None),
                polled = self.consumer.poll(limit, wait) => polled,
            };
            match polled {
                Ok(bundle) => {
                    self.was_idle = bundle.is_empty();
                    if !bundle.is_empty() || bundle.events_remaining() > 0 {
                        self.last_event = Instant::now();
                    }
                    return Ok(Some(bundle));
                }
                Err(error) => self.recover(error).await?,
            }
        }
    }

    /// Does `work` and meanwhile shows the group that this member lives. `None` means that the
    /// command was told to stop, and the work did not end soon after.
    pub(crate) async fn keep_alive<T>(&mut self, work: impl Future<Output = T>) -> Option<T> {
        let (consumer, pause) = (&mut self.consumer, self.flags.max_poll_interval / 3);
        let heartbeats = async {
            loop {
                tokio::time::sleep(pause).await;
                // Whatever is wrong shows again at the commit.
                consumer.poll(0, Duration::ZERO).await.ok();
            }
        };
        let work = pin!(self.stop.with_grace(GRACE, work));
        tokio::select! {
            outcome = work => outcome,
            never = heartbeats => never,
        }
    }

    /// Commits the last bundle. If the group has moved on without this member, its events repeat.
    ///
    /// An empty one counts too: it may have passed over changes that are no events, and the group
    /// hands a partition over only once it is committed.
    pub(crate) async fn commit(&mut self, bundle: &Bundle) -> Result<()> {
        match self.stop.with_grace(GRACE, self.consumer.commit_bundle(bundle)).await {
            Some(Err(error)) => return self.recover(error).await,
            Some(Ok(())) if self.flags.verbose => {
                if let Some(last) = bundle.records().last() {
                    let events = output::count(bundle.len() as u64, "event");
                    output::note(format_args!("Committed {events} up to {}", last?.id()));
                }
            }
            _ => {}
        }
        Ok(())
    }

    /// Leaves the group at once, so that its other members need not wait. It commits nothing.
    pub(crate) async fn leave(self) {
        let Self { client, group, flags, mut consumer, .. } = self;
        let leave = async {
            match self.is_temporary {
                true => client.delete_group(&group, flags.compartment.as_deref(), true).await,
                false => consumer.close().await,
            }
        };
        let has_left = matches!(tokio::time::timeout(GRACE, leave).await, Ok(Ok(())));
        if !has_left && self.is_temporary {
            output::note(format_args!("The group {group} may remain; `rowonce groups` deletes it"));
        }
    }

    async fn recover(&mut self, error: Error) -> Result<()> {
        let recovered = match error.fault() {
            Some(Fault::Evicted) => self.stop.with_grace(GRACE, self.consumer.rejoin()).await,
            Some(Fault::StaleCursor) => self.stop.with_grace(GRACE, self.consumer.reset()).await,
            _ => return Err(explain(error)),
        };
        output::note("The group has moved on without this member; uncommitted events come again");
        recovered.unwrap_or(Ok(())).map_err(explain)
    }

    /// An empty poll alone says too little: another member may still hold the partitions.
    async fn has_caught_up(&mut self) -> Result<bool> {
        if !self.was_idle && self.last_check.elapsed() < PROGRESS_CHECKED_EVERY {
            return Ok(false);
        }
        self.last_check = Instant::now();
        let running_for = self.started.elapsed().as_millis();
        match self.client.group(&self.group, self.flags.compartment.as_deref()).await {
            // The next poll reports what stops the table.
            Ok(group) if group.tables.iter().any(|table| table.fault.is_some()) => Ok(false),
            Ok(group) => {
                Ok(group.oldest_uncommitted_ms.is_none_or(|age| u128::from(age) + 1 < running_for))
            }
            // Only rowonce describes groups.
            Err(Error::Refused(_)) => {
                Ok(self.was_idle && self.last_event.elapsed() >= QUIET_MEANS_CAUGHT_UP)
            }
            Err(error) => Err(explain(error)),
        }
    }
}

/// A join falls behind only by its start time, which no reset mends.
fn explain_join(error: Error) -> anyhow::Error {
    match error.fault() {
        Some(Fault::FellBehind) => anyhow!("{error} (the flag is --from earliest)"),
        _ => explain(error),
    }
}

/// Spells the way out as a flag.
fn explain(error: Error) -> anyhow::Error {
    let flag = match error.fault() {
        Some(Fault::FellBehind | Fault::Cleared | Fault::KeyChanged) => "--force-reset",
        Some(Fault::NotEnabled) => "--enable",
        _ => return error.into(),
    };
    let message = format!("{error} (the flag is {flag})");
    anyhow::Error::from(error).context(message)
}
