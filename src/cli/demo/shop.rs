//! A pretend service, instrumented with the OpenTelemetry SDK as a real one would be.

use std::time::Duration;

use anyhow::{Context, Result};
use opentelemetry::KeyValue;
use opentelemetry::metrics::{Counter, Gauge, Histogram, MeterProvider};
use opentelemetry_otlp::{MetricExporter, Protocol, WithExportConfig, WithHttpConfig};
use opentelemetry_sdk::Resource;
use opentelemetry_sdk::metrics::{PeriodicReader, SdkMeterProvider};

const EXPORT_EVERY: Duration = Duration::from_millis(500);
const STEP: Duration = Duration::from_millis(100);
const ORDERS_EACH_STEP: u32 = 21;

#[derive(Clone, Copy)]
pub enum Health {
    Well,
    Slow,
    Failing,
}

pub struct Shop {
    /// Exports for as long as it is held.
    _provider: SdkMeterProvider,
    checkout_latency: Histogram<f64>,
    checkouts: Counter<u64>,
    failed_logins: Counter<u64>,
    queue_depth: Gauge<u64>,
    http_duration: Histogram<f64>,
    orders: u32,
}

impl Shop {
    pub fn open(monitor_url: &str) -> Result<Self> {
        // The monitor is on loopback, where a proxy from the environment could not reach it.
        let client = reqwest::blocking::Client::builder().no_proxy().build()?;
        let exporter =
            MetricExporter::builder().with_http().with_http_client(client).with_protocol(Protocol::HttpBinary);
        let exporter = exporter
            .with_endpoint(format!("{monitor_url}/v1/metrics"))
            .build()
            .context("can't set up the OTLP exporter")?;
        let provider = SdkMeterProvider::builder()
            .with_resource(Resource::builder_empty().with_service_name("shop").build())
            .with_reader(PeriodicReader::builder(exporter).with_interval(EXPORT_EVERY).build())
            .build();
        let meter = provider.meter("shop");
        let timer = |name: &'static str, unit: &'static str, edges: &[f64]| {
            meter.f64_histogram(name).with_unit(unit).with_boundaries(edges.into()).build()
        };
        Ok(Self {
            checkout_latency: timer("checkout.latency", "ms", &[100.0, 200.0, 300.0, 400.0, 500.0, 750.0, 1000.0]),
            http_duration: timer(
                "http.server.request.duration",
                "s",
                &[0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5],
            ),
            checkouts: meter.u64_counter("checkout.attempts").build(),
            failed_logins: meter.u64_counter("failed_logins").build(),
            queue_depth: meter.u64_gauge("order_queue.depth").build(),
            _provider: provider,
            orders: 0,
        })
    }

    /// Does a tenth of a second of business.
    pub fn trade(&mut self, health: Health) {
        let tag = |key: &'static str| KeyValue::new("requirement", key);
        if self.orders == 0 {
            self.failed_logins.add(1, &[tag("REQ-NFR-SEC-001"), KeyValue::new("account", "4711")]);
        }
        for _ in 0..ORDERS_EACH_STEP {
            self.orders = self.orders % 1_500_000 + 1;
            let spread = f64::from(self.orders * 37 % 80);
            let usual = match health {
                Health::Slow if self.orders.is_multiple_of(3) => 410.0,
                Health::Failing if self.orders.is_multiple_of(3) => 760.0,
                _ => 150.0,
            };
            // The slow third all goes through one pod.
            let pod = KeyValue::new("pod", ["checkout-3", "checkout-1", "checkout-2"][self.orders as usize % 3]);
            self.checkout_latency.record(usual + spread, &[tag("REQ-NFR-PERF-001"), pod]);
            let outcome = if self.orders.is_multiple_of(1500) { "failure" } else { "success" };
            self.checkouts.add(1, &[tag("REQ-NFR-AVAIL-001"), KeyValue::new("outcome", outcome)]);
            let request = [KeyValue::new("http.route", "/products"), KeyValue::new("http.response.status_code", 200)];
            self.http_duration.record((20.0 + spread) / 1000.0, &request);
        }
        self.queue_depth.record(u64::from(40 + self.orders % 25), &[tag("REQ-NFR-QUEUE-001")]);
        std::thread::sleep(STEP);
    }
}
