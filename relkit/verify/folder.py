"""Reads a folder into a Listing."""

import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from relkit.model import names
from relkit.model.checksums import MOST_FILES, SUMS_LIMIT, is_sums_name, parse_sums
from relkit.model.manifest import MANIFEST_LIMIT, Manifest
from relkit.model.report import Result, Status
from relkit.system.errors import InputError
from relkit.system.files import read_bytes
from relkit.system.parallel import cores, parallel_map
from relkit.verify.listing import Artifact, Listing, Sums
from relkit.verify.signatures import signature_names

MOST_ENTRIES = 2 * MOST_FILES
MOST_SUMS_FILES = 32

_BUNDLE = re.compile(
    r".+\.(sigstore|build\.slsa)|(.+[._-])?(sigstore|intoto|attestations?|bundle)\.jsonl?"
    r"|sha(256|512)[:-][0-9a-f]+\.jsonl"
)
_SIDECAR_SUFFIXES = ("sig", "asc", "minisig", "pem", "crt", "cert", "sha256", "sha512", "sha256sum")


def list_folder(
    folder: Path, chosen: Sequence[str] | None, *, must_be_sealed: bool, bundle: Path | None
) -> Listing:
    """The whole folder, or the `chosen` files of it."""
    present = frozenset(path.name for path in folder.iterdir())
    if chosen is None and len(present) > MOST_ENTRIES:
        raise InputError(f"{folder} holds more than the limit of {MOST_ENTRIES:,} files")
    read = parallel_map(
        lambda name: _hashed(folder / name, may_be_link=chosen is not None),
        sorted(present if chosen is None else set(chosen)),
        workers=cores(),
    )
    files = [each for each in read if isinstance(each, Artifact)]
    bare = Listing(
        (), folder, present, is_whole=chosen is None, is_sealed=must_be_sealed, chosen=frozenset(chosen or ())
    )
    listing = _as_sealed(bare, folder) or _as_foreign(bare, folder)
    if chosen is not None and (bundle or names.PROVENANCE not in present):
        # A folder of downloads may hold the checksum files of other things.
        own = tuple(each for each in listing.sums if _concerns(each, files))
        listing = replace(listing, sums=own) if own else replace(bare, passed_over=listing.problems)
    problems = {each.subject: each for each in (*listing.problems, *read) if isinstance(each, Result)}
    return _with_files(replace(listing, problems=tuple(problems.values())), files, bundle)


def is_bundle_name(name: str, present: Collection[str]) -> bool:
    signed, _, suffix = name.rpartition(".")
    return _BUNDLE.fullmatch(name) is not None or (suffix == "bundle" and signed in present)


def _hashed(path: Path, *, may_be_link: bool) -> Artifact | Result:
    if path.is_symlink() and not may_be_link:
        return Result("checksum", Status.FAIL, path.name, "is a link, and a release holds only plain files")
    artifact = Artifact(path.name, path)
    try:
        artifact.digest()
    except InputError as error:
        return Result("checksum", Status.FAIL, path.name, str(error))
    return artifact


def _as_sealed(bare: Listing, folder: Path) -> Listing | None:
    """None for another tool's release, which may have a release.json of its own."""
    listing = _with_sums(bare, folder, bare.present & {names.SUMS})
    if not (listing.sums and names.MANIFEST in listing.sums[0].digests):
        return listing if bare.is_sealed else None
    listing, path = replace(listing, is_sealed=True), folder / names.MANIFEST
    if not path.is_file():
        return listing
    try:
        data = read_bytes(path, MANIFEST_LIMIT)
        artifact = Artifact(names.MANIFEST, path, data)
        manifest = Manifest.parse(data) if listing.sums[0].covers(artifact) else None
    except InputError as error:
        if bare.is_sealed or names.PROVENANCE in bare.present:
            return replace(listing, problems=(Result("release", Status.FAIL, names.MANIFEST, str(error)),))
        return None
    return replace(listing, artifacts=(artifact,), manifest=manifest)


def _as_foreign(bare: Listing, folder: Path) -> Listing:
    found = sorted(filter(is_sums_name, bare.present))
    if len(found) > MOST_SUMS_FILES:
        raise InputError(f"{folder} holds more than the limit of {MOST_SUMS_FILES} checksum files")
    return _with_sums(bare, folder, found)


def _with_sums(bare: Listing, folder: Path, files: Iterable[str]) -> Listing:
    sums, problems = [], []
    for name in files:
        try:
            data = read_bytes(folder / name, SUMS_LIMIT)
            # `sha256sum * > SHA256SUMS` lists the file itself, with a digest that cannot be right.
            digests = {key: value for key, value in parse_sums(data, name).items() if key != name}
            sums.append(Sums(Artifact(name, folder / name, data), digests))
        except InputError as error:
            problems.append(Result("checksum", Status.FAIL, name, str(error)))
    # One that cannot be read is a file like any other, if another lists it.
    listed = {name for each in sums for name in each.digests}
    return replace(
        bare, sums=tuple(sums), problems=tuple(each for each in problems if each.subject not in listed)
    )


def _concerns(sums: Sums, files: Sequence[Artifact]) -> bool:
    digests = set(sums.digests.values())
    return any(
        each.name in sums.digests or each.name == sums.file.name or each.digest() in digests for each in files
    )


def _with_files(listing: Listing, files: Sequence[Artifact], bundle: Path | None) -> Listing:
    listed = {name for sums in listing.sums for name in sums.digests}
    dealt_with = {sums.file.name for sums in listing.sums} - listed
    dealt_with.update(each.subject for each in listing.problems)
    sidecars = [each for each in files if each.name not in listed and _is_sidecar(each, listing, bundle)]
    dealt_with.update(each.name for each in sidecars)
    read_once = (*listing.artifacts, *(sums.file for sums in listing.sums))
    artifacts = {each.name: each for each in (*files, *read_once) if each.name not in dealt_with}
    return replace(listing, artifacts=tuple(artifacts.values()), sidecars=tuple(sidecars))


def _is_sidecar(file: Artifact, listing: Listing, bundle: Path | None) -> bool:
    if bundle and file.path and file.path.samefile(bundle):
        return True
    if listing.manifest:
        return file.name in signature_names(listing.manifest)
    if listing.is_sealed or names.is_signature(file.name):
        return names.is_signature(file.name)
    signed, _, suffix = file.name.rpartition(".")
    return is_bundle_name(file.name, listing.present) or (
        suffix in _SIDECAR_SUFFIXES and signed in listing.present
    )
