"""Counters and histograms from the OpenTelemetry SDK for Node.js."""

from pathlib import Path

import pytest

from harness.client import run_node_client
from harness.logins import assert_measured, degraded, healthy
from harness.monitor import run_monitor
from harness.requirement import KEY, LOGIN


@pytest.mark.parametrize(("encoding", "temporality"), [("json", "cumulative"), ("protobuf", "delta")])
def test_every_login_counts_once(tmp_path: Path, encoding: str, temporality: str) -> None:
    with (
        run_monitor(tmp_path, KEY, LOGIN) as monitor,
        run_node_client(tmp_path, "otel_login", encoding, temporality, monitor.http, KEY) as app,
    ):
        for batch, state in [(degraded(), "critical"), (healthy(3000), "ok")]:
            app.record(batch)
            assert_measured(monitor, app.recorded)
            assert monitor.metrics()["login_response_time_p95"]["state"] == state
