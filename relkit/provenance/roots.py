"""The trusted roots that keyless bundles are verified under."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from importlib.resources import files
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

from pydantic import ValidationError

from relkit.provenance.bundle import json_documents
from relkit.provenance.instance import PUBLIC_TUF_URL, deferring_models, fetch_public_config
from relkit.system import process
from relkit.system.errors import IncompleteError, InputError
from relkit.system.files import MIB, read_bytes

with deferring_models():
    from sigstore_models.trustroot.v1 import TrustedRoot

if TYPE_CHECKING:
    from sigstore import models

ROOT_LIMIT = 4 * MIB
_GH_TIME_LIMIT = 120
_NO_SERVICES = {"mediaType": "application/vnd.dev.sigstore.signingconfig.v0.2+json"}


@dataclass(frozen=True)
class LoggedRoot:
    """A root that lists a transparency log. Each form is made when a bundle needs it."""

    model: Callable[[], TrustedRoot]
    for_sigstore: Callable[[], "models.TrustedRoot"]


@dataclass(frozen=True)
class Roots:
    """The roots from one place, by whether they list a transparency log."""

    origin: str
    with_log: tuple[LoggedRoot, ...] = ()
    without_log: tuple[TrustedRoot, ...] = ()


def read_roots(path: Path) -> Roots:
    """Read a trusted root, a list of them as gh writes it, or a client trust config."""
    return _parse(read_bytes(path, ROOT_LIMIT), str(path))


def public_roots(*, offline: bool) -> Roots:
    """Return public Sigstore's root. Raises IncompleteError if it is out of reach."""
    if offline:
        return _installed_roots()
    try:
        config = fetch_public_config()
    except IncompleteError as error:
        raise IncompleteError(f"{error}; try again, or pass --offline or --trusted-root") from error
    root = LoggedRoot(partial(model_of, config.trusted_root), lambda: config.trusted_root)
    return Roots(f"public Sigstore's, from {PUBLIC_TUF_URL}", with_log=(root,))


def github_roots(*, offline: bool) -> Roots:
    """Return the roots of GitHub's own Sigstore, which only gh knows how to fetch."""
    advice = "run `gh attestation trusted-root > roots.jsonl`, and pass that file as --trusted-root"
    gh = process.find_program("gh")
    if offline or gh is None:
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


def _installed_roots() -> Roots:
    """Read the root that the sigstore package ships.

    Its own offline mode will not do: that reads a cache which nothing checks, and needs a writable home.
    """
    installed = files("sigstore") / "_store" / quote(PUBLIC_TUF_URL, safe="") / "trusted_root.json"
    if not installed.is_file():
        raise IncompleteError("this version of the sigstore package ships no root; pass --trusted-root")
    return _parse(installed.read_bytes(), "public Sigstore's, as installed with the sigstore package")


def _parse(data: bytes, origin: str) -> Roots:
    roots = [_parse_root(document, origin) for document in json_documents(data, origin)]
    return Roots(
        origin,
        with_log=tuple(_logged(root) for root in roots if root.tlogs),
        without_log=tuple(root for root in roots if not root.tlogs),
    )


def _logged(root: TrustedRoot) -> LoggedRoot:
    return LoggedRoot(lambda: root, partial(_for_sigstore, root))


def model_of(root: "models.TrustedRoot") -> TrustedRoot:
    """Take the data out of a root that the sigstore package fetched. It has no public way to give it."""
    model = getattr(root, "_inner", None)
    if not isinstance(model, TrustedRoot):
        raise IncompleteError("this version of the sigstore package hides its root; pass --trusted-root")
    return model


def _parse_root(document: Any, origin: str) -> TrustedRoot:
    # Protocol buffers leave empty lists out, but the model requires them.
    empty_lists: dict[str, list[object]] = {"tlogs": [], "ctlogs": [], "timestampAuthorities": []}
    try:
        return TrustedRoot.from_json(json.dumps(empty_lists | document.get("trustedRoot", document)))
    except (ValueError, TypeError, AttributeError, RecursionError) as error:
        raise InputError(
            f"{origin} is not a Sigstore trusted root{_first_problem(error)}; "
            "`gh attestation trusted-root` prints one"
        ) from error


def _for_sigstore(root: TrustedRoot) -> "models.TrustedRoot":
    """Hand a root over inside a client config: the sigstore package takes a bare one only from a file."""
    from sigstore.models import ClientTrustConfig

    config = {
        "mediaType": "application/vnd.dev.sigstore.clienttrustconfig.v0.1+json",
        "trustedRoot": json.loads(root.to_json()),
        "signingConfig": _NO_SERVICES,
    }
    return ClientTrustConfig.from_json(json.dumps(config)).trusted_root


def _first_problem(error: Exception) -> str:
    if not isinstance(error, ValidationError):
        return ""
    problem = error.errors()[0]
    place = ".".join(map(str, problem["loc"]))
    return f" ({place[:200]}: {problem['msg']})"
