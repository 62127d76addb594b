"""`homeostat run`."""

import json
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import requests

from harness.process import Process, eventually, spawn


@dataclass
class Monitor:
    http: str
    grpc: str
    intents: Path
    key: str
    process: Process
    token: str = ""  # for `push`

    def get(self, path: str) -> dict[str, Any]:
        reply = requests.get(f"http://{self.http}/api/v1/{path}", timeout=30)
        reply.raise_for_status()
        return dict(reply.json())

    def post(self, path: str, **body: object) -> None:
        requests.post(f"http://{self.http}/api/v1/{path}", json=body, timeout=30).raise_for_status()

    def push(self, lines: Iterable[str], kind: str = "gauge", key: str = "") -> None:
        """In place of the last push for that requirement. Every name is declared to be of one kind."""
        samples = sorted(lines)
        types = {f"# TYPE {re.split('[{ ]', line)[0]} {kind}" for line in samples}
        url = f"http://{self.http}/metrics/job/shop/requirement/{key or self.key}"
        body, headers = "\n".join([*types, *samples, ""]).encode(), {"Authorization": f"Bearer {self.token}".strip()}
        requests.put(url, data=body, headers=headers, timeout=30).raise_for_status()

    def page(self, fragment: str = "") -> str:
        return f"http://{self.http}/#/{fragment}"

    def metrics(self) -> dict[str, Any]:
        """The status of the only requirement's metrics, by name."""
        (requirement,) = self.get("status")["requirements"]
        return {metric["name"]: metric for metric in requirement["metrics"]}

    def values(self) -> dict[str, float | None]:
        return {name: metric["value"] for name, metric in self.metrics().items()}

    def await_values(self, expected: object) -> None:
        eventually(self.values, lambda values: values == expected)

    def feeders(self) -> dict[str, list[Any]]:
        """The series that feed each metric."""
        return {metric["name"]: metric["live"]["series"] for metric in self.get(f"explain/{self.key}")["metrics"]}

    def await_baselines(self) -> None:
        """A cumulative series' first point counts nothing, so a test records only after this."""
        eventually(self.feeders, lambda now: all(fed and all(it["newest"] for it in fed) for fed in now.values()))

    def alerts(self) -> list[str]:
        """The log's line for every change of an alert so far."""
        return re.findall(r".*\balert=.*", self.process.log.read_text())

    def intent(self) -> str:
        """The text of the only intent, or "" while there is none."""
        files = list(self.intents.glob("runtime/INT-*.yml"))
        assert len(files) <= 1, f"one requirement has several intents: {files}"
        return files[0].read_text(encoding="utf-8") if files else ""


@contextmanager
def run_monitor(folder: Path, key: str, requirement: str, **settings: object) -> Iterator[Monitor]:
    """Monitors one requirement file, whose text is `requirement`."""
    (folder / "nfr").mkdir()
    (folder / "nfr" / f"{key}.yml").write_text(requirement, encoding="utf-8")
    with start_monitor(folder, key, **settings) as monitor:
        yield monitor


@contextmanager
def start_monitor(folder: Path, key: str, **settings: object) -> Iterator[Monitor]:
    """Monitors whatever `folder` holds, which may be nothing."""
    any_port = {"listen": "127.0.0.1:0", "grpc_listen": "127.0.0.1:0"}
    (folder / "homeostat.yml").write_text(json.dumps(any_port | settings))
    command = (os.environ["HOMEOSTAT_BIN"], "run", "--intents=intents")
    with spawn(folder / "homeostat.log", *command) as process:
        http, grpc = (process.logged(rf"listening .*\b{port}=(\S+)\s") for port in ("http", "grpc"))
        yield Monitor(http, grpc, folder / "intents", key, process)
