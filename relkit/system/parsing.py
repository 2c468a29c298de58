"""Bytes to text, JSON and TOML, with errors that name the file."""

import json
import tomllib
from typing import Any

from relkit.system.errors import InputError


def decode_text(data: bytes, source: str) -> str:
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise InputError(f"{source}, line {line}: not UTF-8 text; save the file as UTF-8") from error


def parse_json(data: bytes | str, source: str) -> Any:
    try:
        return json.loads(data)
    except RecursionError as error:
        raise InputError(f"{source} is nested too deeply") from error
    except ValueError as error:
        raise InputError(f"{source} is not valid JSON: {error}") from error


def parse_toml(data: bytes, source: str) -> dict[str, Any]:
    try:
        return tomllib.loads(decode_text(data, source))
    except RecursionError as error:
        raise InputError(f"{source} is nested too deeply") from error
    except ValueError as error:
        raise InputError(f"{source} is not valid TOML: {error}") from error
