//! Scheduled transfers of files that keep arriving.

use std::fs;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use jiff::Timestamp;
use serde_json::{Value, json};
use tokio::time::sleep;

use super::Work;
use crate::history::{Event, Promise};

/// The shortest that the source allows. Several configs, a little apart, give more slots.
const INTERVAL_SECONDS: i64 = 60;
const CONFIGS: i64 = 3;
const ROWS_PER_FILE: u64 = 50;

pub(super) struct Config {
    pub(super) table: String,
    name: String,
    first_slot: i64,
}

impl Work<'_> {
    pub(super) async fn create_transfers(&self) -> Result<Vec<Config>> {
        let mut configs = Vec::new();
        for number in 0..CONFIGS {
            let (id, first_slot) = (format!("files{number}"), now() + 5 + 5 * number);
            let table = format!("w.{id}");
            self.create_table(&table, Promise::Once).await?;
            let config = json!({
                "displayName": id, "dataSourceId": "local_files", "destinationDatasetId": "w",
                "params": {"data_path": format!("{table}-*.csv"), "destination_table_name_template": id},
                "schedule": "every 1 minutes",
                "scheduleOptions": {"startTime": Timestamp::from_second(first_slot)?.to_string()},
            });
            let config =
                self.rest("/v1/projects/local/locations/us/transferConfigs", config).await?;
            let name = config["name"].as_str().context("a config has no name")?.into();
            configs.push(Config { table, name, first_slot });
        }
        Ok(configs)
    }

    pub(super) async fn transfer(&self, config: &Config) {
        let (table, mut rows) = (&config.table, 0);
        while rows == 0 || !self.is_calm() {
            self.deliver(table, rows).expect("the harness's own folder is writable");
            rows += ROWS_PER_FILE;
            sleep(Duration::from_secs(1)).await;
            if rows % (5 * ROWS_PER_FILE) == 0
                && let Err(error) = self.run_by_hand(config).await
            {
                self.record_failure(table, &error);
            }
        }
        let last_run = async || {
            let run = format!("/v1/{}", self.run_by_hand(config).await?);
            loop {
                let run = self.rest(&run, Value::Null).await?;
                if run["state"] != "PENDING" && run["state"] != "RUNNING" {
                    ensure!(run["state"] == "SUCCEEDED", "{run}");
                    return Ok(());
                }
                sleep(Duration::from_millis(200)).await;
            }
        };
        let slots: Vec<_> =
            (config.first_slot..now() - 1).step_by(INTERVAL_SECONDS as usize).collect();
        self.persist(table, last_run).await;
        self.acknowledge(table, &(0..rows));
        let mut runs = self.persist(table, async || self.run_times(config).await).await;
        runs.retain(|time| *time >= config.first_slot && Some(time) <= slots.last());
        self.record(Event::Runs { config: table.clone(), slots, runs });
    }

    fn deliver(&self, table: &str, first: u64) -> std::io::Result<()> {
        let ids = first..first + ROWS_PER_FILE;
        let unfinished = self.site.folder.join(table);
        fs::write(&unfinished, ids.clone().map(|id| format!("0,{id},a\n")).collect::<String>())?;
        self.offer(table, &ids, true);
        fs::rename(unfinished, self.site.folder.join(format!("files/{table}-{first:09}.csv")))
    }

    /// Its run time lies before every slot.
    async fn run_by_hand(&self, config: &Config) -> Result<String> {
        let time = Timestamp::from_second(now() - 10_000_000)?.to_string();
        let path = format!("/v1/{}:startManualRuns", config.name);
        let answer = self.rest(&path, json!({"requestedRunTime": time})).await?;
        Ok(answer["runs"][0]["name"].as_str().context("no run was made")?.into())
    }

    async fn run_times(&self, config: &Config) -> Result<Vec<i64>> {
        let (mut times, mut token) = (Vec::new(), String::new());
        loop {
            let page = self
                .rest(&format!("/v1/{}/runs?pageToken={token}", config.name), Value::Null)
                .await?;
            for run in page["transferRuns"].as_array().into_iter().flatten() {
                let time = run["runTime"].as_str().context("a run has no time")?;
                times.push(time.parse::<Timestamp>()?.as_second());
            }
            match page["nextPageToken"].as_str() {
                None | Some("") => return Ok(times),
                Some(next) => token = next.into(),
            }
        }
    }
}

fn now() -> i64 {
    Timestamp::now().as_second()
}
