"""A Flask service under `opentelemetry-instrument`, whose defaults give the old names of HTTP's attributes."""

import re
import sys
from pathlib import Path

import pytest
import requests

from harness.client import PROGRAMS, Client
from harness.monitor import run_monitor
from harness.process import eventually, spawn
from harness.requirement import KEY, metric, requirement


def test_the_label_that_is_sent_gives_the_share_and_the_other_is_a_fault(tmp_path: Path) -> None:
    select = "http_server_duration_milliseconds"
    file = requirement(
        metric("as_sent", ">=", 95, "percent", select=select, bad='{http_status_code=~"5.."}'),
        metric("as_specified", ">=", 95, "percent", select=select, bad='{http_response_status_code=~"5.."}'),
    )
    command = ("opentelemetry-instrument", sys.executable, "-u", PROGRAMS / "flask_shop.py")
    with (
        run_monitor(tmp_path, KEY, file) as monitor,
        spawn(
            tmp_path / "flask.log",
            *command,
            OTEL_EXPORTER_OTLP_ENDPOINT=f"http://{monitor.grpc}",
            OTEL_METRIC_EXPORT_INTERVAL="1000",
        ) as shop,
    ):
        address = Client(shop).address()
        for status in [200] * 51 + [404] * 5 + [500] * 3 + [503] * 4:
            assert requests.get(f"http://{address}/pay/{status}", timeout=30).status_code == status
        answers = [int(it) for it in re.findall(r"answered (\d+)\n", shop.log.read_text())]
        metrics = eventually(monitor.metrics, lambda now: now["as_sent"]["samples"] >= len(answers))

    sent, specified = metrics["as_sent"], metrics["as_specified"]
    share = pytest.approx(100 * sum(status < 500 for status in answers) / len(answers), rel=1e-12)
    assert (sent["state"], sent["samples"], len(answers)) == ("critical", 63, 63)
    assert (sent["low"], sent["value"], sent["high"]) == (share, share, share)
    assert (specified["state"], specified["value"]) == ("no_data", None)
    assert "http_status_code" in " ".join(specified["notes"])
