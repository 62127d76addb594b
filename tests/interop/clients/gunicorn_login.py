"""A login service for gunicorn, instrumented with prometheus_client in multiprocess mode.

A POST holds a JSON list of [milliseconds, outcome] to record. The answer is the id of the worker that did.
"""

import os

from flask import Flask, Response, request
from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram
from prometheus_client.exposition import choose_encoder
from prometheus_client.multiprocess import MultiProcessCollector

app = Flask(__name__)
response_time = Histogram("login_response_time", "How long a login takes", unit="seconds")
attempts = Counter("login_attempts", "Logins, by how they end", ["outcome"])
attempts.labels("success")
attempts.labels("failure")
signed_in = Gauge("signed_in", "Logins that a living worker holds", multiprocess_mode="livesum")


@app.post("/")
def record() -> str:
    for milliseconds, outcome in request.get_json():
        response_time.observe(milliseconds / 1000)
        attempts.labels(outcome).inc()
        signed_in.inc()
    return str(os.getpid())


@app.get("/metrics")
def metrics() -> Response:
    registry = CollectorRegistry()
    MultiProcessCollector(registry)  # type: ignore[no-untyped-call]
    encode, content_type = choose_encoder(request.headers.get("Accept", ""))
    return Response(encode(registry), content_type=content_type)
