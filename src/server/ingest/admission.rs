//! How much is taken in at once. Past that, senders are told to come back.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use axum::body::Body;
use axum::http::header::{CONTENT_LENGTH, EXPECT};
use axum::http::{HeaderMap, StatusCode};
use http_body_util::BodyExt;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::{Instant, timeout_at};

use super::buffer_pool::Spares;
use crate::lock;
use crate::server::Monitor;
use crate::server::http::encoding::{self, Refusal};
use crate::telemetry::{Batch, MAX_BODY_BYTES, Malformed, Protocol};

pub const GRPC_PREFIX_BYTES: usize = 5;
const MAX_REQUESTS: usize = 1024;
/// Of all bodies that have come and are not yet used.
const MAX_BUFFERED_BYTES: usize = 3 * MAX_BODY_BYTES;
const MAX_DECODERS: usize = 4;
/// Bodies past this size are decoded one at a time, because that takes several times their size.
const LARGE_BYTES: usize = 2 << 20;
const UPLOAD_WITHIN: Duration = Duration::from_secs(30);
/// Senders give up after ten seconds, so a longer wait would only do their work twice.
const QUEUE_FOR: Duration = Duration::from_secs(5);
const DISCARD_FOR: Duration = Duration::from_secs(5);

pub const REFUSAL_REASONS: [&str; 9] = [
    "malformed",
    "unauthorized",
    "forbidden",
    "slow",
    "too_large",
    "unsupported",
    "overloaded",
    "connections",
    "other",
];

pub struct Intake {
    requests: Arc<Semaphore>,
    buffered: Arc<Semaphore>,
    decoders: Arc<Semaphore>,
    large: Mutex<()>,
    pub bodies: Spares<Vec<u8>>,
    expanded: Spares<Vec<u8>>,
    batches: Spares<Batch>,
    refusals: Mutex<BTreeMap<&'static str, u64>>,
}

impl Intake {
    pub fn new() -> Self {
        let decoders = std::thread::available_parallelism().map_or(2, |cores| cores.get().clamp(2, MAX_DECODERS));
        let [requests, buffered, decoders] =
            [MAX_REQUESTS, MAX_BUFFERED_BYTES, decoders].map(|it| Arc::new(Semaphore::new(it)));
        Self {
            requests,
            buffered,
            decoders,
            large: Mutex::default(),
            bodies: Spares::new(),
            expanded: Spares::new(),
            batches: Spares::new(),
            refusals: Mutex::new(REFUSAL_REASONS.map(|it| (it, 0)).into()),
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

    pub fn give_back(&self, batch: Batch) {
        self.batches.give(batch.bytes(), batch);
    }

    /// To be held while a body of this size is decoded and used.
    pub fn turn_for(&self, bytes: usize) -> Option<MutexGuard<'_, ()>> {
        (bytes > LARGE_BYTES).then(|| lock(&self.large))
    }

    pub fn count(&self, reason: &'static str) {
        *lock(&self.refusals).entry(reason).or_default() += 1;
    }

    pub fn count_refusal(&self, refusal: &Refusal) {
        self.count(match refusal.status {
            StatusCode::BAD_REQUEST => "malformed",
            StatusCode::UNAUTHORIZED => "unauthorized",
            StatusCode::FORBIDDEN => "forbidden",
            StatusCode::REQUEST_TIMEOUT => "slow",
            StatusCode::PAYLOAD_TOO_LARGE => "too_large",
            StatusCode::UNSUPPORTED_MEDIA_TYPE => "unsupported",
            StatusCode::SERVICE_UNAVAILABLE => "overloaded",
            _ => "other",
        });
    }

    pub fn refusals(&self) -> BTreeMap<&'static str, u64> {
        lock(&self.refusals).clone()
    }

    /// The bytes, and the room that they take.
    async fn read(
        &self,
        headers: &HeaderMap,
        body: &mut Body,
    ) -> Result<(Vec<u8>, [OwnedSemaphorePermit; 2]), Refusal> {
        let reserve = |from: &Arc<Semaphore>, amount: usize| {
            Arc::clone(from).try_acquire_many_owned(amount as u32).map_err(|_| overloaded())
        };
        let (request, mut room) = (reserve(&self.requests, 1)?, reserve(&self.buffered, 0)?);
        let limit = MAX_BODY_BYTES
            + if encoding::media_type(headers).starts_with("application/grpc") { GRPC_PREFIX_BYTES } else { 0 };
        if encoding::header(headers, CONTENT_LENGTH).parse::<u64>().is_ok_and(|length| length > limit as u64) {
            return Err(Refusal::too_large());
        }
        let mut bytes = self.empty_body();
        let deadline = Instant::now() + UPLOAD_WITHIN;
        let too_slow =
            |_| Refusal::new(StatusCode::REQUEST_TIMEOUT, format!("the body did not come within {UPLOAD_WITHIN:?}"));
        while let Some(frame) = timeout_at(deadline, body.frame()).await.map_err(too_slow)? {
            let frame = frame.map_err(|error| Malformed(format!("the body was cut short: {error}")))?;
            let data = frame.data_ref().map_or(&[][..], |data| data);
            if bytes.len() + data.len() > limit {
                return Err(Refusal::too_large());
            }
            room.merge(reserve(&self.buffered, data.len())?);
            bytes.extend_from_slice(data);
        }
        Ok((bytes, [request, room]))
    }
}

fn overloaded() -> Refusal {
    Refusal::new(StatusCode::SERVICE_UNAVAILABLE, "the monitor is overloaded; try again in a moment")
}

/// Reads a body, and then has it decompressed and used off the threads that serve connections.
pub async fn take<T: Send + 'static>(
    monitor: &Arc<Monitor>,
    headers: HeaderMap,
    mut body: Body,
    expand: encoding::Expand,
    work: impl FnOnce(&Monitor, &HeaderMap, &[u8]) -> Result<T, Refusal> + Send + 'static,
) -> Result<T, Refusal> {
    let taken = async {
        let (bytes, room) = match monitor.intake.read(&headers, &mut body).await {
            Ok(read) => read,
            Err(refusal) => {
                discard(&headers, body);
                return Err(refusal);
            }
        };
        let decoder = tokio::time::timeout(QUEUE_FOR, Arc::clone(&monitor.intake.decoders).acquire_owned()).await;
        let (decoder, monitor) = (decoder.map_err(|_| overloaded())?, Arc::clone(monitor));
        encoding::off_thread(move || {
            let (_held, intake) = ((room, decoder), &monitor.intake);
            let mut buffer = intake.expanded.take().unwrap_or_default();
            let outcome = expand(&headers, &bytes, &mut buffer).and_then(|expanded| {
                let _turn = intake.turn_for(expanded.len());
                work(&monitor, &headers, expanded)
            });
            intake.expanded.give(buffer.capacity(), buffer);
            intake.bodies.give(bytes.capacity(), bytes);
            outcome
        })
        .await
    };
    taken.await.inspect_err(|refusal| monitor.intake.count_refusal(refusal))
}

/// Many clients read no reply until they have sent everything. Hanging up on them would look like
/// a network fault, which they would retry for ever. One that asked before sending has sent nothing.
pub fn discard(headers: &HeaderMap, mut body: Body) {
    if !headers.contains_key(EXPECT) {
        tokio::spawn(tokio::time::timeout(DISCARD_FOR, async move { while let Some(Ok(_)) = body.frame().await {} }));
    }
}
