"""Scraping Go programs, which answer in protobuf. Their text output says what must be read."""

import re
from collections.abc import Callable
from pathlib import Path

import requests
from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, Summary, generate_latest
from prometheus_client.parser import text_string_to_metric_families

from harness.client import scrape_job
from harness.exposition import Readings, assert_read, probing, readings
from harness.logins import degraded
from harness.monitor import run_monitor
from harness.process import eventually
from harness.prometheus import run_node_exporter, run_prometheus
from harness.requirement import KEY
from harness.server import Reply, Request, forward, serve


def assert_scraped(folder: Path, address: str, steady: str, work: Callable[[], None], has_start: bool) -> None:
    """Compares the series whose selectors match `steady`. Nothing but `work` may change those.

    With `has_start`, the totals are known to have begun within the window, so all that they hold counts.
    """
    media_types = []

    def watch(request: Request) -> Reply:
        reply = forward(request, address)
        media_types.append(reply.content_type.split(";")[0])
        return reply

    def as_text() -> Readings:
        families = text_string_to_metric_families(requests.get(f"http://{address}/metrics", timeout=30).text)
        return {probe: value for probe, value in readings(families, "go").items() if re.match(steady, probe.select)}

    work()
    before = as_text()
    with (
        serve(watch) as watched,
        run_monitor(folder, KEY, probing(before), scrape=[scrape_job(watched, job="go")]) as monitor,
    ):
        # The second scrape starts once the first has been read.
        eventually(lambda: len(media_types) > 1)
        work()
        after = as_text()
        earlier = {it: value for it, value in before.items() if it.aggregate == "count" and not has_start}
        expected = {it: after[it] - earlier.get(it, 0) for it in before}
        assert sum(it.aggregate == "count" and value > 0 for it, value in expected.items()) >= 10
        assert_read(monitor, expected)
    assert set(media_types) == {"application/vnd.google.protobuf"}


def test_node_exporter(tmp_path: Path) -> None:
    registry = CollectorRegistry()
    response_time = Histogram("login_response_time_seconds", "How long", registry=registry)
    wait = Summary("login_wait_seconds", "How long", registry=registry)
    attempts = Counter("login_attempts", "How many", ["outcome"], registry=registry)
    balance = Gauge("login_balance", "How much", registry=registry)
    with run_node_exporter(tmp_path) as node:

        def work() -> None:
            for milliseconds, outcome in degraded():
                response_time.observe(milliseconds / 1000)
                wait.observe(milliseconds / 7000)
                attempts.labels(outcome).inc()
                balance.dec(milliseconds)
            # Without these, the first scrape is only a baseline.
            node.expose(re.sub(r".*_created.*\n", "", generate_latest(registry).decode()))

        assert_scraped(
            tmp_path, node.address, r"login_|node_memory_MemTotal|\w+_info\{|process_max_fds", work, has_start=False
        )


def test_prometheus(tmp_path: Path) -> None:
    with run_prometheus(tmp_path, {}) as prometheus:

        def work() -> None:
            for number in range(20):
                query = {"query": " or ".join(f"label_replace(vector(1), 'n', '{n}', '', '')" for n in range(number))}
                requests.get(f"http://{prometheus.address}/api/v1/query", query, timeout=30)

        steady = r'.*handler="/api/v1/query"|prometheus_engine_query_duration|\w+_info\{'
        assert_scraped(tmp_path, prometheus.address, steady, work, has_start=True)
