//! Tables as PostgreSQL's catalog has them, and as the engine wants them.

use std::fmt::{Debug, Write};

use serde::Deserialize;
use xxhash_rust::xxh3::xxh3_64;

use super::Config;
use super::client::Client;
use super::sql::{identifier, list, literal, own_rows, table_name};
use super::types::Types;
use crate::Mode;
use crate::source::{Column, Result, Table, TableId};

/// A table, as `catalog.sql` describes it.
#[derive(Debug, Deserialize, PartialEq)]
pub(super) struct Entry {
    pub(super) oid: u32,
    pub(super) id: TableId,
    pub(super) is_partitioned: bool,
    /// Unless the user has the owner's rights.
    other_owner: Option<Owner>,
    is_readable: bool,
    hides_rows: bool,
    has_first_name: bool,
    /// Shows a rename even after it was undone.
    named_by: Option<String>,
    /// Made anew by SET UNLOGGED and SET LOGGED, and kept by TRUNCATE and VACUUM FULL.
    toast: Option<u32>,
    pub(super) membership: Option<Membership>,
    pub(super) columns: Vec<Attribute>,
    /// Never empty.
    parts: Vec<Part>,
}

#[derive(Debug, Deserialize, PartialEq)]
struct Owner {
    name: String,
    is_superuser: bool,
}

#[derive(Debug, Deserialize, PartialEq)]
pub(super) struct Membership {
    pub(super) publication: String,
    /// None if it is published with its schema or database.
    entry: Option<u32>,
    has_changes: bool,
    has_generated: bool,
    pub(super) filter: Option<String>,
    columns: Option<Vec<String>>,
}

#[derive(Debug, Deserialize, PartialEq)]
pub(super) struct Attribute {
    number: i16,
    pub(super) name: String,
    pub(super) type_oid: u32,
    pub(super) modifier: i32,
    type_name: String,
    is_required: bool,
    is_generated: bool,
    is_toastable: bool,
    has_default: bool,
    altered_by: Option<String>,
}

#[derive(Debug, Deserialize, PartialEq)]
struct Part {
    oid: u32,
    id: TableId,
    file: u32,
    is_logged: bool,
    identity: char,
    attached_by: Option<String>,
    is_where_born: bool,
    key: Option<Key>,
}

#[derive(Debug, Deserialize, PartialEq)]
struct Key {
    is_deferrable: bool,
    columns: Vec<String>,
}

/// Something amiss with a table, and the SQL that mends it.
pub(super) struct Flaw {
    pub(super) message: String,
    pub(super) fix: String,
}

/// The tables, or one of them, whether selected or not.
pub(super) async fn load(
    client: &mut Client,
    config: &Config,
    only: Option<&TableId>,
) -> Result<Vec<Entry>> {
    let publications = format!("ARRAY[{}]", list(config.publications(), literal));
    let mut query = include_str!("catalog.sql").replace("$1", &publications);
    if let Some(TableId { schema, name }) = only {
        _ = write!(query, "AND n.nspname = {} AND c.relname = {}", literal(schema), literal(name));
    }
    let mut entries = client.json::<Entry>(&query).await?;
    entries.retain(|entry| !entry.parts.is_empty());
    entries.sort_by(|a, b| a.id.cmp(&b.id));
    Ok(entries)
}

pub(super) async fn types_of(client: &mut Client, entries: &[Entry]) -> Result<Types> {
    let oids = entries.iter().flat_map(|entry| &entry.columns).map(|column| column.type_oid);
    Types::load(client, oids.collect()).await
}

impl Entry {
    /// `must_be_published` says whether the stream's publication exists.
    pub(super) fn describe(
        &self,
        types: &Types,
        config: &Config,
        must_be_published: bool,
    ) -> Table {
        let columns = self.columns.iter().map(|column| Column {
            name: column.name.clone(),
            source_type: column.type_name.clone(),
            kind: self
                .sends(column)
                .then(|| types.resolve(column.type_oid, column.modifier).kind()),
            nullable: !column.is_required,
            // A volatile default rewrites the table, and may have been dropped since.
            fills_old_rows: column.has_default
                || column.is_required
                || self.parts.iter().any(Part::is_rewritten),
        });
        let unpublished = self.unpublished(config).filter(|_| must_be_published);
        let problem = self.unreadable(config).or_else(|| self.unusable(config)).or(unpublished);
        let warnings = [self.lacks_identity(), self.lacks_versions(config)];
        let own = &self.parts[0];
        Table {
            id: self.id.clone(),
            columns: columns.collect(),
            key: self.key().to_vec(),
            identity: self.oid.to_string(),
            revision: self.revision(types),
            is_logged_from_birth: self.membership.as_ref().is_some_and(|it| it.entry.is_none())
                && self.has_first_name
                && own.is_where_born
                && !own.is_rewritten(),
            problem: problem.map(Flaw::into_text),
            warnings: warnings.into_iter().flatten().map(Flaw::into_text).collect(),
        }
    }

    /// A query, unlike the log, has every column of any table that the user may read.
    pub(super) fn describe_for_reading(&self, types: &Types, config: &Config) -> Table {
        let mut table = self.describe(types, config, false);
        for (column, own) in table.columns.iter_mut().zip(&self.columns) {
            column.kind = Some(types.resolve(own.type_oid, own.modifier).kind());
        }
        Table { problem: None, warnings: Vec::new(), ..table }
    }

    pub(super) fn key(&self) -> &[String] {
        self.parts[0].key.as_ref().map_or(&[], |key| &key.columns)
    }

    pub(super) fn rows(&self) -> String {
        own_rows(&self.id, self.is_partitioned)
    }

    /// Why the user cannot copy it.
    pub(super) fn unreadable(&self, config: &Config) -> Option<Flaw> {
        let (user, name) = (identifier(&config.connection.user), table_name(&self.id));
        if !self.is_readable {
            let schema = identifier(&self.id.schema);
            let fix = format!(
                "GRANT USAGE ON SCHEMA {schema} TO {user}; GRANT SELECT ON {name} TO {user};"
            );
            return self.flaw("may not be read", fix);
        }
        let fix = self.hides_rows.then(|| format!("ALTER ROLE {user} BYPASSRLS;"))?;
        self.flaw("has row security, which would hide rows from the backfill", fix)
    }

    /// Why no publication of ours can carry it.
    pub(super) fn unusable(&self, config: &Config) -> Option<Flaw> {
        let name = table_name(&self.id);
        if let Some(part) = self.parts.iter().find(|part| !part.is_logged) {
            let fix = format!("ALTER TABLE {} SET LOGGED;", table_name(&part.id));
            return self.flaw("has rows that are unlogged or foreign", fix);
        }
        let is_unsent_key = |it: &&Attribute| self.key().contains(&it.name) && !self.sends(it);
        if let Some(column) = self.columns.iter().find(is_unsent_key)
            && self.membership.is_some()
        {
            let fix = match column.is_generated {
                true => format!(
                    "ALTER TABLE {name} ALTER {} DROP EXPRESSION;",
                    identifier(&column.name)
                ),
                false => {
                    let publication = identifier(&config.options.publication);
                    let change =
                        |verb| format!("ALTER PUBLICATION {publication} {verb} TABLE {name};");
                    format!("{} {}", change("DROP"), change("ADD"))
                }
            };
            return self
                .flaw(&format!("has the key column {}, which the log lacks", column.name), fix);
        }
        let is_to_publish = config.options.is_managed && self.membership.is_none();
        let owner = self.other_owner.as_ref().filter(|_| is_to_publish)?;
        let user = identifier(&config.connection.user);
        // Any other owner would lose its rights with the table, and its application would fail.
        let fix = match owner.is_superuser {
            true => format!("ALTER TABLE {name} OWNER TO {user};"),
            false => format!(
                "GRANT {} TO {user}; -- with all its rights; --slot and --publication need none",
                identifier(&owner.name)
            ),
        };
        self.flaw("can be published only by its owner", fix)
    }

    pub(super) fn unpublished(&self, config: &Config) -> Option<Flaw> {
        if self.membership.is_some() {
            return None;
        }
        let publication = identifier(config.publication_for(self));
        let mut fix = format!("ALTER PUBLICATION {publication} ADD TABLE {};", self.rows());
        if self.is_partitioned {
            let setting = "SET (publish_via_partition_root = true)";
            fix = format!("ALTER PUBLICATION {publication} {setting}; {fix}");
        }
        self.flaw("is not in the publication", fix)
    }

    /// Whether the log can name the rows that are updated or deleted.
    pub(super) fn has_identity(&self) -> bool {
        self.parts_without_identity().next().is_none()
    }

    pub(super) fn lacks_identity(&self) -> Option<Flaw> {
        let fix = full_identity(self.parts_without_identity())?;
        let effect = match &self.membership {
            Some(membership) if membership.has_changes => "PostgreSQL refuses to update or delete",
            _ => "only inserts and TRUNCATE are replicated, not updates or deletes of",
        };
        self.flaw(&format!("has no replica identity, so {effect} its rows"), fix)
    }

    /// Whether history could show a large value of a later version of the row.
    pub(super) fn lacks_versions(&self, config: &Config) -> Option<Flaw> {
        let is_at_risk = config.scope.mode == Mode::AppendOnly
            && self.has_identity()
            && self.columns.iter().any(|it| it.is_toastable && !self.key().contains(&it.name));
        let fix = full_identity(self.parts.iter().filter(|it| is_at_risk && it.identity != 'f'))?;
        let risk = "does not log large values that an update leaves alone, so they are looked up \
                    later and may be newer than the change";
        self.flaw(risk, fix)
    }

    /// Before 18, no publication can carry a generated column.
    pub(super) fn lacks_generated(&self, version: u32) -> Option<Flaw> {
        let may_come = version >= 18 && self.membership.is_none();
        let is_lacking = |it: &&Attribute| it.is_generated && !self.sends(it) && !may_come;
        let column = self.columns.iter().find(is_lacking)?;
        let fix = "Compute it in the destination, or on PostgreSQL 18 publish stored columns with \
                   publish_generated_columns = stored";
        self.flaw(
            &format!("has the generated column {}, which is left out", column.name),
            fix.into(),
        )
    }

    fn parts_without_identity(&self) -> impl Iterator<Item = &Part> {
        self.parts.iter().filter(|part| {
            let is_usable = |key: &Key| !key.is_deferrable && key.columns == self.key();
            let has_key = part.identity != 'n' && part.key.as_ref().is_some_and(is_usable);
            part.identity != 'f' && !has_key
        })
    }

    fn sends(&self, column: &Attribute) -> bool {
        let Some(membership) = &self.membership else { return !column.is_generated };
        (!column.is_generated || membership.has_generated)
            && membership.columns.as_ref().is_none_or(|names| names.contains(&column.name))
    }

    /// A word for each thing whose change or loss changes rows unseen. A new column, label or empty
    /// partition only adds a word.
    fn revision(&self, types: &Types) -> String {
        let leaves = self.parts[1..].iter();
        let (pristine, filled): (Vec<_>, Vec<_>) =
            leaves.partition(|part| part.is_where_born && !part.is_rewritten());
        let filled: Vec<_> = filled.iter().map(|it| (it.oid, it.file, &it.attached_by)).collect();
        let membership = self.membership.as_ref().map(|it| (it.entry, it.has_changes, &it.filter));
        let mut revision = String::from("+");
        let mut add = |facts: &dyn Debug| {
            _ = write!(revision, " {:x}", xxh3_64(format!("{facts:?}").as_bytes()) >> 16);
        };
        add(&(filled, membership, &self.named_by));
        if let Some(toast) = &self.toast {
            add(toast);
        }
        pristine.iter().for_each(|part| add(&(part.oid, &part.attached_by)));
        // ALTER TYPE … USING leaves only two traces: a new file, and a new row in pg_attribute.
        let is_rewritten = self.parts.iter().any(Part::is_rewritten);
        for column in self.columns.iter().filter(|column| self.sends(column)) {
            let altered_by = column.altered_by.as_ref().filter(|_| is_rewritten);
            add(&(column.number, &column.name, column.type_oid, altered_by));
            types.labels(column.type_oid).iter().enumerate().for_each(|label| add(&label));
        }
        revision
    }

    fn flaw(&self, what: &str, fix: String) -> Option<Flaw> {
        Some(Flaw { message: format!("{} {what}", self.id), fix })
    }
}

impl Part {
    fn is_rewritten(&self) -> bool {
        self.file != 0 && self.file != self.oid
    }
}

impl Flaw {
    pub(super) fn into_text(self) -> String {
        format!("{}. To mend that: {}", self.message, self.fix)
    }
}

fn full_identity<'a>(parts: impl Iterator<Item = &'a Part>) -> Option<String> {
    let alter =
        |part: &Part| format!("ALTER TABLE {} REPLICA IDENTITY FULL;", table_name(&part.id));
    Some(parts.map(alter).collect::<Vec<_>>().join(" ")).filter(|sql| !sql.is_empty())
}
