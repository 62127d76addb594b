"""Judges one history twice: by direct ingest, and through a store."""

import json
import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import pytest
from google.protobuf.json_format import MessageToJson

from harness.backend import backtest, past_hour
from harness.exports import Sender, exports
from harness.prometheus import Server, run_backend
from harness.replay import replay
from harness.stores import STORES

# A status's rows, by the metric's name and the values of the group's labels.
Rows = dict[tuple[str, ...], Any]

# VictoriaMetrics writes a bucket's edges with four digits.
ROUNDING = 1e-3


class Truth(NamedTuple):
    state: str
    value: float
    # How many events the window has, where the metric counts events.
    samples: int | None = None


class Judged(NamedTuple):
    direct: Rows
    queried: Rows
    # Every change of an alert, on either side.
    events: list[Any]


def rows(status: dict[str, Any]) -> Rows:
    (requirement,) = status["requirements"]
    return {(it["name"], *(value for _, value in sorted(it["group"].items()))): it for it in requirement["metrics"]}


@contextmanager
def stored(folder: Path, store: str, senders: Sequence[Sender], file: str) -> Iterator[tuple[Any, Server, int]]:
    """Yields the report of direct ingest, a store that has the same history, and the time at which that ends."""
    history = exports(senders, end := past_hour())
    lines = (MessageToJson(it, indent=None, use_integers_for_enums=True) + "\n" for it in history)
    (recording := folder / "exports.jsonl").write_text("".join(lines))
    direct = json.loads(replay(folder, file, recording, "json")[1])
    with run_backend(folder, STORES[store].program) as server:
        STORES[store].fill(server, history, end)
        yield direct, server, end


def judge(folder: Path, store: str, senders: Sequence[Sender], file: str, since: str = "15s") -> Judged:
    with stored(folder, store, senders, file) as (direct, server, end):
        queried = json.loads(backtest(folder, server, end, f"--since={since}", "--format=json").stdout)
    return Judged(rows(direct), rows(queried), direct["events"] + queried["events"])


def allows(row: dict[str, Any], value: float) -> bool:
    """Whether `value` lies within the row's bounds."""
    low, high = (-math.inf if row["low"] is None else row["low"]), (math.inf if row["high"] is None else row["high"])
    return bool(low - abs(value) * ROUNDING <= value <= high + abs(value) * ROUNDING)


def faults(row: dict[str, Any], other: dict[str, Any] | None, truth: Truth) -> Iterator[str]:
    if row["state"] != truth.state or not row["certain"]:
        yield f"is not certainly {truth.state}"
    elif not allows(row, truth.value):
        yield f"rules out the true {truth.value}"
    elif other and other["value"] is not None and not allows(row, other["value"]):
        yield f"rules out the other side's {other['value']}"
    elif truth.samples is not None and row["samples"] != pytest.approx(truth.samples, abs=1):
        yield f"has not counted {truth.samples} events"


def assert_agree(direct: Rows, queried: Rows, truths: dict[tuple[str, ...], Truth]) -> None:
    """Each side has these rows alone, in their true states, and bounds that hold the truth and the other's value."""
    __tracebackhide__ = True
    found = []
    for side, own, other in [("direct", direct, queried), ("queried", queried, direct)]:
        found += [f"{side} {key} is missing" for key in truths if key not in own]
        for key, row in own.items():
            shown = {name: row.get(name) for name in ("state", "certain", "low", "value", "high", "samples", "notes")}
            wrong = faults(row, other.get(key), truths[key]) if key in truths else ["is not expected"]
            found += [f"{side} {key} {fault}: {shown}" for fault in wrong]
    assert truths
    assert not found, "\n".join(found)
