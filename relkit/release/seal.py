"""`relkit seal`: from packs to a signed release. Runs no project code."""

import hashlib
from collections.abc import Sequence
from pathlib import Path

from relkit.config.document import Config
from relkit.config.load import Workspace
from relkit.config.revision import Revision
from relkit.dependencies.sbom import release_sbom
from relkit.model import names
from relkit.model.checksums import format_sums
from relkit.model.manifest import ChannelSource, Manifest
from relkit.model.placeholders import fill
from relkit.release.ownership import require_own_release
from relkit.release.packs import Packs, read_packs
from relkit.release.plan import plan_jobs
from relkit.release.record import packs_folder
from relkit.release.signers import Signers
from relkit.render.install_files import render_install_files
from relkit.system import console
from relkit.system.staging import atomic_folder
from relkit.verify.release import verify_release
from relkit.verify.trust import project_trust


def seal(
    workspace: Workspace, revision: Revision, out: Path, signers: Signers, only: Sequence[str] = ()
) -> Manifest:
    packs = read_packs(packs_folder(out), plan_jobs(workspace.config, revision, only), revision)
    manifest = _describe(workspace.config, revision, packs, signers)
    sbom = release_sbom(
        workspace, version=manifest.version, commit=manifest.commit, environments=packs.environments
    )
    files = {
        names.sbom_name(manifest.name): sbom,
        names.MANIFEST: manifest.to_json(),
        **render_install_files(manifest),
    }
    digests = {asset.name: asset.sha256 for asset in manifest.assets}
    digests |= {name: hashlib.sha256(data).hexdigest() for name, data in files.items()}
    files[names.SUMS] = format_sums(digests)
    if manifest.dirty:
        where = "here" if revision.dirty else f"where {', '.join(packs.dirty)} was packed"
        console.warn(
            f"tracked files differ from the commit {where} (`git status` lists them), "
            "so this build is dirty and cannot be published"
        )

    # Before a signature reaches a public log for a release that could not be written.
    require_own_release(out)
    with atomic_folder(out) as folder:
        packs.copy_to(folder)
        files |= signers.signature_files(files[names.SUMS], digests, manifest)
        for name, data in files.items():
            (folder / name).write_bytes(data)
        if names.SHELL_INSTALLER in files:
            (folder / names.SHELL_INSTALLER).chmod(0o755)
        trust = project_trust(workspace, dev=signers.development)
        verify_release(folder, trust, version=revision.version).require_ok(
            "the release that was just signed does not verify, so it was not written:"
        )
    return manifest


def _describe(config: Config, revision: Revision, packs: Packs, signers: Signers) -> Manifest:
    project, patterns, channels = config.project, config.patterns, config.channels
    served_at = channels.served_at if channels else None
    # gh and cosign compare a signer's address exactly, so the installers need GitHub's own letter case.
    identity = signers.identity
    repository = f"{identity.server}/{identity.repository}" if identity else project.repository
    return Manifest(
        name=project.name,
        version=str(revision.version),
        tag=revision.tag,
        commit=revision.commit,
        date=revision.date,
        development=signers.development,
        dirty=revision.dirty or bool(packs.dirty),
        description=project.description,
        license=project.license,
        repository=repository,
        homepage=fill(project.homepage or project.repository, revision.placeholders),
        url=fill(patterns.url, revision.placeholders),
        mirrors=tuple(fill(mirror, revision.placeholders) for mirror in patterns.mirrors),
        patterns=patterns,
        channels=ChannelSource(url=fill(served_at, {"name": project.name}), names=channels.names)
        if channels and served_at
        else None,
        trust=signers.trust,
        assets=tuple(sorted(packs.assets.values(), key=lambda asset: asset.name)),
    )
