"""YAML as a tree that knows where each value stands.

It is built from the parser's events, as `yaml.compose` sets no limits: deep nesting overflows its C stack.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from typing import Any, NamedTuple, TypeAlias

import yaml

from relkit.system.errors import InputError
from relkit.system.files import MIB, format_size
from relkit.system.parsing import decode_text

SIZE_LIMIT = 2 * MIB
ALIAS_LIMIT = 2 * MIB
DEPTH_LIMIT = 100
NODE_LIMIT = 250_000
PLAIN_NODE_LIMIT = 5_000_000

COMPUTED_KEY = "${{"
"""Stands for every key that is an expression, or is not text."""

Scalar: TypeAlias = yaml.ScalarEvent
# A mapping keeps every value of a key, in any letter case, so that a second one cannot hide the first.
Node: TypeAlias = "Scalar | list[Node] | dict[str, list[Node]]"


class Place(NamedTuple):
    """Where a scalar stands in its file."""

    line: int
    start: int
    end: int
    """`start` and `end` count characters, and take in the anchor, tag and quotes."""


def place_of(scalar: Any) -> Place:
    """Return where a scalar stands in its file."""
    return Place(scalar.start_mark.line + 1, scalar.start_mark.index, scalar.end_mark.index)


def yaml_text(data: bytes, source: str) -> str:
    """Decode the text that offsets count in. The parser would skip a byte order mark without counting it."""
    return decode_text(data, source).lstrip("\ufeff")


def parse_yaml(text: str, source: str) -> list[Node]:
    """Parse the documents of a file."""
    with _naming_errors(source):
        return _Builder(source).build(iter(yaml.CBaseLoader(text).get_event, None))


def parse_plain_yaml(text: str, source: str) -> list[Any]:
    """Parse the documents of a file into dicts, lists, text and None, which keep no places."""
    with _naming_errors(source):
        return _PlainBuilder(source).build(iter(yaml.CBaseLoader(text).get_event, None))


@contextmanager
def _naming_errors(source: str) -> Iterator[None]:
    try:
        yield
    except yaml.MarkedYAMLError as error:
        # The scanner reads ahead, so in a run of brackets it meets a limit of its own first.
        if "nesting depth" in str(error.problem):
            raise _too_deep(source) from error
        mark = error.problem_mark
        place = source
        if mark:
            place += f", line {mark.line + 1}"
        cause = " ".join(part for part in (error.problem, error.context) if part)
        raise InputError(f"{place}: not valid YAML: {cause}") from error
    except (yaml.YAMLError, UnicodeError) as error:
        raise InputError(f"{source}: not valid YAML: {str(error).splitlines()[0]}") from error


def values(node: Node, key: str) -> list[Node]:
    """Return all that a mapping holds under a key, which is given in lower case."""
    return node.get(key, []) if isinstance(node, dict) else []


def children(node: Node) -> list[Node]:
    """Return the values of a mapping or the items of a list."""
    if isinstance(node, dict):
        return [value for same_key in node.values() for value in same_key]
    return node if isinstance(node, list) else []


def scalars(node: Node) -> Iterator[Scalar]:
    """Yield every scalar value under a node, in the file's order."""
    pending = [node]
    while pending:
        current = pending.pop()
        if isinstance(current, Scalar):
            yield current
        pending.extend(reversed(children(current)))


class _Builder:
    def __init__(self, source: str) -> None:
        self._source = source
        self._anchors: dict[str, tuple[Node, int]] = {}
        self._repeated = 0
        """How many characters the aliases so far stand for."""

    def build(self, events: Iterator[Any]) -> list[Node]:
        items: list[Node] = []
        parents: list[tuple[list[Node], Any, int]] = []
        for event in islice(events, NODE_LIMIT):
            kind = type(event)
            if kind is yaml.ScalarEvent:
                items.append(event)
                if event.anchor:
                    self._remember(event, event, event, self._repeated)
            elif kind is yaml.MappingStartEvent or kind is yaml.SequenceStartEvent:
                if len(parents) == DEPTH_LIMIT:
                    raise _too_deep(self._source)
                parents.append((items, event, self._repeated))
                items = []
            elif kind is yaml.MappingEndEvent or kind is yaml.SequenceEndEvent:
                node = _mapping(items) if kind is yaml.MappingEndEvent else items
                items, opening, repeated_before = parents.pop()
                items.append(node)
                if opening.anchor:
                    self._remember(opening, event, node, repeated_before)
            elif kind is yaml.AliasEvent:
                items.append(self._expand(event))
        self._require_end(events, NODE_LIMIT)
        return items

    def _require_end(self, events: Iterator[Any], limit: int) -> None:
        if next(events, None):
            raise InputError(f"{self._source} holds more than the limit of {limit:,} YAML nodes")

    def _remember(self, opening: Any, closing: Any, node: Node, repeated_before: int) -> None:
        written = closing.end_mark.index - opening.start_mark.index
        self._anchors[opening.anchor] = (node, written + self._repeated - repeated_before)

    def _expand(self, alias: Any) -> Node:
        if alias.anchor not in self._anchors:
            place = f"{self._source}, line {alias.start_mark.line + 1}"
            raise InputError(f"{place}: *{alias.anchor} names no value that ends before it")
        node, size = self._anchors[alias.anchor]
        self._repeated += size
        if self._repeated > ALIAS_LIMIT:
            raise InputError(
                f"{self._source}: its aliases expand past the limit of {format_size(ALIAS_LIMIT)}"
            )
        return node


class _PlainBuilder(_Builder):
    """Keeps only values, and so can hold twenty times as many. Keys keep their letter case."""

    def build(self, events: Iterator[Any]) -> list[Any]:
        items: list[Any] = []
        parents: list[tuple[list[Any], Any, int]] = []
        for event in islice(events, PLAIN_NODE_LIMIT):
            kind = type(event)
            if kind is yaml.ScalarEvent:
                value = event.value
                if not event.style and value in ("", "~", "null"):
                    value = None
                items.append(value)
                if event.anchor:
                    self._remember(event, event, value, self._repeated)
            elif kind is yaml.MappingStartEvent or kind is yaml.SequenceStartEvent:
                if len(parents) == DEPTH_LIMIT:
                    raise _too_deep(self._source)
                parents.append((items, event, self._repeated))
                items = []
            elif kind is yaml.MappingEndEvent or kind is yaml.SequenceEndEvent:
                value = items
                items, opening, repeated_before = parents.pop()
                if kind is yaml.MappingEndEvent:
                    value = self._plain_mapping(value, opening)
                items.append(value)
                if opening.anchor:
                    self._remember(opening, event, value, repeated_before)
            elif kind is yaml.AliasEvent:
                items.append(self._expand(event))
        self._require_end(events, PLAIN_NODE_LIMIT)
        return items

    def _plain_mapping(self, items: list[Any], opening: Any) -> dict[str, Any]:
        """Parsers differ on which of two values counts, so a second one could hide the first."""
        mapping: dict[str, Any] = {}
        for index in range(0, len(items), 2):
            # The npm package `null` is a key like any other.
            key = items[index] or "null"
            if type(key) is not str or key in mapping or key == "<<":
                place = f"{self._source}, line {opening.start_mark.line + 1}"
                raise InputError(
                    f"{place}: this mapping has a key twice, a merge key, or a key that is not text"
                )
            mapping[key] = items[index + 1]
        return mapping


def _too_deep(source: str) -> InputError:
    return InputError(f"{source} is nested deeper than the limit of {DEPTH_LIMIT}")


def _mapping(items: list[Node]) -> dict[str, list[Node]]:
    mapping: dict[str, list[Node]] = {}
    for index in range(0, len(items), 2):
        key = items[index]
        name = key.value.lower() if isinstance(key, Scalar) and "${{" not in key.value else COMPUTED_KEY
        mapping.setdefault(name, []).append(items[index + 1])
    for merged in mapping.pop("<<", ()):
        for other in merged if isinstance(merged, list) else [merged]:
            for name, inherited in other.items() if isinstance(other, dict) else ():
                mapping.setdefault(name, inherited)
    return mapping
