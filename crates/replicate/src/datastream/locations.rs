//! Locations. Any id is one, since they only group resources.

use std::collections::BTreeSet;

use rowonce_wire::datastream::{FetchStaticIpsRequest, FetchStaticIpsResponse, Stream};
use rowonce_wire::location::{
    GetLocationRequest, ListLocationsRequest, ListLocationsResponse, Location,
};

use super::page::Listing;
use super::profiles::SavedProfile;
use super::{Api, Result, name};

impl Api {
    /// `local`, and those that are in use.
    pub(super) async fn list_locations(
        &self,
        request: ListLocationsRequest,
    ) -> Result<ListLocationsResponse> {
        let ListLocationsRequest { name: parent, filter, page_size, page_token } = request;
        let prefix = format!("{}/locations/", name::check(&parent, name::PROJECT)?);
        let mut used = self.records.names::<SavedProfile>(&prefix).await?;
        used.extend(self.records.names::<Stream>(&prefix).await?);
        used.extend(rowonce_api::location::noted(&*self.records.0, &prefix).await?);
        used.push(format!("{prefix}local"));
        let names: BTreeSet<_> = used.iter().map(|it| name::ancestor(it, name::LOCATION)).collect();
        let listing = Listing { parent, page_size, page_token, filter, ..<_>::default() };
        let (locations, next_page_token) =
            listing.page(names.into_iter().map(location).collect())?;
        Ok(ListLocationsResponse { locations, next_page_token })
    }

    pub(super) async fn get_location(&self, request: GetLocationRequest) -> Result<Location> {
        name::check(&request.name, name::LOCATION).map(location)
    }

    /// There are none: connections come from the server's own address.
    pub(super) async fn fetch_static_ips(
        &self,
        request: FetchStaticIpsRequest,
    ) -> Result<FetchStaticIpsResponse> {
        name::check(&request.name, name::LOCATION).map(|_| FetchStaticIpsResponse::default())
    }
}

fn location(name: &str) -> Location {
    let id = name::last_id(name);
    Location {
        name: name.into(),
        location_id: id.into(),
        display_name: id.into(),
        ..<_>::default()
    }
}
