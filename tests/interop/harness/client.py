"""Drives the instrumented programs in `clients/`."""

import json
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from harness.logins import Login
from harness.process import Process, spawn

PROGRAMS = Path(__file__).parent.parent / "clients"


def scrape_job(target: str, **settings: object) -> dict[str, object]:
    return {"targets": [target], "interval": "1s", "timeout": "10s"} | settings


@dataclass
class Client:
    process: Process
    recorded: list[Login] = field(default_factory=list)

    def record(self, logins: list[Login]) -> None:
        """Returns once the program has recorded them all."""
        assert self.process.popen.stdin
        print(json.dumps(logins), file=self.process.popen.stdin, flush=True)
        self.recorded += logins
        self.process.logged(rf"recorded ({len(self.recorded)})\n")

    def address(self) -> str:
        return self.process.logged(r"listening on (\S+)\n")

    def scrape_job(self, requirement: str) -> dict[str, object]:
        """The entry for Homeostat's `scrape` setting."""
        return scrape_job(self.address(), labels={"requirement": requirement})


@contextmanager
def run_client(folder: Path, program: str, *arguments: str) -> Iterator[Client]:
    with spawn(folder / f"{program}.log", sys.executable, "-u", PROGRAMS / f"{program}.py", *arguments) as process:
        yield Client(process)


@contextmanager
def run_node_client(folder: Path, program: str, *arguments: str) -> Iterator[Client]:
    with spawn(folder / f"{program}.log", "node", PROGRAMS / "node" / f"{program}.js", *arguments) as process:
        yield Client(process)
