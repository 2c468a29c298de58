"""The trusted roots that keyless bundles are verified under."""

import json
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path
from typing import Any
from urllib.parse import quote

from pydantic import ValidationError
from sigstore_models.trustroot.v1 import TrustedRoot

from relkit.provenance.documents import json_documents
from relkit.system import process
from relkit.system.errors import IncompleteError, InputError
from relkit.system.files import MIB, read_bytes

ROOT_LIMIT = 4 * MIB
_GH_TIME_LIMIT = 120


@dataclass(frozen=True)
class Roots:
    origin: str
    each: tuple[TrustedRoot, ...]


def read_roots(path: Path) -> Roots:
    """From a trusted root, a list of them as gh writes it, or a client trust config."""
    return _parse(read_bytes(path, ROOT_LIMIT), str(path))


def public_roots(*, offline: bool) -> Roots:
    from sigstore._internal.tuf import DEFAULT_TUF_URL, TrustUpdater
    from sigstore.errors import TUFError

    if offline:
        # Not sigstore's cache, which nothing checks offline and which needs a writable home.
        packaged = files("sigstore._store") / quote(DEFAULT_TUF_URL, safe="") / "trusted_root.json"
        return _parse(packaged.read_bytes(), "public Sigstore's, as installed with the sigstore package")
    try:
        path = Path(TrustUpdater(DEFAULT_TUF_URL).get_trusted_root_path())
    except (TUFError, OSError) as error:
        raise IncompleteError(
            f"cannot get Sigstore's trusted root from {DEFAULT_TUF_URL} ({error.__cause__ or error}); "
            "try again, or pass --offline or --trusted-root"
        ) from error
    try:
        return _parse(read_bytes(path, ROOT_LIMIT), f"public Sigstore's, from {DEFAULT_TUF_URL}")
    except InputError as error:
        raise IncompleteError(f"{error}; update relkit, or pass --offline or --trusted-root") from error


def github_roots(*, offline: bool) -> Roots:
    """Those of GitHub's own Sigstore, which only gh knows how to fetch."""
    advice = "run `gh attestation trusted-root > roots.jsonl`, and pass that file as --trusted-root"
    gh = None if offline else process.find_program("gh")
    if gh is None:
        raise IncompleteError(f"it is from GitHub's own Sigstore, whose root is not at hand; {advice}")
    finished = process.run([gh, "attestation", "trusted-root"], timeout=_GH_TIME_LIMIT)
    if finished.code != 0:
        raise IncompleteError(
            f"gh did not give the root of GitHub's own Sigstore ({finished.output}); {advice}"
        )
    try:
        return _parse(finished.stdout, "`gh attestation trusted-root`")
    except InputError as error:
        raise IncompleteError(f"{error}; {advice}") from error


def _parse(data: bytes, origin: str) -> Roots:
    return Roots(origin, tuple(_root(document, origin) for document in json_documents(data, origin)))


def _root(document: Any, origin: str) -> TrustedRoot:
    try:
        lists: dict[str, list[object]] = {"tlogs": [], "ctlogs": [], "timestampAuthorities": []}
        return TrustedRoot.from_json(json.dumps(lists | document.get("trustedRoot", document)))
    except (ValueError, TypeError, AttributeError, RecursionError) as error:
        raise InputError(
            f"{origin} is not a Sigstore trusted root{_first_problem(error)}; "
            "`gh attestation trusted-root` prints one"
        ) from error


def _first_problem(error: Exception) -> str:
    if not isinstance(error, ValidationError):
        return ""
    problem = error.errors()[0]
    return f" ({'.'.join(map(str, problem['loc']))[:200]}: {problem['msg']})"
