//! The client, the writers and the consumer, for programs with no async runtime.
//!
//! A client runs one thread of its own, which sends rows while the program does other things. As
//! with any blocking call, none of these may be made from async code.
//!
//! ```
//! # let folder = tempfile::tempdir()?;
//! use rowonce::blocking::Client;
//! use serde_json::json;
//!
//! let (client, schema) = (Client::local(&folder)?, "id:INT64".parse()?);
//! let orders = client.writer("shop.orders", |writer| writer.create_with(&schema).ordered())?;
//! orders.write(&json!({"id": 1}))?;
//! orders.finish()?;
//! assert_eq!(client.wait(client.table("shop.orders"))?.rows, Some(1));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod consumer;

use std::fmt;
use std::ops::Deref;
use std::sync::Arc;

pub use consumer::Consumer;
use serde::Serialize;
use tokio::runtime;

use crate::writer::mode::{self, Appending, Changing, Resumable};
use crate::writer::row::Row;
use crate::writer::{self, ChangeType, SequenceNumber, Stats, WriterBuilder};
use crate::{Error, Result};

/// A [`crate::Client`] with a runtime of its own. Cheap to clone.
///
/// Pass any call of the async client, to which it dereferences, to [`Self::wait`].
#[derive(Clone, Debug)]
pub struct Client {
    inner: crate::Client,
    runtime: Arc<Runtime>,
}

/// A [`writer::Writer`] whose calls block. It dereferences to that for what needs no waiting, such as
/// `position` and `stats`.
///
/// End it with `finish`. Dropping the last clone flushes it instead, and cannot report a failure.
pub struct Writer<T: ?Sized, M> {
    inner: writer::Writer<T, M>,
    runtime: Arc<Runtime>,
    /// Counts the clones. It is taken when one is dropped.
    clones: Option<Arc<()>>,
}

#[derive(Debug)]
struct Runtime(Option<runtime::Runtime>);

impl Client {
    /// Opens a client in any way, such as `Client::open(builder.connect(url))`.
    pub fn open(opening: impl Future<Output = Result<crate::Client>>) -> Result<Self> {
        let mut builder = runtime::Builder::new_multi_thread();
        let runtime = builder.worker_threads(1).thread_name("rowonce").enable_all().build();
        let runtime = runtime.map_err(|error| Error::Config(format!("cannot start: {error}")))?;
        let runtime = Arc::new(Runtime(Some(runtime)));
        Ok(Self { inner: runtime.wait(opening)?, runtime })
    }

    /// See [`crate::Client::bigquery`].
    #[cfg(feature = "google")]
    pub fn bigquery() -> Result<Self> {
        Self::open(crate::Client::bigquery())
    }

    /// See [`crate::Client::connect`].
    pub fn connect(url: &str) -> Result<Self> {
        Self::open(crate::Client::connect(url))
    }

    /// See [`crate::Client::nosql`].
    pub fn nosql(endpoint: crate::NosqlEndpoint) -> Result<Self> {
        Self::open(crate::Client::nosql(endpoint))
    }

    /// See [`crate::Client::local`].
    #[cfg(feature = "local")]
    pub fn local(directory: impl AsRef<std::path::Path>) -> Result<Self> {
        Self::open(crate::Client::local(directory))
    }

    /// Opens a writer. `open` gives the builder its settings and its mode.
    pub fn writer<T: ?Sized, M, F>(
        &self,
        table: &str,
        open: impl FnOnce(WriterBuilder<T>) -> F,
    ) -> Result<Writer<T, M>>
    where
        F: Future<Output = Result<writer::Writer<T, M>>>,
    {
        let inner = self.wait(open(self.inner.writer(table)))?;
        Ok(Writer { inner, runtime: self.runtime.clone(), clones: Some(Arc::default()) })
    }

    /// Waits for any of the library's futures.
    pub fn wait<F: Future>(&self, future: F) -> F::Output {
        self.runtime.wait(future)
    }
}

impl<T: ?Sized, M: Appending> Writer<T, M> {
    /// See [`writer::Writer::write`].
    pub fn write(&self, row: &T) -> Result<()>
    where
        T: Serialize,
    {
        self.runtime.wait(self.inner.write(row))
    }

    /// See [`writer::Writer::write_json`].
    pub fn write_json(&self, object: impl AsRef<[u8]>) -> Result<()> {
        self.runtime.wait(self.inner.write_json(object))
    }

    /// See [`writer::Writer::write_row`].
    pub fn write_row(&self, row: impl Row) -> Result<()> {
        self.runtime.wait(self.inner.write_row(row))
    }

    /// See [`writer::Writer::write_batch`].
    #[cfg(feature = "arrow")]
    pub fn write_batch(&self, rows: &crate::arrow::RecordBatch) -> Result<()> {
        self.runtime.wait(self.inner.write_batch(rows))
    }
}

impl<T: ?Sized, M: Changing> Writer<T, M> {
    /// See [`writer::Writer::upsert`].
    pub fn upsert(&self, row: &T) -> Result<()>
    where
        T: Serialize,
    {
        self.runtime.wait(self.inner.upsert(row))
    }

    /// See [`writer::Writer::delete`].
    pub fn delete(&self, key: &(impl Serialize + ?Sized)) -> Result<()> {
        self.runtime.wait(self.inner.delete(key))
    }

    /// See [`writer::Writer::apply`].
    pub fn apply(
        &self,
        change: ChangeType,
        number: Option<SequenceNumber>,
        row: impl Row,
    ) -> Result<()> {
        self.runtime.wait(self.inner.apply(change, number, row))
    }
}

impl<T: ?Sized, M> Writer<T, M> {
    /// See [`writer::Writer::flush`].
    pub fn flush(&self) -> Result<()> {
        self.runtime.wait(self.inner.flush())
    }
}

impl<T: ?Sized, M: Resumable> Writer<T, M> {
    /// See [`writer::Writer::checkpoint`].
    pub fn checkpoint(&mut self, position: impl AsRef<[u8]>) -> Result<()> {
        self.runtime.wait(self.inner.checkpoint(position))
    }
}

macro_rules! finish {
    ($($mode:ident($($position:ident)?)),*) => {$(
        impl<T: ?Sized> Writer<T, mode::$mode> {
            /// Like the async writer's `finish`: waits for every accepted row, and closes the writer.
            pub fn finish(self $(, $position: impl AsRef<[u8]>)?) -> Result<Stats> {
                self.runtime.wait(self.inner.clone().finish($($position)?))
            }
        }
    )*};
}

finish!(AtLeastOnce(), Ordered(), Upsert());
finish!(ExactlyOnce(position), Atomic(position), ResumableUpsert(position));

impl Runtime {
    fn wait<F: Future>(&self, future: F) -> F::Output {
        let runtime = self.0.as_ref().expect("it is taken only when dropped");
        match runtime::Handle::try_current() {
            // A writer's callback, which may well write to another.
            Ok(_) => tokio::task::block_in_place(|| runtime.block_on(future)),
            Err(_) => runtime.block_on(future),
        }
    }
}

impl Drop for Runtime {
    /// Does not wait, since the last owner may be a callback on the runtime's own thread.
    fn drop(&mut self) {
        self.0.take().into_iter().for_each(runtime::Runtime::shutdown_background);
    }
}

impl<T: ?Sized, M> Drop for Writer<T, M> {
    /// The runtime may end with it, and then nothing would send the accepted rows.
    fn drop(&mut self) {
        if self.clones.take().and_then(Arc::into_inner).is_some() && !std::thread::panicking() {
            self.flush().ok();
        }
    }
}

impl Deref for Client {
    type Target = crate::Client;

    fn deref(&self) -> &crate::Client {
        &self.inner
    }
}

impl<T: ?Sized, M> Deref for Writer<T, M> {
    type Target = writer::Writer<T, M>;

    fn deref(&self) -> &Self::Target {
        &self.inner
    }
}

impl<T: ?Sized, M> Clone for Writer<T, M> {
    fn clone(&self) -> Self {
        Self {
            inner: self.inner.clone(),
            runtime: self.runtime.clone(),
            clones: self.clones.clone(),
        }
    }
}

impl<T: ?Sized, M> fmt::Debug for Writer<T, M> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.inner.fmt(f)
    }
}
