//! OTLP points, briefly.

use opentelemetry_proto::tonic::collector::metrics::v1::ExportMetricsServiceRequest;
use opentelemetry_proto::tonic::common::v1::{AnyValue, KeyValue, any_value};
use opentelemetry_proto::tonic::metrics::v1::{self as proto, metric::Data};
use opentelemetry_proto::tonic::resource::v1::Resource;
use prost::Message;

use homeostat::telemetry::otlp::{self, Encoding};
use homeostat::telemetry::{Batch, Time};

use super::{KEY, at};

#[derive(Clone, Debug, Default)]
pub struct Pt {
    name: String,
    unit: String,
    is_sum: bool,
    is_delta: bool,
    is_monotonic: bool,
    value: f64,
    histogram: Option<proto::HistogramDataPoint>,
    labels: Vec<(String, String)>,
    resource: Vec<(String, String)>,
    time: Option<Time>,
    start: Option<Time>,
    flags: u32,
}

/// Tagged with the usual requirement's key.
pub fn gauge(name: &str, value: impl Into<f64>) -> Pt {
    Pt { name: name.into(), value: value.into(), ..Pt::default() }.label("requirement", KEY)
}

pub fn counter(name: &str, total: impl Into<f64>) -> Pt {
    Pt { is_sum: true, is_monotonic: true, ..gauge(name, total) }
}

pub fn delta(name: &str, increase: impl Into<f64>) -> Pt {
    Pt { is_delta: true, ..counter(name, increase) }
}

/// A delta histogram.
pub fn histogram(name: &str, edges: &[f64], counts: &[u64]) -> Pt {
    let point = proto::HistogramDataPoint {
        explicit_bounds: edges.into(),
        bucket_counts: counts.into(),
        count: counts.iter().sum(),
        ..Default::default()
    };
    Pt { histogram: Some(point), ..delta(name, 0) }
}

impl Pt {
    pub fn label(mut self, label: &str, value: &str) -> Self {
        self.labels.retain(|(known, _)| known != label);
        self.labels.push((label.into(), value.into()));
        self
    }

    pub fn untagged(self) -> Self {
        self.label("requirement", "")
    }

    pub fn resource(mut self, label: &str, value: &str) -> Self {
        self.resource.push((label.into(), value.into()));
        self
    }

    pub fn from(self, instance: &str) -> Self {
        self.resource("service.instance.id", instance)
    }

    pub fn unit(self, unit: &str) -> Self {
        Self { unit: unit.into(), ..self }
    }

    pub fn time(self, seconds: impl Into<f64>) -> Self {
        Self { time: Some(at(seconds.into())), ..self }
    }

    pub fn start(self, seconds: impl Into<f64>) -> Self {
        Self { start: Some(at(seconds.into())), ..self }
    }

    pub fn cumulative(self) -> Self {
        Self { is_delta: false, ..self }
    }

    pub fn up_down(self) -> Self {
        Self { is_sum: true, is_monotonic: false, ..self }
    }

    pub fn stale(self) -> Self {
        Self { flags: 1, ..self }
    }

    pub fn totals(mut self, sum: Option<f64>, min: Option<f64>, max: Option<f64>) -> Self {
        self.histogram = self.histogram.map(|point| proto::HistogramDataPoint { sum, min, max, ..point });
        self
    }

    /// For a histogram. The trace's id is this byte over and over.
    pub fn exemplar(mut self, value: f64, trace: u8) -> Self {
        let value = Some(proto::exemplar::Value::AsDouble(value));
        self.histogram.as_mut().unwrap().exemplars.push(proto::Exemplar {
            value,
            trace_id: vec![trace; 16],
            ..Default::default()
        });
        self
    }

    fn data(&self, now: Time) -> Data {
        let nanos = |time: Time| time.nanos().cast_unsigned();
        let (time_unix_nano, start_time_unix_nano) = (nanos(self.time.unwrap_or(now)), self.start.map_or(0, nanos));
        let (attributes, flags, aggregation_temporality) =
            (attributes(&self.labels), self.flags, if self.is_delta { 1 } else { 2 });
        if let Some(point) = self.histogram.clone() {
            let data_points =
                vec![proto::HistogramDataPoint { attributes, time_unix_nano, start_time_unix_nano, flags, ..point }];
            return Data::Histogram(proto::Histogram { data_points, aggregation_temporality });
        }
        let value = Some(proto::number_data_point::Value::AsDouble(self.value));
        let data_points = vec![proto::NumberDataPoint {
            attributes,
            time_unix_nano,
            start_time_unix_nano,
            flags,
            value,
            ..Default::default()
        }];
        match self.is_sum {
            true => Data::Sum(proto::Sum { data_points, aggregation_temporality, is_monotonic: self.is_monotonic }),
            false => Data::Gauge(proto::Gauge { data_points }),
        }
    }
}

pub fn attributes(labels: &[(String, String)]) -> Vec<KeyValue> {
    let text = |value: &String| Some(AnyValue { value: Some(any_value::Value::StringValue(value.clone())) });
    labels.iter().map(|(key, value)| KeyValue { key: key.clone(), value: text(value), ..Default::default() }).collect()
}

/// Points without a time of their own get `now`.
pub fn request(points: impl IntoIterator<Item = Pt>, now: Time) -> ExportMetricsServiceRequest {
    let wrap = |point: Pt| {
        let metric = proto::Metric {
            name: point.name.clone(),
            unit: point.unit.clone(),
            data: Some(point.data(now)),
            ..Default::default()
        };
        proto::ResourceMetrics {
            resource: Some(Resource { attributes: attributes(&point.resource), ..Default::default() }),
            scope_metrics: vec![proto::ScopeMetrics { metrics: vec![metric], ..Default::default() }],
            ..Default::default()
        }
    };
    ExportMetricsServiceRequest { resource_metrics: points.into_iter().map(wrap).collect() }
}

pub fn batch(points: impl IntoIterator<Item = Pt>, now: Time) -> Batch {
    otlp::decode_metrics(&request(points, now).encode_to_vec(), Encoding::Protobuf).unwrap()
}
