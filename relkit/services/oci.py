"""A client for container registries, by the OCI distribution API.

A login goes to its registry, and to the token service that this names; never to a mirror or to storage.
"""

import hashlib
import io
import json
import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, BinaryIO
from urllib.parse import urlencode, urljoin, urlsplit

from relkit.services.docker_login import DOCKER_HUB, Login
from relkit.system import http
from relkit.system.errors import CheckError, IncompleteError, UsageError
from relkit.system.files import MIB, file_digest
from relkit.system.retry import retry
from relkit.system.secrets import remember
from relkit.system.urls import is_loopback, is_secure

MANIFEST_LIMIT = 4 * MIB
TOKEN_LIMIT = MIB
MOST_REFERRER_PAGES = 20

INDEX_TYPE = "application/vnd.oci.image.index.v1+json"
MANIFEST_TYPE = "application/vnd.oci.image.manifest.v1+json"

# With the indexes among them, a digest serves every architecture.
_MANIFEST_TYPES = (
    INDEX_TYPE,
    "application/vnd.docker.distribution.manifest.list.v2+json",
    MANIFEST_TYPE,
    "application/vnd.docker.distribution.manifest.v2+json",
)
_ACCEPT_MANIFESTS = {"Accept": ", ".join(_MANIFEST_TYPES)}
_DIGEST = re.compile("sha256:[0-9a-f]{64}")
# What registries with no referrers API answer.
_NO_SUCH_API = (400, 404, 405, 406)

Descriptor = dict[str, Any]


class RegistryClient:
    """Talks to the one repository of a registry that an image's name, such as `ghcr.io/acme/tool`, means.

    A login that is missing or refused raises an HttpError with the status 401 or 403.
    """

    def __init__(
        self, image_name: str, mirrors: Mapping[str, str], login: Login | None = None, *, pushes: bool = False
    ) -> None:
        self.host, self.repository = split_image_name(image_name)
        self._url = f"{mirrors.get(self.host) or _registry_url(self.host)}/v2/{self.repository}"
        self._login = None if self.host in mirrors else login
        self._actions = "pull,push" if pushes else "pull"
        self._authorization: dict[str, str] = {}

    def resolve_tag(self, tag: str) -> str:
        """Return the digest that a tag stands for now, as `sha256:HEX`."""
        url = f"{self._url}/manifests/{tag}"
        # Docker Hub counts a GET against its pull limit, but not a HEAD.
        reply = self._request("HEAD", url, _ACCEPT_MANIFESTS)
        if reply.status in (401, 403, 404):
            raise http.HttpError(
                f"{self.host} has no such image or tag, or shows it only after a login ({reply.status})",
                reply.status,
            )
        digest: str = reply.require_success().headers.get("docker-content-digest", "")
        if _DIGEST.fullmatch(digest):
            return digest
        manifest = self._request("GET", url, _ACCEPT_MANIFESTS).require_success()
        if not _json_field(manifest, "schemaVersion"):
            raise IncompleteError(f"{manifest.url} is not an image's manifest")
        return digest_of(manifest.body)

    def find_tag(self, tag: str) -> str | None:
        """Return the digest that a tag stands for now, or None if there is no such tag."""
        try:
            return self.resolve_tag(tag)
        except http.HttpError as error:
            if error.status != 404:
                raise
            return None

    def fetch_manifest(self, reference: str) -> bytes | None:
        """Return the manifest or index with this tag or digest, or None if the registry has none."""
        is_digest = not re.fullmatch(r"\w[\w.-]{0,127}", reference, re.ASCII)
        if is_digest:
            self._require_digest(reference)
        reply = self._request("GET", f"{self._url}/manifests/{reference}", _ACCEPT_MANIFESTS)
        if reply.status == 404:
            return None
        data = reply.require_success().body
        if is_digest and digest_of(data) != reference:
            raise self._other_bytes(reference)
        return data

    def fetch_blob(self, digest: str, limit: int) -> bytes:
        """Return a small blob, and refuse one that does not have this digest."""
        data = self._request("GET", self._blob_url(digest), limit=limit).require_success().body
        if digest_of(data) != digest:
            raise self._other_bytes(digest)
        return data

    def download_blob(self, digest: str, size: int, path: Path) -> None:
        """Write a blob to a file, and keep it only if it has this digest."""
        # Tokens last minutes, so this renews one that ran out during an earlier download.
        self._request("HEAD", self._blob_url(digest))
        http.download(self._blob_url(digest), path, limit=size, headers=self._authorization)
        if f"sha256:{file_digest(path)}" != digest:
            path.unlink()
            raise self._other_bytes(digest)

    def referrers(self, digest: str) -> list[Descriptor]:
        """List the manifests that have this one as their subject, such as its signatures."""
        listed = self._referrers_by_api(digest)
        if listed is None:
            return self._referrers_by_tag(digest)
        return listed

    def require_push_access(self) -> None:
        """Refuse a login that may not push. This starts an upload, and leaves it empty."""
        self._request("DELETE", self._start_upload())

    def push_blob(self, digest: str, content: BinaryIO) -> None:
        """Upload a blob, unless the repository has it."""

        def upload() -> None:
            found = self._request("HEAD", self._blob_url(digest))
            if found.status != 404:
                found.require_success()
                return
            url = _with_query(self._start_upload(), {"digest": digest})
            headers = {"Content-Type": "application/octet-stream"}
            # An upload that broke off may have left bytes behind, so each attempt starts a new one.
            self._request("PUT", url, headers, upload=content, repeatable=False).require_success()

        retry(upload)

    def push_manifest(self, reference: str, media_type: str, data: bytes) -> None:
        """Put a manifest or an index under its digest or a tag. What it lists must be there."""
        url = f"{self._url}/manifests/{reference}"
        self._request("PUT", url, {"Content-Type": media_type}, upload=io.BytesIO(data)).require_success()

    def push_referrer(self, manifest: bytes) -> None:
        """Put a manifest that has a subject, and where the registry does not list it, do that too."""
        document, digest = json.loads(manifest), digest_of(manifest)
        subject = document["subject"]["digest"]
        self.push_manifest(digest, MANIFEST_TYPE, manifest)
        if self._referrers_by_api(subject) is not None:
            return
        others = [entry for entry in self._referrers_by_tag(subject) if entry.get("digest") != digest]
        entry = describe(MANIFEST_TYPE, manifest) | {
            key: document[key] for key in ("artifactType", "annotations")
        }
        index = {"schemaVersion": 2, "mediaType": INDEX_TYPE, "manifests": [*others, entry]}
        self.push_manifest(_referrers_tag(subject), INDEX_TYPE, json.dumps(index).encode())

    def _referrers_by_api(self, digest: str) -> list[Descriptor] | None:
        """Return None if the registry has no such API."""
        url = f"{self._url}/referrers/{self._require_digest(digest)}"
        reply = self._request("GET", url, {"Accept": INDEX_TYPE})
        if reply.status in _NO_SUCH_API:
            return None
        listed: list[Descriptor] = []
        for _ in range(MOST_REFERRER_PAGES):
            listed += _listed_manifests(reply)
            if reply.next_page is None:
                return listed
            reply = self._request("GET", self._named_by(reply, reply.next_page), {"Accept": INDEX_TYPE})
        raise IncompleteError(f"{url} has more than the limit of {MOST_REFERRER_PAGES} pages")

    def _referrers_by_tag(self, digest: str) -> list[Descriptor]:
        reply = self._request("GET", f"{self._url}/manifests/{_referrers_tag(digest)}", _ACCEPT_MANIFESTS)
        if reply.status == 404:
            return []
        return _listed_manifests(reply)

    def _start_upload(self) -> str:
        reply = self._request("POST", f"{self._url}/blobs/uploads/").require_success()
        if not reply.headers.get("location"):
            raise IncompleteError(f"{reply.url} names no address to upload to")
        return self._named_by(reply, reply.headers["location"])

    def _named_by(self, reply: http.Reply, address: str) -> str:
        url = urljoin(reply.url, address)
        if not self._may_ask(url):
            raise IncompleteError(f"{reply.url} points to {url!r}, which relkit will not ask")
        return url

    def _may_ask(self, url: str) -> bool:
        return is_secure(url) and (is_loopback(self._url) or not is_loopback(url))

    def _blob_url(self, digest: str) -> str:
        return f"{self._url}/blobs/{self._require_digest(digest)}"

    def _require_digest(self, digest: str) -> str:
        """Refuse text that would lead to another address. A registry's own documents are its source."""
        if not _DIGEST.fullmatch(digest):
            raise IncompleteError(f"cannot ask {self.host} for {digest[:100]!r}, which is no SHA-256 digest")
        return digest

    def _other_bytes(self, digest: str) -> CheckError:
        return CheckError(f"{self.host} served other bytes than those of {digest}")

    def _request(
        self,
        method: str,
        url: str,
        headers: Mapping[str, str] | None = None,
        *,
        upload: BinaryIO | None = None,
        limit: int = MANIFEST_LIMIT,
        repeatable: bool = True,
    ) -> http.Reply:
        """Send a request, and if the registry asks for a login or a token, send it again with that."""
        is_for_registry = urlsplit(url)[:2] == urlsplit(self._url)[:2]

        def send() -> http.Reply:
            all_headers = dict(headers or {})
            if is_for_registry:
                all_headers |= self._authorization
            return http.request(
                method, url, headers=all_headers, upload=upload, limit=limit, repeatable=repeatable
            )

        reply = send()
        if reply.status != 401 or not is_for_registry:
            return reply
        self._authorization = self._answer_to(reply)
        return send()

    def _answer_to(self, challenge: http.Reply) -> dict[str, str]:
        """Return the header that a 401 reply asks for."""
        from urllib.request import parse_http_list, parse_keqv_list  # Slow to import.

        scheme, _, rest = challenge.headers.get("www-authenticate", "").partition(" ")
        if scheme.lower() == "bearer":
            terms = parse_keqv_list([term for term in parse_http_list(rest) if term.partition("=")[2]])
            return {"Authorization": f"Bearer {self._fetch_token(terms)}"}
        if self._login is None:
            raise http.HttpError(f"{challenge.url} needs a login", challenge.status)
        return self._login.header()

    def _fetch_token(self, terms: Mapping[str, str]) -> str:
        """Get a token for this repository alone. With no login, it is an anonymous one."""
        realm = terms.get("realm", "")
        if not self._may_ask(realm):
            raise IncompleteError(f"{self.host} gives tokens at {realm!r}, which relkit will not ask")
        scope = f"repository:{self.repository}:{self._actions}"
        url = _with_query(realm, {"service": terms.get("service", ""), "scope": scope})
        headers = self._login.header() if self._login else {}
        reply = http.request("GET", url, headers=headers, limit=TOKEN_LIMIT).require_success()
        token = _json_field(reply, "token") or _json_field(reply, "access_token")
        if not isinstance(token, str) or not re.fullmatch("[!-~]+", token):
            raise IncompleteError(f"{realm} gave no token")
        return remember(token)


def digest_of(data: bytes) -> str:
    """Return the digest by which a registry knows these bytes."""
    return f"sha256:{hashlib.sha256(data).hexdigest()}"


def describe(media_type: str, data: bytes) -> Descriptor:
    """Return the descriptor by which a manifest or an index lists these bytes."""
    return {"mediaType": media_type, "digest": digest_of(data), "size": len(data)}


def split_image_name(image_name: str) -> tuple[str, str]:
    """Return an image's registry and its repository there, by Docker's rules."""
    host, _, repository = image_name.partition("/")
    if not repository or not (re.search("[.:]", host) or host == "localhost"):
        host, repository = DOCKER_HUB, image_name
    if host.lower() not in (DOCKER_HUB, "index.docker.io"):
        return host.lower(), repository
    if "/" not in repository:
        return DOCKER_HUB, f"library/{repository}"
    return DOCKER_HUB, repository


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
    if host == DOCKER_HUB:
        return "https://registry-1.docker.io"
    if is_loopback(f"http://{host}"):
        return f"http://{host}"
    return f"https://{host}"


def _json_field(reply: http.Reply, key: str) -> object:
    body = reply.json()
    if isinstance(body, dict):
        return body.get(key)
    return None


def _listed_manifests(reply: http.Reply) -> list[Descriptor]:
    match reply.require_success().json():
        case {"manifests": None}:  # How Go writes an empty list.
            return []
        case {"manifests": list() as entries} if all(isinstance(entry, dict) for entry in entries):
            return entries
    raise IncompleteError(f"{reply.url} is not an index of manifests")


def _referrers_tag(digest: str) -> str:
    return digest.replace(":", "-")


def _with_query(url: str, query: Mapping[str, str]) -> str:
    separator = "&" if "?" in url else "?"
    return url + separator + urlencode(query)
