"""A client for container registries, by the OCI distribution API. It sends no login."""

import hashlib
import os
import re
from collections.abc import Mapping
from pathlib import Path
from urllib.parse import urlencode
from urllib.request import parse_http_list, parse_keqv_list

from relkit.system import http
from relkit.system.errors import CheckError, IncompleteError, UsageError
from relkit.system.files import MIB, file_digest
from relkit.system.secrets import remember
from relkit.system.urls import is_loopback, is_secure

MANIFEST_LIMIT = 4 * MIB
TOKEN_LIMIT = MIB

_DOCKER_HUB = "docker.io"
# With the indexes among them, a digest serves every architecture.
_MANIFEST_TYPES = (
    "application/vnd.oci.image.index.v1+json",
    "application/vnd.docker.distribution.manifest.list.v2+json",
    "application/vnd.oci.image.manifest.v1+json",
    "application/vnd.docker.distribution.manifest.v2+json",
)


class RegistryClient:
    """Talks to the one repository of a registry that an image's name, such as `ghcr.io/acme/tool`, means."""

    def __init__(self, image_name: str, mirrors: Mapping[str, str]) -> None:
        self.host, self.repository = split_image_name(image_name)
        self._url = f"{mirrors.get(self.host) or _registry_url(self.host)}/v2/{self.repository}"
        self._authorization: dict[str, str] = {}

    def resolve_tag(self, tag: str) -> str:
        """Return the digest that a tag stands for now, as `sha256:HEX`."""
        path = f"manifests/{tag}"
        accept = {"Accept": ", ".join(_MANIFEST_TYPES)}
        # Docker Hub counts a GET against its pull limit, but not a HEAD.
        reply = self._request("HEAD", path, accept)
        if reply.status in (401, 403, 404):
            raise IncompleteError(
                f"{self.host} has no such image or tag, or shows it only after a login ({reply.status})"
            )
        digest: str = reply.require_success().headers.get("docker-content-digest", "")
        if re.fullmatch("sha256:[0-9a-f]{64}", digest):
            return digest
        manifest = self._request("GET", path, accept).require_success()
        if not _json_field(manifest, "schemaVersion"):
            raise IncompleteError(f"{manifest.url} is not an image's manifest")
        return f"sha256:{hashlib.sha256(manifest.body).hexdigest()}"

    def fetch_manifest(self, digest: str) -> bytes | None:
        """Return the manifest or index with this digest, or None if the registry has none."""
        reply = self._request("GET", f"manifests/{digest}", {"Accept": ", ".join(_MANIFEST_TYPES)})
        if reply.status == 404:
            return None
        data = reply.require_success().body
        if f"sha256:{hashlib.sha256(data).hexdigest()}" != digest:
            raise CheckError(f"{self.host} served other bytes than those of {digest}")
        return data

    def download_blob(self, digest: str, size: int, path: Path) -> None:
        """Write a blob to a file, and keep it only if it has this digest."""
        # Tokens last minutes, so this renews one that ran out during an earlier download.
        self._request("HEAD", f"blobs/{digest}", {})
        http.download(f"{self._url}/blobs/{digest}", path, limit=size, headers=self._authorization)
        if f"sha256:{file_digest(path)}" != digest:
            path.unlink()
            raise CheckError(f"{self.host} served other bytes than those of {digest}")

    def _request(self, method: str, path: str, headers: Mapping[str, str]) -> http.Reply:
        """Send a request, and if the registry asks for a token, get one and send it again."""

        def send() -> http.Reply:
            all_headers = {**headers, **self._authorization}
            return http.request(method, f"{self._url}/{path}", headers=all_headers, limit=MANIFEST_LIMIT)

        reply = send()
        if reply.status != 401:
            return reply
        self._authorization = {"Authorization": f"Bearer {self._fetch_token(reply)}"}
        return send()

    def _fetch_token(self, challenge: http.Reply) -> str:
        """Get an anonymous token for pulling, from where a 401 reply points."""
        scheme, _, rest = challenge.headers.get("www-authenticate", "").partition(" ")
        if scheme.lower() != "bearer":
            raise IncompleteError(f"{challenge.url} needs a login, which relkit does not send")
        terms = parse_keqv_list([term for term in parse_http_list(rest) if term.partition("=")[2]])
        realm = terms.get("realm", "")
        if not is_secure(realm) or (is_loopback(realm) and not is_loopback(challenge.url)):
            raise IncompleteError(f"{challenge.url} gives tokens at {realm!r}, which relkit will not ask")
        query = urlencode(
            {"service": terms.get("service", ""), "scope": f"repository:{self.repository}:pull"}
        )
        separator = "&" if "?" in realm else "?"
        reply = http.request("GET", f"{realm}{separator}{query}", limit=TOKEN_LIMIT).require_success()
        token = _json_field(reply, "token") or _json_field(reply, "access_token")
        if not isinstance(token, str) or not re.fullmatch("[!-~]+", token):
            raise IncompleteError(f"{realm} gave no token")
        return remember(token)


def split_image_name(image_name: str) -> tuple[str, str]:
    """Return an image's registry and its repository there, by Docker's rules."""
    host, _, repository = image_name.partition("/")
    if not repository or not (re.search("[.:]", host) or host == "localhost"):
        host, repository = _DOCKER_HUB, image_name
    if host.lower() not in (_DOCKER_HUB, "index.docker.io"):
        return host.lower(), repository
    if "/" not in repository:
        return _DOCKER_HUB, f"library/{repository}"
    return _DOCKER_HUB, repository


def mirrors_from_environment() -> dict[str, str]:
    """Return the addresses to ask in place of registries, by the registry's host."""
    pairs = (entry.partition("=") for entry in os.environ.get("RELKIT_REGISTRY_MIRRORS", "").split(","))
    mirrors = {host.strip().lower(): url.strip().rstrip("/") for host, _, url in pairs if host.strip()}
    if not all(is_secure(url) for url in mirrors.values()):
        raise UsageError(
            "RELKIT_REGISTRY_MIRRORS should be like docker.io=https://mirror.example,ghcr.io=..."
        )
    return mirrors


def _registry_url(host: str) -> str:
    if host == _DOCKER_HUB:
        return "https://registry-1.docker.io"
    if is_loopback(f"http://{host}"):
        return f"http://{host}"
    return f"https://{host}"


def _json_field(reply: http.Reply, key: str) -> object:
    body = reply.json()
    if isinstance(body, dict):
        return body.get(key)
    return None
