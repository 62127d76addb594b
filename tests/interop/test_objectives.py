"""Quotients, times, sums, Apdex scores, shares of the past and overrides: one stream, read in three ways."""

import json
from collections import defaultdict
from pathlib import Path

import pytest

from harness import history
from harness.backend import backtest, past_hour, plant
from harness.prometheus import run_backend
from harness.replay import replay
from harness.requirement import KEY, metric, requirement
from test_rules import export, run_promtool

SECONDS = range(0, 1801, 15)
DAY = 86_400
OWN_LIMIT = [{"match": '{pod="a"}', "value": 99}]
# Each metric, and the value and state of its groups at the end.
EXPECTED: list[tuple[dict[str, object], dict[str, tuple[float, str]]]] = [
    (metric("worst_use", "<", 90, "percent", select="used_bytes", divide_by="limit_bytes"), {"": (95, "critical")}),
    (
        metric(
            "own_use", "<", 20, "percent", select="used_bytes", divide_by="limit_bytes", by="pod", overrides=OWN_LIMIT
        ),
        {"a": (95, "ok"), "b": (25, "critical")},
    ),
    (
        metric("pool_use", "<", 90, "percent", select='pool{state="busy"}', divide_by="pool", combine="sum"),
        {"": (30, "ok")},
    ),
    (metric("retries", "<", 5, "percent", select="retry_total", divide_by="call_total"), {"": (20, "critical")}),
    (metric("each", "<", 1, "seconds", select="page_seconds_sum", divide_by="page_seconds_count"), {"": (0.3, "ok")}),
    (metric("busy", "<", 20, "minutes", select="page_seconds", aggregate="sum"), {"": (10, "ok")}),
    (
        metric("score", ">=", 0.9, "apdex", select="page_seconds", aggregate="apdex", satisfied="250ms"),
        {"": (0.8, "critical")},
    ),
    (metric("backup", "<", 20, "minutes", select="backup_time", aggregate="age"), {"": (30, "critical")}),
    (metric("forgotten", "<", 1, "hours", select="restarted_time", aggregate="age"), {"": (0.5, "ok")}),
    (metric("cert", ">", 14, "days", select="expiry_millis", aggregate="time_left"), {"": (10, "critical")}),
    (metric("disk", ">", 4, "hours", select="free_bytes", aggregate="time_to_zero"), {"": (2, "warning")}),
    (
        metric("kept", ">=", 50, "percent", select="order_total", aggregate="rate", relative_to="15m"),
        {"": (30, "critical")},
    ),
]
FILE = requirement(*(it for it, _ in EXPECTED))


def stream(start: int) -> list[history.Point]:
    def report(second: int) -> list[tuple[str, dict[str, str], float]]:
        step = second // 15
        pods = [("a", 95, 100), ("b", 50, 200), ("c", 7, 0)]
        edges = [("0.25", 70), ("1", 90), ("+Inf", 100)]
        return [
            *(("used_bytes", {"pod": pod}, used) for pod, used, _ in pods),
            *(("limit_bytes", {"pod": pod}, limit) for pod, _, limit in pods),
            *(("pool", {"state": state}, size) for state, size in [("busy", 3), ("idle", 7)]),
            ("retry_total", {}, 20 * step),
            ("call_total", {}, 100 * step),
            *(("page_seconds_bucket", {"le": edge}, count * step) for edge, count in edges),
            ("page_seconds_sum", {}, 30 * step),
            ("page_seconds_count", {}, 100 * step),
            ("backup_time", {}, start),
            ("restarted_time", {}, start if second < 600 else 0),
            ("expiry_millis", {}, (start + 1800 + 10 * DAY) * 1000),
            ("free_bytes", {"disk": "filling"}, 9000 - second),
            ("free_bytes", {"disk": "still"}, 5),
            ("order_total", {}, 100 * min(step, 80) + 30 * max(step - 80, 0)),
        ]

    return [
        ({"__name__": name} | labels, value, (start + second) * 1000)
        for second in SECONDS
        for name, labels, value in report(second)
    ]


def assert_as_expected(report: str, tolerance: float) -> None:
    found = defaultdict[str, dict[str, tuple[float, str]]](dict)
    for row in json.loads(report)["requirements"][0]["metrics"]:
        found[row["name"]][row["group"].get("pod", "")] = (row["value"], row["state"])
    assert found == {
        it["name"]: {pod: (pytest.approx(value, rel=tolerance), state) for pod, (value, state) in groups.items()}
        for it, groups in EXPECTED
    }


@pytest.mark.parametrize("kind", ["prometheus", "victoria-metrics"])
def test_a_backend_gives_what_direct_ingest_gives(kind: str, tmp_path: Path) -> None:
    end = past_hour()
    points = stream(end - SECONDS[-1])
    (tmp_path / "stream.txt").write_text(history.as_text(points))
    assert_as_expected(replay(tmp_path, FILE, tmp_path / "stream.txt", "json")[1], 0.001)
    with run_backend(tmp_path, kind) as backend:
        plant(backend, points)
        assert_as_expected(backtest(tmp_path, backend, end, "--since=30m", "--format=json").stdout, 0.06)


def test_exported_rules_give_the_same(tmp_path: Path) -> None:
    export(tmp_path, KEY, FILE)
    # The clock of promtool starts in 1970, where no Unix time is known as one.
    ahead = 10**9
    rules = tmp_path / "rules.yml"
    rules.write_text(rules.read_text().replace("time()", f"(time() + {ahead})"))
    series = defaultdict[str, str](str)
    for labels, value, _ in stream(ahead):
        series[history.as_text([(labels, 0, 0)]).rsplit(" ", 2)[0]] += f"{value} "
    rows = [(it["name"], pod, *row) for it, groups in EXPECTED for pod, row in groups.items()]

    def sample(value: float, **labels: object) -> dict[str, object]:
        return {"labels": "{" + ",".join(f'{name}="{it}"' for name, it in labels.items() if it) + "}", "value": value}

    values = [sample(round(value * 10), metric=name, pod=pod) for name, pod, value, _ in rows]
    alerts = [sample(1, metric=name, pod=pod, severity=state) for name, pod, _, state in rows if state != "ok"]
    checks = [
        ("round(10 * max by (metric, pod) (homeostat:value))", "30m", values),
        ('count by (metric, pod, severity) (ALERTS{alertstate="firing"})', "30m", alerts),
    ]
    run_promtool(tmp_path, series, checks, "15s")
