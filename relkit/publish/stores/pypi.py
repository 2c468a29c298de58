"""PyPI, or another index that takes uploads as it does. It has no channels, and no way back but a yank."""

import shutil
import zipfile
from pathlib import Path
from secrets import token_hex
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, BinaryIO, Self
from urllib.parse import urljoin, urlsplit

from relkit.config.channels import LATEST
from relkit.config.packages import PypiSettings
from relkit.hosts.host import FILE_LIMIT, private_file
from relkit.model.manifest import WHEEL, Asset
from relkit.model.version import Version
from relkit.publish.stores.registry import Delivery, RegistryStore
from relkit.publish.stores.store import Goal, StoreContext
from relkit.services.docker_login import Login
from relkit.system import console, http
from relkit.system.errors import CheckError, IncompleteError, UsageError
from relkit.system.files import MIB, file_digest
from relkit.system.job_identity import fetch_identity_token, has_identity
from relkit.system.retry import retry
from relkit.system.secrets import Secret, remember

if TYPE_CHECKING:
    from relkit.services.simple_api import IndexFile
    from relkit.verify.run import VerifiedRelease

TOKEN = Secret("RELKIT_PYPI_TOKEN")

_PAGE_LIMIT = 256 * MIB
# The upload form's names for fields of METADATA, where they are not just in lower case with underscores.
_FORM_NAMES = {"classifier": "classifiers", "project_url": "project_urls"}


class PythonIndex(RegistryStore):
    """Takes a version that reaches `latest`, and a prerelease that reaches a channel in `prereleases`."""

    name = "pypi"
    title = "the Python index"

    def __init__(self, context: StoreContext, settings: PypiSettings) -> None:
        from relkit.dependencies.ecosystems import PYPI

        super().__init__(context, settings.name)
        self._settings = settings
        self._project = settings.normalized_name.replace("_", "-")
        public_host = urlsplit(PYPI.public_registry).netloc
        # Not pip's settings, which often name a mirror.
        self._index = settings.index or PYPI.public_index
        self._repository = f"{settings.repository or f'https://upload.{public_host}/legacy'}/"
        host = urlsplit(self._repository).hostname or ""
        audiences = {f"upload.{public_host}": "pypi", f"test.{public_host}": "testpypi"}
        self._is_public = host in audiences
        # The index is not asked for this, since it could name another service's, and use the token there.
        self._audience = audiences.get(host, host)

    @classmethod
    def of(cls, context: StoreContext) -> Self | None:
        """Return the store of a project with [packages.pypi]."""
        settings = context.workspace.config.packages.pypi
        if settings is None:
            return None
        return cls(context, settings)

    def takes(self, channel: str, version: Version) -> bool:
        """Keep a final version back until it is the latest, since pip would give it to everyone at once."""
        if version.is_prerelease:
            return self._takes_prereleases(channel)
        return channel == LATEST

    def require_access(self, channel: str, *, is_revert: bool) -> None:
        """Refuse to move a channel that leads to PyPI with neither a token nor an identity."""
        if is_revert or TOKEN.token() or has_identity():
            return
        if channel == LATEST or self._takes_prereleases(channel):
            raise UsageError(
                f"set {TOKEN.variable} to upload {self._package} outside a job with `id-token: write`"
            )

    def assets_in(self, release: "VerifiedRelease") -> list[Asset]:
        """List the wheels."""
        prefix = f"{self._settings.normalized_name}-"
        wheels = (asset for asset in release.manifest.assets if asset.kind == WHEEL)
        return [wheel for wheel in wheels if wheel.name.startswith(prefix)]

    def shows(self, goal: Goal) -> bool:
        """Look for the wheels. A revert can do nothing here, and leaves it to `steps_left`."""
        return goal.is_revert or super().shows(goal)

    def holds(self, delivery: Delivery) -> bool:
        """Compare the version's wheels on the index with the release's."""
        return not self._missing(delivery)

    def require_attainable(self, goal: Goal, *, dry_run: bool) -> None:
        """Warn also of a version that is there, but yanked."""
        super().require_attainable(goal, dry_run=dry_run)
        if dry_run:
            return
        for delivery in self._deliveries(goal):
            if any(file.is_yanked for file in self._files_of(_version_of(delivery))):
                console.warn(f"{self._package} {_version_of(delivery)} is yanked, so pip passes over it")

    def require_deliverable(self, delivery: Delivery, *, dry_run: bool) -> None:
        """Refuse a version that PyPI would, and a job that it does not trust."""
        if self._is_public and "+" in _version_of(delivery):
            raise CheckError(f"PyPI takes no local version such as {_version_of(delivery)}; release another")
        if not dry_run:
            self._upload_token()

    def deliver(self, delivery: Delivery) -> None:
        """Upload the wheels that are missing."""
        login = Login(self._settings.user, self._upload_token())
        for wheel in self._missing(delivery):
            self._upload(delivery, wheel, login)

    def steps_left(self, goal: Goal, withdrawn: Version) -> list[str]:
        """Ask for a yank, for which PyPI has no API, and for the upload of a version that it never got."""
        from relkit.release.packagers.versions import wheel_version

        version, state = wheel_version(withdrawn), goal.state
        reached = {
            *goal.channels,
            *(name for name in state.channels if withdrawn in state.versions_had(name)),
        }
        if not any(self.takes(channel, withdrawn) for channel in reached):
            return []
        place = self._index
        if self._is_public:
            place = urljoin(self._index, f"/manage/project/{self._project}/release/{version}/")
        yank = f"yank {self._package} {version} at {place}; until then, pip and uv still choose it"
        try:
            steps = [yank] if any(not file.is_yanked for file in self._files_of(version)) else []
            absent = [delivery for delivery in self._deliveries(goal) if not self.holds(delivery)]
        except (CheckError, IncompleteError) as error:
            console.warn(f"{self._package} could not be checked on {self.title}: {error}")
            return [yank]
        for delivery in absent:
            command = f"relkit promote {delivery.release.version} --to {delivery.tags[0]}"
            steps.append(f"upload {self._package} {_version_of(delivery)}, which the index lacks: {command}")
        return steps

    def _takes_prereleases(self, channel: str) -> bool:
        if self._channels is None:
            return False
        return channel in map(self._channels.resolve, self._settings.prereleases)

    def _missing(self, delivery: Delivery) -> list[Asset]:
        """List the wheels that the index lacks. Refuse any other wheel, which pip might prefer."""
        missing = {wheel.name: wheel for wheel in delivery.assets}
        for file in self._files_of(_version_of(delivery)):
            if not file.name.endswith(".whl"):
                continue
            if self._sha256_of(file) != delivery.release.digests.get(file.name):
                raise self._other_bytes(file.name)
            missing.pop(file.name, None)
        return list(missing.values())

    def _files_of(self, version: str) -> list["IndexFile"]:
        from packaging.version import Version as PythonVersion

        from relkit.services.simple_api import ACCEPT_SIMPLE_API, listed_files

        url = f"{self._index}/{self._project}/"
        headers = {**ACCEPT_SIMPLE_API, "Cache-Control": "no-cache", **self._login_for(url)}
        page = http.request("GET", url, headers=headers, limit=_PAGE_LIMIT, api_root=self._index)
        if page.status == 404:
            return []
        wanted = (self._project, PythonVersion(version))
        return [file for file in listed_files(page.require_success()) if file.release == wanted]

    def _sha256_of(self, file: "IndexFile") -> str:
        """Return the digest that the index states, or where it states none, that of a download."""
        if digest := file.hashes.get("sha256"):
            return digest.lower()
        with TemporaryDirectory() as folder:
            path = Path(folder, "wheel")
            http.download(file.url, path, limit=FILE_LIMIT, headers=self._login_for(file.url))
            return file_digest(path)

    def _login_for(self, url: str) -> dict[str, str]:
        """Return the login for reading a private index, if that is on the server which takes the uploads."""
        token = TOKEN.token()
        if token is None or self._is_public or urlsplit(url)[:2] != urlsplit(self._repository)[:2]:
            return {}
        return Login(self._settings.user, token).header()

    def _upload_token(self) -> str:
        """Return the stored token, or else trade the job's identity for one that lasts some minutes."""
        return TOKEN.token() or retry(self._mint_token)

    def _mint_token(self) -> str:
        # PyPI takes each identity token only once.
        identity = fetch_identity_token(self._audience)
        url = urljoin(self._repository, "/_/oidc/mint-token")
        reply = http.request("POST", url, json={"token": identity}, limit=MIB, repeatable=False)
        try:
            body = reply.require_success().json()
        except http.HttpError as error:
            if error.is_transient or isinstance(error, http.RateLimitError):
                raise
            raise UsageError(
                f"make this workflow a trusted publisher of {self._package}, or set {TOKEN.variable}: {error}"
            ) from error
        match body:
            case {"token": str() as token} if token:
                return remember(token)
        raise IncompleteError(f"{url} gave no token")

    def _upload(self, delivery: Delivery, wheel: Asset, login: Login) -> None:
        console.say(f"Uploading {wheel.name} to {self._repository}")
        boundary = token_hex(16)
        headers = {"Content-Type": f"multipart/form-data; boundary={boundary}", **login.header()}
        with delivery.open(wheel) as file, private_file() as body:
            _write_form(wheel, file, boundary, body)
            reply = http.request("POST", self._repository, headers=headers, upload=body)
        # PyPI takes the same bytes again. Other indexes refuse them, as when a first reply got lost.
        if reply.status >= 300 and wheel in self._missing(delivery):
            reply.require_success()


def _version_of(delivery: Delivery) -> str:
    return delivery.assets[0].name.split("-")[1]


def _write_form(wheel: Asset, file: BinaryIO, boundary: str, body: BinaryIO) -> None:
    """Write the form of PyPI's upload API: the wheel, after what its METADATA says."""
    fields = [
        (":action", "file_upload"),
        ("protocol_version", "1"),
        ("filetype", "bdist_wheel"),
        ("pyversion", wheel.name.split("-")[-3]),
        ("sha256_digest", wheel.sha256),
        *_metadata_fields(wheel, file),
    ]
    start = f"--{boundary}\r\nContent-Disposition: form-data; name="
    for name, value in fields:
        body.write(f'{start}"{name}"\r\n\r\n{value}\r\n'.encode())
    body.write(f'{start}"content"; filename="{wheel.name}"\r\n'.encode())
    body.write(b"Content-Type: application/octet-stream\r\n\r\n")
    file.seek(0)
    shutil.copyfileobj(file, body)
    body.write(f"\r\n--{boundary}--\r\n".encode())
    body.flush()


def _metadata_fields(wheel: Asset, file: BinaryIO) -> list[tuple[str, str]]:
    from email.parser import HeaderParser

    project, version, *_ = wheel.name.split("-")
    with zipfile.ZipFile(file) as archive:
        metadata = HeaderParser().parsestr(archive.read(f"{project}-{version}.dist-info/METADATA").decode())
    fields = [("description", str(metadata.get_payload()))]
    for header, value in metadata.items():
        name = header.lower().replace("-", "_")
        fields.append((_FORM_NAMES.get(name, name), value))
    return fields
