//! Listing, describing and deleting groups.

use rowonce_wire::nosql::{ConsumerRequest, Operation, Response};
use rowonce_wire::{Code, Status};

use super::GroupInfo;
use super::driver::unexpected;
use crate::{Client, Result};

impl Client {
    /// Erases a group with its commits. An unknown group is no error.
    ///
    /// One with members fails as [`GroupInUse`](super::Fault::GroupInUse), unless `force_stop` is
    /// set; then their next calls fail.
    pub async fn delete_group(
        &self,
        group: &str,
        compartment: Option<&str>,
        force_stop: bool,
    ) -> Result<()> {
        let (group, compartment) = (group.into(), compartment.map(Into::into));
        let request = ConsumerRequest::Delete { group, compartment, force_stop };
        self.call_nosql(self.nosql_request(Operation::Consumer(request))).await.map(drop)
    }

    /// The groups of one compartment, or of all in the client's project. Only rowonce tells them.
    pub async fn groups(&self, compartment: Option<&str>) -> Result<Vec<GroupInfo>> {
        self.describe(ConsumerRequest::List { compartment: compartment.map(Into::into) }).await
    }

    /// A group's members, and how far behind it is. Only rowonce tells them.
    ///
    /// One that does not exist fails as [`UnknownGroup`](super::Fault::UnknownGroup).
    pub async fn group(&self, group: &str, compartment: Option<&str>) -> Result<GroupInfo> {
        let (group, compartment) = (group.into(), compartment.map(Into::into));
        let mut groups = self.describe(ConsumerRequest::Describe { group, compartment }).await?;
        groups.pop().ok_or_else(unexpected)
    }

    async fn describe(&self, request: ConsumerRequest) -> Result<Vec<GroupInfo>> {
        if !self.config().has_bigquery_api {
            let message = "Oracle NoSQL does not list or describe consumer groups; rowonce does";
            return Err(Status::new(Code::Unimplemented, message).into());
        }
        match self.call_nosql(self.nosql_request(Operation::Consumer(request))).await? {
            Response::Groups(groups) => Ok(groups),
            _ => Err(unexpected()),
        }
    }
}
