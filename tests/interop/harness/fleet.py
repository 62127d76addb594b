"""A shop in three environments, an objective of every kind on it, and the true value of each."""

import math
from collections.abc import Callable, Iterator
from statistics import mean
from typing import NamedTuple

from harness.agreement import Truth
from harness.exports import INTERVAL, WINDOW, Instrument, Sender, counter, gauge, histogram, summary
from harness.requirement import metric

EDGES = (0.1, 0.25, 0.5, 1, 2.5)
REQUESTS = 'http_server_request_duration{service_name="shop"}'
FAILED = 'http_server_request_duration{service_name="shop", http_response_status_code="503"}'


class Pod(NamedTuple):
    """What it observes in each interval."""

    name: str
    environment: str
    region: str
    is_ill: bool

    def served(self) -> list[float]:
        """The durations of requests that succeed."""
        return [0.04] * 100 + [0.2] * 90 + [1.7] * (60 if self.is_ill else 2)

    def failed(self) -> list[float]:
        return [0.3] * (40 if self.is_ill else 1)

    def durations(self) -> list[float]:
        return self.served() + self.failed()

    def orders(self) -> int:
        return 15 if self.is_ill else 90

    def depths(self) -> list[float]:
        """A gauge's points, which repeat."""
        return [1, 400, 300, 200] if self.is_ill else [20, 40, 10, 30]

    def connections(self) -> int:
        return 180 if self.is_ill else 30 + ord(self.name) % 2

    def probes(self) -> list[float]:
        return [1, 1, 1, not self.is_ill]

    def p99(self) -> float:
        return 0.9 if self.is_ill else 0.125

    def sender(self, instruments: list[Instrument], service: str = "shop", **tag: str) -> Sender:
        resource = {
            "service.name": service,
            "service.instance.id": self.name,
            "deployment.environment.name": self.environment,
            "cloud.region": self.region,
        }
        return Sender(resource | tag, instruments)

    def requests(self) -> list[tuple[list[float], dict[str, str]]]:
        """The durations and attributes of each series of a histogram."""
        by_status = [(self.served(), "200"), (self.failed(), "503")]
        return [(seconds, {"http.response.status_code": status}) for seconds, status in by_status]

    def instruments(self) -> list[Instrument]:
        return [
            *(histogram("http.server.request.duration", it, EDGES, labels) for it, labels in self.requests()),
            counter("login.attempts", len(self.served()), {"outcome": "success"}),
            counter("login.attempts", len(self.failed()), {"outcome": "failure"}),
            counter("orders.placed", self.orders(), {"payment.method": "card"}),
            counter("orders.placed", 2 * self.orders(), {"payment.method": "cash"}),
            counter("orders.lost", len(self.failed()), {}),
            gauge("queue.depth", self.depths()),
            gauge("pool.connections", [self.connections()]),
            gauge("cache.up", self.probes()),
            summary("rpc.duration", 200, self.p99(), {}),
        ]


PODS = [
    Pod("a", "production", "east", False),
    Pod("b", "production", "west", False),
    Pod("c", "edge", "east", True),
    Pod("d", "staging", "east", True),
]


def senders(tag: str, instruments: Callable[[Pod], list[Instrument]] = Pod.instruments) -> list[Sender]:
    """Another service has the same metrics, and no tag. It is ill, which says nothing of the shop."""
    stranger = Pod("e", "production", "east", True)
    return [
        *(pod.sender(instruments(pod), requirement=tag) for pod in PODS),
        stranger.sender(instruments(stranger), "mail"),
    ]


class Kind(NamedTuple):
    """An objective that healthy pods meet and ill ones miss, with its value and its events in an interval."""

    metric: dict[str, object]
    value: Callable[[list[Pod]], float]
    events: Callable[[list[Pod]], int] | None = None


def durations(pods: list[Pod]) -> list[float]:
    return sorted(it for pod in pods for it in pod.durations())


def requests(pods: list[Pod]) -> int:
    return len(durations(pods))


def p95(pods: list[Pod]) -> float:
    return 1000 * durations(pods)[math.ceil(0.95 * requests(pods)) - 1]


def failures(pods: list[Pod]) -> int:
    return sum(len(pod.failed()) for pod in pods)


def successes(pods: list[Pod]) -> float:
    return 100 - 100 * failures(pods) / requests(pods)


def depths(pods: list[Pod]) -> list[float]:
    return [it for pod in pods for it in pod.depths()]


# Where a store adds no suffixes, a name gives neither a unit nor that it is a counter's. So these say both.
OF_HISTOGRAMS = [
    Kind(metric("http_server_request_duration_p95", "<", 500, "ms", unit="seconds"), p95, requests),
    Kind(
        metric("http_server_request_duration_mean", "<", 300, "ms", unit="seconds"),
        lambda pods: 1000 * mean(durations(pods)),
        requests,
    ),
    Kind(
        metric("bad", ">=", 99, "percent", select=REQUESTS, bad='{http_response_status_code=~"5.."}'),
        successes,
        requests,
    ),
    Kind(
        metric("good", ">=", 99, "percent", select=REQUESTS, good='{http_response_status_code="200"}'),
        successes,
        requests,
    ),
    Kind(
        metric("quick", ">=", 95, "percent", select=REQUESTS, good='{le="0.5"}'),
        lambda pods: 100 * mean(it <= 0.5 for it in durations(pods)),
        requests,
    ),
    Kind(
        metric("refusals", "<", 1, "per second", select=FAILED, aggregate="rate"),
        lambda pods: failures(pods) / INTERVAL,
    ),
]
OTHERS = [
    Kind(metric("login_success_rate", ">=", 99, "percent"), successes, requests),
    Kind(
        metric(
            "lost",
            "<",
            1,
            "percent",
            select='orders_placed{service_name="shop"}',
            bad='orders_lost{service_name="shop"}',
        ),
        lambda pods: 100 * failures(pods) / sum(3 * pod.orders() for pod in pods),
    ),
    Kind(metric("orders_lost", "<", 100, "orders", aggregate="count"), lambda pods: WINDOW * failures(pods)),
    Kind(
        metric("orders_placed", ">=", 10, "per second", aggregate="rate"),
        lambda pods: sum(3 * pod.orders() for pod in pods) / INTERVAL,
    ),
    Kind(metric("queue_depth_max", "<", 100, "jobs"), lambda pods: max(depths(pods))),
    Kind(metric("queue_depth_min", ">", 5, "jobs"), lambda pods: min(depths(pods))),
    Kind(metric("queue_depth_mean", "<", 100, "jobs"), lambda pods: mean(depths(pods))),
    Kind(metric("pool_connections", "<", 100, "connections"), lambda pods: max(pod.connections() for pod in pods)),
    Kind(
        metric("pools", "<", 100, "connections", select='pool_connections{service_name="shop"}', combine="sum"),
        lambda pods: sum(pod.connections() for pod in pods),
    ),
    Kind(metric("cache_up", ">=", 90, "percent", aggregate="mean"), lambda pods: 100 * mean(pods[0].probes())),
    Kind(metric("rpc_duration_p99", "<", 200, "ms", unit="seconds"), lambda pods: 1000 * pods[0].p99()),
]
BY_REGION = Kind(
    metric("regional", "<", 500, "ms", select=REQUESTS, aggregate="p95", by=["cloud_region"], unit="seconds"),
    p95,
    requests,
)
BY_METHOD = metric(
    "paid", ">=", 4, "per second", select='orders_placed{service_name="shop"}', aggregate="rate", by=["payment_method"]
)


def truth(kind: Kind, pods: list[Pod]) -> Truth:
    return Truth("critical" if pods[0].is_ill else "ok", kind.value(pods), kind.events and WINDOW * kind.events(pods))


def environments() -> Iterator[tuple[str, list[Pod]]]:
    for name in {pod.environment for pod in PODS}:
        yield name, [pod for pod in PODS if pod.environment == name]


def truths(kinds: list[Kind]) -> dict[tuple[str, ...], Truth]:
    return {(str(kind.metric["name"]), name): truth(kind, pods) for kind in kinds for name, pods in environments()}


def every_kind() -> tuple[list[dict[str, object]], dict[tuple[str, ...], Truth]]:
    """The metrics, and the truth of each row."""
    expected = truths(OF_HISTOGRAMS + OTHERS)
    expected |= {("regional", pod.region, pod.environment): truth(BY_REGION, [pod]) for pod in PODS}
    for name, pods in environments():
        by_card = truth(Kind(BY_METHOD, lambda pods: sum(pod.orders() for pod in pods) / INTERVAL), pods)
        expected["paid", name, "card"] = by_card
        expected["paid", name, "cash"] = by_card._replace(value=2 * by_card.value)
    return [*(kind.metric for kind in [*OF_HISTOGRAMS, *OTHERS, BY_REGION]), BY_METHOD], expected
