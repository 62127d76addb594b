//! The same metrics over OTLP. The SDK reads the usual `OTEL_*` variables.

use std::sync::{Arc, Mutex, Weak};
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow};
use opentelemetry::KeyValue;
use opentelemetry::metrics::{AsyncInstrument, MeterProvider};
use opentelemetry_sdk::Resource;
use opentelemetry_sdk::metrics::{Instrument, SdkMeterProvider, Stream};

use super::is_counter;
use super::snapshot::{FAMILIES, MetricsSnapshot};
use crate::lock;
use crate::server::shared::Monitor;

const ENDPOINTS: [&str; 2] = ["OTEL_EXPORTER_OTLP_ENDPOINT", "OTEL_EXPORTER_OTLP_METRICS_ENDPOINT"];
/// The SDK's own limit of 2,000 would fold verdicts together.
const MAX_SERIES: usize = 1_000_000;
/// The instruments of one export share one snapshot.
const ONE_EXPORT: Duration = Duration::from_millis(200);

pub struct Exporter {
    _provider: SdkMeterProvider,
}

impl Exporter {
    pub fn from_environment(monitor: &Arc<Monitor>) -> Result<Option<Self>> {
        let variable = |name| std::env::var(name).unwrap_or_default().to_lowercase();
        let is_off = variable("OTEL_SDK_DISABLED") == "true" || variable("OTEL_METRICS_EXPORTER") == "none";
        if is_off || ENDPOINTS.iter().all(|name| variable(name).is_empty()) {
            return Ok(None);
        }
        // The SDK's error would quote the endpoint, which may hold a secret.
        let exporter = opentelemetry_otlp::MetricExporter::builder().build();
        let exporter = exporter.map_err(|_| anyhow!("the OTEL_EXPORTER_OTLP_* variables are not valid"))?;
        let mut resource = Resource::builder();
        if variable("OTEL_SERVICE_NAME").is_empty() && !variable("OTEL_RESOURCE_ATTRIBUTES").contains("service.name=") {
            resource = resource.with_service_name("homeostat");
        }
        let provider = SdkMeterProvider::builder()
            .with_resource(resource.build())
            .with_periodic_exporter(exporter)
            .with_view(|_: &Instrument| Stream::builder().with_cardinality_limit(MAX_SERIES).build().ok())
            .build();
        let meter = provider.meter("homeostat");
        let cache = Arc::new(SnapshotCache { monitor: Arc::downgrade(monitor), last: Mutex::default() });
        for (name, help) in FAMILIES {
            let cache = Arc::clone(&cache);
            let observe = move |observer: &dyn AsyncInstrument<f64>| cache.observe(name, observer);
            if is_counter(name) {
                meter.f64_observable_counter(name).with_description(help).with_callback(observe).build();
            } else {
                meter.f64_observable_gauge(name).with_description(help).with_callback(observe).build();
            }
        }
        Ok(Some(Self { _provider: provider }))
    }
}

struct SnapshotCache {
    monitor: Weak<Monitor>,
    last: Mutex<Option<(MetricsSnapshot, Instant)>>,
}

impl SnapshotCache {
    fn observe(&self, name: &str, observer: &dyn AsyncInstrument<f64>) {
        let Some(monitor) = self.monitor.upgrade() else { return };
        let mut last = lock(&self.last);
        last.take_if(|(_, read_at)| read_at.elapsed() > ONE_EXPORT);
        let (snapshot, _) = last.get_or_insert_with(|| (MetricsSnapshot::of(&monitor), Instant::now()));
        for line in snapshot.get(name) {
            let attributes: Vec<_> = line
                .labels()
                .into_iter()
                .map(|(label, value)| KeyValue::new(label.to_owned(), value.to_owned()))
                .collect();
            observer.observe(line.value, &attributes);
        }
    }
}
