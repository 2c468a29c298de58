"""Whom a check trusts, where that came from, and how a repository or a version is named."""

import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

from relkit.config.location import CONFIG_NAME
from relkit.model.placeholders import fill
from relkit.model.repository import Repository
from relkit.model.version import VERSION_PATTERN, Version, version_in_tag
from relkit.provenance.identity import IdentityPolicy
from relkit.provenance.instance import private_config_path
from relkit.provenance.keys import PrivateKey, PublicKey, development_key_path
from relkit.system.actions import home_server
from relkit.system.errors import UsageError

if TYPE_CHECKING:
    from relkit.config.load import Workspace
    from relkit.config.project import Project

WHAT_TO_PASS = (
    "pass --repo OWNER/REPO for keyless provenance, --key FILE for a key-signed release, "
    "--dev for your own development build, or --checksums-only for a release that nobody signed"
)

_HOST_OWNER_REPO = re.compile(r"[^/]+\.[^/]+/[^/]+/[^/]+/?")
_VERSION_AT_THE_END = re.compile(rf"(?:^|[/_@]|(?<=[A-Za-z])-)v?(?P<version>{VERSION_PATTERN})$")


class TrustedKey(Protocol):
    """A public key of any format. Each kind of evidence knows its own keys by their type."""

    @property
    def id(self) -> str:
        """The key's short name in a report."""


@dataclass(frozen=True)
class Trust:
    """Whose signature is accepted: keys, an identity, or both, and then both must pass."""

    origin: str
    files: tuple[Path, ...] = ()
    """The config and keys that it was read from."""
    keys: tuple[TrustedKey, ...] = ()
    identity: IdentityPolicy | None = None
    project: "Project | None" = None
    """Only this project's releases pass."""
    development: bool = False
    root: Path | None = field(default_factory=private_config_path)
    predicate_type: str | None = None
    """None accepts SLSA provenance, and an attestation of publishing."""
    signature_only: bool = False
    checksums_only: bool = False
    offline: bool = False

    @property
    def all_files(self) -> tuple[Path, ...]:
        """Every file that it rests on."""
        if self.identity and self.root:
            return (*self.files, self.root)
        return self.files

    @property
    def can_show_provenance(self) -> bool:
        """Whether a trusted signer can make attestations, as minisign's and OpenPGP's keys cannot."""
        return self.identity is not None or any(isinstance(key, PublicKey) for key in self.keys)

    @property
    def accepts_signatures(self) -> bool:
        """Whether a plain signature is enough."""
        return self.signature_only or (self.predicate_type is None and not self.can_show_provenance)

    @property
    def former_repositories(self) -> tuple[Repository, ...]:
        """The addresses that the project had before, under which its older releases were signed."""
        if self.project is None:
            return ()
        return self.project.former_homes

    @property
    def expects_relkit_release(self) -> bool:
        """Whether the trusted signer is known to seal with relkit."""
        return self.project is not None or self.development

    def version_of_tag(self, tag: str) -> Version | None:
        """Return the version in a tag: by the project's pattern, or else by the usual ones."""
        if self.project:
            return version_in_tag(tag, self.project.tag_pattern)
        return version_named_by(tag)


def project_trust(workspace: "Workspace", *, dev: bool = False) -> Trust:
    """Return the project's [trust] or, with `dev`, the development key in its place."""
    config, path = workspace.config, workspace.root / CONFIG_NAME
    if dev:
        return development_trust(config.project)
    if not config.trust.is_set:
        raise UsageError(f"{path} has no [trust], so nobody is trusted; {WHAT_TO_PASS}")
    key_files = [workspace.root / name for name in config.trust.keys]
    identity = None
    if signer := config.keyless_signer:
        identity = IdentityPolicy(
            issuer=signer.issuer,
            repository=config.project.home,
            signer_workflow=f"{config.project.repository}/{signer.workflow}",
            ref=fill(signer.ref, {"tag": config.project.tag_pattern}),
        )
    return Trust(
        origin=f"[trust] in {path}",
        files=(path, *key_files),
        keys=tuple(map(PublicKey.read, key_files)),
        identity=identity,
        project=config.project,
    )


def development_trust(project: "Project | None" = None) -> Trust:
    """Trust this user's development key, which must exist already."""
    path = development_key_path()
    if not path.exists():
        raise UsageError(
            f"there is no development key at {path}; --dev accepts only what this user built with "
            "`relkit build --dev`"
        )
    key = PrivateKey.read(path).public
    return Trust(f"the development key, {path}", (path,), (key,), project=project, development=True)


def repository_named(name: str) -> Repository:
    """Parse OWNER/REPO on GITHUB_SERVER_URL, HOST/OWNER/REPO, or a repository's web address."""
    if "://" in name:
        url = name
    elif _HOST_OWNER_REPO.fullmatch(name):
        url = f"https://{name}"
    else:
        url = f"{home_server()}/{name}"
    try:
        return Repository.parse(url)
    except ValueError as error:
        raise UsageError(f"{name!r} should be OWNER/REPO, or a repository's web address") from error


def version_named_by(tag: str) -> Version | None:
    """Return the version at the end of any project's tag: 1.2.0, v1.2.0, cli/v1.2.0, hello-1.2.0."""
    match = _VERSION_AT_THE_END.search(tag)
    if match is None:
        return None
    return Version.parse(match["version"])
