"""A real Alertmanager, which passes each alert on to a webhook."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import requests

from harness.process import spawn
from harness.webhook import Webhook, run_webhook


@dataclass
class Alertmanager:
    url: str
    webhook: Webhook

    def receiver(self) -> dict[str, object]:
        """The entry for Homeostat's `receivers` setting."""
        return {"name": "router", "alertmanager": {"urls": [self.url], "watchdog": False}}

    def alerts(self) -> list[Any]:
        """Those that have not ended."""
        reply = requests.get(f"{self.url}/api/v2/alerts", timeout=10)
        reply.raise_for_status()
        return list(reply.json())


@contextmanager
def run_alertmanager(folder: Path, *more_urls: str) -> Iterator[Alertmanager]:
    with run_webhook() as webhook:
        settings = {
            "route": {"receiver": "ops", "group_by": ["..."], "group_wait": "0s", "group_interval": "1s"},
            "receivers": [{"name": "ops", "webhook_configs": [{"url": url} for url in (webhook.url, *more_urls)]}],
        }
        (folder / "alertmanager.yml").write_text(json.dumps(settings))
        with spawn(
            folder / "alertmanager.log",
            "prometheus-alertmanager",
            "--config.file=alertmanager.yml",
            "--storage.path=alertmanager",
            "--web.listen-address=127.0.0.1:0",
            "--cluster.listen-address=",
        ) as process:
            address = process.logged(r'"Listening on" address=(\S+)\s')
            yield Alertmanager(f"http://{address}", webhook)
