//! What a stream says about its destination: datasets, and the settings of new tables.

use rowonce_transport::Settings;
use rowonce_wire::DatasetName;
use rowonce_wire::datastream::big_query_destination_config::DatasetConfig;
use rowonce_wire::datastream::big_query_partitioning::Partitioning;
use rowonce_wire::datastream::stream::RuleSet;
use rowonce_wire::datastream::stream::rule_set::customization_rule::Rule;
use rowonce_wire::datastream::stream::rule_set::object_filter::FilterType;
use rowonce_wire::datastream::{BigQueryDestinationConfig, BigQueryPartitioning};
use serde_json::json;

use super::{Result, invalid, required, tree};
use crate::source::{Engine, TableId};
use crate::{Datasets, TableRule};

/// `project` is for the names that have none.
pub(super) fn datasets(config: &BigQueryDestinationConfig, project: &str) -> Result<Datasets> {
    match &config.dataset_config {
        Some(DatasetConfig::SingleTargetDataset(single)) => {
            let name = DatasetName::parse(&single.dataset_id, project).map_err(invalid)?;
            Ok(Datasets::Single(name.to_string()))
        }
        Some(DatasetConfig::SourceHierarchyDatasets(each)) => {
            let template = each.dataset_template.as_ref().filter(|it| !it.location.is_empty());
            let template = template.ok_or_else(|| required("datasetTemplate.location"))?;
            let project = each.project_id.as_deref().filter(|it| !it.is_empty()).unwrap_or(project);
            let prefix = template.dataset_id_prefix.clone();
            DatasetName::new(project, &format!("{prefix}_")).map_err(invalid)?;
            let mut settings = Settings::from_iter([("location".into(), json!(template.location))]);
            if !template.kms_key_name.is_empty() {
                let key = json!({"kmsKeyName": template.kms_key_name});
                settings.insert("defaultEncryptionConfiguration".into(), key);
            }
            Ok(Datasets::PerSchema { project: Some(project.into()), prefix, settings })
        }
        None => Err(required("singleTargetDataset or sourceHierarchyDatasets")),
    }
}

pub(super) fn rules(database: Engine, sets: &[RuleSet]) -> Result<Vec<TableRule>> {
    let mut tables = std::collections::BTreeMap::<TableId, Settings>::new();
    for set in sets {
        let table = table_of(database, set)?;
        let settings = tables.entry(table.clone()).or_default();
        for rule in &set.customization_rules {
            let (new, rivals) = match &rule.rule {
                Some(Rule::BigqueryPartitioning(it)) => {
                    (partitioning(it)?, &["timePartitioning", "rangePartitioning"][..])
                }
                Some(Rule::BigqueryClustering(it)) if (1..=4).contains(&it.columns.len()) => {
                    let clustering = ("clustering".into(), json!({"fields": it.columns}));
                    (Settings::from_iter([clustering]), &["clustering"][..])
                }
                Some(_) => return Err(invalid("bigqueryClustering takes one to four columns")),
                None => return Err(required("bigqueryPartitioning or bigqueryClustering")),
            };
            if rivals.iter().any(|key| settings.contains_key(*key)) {
                return Err(invalid(format_args!("{table} has two rules of one kind; keep one")));
            }
            settings.extend(new);
        }
    }
    Ok(tables.into_iter().map(|(table, settings)| TableRule { table, settings }).collect())
}

pub(super) fn table_of(database: Engine, set: &RuleSet) -> Result<TableId> {
    let filter = set.object_filter.as_ref().and_then(|it| it.filter_type.as_ref());
    tree::table_id(database, filter.map(|FilterType::SourceObjectIdentifier(it)| it))
}

fn partitioning(rule: &BigQueryPartitioning) -> Result<Settings> {
    let unit = |granularity: i32| {
        let units = ["DAY", "HOUR", "DAY", "MONTH", "YEAR"];
        let unit = usize::try_from(granularity).ok().and_then(|at| units.get(at).copied());
        unit.ok_or_else(|| invalid("partitioningTimeGranularity is an hour, day, month or year"))
    };
    let (key, value) = match &rule.partitioning {
        Some(Partitioning::IngestionTimePartition(it)) => {
            ("timePartitioning", json!({"type": unit(it.partitioning_time_granularity)?}))
        }
        Some(Partitioning::TimeUnitPartition(it)) if !it.column.is_empty() => {
            let unit = unit(it.partitioning_time_granularity)?;
            ("timePartitioning", json!({"type": unit, "field": it.column}))
        }
        Some(Partitioning::IntegerRangePartition(it)) if !it.column.is_empty() => {
            if it.start >= it.end || it.interval <= 0 {
                return Err(invalid("integerRangePartition needs start < end, and interval > 0"));
            }
            let [start, end, interval] = [it.start, it.end, it.interval].map(|it| it.to_string());
            let range = json!({"start": start, "end": end, "interval": interval});
            ("rangePartitioning", json!({"field": it.column, "range": range}))
        }
        _ => return Err(required("a kind of partition, with its column if it has one,")),
    };
    let filter =
        rule.require_partition_filter.then(|| ("requirePartitionFilter".into(), json!(true)));
    Ok([(key.into(), value)].into_iter().chain(filter).collect())
}
