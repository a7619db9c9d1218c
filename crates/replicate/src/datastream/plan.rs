//! What a stream's resource asks of the engine.

use std::time::Duration;

use rowonce_wire::datastream::big_query_destination_config::WriteMode;
use rowonce_wire::datastream::cdc_strategy::StartPosition;
use rowonce_wire::datastream::cdc_strategy::specific_start_position::Position;
use rowonce_wire::datastream::destination_config::DestinationStreamConfig;
use rowonce_wire::datastream::source_config::SourceStreamConfig as Config;
use rowonce_wire::datastream::stream::BackfillStrategy;
use rowonce_wire::datastream::stream::backfill_all_strategy::ExcludedObjects;
use rowonce_wire::datastream::{CdcStrategy, Stream};

use super::tree::Tree;
use super::{Result, destination, invalid, name, required, unsupported};
use crate::source::{Engine, Start};
use crate::{Backfill, Mode, Pattern, Selection, Spec};

const DEFAULT_FRESHNESS: Duration = Duration::from_secs(900);
/// BigQuery's limit for `maxStaleness`.
const MAX_FRESHNESS: Duration = Duration::from_secs(24 * 60 * 60);
/// Where the first event of a binary log begins.
const BINLOG_START: i32 = 4;

/// A stream whose settings make sense.
#[derive(Clone)]
pub(super) struct Plan {
    pub(super) database: Engine,
    pub(super) source_profile: String,
    pub(super) destination_profile: String,
    pub(super) config: Config,
    pub(super) spec: Spec,
}

impl Plan {
    pub(super) fn new(stream: &Stream) -> Result<Self> {
        if !stream.customer_managed_encryption_key().is_empty() {
            let way_out = "leave it out, and set datasetTemplate.kmsKeyName for BigQuery's tables";
            return Err(unsupported("customerManagedEncryptionKey", way_out));
        }
        let (database, config) = source(stream)?;
        let target = stream.destination_config.as_ref();
        let Some(DestinationStreamConfig::BigqueryDestinationConfig(bigquery)) =
            target.and_then(|it| it.destination_stream_config.as_ref())
        else {
            return Err(required("destinationConfig.bigqueryDestinationConfig"));
        };
        let freshness = bigquery.data_freshness.map_or(Ok(DEFAULT_FRESHNESS), Duration::try_from);
        let freshness = freshness.ok().filter(|it| *it <= MAX_FRESHNESS);
        let freshness = freshness.ok_or_else(|| invalid("dataFreshness is from 0s to 86400s"))?;
        let project = name::last_id(name::ancestor(&stream.name, name::PROJECT));
        let defaults = Spec::new(&stream.name, destination::datasets(bigquery, project)?);
        let (selection, backfills) = scope(config)?;
        let spec = Spec {
            selection,
            backfill: backfill(database, stream)?,
            backfills_eagerly: false,
            mode: match bigquery.write_mode {
                Some(WriteMode::AppendOnly(_)) => Mode::AppendOnly,
                Some(WriteMode::Merge(_)) | None => Mode::Merge,
            },
            rules: destination::rules(database, &stream.rule_sets)?,
            freshness: Some(freshness).filter(|it| !it.is_zero()),
            max_backfills: if backfills == 0 { defaults.max_backfills } else { backfills },
            ..defaults
        };
        let [source_profile, destination_profile] = profile_names(stream).map(String::from);
        Ok(Self { database, source_profile, destination_profile, config: config.clone(), spec })
    }

    /// Where a run is told to begin, if anywhere.
    pub(super) fn start(&self, strategy: Option<CdcStrategy>) -> Result<Option<Start>> {
        let specific = match strategy.and_then(|it| it.start_position) {
            None => return Ok(None),
            Some(StartPosition::NextAvailableStartPosition(_)) => {
                return Ok(Some(Start::NextAvailable));
            }
            Some(_) if self.database == Engine::Postgres => {
                return Err(invalid(
                    "a PostgreSQL stream goes on where its slot stands; leave cdcStrategy out, and \
                     to skip changes give the stream a new replicationSlot first",
                ));
            }
            Some(StartPosition::MostRecentStartPosition(_)) => return Ok(Some(Start::MostRecent)),
            Some(StartPosition::SpecificStartPosition(it)) => it.position,
        };
        Ok(Some(match (self.database, specific) {
            (Engine::Mysql, Some(Position::MysqlLogPosition(it))) if !it.log_file.is_empty() => {
                let offset = it.log_position.filter(|&it| it != 0).unwrap_or(BINLOG_START);
                let offset =
                    offset.try_into().map_err(|_| invalid("logPosition cannot be negative"))?;
                Start::Binlog { file: it.log_file, offset }
            }
            (Engine::Mysql, Some(Position::MysqlGtidPosition(it))) if !it.gtid_set.is_empty() => {
                Start::Gtids(it.gtid_set)
            }
            (Engine::Oracle, Some(Position::OracleScnPosition(it))) if it.scn > 0 => {
                Start::Scn(it.scn.cast_unsigned())
            }
            (Engine::Mysql, _) => {
                return Err(required("mysqlLogPosition.logFile or mysqlGtidPosition.gtidSet"));
            }
            _ => return Err(required("a positive oracleScnPosition.scn")),
        }))
    }
}

/// The stream without what the engine has no use for, to tell whether an edit concerns that.
pub(super) fn settings(stream: &Stream) -> Stream {
    Stream {
        create_time: stream.create_time,
        source_config: stream.source_config.clone(),
        destination_config: stream.destination_config.clone(),
        backfill_strategy: stream.backfill_strategy.clone(),
        rule_sets: stream.rule_sets.clone(),
        ..Stream::default()
    }
}

/// Those of its source and its destination.
pub(super) fn profile_names(stream: &Stream) -> [&str; 2] {
    [
        stream.source_config.as_ref().map_or("", |it| &it.source_connection_profile),
        stream.destination_config.as_ref().map_or("", |it| &it.destination_connection_profile),
    ]
}

pub(super) fn source(stream: &Stream) -> Result<(Engine, &Config)> {
    let config = stream.source_config.as_ref().and_then(|it| it.source_stream_config.as_ref());
    config.and_then(|config| Some((Engine::of_config(config)?, config))).ok_or_else(|| {
        required("one of postgresqlSourceConfig, mysqlSourceConfig and oracleSourceConfig")
    })
}

/// The tables, and how many are copied at once.
fn scope(config: &Config) -> Result<(Selection, usize)> {
    fn select<T: Tree>(include: &Option<T>, exclude: &Option<T>) -> Selection {
        let patterns = |tree: &Option<T>| tree.iter().flat_map(T::patterns).collect();
        Selection { include: patterns(include), exclude: patterns(exclude) }
    }
    let (selection, readers, backfills) = match config {
        Config::PostgresqlSourceConfig(it) if it.replication_slot.is_empty() => {
            return Err(required("replicationSlot"));
        }
        Config::PostgresqlSourceConfig(it) if it.publication.is_empty() => {
            return Err(required("publication"));
        }
        Config::PostgresqlSourceConfig(it) => {
            (select(&it.include_objects, &it.exclude_objects), 0, it.max_concurrent_backfill_tasks)
        }
        Config::MysqlSourceConfig(it) => {
            let selection = select(&it.include_objects, &it.exclude_objects);
            (selection, it.max_concurrent_cdc_tasks, it.max_concurrent_backfill_tasks)
        }
        Config::OracleSourceConfig(it) => {
            let selection = select(&it.include_objects, &it.exclude_objects);
            (selection, it.max_concurrent_cdc_tasks, it.max_concurrent_backfill_tasks)
        }
        _ => return Err(required("the configuration of a source that rowonce supports")),
    };
    if ![readers, backfills].iter().all(|tasks| (0..=50).contains(tasks)) {
        return Err(invalid(
            "maxConcurrentBackfillTasks and maxConcurrentCdcTasks are from 0 to 50",
        ));
    }
    Ok((selection, backfills.unsigned_abs() as usize))
}

fn backfill(database: Engine, stream: &Stream) -> Result<Backfill> {
    let excluded = match &stream.backfill_strategy {
        Some(BackfillStrategy::BackfillAll(all)) => &all.excluded_objects,
        Some(BackfillStrategy::BackfillNone(_)) => return Ok(Backfill::None),
        None => return Err(required("backfillAll or backfillNone")),
    };
    let patterns: Vec<Pattern> = match (database, excluded) {
        (_, None) => Vec::new(),
        (Engine::Postgres, Some(ExcludedObjects::PostgresqlExcludedObjects(it))) => it.patterns(),
        (Engine::Mysql, Some(ExcludedObjects::MysqlExcludedObjects(it))) => it.patterns(),
        (Engine::Oracle, Some(ExcludedObjects::OracleExcludedObjects(it))) => it.patterns(),
        _ => {
            let prefix = database.prefix();
            return Err(invalid(format_args!(
                "this stream's backfillAll takes {prefix}ExcludedObjects"
            )));
        }
    };
    if patterns.iter().flat_map(|it| &it.columns).any(|column| column != "*") {
        return Err(invalid(
            "backfillAll excludes only whole tables; leave columns out by excludeObjects",
        ));
    }
    Ok(Backfill::AllExcept(patterns))
}

#[cfg(test)]
mod tests {
    use rowonce_wire::datastream::cdc_strategy::SpecificStartPosition;
    use rowonce_wire::datastream::{MysqlGtidPosition, MysqlLogPosition, OracleScnPosition};

    use super::*;
    use crate::Datasets;

    #[test]
    fn each_database_takes_its_own_positions() {
        let start = |database: Engine, position: &StartPosition| {
            let plan = Plan {
                database,
                source_profile: String::new(),
                destination_profile: String::new(),
                config: database.default_config(),
                spec: Spec::new("s", Datasets::Single("d".into())),
            };
            plan.start(Some(CdcStrategy { start_position: Some(position.clone()) })).ok().flatten()
        };
        let at =
            |it| StartPosition::SpecificStartPosition(SpecificStartPosition { position: Some(it) });
        let file = MysqlLogPosition { log_file: "log.2".into(), log_position: None };
        let gtids = MysqlGtidPosition { gtid_set: "0-1-5".into() };
        for (position, expected, takers) in [
            (
                StartPosition::NextAvailableStartPosition(<_>::default()),
                Start::NextAvailable,
                [true; 3],
            ),
            (
                StartPosition::MostRecentStartPosition(<_>::default()),
                Start::MostRecent,
                [false, true, true],
            ),
            (
                at(Position::MysqlLogPosition(file)),
                Start::Binlog { file: "log.2".into(), offset: 4 },
                [false, true, false],
            ),
            (
                at(Position::MysqlGtidPosition(gtids)),
                Start::Gtids("0-1-5".into()),
                [false, true, false],
            ),
            (
                at(Position::OracleScnPosition(OracleScnPosition { scn: 7 })),
                Start::Scn(7),
                [false, false, true],
            ),
        ] {
            assert_eq!(
                [Engine::Postgres, Engine::Mysql, Engine::Oracle].map(|it| start(it, &position)),
                takers.map(|takes| takes.then(|| expected.clone()))
            );
        }
    }
}
