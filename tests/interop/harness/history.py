"""One service's metrics of every kind, with a spell in which all of them breach."""

import json
from collections import Counter
from collections.abc import Iterator

from harness.requirement import KEY, metric

Point = tuple[dict[str, str], float, int]
EDGES = ["0.1", "0.25", "0.5", "1.0", "2.5", "+Inf"]
ODD = 'say "hi" \\ {{x}}'


def metrics(**telemetry: object) -> list[dict[str, object]]:
    def of(name: str, operator: str, value: float, unit: str, **own: object) -> dict[str, object]:
        return metric(name, operator, value, unit, **own, **telemetry)

    return [
        of("latency_p95", "<", 500, "milliseconds"),
        of("latency_mean", "<", 300, "milliseconds"),
        of("login_success_rate", ">=", 99, "percent"),
        of("quick", ">=", 95, "percent", select="latency_seconds_count", good='latency_seconds_bucket{le="1"}'),
        of("works", ">=", 99, "percent", select=f"login_total{{note={json.dumps(ODD)}}}", bad='{outcome="failure"}'),
        of("lockouts_per_account", "<", 10, "lockouts"),
        of("queue_depth", "<", 100, "jobs"),
        of("queues", "<", 150, "jobs", select="queue_depth", combine="sum"),
        of("queue_depth_max", "<", 100, "jobs"),
        of("lag_p50", "<", 2, "seconds"),
        of("rpc_p99", "<", 200, "milliseconds"),
    ]


class Service:
    def __init__(self) -> None:
        self.totals: Counter[tuple[str, str]] = Counter()

    def report(self, milliseconds: int, is_ill: bool) -> Iterator[Point]:
        """Production has two pods. Staging is always ill, and alerts nobody."""
        for pod, environment in [("a", "prod"), ("b", "prod"), ("c", "staging")]:
            common = {"job": "shop", "instance": pod, "env": environment, "req": f"REQ-F-OTHER-001,{KEY}"}
            for name, labels, value in self.lines(pod, is_ill or environment == "staging"):
                if name.endswith(("_total", "_bucket", "_sum", "_count")):
                    self.totals[pod, f"{name}{labels}"] += int(value)
                    value = self.totals[pod, f"{name}{labels}"]
                yield {"__name__": name} | labels | common, value, milliseconds

    @staticmethod
    def lines(pod: str, is_ill: bool) -> Iterator[tuple[str, dict[str, str], float]]:
        slow = 200 * is_ill
        for edge, count in zip(EDGES, [60, 98, 100, 100, 100 + slow, 100 + slow], strict=True):
            yield "latency_seconds_bucket", {"le": edge}, count
        yield "latency_seconds_sum", {}, 10 + 2 * slow
        yield "latency_seconds_count", {}, 100 + slow
        yield "login_total", {"outcome": "success", "note": ODD}, 100
        yield "login_total", {"outcome": "failure", "note": ODD}, 50 * is_ill
        yield "lockouts_total", {"account": "calm"}, 0
        yield "lockouts_total", {"account": "hunted"}, 20 * is_ill
        yield "queue_depth", {}, 400 if is_ill and pod != "b" else 20
        yield "lag_seconds", {}, 9 if is_ill else 0.5
        yield "rpc_seconds", {"quantile": "0.5"}, 0.01
        yield "rpc_seconds", {"quantile": "0.99"}, 0.9 if is_ill else 0.1


def as_text(points: list[Point]) -> str:
    def line(labels: dict[str, str], value: float, milliseconds: int) -> str:
        pairs = ",".join(f"{name}={json.dumps(text)}" for name, text in labels.items() if name != "__name__")
        return f"{labels['__name__']}{{{pairs}}} {value} {milliseconds}\n"

    return "".join(line(*point) for point in points)
