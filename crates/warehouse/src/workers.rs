//! Plain threads for CPU work, so that tokio's workers stay free for the network.

use std::num::NonZero;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::LazyLock;
use std::thread;

use crossbeam_channel::Sender;
use rowonce_transport::Result;
use rowonce_wire::{Code, Status};
use tokio::sync::{Semaphore, SemaphorePermit, oneshot};

type Job = Box<dyn FnOnce() + Send>;

/// Each thread holds a decoded batch, so their number bounds memory.
const MAX_THREADS: usize = 8;
const MAX_QUEUED: usize = 256;

static PLACES: Semaphore = Semaphore::const_new(MAX_QUEUED);
static QUEUE: LazyLock<Sender<(Job, SemaphorePermit<'static>)>> = LazyLock::new(|| {
    let (queue, jobs) = crossbeam_channel::bounded::<(Job, _)>(MAX_QUEUED);
    for _ in 0..thread::available_parallelism().map_or(1, NonZero::get).min(MAX_THREADS) {
        let jobs = jobs.clone();
        // A panic fails its own job, and the thread goes on.
        let work =
            move || jobs.iter().for_each(|(job, _)| drop(catch_unwind(AssertUnwindSafe(job))));
        thread::Builder::new().name("rowonce-decode".into()).spawn(work).ok();
    }
    queue
});

pub(crate) async fn run<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> Result<T> {
    let (reply, result) = oneshot::channel();
    let place = PLACES.acquire().await.expect("it is never closed");
    // With a place taken, this never blocks.
    QUEUE.send((Box::new(move || drop(reply.send(work()))), place)).ok();
    result.await.map_err(|_| Status::new(Code::Internal, "a decoding thread failed"))
}

/// Lends `state` to a job, and returns it with the job's result.
pub(crate) async fn with<S: Send + 'static, T: Send + 'static>(
    mut state: S,
    work: impl FnOnce(&mut S) -> Result<T> + Send + 'static,
) -> Result<(S, T)> {
    run(move || work(&mut state).map(|result| (state, result))).await?
}
