//! Runs work on all cores, and keeps its results in order.

use std::num::NonZero;
use std::panic::resume_unwind;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::{self, JoinHandle};

use crossbeam_channel::{Receiver, Sender, bounded};
use parking_lot::Mutex;

use super::InputError;
use super::split::{Piece, Splitter};

/// Each thread holds a few MiB, and this many parse faster than any destination takes rows.
const MAX_THREADS: usize = 12;
/// A piece larger than this holds a huge record, and only one such is in memory at a time.
const HUGE_PIECE_BYTES: usize = 2 << 20;

/// One thread's part of a pass over the records.
pub(super) trait Worker: Clone + Send + 'static {
    type Output: Send + 'static;

    /// Hands `emit` the results for one piece. Once that returns false, nobody wants any more.
    fn work(
        &mut self,
        piece: Piece,
        text: &[u8],
        emit: &mut dyn FnMut(Self::Output) -> bool,
    ) -> Result<(), InputError>;
}

/// The results of a pass, in file order. It ends with its first error.
///
/// The threads take turns to read, so each parses bytes that are already in its cache. A turn also
/// queues the channel on which that piece's results will come, which keeps them in order.
pub(super) struct Pipeline<T> {
    queue: Receiver<Receiver<Message<T>>>,
    current: Option<Receiver<Message<T>>>,
    shared: Arc<Shared>,
    threads: Vec<JoinHandle<()>>,
}

struct Shared {
    splitter: Mutex<Splitter>,
    stopped: AtomicBool,
}

enum Message<T> {
    Output(T),
    Done(Result<(), InputError>),
}

impl<T: Send + 'static> Pipeline<T> {
    pub(super) fn start(
        splitter: Splitter,
        worker: impl Worker<Output = T>,
    ) -> Result<Self, InputError> {
        let threads = thread_count();
        let (sender, queue) = bounded(threads + 2);
        let shared = Arc::new(Shared { splitter: splitter.into(), stopped: false.into() });
        let mut pipeline = Self { queue, current: None, shared, threads: Vec::new() };
        for _ in 0..threads {
            let (shared, sender, worker) =
                (pipeline.shared.clone(), sender.clone(), worker.clone());
            match builder().spawn(move || run(&shared, &sender, &worker)) {
                Ok(thread) => pipeline.threads.push(thread),
                Err(_) if !pipeline.threads.is_empty() => break,
                Err(error) => return Err(InputError::Thread(error)),
            }
        }
        Ok(pipeline)
    }
}

impl<T> Pipeline<T> {
    /// Waits for the threads to end, and passes on a panic, which must not look like the end.
    fn stop(&mut self) {
        self.shared.stopped.store(true, Ordering::Relaxed);
        self.current = None;
        while !self.threads.is_empty() && self.queue.recv().is_ok() {}
        for thread in self.threads.drain(..) {
            match thread.join() {
                Err(panic) if !thread::panicking() => resume_unwind(panic),
                _ => {}
            }
        }
    }
}

impl<T> Iterator for Pipeline<T> {
    type Item = Result<T, InputError>;

    fn next(&mut self) -> Option<Self::Item> {
        loop {
            self.current = self.current.take().or_else(|| self.queue.recv().ok());
            match self.current.as_ref().and_then(|results| results.recv().ok()) {
                Some(Message::Output(output)) => return Some(Ok(output)),
                Some(Message::Done(Ok(()))) => self.current = None,
                Some(Message::Done(Err(error))) => {
                    self.stop();
                    return Some(Err(error));
                }
                None => {
                    self.stop();
                    return None;
                }
            }
        }
    }
}

impl<T> Drop for Pipeline<T> {
    fn drop(&mut self) {
        self.stop();
    }
}

fn run<W: Worker>(shared: &Shared, queue: &Sender<Receiver<Message<W::Output>>>, fresh: &W) {
    let (mut worker, mut text) = (fresh.clone(), Vec::new());
    loop {
        let mut splitter = shared.splitter.lock();
        if shared.stopped.load(Ordering::Relaxed) {
            return;
        }
        let Some(piece) = splitter.next(&mut text).transpose() else { return };
        shared.stopped.fetch_or(piece.is_err(), Ordering::Relaxed);
        // A huge piece keeps the turn until its results have been taken.
        let is_huge = text.len() > HUGE_PIECE_BYTES;
        let (results, receiver) = bounded(if is_huge { 0 } else { 2 });
        if queue.send(receiver).is_err() {
            return;
        }
        let _turn = is_huge.then_some(splitter);

        let mut emit = |output| results.send(Message::Output(output)).is_ok();
        let outcome = piece.and_then(|piece| worker.work(piece, &text, &mut emit));
        if is_huge {
            (worker, text) = (fresh.clone(), Vec::new());
        }
        if results.send(Message::Done(outcome)).is_err() {
            return;
        }
    }
}

/// Applies `work` to each item, with a buffer to reuse. The error is that of the earliest item.
pub(super) fn map<I, T: Send>(
    items: impl Iterator<Item = I> + Send,
    work: impl Fn(I, &mut Vec<u8>) -> Result<T, InputError> + Sync,
) -> Result<Vec<T>, InputError> {
    map_on(thread_count(), items, work)
}

/// [`map`] on this many threads.
pub(super) fn map_on<I, T: Send>(
    threads: usize,
    items: impl Iterator<Item = I> + Send,
    work: impl Fn(I, &mut Vec<u8>) -> Result<T, InputError> + Sync,
) -> Result<Vec<T>, InputError> {
    let threads = threads.min(items.size_hint().1.unwrap_or(threads));
    let (items, failed) = (Mutex::new(items.enumerate()), AtomicBool::new(false));
    let results = Mutex::new(Vec::new());
    let drain = || {
        let mut buffer = Vec::new();
        while !failed.load(Ordering::Relaxed) {
            let Some((index, item)) = items.lock().next() else { break };
            let result = work(item, &mut buffer).map_err(Box::new);
            failed.fetch_or(result.is_err(), Ordering::Relaxed);
            results.lock().push((index, result));
        }
    };
    thread::scope(|scope| {
        // This thread works too, so one that cannot be started costs only time.
        (1..threads).for_each(|_| drop(builder().spawn_scoped(scope, drain)));
        drain();
    });
    let mut results = results.into_inner();
    results.sort_unstable_by_key(|&(index, _)| index);
    results.into_iter().map(|(_, result)| result.map_err(|error| *error)).collect()
}

pub(super) fn thread_count() -> usize {
    thread::available_parallelism().map_or(1, NonZero::get).min(MAX_THREADS)
}

fn builder() -> thread::Builder {
    thread::Builder::new().name("rowonce-input".into())
}
