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

from relkit.audit.privacy import hide_path, user_indexes
from relkit.dependencies.addresses import without_tokens
from relkit.dependencies.dependency import Dependency, Inventory, Skipped
from relkit.dependencies.ecosystems import PYPI
from relkit.dependencies.installed import Distribution, metadata_paths
from relkit.dependencies.shape import MalformedError, as_table, required_text, tables, text
from relkit.git.tree import DiskTree
from relkit.system import http, process
from relkit.system.errors import IncompleteError, InputError
from relkit.system.files import format_size, label
from relkit.system.parsing import parse_json

TIME_LIMIT = 900


class SlowIndexError(IncompleteError):
    """An index answered too slowly to wait for."""


@dataclass(frozen=True)
class PipListing:
    """What pip-audit lists, by name."""

    versions: dict[str, str]
    skip_reasons: dict[str, str]


def read_environment(folder: Path) -> Inventory:
    """List what is installed in a Python environment. Its interpreter is never started."""
    file, paths = label(folder), metadata_paths(folder)
    if not paths:
        return Inventory(file, skipped=(Skipped("no Python package is installed there", file),))
    site_packages = sorted({path.parent for path in paths})
    try:
        with tempfile.TemporaryDirectory() as scratch:
            listing = _run([f"--path={site}" for site in site_packages], Path(scratch))
    except IncompleteError as error:
        return Inventory(file, skipped=(Skipped(str(error), file),))

    # pip passes over what it cannot make sense of, so each metadata folder is compared with its list.
    dependencies, skipped, members = [], [], set()
    for path in paths:
        try:
            found = Distribution(path)
            source = found.source
        except InputError as error:
            skipped.append(Skipped(str(error), file, name=path.name))
            continue
        if source is None:
            members.add(found.name)
        elif found.name in listing.versions and found.version:
            dependencies.append(
                Dependency(PYPI, found.name, found.version, file, None, source, license=found.license)
            )
        else:
            reason = listing.skip_reasons.get(
                found.name, "pip-audit does not list it; its metadata is damaged"
            )
            skipped.append(Skipped(reason, file, None, PYPI, found.name or path.stem, source))
    return Inventory(file, tuple(dependencies), tuple(skipped), frozenset(members), caveats=_caveats(folder))


def resolve(
    requirements: Sequence[str], constraints: Sequence[str], indexes: Sequence[str]
) -> dict[str, str]:
    """Return the versions that pip would install, from wheels only. Raises IncompleteError.

    The first index, if it is not empty, takes the place of the user's own.
    """
    options = [f"--index-url={url}" for url in indexes[:1] if url]
    options += [f"--extra-index-url={url or PYPI.public_index}" for url in indexes[1:]]
    for url in indexes:
        hide_path(url)
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        (folder / "constraints.txt").write_text("\n".join(constraints), "utf-8-sig")
        (folder / "wanted.txt").write_text("\n".join(["-c constraints.txt", *requirements]), "utf-8-sig")
        return _run([*options, "--requirement=wanted.txt"], folder, indexes).versions


def _caveats(environment: Path) -> tuple[str, ...]:
    settings = environment / "pyvenv.cfg"
    if settings.is_file() and b"include-system-site-packages = true" in DiskTree().read(settings).lower():
        return (f"the system's packages, which {label(environment)} can import too",)
    return ()


def _run(arguments: list[str], scratch: Path, indexes: Sequence[str] = ()) -> PipListing:
    """It runs in `scratch`, so that Python imports nothing from the project."""
    shutil.copyfile(Path(__file__).with_name("pip_guard.py"), scratch / "sitecustomize.py")
    command = [sys.executable, "-m", "pip_audit", "--format=json", "--progress-spinner=off"]
    addresses = [*indexes, *user_indexes().defaults, *user_indexes().extras]
    with _empty_service() as url:
        command += ["--vulnerability-service=osv", f"--osv-url={url}", f"--cache-dir={scratch / 'cache'}"]
        try:
            finished = process.run(
                [*command, *arguments], cwd=scratch, env=_variables(scratch), timeout=TIME_LIMIT
            )
        except IncompleteError as error:
            raise SlowIndexError(without_tokens(str(error), addresses)) from error
    if (scratch / "too-slow").exists():
        pace = f"{format_size(http.LEAST_BYTES_AT_PACE)} in {http.PACE_SECONDS:g} s"
        raise SlowIndexError(f"gave up on the index: it moves less than {pace}")

    listing = PipListing({}, {})
    try:
        for entry in tables(as_table(parse_json(finished.stdout, "its output")), "dependencies"):
            if "version" in entry:
                listing.versions[required_text(entry, "name")] = text(entry, "version")
            else:
                listing.skip_reasons[required_text(entry, "name")] = text(entry, "skip_reason")
    except (InputError, MalformedError) as error:
        cause = _cause(without_tokens(finished.output, addresses))
        raise IncompleteError(f"pip-audit failed: {cause}") from error
    return listing


def _variables(scratch: Path) -> dict[str, str]:
    not_proxied = os.environ.get("no_proxy") or os.environ.get("NO_PROXY")
    return {
        "PYTHONPATH": str(scratch),
        "PYTHONUTF8": "1",
        "PIPAPI_PYTHON_LOCATION": sys.executable,
        "PIP_ONLY_BINARY": ":all:",
        # Or it would leave out setuptools and wheel, which its own environment has already.
        "PIP_IGNORE_INSTALLED": "1",
        "RELKIT_PACE_SECONDS": str(http.PACE_SECONDS),
        "RELKIT_PACE_BYTES": str(http.LEAST_BYTES_AT_PACE),
        "no_proxy": ",".join(filter(None, (not_proxied, "127.0.0.1"))),
    }


def _cause(output: str) -> str:
    """Pick out pip's own words, where pip-audit passes them on."""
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
