//! Opens the files, and settles which columns they go to.

use std::fs;

use rowonce_rows::schema::fold_name;
use rowonce_rows::{Field, Mode, Schema, Type};
use rowonce_transport::Table;
use rowonce_wire::TableName;

use super::{Event, Load, LoadError, Pass, blocking, rejects};
use crate::input::{Bound, Input, InputError, Position};

/// Files that are matched to a table, which may not exist yet.
pub(super) struct Target {
    pub(super) name: TableName,
    pub(super) existing: Option<Table>,
    pub(super) schema: Schema,
    pub(super) input: Input,
    pub(super) bound: Bound,
}

impl Target {
    /// Changes nothing at the destination.
    pub(super) async fn survey(load: &Load) -> Result<Self, LoadError> {
        let name = load.client.table_name(&load.table)?;
        let existing = load.client.find_table(&load.table).await?;
        let input = open(load).await?;
        let schema = match (&existing, &load.schema) {
            (Some(table), _) => columns_of(table, load)?,
            (None, Some(given)) => given.clone(),
            (None, None) => infer(load, &input).await?,
        };
        let bound = bind(&input, &schema).await?;
        Ok(Self { name, existing, schema, input, bound })
    }

    /// The table, created if it was missing.
    pub(super) async fn table(&mut self, load: &Load) -> Result<Table, LoadError> {
        if let Some(table) = &self.existing {
            return Ok(table.clone());
        }
        let table = load.client.create_table(&load.table, &self.schema).await?;
        if table.schema == self.schema {
            load.tell(Event::Created(&table.schema));
        } else {
            // Someone else was faster.
            self.schema = columns_of(&table, load)?;
            self.bound = bind(&self.input, &self.schema).await?;
            self.existing = Some(table.clone());
        }
        Ok(table)
    }
}

async fn open(load: &Load) -> Result<Input, LoadError> {
    let load = load.clone();
    blocking(move || {
        if let Some(path) = &load.rejects {
            rejects::check_path(path, &load.files)?;
        }
        let sizes = load.files.iter().filter_map(|path| Some(fs::metadata(path).ok()?.len()));
        load.tell(Event::Began { pass: Pass::Fingerprint, total_bytes: sizes.sum() });
        Ok(Input::open(&load.files, load.read.clone(), load.on_progress())?)
    })
    .await
}

async fn infer(load: &Load, input: &Input) -> Result<Schema, LoadError> {
    load.tell(Event::Began { pass: Pass::Infer, total_bytes: input.total_bytes() });
    let (input, on_progress) = (input.clone(), load.on_progress());
    let load = load.clone();
    blocking(move || match input.infer(on_progress) {
        Err(error @ InputError::NoColumns { .. }) => {
            Err(first_bad_record(&load).unwrap_or(error.into()))
        }
        inferred => Ok(inferred?),
    })
    .await
}

/// Where no record is well-formed, the first one's fault says more than that there are no columns.
fn first_bad_record(load: &Load) -> Option<LoadError> {
    let (mut options, any) = (load.read.clone(), "no such column:STRING".parse().ok()?);
    options.ignore_unknown_values = true;
    let input = Input::open(&load.files, options, std::sync::Arc::new(|_| {})).ok()?;
    let mut chunks = input.bind(&any).ok()?.encode(Position::default()).map_while(Result::ok);
    let reject = chunks.find_map(|chunk| chunk.rejects.into_iter().next())?;
    Some(LoadError::BadRecord { reject: reject.into(), allowed: 0 })
}

async fn bind(input: &Input, schema: &Schema) -> Result<Bound, LoadError> {
    let (input, schema) = (input.clone(), schema.clone());
    blocking(move || Ok(input.bind(&schema)?)).await
}

/// The table's schema, unless the load was given another.
fn columns_of(table: &Table, load: &Load) -> Result<Schema, LoadError> {
    let given = load.schema.as_ref();
    match given.and_then(|given| first_difference(table.schema.fields(), given.fields(), "")) {
        Some(difference) => Err(LoadError::OtherSchema { table: table.name.clone(), difference }),
        None => Ok(table.schema.clone()),
    }
}

/// Order counts, since it decides where the fields of a CSV file without a header go.
fn first_difference(actual: &[Field], given: &[Field], parent: &str) -> Option<String> {
    let show = |field: Option<&Field>| match field {
        Some(Field { name, kind, mode: Mode::Repeated, .. }) => {
            format!("{parent}{name} ARRAY<{kind}>")
        }
        Some(Field { name, kind, .. }) => format!("{parent}{name} {kind}"),
        None => "no further column".into(),
    };
    (0..actual.len().max(given.len())).find_map(|index| {
        let (actual, given) = (actual.get(index), given.get(index));
        if let Some((actual, given)) = actual.zip(given)
            && fold_name(&actual.name) == fold_name(&given.name)
            && (actual.mode == Mode::Repeated) == (given.mode == Mode::Repeated)
        {
            match (&actual.kind, &given.kind) {
                (Type::Struct(ours), Type::Struct(theirs)) => {
                    return first_difference(ours, theirs, &format!("{parent}{}.", actual.name));
                }
                (ours, theirs) if ours == theirs => return None,
                _ => {}
            }
        }
        Some(format!("it has {} where the schema has {}", show(actual), show(given)))
    })
}
