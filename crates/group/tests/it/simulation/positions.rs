//! The checks on what is read and committed.

use rowonce_group::coordinator::{PARTITIONS, TableRead};
use rowonce_wire::nosql::{ConsumerRequest, Fault, Operation, Start};

use super::model::{Issue, Model, Scene, committed, has_member, is_uncommitted};
use super::world::MAX_UNCOMMITTED;
use super::{Findings, Rule};
use crate::service::{Event, MAX_REPLY_BYTES, Stay};

impl Model {
    pub(super) fn check_commits(
        &self,
        scene: Scene<'_>,
        presented: &Issue,
        findings: &mut Findings,
    ) {
        let Some(caller) = scene.caller() else { return };
        let is_member = scene.arrival.cursor().is_some() && has_member(scene.before, caller);
        let is_void = is_member && self.is_reset_since(caller, presented);
        findings.note("cursor from before a reset", is_void);
        for table in scene.after.tables() {
            let (stay, log) = (*table.data(), &scene.logs[table.id()]);
            let Some(before) = committed(scene.before, stay) else {
                self.check_start(scene, table.id(), stay, table.committed(), findings);
                continue;
            };
            let is_later_stay = !presented.stays.contains(&stay);
            findings.note(
                "cursor from before a table's stay",
                is_later_stay && !presented.events.is_empty(),
            );
            for (partition, (&old, &new)) in before.iter().zip(table.committed()).enumerate() {
                if old == new {
                    continue;
                }
                let what = || format!("{caller} moved partition {partition} from {old} to {new}");
                findings.note("commit", true);
                findings.check(Rule::StaleCursor, !is_void && !is_later_stay, what);
                findings.check(
                    Rule::Fence,
                    self.holds(scene.before, caller, presented, partition),
                    what,
                );
                findings.check(Rule::Commits, old < new && new <= log.head(), what);
                for position in (old..new).filter(|&at| log.rows[at as usize].0 == partition) {
                    let event = Event { stay, partition, position };
                    findings.check(Rule::Commits, self.received.contains(&event), what);
                    findings.check(Rule::NoLoss, self.confirmed.contains(&event), what);
                }
            }
        }
        if !is_member || !matches!(scene.request(), Some(ConsumerRequest::Commit { .. })) {
            return;
        }
        findings.check(
            Rule::StaleCursor,
            !is_void || scene.fault() == Some(Fault::StaleCursor),
            || format!("{caller} was not told that its cursor is stale"),
        );
        let pending = self.pending(scene.before, caller, presented);
        let is_lost =
            |event: &Event| is_uncommitted(scene.before, event) && !pending.contains(event);
        findings
            .note("commit of a lost partition", !is_void && presented.events.iter().any(is_lost));
        findings.note(
            "commit after a rebalance",
            !pending.is_empty() && presented.turn < self.rebalance_turn,
        );
        let refused = pending.iter().find(|event| is_uncommitted(scene.after, event));
        findings.check(Rule::Fence, refused.is_none(), || format!("{refused:?} was refused"));
    }

    pub(super) fn check_reads(
        &mut self,
        scene: Scene<'_>,
        presented: &Issue,
        findings: &mut Findings,
    ) {
        let (Operation::Poll(poll), Some(caller)) =
            (&scene.arrival.request.operation, scene.caller())
        else {
            return;
        };
        let is_full = scene.handled.reply.is_err() && scene.fault().is_none();
        findings.note("too many uncommitted", is_full);
        let is_manual = scene.after.members().iter().any(|it| it.id() == caller && it.is_manual());
        let owes_commit = is_manual && presented.served_turn > self.lives[&caller].committed_turn;
        findings.check(Rule::Bounds, !is_full || owes_commit, || {
            format!("{caller} is held back with nothing to commit")
        });
        let Some(reads) = scene.handled.reads.as_ref().filter(|_| poll.limit > 0) else { return };
        let (owners, targets) = (scene.after.owners(), scene.after.targets());
        for partition in 0..PARTITIONS {
            let (owns, keeps) =
                (owners[partition] == Some(caller), targets[partition] == Some(caller));
            let readable =
                reads.tables().iter().filter(|it| it.positions()[partition].is_some()).count();
            let what = || format!("{caller} may read partition {partition} in {readable} tables");
            findings.check(Rule::OneOwner, owns || readable == 0, what);
            findings.check(Rule::BoundedHandover, keeps || readable == 0, what);
            findings.check(
                Rule::Incremental,
                !(owns && keeps) || readable == scene.after.tables().len(),
                what,
            );
        }

        let served = scene.served();
        findings.note("read during a handover", !served.is_empty() && owners != targets);
        findings.note("fell behind", scene.fault() == Some(Fault::FellBehind));
        let mut given = self.pending(scene.after, caller, presented);
        let is_regained = |event: &Event| {
            owners[event.partition] == Some(caller)
                && is_uncommitted(scene.after, event)
                && !given.contains(event)
        };
        findings.note("poll of a regained partition", presented.events.iter().any(is_regained));
        // Each table before the one that is served must have had nothing to give.
        for table in reads.tables().iter().take_while(|_| scene.handled.reply.is_ok()) {
            let first = (0..PARTITIONS)
                .filter_map(|at| due(scene, table, &given, at))
                .min_by_key(|it| it.position);
            let is_gone =
                first.is_some_and(|first| first.position < scene.logs[table.id()].retained);
            findings
                .check(Rule::Retention, !is_gone, || format!("{first:?} was skipped in silence"));
            if served.first().is_none_or(|event| event.stay != *table.data()) {
                findings.check(Rule::Bounds, first.is_none(), || format!("{first:?} starves"));
                continue;
            }
            findings.check(Rule::Bounds, first == Some(served[0]), || format!("{first:?} starves"));
            let is_again = presented.served == Some(*table.data());
            let is_last = reads.tables().last().is_some_and(|last| last.data() == table.data());
            findings.check(Rule::Bounds, !is_again || is_last, || "a table jumped its turn".into());
            findings.note("turn of another table", presented.served.is_some() && !is_again);
            self.check_events(scene, table, &served, &mut given, findings);
            break;
        }
        findings
            .check(Rule::Bounds, served.len() <= poll.limit as usize, || "over the limit".into());
    }

    /// Notes what the reply's cursor stands for.
    pub(super) fn follow_cursor(
        &mut self,
        scene: Scene<'_>,
        presented: Issue,
        findings: &mut Findings,
    ) {
        let (Some(cursor), Some(caller)) = (scene.new_cursor(), scene.caller()) else { return };
        let stays = scene.after.tables().iter().map(|table| *table.data()).collect();
        let mut issue = Issue { turn: self.turn, stays, ..Issue::default() };
        match scene.request() {
            Some(ConsumerRequest::Create(_) | ConsumerRequest::Reset { .. }) => {}
            Some(_) => issue = presented,
            None => {
                let served = scene.served();
                issue.served = served.first().map(|event| event.stay).or(presented.served);
                issue.served_turn =
                    if served.is_empty() { presented.served_turn } else { self.turn };
                issue.events = [self.pending(scene.after, caller, &presented), served].concat();
                findings.check(
                    Rule::Bounds,
                    issue.events.len() <= MAX_UNCOMMITTED as usize,
                    || format!("{caller} holds {} uncommitted events", issue.events.len()),
                );
            }
        }
        self.issues.entry(cursor.clone()).or_insert(issue);
    }

    fn check_events(
        &mut self,
        scene: Scene<'_>,
        table: &TableRead<Stay>,
        served: &[Event],
        given: &mut Vec<Event>,
        findings: &mut Findings,
    ) {
        let log = &scene.logs[table.id()];
        for &event in served {
            let expected = due(scene, table, given, event.partition);
            findings.check(Rule::Fence, expected == Some(event), || {
                format!("{event:?} is not {expected:?}")
            });
            findings.check(Rule::NoLoss, is_uncommitted(scene.after, &event), || {
                format!("{event:?} is committed, and was repeated")
            });
            let earlier =
                (0..event.position).rfind(|&at| log.rows[at as usize].0 == event.partition);
            let earlier = earlier.map(|position| Event { position, ..event });
            self.awaited.insert(event, earlier.filter(|it| is_uncommitted(scene.after, it)));
            given.push(event);
        }
        let bytes: usize = served.iter().map(|event| log.rows[event.position as usize].1).sum();
        findings.note("oversized event", bytes > MAX_REPLY_BYTES);
        findings.check(Rule::Bounds, bytes <= MAX_REPLY_BYTES || served.len() == 1, || {
            format!("a reply has {bytes} bytes")
        });
    }

    /// A table has begun a stay in the group.
    fn check_start(
        &self,
        scene: Scene<'_>,
        id: &str,
        stay: Stay,
        commits: &[u64; PARTITIONS],
        findings: &mut Findings,
    ) {
        let listed = match scene.request() {
            Some(ConsumerRequest::Create(create)) => &create.tables[..],
            Some(ConsumerRequest::Update { tables, .. }) => tables,
            _ => &[],
        };
        let is_latest = listed.iter().any(|table| table.ocid == id && table.start == Start::Latest);
        let start = if is_latest { scene.logs[id].head() } else { scene.logs[id].retained };
        findings.note("start at the latest", is_latest && start > 0);
        findings.check(Rule::Retention, *commits == [start; PARTITIONS], || {
            format!("{stay:?} begins at {commits:?}")
        });
    }
}

/// The event that a readable partition must give next, after the commits and `given`.
fn due(
    scene: Scene<'_>,
    table: &TableRead<Stay>,
    given: &[Event],
    partition: usize,
) -> Option<Event> {
    table.positions()[partition]?;
    let stay = *table.data();
    let own = given.iter().filter(|event| event.stay == stay && event.partition == partition);
    let from = own.map(|event| event.position + 1).max();
    let from = from.unwrap_or(committed(scene.after, stay)?[partition]);
    Some(Event { stay, partition, position: scene.logs[table.id()].next(partition, from)? })
}
