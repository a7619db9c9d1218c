//! Brings one object and its table in the destination in line with the source's catalog.
//!
//! Whatever calls for a backfill is saved before it takes effect, so a crash cannot lose it.

use std::sync::Arc;

use super::Context;
use super::backfill::Backfill;
use super::catalog::silent_change;
use super::fault::{Fault, Result};
use super::target::{Target, check_origin, has_form};
use crate::Mode;
use crate::source::Table;
use crate::state::{JobState, Object, Order, Problem, now_nanos};

pub(super) struct Settling {
    pub(super) context: Arc<Context>,
    pub(super) epoch: u64,
    pub(super) is_reselected: bool,
}

impl Settling {
    /// `seen` is `None` for a table that is gone. A halted object has no target.
    pub(super) async fn settle(
        &self,
        id: String,
        seen: Option<&Table>,
    ) -> Result<(Object, Option<Target>)> {
        match self.try_settle(&id, seen).await {
            Err(Fault::Table(problem)) => Ok((self.halt(&id, problem).await?, None)),
            settled => settled,
        }
    }

    /// Completes or restarts a backfill that was cut off in its commit.
    pub(super) async fn recover(&self, object: Object) -> Result<Object> {
        let Context { client, spec, .. } = &*self.context;
        let found = match object.job.is_committing {
            true => client.find_table(&object.destination).await?,
            false => None,
        };
        let Some(found) = found else { return Ok(object) };
        let (id, target) = (object.id(), Target::new(found, spec.mode, &object.table));
        let backfill =
            Backfill { context: self.context.clone(), object, target, epoch: self.epoch };
        match backfill.recover().await {
            Err(Fault::Table(problem)) => self.halt(&id, problem).await,
            recovered => recovered,
        }
    }

    /// Stops writing an object's changes.
    pub(super) async fn halt(&self, id: &str, problem: Problem) -> Result<Object> {
        tracing::warn!(stream = self.context.spec.name, object = id, %problem, "a table has stopped");
        self.update(id, |object| {
            object.job.handle_failed(object.job.run, problem.clone(), now_nanos()).ok();
            object.halt = Some(problem.clone());
        })
        .await
    }

    /// Has a table copied again whose rows have changed unseen. A history only tells what it saw.
    pub(super) fn outdate(&self, object: &mut Object, why: &str) {
        let is_begun = object.filled_at.is_some() || object.job.state != JobState::NotStarted;
        if self.context.spec.mode == Mode::Merge || !is_begun {
            self.refill(object, why);
        }
    }

    /// Has a table copied again, or says that it should be if the stream may not do that itself.
    pub(super) fn refill(&self, object: &mut Object, why: &str) {
        let spec = &self.context.spec;
        object.has_past = true;
        if object.halt.is_some() {
            return;
        }
        let is_whole_history = spec.mode == Mode::AppendOnly && object.filled_at.is_some();
        if spec.backfill.covers(&object.table.id) && !is_whole_history {
            object.job.handle_outdated(now_nanos());
        } else {
            object.job.handle_restart();
            object.note_gap(why);
        }
    }

    /// Like [`Self::refill`], where the changes so far cannot be written.
    pub(super) async fn start_over(&self, id: &str, why: &str) -> Result<Object> {
        let floor = self.now().await?;
        self.update(id, |object| {
            object.floor = floor;
            self.refill(object, why);
        })
        .await
    }

    pub(super) async fn update(&self, id: &str, change: impl Fn(&mut Object)) -> Result<Object> {
        let change = |object: &mut Object| {
            change(object);
            Ok(())
        };
        Ok(self.context.state.update(id, change).await?)
    }

    async fn try_settle(&self, id: &str, seen: Option<&Table>) -> Result<(Object, Option<Target>)> {
        let mut object = self.update(id, |object| self.notice(object, seen)).await?;
        if object.halt.is_some() {
            let is_mended =
                object.table.problem.is_none() && object.job.state == JobState::Unsupported;
            if !is_mended && !object.job.is_running() {
                return Ok((object, None));
            }
            let floor = self.now().await?;
            self.context.state.erase_writers(id).await?;
            object = self.update(id, |object| self.revive(object, floor)).await?;
        }
        self.prepare(object).await
    }

    fn notice(&self, object: &mut Object, seen: Option<&Table>) {
        let Some(table) = seen else {
            let message = "the source no longer has this table; its copy stays as it was";
            let problem =
                object.dropped.get_or_insert_with(|| Problem::new("TABLE_DROPPED", message));
            object.job.handle_failed(object.job.run, problem.clone(), now_nanos()).ok();
            return;
        };
        let old = std::mem::replace(&mut object.table, table.clone());
        let is_back = object.dropped.take().map(|_| "the table was made anew");
        if let Some(message) = &table.problem {
            let known = object.halt.take().filter(|known| known.message == *message);
            let problem = known.unwrap_or_else(|| Problem::new("UNSUPPORTED_TABLE", message));
            object.job.handle_unsupported(problem.clone(), now_nanos());
            object.halt = Some(problem);
        } else if (is_back.is_some() || old.identity != table.identity)
            && !table.is_logged_from_birth
        {
            // Even a history has missed something then.
            self.refill(
                object,
                "the table was made anew, and its first changes are not in the log",
            );
        } else if let Some(why) = is_back.or(silent_change(&old, table, self.is_reselected)) {
            self.outdate(object, why);
        }
    }

    fn revive(&self, object: &mut Object, floor: Order) {
        let why = "changes were not written while the table had an error";
        (object.halt, object.floor, object.has_past) = (None, floor, true);
        if object.job.is_running() {
            object.note_gap(why);
        } else {
            object.job.handle_supported();
            self.refill(object, why);
        }
    }

    async fn prepare(&self, mut object: Object) -> Result<(Object, Option<Target>)> {
        let (Context { client, spec, .. }, id) = (&*self.context, object.id());
        let mut found = client.find_table(&object.destination).await?;
        if let Some(existing) = &found {
            let is_ours = check_origin(&self.context, existing, &object)?;
            let target = Target::new(existing.clone(), spec.mode, &object.table);
            if !has_form(existing, spec.mode, &object.table)
                || target.missing(columns(&object)).is_none()
            {
                let name = &existing.name;
                let way_out = match is_ours && spec.mode == Mode::Merge {
                    true if object.job.is_running() || spec.backfill.covers(&object.table.id) => {
                        None
                    }
                    true => Some("start a backfill, which makes it anew"),
                    false => Some("remove it, then start a backfill"),
                };
                if let Some(way_out) = way_out {
                    let problem = format!("{name} has another key or other types than its source");
                    return Err(Fault::table("DESTINATION_UNFIT", format!("{problem}; {way_out}")));
                }
                object = self.start_over(&id, "its key or a column's type has changed").await?;
                client.delete_table(&object.destination).await?;
                found = None;
            }
        }
        let existed = found.is_some();
        let found = match found {
            Some(found) => found,
            None => Target::create(&self.context, &object).await?,
        };
        let mut target = Target::new(found, spec.mode, &object.table);
        let missing = target.missing(columns(&object)).unwrap_or_default();
        target.extend(client, missing).await?;
        if object.destination_created != Some(target.created_millis) {
            let adopt = |object: &mut Object| {
                object.has_past |= existed;
                if object.destination_created.replace(target.created_millis).is_some() {
                    object.filled_at = None;
                    self.refill(object, "its copy was removed or made anew");
                }
            };
            self.context.state.erase_writers(&id).await?;
            object = self.update(&id, adopt).await?;
        }
        Ok((object, Some(target)))
    }

    async fn now(&self) -> Result<Order> {
        Ok(Order { epoch: self.epoch, order: self.context.source.current_order().await? })
    }
}

fn columns(object: &Object) -> impl Iterator<Item = (&str, crate::source::Kind)> {
    object.table.columns.iter().filter_map(|column| Some((&column.name[..], column.kind?)))
}
