"""From packs to every file of a release but its signatures.

Assembling needs no secret and runs no project code, and the same input gives the same bytes.
"""

import hashlib
from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from importlib.metadata import version as installed_version
from pathlib import Path
from urllib.parse import quote

from relkit.dependencies.sbom import release_sbom
from relkit.model import names
from relkit.model.checksums import MOST_FILES, format_sums
from relkit.model.manifest import (
    MANIFEST_LIMIT,
    Asset,
    ChannelSource,
    EmbeddedTrust,
    Manifest,
    RequiredFormula,
)
from relkit.model.placeholders import fill
from relkit.release.checksum_files import plan_checksum_files, write_checksum_files
from relkit.release.packagers import planned_files
from relkit.release.packagers.streams import sharing_blocks
from relkit.release.plan import Plan
from relkit.release.staged import Pack, StagedFile, write_hashed
from relkit.render.install_files import render_install_files
from relkit.system import console
from relkit.system.errors import CheckError, UsageError
from relkit.system.files import format_size


@dataclass(frozen=True)
class Circumstances:
    """What release.json says that follows from neither the config nor the packs."""

    trust: EmbeddedTrust
    repository: str
    development: bool
    dirty: bool
    private: bool = False
    trusted_root: bytes | None = None
    """That of the Sigstore that signs a keyless release."""


@dataclass(frozen=True)
class Assembled:
    """A release that lacks only its signatures."""

    manifest: Manifest
    sums: bytes
    digests: Mapping[str, str]
    """The SHA-256 of each file by name, that of SHA256SUMS too."""


def assemble(plan: Plan, packs: Sequence[Pack], circumstances: Circumstances, folder: Path) -> Assembled:
    """Write the release into an empty folder. Whatever would pass a limit of `verify` is refused here."""
    pack_of = {pack.job.name: pack for pack in packs}
    packages = [
        (packager, file)
        for packager, file in planned_files(plan)
        # A trial build may leave targets out.
        if all(job.name in pack_of for job in file.jobs)
    ]
    plain_files = _plain_files(plan, packs, [file.name for _, file in packages])
    asset_names = [file.name for _, file in packages] + [file.path for _, file in plain_files]
    _require_few_enough(len(asset_names) + len(plan_checksum_files(plan, asset_names)) + len(plan.own_names))
    sbom = release_sbom(
        plan.workspace,
        version=str(plan.revision.version),
        commit=plan.revision.commit,
        environments=tuple(pack.environment for pack in packs if pack.environment),
        # Their digests are checked below, as they are copied or archived.
        programs=[path for pack in packs for path in _possible_programs(pack)],
    )

    assets = [_copy(pack, file, folder) for pack, file in plain_files]
    # Only a package holds a file that an archive holds too.
    with sharing_blocks(folder) if plan.workspace.config.packages.formats else nullcontext():
        for packager, planned in packages:
            asset = packager.write(planned, [pack_of[job.name] for job in planned.jobs], plan, folder)
            console.say(f"Made {asset.name} ({format_size(asset.size)})")
            assets.append(asset)
    assets += write_checksum_files(plan, assets, folder)
    if circumstances.trusted_root:
        size, digest = write_hashed(folder / names.TRUSTED_ROOT, [circumstances.trusted_root])
        assets.append(Asset(name=names.TRUSTED_ROOT, size=size, sha256=digest))
    libraries = sorted({library for packager, _ in packages for library in packager.libraries})
    tools = {name: installed_version(name) for name in ("relkit", *libraries)}
    manifest = describe_release(plan, circumstances, assets, tools)

    generated = {names.MANIFEST: manifest.to_json(), **install_files(plan, manifest)}
    _require_small_enough(generated)
    generated[names.sbom_name(manifest.name)] = sbom
    digests = {asset.name: asset.sha256 for asset in assets}
    for name, data in generated.items():
        _, digests[name] = write_hashed(folder / name, [data])
        if name.endswith(".sh"):
            (folder / name).chmod(0o755)
    sums = format_sums(digests)
    (folder / names.SUMS).write_bytes(sums)
    return Assembled(manifest, sums, digests | {names.SUMS: hashlib.sha256(sums).hexdigest()})


def _plain_files(plan: Plan, packs: Sequence[Pack], packages: Sequence[str]) -> list[tuple[Pack, StagedFile]]:
    """List the files that are shipped as they are. Several machines may have made the very same one."""
    taken = {name.casefold() for name in (*plan.own_names, *packages)}
    files = [(pack, file) for pack in packs for file in pack.files("assets")]
    first_by_name: dict[str, tuple[Pack, StagedFile]] = {}
    for pack, file in files:
        name = file.path.casefold()
        if name in taken or name.startswith(f"{names.SUMS.casefold()}."):
            raise CheckError(f"{file.source} clashes with a file that relkit writes itself; rename it")
        first_pack, first = first_by_name.setdefault(name, (pack, file))
        if (first.path, first.sha256) != (file.path, file.sha256):
            raise CheckError(
                f"{first.source} of {first_pack.job.name} and {file.source} of {pack.job.name} clash: "
                "they differ, and a release is one flat folder. "
                "List that asset under one [target.X] only, or rename it"
            )
    return list(first_by_name.values())


def _possible_programs(pack: Pack) -> list[Path]:
    files = pack.files("binaries", "data", "assets")
    return [pack.folder / file.location for file in files if file.link is None]


def _copy(pack: Pack, file: StagedFile, folder: Path) -> Asset:
    size, digest = write_hashed(folder / file.path, pack.chunks(file))
    return Asset(name=file.path, size=size, sha256=digest)


def _require_few_enough(count: int) -> None:
    """Refuse too many files. With no more than this, SHA256SUMS and the provenance keep their limits too."""
    if count > MOST_FILES:
        raise UsageError(
            f"the release would hold {count:,} files, more than the limit of {MOST_FILES:,}; "
            "move some from assets to include, which puts them into the archives"
        )


def _require_small_enough(generated: Mapping[str, bytes]) -> None:
    for name, data in generated.items():
        if len(data) > MANIFEST_LIMIT:
            raise UsageError(
                f"{name} would be larger than the limit of {format_size(MANIFEST_LIMIT)}; it names each "
                "program, man page and completion script, so move some of those to include"
            )


def install_files(plan: Plan, manifest: Manifest) -> dict[str, bytes]:
    """Return the installers, the formula and the Scoop manifest by name, with the installers' copies."""
    files = render_install_files(manifest)
    return files | {copy: files[name] for name, copy in plan.installer_copies.items() if name in files}


def describe_release(
    plan: Plan, circumstances: Circumstances, assets: Sequence[Asset], tools: dict[str, str]
) -> Manifest:
    """Make the manifest of a release with these assets."""
    config, revision = plan.workspace.config, plan.revision
    project, patterns = config.project, config.patterns
    # Some servers read a plus sign in a path as a space.
    in_address = {name: quote(value, safe="/@") for name, value in revision.placeholders.items()}
    in_address["name"] = project.name
    channels = None
    if config.channels and config.channels.served_at:
        address = fill(config.channels.served_at, {"name": project.name})
        channels = ChannelSource(url=address, names=config.channels.names, aliases=config.channels.aliases)
    return Manifest(
        name=project.name,
        version=str(revision.version),
        tag=revision.tag,
        commit=revision.commit,
        date=revision.date,
        development=circumstances.development,
        dirty=circumstances.dirty,
        description=project.description,
        license=project.license,
        repository=circumstances.repository,
        former_repositories=project.former_repositories,
        private=circumstances.private,
        homepage=fill(project.homepage or project.repository, in_address),
        url=fill(patterns.url, in_address),
        mirrors=tuple(fill(mirror, in_address) for mirror in patterns.mirrors),
        patterns=patterns,
        channels=channels,
        trust=circumstances.trust,
        install_note=config.release.install_note,
        homebrew_depends=tuple(
            RequiredFormula(name=formula.name, os=formula.os) for formula in config.release.homebrew_depends
        ),
        scoop_depends=config.release.scoop_depends,
        tools=tools,
        assets=tuple(sorted(assets, key=lambda asset: asset.name)),
    )
