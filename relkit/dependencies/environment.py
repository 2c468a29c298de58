"""The part of the SBOM that needs the project's own tools, and so is gathered by `pack`."""

import json
import sys
import tempfile
from pathlib import Path
from typing import Any

from relkit.config.load import Workspace
from relkit.system import process
from relkit.system.errors import IncompleteError, UsageError

TIME_LIMIT = 300


def describe_environment(workspace: Workspace) -> bytes | None:
    """A CycloneDX document for `release_sbom`, if [sbom] asks for one. Call it after the build script."""
    settings = workspace.config.sbom
    if not (settings.environment or settings.cargo_metadata):
        return None
    document = _python(workspace.root / settings.environment) if settings.environment else {}
    crates = _crates(workspace) if settings.cargo_metadata else []
    return json.dumps(
        {
            "bomFormat": "CycloneDX",
            "specVersion": "1.6",
            "components": [*document.get("components", ()), *crates],
            "dependencies": document.get("dependencies", []),
        }
    ).encode()


def _python(environment: Path) -> dict[str, Any]:
    if not environment.exists():
        raise UsageError(f"sbom.environment: there is no {environment}; the build script should make it")
    command = [sys.executable, "-P", "-m", "cyclonedx_py", "environment", "-E", "--spec-version=1.6"]
    # In an empty folder, since the interpreter would count what lies in the current one as installed.
    with tempfile.TemporaryDirectory() as empty:
        finished = process.run(
            [*command, "--output-reproducible", "--no-validate", environment.absolute()],
            cwd=Path(empty),
            env={"PYTHONUTF8": "1"},
            timeout=TIME_LIMIT,
        )
    if finished.code != 0:
        raise IncompleteError(f"cyclonedx-bom cannot describe {environment}: {finished.output}")
    document: dict[str, Any] = json.loads(finished.stdout)
    # One with no purl was installed from a folder: the project's own, under a path of this machine.
    components = [each for each in document.get("components", ()) if "purl" in each]
    kept = ("type", "bom-ref", "name", "version", "purl", "licenses")
    return document | {"components": [{key: each[key] for key in kept if key in each} for each in components]}


def _crates(workspace: Workspace) -> list[dict[str, Any]]:
    """As excluded components, which lend their licences: the lockfile alone says what ships."""
    from relkit.dependencies.cargo_metadata import crate_licenses
    from relkit.dependencies.release_locks import release_inventories

    lockfiles = [path for path in release_inventories(workspace) if path.name == "Cargo.lock"]
    if not lockfiles:
        raise UsageError("sbom.cargo-metadata is set, but no Cargo.lock belongs to the release")
    return [
        {
            "type": "library",
            "name": purl,
            "purl": purl,
            "scope": "excluded",
            "licenses": [{"expression": text}],
        }
        for lockfile in lockfiles
        for purl, text in sorted(crate_licenses(lockfile, trusted=True).items())
        if text
    ]
