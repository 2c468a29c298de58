"""The base of every loopback stand-in: an HTTP server that asks a function for each reply."""

import json
import threading
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from socketserver import BaseRequestHandler, ThreadingTCPServer
from urllib.parse import parse_qsl, unquote, urlsplit


@dataclass
class Request:
    method: str
    path: str
    query: dict
    headers: Message
    body: bytes

    @property
    def json(self):
        return json.loads(self.body)


@dataclass
class Response:
    """A body that is not bytes is sent as JSON. A Content-Length past the body makes a cut download."""

    status: int = 200
    body: object = b""
    headers: dict = field(default_factory=dict)


class Server:
    """Use in `with`. `answer` takes a Request and gives a Response, or None to drop the connection."""

    def __init__(self, answer, port=0):
        self.answer = answer
        self.requests = []
        self._http = _QuietServer(("127.0.0.1", port), _Handler)
        self._http.owner = self
        self.url = f"http://127.0.0.1:{self._http.server_port}"

    def __enter__(self):
        threading.Thread(target=self._http.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._http.shutdown()
        self._http.server_close()


def serve_folder(folder):
    """An `answer` that acts as a static host."""

    def answer(request):
        path = folder / request.path.lstrip("/")
        return Response(body=path.read_bytes()) if path.is_file() else Response(404, b"Not Found")

    return answer


class _QuietServer(ThreadingHTTPServer):
    request_queue_size = 64


class _Handler(BaseHTTPRequestHandler):
    def _serve(self):
        url = urlsplit(self.path)
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        request = Request(self.command, unquote(url.path), dict(parse_qsl(url.query)), self.headers, body)
        self.server.owner.requests.append(request)
        response = self.server.owner.answer(request)
        if response is None:
            return
        is_json = not isinstance(response.body, bytes)
        data = json.dumps(response.body).encode() if is_json else response.body
        headers = {"Content-Length": len(data), **({"Content-Type": "application/json"} if is_json else {})}
        try:
            self.send_response(response.status)
            for name, value in (headers | response.headers).items():
                self.send_header(name, str(value))
            self.end_headers()
            if self.command != "HEAD":
                self.wfile.write(data)
        except ConnectionError:
            self.close_connection = True

    do_GET = do_HEAD = do_POST = do_PUT = do_PATCH = do_DELETE = _serve  # noqa: N815

    def log_message(self, *_):
        pass


@contextmanager
def trickling_server(start=b"HTTP/1.1 200 OK\r\nContent-Length: 100000\r\n\r\n", pause=0.02):
    """Yields the address of a server that answers with `start`, then sends one byte after each pause."""
    stopped = threading.Event()

    class Handler(BaseRequestHandler):
        def handle(self):
            with suppress(ConnectionError):
                self.request.recv(65536)
                self.request.sendall(start)
                while not stopped.wait(pause):
                    self.request.sendall(b"x")

    with ThreadingTCPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_address[1]}"
        finally:
            stopped.set()
            server.shutdown()
