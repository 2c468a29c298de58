"""Runs pip-audit to learn which packages an environment holds, or which a set of requirements comes to.

pip-audit lists packages only as it asks a service about them. It is given one on loopback that knows nothing,
so that no private name leaves, it works offline, and all advisories come under the one policy.
"""

import os
import shutil
import sys
import tempfile
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from socketserver import TCPServer

from relkit.dependencies.shape import MalformedError, as_table, required_text, tables, text
from relkit.system import process
from relkit.system.errors import IncompleteError, InputError
from relkit.system.parsing import parse_json

TIME_LIMIT = 900


@dataclass(frozen=True)
class Listing:
    versions: Sequence[tuple[str, str]]
    """Names with their versions."""
    skipped: Sequence[tuple[str, str]]
    """Names with pip-audit's reasons."""


def list_installed(site_packages: Sequence[Path]) -> Listing:
    with tempfile.TemporaryDirectory() as scratch:
        return _run([f"--path={folder}" for folder in site_packages], Path(scratch))


def resolve(requirements: Sequence[str], constraints: Sequence[str], indexes: Sequence[str]) -> Listing:
    """From wheels only. The first index, if it is not empty, takes the place of the user's own."""
    options = [f"--index-url={url}" for url in indexes[:1] if url]
    options += [f"--extra-index-url={url}" for url in indexes[1:] if url]
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        (folder / "constraints.txt").write_text("\n".join(constraints), "utf-8-sig")
        (folder / "wanted.txt").write_text("\n".join(["-c constraints.txt", *requirements]), "utf-8-sig")
        return _run([*options, "--requirement=wanted.txt"], folder)


def _run(arguments: list[str], scratch: Path) -> Listing:
    """Raises IncompleteError. It runs in `scratch`, so that Python imports nothing from the project."""
    shutil.copyfile(Path(__file__).with_name("no_builds.py"), scratch / "sitecustomize.py")
    direct = ",".join(filter(None, (os.environ.get("no_proxy") or os.environ.get("NO_PROXY"), "127.0.0.1")))
    settings = {
        "PYTHONPATH": str(scratch),
        "PYTHONUTF8": "1",
        "PIPAPI_PYTHON_LOCATION": sys.executable,
        "PIP_ONLY_BINARY": ":all:",
        # Or it would leave out setuptools and wheel, which its own environment has already.
        "PIP_IGNORE_INSTALLED": "1",
        "no_proxy": direct,
    }
    command = [sys.executable, "-m", "pip_audit", "--format=json", "--progress-spinner=off"]
    with _empty_service() as url:
        service = ["--vulnerability-service=osv", f"--osv-url={url}", f"--cache-dir={scratch / 'cache'}"]
        finished = process.run(
            [*command, *service, *arguments], cwd=scratch, env=settings, timeout=TIME_LIMIT
        )
    try:
        entries = tables(as_table(parse_json(finished.stdout, "its output")), "dependencies")
        named = [(required_text(each, "name"), each) for each in entries]
    except (InputError, MalformedError) as error:
        raise IncompleteError(f"pip-audit failed: {_cause(finished.output)}") from error
    return Listing(
        [(name, text(each, "version")) for name, each in named if "version" in each],
        [(name, text(each, "skip_reason")) for name, each in named if "version" not in each],
    )


def _cause(output: str) -> str:
    """pip's own words, where pip-audit passes them on."""
    lines = output.splitlines()
    from_pip = [line.rpartition("ERROR: ")[2] for line in lines if "ERROR: " in line]
    return "; ".join(from_pip or lines[-1:])[:500]


class _NoAdvisories(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.send_response(200)
        self.end_headers()
        self.wfile.write(b"{}")

    def log_message(self, format: str, *args: object) -> None:
        pass


@contextmanager
def _empty_service() -> Iterator[str]:
    with TCPServer(("127.0.0.1", 0), _NoAdvisories) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_address[1]}"
        finally:
            server.shutdown()
