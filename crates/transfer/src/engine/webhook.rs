//! Reports each ended run, at least once.

use std::time::Duration;

use futures_util::future::join_all;
use reqwest::header::CONTENT_TYPE;
use reqwest::redirect::Policy;
use rowonce_api::{Result, invalid, reflect};
use rowonce_load::input::prepare_tls;
use rowonce_wire::transfer::TransferRun;
use url::Url;

use crate::service::Service;
use crate::store::{Report, key};
use crate::time::{self, DAY, MINUTE, Micros, SECOND};

const TIMEOUT: Duration = Duration::from_secs(10);
/// While a report is on its way, others leave it alone for this long.
const RESERVED_FOR: Micros = 15 * SECOND;
const MAX_DELAY: Micros = 10 * MINUTE;
/// From the end of the run.
const GIVE_UP_AFTER: Micros = DAY;
const REPORTS_AT_ONCE: usize = 8;

/// A URL that ended runs are posted to. It may hold a secret, and is never printed.
#[derive(Clone)]
pub struct Webhook {
    url: Url,
    http: reqwest::Client,
}

impl Webhook {
    /// Takes an `http` or `https` URL.
    pub fn new(url: &str) -> Result<Self> {
        let url = Url::parse(url).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let url = url.ok_or_else(|| invalid("the webhook must be an http:// or https:// URL"))?;
        prepare_tls();
        let mut builder = reqwest::Client::builder().redirect(Policy::none()).timeout(TIMEOUT);
        if url.scheme() == "http" {
            // It then works on a machine that has no certificates.
            builder = builder.tls_certs_only([]);
        }
        Ok(Self { url, http: builder.build().map_err(|it| invalid(causes(&it)))? })
    }

    async fn post(&self, run: &TransferRun) -> std::result::Result<(), String> {
        let body = reflect::to_json(run).map_err(|status| status.message)?.to_string();
        let request = (self.http.post(self.url.clone()).body(body))
            .header(CONTENT_TYPE, "application/json")
            .header("X-Event-Type", "TRANSFER_RUN_FINISHED")
            .header("X-Payload-Format", "JSON_API_V1");
        match request.send().await.map_err(|error| causes(&error.without_url()))?.status() {
            status if status.is_success() => Ok(()),
            status => Err(format!("it answered {status}")),
        }
    }
}

impl Service {
    pub(super) async fn report_due(&self) -> Result<Option<Micros>> {
        let Some(webhook) = &self.options.webhook else { return Ok(None) };
        let now = self.now();
        loop {
            let waiting = self.store.entries::<Report>(key::OUTBOX, "", REPORTS_AT_ONCE).await?;
            let due = &waiting[..waiting.partition_point(|it| time::of_key(&it.0) <= now)];
            if due.is_empty() {
                return Ok(waiting.first().map(|(place, _)| time::of_key(place)));
            }
            let reports = due.iter().map(|(place, report)| self.report(webhook, place, report));
            join_all(reports).await.into_iter().collect::<Result<()>>()?;
        }
    }

    async fn report(&self, webhook: &Webhook, place: &str, report: &Report) -> Result<()> {
        let (key, reserved) = (format!("{}{place}", key::OUTBOX), self.now() + RESERVED_FOR);
        if !self.put_off(&key, Some(reserved), report.tries + 1).await? {
            return Ok(());
        }
        let Err(problem) = webhook.post(&report.run).await else {
            return self.put_off(&report.key(reserved), None, 0).await.map(drop);
        };
        let again = self.now() + (SECOND << report.tries.min(20)).min(MAX_DELAY);
        let again =
            Some(again).filter(|at| at - time::from_proto(report.run.end_time) < GIVE_UP_AFTER);
        let (run, is_retried) = (&report.run.name, again.is_some());
        tracing::warn!(run, problem, is_retried, "the webhook did not take a run");
        self.put_off(&report.key(reserved), again, report.tries + 1).await.map(drop)
    }

    /// Moves a report to a later time or drops it, unless another process has.
    async fn put_off(&self, key: &str, until: Option<Micros>, tries: u32) -> Result<bool> {
        let mut txn = self.store.begin();
        let Some(mut report) = txn.get::<Report>(key).await? else { return Ok(false) };
        txn.remove::<Report>(key);
        if let Some(until) = until {
            report.tries = tries;
            txn.put(&report.key(until), &report);
        }
        txn.commit().await
    }
}

fn causes(error: &dyn std::error::Error) -> String {
    error.source().map_or_else(|| error.to_string(), |cause| format!("{error}: {}", causes(cause)))
}
