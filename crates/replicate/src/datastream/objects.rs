//! The methods on stream objects, which the engine keeps in its [`State`](crate::state::State).

use rowonce_wire::datastream::event_filter::Filter as Clause;
use rowonce_wire::datastream::{
    BackfillJob, Error, EventFilter, GetStreamObjectRequest, ListStreamObjectsRequest,
    ListStreamObjectsResponse, LookupStreamObjectRequest, StartBackfillJobRequest,
    StartBackfillJobResponse, StopBackfillJobRequest, StopBackfillJobResponse, Stream,
    StreamObject, backfill_job,
};

use super::page::Listing;
use super::{Api, Result, destination, excerpt, invalid, name, plan, timestamp, tree};
use crate::filter::Filter;
use crate::state::{Job, JobState, Object, Problem, StateError, Trigger};

impl Api {
    pub(super) async fn list_objects(
        &self,
        request: ListStreamObjectsRequest,
    ) -> Result<ListStreamObjectsResponse> {
        let ListStreamObjectsRequest { parent, page_size, page_token } = request;
        let (stream, state) = (self.stream(&parent).await?, self.records.state(&parent));
        let listing = Listing { parent, page_size, page_token, ..<_>::default() };
        let (ids, next_page_token) = listing.page_of_ids(state.object_ids().await?)?;
        let mut stream_objects = Vec::new();
        for id in ids {
            let object = state.object(&id).await?;
            stream_objects.extend(object.map(|it| public(&stream, &it)).transpose()?);
        }
        Ok(ListStreamObjectsResponse { stream_objects, next_page_token })
    }

    pub(super) async fn get_object(&self, request: GetStreamObjectRequest) -> Result<StreamObject> {
        let (stream, id) = self.stream_of(&request.name).await?;
        self.object(&stream, id, id).await
    }

    pub(super) async fn lookup_object(
        &self,
        request: LookupStreamObjectRequest,
    ) -> Result<StreamObject> {
        let stream = self.stream(&request.parent).await?;
        let table =
            tree::table_id(plan::source(&stream)?.0, request.source_object_identifier.as_ref())?;
        self.object(&stream, &Object::id_of(&table), excerpt(&table.to_string())).await
    }

    pub(super) async fn start_backfill(
        &self,
        request: StartBackfillJobRequest,
    ) -> Result<StartBackfillJobResponse> {
        let (stream, id) = self.stream_of(&request.object).await?;
        let clause = request.event_filter.and_then(|it| it.filter);
        let filter = clause.map(|Clause::SqlWhereClause(text)| Filter::parse(&text)).transpose();
        let filter = filter.map_err(|error| invalid(format_args!("sqlWhereClause: {error}")))?;
        let object = self.records.state(&stream.name).start_backfill(id, filter).await?;
        Ok(StartBackfillJobResponse { object: Some(public(&stream, &object)?) })
    }

    pub(super) async fn stop_backfill(
        &self,
        request: StopBackfillJobRequest,
    ) -> Result<StopBackfillJobResponse> {
        let (stream, id) = self.stream_of(&request.object).await?;
        let object = self.records.state(&stream.name).stop_backfill(id).await?;
        Ok(StopBackfillJobResponse { object: Some(public(&stream, &object)?) })
    }

    /// The stream in an object's name, and the object's id.
    async fn stream_of<'a>(&self, object: &'a str) -> Result<(Stream, &'a str)> {
        let stream = name::ancestor(name::check(object, name::OBJECT)?, name::STREAM);
        Ok((self.stream(stream).await?, name::last_id(object)))
    }

    async fn object(&self, stream: &Stream, id: &str, called: &str) -> Result<StreamObject> {
        let object = self.records.state(&stream.name).object(id).await?;
        public(stream, &object.ok_or_else(|| StateError::NoObject(called.into()))?)
    }
}

pub(super) fn error(problem: &Problem) -> Error {
    Error {
        reason: problem.reason.clone(),
        error_uuid: problem.uuid(),
        message: problem.message.clone(),
        error_time: Some(timestamp(problem.time_nanos)),
        details: <_>::default(),
    }
}

fn public(stream: &Stream, object: &Object) -> Result<StreamObject> {
    let (database, table) = (plan::source(stream)?.0, &object.table.id);
    let sets = stream.rule_sets.iter();
    let sets = sets.filter(|set| destination::table_of(database, set).is_ok_and(|it| it == *table));
    Ok(StreamObject {
        name: format!("{}/objects/{}", stream.name, object.id()),
        create_time: Some(timestamp(object.created_nanos)),
        update_time: Some(timestamp(object.updated_nanos)),
        display_name: table.to_string(),
        errors: object.errors().map(error).collect(),
        backfill_job: Some(job(&object.job)),
        source_object: Some(tree::identifier(database, table)),
        customization_rules: sets.flat_map(|set| set.customization_rules.clone()).collect(),
    })
}

fn job(job: &Job) -> BackfillJob {
    use backfill_job::State;
    let state = match job.state {
        JobState::NotStarted => State::NotStarted,
        JobState::Pending => State::Pending,
        JobState::Active => State::Active,
        JobState::Stopped => State::Stopped,
        JobState::Failed => State::Failed,
        JobState::Completed => State::Completed,
        JobState::Unsupported => State::Unsupported,
    };
    let trigger = match job.trigger {
        None => backfill_job::Trigger::Unspecified,
        Some(Trigger::Automatic) => backfill_job::Trigger::Automatic,
        Some(Trigger::Manual) => backfill_job::Trigger::Manual,
    };
    let clause = job.filter.as_ref().map(|filter| Clause::SqlWhereClause(filter.to_string()));
    BackfillJob {
        state: state.into(),
        trigger: trigger.into(),
        last_start_time: job.started_nanos.map(timestamp),
        last_end_time: job.ended_nanos.map(timestamp),
        errors: job.errors.iter().map(error).collect(),
        event_filter: clause.map(|clause| EventFilter { filter: Some(clause) }),
    }
}
