"""Puts a history into a backend, and runs `homeostat backtest` on it."""

import os
import subprocess
import time
from datetime import UTC, datetime
from pathlib import Path

import requests

from harness import history
from harness.process import eventually
from harness.prometheus import Server
from harness.remote_write import write


def plant(backend: Server, points: list[history.Point]) -> None:
    for start in range(0, len(points), 2000):
        write(backend.address, points[start : start + 2000])
    labels, value, milliseconds = points[-1]

    def last() -> list[float]:
        requests.get(f"http://{backend.address}/internal/force_flush", timeout=30)
        form = {"query": labels["__name__"], "time": str(milliseconds / 1000), "nocache": "1"}
        reply = requests.post(f"http://{backend.address}/api/v1/query", data=form, timeout=30).json()
        return [float(series["value"][1]) for series in reply["data"]["result"]]

    eventually(last, lambda values: value in values)


def homeostat(folder: Path, *arguments: str) -> subprocess.CompletedProcess[str]:
    command = [os.environ["HOMEOSTAT_BIN"], *arguments]
    return subprocess.run(command, cwd=folder, env={"PATH": os.environ["PATH"]}, capture_output=True, text=True)


def backtest(folder: Path, backend: Server, end: int, *more: str) -> subprocess.CompletedProcess[str]:
    where = (f"--backend=http://{backend.address}", f"--until={datetime.fromtimestamp(end, UTC).isoformat()}")
    done = homeostat(folder, "backtest", "--requirements=gate", *where, *more)
    assert done.returncode != 2, done.stderr
    return done


def past_hour() -> int:
    return int(time.time() // 60 * 60) - 3600
