"""npm, or another registry with its API. Each channel is a dist-tag of the main package."""

import hashlib
import json
import shlex
import tarfile
from base64 import b64encode
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, BinaryIO, Self
from urllib.parse import quote, urlsplit

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from relkit.config.packages import NpmPackageSettings
from relkit.hosts.host import private_file
from relkit.model.manifest import NPM, Asset
from relkit.model.version import Version
from relkit.publish.stores.registry import Delivery, RegistryStore
from relkit.publish.stores.store import Goal, StoreContext
from relkit.system import console, http
from relkit.system.errors import CheckError, IncompleteError, UsageError
from relkit.system.files import MIB
from relkit.system.job_identity import fetch_identity_token, has_identity
from relkit.system.retry import retry
from relkit.system.secrets import Secret, remember

if TYPE_CHECKING:
    from relkit.verify.run import VerifiedRelease

TOKEN = Secret("RELKIT_NPM_TOKEN")

# A package's page lists every version that it ever had.
_PAGE_LIMIT = 256 * MIB
# A multiple of three, so that the pieces' base64 can be joined.
_CHUNK = 3 * MIB
_PACKAGE_JSON, _README = "package/package.json", "package/README.md"


class _NpmDocument(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)


class _Distribution(_NpmDocument):
    integrity: str = ""
    shasum: str = ""


class _ListedVersion(_NpmDocument):
    dist: _Distribution = Field(default_factory=_Distribution)
    dependencies: dict[str, str] | None = None
    optional_dependencies: dict[str, str] | None = Field(default=None, alias="optionalDependencies")
    scripts: dict[str, str] | None = None
    deprecated: str | bool | None = None

    @property
    def side_effects(self) -> tuple[dict[str, str], dict[str, str]]:
        """What else an install fetches and runs. npm takes that from the listing, not from the tarball."""
        return (self.dependencies or {}) | (self.optional_dependencies or {}), self.scripts or {}


class _Packument(_NpmDocument):
    """What a registry says of one package. That of an unknown package is empty."""

    versions: dict[str, Any] = {}
    tags: dict[str, str] = Field(default={}, alias="dist-tags")
    time: dict[str, Any] = {}

    def listing(self, version: str) -> _ListedVersion | None:
        """Return what is listed for a version, if it is there."""
        if version not in self.versions:
            return None
        try:
            return _ListedVersion.model_validate(self.versions[version])
        except ValidationError as error:
            raise IncompleteError(f"the registry's entry for {version} is not one that npm writes") from error


@dataclass(frozen=True)
class _Tarball:
    """One package of a release."""

    asset: Asset
    fields: dict[str, Any]
    """Its package.json."""
    readme: str
    dist: _Distribution

    @property
    def name(self) -> str:
        """The package's name."""
        return str(self.fields["name"])

    @property
    def version(self) -> str:
        """The version, as npm spells it."""
        return str(self.fields["version"])


class NpmRegistry(RegistryStore):
    """Publishes as the job's identity where npm trusts that. Only a token can move a dist-tag afterwards."""

    name = "npm"
    title = "the npm registry"

    def __init__(self, context: StoreContext, settings: NpmPackageSettings) -> None:
        from relkit.dependencies import ecosystems

        super().__init__(context, settings.name)
        # Not the user's .npmrc, which often names a mirror.
        self._url = settings.registry or ecosystems.NPM.public_registry
        self._option = f" --registry {shlex.quote(self._url)}" if settings.registry else ""
        self._tarballs: dict[str, _Tarball] = {}

    @classmethod
    def of(cls, context: StoreContext) -> Self | None:
        """Return the store of a project with [packages.npm]."""
        settings = context.workspace.config.packages.npm
        if settings is None:
            return None
        return cls(context, settings)

    def require_access(self, channel: str, *, is_revert: bool) -> None:
        """Refuse a revert with no token, and a promotion with neither a token nor an identity."""
        if is_revert:
            _require_token(f"to move the dist-tags of {self._package} back")
        elif not has_identity():
            _require_token(f"to publish {self._package} outside a job with `id-token: write`")

    def assets_in(self, release: "VerifiedRelease") -> list[Asset]:
        """List the platforms' packages, then the main one, which would not run before they are there."""
        packages = [asset for asset in release.manifest.assets if asset.kind == NPM]
        main = [asset for asset in packages if asset.package and asset.package.name == self._package]
        if not main:
            return []
        return [asset for asset in packages if asset not in main] + main

    def holds(self, delivery: Delivery) -> bool:
        """Compare every package with the registry's, and the main one's tags."""
        tarballs = self._tarballs_of(delivery)
        return not self._missing(tarballs) and not self._tags_to_move(delivery, tarballs[-1])

    def require_deliverable(self, delivery: Delivery, *, dry_run: bool) -> None:
        """Refuse unless each package can be published, and each tag that publishing leaves can be moved."""
        if dry_run:
            return
        tarballs = self._tarballs_of(delivery)
        main, missing = tarballs[-1], self._missing(tarballs)
        if delivery.release.manifest.private and not self._read(main.name).versions:
            _require_token(f"to read {main.name} back, since npm shows a private package to no identity")
        tokens = {self._publishing_token(tarball.name) for tarball in missing}
        tags = self._tags_to_move(delivery, main)
        if main in missing:
            tags = [tag for tag in tags if tag != delivery.tags[0]]
        if tags:
            tokens.add(_token_to_move(tags[0]))
        if TOKEN.token() in tokens and self._get("-/whoami", TOKEN.token()).status == 401:
            raise UsageError(f"{self._url} does not accept {TOKEN.variable}; it may have expired")

    def deliver(self, delivery: Delivery) -> None:
        """Publish the platforms' packages, and only once they show, the main one."""
        *platforms, main = self._tarballs_of(delivery)
        for tarball in platforms:
            self._publish(delivery, tarball)
        self._wait_until(lambda: not self._missing(platforms), f"the platforms' packages of {main.name}")
        self._publish(delivery, main)
        self._wait_until(lambda: not self._missing([main]), f"{main.name}@{main.version}")
        for tag in self._tags_to_move(delivery, main):
            token = _token_to_move(tag)
            url = f"{self._url}/-/package/{_escaped(main.name)}/dist-tags/{tag}"
            http.request("PUT", url, headers=_bearer(token), json=main.version).require_success()

    def steps_left(self, goal: Goal, withdrawn: Version) -> list[str]:
        """Ask to deprecate the version, which a range can still choose, and to move any tag that is on it."""
        from relkit.release.packagers.versions import npm_version

        try:
            version = npm_version(withdrawn)
        except UsageError:
            return []  # npm has no such version.
        packument = self._read(self._package)
        listing, withdrawal = packument.listing(version), goal.state.withdrawal_of(withdrawn)
        steps = [
            f"npm's dist-tag {tag} stays on {version}, since no earlier release has {self._package}: "
            f"npm dist-tag add {self._package}@VERSION {tag}{self._option}"
            for tag in self._stranded_tags(goal)
            if packument.tags.get(tag) == version
        ]
        if listing and withdrawal and not listing.deprecated:
            reason = shlex.quote(f"Withdrawn: {withdrawal.reason}")
            steps.append(f"npm deprecate {self._package}@{version} {reason}{self._option}")
        return steps

    def _tarballs_of(self, delivery: Delivery) -> list[_Tarball]:
        for asset in delivery.assets:
            if asset.sha256 not in self._tarballs:
                with delivery.open(asset) as file:
                    self._tarballs[asset.sha256] = _read_tarball(asset, file)
        return [self._tarballs[asset.sha256] for asset in delivery.assets]

    def _missing(self, tarballs: list[_Tarball]) -> list[_Tarball]:
        return [tarball for tarball in tarballs if not self._is_listed(tarball, self._read(tarball.name))]

    def _is_listed(self, tarball: _Tarball, packument: _Packument) -> bool:
        """Tell whether the registry has this package. Refuse if it has, or had, another in its place."""
        what = f"{tarball.name}@{tarball.version}"
        listing = packument.listing(tarball.version)
        if listing is None:
            if tarball.version in packument.time:
                raise CheckError(f"{what} was unpublished, and npm takes no version twice; release a new one")
            return False
        stated = [digest for digest in listing.dist.integrity.split() if digest.startswith("sha512-")]
        if stated:
            is_same = stated == [tarball.dist.integrity]
        elif listing.dist.shasum:
            is_same = listing.dist.shasum == tarball.dist.shasum
        else:
            raise IncompleteError(f"{self._url} states no digest for {what}, so it cannot be compared")
        if not is_same or listing.side_effects != _ListedVersion.model_validate(tarball.fields).side_effects:
            raise self._other_bytes(what)
        return True

    def _tags_to_move(self, delivery: Delivery, main: _Tarball) -> list[str]:
        tags = self._read(main.name).tags
        return [tag for tag in delivery.tags if tags.get(tag) != main.version]

    def _read(self, package: str) -> _Packument:
        # With `write`, npm answers past its caches, which are up to five minutes behind.
        path = f"{_escaped(package)}?write=true"
        reply = self._get(path, TOKEN.token())
        if reply.status == 401 and TOKEN.token():
            reply = self._get(path, None)  # A token that has expired must not stop trusted publishing.
        if reply.status == 404:
            return _Packument()
        try:
            return _Packument.model_validate(reply.require_success().json())
        except ValidationError as error:
            raise IncompleteError(f"{reply.url} is not a package's page on an npm registry") from error

    def _get(self, path: str, token: str | None) -> http.Reply:
        headers = {"Accept": "application/json", **_bearer(token)}
        return http.request(
            "GET", f"{self._url}/{path}", headers=headers, limit=_PAGE_LIMIT, api_root=self._url
        )

    def _publishing_token(self, package: str) -> str:
        """Trade the job's identity for a token to this one package, or else return the stored token."""
        if not has_identity():
            return _require_token(f"to publish {package}")
        identity = fetch_identity_token(f"npm:{urlsplit(self._url).hostname}")
        url = f"{self._url}/-/npm/v1/oidc/token/exchange/package/{_escaped(package)}"
        reply = http.request("POST", url, headers=_bearer(identity), limit=MIB)
        if 400 <= reply.status < 500:
            return _require_token(
                f"to publish {package}, for which npm does not trust this workflow ({reply.status}). "
                "A package's first version needs it; after that, add the workflow as its trusted publisher"
            )
        match reply.require_success().json():
            case {"token": str() as token} if token:
                return remember(token)
        raise IncompleteError(f"{url} gave no token")

    def _publish(self, delivery: Delivery, tarball: _Tarball) -> None:
        """Publish a package that is missing. A reply may get lost, so each attempt looks first."""

        def attempt() -> None:
            packument = self._read(tarball.name)
            if self._is_listed(tarball, packument):
                return
            console.say(f"Publishing {tarball.name}@{tarball.version} to {self._url}")
            document = self._document(tarball, delivery.tags[0])
            # npm makes a new package in a scope private. Who may read one that exists is left as it is.
            if not packument.versions and not delivery.release.manifest.private:
                document["access"] = "public"
            headers = {"Content-Type": "application/json", **_bearer(self._publishing_token(tarball.name))}
            with delivery.open(tarball.asset) as file, private_file() as body:
                _write_with_attachment(document, tarball, file, body)
                url = f"{self._url}/{_escaped(tarball.name)}"
                http.request("PUT", url, headers=headers, upload=body, repeatable=False).require_success()

        retry(attempt)

    def _document(self, tarball: _Tarball, tag: str) -> dict[str, Any]:
        """Return what `npm publish` sends, less the tarball."""
        name, version = tarball.name, tarball.version
        dist = tarball.dist.model_dump() | {"tarball": f"{self._url}/{name}/-/{name}-{version}.tgz"}
        listing = tarball.fields | {"_id": f"{name}@{version}", "dist": dist}
        if tarball.readme:
            listing |= {"readme": tarball.readme, "readmeFilename": "README.md"}
        return {
            "_id": name,
            "name": name,
            "description": tarball.fields.get("description", ""),
            "dist-tags": {tag: version},
            "versions": {version: listing},
            "access": None,
        }


def _read_tarball(asset: Asset, file: BinaryIO) -> _Tarball:
    sha512, sha1 = hashlib.sha512(), hashlib.sha1(usedforsecurity=False)
    while chunk := file.read(_CHUNK):
        sha512.update(chunk)
        sha1.update(chunk)
    dist = _Distribution(integrity=f"sha512-{b64encode(sha512.digest()).decode()}", shasum=sha1.hexdigest())

    file.seek(0)
    texts = {}
    with tarfile.open(fileobj=file) as archive:
        for member in archive:
            if member.name in (_PACKAGE_JSON, _README) and (content := archive.extractfile(member)):
                texts[member.name] = content.read().decode()
    return _Tarball(asset, json.loads(texts[_PACKAGE_JSON]), texts.get(_README, ""), dist)


def _write_with_attachment(
    document: dict[str, Any], tarball: _Tarball, file: BinaryIO, body: BinaryIO
) -> None:
    """Write the document with the tarball in it as base64, without holding that in memory."""
    attachment = {"content_type": "application/octet-stream", "length": tarball.asset.size, "data": ""}
    whole = document | {"_attachments": {f"{tarball.name}-{tarball.version}.tgz": attachment}}
    # The data is the last value, so it goes before the last quotation mark.
    before, mark, after = json.dumps(whole).encode().rpartition(b'"')
    body.write(before)
    while chunk := file.read(_CHUNK):
        body.write(b64encode(chunk))
    body.write(mark + after)
    body.flush()


def _require_token(purpose: str) -> str:
    token = TOKEN.token()
    if token is None:
        raise UsageError(f"set {TOKEN.variable} {purpose}")
    return token


def _token_to_move(tag: str) -> str:
    return _require_token(f"to move the dist-tag {tag}, which trusted publishing cannot do")


def _bearer(token: str | None) -> dict[str, str]:
    if token is None:
        return {}
    return {"Authorization": f"Bearer {token}"}


def _escaped(package: str) -> str:
    return quote(package, safe="@").replace("%2F", "%2f")
