"""Typed access to parsed JSON and TOML. A wrong shape is an error that names the key."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from relkit.system.errors import InputError

Table = Mapping[str, Any]


class MalformedError(ValueError):
    """A document has the wrong shape. `reading` adds the name of its file."""


@contextmanager
def reading(source: str) -> Iterator[None]:
    """Turn a MalformedError into an InputError that names the source."""
    try:
        yield
    except MalformedError as error:
        raise InputError(f"{source}: {error}") from error


def as_table(value: object, what: str = "the document") -> Table:
    """Return the value, which must be a table."""
    if not isinstance(value, dict):
        raise MalformedError(f"{what} should be a table")
    return value


def as_text(value: object, what: str) -> str:
    """Return the value, which must be text."""
    if not _is_text(value):
        raise MalformedError(f"{what} should be text")
    return str(value)


def table(parent: Table, *keys: str) -> Table:
    """Return the table under these keys, or an empty one if there is none."""
    for key in keys:
        child = parent.get(key)
        if child is None:
            return {}
        if not isinstance(child, dict):
            raise MalformedError(f"{key!r} should be a table")
        parent = child
    return parent


def text(parent: Table, key: str) -> str:
    """Return the text under the key, which is empty if the key is absent."""
    value = parent.get(key)
    if value is None:
        return ""
    if isinstance(value, str) and (value.isascii() or _is_text(value)):
        return value
    raise MalformedError(f"{key!r} should be text")


def required_text(parent: Table, key: str) -> str:
    """Return the text under the key, which must not be blank."""
    if value := text(parent, key).strip():
        return value
    raise MalformedError(f"an entry has no {key!r}")


def items(parent: Table, key: str) -> list[Any]:
    """Return the list under the key, which is empty if the key is absent."""
    value = parent.get(key)
    if value is not None and not isinstance(value, list):
        raise MalformedError(f"{key!r} should be a list")
    return value or []


def tables(parent: Table, key: str) -> list[Table]:
    """Return the list of tables under the key."""
    what = f"each of {key!r}"
    return [as_table(item, what) for item in items(parent, key)]


def texts(parent: Table, key: str) -> list[str]:
    """Return the list of texts under the key."""
    found = items(parent, key)
    if not all(map(_is_text, found)):
        raise MalformedError(f"each of {key!r} should be text")
    return found


def one_or_many(value: object) -> list[Any]:
    """Return as a list a value that may be absent, single or a list."""
    if value is None:
        return []
    if isinstance(value, list):
        return value
    return [value]


def _is_text(value: object) -> bool:
    """JSON can spell half a surrogate pair, which no address or database takes."""
    if not isinstance(value, str):
        return False
    return value.isascii() or not any("\ud800" <= letter <= "\udfff" for letter in value)
