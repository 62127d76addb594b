"""What stands in front of a service: HAProxy, and the blackbox exporter."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from harness.process import eventually, is_listening, spawn
from harness.prometheus import LISTENING

HAPROXY = """
defaults
  mode http
  timeout connect 10s
  timeout client 30s
  timeout server 30s
frontend web
  bind {address}
  http-request use-service prometheus-exporter if {{ path /metrics }}
  use_backend assets if {{ path_beg /assets }}
  default_backend store
backend store
  server one {store}
backend assets
  server one {assets}
"""


@contextmanager
def run_haproxy(folder: Path, address: str, store: str, assets: str) -> Iterator[None]:
    (folder / "haproxy.cfg").write_text(HAPROXY.format(address=address, store=store, assets=assets))
    with spawn(folder / "haproxy.log", "haproxy", "-db", "-n", "200", "-f", "haproxy.cfg"):
        eventually(lambda: is_listening(address))
        yield


@contextmanager
def run_blackbox_exporter(folder: Path) -> Iterator[str]:
    """Yields its address. Its module `http` trusts any certificate."""
    http = {"preferred_ip_protocol": "ip4", "tls_config": {"insecure_skip_verify": True}}
    (folder / "blackbox.yml").write_text(json.dumps({"modules": {"http": {"prober": "http", "http": http}}}))
    flags = ("--config.file=blackbox.yml", "--web.listen-address=127.0.0.1:0")
    with spawn(folder / "blackbox.log", "prometheus-blackbox-exporter", *flags) as process:
        yield process.logged(LISTENING)
