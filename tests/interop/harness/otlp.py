"""OTLP messages, for tests that need one exact value at one moment."""

import time
from collections.abc import Callable
from typing import TypeVar

import requests
from opentelemetry.proto.collector.metrics.v1.metrics_service_pb2 import ExportMetricsServiceRequest

from harness.monitor import Monitor
from harness.process import eventually
from harness.requirement import KEY

T = TypeVar("T")


def gauge(name: str, value: float, description: str = "", **labels: str) -> bytes:
    request = ExportMetricsServiceRequest()
    metric = request.resource_metrics.add().scope_metrics.add().metrics.add(name=name, description=description)
    point = metric.gauge.data_points.add(time_unix_nano=time.time_ns(), as_double=value)
    for label, text in {"requirement": KEY, **labels}.items():
        point.attributes.add(key=label).value.string_value = text
    return request.SerializeToString()


def post(monitor: Monitor, message: bytes) -> None:
    headers = {"Content-Type": "application/x-protobuf"}
    reply = requests.post(f"http://{monitor.http}/v1/metrics", message, headers=headers, timeout=10)
    assert (reply.status_code, reply.content) == (200, b"")


def report_until(monitor: Monitor, message: Callable[[], bytes], read: Callable[[], T]) -> T:
    """Sends fresh reports until `read` finds something, since holds and clearing count the data's time."""

    def report_and_read() -> T:
        post(monitor, message())
        return read()

    return eventually(report_and_read)
