"""Python's `logging`, through the OpenTelemetry SDK."""

from pathlib import Path

import pytest

from harness.client import run_client
from harness.logins import degraded, success_rate
from harness.monitor import run_monitor
from harness.requirement import KEY, metric, requirement

ERRORS = '{severity=~"error|fatal"}'
FILE = requirement(
    metric("log_records", "<", 5000, "per 5 minutes"),
    metric("logins_ok", ">=", 99.5, "percent", select='log_records{requirement="REQ-F-AUTH-001"}', bad=ERRORS),
    metric("warnings", "<", 5000, "per 5 minutes", select='log_records{service_name="login", severity="warn"}'),
    metric("slowest_max", "<", 60, "seconds", select="log_records", attribute="latency_ms"),
    applies_to=["REQ-F-AUTH-001"],
)


@pytest.mark.parametrize("protocol", ["grpc", "http"])
def test_every_record_counts_and_no_body_is_kept(tmp_path: Path, protocol: str) -> None:
    with (
        run_monitor(tmp_path, KEY, FILE) as monitor,
        run_client(tmp_path, "otel_logs", protocol, getattr(monitor, protocol)) as app,
    ):
        app.record(degraded())
        count = len(app.recorded)
        expected = {"log_records": count, "logins_ok": success_rate(app.recorded), "warnings": count}
        monitor.await_values(
            pytest.approx(expected | {"slowest_max": max(it.milliseconds for it in app.recorded) / 1000})
        )
        # One for each severity, and none for each user.
        assert len(monitor.feeders()["logins_ok"]) == 2
        saved = [path.read_bytes() for path in (tmp_path / ".homeostat").rglob("*") if path.is_file()]
        assert any(b"log_records" in it for it in saved)
        assert not any(b"hunter2" in it for it in saved)
