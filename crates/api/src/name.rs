//! The names of resources.

use crate::{Result, excerpt, invalid};

/// The collections in a project's name.
pub const PROJECT: &[&str] = &["projects"];
/// Those in a location's.
pub const LOCATION: &[&str] = &["projects", "locations"];

/// In a list's parent, it stands for every location.
pub const ANY_LOCATION: &str = "-";

/// Checks that a name has these collections, each followed by a valid id.
pub fn check<'a>(name: &'a str, collections: &[&str]) -> Result<&'a str> {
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

/// The beginning of a valid name, up to the id in the last of these collections.
pub fn ancestor<'a>(name: &'a str, collections: &[&str]) -> &'a str {
    name.match_indices('/').nth(2 * collections.len() - 1).map_or(name, |(end, _)| &name[..end])
}

/// What follows the last `/`.
pub fn last_id(name: &str) -> &str {
    name.rsplit_once('/').map_or(name, |(_, id)| id)
}

fn is_id(collection: &str, id: &str) -> bool {
    // A project may be scoped by a domain: `example.com:shop`.
    let signs = if collection == "projects" { "-_.:" } else { "-_" };
    (1..=63).contains(&id.len())
        && !id.starts_with(['.', ':'])
        && id.chars().all(|it| it.is_ascii_alphanumeric() || signs.contains(it))
}
