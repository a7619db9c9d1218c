//! A program that uses a member, with habits drawn at random.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use fastrand::Rng;
use rowonce_group::member::{Attempt, Bundle, Call, Config, Error, Member, Receipt, Step, Table};
use rowonce_wire::nosql::{ConsumerRequest, Fault, Operation, Start};

use super::Findings;
use super::model::Model;
use super::world::TABLES;
use crate::service::{self, Event};

pub(super) struct Client {
    pub(super) group: u8,
    pub(super) member: Member,
    /// Oracle's clients send none with their joins.
    sends_token: bool,
    pub(super) wake_at_ms: u64,
    pub(super) is_finished: bool,
    /// What it has been given since its last join or reset.
    run: BTreeSet<Event>,
    /// The bundles that it has not asked to have committed.
    unconfirmed: Vec<(Receipt, Vec<Event>)>,
    old_receipts: Vec<Receipt>,
    call: Option<Call>,
    manual: bool,
    /// How often in a hundred calls it commits.
    diligence: u8,
    /// For how many more calls it stays alive without polling, while its cursor grows old.
    dawdles: u8,
    is_steady: bool,
    rng: Rng,
}

impl Client {
    pub(super) fn new(group: u8, force_reset: bool, mut rng: Rng) -> Self {
        let (manual, static_id) = (rng.u8(..3) > 0, (rng.u8(..3) == 0).then(|| rng.u8(..2)));
        let mut config = Config::new(char::from(group))
            .manual_commit(manual)
            .force_reset(force_reset)
            .read_ahead(rng.bool().then_some(1))
            .static_id(static_id.map(|id| id.to_string()))
            .max_poll_interval(Duration::from_millis(rng.u64(400..1200)))
            .timeout(Duration::from_millis(120));
        for name in &TABLES[..if rng.u8(..6) == 0 { 1 } else { 2 }] {
            config = config.table(table(name, &mut rng));
        }
        Self {
            group,
            member: Member::new(config, rng.u64(..)),
            sends_token: force_reset || static_id.is_some() || rng.bool(),
            wake_at_ms: 0,
            is_finished: false,
            run: BTreeSet::new(),
            unconfirmed: Vec::new(),
            old_receipts: Vec::new(),
            call: None,
            manual,
            diligence: [0, 10, 30][rng.usize(..3)],
            dawdles: 0,
            is_steady: false,
            rng,
        }
    }

    /// One that only polls and commits, to drain a group.
    pub(super) fn steady(group: u8, tables: &[String], force_reset: bool, rng: Rng) -> Self {
        let mut client = Self { is_steady: true, ..Self::new(group, false, rng) };
        let config = Config::new(char::from(group))
            .manual_commit(client.manual)
            .force_reset(force_reset)
            .max_poll_interval(Duration::from_secs(1));
        let config = tables.iter().map(Table::new).fold(config, Config::table);
        client.member = Member::new(config, client.rng.u64(..));
        client
    }

    /// Does what is due, and returns the request to send, if any.
    pub(super) fn act(
        &mut self,
        (now, now_ms): (Instant, u64),
        model: &mut Model,
        findings: &mut Findings,
    ) -> Option<Attempt> {
        let abandons = self.call.is_some() && !self.is_steady && self.rng.u8(..25) == 0;
        findings.note("abandoned call", abandons);
        let is_new = self.call.is_none() || abandons;
        if is_new {
            let call = self.next_call(model);
            self.member.handle_call(self.call.insert(call).clone(), now);
        }
        let (pause_ms, attempt) = match self.member.poll_step(now) {
            Step::Send(mut attempt) => {
                if let Operation::Consumer(ConsumerRequest::Create(create)) =
                    &mut attempt.request.operation
                {
                    create.token.take_if(|_| !self.sends_token);
                }
                (1, Some(attempt))
            }
            Step::Wait(until) => ((until - now).as_millis() as u64 + 1, None),
            Step::Done(outcome) => {
                findings.note("bundle that came early", is_new && matches!(outcome, Ok(Some(_))));
                self.finish(outcome, model, findings);
                let stalls = !self.is_steady && self.rng.u8(..50) == 0;
                let usual_ms = if self.dawdles > 0 { 150 } else { self.rng.u64(1..40) };
                let ahead = self.member.poll_ahead(now);
                (if stalls { self.rng.u64(300..1500) } else { usual_ms }, ahead)
            }
        };
        self.wake_at_ms = now_ms + pause_ms;
        attempt
    }

    pub(super) fn is_calling(&self) -> bool {
        self.call.is_some()
    }

    fn next_call(&mut self, model: &mut Model) -> Call {
        let (roll, rng) = (self.rng.u8(..100), &mut self.rng);
        let poll = Call::Poll { limit: rng.u32(..9), wait: Duration::from_millis(rng.u64(..150)) };
        let commits = self.manual && roll < self.diligence;
        let has_events = self.unconfirmed.iter().any(|it| !it.1.is_empty());
        let dawdles = has_events && !self.is_steady && rng.u8(..20) == 0;
        self.dawdles =
            self.dawdles.checked_sub(1).unwrap_or(if dawdles { rng.u8(4..12) } else { 0 });
        let call = match roll {
            _ if matches!(self.call, Some(Call::Close)) => Call::Close,
            _ if !self.member.is_joined() => Call::Join,
            _ if self.is_steady && has_events => Call::Commit { timeout: None },
            _ if self.is_steady => Call::Poll { limit: 12, wait: Duration::from_millis(200) },
            _ if self.dawdles > 0 => Call::AddTable(table(TABLES[0], rng)),
            _ if commits && roll % 2 == 0 => Call::Commit { timeout: None },
            _ if commits && !self.old_receipts.is_empty() => {
                let recent = self.old_receipts.len().saturating_sub(6)..;
                let receipt = rng.choice(&self.old_receipts[recent]).unwrap().clone();
                Call::CommitBundle { receipt, timeout: None }
            }
            93 => Call::AddTable(table(TABLES[rng.usize(..3)], rng)),
            94 => Call::RemoveTable(table(TABLES[rng.usize(1..3)], rng)),
            95..=98 if self.diligence > 0 => Call::Reset,
            99 => Call::Close,
            90..=92 if self.diligence == 30 => Call::Close,
            _ => poll,
        };
        let confirmed = match &call {
            Call::Join | Call::Reset => {
                self.unconfirmed.clear();
                self.run.clear();
                0
            }
            Call::Commit { .. } => self.unconfirmed.len(),
            Call::Poll { .. } | Call::Close if !self.manual => self.unconfirmed.len(),
            Call::CommitBundle { receipt, .. } => {
                self.unconfirmed.iter().position(|it| it.0 == *receipt).map_or(0, |index| index + 1)
            }
            _ => 0,
        };
        model.confirmed.extend(self.unconfirmed.drain(..confirmed).flat_map(|it| it.1));
        call
    }

    fn finish(
        &mut self,
        outcome: Result<Option<Bundle>, Error>,
        model: &mut Model,
        findings: &mut Findings,
    ) {
        let call = self.call.take();
        match outcome {
            Ok(Some(bundle)) => {
                let events = service::events(&bundle.messages);
                for &event in &events {
                    model.receive(event, &self.run, findings);
                    self.run.insert(event);
                }
                self.old_receipts.push(bundle.receipt.clone());
                self.unconfirmed.push((bundle.receipt, events));
            }
            Err(error) if matches!(error.fault(), Some(Fault::Fenced | Fault::FellBehind)) => {
                self.is_finished = true;
            }
            _ => self.is_finished = matches!(call, Some(Call::Close)),
        }
    }
}

fn table(name: &str, rng: &mut Rng) -> Table {
    let name = if rng.bool() { name.into() } else { service::ocid(name) };
    Table::new(name).start(if rng.u8(..4) == 0 { Start::Latest } else { Start::Earliest })
}
