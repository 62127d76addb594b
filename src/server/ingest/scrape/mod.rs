//! Scraping Prometheus targets.

mod discovery;
mod identity;
mod roster;

use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

use anyhow::Result;
use reqwest::RequestBuilder;
use reqwest::header::ACCEPT;
use tokio::sync::watch;
use tokio::time::{Instant, MissedTickBehavior};

pub use roster::run;

use crate::config::{ScrapeJob, ScrapeTarget};
use crate::http_client::{self, ClientOptions, HttpError, RenewingClient};
use crate::server::http::encoding;
use crate::server::shared::Monitor;
use crate::store::Store;
use crate::telemetry::exposition::{self, ExpositionFormat, Timing};
use crate::telemetry::{
    Batch, Handover, Kind, Labels, MAX_BODY_BYTES, Point, Protocol, Replaced, ResourceScope, SenderId, Time, Value,
};
use crate::{clock, text};
use identity::{Counted, Identity, Succession, TargetId};

/// Protobuf comes first because only it carries native histograms.
const FORMATS: &str = "application/vnd.google.protobuf;proto=io.prometheus.client.MetricFamily;encoding=delimited;q=0.9,\
    application/openmetrics-text;version=1.0.0;escaping=allow-utf-8;q=0.8,\
    text/plain;version=1.0.0;escaping=allow-utf-8;q=0.6,text/plain;version=0.0.4;q=0.5,*/*;q=0.1";

/// Targets take their turns this far apart, so that their pages are not all in memory at once.
/// Only the first turn is shared, because a sum over half of a fleet would be a false alarm.
const SPACING: Duration = Duration::from_millis(2);
/// A page up to this size takes a millisecond or two, and is read on the thread whose cache holds it.
const SMALL_PAGE_BYTES: usize = 512 << 10;
static STARTED: AtomicU32 = AtomicU32::new(0);

pub struct Scraper {
    job: ScrapeJob,
    client: Arc<RenewingClient>,
    monitor: Arc<Monitor>,
}

impl Scraper {
    /// Jobs with the same TLS settings share a client, also with those in `earlier`, because each holds all the
    /// trusted certificates.
    pub fn for_jobs(jobs: &[ScrapeJob], earlier: &[Arc<Self>], monitor: &Arc<Monitor>) -> Result<Vec<Arc<Self>>> {
        let mut all: Vec<Arc<Self>> = Vec::new();
        for job in jobs {
            job.credentials.check()?;
            let client = match all.iter().chain(earlier).find(|other| other.job.tls == job.tls) {
                Some(other) => Arc::clone(&other.client),
                None => new_client(job, None),
            };
            client.current()?;
            all.push(Arc::new(Self { job: job.clone(), client, monitor: Arc::clone(monitor) }));
        }
        Ok(all)
    }

    /// Returns the value of `interruption`, and never while a scrape is being taken in.
    async fn scrape_until<T>(
        self: &Arc<Self>,
        target: &Arc<ScrapeTarget>,
        (known, store): (&mut Option<Identity>, &Store),
        interruption: impl Future<Output = T>,
    ) -> T {
        let mut interruption = std::pin::pin!(interruption);
        let client = self.client_for(target);
        let phase =
            SPACING.as_nanos() * u128::from(STARTED.fetch_add(1, Ordering::Relaxed)) % self.job.interval.as_nanos();
        let second_turn = Instant::now() + self.job.interval + Duration::from_nanos_u128(phase);
        let mut is_first = true;
        let mut ticks = tokio::time::interval_at(second_turn, self.job.interval);
        ticks.set_missed_tick_behavior(MissedTickBehavior::Skip);
        loop {
            let turn = async {
                if !std::mem::take(&mut is_first) {
                    ticks.tick().await;
                }
                (clock::now(), self.fetch(&client, target).await)
            };
            let (time, fetched) = tokio::select! {
                scraped = turn => scraped,
                cause = &mut interruption => return cause,
            };
            let scraper = Arc::clone(self);
            let target = Arc::clone(target);
            let is_large = fetched.as_ref().is_ok_and(|(_, bytes)| bytes.len() > SMALL_PAGE_BYTES);
            let (before, store) = (known.clone(), store.clone());
            let work = move || scraper.ingest(&target, (before, &store), fetched, time);
            let task = if is_large { tokio::task::spawn_blocking(work) } else { tokio::spawn(async { work() }) };
            match task.await {
                Ok(identity) => *known = identity,
                Err(error) => tracing::error!(%error, "a scrape was lost"),
            }
        }
    }

    /// One of several addresses behind a name needs a client of its own. The job's might reach any of them.
    fn client_for(&self, target: &ScrapeTarget) -> Arc<RenewingClient> {
        match target.url.host_str().zip(target.pinned) {
            Some((host, address)) => new_client(&self.job, Some((host.to_owned(), address))),
            None => Arc::clone(&self.client),
        }
    }

    /// A batch that replaces all that the target has reported under these labels.
    fn empty_batch(&self, target: &ScrapeTarget, labels: &Labels) -> (Batch, ResourceScope) {
        let mut batch = self.monitor.admission.empty_batch(Protocol::Scrape);
        for (label, value) in labels {
            batch.label(label, value);
        }
        let scope = batch.sender(target.url.as_str());
        batch.replace(scope, Replaced::All);
        (batch, scope)
    }

    async fn fetch(&self, client: &RenewingClient, target: &ScrapeTarget) -> Result<(ExpositionFormat, Vec<u8>)> {
        let request = client.current()?.get(target.url.clone()).header(ACCEPT, FORMATS).timeout(self.job.timeout);
        let request = request.header("X-Prometheus-Scrape-Timeout-Seconds", self.job.timeout.as_secs_f64().to_string());
        let (media_type, bytes) =
            get_body(self.job.credentials.sign(request)?, self.monitor.admission.empty_body()).await?;
        Ok((ExpositionFormat::of_media_type(&media_type), bytes))
    }

    /// A scrape that fails in any way yields only `up` 0, which also ends the target's gauges. Its old labels end in the
    /// same step, so that a sum neither lacks the target nor holds it twice.
    fn ingest(
        &self,
        target: &ScrapeTarget,
        (before, store): (Option<Identity>, &Store),
        fetched: Result<(ExpositionFormat, Vec<u8>)>,
        time: Time,
    ) -> Option<Identity> {
        let _exclusive = self.monitor.admission.lock_if_large(fetched.as_ref().map_or(0, |(_, bytes)| bytes.len()));
        let (mut of_old_labels, mut counted) = (Vec::new(), None);
        let decoded = fetched.and_then(|(format, bytes)| {
            let decode = |labels| {
                let (mut batch, scope) = self.empty_batch(target, labels);
                exposition::decode(&bytes, format, Timing::Scraped(time), &mut batch, scope).map(|()| (batch, scope))
            };
            let (mut batch, scope) = decode(&target.labels)?;
            let page = Counted { labels: target.labels.clone(), process_start: batch.process_start };
            match before.as_ref().map_or(Succession::None, |it| it.succession(&page)) {
                Succession::None => {}
                Succession::Possible => batch.handover = Some(Handover::First),
                Succession::From(old) => {
                    let (mut last, _) = decode(old)?;
                    (last.handover, batch.handover) = (Some(Handover::Last), Some(Handover::First));
                    of_old_labels.extend([last, self.empty_batch(target, old).0]);
                }
            }
            counted = Some(page);
            self.monitor.admission.recycle_body(bytes);
            Ok((batch, scope))
        });
        self.report(&target.name(), decoded.as_ref().err());
        let is_up = decoded.is_ok();
        let (mut batch, scope) = decoded.unwrap_or_else(|_| self.empty_batch(target, &target.labels));
        let up = batch.metric(scope, "up", "", Kind::Gauge);
        batch.push(up, Point::at(time, Value::Number(u8::from(is_up).into())));
        let (sender, _) = batch.replaces?;
        of_old_labels.extend(before.as_ref().map(|it| it.sender).filter(|old| *old != sender).map(ending));
        let counted = counted.or_else(|| before.as_ref()?.counted.clone());
        let identity = Identity { id: TargetId::of(target), sender, counted, is_up };
        self.monitor.unless_stopping(|| {
            Identity::save(before.as_ref(), Some(&identity), store);
            self.monitor.ingest_after(&of_old_labels, &batch);
        })?;
        self.monitor.admission.recycle_batch(batch);
        Some(identity)
    }

    /// Keeps a target's or a discovery's failure in the status, and logs its start and end.
    fn report(&self, source: &str, failure: Option<&anyhow::Error>) {
        let failure = failure.map(|error| text::printable(&format!("{error:#}")));
        match (self.monitor.note_source(source, failure.as_deref()), failure) {
            (true, Some(error)) => tracing::warn!(source, error, "can't be read"),
            (true, None) => tracing::info!(source, "is back"),
            (false, _) => {}
        }
    }
}

/// An empty scrape, which ends all of a sender's gauges, `up` among them.
fn ending(sender: SenderId) -> Batch {
    let mut batch = Batch::new(Protocol::Scrape);
    batch.replaces = Some((sender, Replaced::All));
    batch
}

#[derive(Clone)]
struct Orders {
    scraper: Arc<Scraper>,
    target: Arc<ScrapeTarget>,
}

/// Scrapes one address as its newest orders say, until they are dropped. A target of the last run has none until it
/// is listed. Returns what the engine knows it as.
async fn scrape_loop(
    mut known: Option<Identity>,
    mut orders: watch::Receiver<Option<Orders>>,
    monitor: Arc<Monitor>,
    store: Store,
) -> Option<Identity> {
    loop {
        let present = orders.borrow_and_update().clone();
        let change = match &present {
            Some(Orders { scraper, target }) => {
                scraper.scrape_until(target, (&mut known, &store), orders.changed()).await
            }
            None => orders.changed().await,
        };
        let name = |orders: &Orders| orders.target.name();
        let next = orders.borrow().as_ref().filter(|_| change.is_ok()).map(name);
        if let Some(old) = present.as_ref().map(name).filter(|old| Some(old) != next.as_ref()) {
            monitor.note_source(&old, None);
        }
        if change.is_err() {
            return known;
        }
    }
}

fn new_client(job: &ScrapeJob, resolve: Option<(String, SocketAddr)>) -> Arc<RenewingClient> {
    Arc::new(RenewingClient::new(ClientOptions { tls: job.tls.clone(), resolve, ..ClientOptions::default() }))
}

/// The media type and body of a successful reply. The body goes into `buffer`.
async fn get_body(request: RequestBuilder, mut buffer: Vec<u8>) -> Result<(String, Vec<u8>), HttpError> {
    let mut response = http_client::send(request).await?.error_for_status()?;
    http_client::download(&mut response, MAX_BODY_BYTES, &mut buffer).await?;
    Ok((encoding::media_type(response.headers()), buffer))
}
