//! Lists what a source has.

use rowonce_wire::datastream::discover_connection_profile_request::{
    DataObject as Given, Hierarchy, Target,
};
use rowonce_wire::datastream::discover_connection_profile_response::DataObject;
use rowonce_wire::datastream::{
    DiscoverConnectionProfileRequest, DiscoverConnectionProfileResponse,
};
use rowonce_wire::{Code, Status};

use super::tree::{Found, Tree};
use super::validation::in_time;
use super::{Api, Result, connection, invalid, name, refused, required};
use crate::source::{Connection, Engine, ErrorKind, Scope, Table};
use crate::{Mode, Pattern, Selection};

const TABLES: i32 = 2;
const COLUMNS: i32 = 3;

impl Api {
    pub(super) async fn discover(
        &self,
        request: DiscoverConnectionProfileRequest,
    ) -> Result<DiscoverConnectionProfileResponse> {
        name::check(&request.parent, name::LOCATION)?;
        let profile = match request.target {
            Some(Target::ConnectionProfile(profile)) => profile,
            Some(Target::ConnectionProfileName(name)) => {
                self.unseal(&self.saved_profile(&name).await?).await?
            }
            None => return Err(required("connectionProfile or connectionProfileName")),
        };
        let (database, connection) = connection::read(&profile)?
            .ok_or_else(|| invalid("only the profile of a source can be discovered"))?;
        let depth = match request.hierarchy {
            Some(Hierarchy::FullHierarchy(true)) => COLUMNS,
            Some(Hierarchy::HierarchyDepth(..0)) => {
                return Err(invalid("hierarchyDepth cannot be negative"));
            }
            Some(Hierarchy::HierarchyDepth(depth)) => depth.clamp(1, COLUMNS),
            _ => 1,
        };
        let include = match (database, &request.data_object) {
            (_, None) => Vec::new(),
            (Engine::Postgres, Some(Given::PostgresqlRdbms(tree))) => tree.patterns(),
            (Engine::Mysql, Some(Given::MysqlRdbms(tree))) => tree.patterns(),
            (Engine::Oracle, Some(Given::OracleRdbms(tree))) => tree.patterns(),
            _ => {
                return Err(invalid(format_args!(
                    "this profile's tree is {}Rdbms",
                    database.prefix()
                )));
            }
        };
        let selection = Selection { include: include.clone(), exclude: Vec::new() };
        let found = prune(tables(database, connection, selection).await?, &include, depth);
        let tree = match database {
            Engine::Postgres => DataObject::PostgresqlRdbms(Tree::of(found)),
            Engine::Mysql => DataObject::MysqlRdbms(Tree::of(found)),
            Engine::Oracle => DataObject::OracleRdbms(Tree::of(found)),
        };
        Ok(DiscoverConnectionProfileResponse { data_object: Some(tree) })
    }
}

pub(super) async fn tables(
    database: Engine,
    connection: Connection,
    selection: Selection,
) -> Result<Vec<Table>> {
    let scope = Scope::new(selection, Mode::Merge);
    let source = connection::source(&database.default_config(), connection, scope)?;
    in_time("the source", source.tables()).await?.map_err(|error| match error.kind {
        ErrorKind::Unavailable => Status::new(Code::Unavailable, error),
        _ => refused(error),
    })
}

/// Keeps `depth` levels below the deepest node of the given tree that names each table.
fn prune(mut tables: Vec<Table>, given: &[Pattern], depth: i32) -> Found {
    tables.sort_by(|a, b| a.id.cmp(&b.id));
    let mut found = Found::new();
    for mut table in tables {
        let nodes = given.iter().filter(|pattern| pattern.matches(&table.id));
        let level = nodes.map(|it| if it.table.is_empty() { 1 } else { TABLES }).max().unwrap_or(0);
        if level + depth < COLUMNS {
            table.columns.clear();
        }
        let schema = found.entry(table.id.schema.clone()).or_default();
        schema.extend((level + depth >= TABLES).then_some(table));
    }
    found
}
