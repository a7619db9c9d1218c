use std::sync::Arc;
use std::time::Duration;

use super::{Client, Runtime};
use crate::Result;
use crate::consumer::{self, Bundle, ConsumerBuilder, Start};

/// A [`consumer::Consumer`] whose calls block.
///
/// ```
/// # let folder = tempfile::tempdir()?;
/// use std::time::Duration;
///
/// use rowonce::blocking::Client;
/// use rowonce::consumer::Start;
///
/// let client = Client::local(&folder)?;
/// # let schema = "id:INT64".parse()?;
/// # let orders = client.writer("shop.orders", |it| it.create_with(&schema).ordered())?;
/// # orders.write(&serde_json::json!({"id": 1}))?;
/// # orders.finish()?;
/// let mut consumer = client.consumer("billing", |it| it.table("shop.orders", Start::Earliest))?;
/// let bundle = consumer.poll(500, Duration::from_secs(1))?;
/// assert_eq!(bundle.len(), 1);
/// consumer.close()?;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Debug)]
pub struct Consumer {
    inner: consumer::Consumer,
    runtime: Arc<Runtime>,
}

impl Client {
    /// Joins a group. `configure` gives the builder its tables and settings.
    pub fn consumer(
        &self,
        group: &str,
        configure: impl FnOnce(ConsumerBuilder) -> ConsumerBuilder,
    ) -> Result<Consumer> {
        let inner = self.wait(configure(self.inner.consumer(group)).build())?;
        Ok(Consumer { inner, runtime: self.runtime.clone() })
    }

    /// See [`crate::ClientCalls::delete_group`].
    pub fn delete_group(
        &self,
        group: &str,
        compartment: Option<&str>,
        force_stop: bool,
    ) -> Result<()> {
        self.wait(self.inner.delete_group(group, compartment, force_stop))
    }
}

impl Consumer {
    /// See [`consumer::Consumer::poll`].
    pub fn poll(&mut self, limit: u32, wait: Duration) -> Result<Bundle> {
        self.runtime.wait(self.inner.poll(limit, wait))
    }

    /// See [`consumer::Consumer::commit`].
    pub fn commit(&mut self, timeout: Duration) -> Result<()> {
        self.runtime.wait(self.inner.commit(timeout))
    }

    /// See [`consumer::Consumer::commit_bundle`].
    pub fn commit_bundle(&mut self, bundle: &Bundle) -> Result<()> {
        self.runtime.wait(self.inner.commit_bundle(bundle))
    }

    /// See [`consumer::Consumer::reset`].
    pub fn reset(&mut self) -> Result<()> {
        self.runtime.wait(self.inner.reset())
    }

    /// See [`consumer::Consumer::add_table`].
    pub fn add_table(
        &mut self,
        table: &str,
        compartment: Option<&str>,
        start: Start,
    ) -> Result<()> {
        self.runtime.wait(self.inner.add_table(table, compartment, start))
    }

    /// See [`consumer::Consumer::remove_table`].
    pub fn remove_table(&mut self, table: &str, compartment: Option<&str>) -> Result<()> {
        self.runtime.wait(self.inner.remove_table(table, compartment))
    }

    /// See [`consumer::Consumer::rejoin`].
    pub fn rejoin(&mut self) -> Result<()> {
        self.runtime.wait(self.inner.rejoin())
    }

    /// See [`consumer::Consumer::close`].
    pub fn close(&mut self) -> Result<()> {
        self.runtime.wait(self.inner.close())
    }
}
