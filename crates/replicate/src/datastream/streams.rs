//! The methods on streams.

use std::sync::Arc;

use rowonce_wire::datastream::stream::State;
use rowonce_wire::datastream::{
    CreateStreamRequest, DeleteStreamRequest, GetStreamRequest, ListStreamsRequest,
    ListStreamsResponse, RunStreamRequest, Stream, UpdateStreamRequest,
};
use rowonce_wire::longrunning::Operation;

use super::life::{self, Move};
use super::operations::{Progress, Turn};
use super::page::Listing;
use super::plan::{self, Plan};
use super::records::{Record, Records, check_size};
use super::validation::in_time;
use super::{Api, Result, check_description, invalid, name, now, reflect, refused, required};
use crate::source::{Engine, Start};

impl Record for Stream {
    const KIND: &str = "stream";
}

/// An edit, a move, or both.
struct Change {
    /// As it is to be, but for its state.
    stream: Stream,
    plan: Plan,
    step: Move,
    start: Option<Start>,
    /// Whether the engine would run it differently.
    is_edit: bool,
    force: bool,
    validate_only: bool,
}

impl Api {
    pub(super) async fn list_streams(
        &self,
        request: ListStreamsRequest,
    ) -> Result<ListStreamsResponse> {
        let ListStreamsRequest { parent, page_size, page_token, filter, order_by } = request;
        let all = self.records.in_location(&parent).await?;
        let listing = Listing { parent, page_size, page_token, filter, order_by };
        let (streams, next_page_token) = listing.page(all)?;
        Ok(ListStreamsResponse { streams, next_page_token, unreachable: Vec::new() })
    }

    pub(super) async fn get_stream(&self, request: GetStreamRequest) -> Result<Stream> {
        self.stream(&request.name).await
    }

    pub(super) async fn create_stream(
        self: &Arc<Self>,
        request: CreateStreamRequest,
    ) -> Result<Operation> {
        let CreateStreamRequest { validate_only, force, .. } = request;
        let name = name::child(&request.parent, name::STREAM, &request.stream_id)?;
        let turn = self.turn("create", &name, &request.request_id, validate_only).await?;
        if let Some(first) = turn.repeats {
            return Ok(first);
        }
        let (create_time, state) = (now(), State::NotStarted.into());
        let new = Stream { name, create_time, update_time: create_time, state, ..<_>::default() };
        // Terraform sends the state that it wants, and asks for it again afterwards.
        let stream = edited(&new, request.stream.ok_or_else(|| required("stream"))?);
        let plan = self.plan(&stream).await?;
        self.records.check_room::<Stream>(&stream.name).await?;
        let (api, records, progress) = (self.clone(), turn.records.clone(), turn.progress.clone());
        let create = async move {
            if !force {
                api.validate_stream(&plan, &progress).await?;
            }
            if !validate_only {
                // A crash may have cut off the deletion of an earlier stream with this name.
                records.state(&stream.name).erase().await?;
                let _references = api.hold_references().await?;
                api.check_profiles(&plan).await?;
                records.insert(&stream.name, &stream).await?;
            }
            Ok(stream)
        };
        turn.run(create).await
    }

    pub(super) async fn update_stream(
        self: &Arc<Self>,
        request: UpdateStreamRequest,
    ) -> Result<Operation> {
        let UpdateStreamRequest { validate_only, force, update_mask, .. } = request;
        let given = request.stream.ok_or_else(|| required("stream"))?;
        let name = name::check(&given.name, name::STREAM)?;
        let turn = self.turn("update", name, &request.request_id, validate_only).await?;
        if let Some(first) = turn.repeats {
            return Ok(first);
        }
        let old = self.stream(name).await?;
        let wanted = reflect::masked(&old, given, &update_mask)?;
        let step = match State::try_from(wanted.state) {
            Ok(State::Unspecified) if reflect::paths(&update_mask).is_none() => Move::Stay,
            Ok(State::Unspecified) | Err(_) => {
                return Err(invalid("state must be RUNNING or PAUSED"));
            }
            Ok(state) => Move::to(state, old.state())?,
        };
        let stream = edited(&old, wanted);
        let (plan, before) = (self.plan(&stream).await?, Plan::new(&old)?);
        let has_run = self.records.state(&stream.name).stream().await?.is_some()
            || old.state() != State::NotStarted;
        if has_run && (plan.database, plan.spec.mode) != (before.database, before.spec.mode) {
            return Err(refused(
                "a stream that has run cannot change its kind of source, nor between merge and \
                 appendOnly; create another",
            ));
        }
        let is_edit = plan::settings(&stream) != plan::settings(&old);
        let change = Change { stream, plan, step, start: None, is_edit, force, validate_only };
        self.run_change(turn, change).await
    }

    pub(super) async fn run_stream(
        self: &Arc<Self>,
        request: RunStreamRequest,
    ) -> Result<Operation> {
        let turn = self.turn("run", name::check(&request.name, name::STREAM)?, "", false).await?;
        let stream = self.stream(&request.name).await?;
        let plan = self.plan(&stream).await?;
        let (start, step) = (plan.start(request.cdc_strategy)?, Move::run(stream.state())?);
        // A lost slot never comes back, so the saved position is not worth retrying.
        let follows_slot = step == Move::Recover && plan.database == Engine::Postgres;
        let start = start.or(follows_slot.then_some(Start::NextAvailable));
        let force = request.force;
        let change =
            Change { stream, plan, step, start, is_edit: false, force, validate_only: false };
        self.run_change(turn, change).await
    }

    /// The destination's tables stay, and so do the slot and the publication, which are the user's.
    pub(super) async fn delete_stream(
        self: &Arc<Self>,
        request: DeleteStreamRequest,
    ) -> Result<Operation> {
        let name = name::check(&request.name, name::STREAM)?.to_owned();
        let turn = self.turn("delete", &name, &request.request_id, false).await?;
        if let Some(first) = turn.repeats {
            return Ok(first);
        }
        self.stream(&name).await?;
        let (api, records) = (self.clone(), turn.records.clone());
        let delete = async move {
            records.remove::<Stream>(&name).await?;
            api.restart(&name).await;
            records.state(&name).erase().await.map_err(Into::into)
        };
        turn.run(delete).await
    }

    pub(super) async fn stream(&self, name: &str) -> Result<Stream> {
        self.records.get(name::check(name, name::STREAM)?).await
    }

    async fn run_change(self: &Arc<Self>, turn: Turn, change: Change) -> Result<Operation> {
        let work = self.clone().change(change, turn.records.clone(), turn.progress.clone());
        turn.run(work).await
    }

    async fn change(
        self: Arc<Self>,
        change: Change,
        records: Records,
        progress: Arc<Progress>,
    ) -> Result<Stream> {
        let name = &change.stream.name;
        if change.validate_only {
            if !change.force {
                self.validate_stream(&change.plan, &progress).await?;
            }
            return Ok(change.stream);
        }
        if change.step == Move::Start {
            let begin = |stream: &mut Stream| {
                stream.set_state(State::Starting);
                Ok(())
            };
            records.update(name, begin).await?;
        }
        let saved = async {
            self.prepare(&change, &records, &progress).await?;
            self.save(&change, &records).await
        };
        let saved = saved.await;
        if saved.is_ok() && (change.is_edit || change.step != Move::Stay) {
            self.restart(name).await;
        }
        let settled = records.settle(name).await;
        saved.and(settled)
    }

    /// Checks the stream and, if it is to run, fixes where: no later change is missed after this.
    async fn prepare(&self, change: &Change, records: &Records, progress: &Progress) -> Result<()> {
        let Change { plan, step, start, force, .. } = change;
        if !force && (change.is_edit || step.ends_running()) {
            self.validate_stream(plan, progress).await?;
        }
        if *step != Move::Start && start.is_none() {
            return Ok(());
        }
        let position = async {
            let replicator = self.replicator(plan, records).await?;
            let start = start.as_ref().unwrap_or(&Start::First);
            in_time("the source", replicator.position(start)).await?.map_err(refused)
        };
        match position.await {
            // The engine takes its first position itself, once it can.
            Err(_) if *force && start.is_none() => Ok(()),
            other => other,
        }
    }

    async fn save(&self, change: &Change, records: &Records) -> Result<()> {
        let _references = self.hold_references().await?;
        self.check_profiles(&change.plan).await?;
        let save = |stream: &mut Stream| {
            *stream = Stream { update_time: now(), ..edited(stream, change.stream.clone()) };
            match change.step {
                Move::Stay => return Ok(()),
                Move::Pause if life::is_active(stream.state()) => stream.set_state(State::Draining),
                // It has failed for good since the request was accepted.
                Move::Pause => return Move::to(State::Paused, stream.state()).map(drop),
                Move::Start | Move::Resume | Move::Recover => stream.set_state(State::Running),
            }
            if change.step == Move::Recover {
                stream.last_recovery_time = stream.update_time;
            }
            stream.errors.clear();
            Ok(())
        };
        records.update(&change.stream.name, save).await.map(drop)
    }

    async fn plan(&self, stream: &Stream) -> Result<Plan> {
        check_size(stream)?;
        check_description(&stream.display_name, &stream.labels)?;
        let plan = Plan::new(stream)?;
        self.check_profiles(&plan).await.map(|()| plan)
    }

    async fn check_profiles(&self, plan: &Plan) -> Result<()> {
        for (field, name, wanted) in [
            ("sourceConnectionProfile", &plan.source_profile, Some(plan.database)),
            ("destinationConnectionProfile", &plan.destination_profile, None),
        ] {
            if name.is_empty() {
                return Err(required(field));
            }
            if Engine::of_profile(&self.saved_profile(name).await?.public) != wanted {
                let kind = wanted.map_or("bigquery", Engine::prefix);
                return Err(invalid(format_args!(
                    "{field} must name a {kind}Profile, and {name} is none"
                )));
            }
        }
        Ok(())
    }
}

impl Records {
    /// Ends STARTING and DRAINING.
    pub(super) async fn settle(&self, name: &str) -> Result<Stream> {
        let settle = |stream: &mut Stream| {
            stream.set_state(life::settled(stream.state()));
            Ok(())
        };
        self.update(name, settle).await
    }
}

/// `given`, with the fields that only the server sets as `stored` has them.
fn edited(stored: &Stream, given: Stream) -> Stream {
    Stream {
        name: stored.name.clone(),
        create_time: stored.create_time,
        update_time: stored.update_time,
        state: stored.state,
        errors: stored.errors.clone(),
        last_recovery_time: stored.last_recovery_time,
        satisfies_pzs: None,
        satisfies_pzi: None,
        ..given
    }
}
