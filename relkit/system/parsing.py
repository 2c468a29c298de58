"""Bytes to text, JSON and TOML, with errors that name the file."""

import json
import re
from typing import Any

from relkit.system.errors import InputError

MOST_KEY_PARTS = 32

# tomllib needs memory by the square of a dotted key's length.
_KEY_PART = r"""[ \t]*+(?:[\w-]++|"(?:[^"\\]|\\.)*+"|'[^']*+')[ \t]*+"""
_LONG_KEY = re.compile(rf"(?:^|[\[{{,])(?:{_KEY_PART}\.){{{MOST_KEY_PARTS}}}")


def decode_text(data: bytes, source: str, encoding: str = "utf-8-sig") -> str:
    """Decode UTF-8, with or without a byte order mark."""
    try:
        return data.decode(encoding)
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise InputError(f"{source}, line {line}: not UTF-8 text; save the file as UTF-8") from error


def decode_unicode(data: bytes, source: str) -> str:
    """Decode UTF-8, or the UTF-16 that Windows PowerShell's `>` writes."""
    return decode_text(data, source, json.detect_encoding(data))


def parse_json(data: bytes | str, source: str) -> Any:
    """Parse JSON. Bytes may be in any of Unicode's encodings."""
    try:
        return json.loads(data)
    except RecursionError as error:
        raise InputError(f"{source} is nested too deeply") from error
    except ValueError as error:
        raise InputError(f"{source} is not valid JSON: {error}") from error


def parse_toml(data: bytes, source: str) -> dict[str, Any]:
    """Parse TOML, or refuse at once a key with more than MOST_KEY_PARTS parts."""
    import tomllib

    text = decode_text(data, source)
    for number, line in enumerate(text.split("\n"), 1):
        if line.count(".") >= MOST_KEY_PARTS and _LONG_KEY.search(line):
            raise InputError(
                f"{source}, line {number}: a key has more than the limit of {MOST_KEY_PARTS} parts"
            )
    try:
        return tomllib.loads(text)
    except RecursionError as error:
        raise InputError(f"{source} is nested too deeply") from error
    except ValueError as error:
        raise InputError(f"{source} is not valid TOML: {error}") from error
