"""StatsD from the Python packages `datadog` and `statsd`."""

import random
import time
from collections.abc import Iterator
from pathlib import Path
from typing import TypeVar

import pytest
import requests
from datadog.dogstatsd.base import DogStatsd
from statsd import StatsClient

from harness.logins import assert_measured, degraded, within
from harness.monitor import Monitor, run_monitor
from harness.process import eventually
from harness.requirement import KEY, metric, requirement

T = TypeVar("T")
ANY_PORT = {"listen": "127.0.0.1:0"}


def port(monitor: Monitor) -> int:
    return int(monitor.process.logged(r"statsd=127\.0\.0\.1:(\d+)\s"))


def paced(items: list[T]) -> Iterator[T]:
    """UDP does not wait for a reader, and the other tests keep the processor busy."""
    for item in items:
        time.sleep(0.003)
        yield item


@pytest.mark.parametrize("buffered", [False, True], ids=["unbuffered", "buffered"])
def test_the_specifications_histogram_feeds_its_requirement(tmp_path: Path, spec_example: str, buffered: bool) -> None:
    with run_monitor(tmp_path, "REQ-NFR-PERF-001", spec_example, statsd=ANY_PORT) as monitor:
        metrics = DogStatsd("127.0.0.1", port(monitor), disable_buffering=not buffered)
        tags = ["requirement:REQ-F-AUTH-001"]
        for milliseconds, outcome in paced(degraded()):
            metrics.histogram("login.response_time", value=milliseconds, tags=tags)
            metrics.increment("login.attempts", tags=[*tags, f"outcome:{outcome}"])
        metrics.flush()
        assert_measured(monitor, degraded(), within(1.001))
        assert monitor.metrics()["login_response_time_p95"]["state"] == "critical"


def test_each_type_of_the_datadog_client(tmp_path: Path) -> None:
    file = requirement(
        metric("drift", ">", -50, "points"),
        metric("query_max", "<", 9, "seconds"),
        metric("basket_mean", "<", 99, "items"),
        metric("batches", "<", 99, "per 5 minutes"),
        metric("visitors", "<", 99, "people"),
    )
    with run_monitor(tmp_path, KEY, file, statsd=ANY_PORT) as monitor:
        client = DogStatsd("127.0.0.1", port(monitor), constant_tags=[f"requirement:{KEY}"], container_id="f00")
        client.event("Deployed", "two\nlines")
        client.service_check("database", DogStatsd.OK, message="a|b")
        client.set("visitors", "bob")
        for value in (-5, -7):
            client.gauge("drift", value)
        client.timing("query", 250)
        for value in range(1, 22):
            client.distribution("basket", value)
        client.count_with_timestamp("batches", 4, int(time.time()) - 20)
        client.flush()
        monitor.await_values({"drift": -7, "query_max": 0.25, "basket_mean": 11, "batches": 4, "visitors": None})
        assert "sets are not read" in str(monitor.get(f"explain/{KEY}"))
        counts = {"malformed": 0, "ignored_set": 1, "ignored_event": 1, "ignored_service_check": 1}
        lines = {f'homeostat_statsd_lines_total{{outcome="{outcome}"}} {count}' for outcome, count in counts.items()}
        eventually(lambda: lines <= set(requests.get(f"http://{monitor.http}/metrics", timeout=30).text.splitlines()))


def test_the_plain_client_with_changes_to_gauges_and_sampling(tmp_path: Path) -> None:
    file = requirement(
        metric("depth", "<", 99, "jobs", select="shop_depth"),
        metric("drift", ">", -50, "points", select="shop_drift"),
        metric("query_max", "<", 500, "milliseconds", select="shop_query"),
        metric("orders", "<", 9999, "per 5 minutes", select="shop_orders"),
    )
    random.seed(1)
    kept = sum(random.random() <= 0.25 for _ in range(400))
    with run_monitor(tmp_path, KEY, file, statsd=ANY_PORT) as monitor:
        client = StatsClient("127.0.0.1", port(monitor), prefix="shop")
        client.gauge("depth", 10)
        for change in (5, -3):
            client.gauge("depth", change, delta=True)
        for value in (-5, -7):
            client.gauge("drift", value)
        client.timing("query", 12.5)
        random.seed(1)
        with client.pipeline() as pipeline:
            for _ in range(400):
                pipeline.incr("orders", rate=0.25)
        monitor.await_values({"depth": 12, "drift": -7, "query_max": 12.5, "orders": kept * 4})
