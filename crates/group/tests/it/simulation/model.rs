//! What an onlooker knows of one group, from its requests, its replies and its public views alone.

use std::collections::{BTreeMap, BTreeSet};

use bytes::Bytes;
use rowonce_group::coordinator::{Cursor, Group, Observer, PARTITIONS};
use rowonce_wire::nosql::{ConsumerRequest, Fault, Operation, Response};

use super::{Findings, Rule};
use crate::service::{self, Arrival, Event, Handled, Log, Stay};

/// One request, and what came of it.
#[derive(Clone, Copy)]
pub(super) struct Scene<'a> {
    pub(super) arrival: &'a Arrival,
    pub(super) handled: &'a Handled,
    pub(super) before: &'a Group<Stay>,
    pub(super) after: &'a Group<Stay>,
    pub(super) logs: &'a BTreeMap<String, Log>,
    pub(super) since_ms: u64,
}

impl Scene<'_> {
    pub(super) fn request(&self) -> Option<&ConsumerRequest> {
        match &self.arrival.request.operation {
            Operation::Consumer(request) => Some(request),
            _ => None,
        }
    }

    pub(super) fn fault(&self) -> Option<Fault> {
        self.handled.reply.as_ref().err()?.fault
    }

    pub(super) fn served(&self) -> Vec<Event> {
        match &self.handled.reply {
            Ok(Response::Poll(result)) => service::events(&result.messages),
            _ => Vec::new(),
        }
    }

    pub(super) fn new_cursor(&self) -> Option<&Bytes> {
        match self.handled.reply.as_ref().ok()? {
            Response::Poll(result) => result.cursor.as_ref(),
            Response::Consumer { cursor } => cursor.as_ref(),
            _ => None,
        }
    }

    /// The member that calls or has just joined, unless its cursor is from another group.
    pub(super) fn caller(&self) -> Option<u64> {
        let bytes = self.arrival.cursor().or(self.new_cursor())?;
        let cursor = Cursor::decode(&bytes[1..]).unwrap();
        (cursor.incarnation() == self.after.incarnation()).then_some(cursor.member())
    }
}

/// What a cursor stood for when it was given out.
#[derive(Clone, Debug, Default)]
pub(super) struct Issue {
    /// The number of the request that it answered.
    pub(super) turn: u64,
    pub(super) stays: Vec<Stay>,
    /// The uncommitted events on the way to it.
    pub(super) events: Vec<Event>,
    pub(super) served: Option<Stay>,
    /// The last request on the way to it that gave events, even in partitions that were lost since.
    pub(super) served_turn: u64,
}

/// A member's hold on a partition, until it loses it or resets.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Tenure {
    pub(super) turn: u64,
    pub(super) leaving_ms: Option<u64>,
}

#[derive(Default)]
pub(super) struct Life {
    pub(super) called_ms: u64,
    pub(super) has_polled: bool,
    pub(super) reset_turn: u64,
    /// The `served_turn` of the furthest cursor that it has committed.
    pub(super) committed_turn: u64,
    pub(super) was_replaced: bool,
}

#[derive(Default)]
pub(super) struct Model {
    /// The events that a program has asked to have committed.
    pub(super) confirmed: BTreeSet<Event>,
    pub(super) received: BTreeSet<Event>,
    /// For each event that was served, the one before it in its partition, if that was uncommitted.
    pub(super) awaited: BTreeMap<Event, Option<Event>>,
    pub(super) turn: u64,
    pub(super) rebalance_turn: u64,
    pub(super) issues: BTreeMap<Bytes, Issue>,
    pub(super) tenures: [Tenure; PARTITIONS],
    pub(super) lives: BTreeMap<u64, Life>,
    /// The latest cursor that each member is known to hold.
    pub(super) latest: BTreeMap<u64, Issue>,
    pub(super) tokens: BTreeSet<u64>,
    /// The requests that have succeeded, with their cursors.
    pub(super) successes: BTreeSet<String>,
}

impl Model {
    pub(super) fn observe(&mut self, scene: Scene<'_>, findings: &mut Findings) {
        findings.check(Rule::Commits, !scene.handled.has_unsaved_change, || {
            format!("a change was not to be saved: {:?}", scene.arrival)
        });
        if let Some(ConsumerRequest::Delete { force_stop, .. }) = scene.request() {
            return self.observe_delete(scene, *force_stop, findings);
        }
        if scene.caller().is_none() && scene.arrival.cursor().is_some() {
            let is_refused =
                scene.fault() == Some(Fault::UnknownGroup) && scene.before == scene.after;
            findings.note("foreign cursor", true);
            return findings
                .check(Rule::StaleCursor, is_refused, || format!("{:?}", scene.arrival));
        }
        // Time's doing is told apart from the request's.
        let mut timed = scene.before.clone();
        timed.handle_timeout(&Observer::new(scene.since_ms), scene.arrival.now_ms);
        self.turn += 1;
        self.check_timeouts(Scene { after: &timed, ..scene }, findings);
        self.follow_assignment(Scene { after: &timed, ..scene }, None, findings);

        self.turn += 1;
        let scene = Scene { before: &timed, ..scene };
        let presented = scene.arrival.cursor().map(|cursor| self.issues[cursor].clone());
        let presented = presented.unwrap_or_default();
        self.check_commits(scene, &presented, findings);
        self.check_repeats(scene, &presented, findings);
        let resetter = self.follow_call(scene, &presented, findings);
        self.follow_assignment(scene, resetter, findings);
        self.check_reads(scene, &presented, findings);
        self.follow_cursor(scene, presented, findings);
    }

    /// A program is handed an event, after `run` since it last joined or reset.
    pub(super) fn receive(&mut self, event: Event, run: &BTreeSet<Event>, findings: &mut Findings) {
        if let Some(earlier) = self.awaited[&event] {
            findings.note("event after an uncommitted one", true);
            findings.check(Rule::KeyOrder, run.contains(&earlier), || {
                format!("{event:?} came before {earlier:?} was committed or delivered")
            });
        }
        findings.note("redelivery", !self.received.insert(event));
    }

    pub(super) fn first_missing(&self, stay: Stay, log: &Log) -> Option<Event> {
        let event = |position| Event { stay, partition: log.rows[position as usize].0, position };
        (stay.start..log.head()).map(event).find(|event| !self.received.contains(event))
    }

    /// Whether `member` has held the partition without a break since the cursor was given out.
    pub(super) fn holds(
        &self,
        group: &Group<Stay>,
        member: u64,
        issue: &Issue,
        partition: usize,
    ) -> bool {
        group.owners()[partition] == Some(member) && self.tenures[partition].turn <= issue.turn
    }

    /// The cursor's events that its member can still commit, and has not.
    pub(super) fn pending(&self, group: &Group<Stay>, member: u64, issue: &Issue) -> Vec<Event> {
        let is_pending = |event: &Event| {
            self.holds(group, member, issue, event.partition) && is_uncommitted(group, event)
        };
        issue.events.iter().copied().filter(is_pending).collect()
    }

    pub(super) fn is_reset_since(&self, member: u64, issue: &Issue) -> bool {
        self.lives[&member].reset_turn > issue.turn
    }

    fn observe_delete(&mut self, scene: Scene<'_>, force: bool, findings: &mut Findings) {
        if scene.handled.reply.is_err() {
            return;
        }
        for member in scene.before.members().iter().filter(|_| !force) {
            let silent_ms = self.silent_ms(member.id(), scene);
            findings.check(Rule::Eviction, silent_ms > member.interval_ms(), || {
                format!("the group was deleted under {member:?}")
            });
        }
        (self.lives, self.latest, self.tenures) = Default::default();
        self.tokens.clear();
    }
}

pub(super) fn committed(group: &Group<Stay>, stay: Stay) -> Option<&[u64; PARTITIONS]> {
    group.tables().iter().find(|table| *table.data() == stay).map(|table| table.committed())
}

pub(super) fn is_uncommitted(group: &Group<Stay>, event: &Event) -> bool {
    committed(group, event.stay).is_some_and(|commits| commits[event.partition] <= event.position)
}

pub(super) fn has_member(group: &Group<Stay>, id: u64) -> bool {
    group.members().iter().any(|member| member.id() == id)
}
