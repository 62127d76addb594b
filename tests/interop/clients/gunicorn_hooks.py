"""Settings for gunicorn. With DELETE_FILES set, a dead worker's counts are deleted too, as some do to save space."""

import os
from pathlib import Path
from typing import Protocol

from prometheus_client.multiprocess import mark_process_dead


class Worker(Protocol):
    pid: int


def child_exit(_server: object, worker: Worker) -> None:
    mark_process_dead(worker.pid)  # type: ignore[no-untyped-call]
    if os.environ.get("DELETE_FILES"):
        for file in Path(os.environ["PROMETHEUS_MULTIPROC_DIR"]).glob(f"*_{worker.pid}.db"):
            file.unlink()
    print(f"buried {worker.pid}", flush=True)
