"""Child processes, and waiting for them."""

import os
import re
import socket
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

T = TypeVar("T")


def eventually(read: Callable[[], T], accept: Callable[[T], object] = bool, seconds: float = 30) -> T:
    """Polls `read` until `accept` likes the answer, and returns that answer."""
    __tracebackhide__ = True
    deadline = time.monotonic() + seconds
    while not accept(seen := read()):
        assert time.monotonic() < deadline, f"after {seconds} s, still: {seen!r}"
        time.sleep(0.1)
    return seen


def free_address() -> str:
    """For programs that can't say which port they got."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return f"127.0.0.1:{probe.getsockname()[1]}"


def is_listening(address: str) -> bool:
    host, port = address.split(":")
    with socket.socket() as probe:
        return probe.connect_ex((host, int(port))) == 0


@dataclass
class Process:
    popen: subprocess.Popen[str]
    log: Path

    def logged(self, pattern: str) -> str:
        """Waits for `pattern` in the log, and returns its first group."""

        def search() -> re.Match[str] | None:
            assert self.popen.poll() is None, f"{self.log.stem} exited with {self.popen.returncode}"
            return re.search(pattern, self.log.read_text(errors="replace"))

        found = eventually(search)
        assert found
        return found[1]

    def stop(self) -> None:
        self.popen.kill()
        self.popen.wait()


@contextmanager
def spawn(log: Path, *command: str | Path, **variables: str) -> Iterator[Process]:
    """Runs `command` in the log's folder. The log is printed at the end, for pytest to show on a failure."""
    # The caller's own settings would beat the test's.
    env = {name: value for name, value in os.environ.items() if not name.startswith(("HOMEOSTAT_", "OTEL_", "K6_"))}
    env |= variables
    with (
        log.open("w") as output,
        subprocess.Popen(
            command, cwd=log.parent, env=env, stdin=subprocess.PIPE, stdout=output, stderr=output, text=True
        ) as popen,
    ):
        process = Process(popen, log)
        try:
            yield process
        finally:
            process.stop()
            print(f"--- {log.name}\n{log.read_text(errors='replace')}")
