"""Asks a container registry, without a login, which digest a tag stands for."""

import hashlib
import os
import re
from urllib.parse import urlencode
from urllib.request import parse_http_list, parse_keqv_list

from relkit.pins.references import Image
from relkit.system import http
from relkit.system.errors import IncompleteError, UsageError
from relkit.system.files import MIB
from relkit.system.secrets import remember
from relkit.system.urls import is_loopback, is_secure

MANIFEST_LIMIT = 4 * MIB

_DOCKER_HUB = "docker.io"
# With the indexes among them, the digest serves every architecture.
_ACCEPT = {
    "Accept": "application/vnd.oci.image.index.v1+json, "
    "application/vnd.docker.distribution.manifest.list.v2+json, "
    "application/vnd.oci.image.manifest.v1+json, "
    "application/vnd.docker.distribution.manifest.v2+json"
}


def mirrors_from_environment() -> dict[str, str]:
    pairs = (entry.partition("=") for entry in os.environ.get("RELKIT_REGISTRY_MIRRORS", "").split(","))
    mirrors = {host.strip().lower(): url.strip().rstrip("/") for host, _, url in pairs if host.strip()}
    if not all(is_secure(url) for url in mirrors.values()):
        raise UsageError(
            "RELKIT_REGISTRY_MIRRORS should be like docker.io=https://mirror.example,ghcr.io=..."
        )
    return mirrors


def resolve_digest(image: Image, mirrors: dict[str, str]) -> str:
    host, name = _locate(image.name)
    url = f"{mirrors.get(host) or _address(host)}/v2/{name}/manifests/{image.tag or 'latest'}"
    headers = _ACCEPT
    # Docker Hub counts a GET against its pull limit, but not a HEAD.
    reply = http.request("HEAD", url, headers=headers)
    if reply.status == 401:
        headers = _ACCEPT | {"Authorization": f"Bearer {_anonymous_token(reply, name)}"}
        reply = http.request("HEAD", url, headers=headers)
    if reply.status in (401, 403, 404):
        raise IncompleteError(
            f"{host} has no such image or tag, or shows it only after a login ({reply.status})"
        )
    digest: str = reply.require_success().headers.get("docker-content-digest", "")
    if re.fullmatch("sha256:[0-9a-f]{64}", digest):
        return digest
    manifest = http.request("GET", url, headers=headers, limit=MANIFEST_LIMIT).require_success()
    if not _field(manifest, "schemaVersion"):
        raise IncompleteError(f"{url} is not an image's manifest")
    return f"sha256:{hashlib.sha256(manifest.body).hexdigest()}"


def _locate(image_name: str) -> tuple[str, str]:
    """The registry and the repository in it, by Docker's rules."""
    host, _, name = image_name.partition("/")
    if not name or not (re.search("[.:]", host) or host == "localhost"):
        host, name = _DOCKER_HUB, image_name
    if host.lower() in (_DOCKER_HUB, "index.docker.io"):
        return _DOCKER_HUB, name if "/" in name else f"library/{name}"
    return host.lower(), name


def _address(host: str) -> str:
    if host == _DOCKER_HUB:
        return "https://registry-1.docker.io"
    return f"http://{host}" if is_loopback(f"http://{host}") else f"https://{host}"


def _anonymous_token(challenge: http.Reply, name: str) -> str:
    scheme, _, rest = challenge.headers.get("www-authenticate", "").partition(" ")
    terms = parse_keqv_list([term for term in parse_http_list(rest) if term.partition("=")[2]])
    realm = terms.get("realm", "")
    if scheme.lower() != "bearer":
        raise IncompleteError(f"{challenge.url} needs a login, which relkit does not send")
    if not is_secure(realm) or (is_loopback(realm) and not is_loopback(challenge.url)):
        raise IncompleteError(f"{challenge.url} gives tokens at {realm!r}, which relkit will not ask")
    query = urlencode({"service": terms.get("service", ""), "scope": f"repository:{name}:pull"})
    reply = http.request("GET", f"{realm}{'&' if '?' in realm else '?'}{query}", limit=MIB).require_success()
    token = _field(reply, "token") or _field(reply, "access_token")
    if not isinstance(token, str) or not re.fullmatch("[!-~]+", token):
        raise IncompleteError(f"{realm} gave no token")
    return remember(token)


def _field(reply: http.Reply, key: str) -> object:
    body = reply.json()
    return body.get(key) if isinstance(body, dict) else None
