//! An object's table in the destination: its name, its columns, and its creation.

use rowonce_client::Client;
use rowonce_rows::schema::{fold_name, legal_name};
use rowonce_rows::{Field, Schema, Type};
use rowonce_transport::{Dataset, Table as Described};
use rowonce_wire::{DatasetName, NameError, TableName};
use serde_json::json;
use xxhash_rust::xxh3::xxh3_128;

use super::Context;
use super::fault::{Fault, Result};
use crate::source::{Kind, Table, TableId};
use crate::state::Object;
use crate::{Datasets, Mode};

pub(crate) const METADATA: &str = "datastream_metadata";
/// The label that says which table of a source a table was made for.
const ORIGIN: &str = "rowonce_origin";
const MAX_CLUSTERING: usize = 4;

/// How a table's changes are stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Style {
    /// As upserts and deletes.
    Keyed,
    /// As rows that add or cancel a row, since it has no key to merge by.
    Keyless,
    /// As one row for each change.
    History,
}

/// A table in the destination, as it was last seen.
#[derive(Clone, Debug)]
pub(crate) struct Target {
    pub(crate) name: String,
    pub(crate) created_millis: i64,
    pub(crate) style: Style,
    pub(crate) schema: Schema,
    /// As the source names its columns.
    pub(crate) key: Vec<String>,
}

/// Where a column of the source goes.
pub(super) enum Place {
    At(usize),
    Missing(Field),
    /// The column of its name has another type.
    Misfit,
}

impl Style {
    pub(crate) fn of(mode: Mode, table: &Table) -> Self {
        match mode {
            Mode::AppendOnly => Self::History,
            Mode::Merge if table.key.is_empty() => Self::Keyless,
            Mode::Merge => Self::Keyed,
        }
    }

    /// The order of its fields is that in which rows are written.
    pub(super) fn metadata(self) -> Vec<Field> {
        let text = |name| Field::new(name, Type::String);
        let mut fields = vec![text("uuid"), Field::new("source_timestamp", Type::Int64)];
        match self {
            Self::Keyed => {}
            Self::Keyless => fields.push(Field::new("is_deleted", Type::Bool)),
            Self::History => fields.extend([
                text("change_sequence_number"),
                text("change_type"),
                text("sort_keys").repeated(),
            ]),
        }
        fields
    }
}

impl Mode {
    /// The one in which a table was written, if it has Datastream's metadata.
    pub(crate) fn of_copy(found: &Described) -> Option<Self> {
        let has_history = metadata_of(found)?.iter().any(|it| fold_name(&it.name) == "change_type");
        Some(if has_history { Self::AppendOnly } else { Self::Merge })
    }
}

impl Target {
    pub(crate) fn new(described: Described, mode: Mode, table: &Table) -> Self {
        Self {
            name: described.name.to_string(),
            created_millis: described.created_millis.unwrap_or_default(),
            style: Style::of(mode, table),
            schema: described.schema,
            key: table.key.clone(),
        }
    }

    /// Creates the object's table, and its dataset, unless they exist.
    pub(super) async fn create(context: &Context, object: &Object) -> Result<Described> {
        let Context { client, spec, .. } = context;
        let (name, table) = (client.table_name(&object.destination)?, &object.table);
        let style = Style::of(spec.mode, table);
        let own = table.columns.iter().filter_map(|it| Some((&it.name, it.kind?)));
        let own = own.map(|(name, kind)| field(style, &table.key, name, kind));
        let fields = own.chain([Field::new(METADATA, Type::Struct(style.metadata()))]);
        let schema = Schema::new(fields).map_err(rowonce_client::Error::from)?;
        let mut new = Described::new(name, schema);
        if style == Style::Keyed {
            let key: Vec<_> = table.key.iter().map(|name| legal_name(name)).collect();
            let clustering = &key[..key.len().min(MAX_CLUSTERING)];
            new.settings.insert("clustering".into(), json!({ "fields": clustering }));
            if let Some(seconds) = spec.freshness.map(|freshness| freshness.as_secs()) {
                let (hours, minutes) = (seconds / 3600, seconds / 60 % 60);
                let interval = format!("0-0 0 {hours}:{minutes}:{}", seconds % 60);
                new.settings.insert("maxStaleness".into(), interval.into());
            }
            new = new.with_primary_key(key);
        }
        new.settings.insert("labels".into(), json!({ ORIGIN: origin(context, object) }));
        let rules = spec.rules.iter().filter(|rule| rule.table == table.id);
        new.settings.extend(rules.flat_map(|rule| rule.settings.clone()));
        if let Datasets::PerSchema { settings, .. } = &spec.datasets {
            let mut dataset = Dataset::new(new.name.dataset().clone());
            dataset.settings.clone_from(settings);
            client.create_dataset(&dataset).await?;
        }
        Ok(client.create_table_with(&new).await?)
    }

    /// Adds columns that [`Self::place`] found missing.
    pub(super) async fn extend(&mut self, client: &Client, fields: Vec<Field>) -> Result<()> {
        if !fields.is_empty() {
            let columns = Schema::new(fields).map_err(rowonce_client::Error::from)?;
            self.schema = client.add_columns(&self.name, &columns).await?.schema;
        }
        Ok(())
    }

    /// The columns that it lacks, or `None` if one has another type.
    pub(super) fn missing<'a>(
        &self,
        columns: impl Iterator<Item = (&'a str, Kind)>,
    ) -> Option<Vec<Field>> {
        let mut missing = Vec::new();
        for (name, kind) in columns {
            match self.place(name, kind) {
                Place::At(_) => {}
                Place::Missing(field) => missing.push(field),
                Place::Misfit => return None,
            }
        }
        Some(missing)
    }

    pub(super) fn place(&self, name: &str, kind: Kind) -> Place {
        let find = |field: Field| match self.schema.position(&field.name) {
            None => Place::Missing(field),
            Some(at) if self.schema.fields()[at].kind == field.kind => Place::At(at),
            Some(_) => Place::Misfit,
        };
        let field = field(self.style, &self.key, name, kind);
        match find(field.clone()) {
            // A history cannot be made anew, so the values of each type get a column of their own.
            Place::Misfit if self.style == Style::History => {
                let name = format!("{}_{}", field.name, field.kind.name().to_lowercase());
                find(Field::new(name, field.kind))
            }
            place => place,
        }
    }
}

/// Fails unless the table is one that this object may write to. Returns whether rowonce made it.
pub(super) fn check_origin(context: &Context, found: &Described, object: &Object) -> Result<bool> {
    let refuse = |what: &str| {
        let way_out =
            "choose another dataset, or remove it if nobody needs it and start a backfill";
        Err(Fault::table("DESTINATION_TAKEN", format!("{} {what}; {way_out}", found.name)))
    };
    // A stream keeps its tables when its source moves to another address.
    let is_known = object.destination_created.is_some_and(|at| Some(at) == found.created_millis);
    let (own, mode) = (origin(context, object), context.spec.mode);
    let origin = found.settings.get("labels").and_then(|labels| labels[ORIGIN].as_str());
    match origin {
        _ if metadata_of(found).is_none() => refuse("exists, and was not made for replication"),
        Some(origin) if origin != own && !is_known => refuse(
            "is the copy of another table or database, or of this one under another host name",
        ),
        _ if Mode::of_copy(found) != Some(mode) => refuse("was made for the other write mode"),
        origin => Ok(origin.is_some()),
    }
}

/// Whether the table has the key and the metadata that the source's table needs.
pub(super) fn has_form(found: &Described, mode: Mode, table: &Table) -> bool {
    let style = Style::of(mode, table);
    let key =
        table.key.iter().filter(|_| style == Style::Keyed).map(|it| fold_name(&legal_name(it)));
    let form = |field: &Field| (fold_name(&field.name), field.kind.clone(), field.mode);
    let metadata = metadata_of(found).unwrap_or_default();
    found.primary_key().iter().map(|name| fold_name(name)).eq(key)
        && metadata.iter().map(form).eq(style.metadata().iter().map(form))
}

/// The name of a source's table in the destination.
pub(crate) fn name_of(
    project: &str,
    datasets: &Datasets,
    table: &TableId,
) -> Result<TableName, NameError> {
    let clean = |name: &str, keeps: fn(char) -> bool| name.replace(|it| !keeps(it), "_");
    let in_table = |it: char| it.is_alphanumeric() || matches!(it, '_' | '-' | ' ');
    match datasets {
        Datasets::Single(dataset) => {
            let id = clean(&format!("{}_{}", table.schema, table.name), in_table);
            DatasetName::parse(dataset, project)?.table(&id)
        }
        Datasets::PerSchema { project: own, prefix, .. } => {
            let between = if prefix.is_empty() { "" } else { "_" };
            let schema = clean(&table.schema, |it| it.is_ascii_alphanumeric());
            let project = own.as_deref().unwrap_or(project);
            let dataset = DatasetName::new(project, &format!("{prefix}{between}{schema}"))?;
            dataset.table(&clean(&table.name, in_table))
        }
    }
}

fn origin(context: &Context, object: &Object) -> String {
    format!("{:032x}", xxh3_128(format!("{} {}", context.source.origin(), object.id()).as_bytes()))
}

fn metadata_of(found: &Described) -> Option<&[Field]> {
    match &found.schema.fields()[found.schema.position(METADATA)?].kind {
        Type::Struct(fields) => Some(fields),
        _ => None,
    }
}

/// A key of a type that BigQuery cannot key on is kept as text.
fn field(style: Style, key: &[String], name: &str, kind: Kind) -> Field {
    let is_keyable =
        !matches!(kind, Kind::Float64 | Kind::Bytes | Kind::Time | Kind::Interval | Kind::Json);
    let is_text = !is_keyable && style == Style::Keyed && key.iter().any(|it| it == name);
    Field::new(legal_name(name), if is_text { Type::String } else { kind.into() })
}
