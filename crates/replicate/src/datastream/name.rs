//! The names of resources.

use super::{Result, excerpt, invalid};

pub(super) const PROJECT: &[&str] = &["projects"];
pub(super) const LOCATION: &[&str] = &["projects", "locations"];
pub(super) const PROFILE: &[&str] = &["projects", "locations", "connectionProfiles"];
pub(super) const STREAM: &[&str] = &["projects", "locations", "streams"];
pub(super) const OBJECT: &[&str] = &["projects", "locations", "streams", "objects"];
pub(super) const OPERATION: &[&str] = &["projects", "locations", "operations"];

/// In a list's parent, it stands for every location.
pub(super) const ANY_LOCATION: &str = "-";

/// Checks that a name has these collections, each followed by a valid id.
pub(super) fn check<'a>(name: &'a str, collections: &[&str]) -> Result<&'a str> {
    let mut parts = name.split('/');
    let fits = |collection: &&str| {
        parts.next() == Some(collection) && parts.next().is_some_and(|id| is_id(collection, id))
    };
    if collections.iter().all(fits) && parts.next().is_none() {
        return Ok(name);
    }
    Err(invalid(format_args!(
        "{:?} is no name of the form {}/ID, where an id has 1 to 63 letters, digits, `-` and `_`",
        excerpt(name),
        collections.join("/ID/")
    )))
}

/// The name of a resource to create in a location.
pub(super) fn child(parent: &str, collections: &[&str], id: &str) -> Result<String> {
    if last_id(check(parent, LOCATION)?) == ANY_LOCATION {
        return Err(invalid("the location `-` is only for lists; name one, such as `local`"));
    }
    let name = format!("{parent}/{}/{id}", collections[2]);
    check(&name, collections)?;
    Ok(name)
}

/// The beginning of a valid name, up to the id in the last of these collections.
pub(super) fn ancestor<'a>(name: &'a str, collections: &[&str]) -> &'a str {
    name.match_indices('/').nth(2 * collections.len() - 1).map_or(name, |(end, _)| &name[..end])
}

pub(super) fn last_id(name: &str) -> &str {
    name.rsplit_once('/').map_or(name, |(_, id)| id)
}

fn is_id(collection: &str, id: &str) -> bool {
    // A project may be scoped by a domain: `example.com:shop`.
    let signs = if collection == "projects" { "-_.:" } else { "-_" };
    (1..=63).contains(&id.len())
        && !id.starts_with(['.', ':'])
        && id.chars().all(|it| it.is_ascii_alphanumeric() || signs.contains(it))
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
