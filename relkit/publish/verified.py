"""A release that has passed the project's trust. Nothing else is published or pointed at."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from relkit.config.load import Workspace
from relkit.model import names
from relkit.model.checksums import SUMS_LIMIT, parse_sums
from relkit.model.manifest import MANIFEST_LIMIT, Manifest
from relkit.model.version import Version
from relkit.system.errors import CheckError, InputError
from relkit.system.files import file_digest, read_bytes
from relkit.verify.release import verify_release
from relkit.verify.trust import project_trust


@dataclass(frozen=True)
class VerifiedRelease:
    folder: Path
    manifest: Manifest
    digests: Mapping[str, str]
    """Of every file, the sums and signatures too."""

    @property
    def version(self) -> Version:
        return Version.parse(self.manifest.version)

    @property
    def digest(self) -> str:
        """Two releases are the same when this is."""
        return self.digests[names.SUMS]

    def read(self, name: str) -> bytes:
        data = read_bytes(self.folder / name, MANIFEST_LIMIT)
        if hashlib.sha256(data).hexdigest() != self.digests[name]:
            raise CheckError(f"{self.folder / name} changed after it was verified; run this again")
        return data


def verify(
    workspace: Workspace, folder: Path, what: str, *, version: Version | None = None, pins: bool = False
) -> VerifiedRelease:
    """`what` names the release in messages. With `pins`, a keyless release's workflow must be pinned."""
    config = workspace.config
    _refuse_trial_build(folder, what)
    source = workspace.root if pins and config.keyless_signer else None
    report = verify_release(folder, project_trust(workspace), version=version, source=source)
    report.require_ok(f"{what} does not verify:")
    sums = read_bytes(folder / names.SUMS, SUMS_LIMIT)
    digests = parse_sums(sums, names.SUMS) | {names.SUMS: hashlib.sha256(sums).hexdigest()}
    digests |= {path.name: file_digest(path) for path in folder.iterdir() if names.is_signature(path.name)}
    manifest = _manifest_in(folder)
    tag = config.project.tag_for(version or Version.parse(manifest.version))
    if manifest.tag != tag:
        raise CheckError(f"{what} was built for the tag {manifest.tag}, not {tag}")
    return VerifiedRelease(folder, manifest, dict(sorted(digests.items())))


def _refuse_trial_build(folder: Path, what: str) -> None:
    """Before the signatures, whose failure would not say what to do."""
    try:
        manifest = _manifest_in(folder)
    except InputError:
        return  # Verification reports it.
    if manifest.development:
        raise CheckError(f"{what} is a development build; set [trust], and build it again without --dev")
    if manifest.dirty:
        raise CheckError(
            f"{what} is a dirty build: it holds uncommitted changes; commit them, and build again"
        )


def _manifest_in(folder: Path) -> Manifest:
    return Manifest.parse(read_bytes(folder / names.MANIFEST, MANIFEST_LIMIT))
