"""A receiver written for Alertmanager's webhook can take Homeostat's."""

from datetime import datetime, timedelta
from functools import partial
from pathlib import Path

from harness.alertmanager import Alertmanager
from harness.monitor import run_monitor
from harness.otlp import gauge, report_until
from harness.process import eventually
from harness.requirement import KEY, metric, requirement
from harness.webhook import run_webhook


def test_bodies_match_those_of_alertmanager(tmp_path: Path, alertmanager: Alertmanager) -> None:
    file = requirement(metric("stock", ">=", 10, "items", by=["pod"], clear_after="1s"))
    with run_webhook() as direct:
        receivers = [alertmanager.receiver(), {"name": "ops", "webhook": {"url": direct.url}}]
        with run_monitor(tmp_path, KEY, file, receivers=receivers) as monitor:
            for value, status in [(3, "firing"), (30, "resolved")]:
                report = partial(gauge, "stock", value, pod="shop-1")
                (ours,) = report_until(monitor, report, partial(direct.with_status, status))
                (real,) = eventually(partial(alertmanager.webhook.with_status, status))
                assert_alike(ours, real)


def assert_alike(ours: dict, real: dict) -> None:
    # Newer releases of Alertmanager than Debian's add this field.
    assert types(ours) == types(real) | {"notification_reason": str}
    for field in ("version", "status", "receiver", "truncatedAlerts", "commonLabels", "commonAnnotations"):
        assert ours[field] == real[field], field
    (our_alert,), (real_alert,) = ours["alerts"], real["alerts"]
    assert types(our_alert) == types(real_alert)
    for field in ("status", "labels", "annotations", "generatorURL"):
        assert our_alert[field] == real_alert[field], field
    for field in ("startsAt", "endsAt"):
        # Alertmanager may keep only milliseconds.
        gap = datetime.fromisoformat(our_alert[field]) - datetime.fromisoformat(real_alert[field])
        assert abs(gap) < timedelta(milliseconds=1), field


def types(fields: dict) -> dict[str, type]:
    return {name: type(value) for name, value in fields.items()}
