"""The files under check, with the checksum files and the manifest that came with them."""

import hashlib
import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from relkit.model import names
from relkit.model.checksums import MOST_FILES, SUMS_LIMIT, algorithm_of, is_sums_name, parse_sums
from relkit.model.manifest import MANIFEST_LIMIT, Manifest
from relkit.model.report import Result, Status
from relkit.system.errors import InputError
from relkit.system.files import file_digest, read_bytes
from relkit.system.parallel import cores, parallel_map

MOST_SUMS_FILES = 32

_SIDECAR = re.compile(r"(?P<signed>.+)[.-](sig|asc|minisig|pem|crt|cert|bundle|sha256|sha512|sha256sum)")
_BUNDLE = re.compile(r".+\.(sigstore(\.json)?|intoto\.jsonl?|build\.slsa)|sha(256|512)[:-][0-9a-f]+\.jsonl")


@dataclass(frozen=True, eq=False)
class Artifact:
    """A file, or a digest that stands for one. `data` is kept where it is parsed, so that it is read once."""

    name: str
    path: Path | None = None
    data: bytes | None = None
    known: dict[str, str] = field(default_factory=dict)

    def digest(self, algorithm: str = "sha256") -> str | None:
        if algorithm not in self.known and self.data is not None:
            self.known[algorithm] = hashlib.new(algorithm, self.data).hexdigest()
        elif algorithm not in self.known and self.path:
            self.known[algorithm] = file_digest(self.path, algorithm)
        return self.known.get(algorithm)

    def has(self, digest: str) -> bool:
        return self.digest(algorithm_of(digest)) == digest


@dataclass(frozen=True)
class Sums:
    file: Artifact
    digests: Mapping[str, str]

    def covers(self, artifact: Artifact) -> bool:
        return artifact.name in self.digests and artifact.has(self.digests[artifact.name])


@dataclass(frozen=True)
class Listing:
    artifacts: tuple[Artifact, ...]
    folder: Path | None = None
    is_whole: bool = False
    """Whether the folder is checked as a release, so that no file may be missing or extra."""
    present: frozenset[str] = frozenset()
    sums: tuple[Sums, ...] = ()
    manifest: Manifest | None = None
    is_sealed: bool = False
    """Whether relkit made it, so that it must have all that `seal` writes."""
    sidecars: tuple[str, ...] = ()
    """Signatures and the like that no checksum file lists."""
    problems: tuple[Result, ...] = ()

    @property
    def is_release(self) -> bool:
        """Whether names count. A lone file may have been saved under any name."""
        return self.is_whole or bool(self.sums)


def is_bundle_name(name: str) -> bool:
    return _BUNDLE.fullmatch(name) is not None


def list_digest(algorithm: str, digest: str) -> Listing:
    return Listing((Artifact(f"{algorithm}:{digest}", known={algorithm: digest}),))


def list_folder(
    folder: Path, chosen: Sequence[str] | None, *, must_be_sealed: bool, bundle: Path | None
) -> Listing:
    """The whole folder, or the `chosen` files of it."""
    present = frozenset(path.name for path in folder.iterdir())
    if chosen is None and len(present) > 2 * MOST_FILES:
        raise InputError(f"{folder} holds more than the limit of {2 * MOST_FILES:,} files")
    problems: list[Result] = []
    sums = _read_sums(folder, present, problems, only_ours=must_be_sealed)
    if chosen is not None and not (names.PROVENANCE in present and bundle is None):
        # A folder of downloads may hold the checksum files of other things.
        mine = _readable(folder, chosen, [], follow_links=True)
        sums, problems = [each for each in sums if _concerns(each, mine)], []
    else:
        mine = []
    listing = _with_manifest(
        Listing((), folder, chosen is None, present, tuple(sums)), folder, must_be_sealed
    )
    listed = {name for each in listing.sums for name in each.digests}
    wanted = set(present if chosen is None else chosen) - {each.file.name for each in listing.sums}
    wanted -= {problem.subject for problem in problems}
    sidecars = {name for name in wanted - listed if _is_sidecar(folder / name, listing, bundle)}
    known = {artifact.name: artifact for artifact in (*mine, *listing.artifacts)}
    rest = _readable(folder, wanted - sidecars - known.keys(), problems, follow_links=chosen is not None)
    artifacts = [*rest, *listing.artifacts, *(each for each in mine if each.name in wanted - sidecars)]
    by_name = {each.name: known.get(each.name, each) for each in artifacts}
    return replace(
        listing,
        artifacts=tuple(by_name[name] for name in sorted(by_name)),
        sidecars=tuple(sorted(sidecars)),
        problems=(*problems, *listing.problems),
    )


def _read_sums(
    folder: Path, present: frozenset[str], problems: list[Result], *, only_ours: bool
) -> list[Sums]:
    found = sorted(name for name in present if (name == names.SUMS if only_ours else is_sums_name(name)))
    if len(found) > MOST_SUMS_FILES:
        raise InputError(f"{folder} holds more than the limit of {MOST_SUMS_FILES} checksum files")
    sums: list[Sums] = []
    for name in sorted(found, key=lambda name: name != names.SUMS):
        if any(name in each.digests for each in sums):
            continue
        try:
            data = read_bytes(folder / name, SUMS_LIMIT)
            # `sha256sum * > SHA256SUMS` lists the file itself, with a digest that cannot be right.
            digests = {key: value for key, value in parse_sums(data, name).items() if key != name}
            sums.append(Sums(Artifact(name, folder / name, data), digests))
        except InputError as error:
            problems.append(Result("checksum", Status.FAIL, name, str(error)))
    return sums


def _concerns(sums: Sums, artifacts: Sequence[Artifact]) -> bool:
    digests = set(sums.digests.values())
    return any(
        each.name in sums.digests or each.name == sums.file.name or each.digest() in digests
        for each in artifacts
    )


def _with_manifest(listing: Listing, folder: Path, must_be_sealed: bool) -> Listing:
    ours = next((each for each in listing.sums if each.file.name == names.SUMS), None)
    if ours is None or names.MANIFEST not in ours.digests:
        return replace(listing, is_sealed=must_be_sealed)
    sealed = replace(listing, sums=(ours,), is_sealed=True)
    path = folder / names.MANIFEST
    with suppress(InputError):
        data = read_bytes(path, MANIFEST_LIMIT)
        artifact = Artifact(names.MANIFEST, path, data)
        sealed = replace(sealed, artifacts=(artifact,))
        if ours.covers(artifact):
            try:
                return replace(sealed, manifest=Manifest.parse(data))
            except InputError as error:
                if not (must_be_sealed or names.PROVENANCE in listing.present):
                    return listing
                return replace(sealed, problems=(Result("release", Status.FAIL, names.MANIFEST, str(error)),))
    return sealed


def _is_sidecar(path: Path, listing: Listing, bundle: Path | None) -> bool:
    if not path.is_file():
        return False
    if names.is_signature(path.name) or (bundle and bundle.exists() and path.samefile(bundle)):
        return True
    match = _SIDECAR.fullmatch(path.name)
    is_foreign_sidecar = is_bundle_name(path.name) or bool(match and match["signed"] in listing.present)
    return is_foreign_sidecar and not listing.is_sealed


def _readable(
    folder: Path, chosen: Iterable[str], problems: list[Result], *, follow_links: bool
) -> list[Artifact]:
    def read(name: str) -> Artifact | Result:
        artifact = Artifact(name, folder / name)
        if not follow_links and (folder / name).is_symlink():
            return Result("checksum", Status.FAIL, name, "is a link, and a release holds only plain files")
        try:
            artifact.digest()
        except InputError as error:
            return Result("checksum", Status.FAIL, name, str(error))
        return artifact

    outcomes = parallel_map(read, sorted(chosen), workers=cores())
    problems += [each for each in outcomes if isinstance(each, Result)]
    return [each for each in outcomes if isinstance(each, Artifact)]
