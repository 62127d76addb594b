//! Admission control: how much is taken in at once. Past that, senders are told to come back.

use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use axum::body::Body;
use axum::http::HeaderMap;
use axum::http::header::{CONTENT_LENGTH, EXPECT};
use http_body_util::BodyExt;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::task::block_in_place;
use tokio::time::{Instant, timeout_at};

use super::buffer_pool::BufferPool;
use super::encoding::{self, Decompress};
use super::error::ApiError;
use super::inline_budget::InlineBudget;
use super::run_blocking;
use crate::lock;
use crate::telemetry::{Batch, MAX_BODY_BYTES, Malformed, Protocol};

pub const GRPC_PREFIX_BYTES: usize = 5;
const MAX_REQUESTS: usize = 1024;
/// Of all bodies that have come and are not yet used.
const MAX_BUFFERED_BYTES: usize = 3 * MAX_BODY_BYTES;
const MAX_DECODERS: usize = 4;
/// Bodies past this size are decoded one at a time, because that takes several times their size.
const LARGE_BYTES: usize = 2 << 20;
/// Snappy makes under 3 MiB of a body of this size.
const SMALL_BYTES: usize = 128 << 10;
const UPLOAD_WITHIN: Duration = Duration::from_secs(30);
/// Senders give up after ten seconds, so a longer wait would only do their work twice.
const QUEUE_FOR: Duration = Duration::from_secs(5);
const DISCARD_FOR: Duration = Duration::from_secs(5);

/// What is known of a request's work before its body is opened.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Effort {
    /// A small body is soon done with.
    FollowsSize,
    /// It may wait for the disk, or be gzip that grows a thousandfold.
    Unknown,
}

pub struct Admission {
    requests: Arc<Semaphore>,
    buffered: Arc<Semaphore>,
    decoders: Arc<Semaphore>,
    large: Mutex<()>,
    inline: InlineBudget,
    bodies: BufferPool<Vec<u8>>,
    decompressed: BufferPool<Vec<u8>>,
    batches: BufferPool<Batch>,
}

impl Admission {
    pub fn new() -> Self {
        let decoders = std::thread::available_parallelism().map_or(2, |cores| cores.get().clamp(2, MAX_DECODERS));
        Self {
            requests: Arc::new(Semaphore::new(MAX_REQUESTS)),
            buffered: Arc::new(Semaphore::new(MAX_BUFFERED_BYTES)),
            decoders: Arc::new(Semaphore::new(decoders)),
            large: Mutex::default(),
            inline: InlineBudget::new(),
            bodies: BufferPool::new(),
            decompressed: BufferPool::new(),
            batches: BufferPool::new(),
        }
    }

    pub fn empty_body(&self) -> Vec<u8> {
        let mut bytes = self.bodies.take().unwrap_or_default();
        bytes.clear();
        bytes
    }

    pub fn empty_batch(&self, protocol: Protocol) -> Batch {
        let mut batch = self.batches.take().unwrap_or_else(|| Batch::new(protocol));
        batch.renew(protocol);
        batch
    }

    pub fn recycle_body(&self, body: Vec<u8>) {
        self.bodies.put(body.capacity(), body);
    }

    pub fn recycle_batch(&self, batch: Batch) {
        self.batches.put(batch.bytes(), batch);
    }

    /// To be held while a body of this size is decoded and used.
    pub fn lock_if_large(&self, bytes: usize) -> Option<MutexGuard<'_, ()>> {
        (bytes > LARGE_BYTES).then(|| block_in_place(|| lock(&self.large)))
    }

    /// Reads a body, and then has it decompressed and used. Unless that is brief, it is done off the threads that
    /// serve connections.
    pub async fn admit<T: Send + 'static>(
        self: Arc<Self>,
        headers: HeaderMap,
        mut body: Body,
        decompress: Decompress,
        effort: Effort,
        work: impl FnOnce(&HeaderMap, &[u8]) -> Result<T, ApiError> + Send + 'static,
    ) -> Result<T, ApiError> {
        let (bytes, permits) = match self.read(&headers, &mut body).await {
            Ok(read) => read,
            Err(error) => {
                discard(&headers, body);
                return Err(error);
            }
        };
        let queued = tokio::time::timeout(QUEUE_FOR, Arc::clone(&self.decoders).acquire_owned());
        let decoder = queued.await.map_err(|_| ApiError::overloaded())?;
        let is_brief = effort == Effort::FollowsSize && bytes.len() <= SMALL_BYTES;
        let admission = Arc::clone(&self);
        let job = move || {
            let _held = (permits, decoder);
            let mut buffer = admission.decompressed.take().unwrap_or_default();
            let outcome = decompress(&headers, &bytes, &mut buffer).and_then(|decompressed| {
                let _exclusive = admission.lock_if_large(decompressed.len());
                work(&headers, decompressed)
            });
            admission.decompressed.put(buffer.capacity(), buffer);
            admission.recycle_body(bytes);
            outcome
        };
        if is_brief && self.inline.has_room() { self.inline.spend(job) } else { run_blocking(job).await }
    }

    /// The bytes, and the permits for the request and for its size.
    async fn read(
        &self,
        headers: &HeaderMap,
        body: &mut Body,
    ) -> Result<(Vec<u8>, [OwnedSemaphorePermit; 2]), ApiError> {
        let reserve = |from: &Arc<Semaphore>, amount: usize| {
            Arc::clone(from).try_acquire_many_owned(amount as u32).map_err(|_| ApiError::overloaded())
        };
        let request = reserve(&self.requests, 1)?;
        let mut room = reserve(&self.buffered, 0)?;
        let limit = MAX_BODY_BYTES
            + if encoding::media_type(headers).starts_with("application/grpc") { GRPC_PREFIX_BYTES } else { 0 };
        if encoding::header(headers, CONTENT_LENGTH).parse::<u64>().is_ok_and(|length| length > limit as u64) {
            return Err(ApiError::too_large());
        }
        let mut bytes = self.empty_body();
        let deadline = Instant::now() + UPLOAD_WITHIN;
        let too_slow = |_| ApiError::too_slow(UPLOAD_WITHIN);
        while let Some(frame) = timeout_at(deadline, body.frame()).await.map_err(too_slow)? {
            let frame = frame.map_err(|error| Malformed(format!("the body was cut short: {error}")))?;
            let data = frame.data_ref().map_or(&[][..], |data| data);
            if bytes.len() + data.len() > limit {
                return Err(ApiError::too_large());
            }
            room.merge(reserve(&self.buffered, data.len())?);
            bytes.extend_from_slice(data);
        }
        Ok((bytes, [request, room]))
    }
}

/// Many clients read no reply until they have sent everything. Hanging up on them would look like
/// a network fault, which they would retry for ever. One that asked before sending has sent nothing.
pub fn discard(headers: &HeaderMap, mut body: Body) {
    if !headers.contains_key(EXPECT) {
        tokio::spawn(tokio::time::timeout(DISCARD_FOR, async move { while let Some(Ok(_)) = body.frame().await {} }));
    }
}
