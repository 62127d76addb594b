"""From a stack without a single tag to pages, by way of `discover`."""

import json
import ssl
import subprocess
import sys
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from threading import Event
from typing import Any

import pytest
import requests

from harness.backend import homeostat, plant
from harness.client import PROGRAMS, Client, scrape_job
from harness.edge import run_blackbox_exporter, run_haproxy
from harness.history import Point
from harness.monitor import Monitor, start_monitor
from harness.process import eventually, free_address, spawn
from harness.prometheus import run_backend, run_node_exporter
from harness.server import Reply, serve
from harness.webhook import Webhook, run_webhook

PATHS = ["/items/7", "/search", "/pay", "/assets/logo", "/healthz"]
# A container may have no file system but its overlay, so those of disks are not among them.
TITLES = {
    "HTTP requests to store succeed",
    "HTTP requests to store are answered in time",
    "HTTP requests to assets succeed",
    "HTTP requests to assets are answered in time",
    "Hosts have memory available",
    "Probes succeed",
    "Certificates are renewed in time",
    "node has succeeded lately, says backup_last_success_timestamp_seconds",
}


@dataclass
class Stack:
    monitor: Monitor
    pager: Webhook
    proxy: str
    tls: ssl.SSLContext

    def call(self, path: str) -> None:
        requests.get(f"http://{self.proxy}{path}", timeout=30)

    def browse(self, rounds: int) -> None:
        for path in PATHS * rounds:
            self.call(path)

    def pages(self) -> set[tuple[str, str]]:
        """Each one's metric and route."""
        labels = [alert["labels"] for body in self.pager.with_status("firing") for alert in body["alerts"]]
        routes = [(it, it.get("http_route") or it.get("http_target", "")) for it in labels]
        return {(it["metric"], route) for it, route in routes if it["severity"] == "critical"}


def renew(tls: ssl.SSLContext, folder: Path, days: int) -> None:
    command = f"openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days {days} -subj /CN=store"
    subprocess.run([*command.split(), "-keyout", "site.key", "-out", "site.pem"], cwd=folder, check=True, timeout=30)
    tls.load_cert_chain(folder / "site.pem", folder / "site.key")


@contextmanager
def run_stack(folder: Path) -> Iterator[Stack]:
    with ExitStack() as stack:
        start = stack.enter_context
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        renew(tls, folder, 90)
        site, assets = start(serve(lambda _: Reply(), tls)), start(serve(lambda _: Reply()))
        pager, blackbox, proxy = start(run_webhook()), start(run_blackbox_exporter(folder)), free_address()
        node = start(run_node_exporter(folder, "filesystem"))
        node.expose(f"backup_last_success_timestamp_seconds {time.time() - 600}\n")
        scrape = [
            scrape_job(node.address, job="node"),
            scrape_job(proxy, job="haproxy"),
            scrape_job(f"http://{blackbox}/probe?module=http&target=https://{site}", job="blackbox"),
        ]
        receivers = [{"name": "pager", "webhook": {"url": pager.url}}]
        monitor = start(start_monitor(folder, "", scrape=scrape, receivers=receivers))
        otel = {
            "OTEL_SERVICE_NAME": "store",
            "OTEL_EXPORTER_OTLP_ENDPOINT": f"http://{monitor.grpc}",
            "OTEL_METRIC_EXPORT_INTERVAL": "1000",
            "OTEL_LOGS_EXPORTER": "none",
        }
        command = ("opentelemetry-instrument", sys.executable, "-u", PROGRAMS / "flask_store.py")
        store = Client(start(spawn(folder / "flask.log", *command, **otel))).address()
        start(run_haproxy(folder, proxy, store, assets))
        yield Stack(monitor, pager, proxy, tls)


@contextmanager
def traffic(stack: Stack, paths: list[str]) -> Iterator[None]:
    """One caller for each of `paths`."""
    stop = Event()

    def keep_calling(path: str) -> None:
        while not stop.wait(0.2):
            stack.call(path)

    with ThreadPoolExecutor(len(paths)) as pool:
        callers = [pool.submit(keep_calling, path) for path in paths]
        try:
            yield
        finally:
            stop.set()
    for caller in callers:
        caller.result()


def discover(folder: Path, *arguments: str) -> dict[str, Any]:
    """The proposals, by their titles."""
    done = homeostat(folder, "discover", "--format=json", *arguments)
    assert done.returncode == 0, done.stderr
    return {proposal["title"]: proposal for proposal in json.loads(done.stdout)["proposals"]}


@pytest.mark.slow
def test_an_untagged_stack_is_watched_after_one_command(tmp_path: Path) -> None:
    with run_stack(tmp_path) as stack:
        monitor, url = stack.monitor, f"--url=http://{stack.monitor.http}"
        assert "homeostat discover" in monitor.process.log.read_text()
        stack.browse(30)
        eventually(lambda: discover(tmp_path, url), lambda found: set(found) >= TITLES)
        # The same requests also arrive as spans, and HAProxy counts them too.
        eventually(lambda: monitor.get("series?match=span_duration")["metrics"])
        found = discover(tmp_path, url, "--write")
        assert set(found) - TITLES <= {"File systems have free space", "File systems have free inodes"}
        assert found["HTTP requests to store succeed"]["targets"] == [
            "availability >= 99 percent",
            "proxy_success_share >= 99 percent",
        ]
        checked = homeostat(tmp_path, "check")
        assert checked.returncode == 0, checked.stdout + checked.stderr
        assert discover(tmp_path, url, "--write") == {}

        def states() -> dict[str, set[str]]:
            # A forecast needs hours of data.
            return {
                it["id"]: {metric["state"] for metric in it["metrics"] if metric["name"] != "disk_full_in"}
                for it in monitor.get("status")["requirements"]
            }

        eventually(states, lambda now: len(now) == len(found))
        eventually(lambda: monitor.get("series?match=haproxy_backend_http_responses_total")["metrics"][0]["feeds"])
        stack.browse(110)
        verdicts = eventually(states, lambda now: all(it <= {"ok", "warning", "critical"} for it in now.values()))
        assert all(verdicts[found[title]["key"]] == {"ok"} for title in TITLES if not title.startswith("Hosts"))

        for title in TITLES:
            file = tmp_path / found[title]["path"]
            file.write_text(file.read_text().replace("\nstatus: draft\n", "\nstatus: approved\n"))
        (tmp_path / "slow").touch()
        (tmp_path / "broken").touch()
        renew(stack.tls, tmp_path, 2)
        expected = {("latency_p50", "/search"), ("availability", "/pay"), ("certificate_valid_for", "")}
        with traffic(stack, ["/search"] * 40 + ["/pay"] * 3 + ["/items/7"] * 3):
            pages = eventually(stack.pages, lambda now: now >= expected, seconds=180)
        assert pages - expected <= {("proxy_success_share", ""), ("latency_p99", "/search")}


@pytest.mark.parametrize("program", ["prometheus", "victoria-metrics"])
def test_a_backend_gives_proposals_that_it_can_feed(tmp_path: Path, program: str) -> None:
    now = int(time.time()) - 5
    points: list[Point] = []
    for minute in range(51):
        values: list[tuple[str, dict[str, str], float]] = [
            ("node_memory_MemAvailable_bytes", {"job": "node"}, 3e9),
            ("node_memory_MemTotal_bytes", {"job": "node"}, 4e9),
            ("backup_last_success_timestamp_seconds", {"job": "backup"}, now - 3600 * (70 if minute < 25 else 1)),
        ]
        for status, each in (("200", 20_000), ("500", 2)):
            cart = {"job": "cart", "uri": "/cart", "status": status}
            values.append(("http_server_requests_seconds_count", cart, each * minute))
            for edge, share in (("0.1", 0.5), ("0.2", 1), ("0.4", 1), ("0.8", 1), ("1.6", 1), ("+Inf", 1)):
                values.append(("http_server_requests_seconds_bucket", cart | {"le": edge}, each * minute * share))
            values.append(("nginx_ingress_controller_requests", {"service": "web", "status": status}, each * minute))
        milliseconds = (now - (50 - minute) * 60) * 1000
        points += [({"__name__": name, "instance": "a"} | more, value, milliseconds) for name, more, value in values]

    with run_backend(tmp_path, program) as backend:
        plant(backend, points)
        url = f"http://{backend.address}"
        with start_monitor(tmp_path, "", backend={"url": url, "interval": "1s"}) as monitor:
            found = discover(tmp_path, f"--backend={url}", "--since=1h", "--write")
            assert {title: it["targets"][0] for title, it in found.items()} == {
                "HTTP requests to cart succeed": "availability >= 99.9 percent",
                "HTTP requests to cart are answered in time": "latency_p99 <= 0.8 seconds",
                "HTTP requests to web succeed": "availability >= 99.9 percent",
                "Hosts have memory available": "memory_available >= 5 percent",
                "backup has succeeded lately, says backup_last_success_timestamp_seconds": (
                    "since_last_success <= 100 hours"
                ),
            }
            eventually(
                lambda: monitor.get("status")["requirements"], lambda now: [it["state"] for it in now] == ["ok"] * 5
            )


@pytest.mark.parametrize("program", ["prometheus", "victoria-metrics"])
def test_a_backends_evidence_is_that_of_each_series(tmp_path: Path, program: str) -> None:
    now = int(time.time()) - 5
    points: list[Point] = []
    for ago in range(1440, -1, -1):
        values: list[tuple[str, dict[str, str], float]] = [
            ("node_memory_MemAvailable_bytes", {"job": "node"}, 1e8 if 600 < ago < 640 else 6e9),
            ("node_memory_MemTotal_bytes", {"job": "node"}, 1e10),
        ]
        for job, born, gone in (("old", 1440, 0), ("young", 10, 0), ("gone", 1440, 1200)):
            if gone <= ago <= born:
                labels = {"job": job, "status": "200"}
                values.append(("http_server_requests_seconds_count", labels, 600 * (born - ago)))
                for edge in ("0.1", "0.25", "0.5", "+Inf"):
                    values.append(("http_server_requests_seconds_bucket", labels | {"le": edge}, 600 * (born - ago)))
        milliseconds = (now - ago * 60) * 1000
        points += [({"__name__": name, "instance": "a"} | more, value, milliseconds) for name, more, value in values]

    with run_backend(tmp_path, program) as backend:
        plant(backend, points)
        found = discover(tmp_path, f"--backend=http://{backend.address}")
    assert not [title for title in found if "gone" in title]
    latencies = [found[f"HTTP requests to {job} are answered in time"]["targets"][0] for job in ("old", "young")]
    assert latencies == ["latency_p99 <= 0.25 seconds", "latency_p99 <= 0.5 seconds"]
    memory = found["Hosts have memory available"]
    assert (memory["targets"], memory["is_missed"]) == (["memory_available >= 5 percent"], True)
    assert "for some minutes was 1 percent" in memory["evidence"][1]
