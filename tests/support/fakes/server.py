"""A threaded loopback HTTP server that hands each request to one function, or to a fault put in its way."""

import contextlib
import json
import re
import socket
import sys
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit


@dataclass
class Request:
    """An HTTP request that a fake server received."""

    method: str
    path: str
    query: dict
    headers: dict
    body: bytes = field(repr=False)
    closing: threading.Event = field(repr=False)
    at: float = field(default_factory=time.monotonic)
    login: str | None = None

    @property
    def json(self):
        return json.loads(self.body or b"null")


@dataclass
class Reply:
    """An HTTP response for a fake server to send."""

    status: int = 200
    body: object = None  # bytes go out as they are, anything else as JSON
    headers: dict = field(default_factory=dict)


@dataclass
class Injection:
    """A fault, and the rule for which requests get it."""

    fault: Callable
    matches: Callable
    skip: int
    times: float
    hits: list = field(default_factory=list)

    def takes(self, request):
        if len(self.hits) >= self.times or not self.matches(request):
            return False
        self.skip -= 1
        if self.skip < 0:
            self.hits.append(request)
        return self.skip < 0


class Server(ThreadingHTTPServer):
    """A loopback HTTP server that records requests and can inject faults."""

    request_queue_size = 128
    daemon_threads = False  # so that `close` waits until no handler uses the test's files

    def __init__(self, handle):
        super().__init__(("127.0.0.1", 0), Handler)
        self.handle, self.requests, self.injections = handle, [], []
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.closing, self._lock, self._connections = threading.Event(), threading.Lock(), []
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def inject(self, fault, nth=1, *, method=None, path="", when=lambda request: True, times=1):
        """Give `fault` to `times` matching requests, starting at the `nth` from now. The result lists its `hits`."""

        def matches(request):
            return method in (None, request.method) and re.search(path, request.path) and when(request)

        injection = Injection(fault, matches, nth - 1, times)
        self.injections.append(injection)
        return injection

    def answer(self, request):
        with self._lock:
            self.requests.append(request)
            fault = next((injection.fault for injection in self.injections if injection.takes(request)), None)
        return fault(request, self.handle) if fault else self.handle(request)

    def process_request(self, request, client_address):
        self._connections.append(request)
        super().process_request(request, client_address)

    def handle_error(self, request, client_address):
        if not isinstance(sys.exc_info()[1], ConnectionError):  # a client may hang up at any time
            raise  # pytest fails the test, which a retrying client would otherwise pass

    def close(self):
        self.closing.set()
        self.shutdown()
        for connection in self._connections:
            with contextlib.suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)
        self.server_close()


class Handler(BaseHTTPRequestHandler):
    """Turns each HTTP request into a `Request`, and sends the server's `Reply`."""

    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def read_body(self):
        if self.headers.get("Transfer-Encoding") != "chunked":
            return self.read(int(self.headers.get("Content-Length", 0)))
        body = b""
        while size := int(self.rfile.readline() or b"0", 16):
            body += self.read(size + 2)[:-2]
        self.rfile.readline()
        return body

    def read(self, size):
        if len(data := self.rfile.read(size)) < size:
            raise ConnectionResetError
        return data

    def respond(self):
        url = urlsplit(self.path)
        headers = {name.lower(): value for name, value in self.headers.items()}
        query = dict(parse_qsl(url.query))
        reply = self.server.answer(
            Request(self.command, url.path, query, headers, self.read_body(), self.server.closing)
        )
        if reply is None:
            self.close_connection = True
            return
        body = reply.body
        if not isinstance(body, bytes):
            body = b"" if reply.status == 204 else json.dumps(body).encode()
        self.send_response(reply.status)
        for name, value in {"Content-Type": "application/json", **reply.headers}.items():
            self.send_header(name, value)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = respond

    def log_message(self, *_):
        pass
