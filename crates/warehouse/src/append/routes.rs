//! Follows the stream names and writer schemas of a connection's requests.

use std::collections::VecDeque;
use std::sync::Arc;

use rowonce_transport::Result;
use rowonce_wire::{Code, StreamName};

use super::about;
use super::budget::Share;
use super::lane::Lane;
use super::writer::{Definition, Writer, WriterSchema};
use crate::{Warehouse, invalid};

const MAX_ROUTES: usize = 128;
/// What a lane takes, besides its table's settings.
const ROUTE_BYTES: usize = 2048;

pub(super) struct Routes {
    /// The latest first, so the front is what a request gets if it names nothing.
    known: VecDeque<Route>,
    spelling: Arc<str>,
    is_multiplexed: bool,
}

struct Route {
    lane: Arc<Lane>,
    writer: Arc<Writer>,
    _share: Share,
}

impl Routes {
    pub(super) fn new() -> Self {
        Self { known: VecDeque::new(), spelling: "".into(), is_multiplexed: false }
    }

    pub(super) fn current_stream(&self) -> Option<&StreamName> {
        self.known.front().map(|route| &route.lane.name)
    }

    /// Either may be left out, or repeated. Returns the stream, its spelling and its writer.
    pub(super) async fn follow(
        &mut self,
        warehouse: &Warehouse,
        spelling: String,
        schema: Option<WriterSchema>,
    ) -> Result<(Arc<Lane>, Arc<str>, Arc<Writer>)> {
        let name = self.name(&spelling)?;
        let schema = self.schema(&name, schema)?;
        let is_same = |it: &Route| it.lane.name == name && it.writer.schema == schema;
        let cached = self.known.iter().position(is_same).and_then(|at| self.known.remove(at));
        let route = match cached {
            Some(route) if route.writer.definition == route.lane.definition() => route,
            outdated => {
                let sibling = || self.known.iter().find(|it| it.lane.name == name);
                let lane = outdated.as_ref().or_else(sibling).map(|it| it.lane.clone());
                let room = if warehouse.budgets.can_keep_spares() { MAX_ROUTES - 1 } else { 0 };
                self.known.truncate(room);
                Route::open(warehouse, &name, lane, schema).await?
            }
        };
        if !spelling.is_empty() && *spelling != *self.spelling {
            self.spelling = spelling.into();
        }
        let followed = (route.lane.clone(), self.spelling.clone(), route.writer.clone());
        self.known.push_front(route);
        Ok(followed)
    }

    fn name(&self, spelling: &str) -> Result<StreamName> {
        match (self.current_stream(), spelling) {
            (None, "") => Err(invalid("the first request must name its write_stream")),
            (Some(current), "") if self.is_multiplexed => {
                let problem = "After a change of stream, each request must name its write_stream.";
                Err(about(current, Code::InvalidArgument, problem))
            }
            (Some(current), same) if same.is_empty() || *same == *self.spelling => {
                Ok(current.clone())
            }
            _ => spelling.parse().map_err(invalid),
        }
    }

    fn schema(
        &mut self,
        name: &StreamName,
        new: Option<WriterSchema>,
    ) -> Result<Arc<WriterSchema>> {
        let refuse = |problem| about(name, Code::InvalidArgument, problem);
        if let Some(Route { lane, writer, .. }) = self.known.front() {
            if lane.name == *name && new.as_ref().is_none_or(|new| *new == *writer.schema) {
                return Ok(writer.schema.clone());
            }
            if !name.is_default() || !lane.name.is_default() {
                return Err(refuse(
                    "Only default streams can change stream or schema within a connection; \
                     open another.",
                ));
            }
            self.is_multiplexed |= lane.name != *name;
        }
        new.map(Arc::new).ok_or_else(|| refuse("A stream's first request needs a writer_schema."))
    }
}

impl Route {
    /// Always reads the table, since a new writer schema may have a column that was just added.
    async fn open(
        warehouse: &Warehouse,
        name: &StreamName,
        lane: Option<Arc<Lane>>,
        schema: Arc<WriterSchema>,
    ) -> Result<Self> {
        let stream = warehouse.open_stream(name).await?;
        let settings = serde_json::to_vec(&stream.table.settings).map_or(0, |json| json.len());
        let _share = warehouse.budgets.keep(ROUTE_BYTES + 4 * settings, name)?;
        let writer = Writer::shared(warehouse, Definition::of(&stream.table), schema, name).await?;
        let lane = lane.unwrap_or_else(|| Lane::new(stream, writer.definition.clone()));
        Ok(Self { lane, writer, _share })
    }
}
