"""Typed access to parsed JSON and TOML. A wrong shape is an error that names the key."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from relkit.system.errors import InputError

Table = Mapping[str, Any]


class MalformedError(ValueError):
    pass


@contextmanager
def reading(source: str) -> Iterator[None]:
    try:
        yield
    except MalformedError as error:
        raise InputError(f"{source}: {error}") from error


def as_table(value: object, what: str = "the document") -> Table:
    if not isinstance(value, dict):
        raise MalformedError(f"{what} should be a table")
    return value


def table(parent: Table, *keys: str) -> Table:
    """The table under these keys; an empty one if there is none."""
    for key in keys:
        parent = {} if parent.get(key) is None else as_table(parent[key], repr(key))
    return parent


def text(parent: Table, key: str) -> str:
    """Empty if the key is absent."""
    value = parent.get(key)
    if value is not None and not (isinstance(value, str) and _is_unicode(value)):
        raise MalformedError(f"{key!r} should be text")
    return value or ""


def required_text(parent: Table, key: str) -> str:
    if value := text(parent, key).strip():
        return value
    raise MalformedError(f"an entry has no {key!r}")


def items(parent: Table, key: str) -> list[Any]:
    value = parent.get(key)
    if value is not None and not isinstance(value, list):
        raise MalformedError(f"{key!r} should be a list")
    return value or []


def tables(parent: Table, key: str) -> list[Table]:
    return [as_table(item, f"each of {key!r}") for item in items(parent, key)]


def texts(parent: Table, key: str) -> list[str]:
    found = items(parent, key)
    if not all(isinstance(item, str) and _is_unicode(item) for item in found):
        raise MalformedError(f"each of {key!r} should be text")
    return found


def _is_unicode(value: str) -> bool:
    """JSON can spell half a surrogate pair, which no address or database takes."""
    return value.isascii() or not any("\ud800" <= letter <= "\udfff" for letter in value)
