"""Whom a check trusts, and where that came from."""

import os
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from relkit.config.load import Workspace
from relkit.config.location import CONFIG_NAME
from relkit.config.project import Project
from relkit.model.placeholders import fill
from relkit.provenance.identity import IdentityPolicy
from relkit.provenance.keys import PrivateKey, PublicKey, development_key_path
from relkit.provenance.statement import SLSA_V1
from relkit.system.errors import UsageError

WHAT_TO_PASS = (
    "pass --repo OWNER/REPO for keyless provenance, --key FILE for a key-signed release, "
    "or --dev for your own development build"
)


def configured_root() -> Path | None:
    """The client trust config of a private Sigstore."""
    name = os.environ.get("RELKIT_SIGSTORE_CONFIG")
    return Path(name) if name else None


@dataclass(frozen=True)
class Trust:
    """It has keys, an identity, or both; then both must pass."""

    origin: str
    files: tuple[Path, ...] = ()
    """The config and keys that it was read from."""
    keys: tuple[PublicKey, ...] = ()
    identity: IdentityPolicy | None = None
    project: Project | None = None
    """Only this project's releases pass."""
    development: bool = False
    root: Path | None = field(default_factory=configured_root)
    predicate_type: str = SLSA_V1
    signature_only: bool = False
    offline: bool = False

    @property
    def all_files(self) -> tuple[Path, ...]:
        return (*self.files, self.root) if self.root and self.identity else self.files

    def facts(self, roots: Iterable[str]) -> dict[str, str | tuple[str, ...]]:
        policy = self.identity or IdentityPolicy(issuer="")
        facts: dict[str, str | tuple[str, ...] | None] = {
            "from": self.origin,
            "key": tuple(key.id for key in self.keys),
            "repository": policy.repository.url if policy.repository else None,
            "signer": policy.signer_workflow or policy.identity,
            "ref": policy.ref,
            "commit": policy.commit,
            "issuer": policy.issuer,
            "root": tuple(dict.fromkeys(roots)),
        }
        return {label: value for label, value in facts.items() if value}


def project_trust(workspace: Workspace, *, dev: bool = False) -> Trust:
    """The project's [trust]; with `dev`, the development key in its place."""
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


def development_trust(project: Project | None = None) -> Trust:
    path = development_key_path()
    if not path.exists():
        raise UsageError(
            f"there is no development key at {path}; --dev accepts only what this user built with "
            "`relkit build --dev`"
        )
    key = PrivateKey.read(path).public
    return Trust(f"the development key, {path}", (path,), (key,), project=project, development=True)


def lies_in(file: Path, folder: Path, *, at_any_depth: bool) -> bool:
    """Whether the file, or a link on the way to it, is in the folder."""
    absolute = file.absolute()
    places = [absolute.parent.resolve(), absolute.resolve().parent]
    if at_any_depth:
        links = [step.parent.resolve() for step in absolute.parents if step.is_symlink()]
        places = [parent for place in places + links for parent in (place, *place.parents)]
    return folder.exists() and any(place.exists() and place.samefile(folder) for place in places)


def refuse_from_inside(files: Iterable[Path], folder: Path, *, at_any_depth: bool) -> None:
    for file in files:
        if lies_in(file, folder, at_any_depth=at_any_depth):
            raise UsageError(
                f"{file} lies with the files in {folder.resolve()}, so it cannot vouch for them; "
                "pass --repo OWNER/REPO, or a key or root that you got some other way and keep elsewhere"
            )
