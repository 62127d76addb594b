"""A Flask service that knows nothing of telemetry. It logs the status of each answer."""

import sys

from flask import Flask, Response
from werkzeug.serving import make_server

app = Flask(__name__)


@app.get("/pay/<int:status>")
def pay(status: int) -> Response:
    if status == 500:
        raise RuntimeError("the till is stuck")
    return Response(status=status)


@app.after_request
def log(response: Response) -> Response:
    sys.stdout.write(f"answered {response.status_code}\n")
    return response


if __name__ == "__main__":
    server = make_server("127.0.0.1", 0, app)
    print(f"listening on 127.0.0.1:{server.port}")
    server.serve_forever()
