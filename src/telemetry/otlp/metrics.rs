//! Metrics and their data points. The numbers are those of the fields in `metrics.proto`.

use super::attributes::BatchBuilder;
use super::histograms::HistogramBuffers;
use super::time;
use crate::telemetry::protobuf::{WireField, each_field, each_inner};
use crate::telemetry::{Batch, Exemplar, Histogram, Kind, Malformed, MetricRef, Point, ResourceScope, Value};

const STALE: u64 = 1;
const USUAL_QUANTILES: [f64; 10] = [0.0, 0.25, 0.5, 0.75, 0.9, 0.95, 0.98, 0.99, 0.999, 1.0];
const NO_TEMPORALITY: &str = "its aggregation temporality is neither delta nor cumulative";

#[derive(Clone, Copy, PartialEq, Eq)]
enum DataType {
    Gauge,
    Sum,
    Histogram,
    Exponential,
    Summary,
}

pub fn decode(request: &[u8], batch: &mut Batch) -> Result<(), Malformed> {
    let mut buffers = HistogramBuffers::default();
    BatchBuilder::read(request, "metrics", batch, |builder, resource_scope, scope| {
        each_inner(scope, 2, |metric| add_metric(builder, resource_scope, metric, &mut buffers))
    })
}

fn add_metric<'a>(
    builder: &mut BatchBuilder<'a>,
    resource_scope: ResourceScope,
    message: &'a [u8],
    buffers: &mut HistogramBuffers,
) -> Result<(), Malformed> {
    let mut name = "";
    let mut unit = "";
    let mut found = None;
    each_field(message, |number, field| {
        match number {
            1 => name = field.text()?,
            3 => unit = field.text()?,
            5 => found = Some((DataType::Gauge, field.bytes()?)),
            7 => found = Some((DataType::Sum, field.bytes()?)),
            9 => found = Some((DataType::Histogram, field.bytes()?)),
            10 => found = Some((DataType::Exponential, field.bytes()?)),
            11 => found = Some((DataType::Summary, field.bytes()?)),
            _ => {}
        }
        Ok(())
    })?;
    let Some((data_type, points)) = found else { return Ok(()) };
    let kind = kind(data_type, points)?;
    let metric = builder.batch.metric(resource_scope, name, unit, kind.unwrap_or(Kind::Untyped));
    each_inner(points, 1, |point| {
        let (header, value) = match data_type {
            DataType::Gauge | DataType::Sum => number(builder, point)?,
            DataType::Histogram => buffers.explicit(builder, point)?,
            DataType::Exponential => buffers.exponential(builder, point)?,
            DataType::Summary => summary_totals(builder, point)?,
        };
        builder.batch.push(metric, header.on(if kind.is_some() { value } else { Value::Invalid(NO_TEMPORALITY) }));
        builder.batch.check_size()
    })?;
    if data_type == DataType::Summary {
        let metric = builder.batch.metric(resource_scope, name, unit, Kind::Quantile);
        each_inner(points, 1, |point| add_quantiles(builder, metric, point))?;
    }
    builder.batch.check_size()
}

fn kind(data_type: DataType, message: &[u8]) -> Result<Option<Kind>, Malformed> {
    let mut temporality = 0;
    let mut is_monotonic = false;
    each_field(message, |number, field| match (number, data_type) {
        (2, DataType::Sum | DataType::Histogram | DataType::Exponential) => {
            field.integer().map(|code| temporality = code)
        }
        (3, DataType::Sum) => field.integer().map(|flag| is_monotonic = flag != 0),
        _ => Ok(()),
    })?;
    let [delta, cumulative] = match data_type {
        DataType::Gauge => return Ok(Some(Kind::Gauge)),
        DataType::Summary => return Ok(Some(Kind::Histogram)),
        DataType::Sum if is_monotonic => [Kind::DeltaCounter, Kind::Counter],
        DataType::Sum => [Kind::DeltaUpDown, Kind::UpDown],
        DataType::Histogram | DataType::Exponential => [Kind::DeltaHistogram, Kind::Histogram],
    };
    Ok(match temporality {
        1 => Some(delta),
        2 => Some(cumulative),
        _ => None,
    })
}

/// What every kind of data point has, besides its attributes.
#[derive(Clone, Copy, Default)]
pub struct PointHeader {
    start: u64,
    end: u64,
    is_stale: bool,
}

impl PointHeader {
    /// Attaches a point's attributes, and calls `other` with the fields of its own kind. Kinds
    /// differ in the numbers of `attributes`, `flags` and `exemplars`. No field has the number 0.
    #[inline(always)]
    pub fn read<'a>(
        builder: &mut BatchBuilder<'a>,
        point: &'a [u8],
        (attributes, flags, exemplars): (u64, u64, u64),
        mut other: impl FnMut(u64, WireField<'a>) -> Result<(), Malformed>,
    ) -> Result<Self, Malformed> {
        let mut header = Self::default();
        builder.begin_labels();
        each_field(point, |number, field| {
            match number {
                2 => header.start = field.fixed()?,
                3 => header.end = field.fixed()?,
                _ if number == attributes => builder.attribute(field.bytes()?)?,
                _ if number == flags => header.is_stale = field.integer()? & STALE != 0,
                _ if number == exemplars => {
                    if let Some(exemplar) = exemplar(field.bytes()?)? {
                        builder.batch.add_exemplar(exemplar);
                    }
                }
                _ => other(number, field)?,
            }
            Ok(())
        })?;
        Ok(header)
    }

    #[inline]
    fn on(self, value: Value<'_>) -> Point<'_> {
        match time(self.end) {
            Some(end) => Point::since(time(self.start), end, if self.is_stale { Value::Stale } else { value }),
            None => Point::at(Default::default(), Value::Invalid("it has no timestamp")),
        }
    }
}

fn exemplar(message: &[u8]) -> Result<Option<Exemplar>, Malformed> {
    let mut value = 0.0;
    let mut id = None;
    each_field(message, |number, field| match number {
        3 => field.double().map(|double| value = double),
        6 => field.fixed().map(|whole| value = whole.cast_signed() as f64),
        5 => field.bytes().map(|bytes| id = super::traces::trace_id(bytes)),
        _ => Ok(()),
    })?;
    Ok(id.map(|trace_id| Exemplar { value, trace_id }))
}

fn number<'a>(builder: &mut BatchBuilder<'a>, point: &'a [u8]) -> Result<(PointHeader, Value<'static>), Malformed> {
    let mut value = None;
    let header = PointHeader::read(builder, point, (7, 8, 5), |number, field| {
        match number {
            4 => value = Some(field.double()?),
            6 => value = Some(field.fixed()?.cast_signed() as f64),
            _ => {}
        }
        Ok(())
    })?;
    Ok((header, value.map_or(Value::Invalid("it has no value"), Value::Number)))
}

fn summary_totals<'a>(
    builder: &mut BatchBuilder<'a>,
    point: &'a [u8],
) -> Result<(PointHeader, Value<'static>), Malformed> {
    let mut totals = Histogram { sum: Some(0.0), ..Histogram::default() };
    let header = PointHeader::read(builder, point, (7, 8, 0), |number, field| match number {
        4 => field.fixed().map(|count| totals.count = count as f64),
        5 => field.double().map(|sum| totals.sum = Some(sum)),
        _ => Ok(()),
    })?;
    Ok((header, Value::Histogram(totals)))
}

fn add_quantiles<'a>(builder: &mut BatchBuilder<'a>, metric: MetricRef, point: &'a [u8]) -> Result<(), Malformed> {
    let header = PointHeader { start: 0, ..PointHeader::read(builder, point, (7, 8, 0), |_, _| Ok(()))? };
    let labels = builder.batch.take_labels();
    let before = builder.batch.len();
    // A point without a timestamp has been refused once already, as its totals.
    if header.end == 0 {
        return Ok(());
    }
    let add = |batch: &mut Batch, [quantile, value]: [f64; 2]| {
        batch.attach_again(labels);
        batch.label("quantile", &quantile.to_string());
        batch.push(metric, header.on(Value::Number(value)));
        batch.check_size()
    };
    each_inner(point, 6, |message| {
        let mut pair = [0.0; 2];
        each_field(message, |number, field| match number {
            1 | 2 => field.double().map(|double| pair[number as usize - 1] = double),
            _ => Ok(()),
        })?;
        add(builder.batch, pair)
    })?;
    // A stale point need not say which quantiles it ends.
    if header.is_stale && builder.batch.len() == before {
        for quantile in USUAL_QUANTILES {
            add(builder.batch, [quantile, 0.0])?;
        }
    }
    Ok(())
}
