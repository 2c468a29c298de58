"""Finds the checksum files of another tool's release, by what they hold."""

import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field

from relkit.model.checksums import (
    SUMS_LIMIT,
    Checksums,
    digested_name,
    is_sums_name,
    parse_digest_file,
    parse_foreign_sums,
    suggests_sums,
)
from relkit.system.errors import InputError
from relkit.system.files import KIB, MIB, format_size, is_desktop_litter, open_regular
from relkit.verify.listing import Artifact, ChecksumFile

MOST_SUMS_FILES = 2000
ALL_SUMS_LIMIT = 64 * MIB

_START_BYTES = 4 * KIB
# A digest in UTF-8 or UTF-16.
_DIGEST = re.compile(rb"(?:[0-9a-fA-F]\x00?){32}")


@dataclass
class FoundSums:
    """The checksum files of a folder."""

    readable: list[ChecksumFile] = field(default_factory=list)
    unreadable: dict[str, str] = field(default_factory=dict)
    """By name, why each other file that is named like one is none."""


def find_sums(present: Mapping[str, Artifact]) -> FoundSums:
    """Read each file that holds checksums of files beside it, or whose name says that it does."""
    found, size = FoundSums(), 0
    for name, file in present.items():
        if is_desktop_litter(name):
            continue
        try:
            if not (suggests_sums(name) or _has_a_digest_at_its_start(file)):
                continue
            sums = _read(file, present)
        except InputError as error:
            if suggests_sums(name):
                found.unreadable[name] = str(error)
            continue
        # A list of other things, such as the members of an archive, is a file like any other.
        if is_sums_name(name) or not sums.names.isdisjoint(present):
            found.readable.append(sums)
            size += len(sums.data)
        if len(found.readable) > MOST_SUMS_FILES or size > ALL_SUMS_LIMIT:
            limit = f"{MOST_SUMS_FILES:,} checksum files, or {format_size(ALL_SUMS_LIMIT)} of them"
            raise InputError(f"the folder of {name} holds more than the limit of {limit}")
    return found


def read_digest_files(files: Mapping[str, Artifact], present: Mapping[str, Artifact]) -> list[ChecksumFile]:
    """Read FILE.sha256 and the like for each of the files, where one is present and is that."""
    beside = {name: file for name, file in present.items() if digested_name(name) in files}
    found = find_sums({**files, **beside}).readable
    return [sums for sums in found if sums.file.name in beside]


def _has_a_digest_at_its_start(file: Artifact) -> bool:
    if file.path is None:
        return False
    with open_regular(file.path) as content:
        return _DIGEST.search(content.read(_START_BYTES)) is not None


def _read(file: Artifact, present: Mapping[str, Artifact]) -> ChecksumFile:
    data = file.read(SUMS_LIMIT)
    digested = digested_name(file.name)
    if digested and digested in present:
        # It may instead be a list that is only named after a file, as tool_checksums.txt is.
        with suppress(InputError):
            return _checksum_file(file, data, parse_digest_file(data, file.name, digested))
    return _checksum_file(file, data, parse_foreign_sums(data, file.name))


def _checksum_file(file: Artifact, data: bytes, listed: Checksums) -> ChecksumFile:
    # `sha256sum * > SHA256SUMS` lists the file itself, with a digest that cannot be right.
    return ChecksumFile(
        file,
        data,
        digests={name: digest for name, digest in listed.digests.items() if name != file.name},
        weak_digests={name: digest for name, digest in listed.weak_digests.items() if name != file.name},
        has_other_text=listed.has_other_text,
        is_clear_signed=listed.is_clear_signed,
        holds_names=listed.holds_names,
    )
