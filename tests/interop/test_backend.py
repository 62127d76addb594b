"""Backend mode and `backtest` on real Prometheus and VictoriaMetrics, beside direct ingest of the same stream."""

import json
import os
import re
import subprocess
import time
from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path

import pytest

from harness import history
from harness.backend import backtest, homeostat, past_hour, plant
from harness.monitor import Monitor, run_monitor
from harness.process import eventually
from harness.prometheus import Server, run_backend
from harness.remote_write import Native, write, write_native
from harness.replay import replay
from harness.requirement import KEY, metric, requirement
from harness.webhook import run_webhook


@pytest.fixture(params=["prometheus", "victoria-metrics"])
def backend(request: pytest.FixtureRequest, tmp_path: Path) -> Iterator[Server]:
    with run_backend(tmp_path, request.param) as server:
        yield server


def timeline(report: str, since: float = 0) -> dict[str, list[tuple[str, float]]]:
    changes = defaultdict(list)
    for event in json.loads(report)["events"]:
        if (second := datetime.fromisoformat(event["time"]).timestamp()) >= since:
            changes[f"{event['metric']}{event['group']}"].append((event["alert"], second))
    return changes


def test_backtest_finds_what_replay_finds(backend: Server, tmp_path: Path) -> None:
    service, start, end = history.Service(), past_hour() - 1800, past_hour()
    seconds = range(start, end + 1, 15)
    points = [it for second in seconds for it in service.report(second * 1000, 600 < second - start <= 1080)]
    plant(backend, points)
    (tmp_path / "stream.txt").write_text(history.as_text(points))
    code, direct = replay(tmp_path, requirement(*history.metrics(**{"for": "2m"})), tmp_path / "stream.txt", "json")
    queried = backtest(tmp_path, backend, end, "--since=30m", "--format=json")

    expected, found = timeline(direct), timeline(queried.stdout)
    assert (queried.returncode, sorted(found), len(found)) == (code, sorted(expected), len(history.metrics()))
    for subject, changes in expected.items():
        for alert in ("critical", "resolved"):
            (own,), (other,) = ([time for it, time in side if it == alert] for side in (changes, found[subject]))
            assert abs(own - other) <= 45, (subject, changes, found[subject])
    for own, other in zip(
        *(json.loads(it)["requirements"][0]["metrics"] for it in (direct, queried.stdout)), strict=True
    ):
        assert (own["name"], own["group"], own["state"]) == (other["name"], other["group"], other["state"])
        assert other["value"] == pytest.approx(own["value"], rel=0.06)
        # A backend gives no events for a gauge's points.
        if own["group"]["environment"] == "prod" and own["name"] != "lag_p50" and "budget" in own:
            assert other["budget"]["bad_events"] == pytest.approx(own["budget"]["bad_events"], rel=0.06)


def test_backtest_pages_through_days_and_compares_an_edit(backend: Server, tmp_path: Path) -> None:
    end = past_hour()
    start, breach = end - 3 * 86400, end - 2 * 86400
    labels = {"__name__": "queue_depth", "requirement": KEY}
    depths = ((second, 150 if 0 <= second - breach < 600 else 41) for second in range(start, end + 1, 60))
    plant(backend, [(labels, depth, second * 1000) for second, depth in depths])
    file = tmp_path / "gate" / f"{KEY}.yml"
    file.parent.mkdir()
    file.write_text(requirement(metric("queue_depth", "<", 100, "jobs")))

    # That is 17,281 points.
    done = backtest(tmp_path, backend, end, "--since=3d", "--step=15s", "--format=json", KEY)
    report = json.loads(done.stdout)
    assert timeline(done.stdout) == {"queue_depth{}": [("critical", breach), ("resolved", breach + 720)]}
    # Unlike a glob, this passes over a folder that the backend removes meanwhile.
    written = [name for _, _, names in os.walk(tmp_path) for name in names if name.startswith("INT-")]
    assert (done.returncode, len(report["intents"]), written) == (1, 1, [])
    assert [[it[name] for name in ("median", "warning", "target")] for it in report["suggestions"]] == [[41, 42, 160]]

    for command in ("init -q", "add gate", "-c user.name=test -c user.email=test@example.com commit -qm limits"):
        subprocess.run(["git", *command.split()], cwd=tmp_path, check=True)
    file.write_text(requirement(metric("queue_depth", "<", 160, "jobs")))
    compared = backtest(tmp_path, backend, end, "--since=3d", "--compare=HEAD").stdout
    assert f"| {KEY} | 1 → 0 | 0 → 0 | 0 → 0 | 1 → 0 |" in compared
    assert "- After: queue_depth: The target is to keep" in compared


def test_what_a_backend_gets_wrong_neither_pages_nor_is_called_certain(backend: Server, tmp_path: Path) -> None:
    end, points = past_hour(), list[history.Point]()
    for step in range(41):
        lines: list[tuple[str, dict[str, str], float]] = [
            # 19 events in the window, which Prometheus stretches to 20.
            ("near_total", {}, 1000 + max(step - 21, 0)),
            ("late_total", {"outcome": "success"}, 100 * step),
            *([("late_total", {"outcome": "failure"}, 500)] if step > 30 else []),
        ]
        # Only the new pod has an edge at the limit. Summed as they are, the buckets show half as slow.
        for pod, edges in [("old", ["0.25", "1", "+Inf"]), ("new", ["0.25", "0.5", "1", "+Inf"])]:
            lines += [
                ("rolling_seconds_bucket", {"pod": pod, "le": le}, step * (50 if le == "0.25" else 100)) for le in edges
            ]
        second = end - 600 + 15 * step - 5
        points += [
            ({"__name__": name, "requirement": KEY} | labels, value, second * 1000) for name, labels, value in lines
        ]
    plant(backend, points)
    (tmp_path / "gate").mkdir()
    targets = [("near", "<", 19.5, "errors"), ("late_error_rate", "<", 1, "percent"), ("rolling_p95", "<", 500, "ms")]
    estimate = metric("own", "<", 1, "per second", query="sum(rate(late_total[$window]))")
    (tmp_path / "gate" / f"{KEY}.yml").write_text(requirement(*(metric(*it) for it in targets), estimate))
    (status,) = json.loads(backtest(tmp_path, backend, end, "--since=15s", "--format=json").stdout)["requirements"]
    near, late, rolling, own = status["metrics"]
    assert (near["low"] <= 19 <= near["high"], near["certain"], near["state"] == "critical") == (True, False, False)
    assert (late["state"], late["value"]) == ("critical", pytest.approx(20, abs=0.1))
    assert (rolling["state"], rolling["low"], rolling["high"]) == ("warning", 250, 1000)
    assert (own["state"], own["certain"]) == ("critical", False)


def test_series_that_come_and_go_are_read_as_in_direct_ingest(backend: Server, tmp_path: Path) -> None:
    end, points = past_hour(), list[history.Point]()
    for step in range(161):
        lines: list[tuple[str, dict[str, str], float]] = [
            ("lockouts_total", {"account": "calm"}, 0),
            ("pay_total", {"outcome": "failure"}, step),
            ("pay_total", {"outcome": "success"}, 30 * step),
            ("slow", {"pod": "a"}, 1),
            ("age", {"pod": "a"}, 1),
            ("age", {"pod": "b"}, float("inf")),
            ("connections", {"pod": "old" if step < 150 else "new"}, 60),
            *(("drift", {"pod": str(value)}, value) for value in (-1, 0, 1)),
            *(("wait_seconds_bucket", {"le": le}, 10 * step) for le in ("0.5", "1", "+Inf")),
            *(("mixed_total", {"pod": str(pod)}, 0) for pod in range(9)),
            *([("mixed_total", {"pod": "slow"}, step / 2)] if step % 8 == 0 else []),
            *([("slow", {"pod": "b"}, 900)] if step % 40 == 10 else []),
        ]
        if step >= 150:
            lines += [("lockouts_total", {"account": "new"}, 500), ("found_total", {"instance": "other"}, 8)]
            lines += [("pay_total", {"outcome": "success", "pod": "new"}, 100_000)]
            lines += [
                ("wait_seconds_bucket", {"code": "504", "le": le}, n)
                for le, n in [("0.5", 0), ("1", 500), ("+Inf", 500)]
            ]
        common = {"requirement": KEY, "job": "shop", "instance": "one"}
        points += [
            (common | {"__name__": name} | labels, value, (end - 2400 + 15 * step) * 1000)
            for name, labels, value in lines
        ]
    plant(backend, points)
    (tmp_path / "stream.txt").write_text(history.as_text(points).replace(" inf ", " +Inf "))
    file = requirement(
        metric("lockouts_per_account", "<", 5, "lockouts"),
        metric("pay_success_rate", ">=", 99, "percent"),
        metric("wait_p95", "<", 500, "ms"),
        metric("found", "<", 5, "errors"),
        metric("connections", "<", 100, "connections", combine="sum"),
        metric("slow", "<", 100, "jobs", window="30m"),
        metric("age", "<", 100, "jobs"),
        metric("drift", "!=", 0, "steps"),
        metric("mixed", "<", 11, "errors"),
    )
    direct = replay(tmp_path, file, tmp_path / "stream.txt", "json")[1]
    queried = backtest(tmp_path, backend, end, "--since=15s", "--format=json").stdout
    own, other = ({it["name"]: it for it in json.loads(it)["requirements"][0]["metrics"]} for it in (direct, queried))
    assert other.pop("mixed")["state"] != "critical"
    assert {name: it["state"] for name, it in other.items()} == {name: own[name]["state"] for name in other}
    assert [name for name, it in other.items() if it["state"] == "ok"] == ["pay_success_rate", "found", "connections"]


def test_a_store_that_has_fallen_behind_gives_no_verdict_and_a_dead_service_is_missed(
    backend: Server, tmp_path: Path
) -> None:
    end, points = past_hour(), list[history.Point]()
    for second in range(end - 2400, end + 1, 15):
        lines: list[tuple[str, str, float]] = [("load", "shop", 1)]
        if second < end - 1200:
            lines += [("load", "search", 1), ("load", "mail", 150), ("orders_total", "orders", second - end + 2400)]
        points += [
            ({"__name__": name, "requirement": KEY, "job": job}, value, second * 1000) for name, job, value in lines
        ]
    plant(backend, points)
    (tmp_path / "gate").mkdir()
    targets = (metric("load", "<", 100, "jobs", by=["job"]), metric("orders", ">=", 0.7, "per second"))
    (tmp_path / "gate" / f"{KEY}.yml").write_text(requirement(*targets))
    found = timeline(backtest(tmp_path, backend, end, "--since=30m", "--format=json").stdout)
    assert {subject: [alert for alert, _ in changes] for subject, changes in found.items()} == {
        "load{'job': 'mail'}": ["critical"],
        "load{'job': 'search'}": ["no_data"],
        "orders{}": ["no_data"],
    }


def test_a_native_histogram_in_prometheus(tmp_path: Path) -> None:
    with run_backend(tmp_path, "prometheus") as backend:
        end, labels = past_hour(), {"__name__": "latency_seconds", "requirement": KEY}
        for step in range(1, 30):
            native = Native([70 * step, 30 * step], sum=200 * step)
            write_native(backend.address, [(labels, native, (end - 15 * (29 - step)) * 1000)])
        (tmp_path / "gate").mkdir()
        targets = (metric("latency_p95", "<", 1500, "ms"), metric("latency_mean", "<", 1500, "ms"))
        (tmp_path / "gate" / f"{KEY}.yml").write_text(requirement(*targets))
        (status,) = json.loads(backtest(tmp_path, backend, end, "--since=15s", "--format=json").stdout)["requirements"]
    p95, mean = status["metrics"]
    assert (p95["state"], p95["low"], p95["high"], mean["value"]) == ("critical", 2000, 4000, pytest.approx(2000))


def changes(monitor: Monitor) -> list[tuple[str, ...]]:
    found = re.findall(r"metric=(.*) alert=(critical|resolved|retired)", "\n".join(monitor.alerts()))
    return sorted(found, key=lambda change: change[0])


@pytest.mark.slow
def test_backend_mode_and_direct_ingest_reach_the_same_alerts(backend: Server, tmp_path: Path) -> None:
    file = requirement(*history.metrics(window="12s", clear_after="2s", no_data="ok"))
    asking = {"url": f"http://{backend.address}", "default": True, "interval": "1s", "delay": "4s"}
    for name in ("direct", "queried"):
        (tmp_path / name).mkdir()
    service, now = history.Service(), int(time.time())
    plant(backend, [it for second in range(now - 30, now) for it in service.report(second * 1000, False)])
    with (
        run_webhook() as hook,
        run_monitor(tmp_path / "direct", KEY, file) as direct,
        run_monitor(
            tmp_path / "queried", KEY, file, backend=asking, receivers=[{"name": "ops", "webhook": {"url": hook.url}}]
        ) as queried,
    ):

        def play(is_ill: bool, count: int) -> None:
            def report() -> list[int]:
                points = list(service.report(int(time.time() * 1000), is_ill))
                for address in (backend.address, direct.http, queried.http):
                    write(address, points)
                time.sleep(0.8)
                return [len(changes(it)) for it in (direct, queried)]

            eventually(report, lambda both: min(both) >= count, seconds=90)

        play(True, len(history.metrics()))
        play(False, 2 * len(history.metrics()))
        assert changes(queried) == changes(direct)
        assert (queried.get("status")["samples"]["used"], "severity: critical" in queried.intent()) == (0, True)

        backend.process.stop()
        eventually(lambda: hook.bodies, lambda bodies: "HomeostatBackendFailing" in str(bodies), seconds=60)
        names = [alert["labels"]["alertname"] for body in hook.bodies for alert in body["alerts"]]
        assert [name for name in names if name != "RequirementBreached"] == ["HomeostatBackendFailing"]
        assert {it["state"] for it in queried.metrics().values()} == {"no_data"}


def test_imported_slos_run_on_a_backend(backend: Server, reference: Path, tmp_path: Path) -> None:
    end, points = past_hour(), list[history.Point]()
    for step in range(41):
        lines: list[tuple[str, dict[str, str], float]] = [
            ("unifipoller_client_satisfaction_ratio", {}, 0.97),
            ("apiserver_request_duration_seconds_count", {"verb": "GET"}, 1000 * step),
            *((f"todo_{role}_query", {}, 1) for role in ("threshold", "good", "total")),
        ]
        for le, count in [("0.4", 970), ("+Inf", 1000)]:
            lines.append(("apiserver_request_duration_seconds_bucket", {"verb": "GET", "le": le}, count * step))
        for code, count in [("200", 970), ("503", 30)]:
            lines.append(("apiserver_request_total", {"code": code}, count * step))
            for job in ("myservice", "myservice2", "myapp"):
                lines.append(("http_request_duration_seconds_count", {"job": job, "code": code}, count * step))
        points += [
            ({"__name__": name} | labels, value, (end - 600 + 15 * step) * 1000) for name, labels, value in lines
        ]
    plant(backend, points)
    for kind in ("sloth", "openslo"):
        files = map(str, sorted((reference / "samples/public" / kind).glob("**/*.y*ml")))
        assert homeostat(tmp_path, "import", kind, *files, "--requirements=gate").returncode == 0
    assert homeostat(tmp_path, "check", "gate").returncode == 0
    report = json.loads(backtest(tmp_path, backend, end, "--since=1m", "--format=json").stdout)
    found = {it["id"]: it["metrics"][0] for it in report["requirements"]}
    expected = {key: pytest.approx(100 if "WEB" in key else 97) for key in found}
    assert (len(found), {key: it["value"] for key, it in found.items()}) == (10, expected)
    assert found["REQ-NFR-HOME-WIFI-001"]["budget"]["remaining"] == pytest.approx(0.4)
