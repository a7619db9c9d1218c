//! The arguments that name a database and its copy, which `replicate` and `verify` share.

pub(crate) mod url;

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Result, bail};
use rowonce::{Client, DatasetName};
use rowonce_replicate::source::{self, Connection, Engine, Scope, Secret, Source};
use rowonce_replicate::{Datasets, Mode, Pattern, Selection, Spec};

use crate::global::Global;
use crate::{Usage, secret};

#[derive(clap::Args)]
#[group(skip)]
pub(crate) struct Args {
    /// postgres://USER@HOST/DATABASE, mysql://USER@HOST/DATABASE (also MariaDB), or
    /// oracle://USER@HOST/SERVICE (never run against Oracle). It may end in ?sslmode=verify-full
    database_url: String,

    /// The dataset of the copies, which are named SCHEMA_TABLE
    dataset: String,

    /// Only these tables: TABLE or SCHEMA.TABLE, where * stands for any text [default: all]
    #[arg(long, value_name = "PATTERN")]
    include: Vec<String>,

    /// Not these tables, or as SCHEMA.TABLE.COLUMN not this column
    #[arg(long, value_name = "PATTERN")]
    exclude: Vec<String>,

    /// A file with the password; ROWONCE_DATABASE_PASSWORD may hold it, as may PGPASSWORD or MYSQL_PWD
    #[arg(long, env = "ROWONCE_DATABASE_PASSWORD_FILE", value_name = "FILE")]
    password_file: Option<PathBuf>,
}

/// What is particular to one kind of database.
#[derive(clap::Args)]
#[command(next_help_heading = "Options for one kind of database")]
pub(crate) struct Particulars {
    /// PostgreSQL: a replication slot of your own, in place of one that rowonce makes
    #[arg(long, requires = "publication", value_name = "NAME")]
    slot: Option<String>,

    /// PostgreSQL: the publication for --slot
    #[arg(long, requires = "slot", value_name = "NAME")]
    publication: Option<String>,

    /// MySQL and MariaDB: keep the position as GTIDs, which survive a failover
    #[arg(long)]
    gtid: bool,

    /// About how many rows a backfill reads between two points that it can resume at
    #[arg(long, hide = true, env = "ROWONCE_CHUNK_ROWS", value_parser = clap::value_parser!(u64).range(1..))]
    chunk_rows: Option<u64>,
}

#[derive(Clone)]
pub(crate) struct Database {
    engine: Engine,
    connection: Connection,
    pub(crate) dataset: DatasetName,
    pub(crate) spec: Spec,
}

impl Database {
    pub(crate) fn new(args: Args, mode: Mode, client: &Client, global: &Global) -> Result<Self> {
        let (engine, mut connection) = url::parse(&args.database_url)?;
        if let Some(path) = &args.password_file {
            connection.password =
                Secret(secret::read(path)?.lines().next().unwrap_or_default().into());
        } else if connection.password.0.is_empty() {
            let usual = match engine {
                Engine::Postgres => "PGPASSWORD",
                Engine::Mysql => "MYSQL_PWD",
                Engine::Oracle => "ORACLE_PASSWORD",
            };
            let found = ["ROWONCE_DATABASE_PASSWORD", usual].map(std::env::var);
            connection.password = Secret(found.into_iter().flatten().next().unwrap_or_default());
        }
        let dataset =
            DatasetName::parse(&args.dataset, client.project()).map_err(rowonce::Error::from)?;
        let mut database = Self {
            spec: Spec::new("", Datasets::Single(dataset.to_string())),
            engine,
            connection,
            dataset,
        };
        database.spec.name = format!("{} {} {}", global.kind(), database.dataset, database.place());
        (database.spec.mode, database.spec.selection) = (mode, database.selection(&args)?);
        Ok(database)
    }

    /// Its URL without the login.
    pub(crate) fn place(&self) -> String {
        let Connection { host, port, database, .. } = &self.connection;
        let scheme = ["postgres", "mysql", "oracle"][self.engine as usize];
        format!("{scheme}://{host}:{port}/{database}")
    }

    /// `id` tells this stream from every other that reads the database.
    #[cfg_attr(not(any(feature = "postgres", feature = "mysql")), allow(unused_variables))]
    pub(crate) fn source(&self, particulars: &Particulars, id: u64) -> Result<Arc<dyn Source>> {
        let is_misplaced = particulars.slot.is_some() && self.engine != Engine::Postgres
            || particulars.gtid && self.engine != Engine::Mysql;
        if is_misplaced {
            bail!(Usage("--slot is for PostgreSQL, and --gtid for MySQL and MariaDB".into()));
        }
        let mut scope = Scope::new(self.spec.selection.clone(), self.spec.mode);
        scope.chunk_rows = particulars.chunk_rows.unwrap_or(scope.chunk_rows);
        let connection = self.connection.clone();
        match self.engine {
            #[cfg(feature = "postgres")]
            Engine::Postgres => {
                let options = source::postgres::Options {
                    slot: particulars.slot.clone().unwrap_or_else(|| own_slot(id)),
                    publication: particulars.publication.clone().unwrap_or_else(|| own_slot(id)),
                    is_managed: particulars.slot.is_none(),
                };
                Ok(Arc::new(source::postgres::Postgres::new(connection, options, scope)))
            }
            #[cfg(feature = "mysql")]
            Engine::Mysql => {
                // Servers tend to have low ids.
                let server_id = id as u32 | 1 << 31;
                let options = source::mysql::Options { uses_gtids: particulars.gtid, server_id };
                Ok(Arc::new(source::mysql::Mysql::new(connection, options, scope)))
            }
            #[cfg(feature = "oracle")]
            Engine::Oracle => {
                let options = source::oracle::Options { streams_large_objects: true };
                Ok(Arc::new(source::oracle::Oracle::new(connection, options, scope)))
            }
            #[allow(unreachable_patterns, reason = "it depends on the features")]
            other => bail!("this rowonce was built without {other:?}; build it with that feature"),
        }
    }

    /// A mistyped exclusion would copy what was meant to stay out.
    pub(crate) async fn check_exclusions(
        &self,
        particulars: &Particulars,
        is_new: impl Fn(&Pattern) -> bool,
    ) -> Result<()> {
        let mut unfiltered = self.clone();
        let mut exclusions = std::mem::take(&mut unfiltered.spec.selection.exclude);
        let parts = |it: &Pattern| {
            [&it.schema, &it.table].into_iter().chain(&it.columns).cloned().collect::<Vec<_>>()
        };
        exclusions.retain(|it| is_new(it) && parts(it).iter().all(|part| !part.contains('*')));
        if exclusions.is_empty() {
            return Ok(());
        }
        unfiltered.spec.selection.include.clear();
        // Under another id, it finds no publication to add tables to.
        let tables = unfiltered.source(particulars, fastrand::u64(..))?.tables().await?;
        for pattern in exclusions {
            let mut named = tables.iter().filter(|table| pattern.matches(&table.id));
            let has_column = |table: &source::Table| {
                table.columns.iter().any(|it| pattern.names_column(&it.name))
            };
            if !named.any(|table| pattern.columns.is_empty() || has_column(table)) {
                let text = parts(&pattern).join(".");
                bail!(Usage(format!(
                    "--exclude {} names nothing in the database; write TABLE, SCHEMA.TABLE or \
                     SCHEMA.TABLE.COLUMN, with a * if it is yet to come",
                    text.trim_start_matches('.')
                )));
            }
        }
        Ok(())
    }

    /// The slot that rowonce keeps for the stream, if it keeps one.
    pub(crate) fn slot(&self, particulars: &Particulars, id: u64) -> Option<String> {
        (self.engine == Engine::Postgres && particulars.slot.is_none()).then(|| own_slot(id))
    }

    fn selection(&self, args: &Args) -> Result<Selection> {
        let home = match self.engine {
            Engine::Postgres => String::new(),
            Engine::Mysql => self.connection.database.clone(),
            Engine::Oracle => self.connection.user.to_uppercase(),
        };
        let pattern = |text: &String, parts| {
            let (schema, table, column) = match text.splitn(parts, '.').collect::<Vec<_>>()[..] {
                ref parts if parts.contains(&"") => {
                    return Err(Usage(format!(
                        "{text:?} is no pattern; write TABLE or SCHEMA.TABLE"
                    )));
                }
                [schema, table, column] => (schema, table, Some(column.to_owned())),
                [schema, table] => (schema, table, None),
                _ => (&home[..], &text[..], None),
            };
            Ok(Pattern {
                schema: schema.into(),
                table: table.into(),
                columns: column.into_iter().collect(),
            })
        };
        let mut include =
            args.include.iter().map(|it| pattern(it, 2)).collect::<Result<Vec<_>, _>>()?;
        if include.is_empty() && !home.is_empty() {
            include.push(Pattern { schema: home.clone(), ..Pattern::default() });
        }
        let exclude = args.exclude.iter().map(|it| pattern(it, 3)).collect::<Result<_, _>>()?;
        Ok(Selection { include, exclude })
    }
}

impl Particulars {
    pub(crate) fn has_small_chunks(&self) -> bool {
        self.chunk_rows.is_some()
    }
}

fn own_slot(id: u64) -> String {
    format!("rowonce_{id:016x}")
}
