//! Reads one version of an object from threads that block.

use std::collections::VecDeque;
use std::io::{self, Read};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock};

use bytes::{Buf, Bytes};
use crossbeam_channel::Receiver;
use object_store::{GetOptions, ObjectMeta, ObjectStore};
use tokio::runtime::{Builder, Runtime};

use crate::input::InputError;

/// Small enough to arrive within the store's time limit for a request on a slow line.
const PART_BYTES: u64 = 2 << 20;
const MAX_PARTS_AHEAD: usize = 4;

pub(super) struct Object {
    pub(super) store: Arc<dyn ObjectStore>,
    pub(super) meta: ObjectMeta,
    pub(super) name: PathBuf,
}

/// Asks for more parts at a time the longer it is read, so a look at the start stays cheap.
pub(super) struct ObjectReader {
    object: Arc<Object>,
    unasked: Range<u64>,
    asked: VecDeque<Pending<Bytes>>,
    parts_read: usize,
    part: Bytes,
}

/// The result of a request that is under way.
pub(super) struct Pending<T>(Receiver<Result<T, InputError>>);

impl Object {
    pub(super) fn len(&self) -> u64 {
        self.meta.size
    }

    pub(super) fn reader(self: &Arc<Self>, range: Range<u64>) -> ObjectReader {
        let (asked, part) = Default::default();
        ObjectReader { object: self.clone(), unasked: range, asked, parts_read: 0, part }
    }

    async fn get(self: Arc<Self>, range: Range<u64>) -> Result<Bytes, InputError> {
        let ObjectMeta { location, size, e_tag, version, .. } = &self.meta;
        // Asking for a version takes a further permission, so the tag is preferred.
        let options = GetOptions::new()
            .with_range(Some(range.clone()))
            .with_if_match(e_tag.clone())
            .with_version(version.clone().filter(|_| e_tag.is_none()));
        let changed = || InputError::Changed { path: self.name.clone() };
        let failed = |error| match error {
            object_store::Error::Precondition { .. } | object_store::Error::NotFound { .. } => {
                changed()
            }
            error => failure(&self.name, &error),
        };
        let reply = self.store.get_opts(location, options).await.map_err(failed)?;
        // Not every store heeds the condition. Azure lists tags without their quotes.
        let tags = e_tag.as_ref().zip(reply.meta.e_tag.as_ref());
        let is_other =
            tags.is_some_and(|(own, got)| own.trim_matches('"') != got.trim_matches('"'));
        if is_other || reply.meta.size != *size {
            return Err(changed());
        }
        let bytes = reply.bytes().await.map_err(failed)?;
        if bytes.len() as u64 == range.end - range.start { Ok(bytes) } else { Err(changed()) }
    }
}

impl Read for ObjectReader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.part.is_empty() {
            self.parts_read += 1;
            while self.asked.len() < self.parts_read.min(MAX_PARTS_AHEAD)
                && !self.unasked.is_empty()
            {
                let part =
                    self.unasked.start..self.unasked.end.min(self.unasked.start + PART_BYTES);
                self.unasked.start = part.end;
                self.asked.push_back(Pending::start(self.object.clone().get(part)));
            }
            let Some(next) = self.asked.pop_front() else { return Ok(0) };
            self.part = next.wait().map_err(io::Error::other)?;
        }
        let length = buffer.len().min(self.part.len());
        self.part.copy_to_slice(&mut buffer[..length]);
        Ok(length)
    }
}

impl<T: Send + 'static> Pending<T> {
    /// Runs on a runtime of its own, as the caller's may be absent, or waiting for this very thread.
    pub(super) fn start(
        request: impl Future<Output = Result<T, InputError>> + Send + 'static,
    ) -> Self {
        static RUNTIME: LazyLock<io::Result<Runtime>> = LazyLock::new(|| {
            let mut builder = Builder::new_multi_thread();
            builder.worker_threads(2).thread_name("rowonce-bucket").enable_all().build()
        });
        let (sender, receiver) = crossbeam_channel::bounded(1);
        match &*RUNTIME {
            Ok(runtime) => drop(runtime.spawn(async move { drop(sender.send(request.await)) })),
            Err(error) => drop(sender.send(Err(InputError::Thread(error.kind().into())))),
        }
        Self(receiver)
    }

    pub(super) fn wait(self) -> Result<T, InputError> {
        // object_store panics at a setting that cannot be part of a URL or a header.
        let problem = "cannot make a request to the bucket; check the variables with its \
                       credentials and endpoint for spaces and line breaks";
        self.0.recv().unwrap_or_else(|_| Err(InputError::Usage(problem.into())))
    }
}

/// Explains a store's error on one line.
pub fn failure(name: &Path, error: &object_store::Error) -> InputError {
    let mut problem = error.to_string();
    let causes = std::iter::successors(std::error::Error::source(error), |cause| cause.source());
    if let Some(root) =
        causes.last().map(ToString::to_string).filter(|root| !problem.contains(root))
    {
        problem = format!("{problem}: {root}");
    }
    // A refusal quotes the request that was signed, session token and all, so only its code stays.
    if let Some(body) = ["<?xml", "<Error"].into_iter().find_map(|start| problem.find(start)) {
        let code = problem.split_once("<Code>").and_then(|(_, rest)| rest.split_once('<'));
        problem = format!("{}{}", &problem[..body], code.map_or("", |(code, _)| code));
    }
    // So does the query of a URL, which may hold a signature.
    let words = problem.split_whitespace().map(|word| match word.split_once('?') {
        Some((url, _)) if url.contains("://") => url,
        _ => word,
    });
    InputError::Bucket { path: name.into(), problem: words.collect::<Vec<_>>().join(" ") }
}
