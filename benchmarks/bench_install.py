"""install.sh for a 30 MB binary on loopback, beside a bare download, hash and unpack."""

import random
import shutil
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from benchmarks.measure import RELKIT, Figure, commit_all, cost, median_seconds, program, run

_ARCHIVE = "hello-linux-x64.tar.gz"
_CONFIG = """
project = { name = "hello", repository = "https://github.com/acme/hello" }
build = { targets = ["linux-x64"], binaries = ["hello"] }
trust = { keys = ["relkit.pub"] }
"""


class _QuietHandler(SimpleHTTPRequestHandler):
    def log_message(self, *_: object, **__: object) -> None:
        pass


def measure(scratch: Path) -> list[Figure]:
    release, target = _release(scratch / "project"), scratch / "target"
    environment = {"HOME": str(target), "SHELL": "sh", "GITHUB_PATH": "", "no_proxy": "127.0.0.1"}

    def in_empty_folder(script: str) -> None:
        shutil.rmtree(target, ignore_errors=True)
        target.mkdir()
        run([program("sh"), "-ec", script], cwd=target, env=environment)

    with ThreadingHTTPServer(("127.0.0.1", 0), partial(_QuietHandler, directory=str(release))) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}"
        install = f"curl -fsS {url}/install.sh | sh -s -- --from {url} --provenance require"
        bare = f"curl -fsSO {url}/{_ARCHIVE}; sha256sum {_ARCHIVE}; tar -xzf {_ARCHIVE}"
        ours, peer = median_seconds(
            partial(in_empty_folder, install), partial(in_empty_folder, bare), rounds=11
        )
        server.shutdown()
    return [cost("install.sh, piped, for a 30 MB binary", ours, "curl, sha256sum and tar", peer, at_most=1.5)]


def _release(project: Path) -> Path:
    project.mkdir(parents=True)
    (project / "relkit.toml").write_text(_CONFIG)
    (project / "hello").write_bytes(b"#!/bin/sh\nexit\n" + _like_machine_code(30_000_000))
    run([RELKIT, "keygen", "relkit"], cwd=project)
    key = (project / "relkit.key").rename(project.parent / "relkit.key")
    commit_all(project)
    run([RELKIT, "build", "--version", "1.0.0", "--key", key], cwd=project)
    return project / "release"


def _like_machine_code(size: int) -> bytes:
    """Short pieces that recur, so that gzip packs it to between a third and a half, as it does programs."""
    seeded = random.Random(0)
    pieces = [seeded.randbytes(6) for _ in range(2000)]
    return b"".join(seeded.choices(pieces, k=size // 6))
