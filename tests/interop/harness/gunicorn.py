"""`clients/gunicorn_login.py` under a real gunicorn."""

import os
import signal
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import requests

from harness.client import PROGRAMS, scrape_job
from harness.logins import Login
from harness.process import Process, spawn
from harness.requirement import KEY


@dataclass
class Gunicorn:
    process: Process
    address: str
    by_worker: defaultdict[int, list[Login]] = field(default_factory=lambda: defaultdict(list))

    def record(self, logins: list[Login]) -> int:
        """Returns the id of the worker that recorded them."""
        reply = requests.post(f"http://{self.address}/", json=logins, timeout=30)
        reply.raise_for_status()
        self.by_worker[worker := int(reply.text)] += logins
        return worker

    def recorded(self) -> list[Login]:
        return [login for logins in self.by_worker.values() for login in logins]

    def kill(self, worker: int) -> None:
        """Returns once gunicorn has cleaned up after it."""
        os.kill(worker, signal.SIGKILL)
        self.process.logged(rf"buried ({worker})\n")

    def scrape_job(self) -> dict[str, object]:
        return scrape_job(self.address, labels={"requirement": KEY})


@contextmanager
def run_gunicorn(folder: Path, workers: int, **variables: str) -> Iterator[Gunicorn]:
    (files := folder / "multiprocess").mkdir()
    flags = (f"--pythonpath={PROGRAMS}", f"--config={PROGRAMS / 'gunicorn_hooks.py'}", "--no-control-socket")
    command = ("gunicorn", *flags, "--bind=127.0.0.1:0", f"--workers={workers}", "gunicorn_login:app")
    with spawn(folder / "gunicorn.log", *command, PROMETHEUS_MULTIPROC_DIR=str(files), **variables) as process:
        try:
            yield Gunicorn(process, process.logged(r"Listening at: http://(\S+)\s"))
        finally:
            # If it were killed, its workers would outlive it.
            process.popen.send_signal(signal.SIGINT)
            process.popen.wait(60)
