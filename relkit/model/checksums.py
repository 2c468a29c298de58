"""Checksum files: relkit's own, and those of other tools in the forms that they come in."""

import io
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace

from relkit.model.names import is_flat
from relkit.system.errors import InputError
from relkit.system.files import KIB, MIB
from relkit.system.parsing import decode_unicode

SUMS_LIMIT = 16 * MIB
MOST_FILES = 10_000

_ALGORITHMS_BY_LENGTH = {32: "md5", 40: "sha1", 64: "sha256", 96: "sha384", 128: "sha512"}
_STRONG_ALGORITHMS = ("sha256", "sha384", "sha512")
_SHA224_LENGTH = 56
_DIGEST_FILE_LIMIT = 4 * KIB

_HEX = r"(?P<digest>[0-9a-fA-F]{32,128})"
_GNU_LINE = re.compile(rf"{_HEX}[ \t]+\*?(?P<name>.+)")
_BSD_LINE = re.compile(rf"(?P<label>[A-Za-z][\w/-]{{1,20}}) ?\((?P<name>.+)\) ?= ?{_HEX}")
_BARE_DIGEST = re.compile(_HEX)
_CERTUTIL_OUTPUT = re.compile(
    rf"(?P<label>\w+) hash of (?:file )?(?P<name>.+):\n{_HEX}\nCertUtil: -hashfile [\w ]+\."
)
_PLAIN_PATH = re.compile(r"[\w.:/\\+@~-]{0,300}")
_CLEAR_SIGNED = re.compile(
    r"-----BEGIN PGP SIGNED MESSAGE-----\n(?:Hash: [A-Z0-9, -]+\n)*\n"
    r"(?P<text>.*?)\n(?P<signature>-----BEGIN PGP SIGNATURE-----\n.*)",
    re.DOTALL,
)

_SUMS_NAME = re.compile(r"(.*[._-])?(checksums\.txt|sha(256|512)sums(\.txt)?)|sha256\.sum", re.IGNORECASE)
# These have digests as long as SHA-2's, so only the file's name tells them apart.
_OTHER_ALGORITHM = r"(?:b2|b3|blake2[bs]?|blake3|sha3[_-]?(?:224|256|384|512)?)"
_ENDING = r"(?:\.txt)?(?:\.asc)?"
_NAME_WITH_OTHER_ALGORITHM = re.compile(rf"(.*[._-])?{_OTHER_ALGORITHM}(sums?)?{_ENDING}", re.IGNORECASE)
_WORD_FOR_SUMS = rf"(?:[a-z0-9]*sums?[0-9]*|sha[0-9]+|md5|hash(?:es)?|digests?|{_OTHER_ALGORITHM})"
_NAME_SUGGESTING_SUMS = re.compile(rf"(?:(?P<stem>.*)[._-])?{_WORD_FOR_SUMS}{_ENDING}", re.IGNORECASE)


@dataclass(frozen=True)
class Checksums:
    """What a checksum file lists."""

    digests: Mapping[str, str]
    """SHA-256, SHA-384 or SHA-512, by name."""
    weak_digests: Mapping[str, str]
    """MD5 or SHA-1, which can show damage and no more. Empty text stands for an algorithm that is unknown."""
    has_other_text: bool = False
    """Whether it also holds comments, a signature, or lines for files in other folders."""
    is_clear_signed: bool = False
    holds_names: bool = True
    """False for a digest by itself, where only the name of its file says what it is about."""


@dataclass(frozen=True)
class ClearSigned:
    """A text inside an OpenPGP signature, which is not verified yet."""

    lines: tuple[str, ...]
    """Without the white space at their ends, which is not signed."""
    signature: str

    @classmethod
    def parse(cls, text: str) -> "ClearSigned | None":
        """Take the message apart, or return None if it is not one with nothing before it (RFC 9580, 7)."""
        message = _CLEAR_SIGNED.fullmatch(text.replace("\r\n", "\n").strip())
        if message is None:
            return None
        lines = [line.removeprefix("- ").rstrip(" \t") for line in message["text"].split("\n")]
        return cls(tuple(lines), message["signature"])


@dataclass(frozen=True)
class _Line:
    place: str
    name: str
    digest: str
    algorithm: str | None


def format_sums(digests: Mapping[str, str]) -> bytes:
    """Write digests as `sha256sum` does, sorted by name."""
    return "".join(f"{digests[name]}  {name}\n" for name in sorted(digests)).encode()


def parse_sums(data: bytes, source: str) -> dict[str, str]:
    """Read GNU or BSD lines into lower-case digests by name. Refuses an empty file, and any path."""
    lines = list(_parse_lines(_split(decode_unicode(data, source)), source))
    for line in lines:
        if line.algorithm not in _STRONG_ALGORITHMS:
            raise _not_a_digest(line.place)
        _require_flat(line.name, line)
    return dict(_collect(lines, source).digests)


def parse_foreign_sums(data: bytes, source: str) -> Checksums:
    """Read another tool's checksum file. It may be clear-signed, have weak digests, and name folders."""
    text = decode_unicode(data, source)
    if text.startswith("#!"):
        raise InputError(f"{source} is a script")
    message = ClearSigned.parse(text)
    if message:
        text = "\n".join(message.lines)
    texts = _split(text)
    lines = list(_parse_lines(texts, source))
    for line in lines:
        for part in line.name.split("/"):
            _require_flat(part, line)

    # `sha256sum dist/*` names one folder on every line. Other folders' files do not lie beside this one.
    folders = {line.name.rpartition("/")[0] for line in lines}
    if len(folders) == 1:
        beside = [replace(line, name=line.name.rpartition("/")[2]) for line in lines]
    else:
        beside = [line for line in lines if "/" not in line.name]
    if lines and not beside:
        raise InputError(f"{source} lists only files in other folders")
    is_plain = len(beside) == sum(map(bool, texts)) and all(map(_PLAIN_PATH.fullmatch, folders))
    return replace(
        _collect(beside, source), has_other_text=bool(message) or not is_plain, is_clear_signed=bool(message)
    )


def parse_digest_file(data: bytes, source: str, file_name: str) -> Checksums:
    """Read FILE.sha256 and the like: a digest by itself, or with a path that ends in the file's name."""
    if len(data) <= _DIGEST_FILE_LIMIT:
        text = "\n".join(_split(decode_unicode(data, source))).strip()
        for form in (_BARE_DIGEST, _GNU_LINE, _BSD_LINE, _CERTUTIL_OUTPUT):
            match = form.fullmatch(text)
            if match and _is_path_of(path := match.groupdict().get("name", "-"), file_name):
                listed = _collect([_line_of(match, file_name, source, source)], source)
                return replace(listed, holds_names=path.endswith(file_name))
    raise InputError(f"{source} is not a digest of {file_name}")


def algorithm_of(digest: str) -> str:
    """Tell the algorithm of a listed digest by its length."""
    return _ALGORITHMS_BY_LENGTH[len(digest)]


def is_sums_name(name: str) -> bool:
    """Tell whether a file has a name that only a checksum file has."""
    return _SUMS_NAME.fullmatch(name) is not None


def suggests_sums(name: str) -> bool:
    """Tell whether a name ends as those of checksum files do, and so as that of no program."""
    return _NAME_SUGGESTING_SUMS.fullmatch(name) is not None


def digested_name(name: str) -> str | None:
    """Return FILE for a name such as FILE.sha256, FILE.md5 or FILE.sha256sum.txt."""
    match = _NAME_SUGGESTING_SUMS.fullmatch(name)
    return match and match["stem"]


def _split(text: str) -> list[str]:
    return [line.strip() for line in io.StringIO(text, newline=None)]


def _parse_lines(texts: Iterable[str], source: str) -> Iterator[_Line]:
    for number, text in enumerate(texts, 1):
        if not text or text.startswith("#"):
            continue
        place = f"{source}, line {number}"
        match = _GNU_LINE.fullmatch(text) or _BSD_LINE.fullmatch(text)
        if not match:
            raise _not_a_digest(place)
        yield _line_of(match, match["name"].removeprefix("./"), place, source)


def _line_of(match: re.Match[str], name: str, place: str, source: str) -> _Line:
    """Tell the algorithm by the digest's length, unless the line's label or the file's name denies that."""
    digest = match["digest"].lower()
    algorithm = _ALGORITHMS_BY_LENGTH.get(len(digest))
    if label := match.groupdict().get("label"):
        if label.lower().replace("sha2-", "sha").replace("-", "") != algorithm:
            algorithm = None
    elif _NAME_WITH_OTHER_ALGORITHM.fullmatch(source):
        algorithm = None
    elif algorithm is None and len(digest) != _SHA224_LENGTH:
        raise _not_a_digest(place)
    return _Line(place, name, digest, algorithm)


def _collect(lines: Iterable[_Line], source: str) -> Checksums:
    """Keep the longest digest of each name."""
    strong: dict[str, str] = {}
    weak: dict[str, str] = {}
    seen: dict[tuple[str, str], str] = {}
    for line in lines:
        if line.algorithm is None:
            weak.setdefault(line.name, "")
        elif seen.setdefault((line.name, line.algorithm), line.digest) != line.digest:
            raise InputError(f"{line.place}: {line.name} is listed twice, with different digests")
        elif line.algorithm in _STRONG_ALGORITHMS:
            strong[line.name] = max(strong.get(line.name, ""), line.digest, key=len)
        else:
            weak[line.name] = max(weak.get(line.name, ""), line.digest, key=len)
        if max(len(strong), len(weak)) > MOST_FILES:
            raise InputError(f"{source} lists more than the limit of {MOST_FILES:,} files")
    if not (strong or weak):
        raise InputError(f"{source} is empty: it lists no file")
    return Checksums(strong, weak)


def _is_path_of(path: str, file_name: str) -> bool:
    """Tell whether a path ends in the file's name, or is the `-` that stands for standard input."""
    if path in ("-", "stdin", file_name):
        return True
    folder = path.removesuffix(file_name)
    return folder != path and folder.endswith(("/", "\\")) and _PLAIN_PATH.fullmatch(folder) is not None


def _require_flat(name: str, line: _Line) -> None:
    if not is_flat(name):
        raise InputError(
            f"{line.place}: {line.name[:255]} points outside the folder, or is not a plain file name"
        )


def _not_a_digest(place: str) -> InputError:
    return InputError(f"{place}: not a SHA-256 or SHA-512 digest with a file name")
