"""Real Prometheus servers, vmagent and node-exporter."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from harness.process import Process, eventually, free_address, is_listening, spawn
from harness.requirement import KEY

LISTENING = r'"Listening on" address=(\S+)\s'


@dataclass
class Server:
    process: Process
    address: str


class NodeExporter(Server):
    def expose(self, text: str) -> None:
        """Replaces the metrics that the textfile collector adds to the host's."""
        draft = self.process.log.with_name("textfile.draft")
        draft.write_text(text)
        draft.replace(draft.with_suffix(".prom"))


@contextmanager
def run_node_exporter(folder: Path, *more_collectors: str) -> Iterator[NodeExporter]:
    collectors = [f"--collector.{name}" for name in ("disable-defaults", "meminfo", "uname", "textfile")]
    collectors += [f"--collector.{name}" for name in more_collectors]
    flags = ("--collector.textfile.directory=.", "--web.listen-address=127.0.0.1:0")
    with spawn(folder / "node-exporter.log", "prometheus-node-exporter", *collectors, *flags) as process:
        yield NodeExporter(process, process.logged(LISTENING))


def scraping(targets: dict[str, str], **external_labels: str) -> dict[str, object]:
    """`targets` has each job's address."""
    jobs = [
        {"job_name": job, "static_configs": [{"targets": [address], "labels": {"requirement": KEY}}]}
        for job, address in targets.items()
    ]
    # A scrape's timeout can't exceed the interval, and a busy machine may need more than a second.
    return {"global": {"scrape_interval": "2s", "external_labels": external_labels}, "scrape_configs": jobs}


def writing(address: str, **settings: object) -> dict[str, object]:
    entry = {"url": f"http://{address}/api/v1/write", "queue_config": {"batch_send_deadline": "200ms"}}
    return {"remote_write": [entry | settings]}


@contextmanager
def run_prometheus(folder: Path, settings: dict[str, object], name: str = "prometheus") -> Iterator[Server]:
    (folder / f"{name}.yml").write_text(json.dumps(settings))
    flags = (f"--config.file={name}.yml", f"--storage.tsdb.path={name}", "--web.listen-address=127.0.0.1:0")
    takes = ("--web.enable-remote-write-receiver", "--enable-feature=native-histograms") * (name == "backend")
    with spawn(folder / f"{name}.log", "prometheus", *flags, *takes) as process:
        process.logged(r"(Server is ready)")
        yield Server(process, process.logged(LISTENING))


@contextmanager
def run_sender(folder: Path, program: str, targets: dict[str, str], to: str) -> Iterator[object]:
    """Scrapes `targets` with `prometheus` or `vmagent`, and remote-writes all of it."""
    if program == "prometheus":
        with run_prometheus(folder, scraping(targets) | writing(to)) as server:
            yield server
        return
    (folder / "vmagent.yml").write_text(json.dumps(scraping(targets)))
    flags = ("-promscrape.config=vmagent.yml", f"-remoteWrite.url=http://{to}/api/v1/write")
    with spawn(folder / "vmagent.log", "vmagent", *flags, "-httpListenAddr=127.0.0.1:0") as process:
        yield process


@contextmanager
def run_backend(folder: Path, program: str) -> Iterator[Server]:
    """`prometheus`, `victoria-metrics` or the path of another VictoriaMetrics. It takes remote write and queries."""
    if program == "prometheus":
        with run_prometheus(folder, {}, "backend") as server:
            yield server
        return
    address = free_address()
    flags = ("-storageDataPath=victoria", f"-httpListenAddr={address}", "-search.latencyOffset=1s")
    with spawn(folder / "victoria.log", program, *flags) as process:
        # It logs that it listens before it does.
        eventually(lambda: is_listening(address))
        yield Server(process, address)
