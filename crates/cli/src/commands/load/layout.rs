//! The flags that partition and cluster a new table.

use rowonce::Settings;
use serde_json::{Value, json};

#[derive(clap::Args)]
#[command(next_help_heading = "A new table")]
pub(super) struct Layout {
    /// Partition it by this DATE, DATETIME or TIMESTAMP column [default: by the time of loading]
    #[arg(long, value_name = "COLUMN")]
    time_partitioning_field: Option<String>,

    /// The length of a partition [default: DAY]
    #[arg(long, ignore_case = true, value_name = "UNIT")]
    #[arg(value_parser = ["HOUR", "DAY", "MONTH", "YEAR"])]
    time_partitioning_type: Option<String>,

    /// How long Google keeps a partition
    #[arg(long, value_name = "SECONDS")]
    time_partitioning_expiration: Option<u32>,

    /// Partition it by ranges of an INT64 column
    #[arg(long, value_name = "COLUMN,START,END,INTERVAL", value_parser = parse_range)]
    #[arg(conflicts_with_all = [
        "time_partitioning_field", "time_partitioning_type", "time_partitioning_expiration",
    ])]
    range_partitioning: Option<Value>,

    /// Have Google refuse queries that read all partitions
    #[arg(long)]
    require_partition_filter: bool,

    /// Cluster it by up to four columns
    #[arg(long, value_name = "COLUMN,...", value_delimiter = ',')]
    clustering_fields: Vec<String>,
}

impl Layout {
    /// A flag that only Google acts on, if one is given.
    pub(super) fn only_for_google(&self) -> Option<&'static str> {
        let expiration =
            self.time_partitioning_expiration.map(|_| "--time-partitioning-expiration");
        expiration.or(self.require_partition_filter.then_some("--require-partition-filter"))
    }

    pub(super) fn settings(&self) -> Settings {
        let millis = |seconds| (u64::from(seconds) * 1000).to_string();
        let mut by_time = given([
            ("type", self.time_partitioning_type.as_ref().map(|unit| unit.to_uppercase())),
            ("field", self.time_partitioning_field.clone()),
            ("expirationMs", self.time_partitioning_expiration.map(millis)),
        ]);
        if !by_time.is_empty() {
            by_time.entry("type").or_insert("DAY".into());
        }
        let clustering = Some(&self.clustering_fields).filter(|fields| !fields.is_empty());
        given([
            ("timePartitioning", Some(by_time).filter(|it| !it.is_empty()).map(Value::from)),
            ("rangePartitioning", self.range_partitioning.clone()),
            ("requirePartitionFilter", self.require_partition_filter.then_some(true.into())),
            ("clustering", clustering.map(|fields| json!({ "fields": fields }))),
        ])
    }
}

fn given<const N: usize>(values: [(&str, Option<impl Into<Value>>); N]) -> Settings {
    values.into_iter().filter_map(|(name, value)| Some((name.into(), value?.into()))).collect()
}

fn parse_range(text: &str) -> Result<Value, &'static str> {
    const FORM: &str = "give a column and three whole numbers, with START below END: id,0,1000,10";
    let (field, numbers) = text.split_once(',').ok_or(FORM)?;
    let numbers: Result<Vec<i64>, _> = numbers.split(',').map(|it| it.trim().parse()).collect();
    match numbers.as_deref() {
        Ok(&[start, end, interval]) if start < end && interval > 0 => {
            let [start, end, interval] = [start, end, interval].map(|it| it.to_string());
            Ok(json!({"field": field, "range": {"start": start, "end": end, "interval": interval}}))
        }
        _ => Err(FORM),
    }
}
