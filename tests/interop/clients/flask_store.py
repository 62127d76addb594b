"""A Flask service that knows nothing of telemetry. A file in its folder makes one route slow, or one fail."""

import logging
import time
from pathlib import Path

from flask import Flask
from werkzeug.serving import make_server

app = Flask(__name__)


@app.get("/healthz")
def health() -> str:
    return "ok"


@app.get("/items/<int:number>")
def item(number: int) -> str:
    return f"item {number}"


@app.get("/search")
def search() -> str:
    if Path("slow").exists():
        time.sleep(3)
    return "found"


@app.get("/pay")
def pay() -> tuple[str, int]:
    return ("the till is stuck", 500) if Path("broken").exists() else ("paid", 200)


if __name__ == "__main__":
    logging.getLogger("werkzeug").setLevel(logging.WARNING)
    server = make_server("127.0.0.1", 0, app, threaded=True)
    print(f"listening on 127.0.0.1:{server.port}")
    server.serve_forever()
