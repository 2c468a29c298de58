"""The version that a project's own files state."""

from pathlib import Path
from typing import Any

from relkit.model.version import Version
from relkit.system.errors import InputError, UsageError
from relkit.system.files import MIB, read_bytes
from relkit.system.parsing import decode_text, parse_json, parse_toml

_LIMIT = 4 * MIB
_TOML_KEYS = ("package.version", "workspace.package.version", "project.version", "tool.poetry.version")


def read_version_file(path: Path) -> Version:
    stated = _stated(path)
    if not isinstance(stated, str):
        raise InputError(f"{path} states no version; add one there, or take project.version-file away")
    try:
        return Version.parse(stated)
    except UsageError as error:
        raise InputError(f"{path}: {error}") from error


def _stated(path: Path) -> object:
    if path.suffix.lower() == ".json":
        return _at(parse_json(read_bytes(path, _LIMIT), str(path)), "version")
    if path.suffix.lower() != ".toml":
        return decode_text(read_bytes(path, _LIMIT), str(path)).strip()[:100] or None
    document = _toml(path)
    if _at(document, "package.version.workspace"):
        manifests = (_toml(found) for folder in path.parents if (found := folder / "Cargo.toml").is_file())
        workspace = next((manifest for manifest in manifests if "workspace" in manifest), None)
        return _at(workspace, "workspace.package.version")
    return next((value for key in _TOML_KEYS if (value := _at(document, key))), None)


def _toml(path: Path) -> dict[str, Any]:
    return parse_toml(read_bytes(path, _LIMIT), str(path))


def _at(document: object, dotted_key: str) -> object:
    for key in dotted_key.split("."):
        document = document.get(key) if isinstance(document, dict) else None
    return document
