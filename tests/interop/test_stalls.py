"""A real Prometheus whose remote write is cut off for most of a window, and then catches up."""

import re
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import pytest

from harness.client import Client, run_client
from harness.logins import logins
from harness.monitor import Monitor, run_monitor
from harness.process import eventually
from harness.prometheus import run_sender
from harness.relay import Relay, run_relay
from harness.requirement import KEY, metric, requirement

WINDOW, STALL, PER_SECOND = 24, 20, 100


@dataclass
class Pipeline:
    app: Client
    relay: Relay
    monitor: Monitor

    def serve(self, seconds: int, outcome: str = "success") -> None:
        start = time.monotonic()
        for tick in range(1, seconds * 4 + 1):
            self.app.record(logins(PER_SECOND // 4, 20, 240, outcome))
            time.sleep(max(start + tick / 4 - time.monotonic(), 0))

    def budget(self) -> tuple[float, float]:
        budget = self.monitor.metrics()["login_success_rate"]["budget"]
        return budget["total_events"], budget["bad_events"]

    def breaches(self) -> list[str]:
        return re.findall(r"metric=(\S+) alert=(?:critical|warning)", "\n".join(self.monitor.alerts()))


@pytest.fixture
def pipeline(tmp_path: Path) -> Iterator[Pipeline]:
    file = requirement(
        metric("login_attempts", ">=", PER_SECOND * 0.6, "per second", window=f"{WINDOW}s"),
        metric("login_success_rate", ">=", 99, "percent", window=f"{WINDOW}s"),
    )
    with (
        run_client(tmp_path, "prometheus_login", "--zeros") as app,
        run_monitor(tmp_path, KEY, file) as monitor,
        run_relay(monitor.http) as relay,
        run_sender(tmp_path, "prometheus", {"login": app.address()}, relay.address),
    ):
        monitor.await_baselines()
        yield Pipeline(app, relay, monitor)


@pytest.mark.slow
def test_a_healthy_service_does_not_page(pipeline: Pipeline) -> None:
    pipeline.serve(WINDOW + 6)
    with pipeline.relay.holding(lambda _: True):
        pipeline.serve(STALL)
        assert pipeline.monitor.metrics()["login_attempts"]["state"] == "ok"
        assert "remote write has stalled" in str(pipeline.monitor.get("status"))
    pipeline.serve(8)
    assert pipeline.monitor.values()["login_attempts"] == pytest.approx(PER_SECOND, rel=0.15)
    assert (pipeline.breaches(), pipeline.monitor.intent()) == ([], "")
    assert "remote write has stalled" not in str(pipeline.monitor.get("status"))


@pytest.mark.slow
def test_an_outage_in_the_stall_is_booked_exactly(pipeline: Pipeline) -> None:
    pipeline.serve(6)
    with pipeline.relay.holding(lambda _: True):
        pipeline.serve(5)
        pipeline.serve(5, "failure")
        pipeline.serve(STALL - 10)
        assert pipeline.breaches() == []
    pipeline.serve(4)
    eventually(pipeline.budget, lambda booked: booked == (len(pipeline.app.recorded), 5 * PER_SECOND))
    assert pipeline.breaches() == ["login_success_rate"]
    assert "severity: critical" in eventually(pipeline.monitor.intent)
