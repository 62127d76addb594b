"""Every query of the Grafana dashboards, on a real Prometheus that scrapes the demo."""

import json
import os
import re
from pathlib import Path
from string import Template
from typing import Any

import requests

from harness.process import eventually, spawn
from harness.prometheus import run_prometheus

DASHBOARDS = {path.stem: json.loads(path.read_text()) for path in Path(__file__).parents[2].glob("dashboards/*.json")}


def test_every_query_returns_data(tmp_path: Path) -> None:
    assert sorted(DASHBOARDS) == ["health", "overview", "requirement"]
    with spawn(tmp_path / "demo.log", os.environ["HOMEOSTAT_BIN"], "demo", "--stay", TMPDIR=str(tmp_path)) as demo:
        address = demo.logged(r"Watch it at http://(\S+)/\s")
        job = {"job_name": "monitor", "scrape_interval": "2s", "static_configs": [{"targets": [address]}]}
        with run_prometheus(tmp_path, {"scrape_configs": [job]}) as prometheus:
            chosen = {"job": "monitor", "instance": address, "__rate_interval": "1m"}
            chosen |= {"requirement": "REQ-NFR-PERF-001", "metric": "checkout_latency_p95", "owner": "checkout"}

            def ask(query: str) -> list[Any]:
                form = {"query": Template(query).substitute(chosen)}
                reply = requests.post(f"http://{prometheus.address}/api/v1/query", data=form, timeout=30)
                assert reply.ok, reply.text
                return list(reply.json()["data"]["result"])

            panels = [panel for dashboard in DASHBOARDS.values() for panel in dashboard["panels"]]
            assert {panel["datasource"]["uid"] for panel in panels} == {"${datasource}"}
            queries = [target["expr"] for panel in panels for target in panel["targets"]]
            eventually(lambda: [query for query in queries if not ask(query)], lambda empty: not empty, seconds=60)

            for variable in (it for each in DASHBOARDS.values() for it in each["templating"]["list"][1:]):
                ((selector, label),) = re.findall(r"label_values\((.*), (\w+)\)", variable["query"])
                assert chosen[variable["name"]] in {series["metric"][label] for series in ask(selector)}

            # The demo has five requirements, two of them one owner's, and each is counted in one state.
            counts = " + ".join(panel["targets"][0]["expr"] for panel in DASHBOARDS["overview"]["panels"][:4])
            assert ask(counts.replace("$owner", ".*"))[0]["value"][1] == "5"
            assert ask(counts)[0]["value"][1] == "2"

            # Its senders report each second or so, and Prometheus scrapes every two.
            (lag,) = (it for it in DASHBOARDS["requirement"]["panels"] if it["title"] == "Data lag")
            assert 0 <= float(ask(lag["targets"][0]["expr"])[0]["value"][1]) < 10
