"""A quarter of an hour of cumulative OTLP exports, made from what each sender observes in every interval."""

import math
from bisect import bisect_left
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from opentelemetry.proto.collector.metrics.v1.metrics_service_pb2 import ExportMetricsServiceRequest
from opentelemetry.proto.common.v1.common_pb2 import AnyValue, KeyValue
from opentelemetry.proto.metrics.v1.metrics_pb2 import AGGREGATION_TEMPORALITY_CUMULATIVE as CUMULATIVE
from opentelemetry.proto.metrics.v1.metrics_pb2 import Metric

INTERVAL = 15
STEPS = 60
# How many intervals the default window has.
WINDOW = 300 // INTERVAL
SCALE = 2

Attributes = Mapping[str, str]
# Gives a metric with one point, as it is after so many intervals.
Instrument = Callable[[int], Metric]


class Sender(NamedTuple):
    resource: Attributes
    instruments: list[Instrument]
    has_start_time: bool = True


def encoded(attributes: Attributes) -> list[KeyValue]:
    return [KeyValue(key=key, value=AnyValue(string_value=value)) for key, value in attributes.items()]


def total(name: str, value: Callable[[int], int], attributes: Attributes) -> Instrument:
    def at(step: int) -> Metric:
        metric = Metric(name=name)
        metric.sum.is_monotonic, metric.sum.aggregation_temporality = True, CUMULATIVE
        metric.sum.data_points.add(attributes=encoded(attributes), as_int=value(step))
        return metric

    return at


def counter(name: str, events: int, attributes: Attributes) -> Instrument:
    return total(name, lambda step: events * step, attributes)


def gauge(name: str, cycle: Sequence[float]) -> Instrument:
    def at(step: int) -> Metric:
        metric = Metric(name=name)
        metric.gauge.data_points.add(as_double=cycle[step % len(cycle)])
        return metric

    return at


def histogram(name: str, seconds: Sequence[float], edges: Sequence[float], attributes: Attributes) -> Instrument:
    buckets = Counter(bisect_left(edges, it) for it in seconds)

    def at(step: int) -> Metric:
        metric = Metric(name=name, unit="s")
        metric.histogram.aggregation_temporality = CUMULATIVE
        metric.histogram.data_points.add(
            attributes=encoded(attributes),
            count=len(seconds) * step,
            sum=sum(seconds) * step,
            explicit_bounds=edges,
            bucket_counts=[buckets[index] * step for index in range(len(edges) + 1)],
        )
        return metric

    return at


def exponential(name: str, seconds: Sequence[float], attributes: Attributes) -> Instrument:
    buckets = Counter(math.ceil(math.log2(it) * 2**SCALE) - 1 for it in seconds)

    def at(step: int) -> Metric:
        metric = Metric(name=name, unit="s")
        metric.exponential_histogram.aggregation_temporality = CUMULATIVE
        point = metric.exponential_histogram.data_points.add(
            attributes=encoded(attributes), count=len(seconds) * step, sum=sum(seconds) * step, scale=SCALE
        )
        point.positive.offset = min(buckets)
        point.positive.bucket_counts.extend(buckets[index] * step for index in range(min(buckets), max(buckets) + 1))
        return metric

    return at


def summary(name: str, events: int, p99: float, attributes: Attributes) -> Instrument:
    """It has counted before, also where it has no events now. Its median is half its p99."""

    def at(step: int) -> Metric:
        metric, count = Metric(name=name, unit="s"), 1000 + events * step
        point = metric.summary.data_points.add(attributes=encoded(attributes), count=count, sum=count / 16)
        point.quantile_values.add(quantile=0.5, value=p99 / 2)
        point.quantile_values.add(quantile=0.99, value=p99)
        return metric

    return at


def exports(senders: Sequence[Sender], end: int) -> list[ExportMetricsServiceRequest]:
    """Oldest first. No point lies on a window's edge, where stores differ over whether it is inside."""
    start, made = end - 5 - STEPS * INTERVAL, []
    for step in range(1, STEPS + 1):
        made.append(request := ExportMetricsServiceRequest())
        for sender in senders:
            of_resource = request.resource_metrics.add(resource={"attributes": encoded(sender.resource)})
            metrics = [instrument(step) for instrument in sender.instruments]
            for metric in metrics:
                (point,) = getattr(metric, str(metric.WhichOneof("data"))).data_points
                point.time_unix_nano = (start + step * INTERVAL) * 10**9
                point.start_time_unix_nano = start * 10**9 * sender.has_start_time
            of_resource.scope_metrics.add(scope={"name": "shop", "version": "1.0"}, metrics=metrics)
    return made
