"""Checksum files."""

import io
import re
from collections.abc import Mapping

from relkit.model.names import is_flat
from relkit.system.errors import InputError
from relkit.system.files import MIB
from relkit.system.parsing import decode_text

SUMS_LIMIT = 16 * MIB
MOST_FILES = 10_000

_HEX = r"(?P<digest>[0-9a-fA-F]{128}|[0-9a-fA-F]{64})"
_GNU_LINE = re.compile(rf"{_HEX}[ \t]+\*?(?P<name>.+)")
_BSD_LINE = re.compile(rf"(?i:SHA(2-)?(256|512)) ?\((?P<name>.+)\) ?= ?{_HEX}")
_SUMS_NAME = re.compile(r"(.*[._-])?(checksums\.txt|sha(256|512)sums(\.txt)?)|sha256\.sum", re.IGNORECASE)


def format_sums(digests: Mapping[str, str]) -> bytes:
    """Write digests as `sha256sum` does, sorted by name."""
    return "".join(f"{digests[name]}  {name}\n" for name in sorted(digests)).encode()


def parse_sums(data: bytes, source: str) -> dict[str, str]:
    """Read GNU or BSD lines into lower-case digests by name. Refuses an empty file, and any path."""
    digests: dict[str, str] = {}
    lines = io.StringIO(decode_text(data, source), newline=None)
    for number, line in enumerate(map(str.strip, lines), 1):
        if not line or line.startswith("#"):
            continue
        name, digest = _parse_line(line, f"{source}, line {number}")
        if digests.setdefault(name, digest) != digest:
            raise InputError(f"{source}, line {number}: {name} is listed twice, with different digests")
        if len(digests) > MOST_FILES:
            raise InputError(f"{source} lists more than the limit of {MOST_FILES:,} files")
    if not digests:
        raise InputError(f"{source} is empty: it lists no file")
    return digests


def algorithm_of(digest: str) -> str:
    """Tell the algorithm of a listed digest by its length."""
    return "sha256" if len(digest) == 64 else "sha512"


def is_sums_name(name: str) -> bool:
    """Tell whether a file is named like a checksum file."""
    return _SUMS_NAME.fullmatch(name) is not None


def _parse_line(line: str, place: str) -> tuple[str, str]:
    match = _GNU_LINE.fullmatch(line) or _BSD_LINE.fullmatch(line)
    if not match:
        raise InputError(f"{place}: not a SHA-256 or SHA-512 digest with a file name")
    name = match["name"].removeprefix("./")
    if not is_flat(name):
        raise InputError(f"{place}: {name[:255]} points outside the folder, or is not a plain file name")
    return name, match["digest"].lower()
