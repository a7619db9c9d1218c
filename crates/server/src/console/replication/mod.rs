//! The pages of replication: Datastream's streams, and those that `rowonce replicate` runs.

mod list;
mod objects;
mod stream;
mod summary;

pub(super) use list::list;
use rowonce_replicate::datastream::Datastream;
use rowonce_transport::Result;
pub(super) use stream::stream;

use super::visit::Visit;

pub(super) const LIST: &str = "/console/replication";
pub(super) const STREAM: &str = "/console/stream";

fn service(visit: &Visit) -> Result<&Datastream> {
    visit.app.console.datastream.as_ref().ok_or_else(|| super::absent("replication"))
}
