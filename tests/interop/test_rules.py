"""Exported rules in promtool and Prometheus, and alerts through a real Alertmanager."""

import json
import os
import subprocess
import time
from collections import defaultdict
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import pytest
import requests
import yaml

from harness import history
from harness.alertmanager import Alertmanager, run_alertmanager
from harness.monitor import run_monitor
from harness.process import eventually, spawn
from harness.prometheus import run_prometheus
from harness.remote_write import write
from harness.requirement import KEY, metric, requirement

SPEC_KEY = "REQ-NFR-PERF-001"


def export(folder: Path, key: str, text: str, *more: str) -> dict[str, Any]:
    (folder / "exported").mkdir(exist_ok=True)
    (folder / "exported" / f"{key}.yml").write_text(text)
    command = [os.environ["HOMEOSTAT_BIN"], "export", "prometheus-rules", "--requirements=exported", *more]
    rules = subprocess.run(command, cwd=folder, env={}, stdout=subprocess.PIPE, text=True, check=True).stdout
    (folder / "rules.yml").write_text(rules)
    return dict(yaml.safe_load(rules))


def promtool(folder: Path, *arguments: str) -> None:
    done = subprocess.run(["promtool", *arguments], cwd=folder, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr


def expect(folder: Path, series: dict[str, str], firing: dict[str, list[str]], interval: str = "1m") -> None:
    """`firing` has, for each time, the metric and severity of every alert."""
    promtool(folder, "check", "rules", "rules.yml")
    query = 'count by (metric, severity) (ALERTS{alertstate="firing"})'

    def samples(alerts: list[str]) -> list[object]:
        return [{"labels": '{{metric="{}", severity="{}"}}'.format(*it.split()), "value": 1} for it in alerts]

    test = {
        "interval": interval,
        "input_series": [{"series": name, "values": values} for name, values in series.items()],
        "promql_expr_test": [{"expr": query, "eval_time": at, "exp_samples": samples(it)} for at, it in firing.items()],
    }
    (folder / "test.yml").write_text(json.dumps({"rule_files": ["rules.yml"], "tests": [test]}))
    promtool(folder, "test", "rules", "test.yml")


def logins(fast: str, slow: str) -> dict[str, str]:
    """Those that are slow take between 0.5 and 1 second."""
    tag = 'requirement="REQ-F-AUTH-001"'
    edges = {"0.25": fast, "0.5": fast, "1": slow, "2.5": slow, "+Inf": slow}
    series = {f'login_response_time_seconds_bucket{{{tag}, le="{le}"}}': values for le, values in edges.items()}
    return series | {f'login_attempts_total{{{tag}, outcome="success"}}': slow}


def test_the_rules_of_the_specs_example_fire(spec_example: str, tmp_path: Path) -> None:
    resource = export(tmp_path, SPEC_KEY, spec_example, "--crd")
    assert (resource["kind"], resource["spec"]) == ("PrometheusRule", export(tmp_path, SPEC_KEY, spec_example))
    p95 = "login_response_time_p95"
    names = (p95, "login_response_time_p99", "login_success_rate")
    firing = {"9m": [], "13m": [f"{p95} warning"], "20m": [f"{p95} critical"], "55m": [f"{it} no_data" for it in names]}
    expect(tmp_path, logins("0+1000x10 10500+500x29", "0+1000x40"), firing)
    expect(tmp_path, logins("0+50x40", "0+100x40"), {"20m": []})  # under 1,000 samples


def test_rules_fire_for_every_kind_of_metric(tmp_path: Path) -> None:
    export(tmp_path, KEY, requirement(*history.metrics(), title="{{ .Broken"))
    service, series = history.Service(), defaultdict[str, str](str)
    for step in range(161):
        for labels, value, _ in service.report(0, 40 < step <= 80):
            series[history.as_text([(labels, 0, 0)]).rsplit(" ", 2)[0]] += f"{value} "
    judged = [it["name"] for it in history.metrics() if it["name"] != "lag_p50"]
    absent = ["lag_p50 no_data"]  # rules take no percentile of a gauge's points
    expect(tmp_path, series, {"9m": absent, "19m": [f"{it} critical" for it in judged] + absent, "39m": absent}, "15s")


def test_a_burn_rule_pages_when_both_windows_burn(tmp_path: Path) -> None:
    export(tmp_path, KEY, requirement(metric("login_success_rate", ">=", 99.9, "percent", budget={"period": "30d"})))
    counts = {"success": "0+1000x420", "failure": "0x360 100+100x59"}
    series = {f'login_total{{requirement="{KEY}", outcome="{it}"}}': values for it, values in counts.items()}
    expect(tmp_path, series, {"5h": [], "6h2m": [], "6h20m": ["login_success_rate critical"]})


def test_an_exported_alert_comes_back_as_one_intent(spec_example: str, tmp_path: Path) -> None:
    export(tmp_path, SPEC_KEY, spec_example.replace("for 5 consecutive minutes", "").replace("for 5 minutes", ""))
    with ExitStack() as stack:
        monitor = stack.enter_context(run_monitor(tmp_path, SPEC_KEY, spec_example))
        alertmanager = stack.enter_context(run_alertmanager(tmp_path, f"http://{monitor.http}/api/v1/alertmanager"))
        targets = [{"static_configs": [{"targets": [alertmanager.url.removeprefix("http://")]}]}]
        settings = {"global": {"evaluation_interval": "1s"}, "rule_files": ["rules.yml"]}
        prometheus = stack.enter_context(
            run_prometheus(tmp_path, settings | {"alerting": {"alertmanagers": targets}}, "backend")
        )
        common = {"__name__": "login_response_time_seconds_bucket", "requirement": SPEC_KEY}
        for step in range(21):
            edges = {"0.5": 500, "1": 1000, "+Inf": 1000}.items()
            now = int(time.time() - 300 + 15 * step) * 1000
            write(prometheus.address, [(common | {"le": le}, count * step, now) for le, count in edges])
        # Prometheus finds its Alertmanager after a few seconds, and repeats an alert only each minute.
        intent = yaml.safe_load(eventually(monitor.intent, lambda text: "severity: critical" in text, seconds=90))
        (deviation,) = (it for it in intent["incident"]["deviations"] if it["level"] == "critical")
        assert (deviation["metric"], deviation["observed"]) == ("login_response_time_p95", pytest.approx(950))


def test_two_replicas_page_once_and_write_one_intent(alertmanager: Alertmanager, tmp_path: Path) -> None:
    (tmp_path / "nfr").mkdir()
    (tmp_path / "nfr" / f"{KEY}.yml").write_text(requirement(metric("load", "<", 100, "jobs", clear_after="1s")))
    (tmp_path / "homeostat.yml").write_text(json.dumps({"receivers": [alertmanager.receiver()]}))
    command = (os.environ["HOMEOSTAT_BIN"], "run", "--listen=127.0.0.1:0", "--grpc-listen=127.0.0.1:0", "--intents=out")
    with ExitStack() as stack:
        replicas = [stack.enter_context(spawn(tmp_path / f"{it}.log", *command, f"--data={it}")) for it in "ab"]
        addresses = [replica.logged(r"listening .*\bhttp=(\S+)\s") for replica in replicas]

        def push(load: int, to: list[str]) -> None:
            for address in to:
                url = f"http://{address}/metrics/job/a/requirement/{KEY}"
                requests.put(url, data=f"load {load}\n", timeout=10).raise_for_status()

        push(150, addresses)
        for replica in replicas:
            replica.logged(r"(alert=critical)")
        (file,) = eventually(lambda: list(tmp_path.glob("out/runtime/INT-*")))
        eventually(lambda: alertmanager.webhook.bodies)
        # The one that wrote the intent dies, and the other must see it through.
        author = int(
            "wrote "
            in eventually(lambda: [it.log.read_text() for it in replicas], lambda logs: "wrote " in "".join(logs))[1]
        )
        replicas[author].stop()
        push(5, [addresses[1 - author]])
        eventually(lambda: alertmanager.webhook.with_status("resolved"))
        incident = eventually(lambda: yaml.safe_load(file.read_text())["incident"], lambda it: it["resolved_at"])
    assert [body["status"] for body in alertmanager.webhook.bodies] == ["firing", "resolved"]
    assert (list(tmp_path.glob("out/runtime/INT-*")), len(incident["deviations"])) == ([file], 1)
