//! The names of resources.

pub(super) use rowonce_api::name::{ANY_LOCATION, LOCATION, PROJECT, ancestor, check, last_id};

use super::{Result, invalid};

pub(super) const PROFILE: &[&str] = &["projects", "locations", "connectionProfiles"];
pub(super) const STREAM: &[&str] = &["projects", "locations", "streams"];
pub(super) const OBJECT: &[&str] = &["projects", "locations", "streams", "objects"];
pub(super) const OPERATION: &[&str] = &["projects", "locations", "operations"];

/// The name of a resource to create in a location.
pub(super) fn child(parent: &str, collections: &[&str], id: &str) -> Result<String> {
    if last_id(check(parent, LOCATION)?) == ANY_LOCATION {
        return Err(invalid("the location `-` is only for lists; name one, such as `local`"));
    }
    let name = format!("{parent}/{}/{id}", collections[2]);
    check(&name, collections)?;
    Ok(name)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_has_exactly_its_collections_and_valid_ids() {
        let name = "projects/example.com:p/locations/l/streams/s_1";
        assert_eq!(check(name, STREAM), Ok(name));
        assert_eq!(ancestor(name, LOCATION), "projects/example.com:p/locations/l");
        assert_eq!(ancestor(name, STREAM), name);
        for id in ["", "a.b", "a/objects/b", "a/", "é", &"a".repeat(64)] {
            assert!(child("projects/p/locations/l", STREAM, id).is_err(), "{id}");
        }
        assert!(check(name, PROFILE).is_err());
        assert!(check("projects/../locations/l", LOCATION).is_err());
    }
}
