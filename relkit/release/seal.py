"""`relkit seal`: from packs to a signed release, in a folder that is replaced whole. Runs no project code."""

import os
from collections.abc import Sequence
from pathlib import Path

from relkit.model import names
from relkit.model.checksums import SUMS_LIMIT
from relkit.model.manifest import MANIFEST_LIMIT, Manifest
from relkit.release.assemble import Assembled, Circumstances, assemble
from relkit.release.checkout import name_some
from relkit.release.codesign import require_codesigned
from relkit.release.plan import Plan
from relkit.release.signers import Signers
from relkit.release.staged import Pack, refuse_foreign_files
from relkit.system import console
from relkit.system.errors import CheckError, InputError, UsageError
from relkit.system.files import GIB, MIB, file_digest, format_size, is_desktop_litter, read_bytes
from relkit.system.parallel import parallel_map
from relkit.system.parsing import parse_json
from relkit.system.staging import atomic_folder
from relkit.verify.run import verify_release
from relkit.verify.trust import project_trust

_MOST_FILES_ON_GITHUB = 1000
_SIZE_LIMIT_ON_GITHUB = 2 * GIB
_EVENT_LIMIT = 32 * MIB


def seal(plan: Plan, packs: Sequence[Pack], signers: Signers, dirty: Sequence[str]) -> list[str]:
    """Assemble, sign and verify the release, and return its files' names.

    `dirty` lists the files that differ from the commit on this machine.
    """
    _require_every_asset(plan, packs)
    require_codesigned(plan, packs, is_trial=signers.development)
    circumstances = Circumstances(
        trust=signers.trust,
        repository=signers.repository or plan.workspace.config.project.repository,
        development=signers.development,
        dirty=bool(dirty) or any(pack.record.dirty for pack in packs),
        private=_is_private(plan),
        trusted_root=signers.trusted_root(),
    )
    with atomic_folder(plan.out) as folder:
        # Before a signature reaches a public log for a release that could not be written.
        require_own_release(plan.out)
        assembled = assemble(plan, packs, circumstances, folder)
        if not signers.development and plan.workspace.config.release.url is None:
            _require_fit_for_github(assembled, signatures=len(signers.keys) + 1)
        signatures = signers.signature_files(assembled.sums, assembled.digests, assembled.manifest)
        for name, data in signatures.items():
            (folder / name).write_bytes(data)
        verified = verify_release(
            folder,
            project_trust(plan.workspace, dev=signers.development),
            refusal="the release that was just signed does not verify, so it was not written:",
            version=plan.revision.version,
        )
    if circumstances.dirty:
        _warn_of_dirty_build(packs, dirty)
    return list(verified.digests)


def _require_every_asset(plan: Plan, packs: Sequence[Pack]) -> None:
    """Refuse a pattern of build.assets that no pack met. Any one machine may make an asset."""
    sources = [file.source for pack in packs for file in pack.files("assets")]
    for job in plan.jobs:
        for pattern in job.patterns:
            if pattern.role == "assets" and not any(map(pattern.matches, sources)):
                raise CheckError(f"assets: no pack holds a file for {pattern.text}")


def _require_fit_for_github(assembled: Assembled, signatures: int) -> None:
    """Refuse what GitHub would refuse at the upload, when a signature is already in a public log."""
    remedy = "or serve the release elsewhere and set release.url"
    count = len(assembled.digests) + signatures
    if count > _MOST_FILES_ON_GITHUB:
        raise UsageError(
            f"the release would hold {count:,} files, and GitHub takes {_MOST_FILES_ON_GITHUB:,}; "
            f"move some from assets to include, {remedy}"
        )
    for asset in assembled.manifest.assets:
        if asset.size >= _SIZE_LIMIT_ON_GITHUB:
            raise UsageError(
                f"{asset.name} has {format_size(asset.size)}, and GitHub takes only files under "
                f"{format_size(_SIZE_LIMIT_ON_GITHUB)}; make it smaller, {remedy}"
            )


def _is_private(plan: Plan) -> bool:
    """Tell whether the repository is private: as the config says, or else as GitHub tells its own run."""
    project = plan.workspace.config.project
    if project.private is not None:
        return project.private
    event_file = os.environ.get("GITHUB_EVENT_PATH")
    own_run = project.repository.lower().endswith(f"/{os.environ.get('GITHUB_REPOSITORY', '').lower()}")
    if not (event_file and own_run):
        return False
    match parse_json(read_bytes(Path(event_file), _EVENT_LIMIT), event_file):
        case {"repository": {"private": True}}:
            return True
    return False


def _warn_of_dirty_build(packs: Sequence[Pack], dirty: Sequence[str]) -> None:
    places = [f"here: {name_some(dirty)}"]
    if not dirty:
        records = [pack.record for pack in packs if pack.record.dirty]
        places = [f"where {record.target} was packed: {record.dirty_files}" for record in records]
    console.warn(
        f"this build is dirty and cannot be published, since files differ from the commit "
        f"{'; '.join(places)}. Commit or undo the changes, and have git ignore what is no part of the project"
    )


def require_own_release(folder: Path) -> None:
    """Refuse to replace a release's folder if it holds anything that relkit did not write."""
    if not folder.exists():
        return
    if not folder.is_dir():
        raise UsageError(f"{folder} is a file; choose another --out")
    entries = [
        path for path in sorted(folder.iterdir()) if not (is_desktop_litter(path.name) and path.is_file())
    ]
    own = _written_by_relkit(folder, entries)
    refuse_foreign_files(folder, [path.name for path in entries if path not in own])


def _written_by_relkit(folder: Path, entries: Sequence[Path]) -> set[Path]:
    try:
        manifest = Manifest.parse(read_bytes(folder / names.MANIFEST, MANIFEST_LIMIT))
        sums = set(read_bytes(folder / names.SUMS, SUMS_LIMIT).splitlines())
    except InputError:
        return set()
    expected = {*names.generated_names(manifest.name), *(asset.name for asset in manifest.assets)}

    def is_own(path: Path) -> bool:
        if path.is_symlink() or not path.is_file():
            return False
        if path.name == names.SUMS or names.is_signature(path.name):
            return True
        if path.name not in expected and path.suffix not in (".sh", ".ps1"):
            return False
        digest = file_digest(path)
        # release.json does not list the installers' copies.
        original = path.name if path.name in expected else f"install{path.suffix}"
        return sums >= {f"{digest}  {name}".encode() for name in (path.name, original)}

    return {path for path, own in zip(entries, parallel_map(is_own, entries), strict=True) if own}
