"""The series that stores make of OTLP.

Debian's Prometheus and VictoriaMetrics take no OTLP, and the suite can install no release that does.
So OTLP is translated here as those releases translate it, and the series go in by remote write.
"""

import math
import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import accumulate

import requests
from opentelemetry.proto.collector.metrics.v1.metrics_service_pb2 import ExportMetricsServiceRequest
from opentelemetry.proto.common.v1.common_pb2 import KeyValue
from opentelemetry.proto.metrics.v1.metrics_pb2 import Metric, ResourceMetrics

from harness.backend import plant
from harness.prometheus import Server
from harness.remote_write import Native, write_native

Labels = dict[str, str]


@dataclass(frozen=True)
class Store:
    """By default, Prometheus 3 with every resource attribute promoted to a label."""

    program: str
    keeps_dots: bool = False
    adds_suffixes: bool = True
    promotes: bool = True
    # Whether it makes `job`, `instance` and `target_info` of a resource.
    has_targets: bool = True
    replicas: tuple[str, ...] = ()
    # Whether it gets the OTLP itself, untranslated.
    takes_otlp: bool = False

    def fill(self, server: Server, exports: list[ExportMetricsServiceRequest], end: int) -> None:
        """Returns once queries see it all."""
        points = []
        if self.takes_otlp:
            url, headers = (
                f"http://{server.address}/opentelemetry/v1/metrics",
                {"Content-Type": "application/x-protobuf"},
            )
            for export in exports:
                requests.post(url, export.SerializeToString(), headers=headers, timeout=30).raise_for_status()
        else:
            points = [it for export in exports for sender in export.resource_metrics for it in self.points(sender)]
        if self.replicas:
            points = [
                (labels | {"prometheus_replica": name}, it, time)
                for labels, it, time in points
                for name in self.replicas
            ]
        if natives := [(labels, it, time) for labels, it, time in points if isinstance(it, Native)]:
            write_native(server.address, natives)
        floats = [(labels, it, time) for labels, it, time in points if not isinstance(it, Native)]
        plant(server, [*floats, ({"__name__": "filled"}, 1, end * 1000)])

    def spelled(self, name: str) -> str:
        return name if self.keeps_dots else name.replace(".", "_")

    def labels(self, attributes: Iterable[KeyValue]) -> Labels:
        return {self.spelled(it.key): it.value.string_value for it in attributes}

    def points(self, sender: ResourceMetrics) -> Iterator[tuple[Labels, float | Native, int]]:
        resource = self.labels(sender.resource.attributes)
        common = dict(resource) if self.promotes else {}
        target = {
            "job": resource.pop(self.spelled("service.name")),
            "instance": resource.pop(self.spelled("service.instance.id")),
        }
        (scope,) = sender.scope_metrics
        common |= target if self.has_targets else {"scope.name": scope.scope.name, "scope.version": scope.scope.version}
        for metric in scope.metrics:
            (point,) = getattr(metric, str(metric.WhichOneof("data"))).data_points
            name, milliseconds = self.spelled(metric.name), point.time_unix_nano // 10**6
            if self.adds_suffixes:
                name += {"": "", "s": "_seconds"}[metric.unit] + "_total" * metric.HasField("sum")
            for suffix, own, value in self.parts(metric):
                yield common | self.labels(point.attributes) | own | {"__name__": name + suffix}, value, milliseconds
        if self.has_targets:
            yield resource | target | {"__name__": "target_info"}, 1, milliseconds

    def parts(self, metric: Metric) -> Iterator[tuple[str, Labels, float | Native]]:
        """Each series' suffix, own labels and value."""
        kind = str(metric.WhichOneof("data"))
        (point,) = getattr(metric, kind).data_points
        if kind in ("gauge", "sum"):
            yield "", {}, getattr(point, point.WhichOneof("value"))
            return
        if kind == "exponential_histogram" and self.program == "prometheus":
            # OTLP numbers a bucket by its lower edge, and Prometheus by its upper one.
            yield "", {}, Native(list(point.positive.bucket_counts), point.sum, point.positive.offset + 1, point.scale)
            return
        yield "_count", {}, point.count
        yield "_sum", {}, point.sum
        if kind == "summary":
            yield from (("", {"quantile": str(it.quantile)}, it.value) for it in point.quantile_values)
        elif kind == "histogram":
            for edge, count in zip([*point.explicit_bounds, math.inf], accumulate(point.bucket_counts), strict=True):
                yield "_bucket", {"le": str(edge).removesuffix(".0").replace("inf", "+Inf")}, count
        else:
            for index, count in enumerate(point.positive.bucket_counts, point.positive.offset):
                low, high = (2 ** (it / 2**point.scale) for it in (index, index + 1))
                if count:
                    yield "_bucket", {"vmrange": f"{low:.3e}...{high:.3e}"}, count


STORES = {
    "prometheus-promoted": Store("prometheus"),
    "prometheus-target_info": Store("prometheus", promotes=False),
    "prometheus-pair": Store("prometheus", replicas=("0", "1")),
    "victoria-promoted": Store("victoria-metrics"),
    "victoria-target_info": Store("victoria-metrics", promotes=False),
    "victoria-dotted": Store("victoria-metrics", keeps_dots=True, adds_suffixes=False, has_targets=False),
    # Prometheus 3's translation strategies of these names. Prometheus 2 has no way to ask for a label with a dot.
    "NoTranslation": Store("victoria-metrics", keeps_dots=True, adds_suffixes=False, promotes=False),
    "NoUTF8EscapingWithSuffixes": Store("victoria-metrics", keeps_dots=True, promotes=False),
}
if recent := os.environ.get("HOMEOSTAT_VICTORIA"):
    STORES["victoria-otlp"] = Store(recent, takes_otlp=True)


def stores(*names: str) -> list[str]:
    """`victoria-dotted` imitates a recent VictoriaMetrics, so the real one joins it where there is one."""
    return [*names, *(["victoria-otlp"] if recent and "victoria-dotted" in names else [])]
