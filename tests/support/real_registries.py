"""verdaccio, pypiserver and Docker's registry, on loopback and with no way to any other server."""

import json
import shutil
import socket
import subprocess
import time
from base64 import b64encode
from contextlib import contextmanager
from dataclasses import dataclass
from http.client import HTTPConnection
from pathlib import Path
from urllib.parse import quote, urlencode

from tests.support import needs
from tests.support.server import Response

USER, PASSWORD = "acme", "registry-secret"
# bcrypt, at its lowest cost, since the registry checks it on every request.
_HTPASSWD = f"{USER}:$2a$04$e3lrTwzsox2RxM3X3hDKZOkCt1rbucihHEsCyy3fRESXw2kkqWXca\n"
_START_SECONDS = 120


@dataclass
class RealRegistry:
    port: int
    storage: Path

    @property
    def host(self):
        return f"127.0.0.1:{self.port}"

    @property
    def url(self):
        return f"http://{self.host}"

    def send(self, method, target, body=b"", headers=None):
        connection = HTTPConnection("127.0.0.1", self.port, timeout=60)
        try:
            connection.request(method, target, body, headers or {})
            reply = connection.getresponse()
            kept = {name.title(): value for name, value in reply.getheaders()}
            kept.pop("Transfer-Encoding", None)
            return Response(reply.status, reply.read(), kept)
        finally:
            connection.close()

    def forward(self, request):
        """An `answer` for a Server that stands in front of this one."""
        target = f"{quote(request.path, safe='/:@')}?{urlencode(request.query)}".removesuffix("?")
        return self.send(request.method, target, request.body, dict(request.headers))

    def empty(self):
        for entry in self.storage.glob("[!.]*"):
            if entry.is_dir():
                shutil.rmtree(entry)
            else:
                entry.unlink()


@contextmanager
def verdaccio(folder):
    """Anyone may read. Publishing takes the registry's `token`."""
    registry = _prepare(folder)
    config = {
        "storage": str(registry.storage),
        "listen": registry.host,
        "auth": {"htpasswd": {"file": str(folder / "htpasswd"), "max_users": -1}},
        "uplinks": {},
        "packages": {"**": {"access": "$all", "publish": "$authenticated"}},
        "web": {"enable": False},
        "log": {"type": "stdout", "format": "json", "level": "error"},
    }
    (folder / "config.yaml").write_text(json.dumps(config))
    with _running(registry, needs.program("verdaccio"), "--config", folder / "config.yaml"):
        login = json.dumps({"name": USER, "password": PASSWORD})
        headers = {"Content-Type": "application/json", "Authorization": basic(USER, PASSWORD)}
        reply = registry.send("PUT", f"/-/user/org.couchdb.user:{USER}", login, headers)
        registry.token = json.loads(reply.body)["token"]
        yield registry


@contextmanager
def pypiserver(folder):
    """It checks no login, which would take passlib."""
    registry = _prepare(folder)
    options = ["--host", "127.0.0.1", "--port", registry.port, "--disable-fallback", "--hash-algo", "sha256"]
    options += ["--authenticate", ".", "--passwords", ".", "--backend", "simple-dir"]
    with _running(registry, needs.program("pypi-server"), "run", *options, registry.storage):
        yield registry


@contextmanager
def docker_registry(folder):
    """Reading and writing both take USER and PASSWORD."""
    registry = _prepare(folder)
    config = {
        "version": "0.1",
        "log": {"level": "error", "accesslog": {"disabled": True}},
        "storage": {"filesystem": {"rootdirectory": str(registry.storage)}},
        "http": {"addr": registry.host},
        "auth": {"htpasswd": {"realm": "test", "path": str(folder / "htpasswd")}},
    }
    (folder / "config.yml").write_text(json.dumps(config))
    with _running(registry, needs.program("docker-registry"), "serve", folder / "config.yml"):
        yield registry


def basic(user, password):
    return "Basic " + b64encode(f"{user}:{password}".encode()).decode()


def _prepare(folder):
    (folder / "storage").mkdir(parents=True)
    (folder / "htpasswd").write_text(_HTPASSWD)
    with socket.create_server(("127.0.0.1", 0)) as unused:
        return RealRegistry(unused.getsockname()[1], folder / "storage")


@contextmanager
def _running(registry, *command):
    log = registry.storage.parent / "log"
    with (
        log.open("wb") as output,
        subprocess.Popen(map(str, command), stdout=output, stderr=output) as server,
    ):
        try:
            deadline = time.monotonic() + _START_SECONDS
            while not _listens(registry.port):
                assert server.poll() is None, log.read_text()
                assert time.monotonic() < deadline, log.read_text()
                time.sleep(0.1)
            yield
        finally:
            server.kill()


def _listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
