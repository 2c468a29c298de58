"""Downloads some files of a release with the sums and signatures that may concern them, and little else."""

import re
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from pathlib import Path

from relkit.hosts.download import NoSumsError, download_files, download_listed
from relkit.hosts.host import Host
from relkit.model import names
from relkit.model.checksums import SUMS_LIMIT, parse_foreign_sums, suggests_sums
from relkit.system import console
from relkit.system.errors import CheckError, InputError
from relkit.system.files import KIB, read_bytes
from relkit.verify.targets.target import pick
from relkit.verify.trust import Trust

# A host that cannot list is asked for the usual names.
_OTHER_SUMS_NAMES = (
    "checksums.txt",
    "SHA256SUMS.txt",
    "SHASUMS256.txt",
    "sha256sum.txt",
    "sha256.sum",
    "SHA512SUMS",
)
_DIGEST_SUFFIXES = (".sha256", ".sha256sum", ".sha512")
_BUNDLE_SUFFIXES = (".sigstore.json", ".sigstore", ".bundle", ".intoto.jsonl")
_SIGNATURE_SUFFIXES = (*_BUNDLE_SUFFIXES, ".sig", ".asc", ".gpg", ".minisig")
_CERTIFICATE_SUFFIXES = (".pem", ".cert", ".crt")
_RELEASE_BUNDLES = (names.PROVENANCE, "multiple.intoto.jsonl")

# Of a host that lists, any small file may be a checksum file.
_SMALL_FILE = 256 * KIB
_EVIDENCE_NAME = re.compile(
    r".*\.(sigstore|slsa|bundle|jsonl|attestation)|.*(sigstore|bundle|attestations?|release)\.json"
)


def fetch_listed_files(host: Host, sizes: Mapping[str, int], wanted: Collection[str], folder: Path) -> None:
    """Download the wanted files of a host that lists, and whichever others may be their evidence."""
    console.say(f"Downloading {host.address}")
    unwanted = {name for name in sizes if name not in wanted and sizes[name] > _SMALL_FILE}
    others = []
    for name, size in sizes.items():
        stem = name.rpartition(".")[0]
        stems = (stem, stem.rpartition(".")[0])  # As in FILE.sig and FILE.sigstore.json.
        is_about_another = not unwanted.isdisjoint(stems) and set(wanted).isdisjoint(stems)
        may_be_evidence = size <= _SMALL_FILE or suggests_sums(name) or _EVIDENCE_NAME.fullmatch(name)
        if may_be_evidence and not is_about_another:
            others.append(name)
    download_files(host, sorted({*wanted, *others}), folder)


def fetch_served_file(host: Host, name: str, folder: Path, trust: Trust) -> bool:
    """Download one file of a host that cannot list, with its evidence. Return False if the host lacks it."""
    download_files(host, [name], folder)
    if not (folder / name).exists():
        return False
    console.say(f"Downloaded {host.address}/{name}")
    _fetch_sums(host, folder, _suffixed([name], _DIGEST_SUFFIXES))
    _fetch_signatures(host, folder, [name], trust)
    return True


def fetch_served_folder(
    host: Host, patterns: Collection[str], folder: Path, trust: Trust
) -> frozenset[str] | None:
    """Download what a served folder's sums list. Return the names that any patterns picked."""
    if not _fetch_sums(host, folder, []):
        raise NoSumsError(
            f"{host.address} has no {names.SUMS}; name the folder that a release's files are served from"
        )
    listed = _listed_names(folder)
    if not listed:
        return None  # The check of the folder says what is wrong with its sums.
    if names.MANIFEST in listed and not patterns:
        download_listed(
            host, folder, also=[*_further_signatures(trust), *_suffixed([names.SUMS], (".minisig", ".asc"))]
        )
        return None

    console.say(f"Downloading {host.address}")
    picked = None
    if patterns:
        listed = picked = pick(listed, patterns, host.address)
    _fetch_absent(host, folder, listed)
    if picked and (absent := [name for name in sorted(picked) if not (folder / name).exists()]):
        raise CheckError(f"{absent[0]} is missing, but its checksum file lists it; tell whoever serves it")
    _fetch_signatures(host, folder, listed, trust)
    return picked


def has_signature(folder: Path, trust: Trust) -> bool:
    """Tell whether a download brought anything that is named like a signature of the trusted kind."""
    suffixes: tuple[str, ...] = _SIGNATURE_SUFFIXES
    if trust.identity and not trust.checksums_only:
        suffixes = _BUNDLE_SUFFIXES
        if trust.signature_only:
            suffixes += _CERTIFICATE_SUFFIXES
    return any(path.name.endswith(suffixes) for path in folder.iterdir())


def _further_signatures(trust: Trust) -> list[str]:
    """Name the files in which the trusted keys may have signed relkit's sums during a rotation."""
    return list(filter(names.is_signature, (names.further_signature(key.id) for key in trust.keys)))


def _fetch_sums(host: Host, folder: Path, digest_files: Collection[str]) -> bool:
    """Download SHA256SUMS or, where there is none, each other usual checksum file. Tell whether any came."""
    _fetch_absent(host, folder, [names.SUMS])
    if not (folder / names.SUMS).exists():
        _fetch_absent(host, folder, [*_OTHER_SUMS_NAMES, *digest_files])
    return bool(_sums_in(folder))


def _fetch_signatures(host: Host, folder: Path, file_names: Collection[str], trust: Trust) -> None:
    """Download the signatures of the sums and, where those have none, of each file."""
    if names.MANIFEST in _listed_names(folder):
        _fetch_absent(host, folder, [names.MANIFEST, *_further_signatures(trust)])
    _fetch_absent(host, folder, [*_RELEASE_BUNDLES, *_suffixed(_sums_in(folder), _SIGNATURE_SUFFIXES)])
    if not has_signature(folder, trust) or not _listed_names(folder).issuperset(file_names):
        _fetch_absent(host, folder, _suffixed(file_names, _SIGNATURE_SUFFIXES))
    if names.MANIFEST not in _listed_names(folder):
        signed = [path.name.removesuffix(".sig") for path in folder.glob("*.sig")]
        _fetch_absent(host, folder, _suffixed(signed, _CERTIFICATE_SUFFIXES))


def _fetch_absent(host: Host, folder: Path, file_names: Iterable[str]) -> None:
    present = {path.name for path in folder.iterdir()}
    download_files(host, sorted(set(file_names) - present), folder)


def _sums_in(folder: Path) -> list[str]:
    found = (path.name for path in folder.iterdir())
    return [
        name for name in found if name in (names.SUMS, *_OTHER_SUMS_NAMES) or name.endswith(_DIGEST_SUFFIXES)
    ]


def _listed_names(folder: Path) -> frozenset[str]:
    listed: set[str] = set()
    for name in _sums_in(folder):
        with suppress(InputError):
            sums = parse_foreign_sums(read_bytes(folder / name, SUMS_LIMIT), name)
            listed.update(sums.digests, sums.weak_digests)
    return frozenset(listed)


def _suffixed(file_names: Iterable[str], suffixes: Iterable[str]) -> list[str]:
    return [name + suffix for name in file_names for suffix in suffixes]
