//! The publications that we manage.
//!
//! There are two. PostgreSQL refuses to update a table without a replica identity once its updates
//! are published, so such tables go into a second one, of inserts only.

use super::Config;
use super::catalog::{self, Entry};
use super::client::Client;
use super::error::reason;
use super::sql::{identifier, list, literal};
use crate::source::{Error, ErrorKind, Result};

/// Whether all of the stream's publications exist.
pub(super) async fn exist(client: &mut Client, config: &Config) -> Result<bool> {
    Ok(existing(client, config).await?.len() == config.publications().count())
}

pub(super) async fn create(client: &mut Client, config: &Config) -> Result<()> {
    let existing = existing(client, config).await?;
    // From 18 on, a full identity must include generated columns.
    let generated = if client.version >= 18 { ", publish_generated_columns = stored" } else { "" };
    let actions = ["insert, update, delete, truncate", "insert, truncate"];
    for (name, actions) in config.publications().zip(actions) {
        if !existing.iter().any(|it| it == name) {
            let settings = format!("publish = '{actions}', publish_via_partition_root{generated}");
            let create = format!("CREATE PUBLICATION {} WITH ({settings})", identifier(name));
            client.query(&create).await.map_err(|error| with_fix(error, config))?;
        }
    }
    Ok(())
}

/// Drops them, and says which there were.
pub(super) async fn remove(client: &mut Client, config: &Config) -> Result<Vec<String>> {
    let existing = existing(client, config).await?;
    if !existing.is_empty() {
        client.query(&format!("DROP PUBLICATION {}", list(&existing, identifier))).await?;
    }
    Ok(existing)
}

/// Puts each selected table where it belongs, and returns the selected tables as they are then.
pub(super) async fn admit(client: &mut Client, config: &Config) -> Result<Vec<Entry>> {
    let entries = config.selected(client).await?;
    let mut has_changed = false;
    for entry in &entries {
        let wanted = config.publication_for(entry);
        let is_placed = entry.membership.as_ref().is_some_and(|it| it.publication == wanted);
        if !is_placed && entry.unreadable(config).or_else(|| entry.unusable(config)).is_none() {
            let add =
                format!("ALTER PUBLICATION {} ADD TABLE {};", identifier(wanted), entry.rows());
            alter(client, &(withdrawal(entry) + &add)).await?;
            has_changed = true;
        }
    }
    if has_changed { config.selected(client).await } else { Ok(entries) }
}

/// Takes out the tables that are no longer selected.
pub(super) async fn prune(client: &mut Client, config: &Config) -> Result<()> {
    for entry in catalog::load(client, config, None).await? {
        if entry.membership.is_some() && !config.scope.selection.has_table(&entry.id) {
            alter(client, &withdrawal(&entry)).await?;
        }
    }
    Ok(())
}

pub(super) fn grant_create(config: &Config) -> String {
    let (database, user) = (&config.connection.database, &config.connection.user);
    format!("GRANT CREATE ON DATABASE {} TO {};", identifier(database), identifier(user))
}

fn withdrawal(entry: &Entry) -> String {
    let publication = entry.membership.as_ref().map(|it| identifier(&it.publication));
    let withdraw = |name| format!("ALTER PUBLICATION {name} DROP TABLE {};", entry.rows());
    publication.map(withdraw).unwrap_or_default()
}

/// One table's trouble is not the stream's: it shows as unpublished, and the next look tries again.
async fn alter(client: &mut Client, sql: &str) -> Result<()> {
    match client.query(&format!("SET LOCAL lock_timeout = '3s'; {sql}")).await {
        Err(error) if error.kind == ErrorKind::Refused || error.reason == reason::LOCKED => {
            tracing::warn!("cannot run {sql} {error}");
            Ok(())
        }
        outcome => outcome.map(drop),
    }
}

async fn existing(client: &mut Client, config: &Config) -> Result<Vec<String>> {
    let names = list(config.publications(), literal);
    let query = format!("SELECT pubname FROM pg_publication WHERE pubname IN ({names}) ORDER BY 1");
    Ok(client.query(&query).await?.into_iter().flatten().flatten().collect())
}

fn with_fix(mut error: Error, config: &Config) -> Error {
    if error.reason == reason::DENIED {
        error.message += &format!(". To mend that: {}", grant_create(config));
    }
    error
}
