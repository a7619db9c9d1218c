//! A consumer as a stream of records.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};
use std::time::Duration;
use std::{fmt, vec};

use futures_util::future::BoxFuture;
use futures_util::stream::FusedStream;
use futures_util::{FutureExt, Stream};
use rowonce_group::member::Receipt;
use tokio::sync::Mutex;

use super::{Bundle, Consumer, Record};
use crate::Result;

/// An empty bundle now and then lets [`RecordStream::commit`] pass over what was no event.
const WAIT: Duration = Duration::from_secs(10);

/// A [`Consumer`] as a [`Stream`] of records. It waits for more for ever, and ends after an error.
///
/// No commit passes a record that the stream has not handed out. With automatic commit, a batch is
/// committed when the caller asks for the record after its last. So finish with each record before
/// taking the next, and do not read ahead as `buffered` does.
///
/// ```
/// # #[tokio::main] async fn main() -> rowonce::Result<()> {
/// # let warehouse = rowonce::testing::TestWarehouse::new().await?;
/// # let client = warehouse.client();
/// # let orders = client.writer::<()>("shop.orders").create_with(&"id:INT64".parse()?);
/// # let orders = orders.ordered().await?;
/// # orders.write_json(r#"{"id": 1}"#).await?;
/// # orders.finish().await?;
/// use futures_util::TryStreamExt;
/// use rowonce::consumer::Start;
///
/// let consumer = client.consumer("audit").table("shop.orders", Start::Earliest).build().await?;
/// let mut records = consumer.into_stream(500);
/// while let Some(record) = records.try_next().await? {
///     println!("{:?}", record.row::<serde_json::Value>()?);
/// #   break;
/// }
/// records.close().await?;
/// # Ok(()) }
/// ```
#[must_use = "a stream does nothing until it is polled"]
pub struct RecordStream {
    /// Shared only with `polling`, so that dropping that gives it back.
    consumer: Arc<Mutex<Consumer>>,
    polling: Option<BoxFuture<'static, Result<Bundle>>>,
    batch: u32,
    records: vec::IntoIter<Record>,
    /// The last bundle, until all its records are handed out.
    begun: Option<Receipt>,
    /// The last bundle whose records were all handed out.
    finished: Option<Receipt>,
    has_failed: bool,
}

impl RecordStream {
    pub(super) fn new(consumer: Consumer, batch: u32) -> Self {
        Self {
            consumer: Arc::new(Mutex::new(consumer)),
            polling: None,
            batch,
            records: Vec::new().into_iter(),
            begun: None,
            finished: None,
            has_failed: false,
        }
    }

    /// Commits every batch whose records were all handed out.
    pub async fn commit(&mut self) -> Result<()> {
        self.polling = None;
        match self.finished.clone() {
            Some(receipt) => self.consumer.lock().await.commit_receipt(receipt).await,
            None => Ok(()),
        }
    }

    /// Leaves the group. A batch that was handed out only in part will be delivered again.
    pub async fn close(self) -> Result<()> {
        self.into_consumer().await?.close().await
    }

    /// Gives the consumer back, for example to [`rejoin`](Consumer::rejoin) after an error. In the
    /// middle of a batch it is first [reset](Consumer::reset), so that it skips nothing.
    pub async fn into_consumer(self) -> Result<Consumer> {
        drop(self.polling);
        let consumer = Arc::into_inner(self.consumer).expect("the poll that shared it is dropped");
        let mut consumer = consumer.into_inner();
        if self.begun.is_some() {
            consumer.reset().await?;
        }
        Ok(consumer)
    }

    fn poll_batch(&mut self, context: &mut Context<'_>) -> Poll<Result<()>> {
        let polling = self.polling.get_or_insert_with(|| {
            let (consumer, batch) = (self.consumer.clone(), self.batch);
            async move { consumer.lock().await.poll(batch, WAIT).await }.boxed()
        });
        let polled = ready!(polling.poll_unpin(context));
        self.polling = None;
        let bundle = polled?;
        self.begun = Some(bundle.receipt().clone());
        self.records = bundle.records().collect::<Result<Vec<_>>>()?.into_iter();
        Poll::Ready(Ok(()))
    }
}

impl Stream for RecordStream {
    type Item = Result<Record>;

    fn poll_next(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        while !self.has_failed {
            let record = self.records.next();
            if self.records.len() == 0 && self.begun.is_some() {
                self.finished = self.begun.take();
            }
            if let Some(record) = record {
                return Poll::Ready(Some(Ok(record)));
            }
            if let Err(error) = ready!(self.poll_batch(context)) {
                self.has_failed = true;
                return Poll::Ready(Some(Err(error)));
            }
        }
        Poll::Ready(None)
    }
}

impl FusedStream for RecordStream {
    fn is_terminated(&self) -> bool {
        self.has_failed
    }
}

impl fmt::Debug for RecordStream {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("RecordStream").field("batch", &self.batch).finish_non_exhaustive()
    }
}
