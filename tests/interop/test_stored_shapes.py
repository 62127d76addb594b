"""Backend mode finds the true value in series that are born late, change form, or keep labels on `target_info`."""

import json
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import pytest

from harness.agreement import Truth, allows, rows
from harness.backend import backtest, past_hour, plant
from harness.prometheus import Server, run_backend
from harness.remote_write import Native, write, write_native
from harness.requirement import KEY, metric, requirement

PROMETHEUS, VICTORIA = "prometheus", "victoria-metrics"
# Series report every 15 seconds, at steps 0 to 80. The last window has the events of steps 61 to 80.
LAST = 80
ALWAYS = range(LAST + 1)
# Each point is its labels, its value and its step.
Points = list[tuple[dict[str, str], Any, int]]


class Case(NamedTuple):
    points: Points
    metrics: list[dict[str, object]]
    # Every row that ends with a value, by the metric's name and the values of the group's labels.
    truths: dict[str, Truth]
    # The rows that page at some time. By default, they are those that end critical.
    pages: set[str] | None = None
    stores: tuple[str, ...] = (PROMETHEUS, VICTORIA)


def series(name: str, value: Callable[[int], float | Native], steps: range = ALWAYS, /, **labels: str) -> Points:
    """It is of job `shop` and instance `a`, unless `labels` say otherwise. An empty label is left out."""
    labels = {"__name__": name, "job": "shop", "instance": "a"} | labels
    return [({label: text for label, text in labels.items() if text}, value(step), step) for step in steps]


def since(step: int) -> range:
    return range(step, LAST + 1)


def info(steps: range = ALWAYS, /, **labels: str) -> Points:
    return series("target_info", lambda _: 1, steps, **labels)


def served(good: int, bad: int, steps: range = ALWAYS, /, **labels: str) -> Points:
    """So many requests a step. The totals start high, so taking one for an increase shows."""
    successes = series("requests_total", lambda step: 100_000 + good * step, steps, code="200", **labels)
    return successes + series("requests_total", lambda step: 5000 + bad * step, steps, code="500", **labels)


def native(fast: int, slow: int, steps: range = ALWAYS, zero: int = 0, /, **labels: str) -> Points:
    """So many events of 0.1 and of 1.5 seconds in each step after `zero`."""

    def after(count: int) -> Native:
        return Native([fast * count, 0, 0, 0, slow * count], (0.1 * fast + 1.5 * slow) * count, offset=-3)

    return series("wait_seconds", lambda step: after(step - zero), steps, **labels)


def classic(name: str, steps: range = ALWAYS, /, **labels: str) -> Points:
    """50 events of 0.1 seconds and 50 of 1.5 seconds a step."""

    def total(ending: str, rate: int, le: str = "") -> Points:
        return series(name + ending, lambda step: rate * step, steps, le=le, **labels)

    edges = {"0.125": 50, "0.5": 50, "1": 50, "2": 100, "+Inf": 100}
    buckets = [point for le, rate in edges.items() for point in total("_bucket", rate, le)]
    return buckets + total("_count", 100) + total("_sum", 80)


def share(matchers: str = "", name: str = "share", of: str = "requests_total", **more: object) -> dict[str, object]:
    select = f"{of}{{{matchers}}}" if matchers else of
    return metric(name, ">=", 99, "percent", select=select, bad='{code=~"5.."}', **more)


def p95(select: str = "wait_seconds", name: str = "wait_p95", **more: object) -> dict[str, object]:
    return metric(name, "<", 500, "milliseconds", select=select, **more)


def failing(good: int, bad: int) -> Truth:
    return Truth("critical", 100 * good / (good + bad), good + bad)


FLAWLESS, HALF, SLOW = Truth("ok", 100, 2000), failing(1000, 1000), Truth("critical", 1500, 2000)
UP = series("up", lambda _: 1)
CLUSTERS = info(cluster="live", deployment_environment="prod") + info(cluster="test", deployment_environment="staging")
UNSCRAPED = {"job": "", "instance": "", "service.name": "shop", "service.instance.id": "a"}
OTHER = {"job": "other", "instance": "z", "deployment.environment": "prod"}
CHECKOUT = {"service_name": "checkout", "deployment_environment": "prod", "k8s_namespace_name": "shop"}
DURATION = "http_server_request_duration_seconds"

CASES = {
    "a_new_native_series_of_slow_events_counts_in_full": Case(
        native(100, 0, route="a") + native(0, 300, since(66), 65, route="b"),
        [p95()],
        {"wait_p95": Truth("critical", 1500, 2000 + 15 * 300)},
        stores=(PROMETHEUS,),
    ),
    "a_new_native_series_of_errors_counts_in_full": Case(
        native(100, 0, code="200") + native(300, 0, since(66), 65, code="500") + UP,
        [share(of="wait_seconds_count")],
        {"share": failing(2000, 15 * 300)},
        stores=(PROMETHEUS,),
    ),
    "a_histogram_that_turns_native_stays_in_breach": Case(
        classic("wait_seconds", range(78)) + native(50, 50, since(78)) + UP,
        [p95(), metric("count", ">", 1500, "requests", select="wait_seconds_count", aggregate="count")],
        # Only the native form counts, and it has not been watched for a whole window.
        {"wait_p95": Truth("critical", 1500, 250), "count": Truth("insufficient_data", 250, 250)},
        stores=(PROMETHEUS,),
    ),
    "a_native_histogram_hides_no_summary_of_its_name": Case(
        native(10, 0, job="cart", instance="b")
        + series("wait_seconds", lambda _: 3, quantile="0.95")
        + series("wait_seconds_count", lambda step: 1000 * step)
        + series("wait_seconds_sum", lambda step: 2000 * step),
        [p95(by=["job"]), p95('wait_seconds{job="shop"}', "own_p95")],
        {
            "wait_p95 cart": Truth("ok", 100, 200),
            "wait_p95 shop": Truth("critical", 3000),
            "own_p95": Truth("critical", 3000),
        },
        stores=(PROMETHEUS,),
    ),
    "the_first_errors_of_a_service_without_a_job_count": Case(
        series("http.requests", lambda step: 100 * step, code="200", **UNSCRAPED)
        + series("http.requests", lambda _: 500, since(70), code="500", **UNSCRAPED),
        [share(of="http_requests")],
        {"share": failing(2000, 500)},
        stores=(VICTORIA,),
    ),
    "a_replica_that_joins_adds_no_events": Case(
        served(100, 0, prometheus_replica="0") + served(100, 0, since(50), prometheus_replica="1"),
        [share()],
        {"share": FLAWLESS},
    ),
    "a_total_is_not_new_after_a_gap_longer_than_the_window": Case(
        [point for point in served(100, 0) + UP if point[2] not in range(52, 62)],
        [
            share(window="1m"),
            metric("errors", "<", 100, "errors", select='requests_total{code="500"}', aggregate="count", window="1m"),
        ],
        {"share": Truth("ok", 100, 400), "errors": Truth("ok", 0, 0)},
    ),
    "bad_events_of_another_metric_stay_out_of_the_total": Case(
        series("jobs_total", lambda step: 100 * step) + series("jobs_count", lambda step: 50 * step, code="500"),
        [metric("share", ">=", 99, "percent", select="jobs_total", bad='jobs_count{code="500"}')],
        {"share": HALF},
    ),
    "a_group_follows_the_newest_version": Case(
        served(50, 50) + info(range(50), service_version="1") + info(since(50), service_version="2"),
        [share(by=["service_version"])],
        {"share 2": HALF},
        pages={"share 1", "share 2"},
    ),
    "a_version_is_not_blamed_for_the_errors_of_the_next": Case(
        series("requests_total", lambda step: 10_000 + 100 * step, code="200")
        + series("requests_total", lambda step: 50 * max(0, step - 62), code="500")
        + info(range(45), service_version="1")
        + info(since(45), service_version="2"),
        [share('service_version="1"', "old"), share('service_version="2"', "new"), share('service_version!="1"')],
        {"new": failing(2000, 18 * 50), "share": failing(2000, 18 * 50)},
    ),
    "a_selected_cluster_has_its_own_environment": Case(
        served(50, 50, cluster="live") + served(100, 0, cluster="test") + CLUSTERS,
        [share('cluster="live"')],
        {"share prod": HALF},
    ),
    "clusters_that_share_an_instance_name_stay_apart": Case(
        served(100, 0, cluster="live") + served(50, 50, cluster="test") + CLUSTERS,
        [share(), share('deployment_environment="prod"', "selected")],
        {"share prod": FLAWLESS, "share staging": HALF, "selected prod": FLAWLESS},
        pages=set(),
    ),
    "the_environment_of_a_series_wins_over_its_targets": Case(
        served(50, 50, env="prod") + info(deployment_environment="local"), [share()], {"share prod": HALF}
    ),
    "a_series_without_a_target_joins_no_other_service": Case(
        served(50, 50, **UNSCRAPED)
        + info(**{"job": "", "instance": "", "service.name": "other", "deployment.environment": "staging"}),
        [share()],
        {"share": HALF},
    ),
    "an_environment_is_joined_though_another_job_has_its_own": Case(
        served(100, 0, job="legacy", instance="b", deployment_environment="prod")
        + served(50, 50)
        + info(deployment_environment="staging"),
        [share('job="shop"')],
        {"share staging": HALF},
        pages=set(),
    ),
    "a_job_names_the_service_though_another_has_the_label": Case(
        served(100, 0, job="legacy", instance="b", service_name="legacy") + served(50, 50) + info(),
        [share('service_name="shop"'), share('service_name=~"shop|legacy"', "both")],
        {"share": HALF, "both": failing(3000, 1000)},
    ),
    "a_pattern_for_the_service_does_not_match_its_namespace": Case(
        served(100, 0, job="payments/payment-api") + served(50, 50, job="payments/ledger", instance="b"),
        [share(f'service_name{op}"payment.*"', name) for op, name in [("=~", "share"), ("!~", "others")]],
        {"share": FLAWLESS, "others": HALF},
    ),
    "excluding_a_collector_keeps_the_services_it_reports": Case(
        served(50, 50, job="collector", service_name="shop")
        + served(100, 0, job="collector", service_name="otelcol")
        + info(job="collector", service_name="otelcol"),
        [share('service_name!="otelcol"')],
        {"share": HALF},
    ),
    "an_exclusion_reads_the_label_of_a_series_before_its_targets": Case(
        served(50, 50, region="us") + info(region="eu") + served(100, 0, instance="b", region="us"),
        [share('region!="eu"')],
        {"share": failing(3000, 1000)},
    ),
    "a_dotted_label_of_another_target_breaks_no_query": Case(
        served(50, 50) + info(**OTHER), [share()], {"share": HALF}
    ),
    "three_joined_labels_in_two_spellings_fit_the_query_limit": Case(
        classic(DURATION, job="shop/checkout")
        + info(job="shop/checkout", service_instance_id="a", requirement="REQ-F-CHECKOUT-001", **CHECKOUT)
        + info(**OTHER, **{"service.name": "other", "k8s.namespace.name": "other"}),
        [p95(DURATION + '{service_name="checkout",deployment_environment="prod",k8s_namespace_name="shop"}')],
        {"wait_p95 prod": SLOW},
    ),
}
Filled = tuple[Server, dict[str, int]]


def fill(server: Server, store: str) -> dict[str, int]:
    """Plants each case at a time of its own, and returns their ends. A lookup of labels may see a neighbour's."""
    apart, last = (7200 if store == PROMETHEUS else 86400), past_hour()
    ends = {name: last - apart * (len(CASES) - number) for number, name in enumerate(CASES)}
    for name, case in CASES.items():
        if store in case.stores:
            points = [(labels, value, (ends[name] - 15 * (LAST - step)) * 1000) for labels, value, step in case.points]
            write(server.address, [point for point in points if not isinstance(point[1], Native)])
            if natives := [point for point in points if isinstance(point[1], Native)]:
                write_native(server.address, natives)
    plant(server, [({"__name__": "filled"}, 1, last * 1000)])
    return ends


@pytest.fixture(scope="module")
def filled(request: pytest.FixtureRequest, tmp_path_factory: pytest.TempPathFactory) -> Iterator[Filled]:
    with run_backend(tmp_path_factory.mktemp("store"), request.param) as server:
        yield server, fill(server, request.param)


@pytest.mark.parametrize(
    ("filled", "name"),
    [
        pytest.param(store, name, marks=pytest.mark.xdist_group(f"shapes-{store}"))
        for store in (PROMETHEUS, VICTORIA)
        for name, case in CASES.items()
        if store in case.stores
    ],
    indirect=["filled"],
    scope="module",
)
def test_in_a_store(filled: Filled, name: str, tmp_path: Path) -> None:
    (server, ends), case = filled, CASES[name]
    (tmp_path / "gate").mkdir()
    (tmp_path / "gate" / f"{KEY}.yml").write_text(requirement(*case.metrics))
    report = json.loads(backtest(tmp_path, server, ends[name], "--since=10m", "--format=json").stdout)

    found = {" ".join(key): row for key, row in rows(report).items() if row["value"] is not None}
    assert {key: row["state"] for key, row in found.items()} == {key: it.state for key, it in case.truths.items()}
    for key, truth in case.truths.items():
        row = found[key]
        assert (row["certain"], allows(row, truth.value)) == (True, True), row
        # A percentile is known only to its bucket, whose edges are a factor of two apart.
        assert row["high"] <= 2 * row["low"] if "p95" in key else row["value"] == pytest.approx(truth.value), row
        assert truth.samples in (None, row["samples"]), row
    paged = {" ".join([it["metric"], *it["group"].values()]) for it in report["events"] if it["alert"] == "critical"}
    critical = {key for key, truth in case.truths.items() if truth.state == "critical"}
    assert paged == (critical if case.pages is None else case.pages)
