"""Small HTTP servers that run inside the test."""

import ssl
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread
from typing import NamedTuple

import requests


class Request(NamedTuple):
    method: str
    path: str
    headers: dict[str, str]  # by their names in lower case
    body: bytes


class Reply(NamedTuple):
    status: int = 200
    body: bytes = b""
    content_type: str = "text/plain; version=0.0.4"
    headers: tuple[tuple[str, str], ...] = ()


def forward(request: Request, address: str) -> Reply:
    url = f"http://{address}{request.path}"
    reply = requests.request(request.method, url, data=request.body, headers=request.headers, timeout=30)
    return Reply(reply.status_code, reply.content, reply.headers.get("Content-Type", "text/plain"))


@contextmanager
def serve(answer: Callable[[Request], Reply], tls: ssl.SSLContext | None = None) -> Iterator[str]:
    """Yields the server's address."""

    class Handler(BaseHTTPRequestHandler):
        def handle_any(self) -> None:
            headers = {name.lower(): value for name, value in self.headers.items()}
            body = self.rfile.read(int(headers.get("content-length", 0)))
            reply = answer(Request(self.command, self.path, headers, body))
            self.send_response_only(reply.status)
            self.send_header("Content-Type", reply.content_type)
            for name, value in reply.headers:
                self.send_header(name, value)
            self.send_header("Content-Length", str(len(reply.body)))
            # A client may be killed in mid-request as its test ends.
            with suppress(ConnectionError):
                self.end_headers()
                self.wfile.write(reply.body)

        do_GET = do_POST = handle_any

    class Server(ThreadingHTTPServer):
        request_queue_size = 128

    with Server(("127.0.0.1", 0), Handler) as server:
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        Thread(target=server.serve_forever).start()
        try:
            yield f"127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
