"""Exported rules in promtool and Prometheus, and alerts through a real Alertmanager."""

import json
import os
import subprocess
import time
from collections import defaultdict
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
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
from harness.replay import final_metrics, replay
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


def run_promtool(
    folder: Path, series: dict[str, str], checks: Sequence[tuple[str, str, object]], interval: str = "1m"
) -> None:
    """Each check is a query, a time, and the samples that it must give."""
    promtool(folder, "check", "rules", "rules.yml")
    test = {
        "interval": interval,
        "input_series": [{"series": name, "values": values} for name, values in series.items()],
        "promql_expr_test": [{"expr": query, "eval_time": at, "exp_samples": it} for query, at, it in checks],
    }
    (folder / "test.yml").write_text(json.dumps({"rule_files": ["rules.yml"], "tests": [test]}))
    promtool(folder, "test", "rules", "test.yml")


def expect(folder: Path, series: dict[str, str], firing: dict[str, list[str]], interval: str = "1m") -> None:
    """`firing` has, for each time, the metric and severity of every alert."""
    query = 'count by (metric, severity) (ALERTS{alertstate="firing"})'

    def samples(alerts: list[str]) -> list[object]:
        return [{"labels": '{{metric="{}", severity="{}"}}'.format(*it.split()), "value": 1} for it in alerts]

    run_promtool(folder, series, [(query, at, samples(it)) for at, it in firing.items()], interval)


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


def rising(step: float, minutes: int = 4) -> list[float | None]:
    return [step * minute for minute in range(minutes + 1)]


def buckets(name: str, steps: dict[str, float]) -> dict[str, list[float | None]]:
    return {f'{name}_bucket{{le="{edge}"}}': rising(step) for edge, step in steps.items()}


@dataclass
class Case:
    """Each series has a value for each minute. `value` and `alert` are those of the last."""

    metric: dict[str, object]
    series: dict[str, list[float | None]]
    value: float | None
    alert: str | None
    warning: str | None = None


UNEVEN: dict[str, list[float | None]] = {'lag{pod="a"}': [10] * 5, 'lag{pod="b"}': [None] * 4 + [70]}
SUMMARY: dict[str, list[float | None]] = {
    f'lag{{quantile="{quantile}"}}': [9 * value] + [value] * 4 for quantile, value in [("0", 1), ("0.5", 5), ("1.0", 8)]
}
CASES = {
    "a mean of gauges is that of all points": Case(metric("lag_mean", "<", 30, "jobs"), UNEVEN, 20, None),
    "a mean of gauges waits for its samples": Case(
        metric("lag_mean", "<", 15, "jobs") | {"measurement": {"sample_size": 7}}, UNEVEN, 20, None
    ),
    "a mean of a summary waits for its samples": Case(
        metric("lag_mean", "<", 15, "jobs") | {"measurement": {"sample_size": 7}},
        {"lag_sum": rising(20), "lag_count": rising(1)},
        20,
        None,
    ),
    "a mean is that of all histograms": Case(
        metric("lag_mean", "<", 150, "ms"),
        {"lag_seconds_sum": rising(3), "lag_seconds_count": rising(30)}
        | {"lag_milliseconds_sum": rising(5000), "lag_milliseconds_count": rising(10)}
        | buckets("lag_seconds", {"+Inf": 30})
        | buckets("lag_milliseconds", {"+Inf": 10}),
        200,
        "critical",
    ),
    "a ratio is that of all counters": Case(
        metric("pay_success_rate", ">=", 90, "percent"),
        {'pay_total{outcome="ok"}': rising(50), 'pay_attempts_total{outcome="ok"}': rising(30)}
        | {'pay_attempts_total{outcome="error"}': rising(20)},
        80,
        "critical",
    ),
    "the worst gauge may have another unit": Case(
        metric("lag", "<", 500, "ms"), {"lag_seconds": [0.1] * 5, "lag_milliseconds": [900] * 5}, 900, "critical"
    ),
    "the maximum of a summary is its quantile 1": Case(metric("lag_max", "<", 10, "jobs"), SUMMARY, 8, None),
    "a summary without quantile 0 has no minimum": Case(
        metric("lag_min", ">", 10, "jobs"), {'lag{quantile="0.5"}': [5] * 5}, None, None
    ),
    "a selected quantile is a gauge": Case(
        metric("typical", "<", 10, "jobs", select='lag{quantile="0.5"}', aggregate="mean"), SUMMARY, 13, "critical"
    ),
    "a minimum skips empty buckets": Case(
        metric("lag_min", "<", 100, "ms"),
        buckets("lag_seconds", {"0.1": 0, "0.25": 0, "0.5": 9, "+Inf": 9}),
        250,
        "critical",
    ),
    "the worst gauge may be on the other side": Case(
        metric("pool", "<", 100, "jobs"),
        {'pool{pod="a"}': [50] * 5, 'pool{pod="b"}': [2] * 5},
        2,
        "warning",
        "pool < 5",
    ),
    "the worst gauge is the furthest from an exact target": Case(
        metric("drift", "==", 0, "steps"), {'drift{pod="a"}': [1] * 5, 'drift{pod="b"}': [-5] * 5}, -5, "critical"
    ),
    "a gauge is too low at once": Case(metric("free", ">", 10, "slots"), {"free": [1] * 5}, 1, "critical"),
    "a count waits for a whole window": Case(metric("sold", ">", 10, "orders"), {"sold_total": rising(1)}, 4, None),
    "a conversion crosses no limit": Case(metric("used", "<=", 7, "percent"), {"used_ratio": [0.07] * 5}, 7, None),
    "a gauge that has ended leaves a long window": Case(
        metric("load", "<", 100, "jobs", window="30m"),
        {'load{pod="old"}': [900] * 40 + [None] * 11, 'load{pod="new"}': [1] * 51},
        1,
        None,
    ),
    "a total is not one account": Case(
        metric("lockouts_per_account", "<", 5, "lockouts"), {"lockouts_total": rising(9)}, None, None
    ),
    "a gauge has no budget to burn": Case(
        metric("pay_success_rate", ">=", 99, "percent", budget={"period": "30d"}),
        {"pay_success_rate": [50] * 5},
        50,
        "critical",
    ),
    "an edge may have an exponent": Case(
        metric("small", ">=", 90, "percent", select="size_count", good='size_bucket{le="1000000"}'),
        buckets("size", {"1e+06": 8, "+Inf": 10}) | {"size_count": rising(10), "size_sum": rising(10)},
        80,
        "critical",
    ),
}


@pytest.mark.parametrize("case", CASES.values(), ids=list(CASES))
def test_rules_give_the_monitors_value_and_alert(case: Case, tmp_path: Path) -> None:
    file, name = requirement(case.metric, warning=case.warning), case.metric["name"]
    tag = f'{{requirement="{KEY}"'
    series = {it.replace("{", f"{tag},") if "{" in it else f"{it}{tag}}}": values for it, values in case.series.items()}
    minutes = len(next(iter(series.values())))
    lines = [
        f"{it} {values[minute]} {1_700_000_000_000 + 60_000 * minute}\n"
        for minute in range(minutes)
        for it, values in series.items()
        if values[minute] is not None
    ]
    (tmp_path / "stream.txt").write_text("".join(lines))
    own = final_metrics(replay(tmp_path, file, tmp_path / "stream.txt", "json")[1])[name]
    assert own["value"] == pytest.approx(case.value)
    assert (own["state"] if own["state"] in ("warning", "critical") else None) == case.alert

    export(tmp_path, KEY, file)
    expected = {
        "sum(homeostat:value)": [] if case.value is None else [{"labels": "{}", "value": case.value}],
        'count by (severity) (ALERTS{alertstate="firing", severity!="no_data"})': (
            [{"labels": f'{{severity="{case.alert}"}}', "value": 1}] if case.alert else []
        ),
    }
    texts = {it: " ".join(map(str, values)).replace("None", "_") for it, values in series.items()}
    run_promtool(tmp_path, texts, [(query, f"{minutes - 1}m", samples) for query, samples in expected.items()])


def test_openslo_selects_an_edge_however_it_is_written(tmp_path: Path) -> None:
    ratio = metric("quick", ">=", 90, "percent", select='lag_bucket{le="+Inf"}', good='lag_bucket{le="1"}')
    export(tmp_path, KEY, requirement(ratio))

    def homeostat(*arguments: str) -> str:
        command = [os.environ["HOMEOSTAT_BIN"], *arguments]
        return subprocess.run(command, cwd=tmp_path, env={}, stdout=subprocess.PIPE, text=True, check=True).stdout

    slo = homeostat("export", "openslo", "--requirements=exported")
    sides = yaml.safe_load(slo)["spec"]["indicator"]["spec"]["ratioMetric"]
    checks = [
        (sides[side]["metricSource"]["spec"]["query"], "0m", [{"labels": "{}", "value": value}])
        for side, value in [("good", 8), ("total", 10)]
    ]
    run_promtool(tmp_path, {'lag_bucket{le="1.0"}': "8", 'lag_bucket{le="+Inf"}': "10"}, checks)

    (tmp_path / "slo.yml").write_text(slo)
    homeostat("import", "openslo", "slo.yml", "--requirements=imported")
    (file,) = tmp_path.glob("imported/**/REQ-*.yml")
    (imported,) = yaml.safe_load(file.read_text())["non_functional"]["homeostasis"]["target_state"]["metrics"]
    assert imported["telemetry"]["good"] == 'lag_bucket{le="1"}'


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
