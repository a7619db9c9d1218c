//! Opens the files, and settles which columns they go to.

use std::sync::Once;

use rowonce_rows::Schema;
use rowonce_rows::change::{ChangePlan, ChangeType};
use rowonce_transport::{Settings, Table};
use rowonce_wire::TableName;

use super::{Event, Load, LoadError, Pass, blocking, columns, layout, rejects};
use crate::input::{Bound, Input, InputError, Listing, Position, add_missing};

/// Files that are matched to a table, which may not exist yet.
pub(super) struct Target {
    pub(super) name: TableName,
    pub(super) existing: Option<Table>,
    pub(super) schema: Schema,
    /// The paths of the columns that the existing table still lacks.
    pub(super) additions: Vec<String>,
    pub(super) input: Input,
    pub(super) bound: Bound,
    /// Whether all records have been found good enough.
    pub(super) is_checked: bool,
    pub(super) notes_told: Once,
}

impl Target {
    /// Changes nothing at the destination.
    pub(super) async fn survey(load: &Load) -> Result<Self, LoadError> {
        layout::check_arguments(load)?;
        let existing = load.client.find_table(&load.table).await?;
        existing.iter().try_for_each(|table| layout::check_existing(load, table))?;
        Self::matching(load, open(load).await?, existing).await
    }

    /// The table, created if it was missing.
    pub(super) async fn table(&mut self, load: &Load) -> Result<Table, LoadError> {
        if let Some(table) = &self.existing {
            return Ok(table.clone());
        }
        let table = load.client.create_table_with(&layout::new_table(load, &self.schema)?).await?;
        layout::check_existing(load, &table)?;
        if table.schema == self.schema {
            load.tell(Event::Created(&table.schema));
        } else {
            // Someone else was faster.
            *self = Self::matching(load, self.input.clone(), Some(table.clone())).await?;
        }
        Ok(table)
    }

    /// Gives the table the columns that it lacks.
    pub(super) async fn widen(&self, load: &Load) -> Result<Table, LoadError> {
        let patch = Settings::from_iter([("schema".into(), serde_json::json!(self.schema))]);
        let table = load.client.patch_table(&load.table, &patch).await?;
        load.tell(Event::Added(&self.additions));
        Ok(table)
    }

    async fn matching(
        load: &Load,
        input: Input,
        existing: Option<Table>,
    ) -> Result<Self, LoadError> {
        let (name, mut additions) = (load.table_name()?, Vec::new());
        let schema = match (&existing, &load.schema) {
            (Some(table), _) => columns_of(table, load, &input, &mut additions).await?,
            (None, Some(given)) => given.clone(),
            (None, None) => infer(load, &input).await?,
        };
        let rows = match &load.key[..] {
            [] => schema.clone(),
            // In this one the key is REQUIRED, so a record without it is a bad record.
            _ => changes(load, &schema)?.plan(ChangeType::Upsert).schema().clone(),
        };
        let opened = input.clone();
        let bound = blocking(move || Ok(opened.bind(&rows)?)).await?;
        let (is_checked, notes_told) = (false, Once::new());
        Ok(Self { name, existing, schema, additions, input, bound, is_checked, notes_told })
    }
}

pub(super) fn changes(load: &Load, schema: &Schema) -> Result<ChangePlan, LoadError> {
    ChangePlan::new(schema, &load.key).map_err(|error| {
        InputError::Usage(format!("--key: {error}; --dry-run without it shows the columns")).into()
    })
}

async fn open(load: &Load) -> Result<Input, LoadError> {
    if let Some(input) = &load.opened {
        return Ok(input.clone());
    }
    let load = load.clone();
    blocking(move || {
        let listing = Listing::of(&load.files)?;
        if let Some(path) = &load.rejects {
            rejects::check_path(path, &listing.paths())?;
        }
        load.tell(Event::Began { pass: Pass::Fingerprint, total_bytes: listing.total_bytes() });
        Ok(Input::open_listed(listing, load.read.clone(), load.on_progress())?)
    })
    .await
}

async fn infer(load: &Load, input: &Input) -> Result<Schema, LoadError> {
    load.tell(Event::Began { pass: Pass::Infer, total_bytes: input.total_bytes() });
    let (input, on_progress) = (input.clone(), load.on_progress());
    blocking(move || match input.infer(on_progress) {
        Err(error @ InputError::NoColumns { .. }) => {
            Err(first_bad_record(&input).unwrap_or(error.into()))
        }
        inferred => Ok(inferred?),
    })
    .await
}

/// Where no record is well-formed, the first one's fault says more than that there are no columns.
fn first_bad_record(input: &Input) -> Option<LoadError> {
    let (mut options, any) = (input.read_options(), "no such column:STRING".parse().ok()?);
    options.ignore_unknown_values = true;
    let input = input.with_options(options);
    let mut chunks = input.bind(&any).ok()?.encode(Position::default()).map_while(Result::ok);
    let reject = chunks.find_map(|chunk| chunk.rejects.into_iter().next())?;
    Some(LoadError::BadRecord { reject: reject.into(), allowed: 0 })
}

/// The table's schema, with what the load may add to it.
async fn columns_of(
    table: &Table,
    load: &Load,
    input: &Input,
    additions: &mut Vec<String>,
) -> Result<Schema, LoadError> {
    let own = table.schema.fields();
    let found = match &load.schema {
        Some(given) => given.fields().to_vec(),
        None if own.is_empty() => infer(load, input).await?.fields().to_vec(),
        None if !load.add_columns => Vec::new(),
        None => {
            load.tell(Event::Began { pass: Pass::Infer, total_bytes: input.total_bytes() });
            let (input, own, on_progress) =
                (input.clone(), table.schema.clone(), load.on_progress());
            blocking(move || Ok(input.widen(&own, on_progress)?)).await?.schema.fields().to_vec()
        }
    };
    let (mut widened, mut added) = (own.to_vec(), Vec::new());
    add_missing(&mut widened, &found, "", &mut added);
    additions.extend(added.into_iter().map(|(path, _)| path));
    let difference = load.schema.as_ref().and_then(|_| {
        // A table that was created without columns takes any.
        let may_add = load.add_columns || own.is_empty();
        columns::first_difference(if may_add { &widened } else { own }, &found, "")
    });
    match difference {
        Some(_) if columns::first_difference(&widened, &found, "").is_none() => {
            let problem = format!(
                "has no column named {}, which the schema gives; pass --add-columns to add it",
                additions.join(", ")
            );
            Err(LoadError::Table { table: table.name.clone(), problem })
        }
        Some(difference) => Err(LoadError::OtherSchema { table: table.name.clone(), difference }),
        None => Ok(Schema::new(widened).map_err(InputError::Schema)?),
    }
}
