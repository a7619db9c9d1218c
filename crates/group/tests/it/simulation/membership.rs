//! The checks on who is in a group and who owns what.

use rowonce_group::coordinator::{Membership, PARTITIONS};
use rowonce_wire::nosql::{ConsumerRequest, Fault, Operation};

use super::model::{Issue, Model, Scene, Tenure, has_member, is_uncommitted};
use super::{Findings, Rule};
use crate::service::share;

impl Model {
    pub(super) fn check_timeouts(&self, scene: Scene<'_>, findings: &mut Findings) {
        for member in scene.before.members() {
            let (silent_ms, interval_ms) =
                (self.silent_ms(member.id(), scene), member.interval_ms());
            let stays = has_member(scene.after, member.id());
            let limit_ms = interval_ms + interval_ms / 4;
            let is_right = if stays { silent_ms <= limit_ms } else { silent_ms > interval_ms };
            findings.check(Rule::Eviction, is_right, || {
                format!("after {silent_ms} ms of silence, stays is {stays} for {member:?}")
            });
            findings.note("eviction", !stays);
            let unheard_ms = scene.arrival.now_ms - self.lives[&member.id()].called_ms;
            findings.note("fresh interval after a restart", stays && unheard_ms > limit_ms);
        }
        for partition in 0..PARTITIONS {
            let (owner, target) =
                (scene.after.owners()[partition], scene.after.targets()[partition]);
            let lingers = owner != target && owner == scene.before.owners()[partition];
            findings.check(
                Rule::BoundedHandover,
                !(lingers && self.is_overdue(scene, partition)),
                || format!("partition {partition} stays with {owner:?} past its deadline"),
            );
        }
    }

    /// Returns the caller if it has just reset.
    pub(super) fn follow_call(
        &mut self,
        scene: Scene<'_>,
        presented: &Issue,
        findings: &mut Findings,
    ) -> Option<u64> {
        let caller = scene.caller()?;
        let life = self.lives.entry(caller).or_default();
        life.called_ms = scene.arrival.now_ms;
        let is_close = matches!(scene.request(), Some(ConsumerRequest::Close { .. }));
        if life.was_replaced && !is_close {
            findings.note("call of a replaced instance", true);
            let is_refused = matches!(scene.fault(), Some(Fault::Fenced | Fault::Evicted));
            findings.check(Rule::Static, is_refused, || format!("replaced {caller} was heard"));
        }
        if !has_member(scene.after, caller) || life.reset_turn > presented.turn {
            return None;
        }
        life.has_polled |= matches!(scene.arrival.request.operation, Operation::Poll(_));
        match scene.request() {
            Some(ConsumerRequest::Reset { .. }) => {
                life.reset_turn = self.turn;
                return Some(caller);
            }
            Some(ConsumerRequest::Create(_)) => self.follow_static_join(scene, caller, findings),
            Some(ConsumerRequest::Commit { .. }) if scene.handled.reply.is_ok() => {
                life.committed_turn = life.committed_turn.max(presented.served_turn);
            }
            Some(_) | None => {}
        }
        if presented.turn >= self.latest.get(&caller).map_or(0, |latest| latest.turn) {
            self.latest.insert(caller, presented.clone());
        }
        None
    }

    pub(super) fn follow_assignment(
        &mut self,
        scene: Scene<'_>,
        resetter: Option<u64>,
        findings: &mut Findings,
    ) {
        let (before, owners, targets) =
            (scene.before.owners(), scene.after.owners(), scene.after.targets());
        if scene.before.targets() != targets {
            self.rebalance_turn = self.turn;
        }
        self.check_targets(scene, findings);
        for partition in 0..PARTITIONS {
            let (old, new) = (before[partition], owners[partition]);
            if let Some(old) = old.filter(|&old| Some(old) != new && has_member(scene.after, old)) {
                self.check_handover(scene, partition, old, resetter, findings);
            }
            let tenure = &mut self.tenures[partition];
            if old != new || (new.is_some() && new == resetter) {
                *tenure = Tenure { turn: self.turn, leaving_ms: None };
            }
            let leaving_ms = tenure.leaving_ms.unwrap_or(scene.arrival.now_ms);
            tenure.leaving_ms = (new != targets[partition]).then_some(leaving_ms);
            let is_orphan = |id| !has_member(scene.after, id) || !self.lives[&id].has_polled;
            findings.check(Rule::Retries, !new.is_some_and(is_orphan), || {
                format!("{new:?} owns a partition and has never polled")
            });
        }
    }

    pub(super) fn check_repeats(
        &mut self,
        scene: Scene<'_>,
        presented: &Issue,
        findings: &mut Findings,
    ) {
        let Some(request) = scene.request() else { return };
        let is_ok = scene.handled.reply.is_ok();
        let keeps_tables = scene.before.tables() == scene.after.tables();
        if let ConsumerRequest::Create(create) = request {
            let Some(token) = create.token else { return };
            if self.tokens.contains(&token) {
                findings.note("repeated force reset", create.force_reset);
                findings.note("repeated static join", create.static_id.is_some());
                let keeps_members =
                    scene.before.members().iter().all(|it| has_member(scene.after, it.id()));
                findings.check(Rule::Retries, keeps_tables && keeps_members, || {
                    format!("{create:?} took effect again")
                });
            }
            return self.tokens.extend(is_ok.then_some(token));
        }
        let key = format!("{request:?}");
        if !self.successes.contains(&key) {
            return self.successes.extend(is_ok.then_some(key));
        }
        let caller = scene.caller().unwrap();
        let is_overtaken = !has_member(scene.before, caller)
            || self.is_reset_since(caller, presented)
            || scene.before.tables().iter().all(|table| !presented.stays.contains(table.data()));
        let (situation, is_harmless) = match request {
            ConsumerRequest::Close { .. } => ("repeated close", is_ok),
            ConsumerRequest::Commit { .. } => ("repeated commit", is_ok || is_overtaken),
            ConsumerRequest::Update { .. } => ("repeated update", keeps_tables),
            _ => ("repeated reset", scene.before.owners() == scene.after.owners()),
        };
        findings.note(situation, true);
        findings.check(Rule::Retries, is_harmless, || {
            format!("{situation} by {caller}: {:?}", scene.handled.reply)
        });
    }

    /// For how long the member could have reached the server and has not.
    pub(super) fn silent_ms(&self, member: u64, scene: Scene<'_>) -> u64 {
        scene.arrival.now_ms - self.lives[&member].called_ms.max(scene.since_ms)
    }

    fn follow_static_join(&mut self, scene: Scene<'_>, new: u64, findings: &mut Findings) {
        let joined = scene.after.members().iter().find(|member| member.id() == new).unwrap();
        let is_namesake = |other: &&Membership| {
            other.id() != new
                && other.static_id().is_some()
                && other.static_id() == joined.static_id()
        };
        let twin = scene.after.members().iter().find(is_namesake);
        findings.check(Rule::Static, twin.is_none(), || format!("{twin:?} lives on"));
        let Some(old) = scene.before.members().iter().find(is_namesake).map(Membership::id) else {
            return;
        };
        let renamed = scene.before.targets().map(|id| if id == Some(old) { Some(new) } else { id });
        let is_back = |&at: &usize| scene.after.owners()[at] == renamed[at];
        let regains = share(scene.before.owners(), old).iter().all(is_back);
        findings.check(Rule::Static, regains && scene.after.targets() == renamed, || {
            format!("{new} did not take the place of {old}")
        });
        findings.note("static restart", renamed.contains(&Some(new)));
        let has_polled = self.lives[&old].has_polled;
        self.lives.entry(old).or_default().was_replaced = true;
        self.lives.entry(new).or_default().has_polled = has_polled;
    }

    fn check_targets(&self, scene: Scene<'_>, findings: &mut Findings) {
        let (before, after) = (scene.before.targets(), scene.after.targets());
        let members = scene.after.members().iter().map(Membership::id);
        let polling: Vec<_> = members.filter(|id| self.lives[id].has_polled).collect();
        let sizes = |targets| {
            let mut sizes: Vec<_> = polling.iter().map(|&id| share(targets, id).len()).collect();
            sizes.sort();
            sizes
        };
        let (had, has) = (sizes(before), sizes(after));
        let is_balanced = has.is_empty()
            || (has[has.len() - 1] - has[0] <= 1 && has.iter().sum::<usize>() == PARTITIONS);
        let keepable: usize = had.iter().zip(&has).map(|(had, has)| had.min(has)).sum();
        let kept =
            before.iter().zip(after).filter(|(old, new)| new.is_some() && *old == new).count();
        findings.check(Rule::Incremental, is_balanced && kept == keepable, || {
            format!("the targets went from {before:?} to {after:?}")
        });
        findings.note("rebalance", before != after && polling.len() > 2);
    }

    /// A partition has left a member that is still in the group.
    fn check_handover(
        &self,
        scene: Scene<'_>,
        partition: usize,
        old: u64,
        resetter: Option<u64>,
        findings: &mut Findings,
    ) {
        if resetter == Some(old) {
            return findings.note("handover by a reset", true);
        }
        if self.is_overdue(scene, partition) {
            return findings.note("handover at the deadline", true);
        }
        findings.note("handover after a commit", true);
        // The member may hold a later cursor than the one that it has just presented.
        let latest = &self.latest[&old];
        let is_held = self.tenures[partition].turn <= latest.turn;
        let left = latest.events.iter().find(|event| {
            is_held && event.partition == partition && is_uncommitted(scene.after, event)
        });
        let is_its_doing = scene.caller() == Some(old);
        findings.check(Rule::OneOwner, is_its_doing && left.is_none(), || {
            format!("partition {partition} left {old} early; uncommitted: {left:?}")
        });
    }

    fn is_overdue(&self, scene: Scene<'_>, partition: usize) -> bool {
        let owner = scene.before.owners()[partition];
        let owner = scene.before.members().iter().find(|member| Some(member.id()) == owner);
        owner.zip(self.tenures[partition].leaving_ms).is_some_and(|(owner, leaving_ms)| {
            scene.arrival.now_ms > leaving_ms.max(scene.since_ms) + owner.interval_ms()
        })
    }
}
