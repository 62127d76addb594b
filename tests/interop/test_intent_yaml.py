"""Intents say the same to PyYAML, a YAML 1.1 reader, both as first written and as edited later."""

from pathlib import Path

import pytest
import yaml

from harness.monitor import Monitor, run_monitor
from harness.otlp import gauge, post, report_until
from harness.process import eventually
from harness.requirement import KEY, metric, requirement

NOT_STRINGS_WHEN_BARE = ["no", "null", "1e3", "0o7", "1_000", "12:30", "2026-01-01", "=", "<<", "~"]
SYNTAX = ["a: b #c", "a?b", "- a", "*a", "it's", 'say "a"', "a\\n", "{a}", "[a]", "a, b"]
UNUSUAL_CHARACTERS = ["a\nb", "a\u2028b", "a\u0085b", "a \U0001f525"]


@pytest.mark.parametrize("text", NOT_STRINGS_WHEN_BARE + SYNTAX + UNUSUAL_CHARACTERS, ids=ascii)
def test_awkward_text(tmp_path: Path, text: str) -> None:
    file = requirement(
        metric("stock", ">=", 10, "items", by=["pod"], clear_after="1s"),
        title=text,
        warning="stock < 20",
        response={"on_warning": [text], "on_critical": [f"{text} again {text}"]},
    )
    with run_monitor(tmp_path, KEY, file, intents={"warning_after": "0s"}) as monitor:
        # The recurrence is critical, so that the edit adds a response line too.
        created, updated = breach_twice(monitor, text, first=15, healthy=30, second=5)
    assert created["response"] == [f"[ ] {text}"]
    assert updated["response"] == [f"[ ] {text}", f"[ ] {text} again {text}"]
    assert deviations(created, "group") == [{"pod": text}]
    assert deviations(updated, "group") == [{"pod": text}] * 2
    assert updated["description"] == created["description"]
    assert f"{KEY} ({text})" in created["description"]


@pytest.mark.parametrize(
    ("operator", "bad", "good"),
    [(">=", 5, 15), (">", 5, 15), ("<=", 15, 5), ("<", 15, 5), ("!=", 10, 5), ("==", 5, 10)],
)
def test_operators(tmp_path: Path, operator: str, bad: float, good: float) -> None:
    file = requirement(metric("stock", operator, 10, "items", by=["pod"], clear_after="1s"))
    with run_monitor(tmp_path, KEY, file) as monitor:
        created, updated = breach_twice(monitor, "shop-1", first=bad, healthy=good, second=bad)
    threshold = {"operator": operator, "value": 10, "unit": "items"}
    assert deviations(created, "threshold") == [threshold]
    assert deviations(updated, "threshold") == [threshold] * 2
    assert deviations(updated, "observed") == [bad] * 2


def breach_twice(monitor: Monitor, pod: str, first: float, healthy: float, second: float) -> tuple[dict, dict]:
    """The intent as it was created, and after a recovery and a recurrence."""

    def intent() -> dict:
        return yaml.safe_load(monitor.intent())

    post(monitor, gauge("stock", first, pod=pod))
    created = eventually(intent)
    report_until(monitor, lambda: gauge("stock", healthy, pod=pod), lambda: intent()["incident"]["resolved_at"])
    post(monitor, gauge("stock", second, pod=pod))
    return created, eventually(intent, lambda now: not now["incident"]["resolved_at"])


def deviations(intent: dict, field: str) -> list[object]:
    return [deviation[field] for deviation in intent["incident"]["deviations"]]
