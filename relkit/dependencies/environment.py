"""The part of the SBOM that needs the project's own tools, and so is gathered by `pack`."""

import json
import sys
import tempfile
from pathlib import Path
from typing import Any

from relkit.config.load import Workspace
from relkit.system import process
from relkit.system.errors import IncompleteError, UsageError
from relkit.system.parsing import parse_json

TIME_LIMIT = 300

_KEPT_FIELDS = ("type", "bom-ref", "name", "version", "purl", "licenses")

Json = dict[str, Any]


def describe_environment(workspace: Workspace) -> bytes | None:
    """Return a CycloneDX document for `release_sbom`, if [sbom] asks for one. Call it after the build."""
    settings = workspace.config.sbom
    if not (settings.environment or settings.cargo_metadata):
        return None
    components: list[Json] = []
    edges: list[Json] = []
    if settings.environment:
        components, edges = _python_packages(workspace.root / settings.environment)
    if settings.cargo_metadata:
        components += _crates(workspace)
    document = {
        "bomFormat": "CycloneDX",
        "specVersion": "1.6",
        "components": components,
        "dependencies": edges,
    }
    return json.dumps(document).encode()


def _python_packages(environment: Path) -> tuple[list[Json], list[Json]]:
    """Return the components of a Python environment, and the edges between them."""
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
    document = parse_json(finished.stdout, "the output of cyclonedx-bom")

    # One with no purl was installed from a folder: the project's own, under a path of this machine.
    components = [
        {key: component[key] for key in _KEPT_FIELDS if key in component}
        for component in document.get("components", ())
        if "purl" in component
    ]
    kept = {component.get("bom-ref") for component in components}
    edges = [
        {"ref": entry["ref"], "dependsOn": [ref for ref in entry.get("dependsOn", ()) if ref in kept]}
        for entry in document.get("dependencies", ())
        if entry["ref"] in kept
    ]
    return components, edges


def _crates(workspace: Workspace) -> list[Json]:
    """Return excluded components, which lend their licences: the lockfile alone says what ships."""
    from relkit.dependencies.installed import crate_licenses
    from relkit.dependencies.release_locks import release_files

    files = release_files(workspace.root, workspace.config)
    lockfiles = [path for path in files.lockfiles if path.name == "Cargo.lock"]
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
