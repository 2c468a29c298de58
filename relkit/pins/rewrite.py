"""Puts pins into a file's text by offset, so that all else in it stays."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from relkit.pins.comments import comment_places
from relkit.pins.references import Reference
from relkit.pins.refs import names_version

# An anchor, a tag, and the comments between them and the value.
_PROPERTIES = re.compile(r"(?:[&!]\S*|#[^\r\n\x85\u2028\u2029]*|\s)*")
_ONE_WORD_COMMENT = re.compile(r"[ \t]+#[ \t]*(?P<word>[^\s#]+)(?=[ \t]*(?:#|\r|\n|\Z))")


class Pin(NamedTuple):
    value: str
    """A commit, or `sha256:` and a digest."""
    label: str | None = None

    def applied_to(self, reference: Reference) -> str:
        return f"{reference.text.partition('@')[0]}@{self.value}"


class _Edit(NamedTuple):
    start: int
    end: int
    text: str


def rewrite(text: str, references: Sequence[Reference], pins: Mapping[Reference, Pin]) -> str:
    """`references` are all those of the text, and `pins` says which to change."""
    places = comment_places(text, references)
    edits = {_value_edit(text, reference, pin) for reference, pin in pins.items()}
    edits |= {
        _comment_edit(text, places[reference], reference, pin.label)
        for reference, pin in pins.items()
        if pin.label and reference in places
    }
    return "".join(_pieces(text, sorted(edits)))


def _pieces(text: str, edits: list[_Edit]) -> Iterator[str]:
    done = 0
    for edit in edits:
        yield text[done : edit.start] + edit.text
        done = edit.end
    yield text[done:]


def _value_edit(text: str, reference: Reference, pin: Pin) -> _Edit:
    _, start, end = reference.place
    written = _PROPERTIES.sub("", text[start:end], count=1)
    start = end - len(written)
    if written.startswith('"') and "\\" in written:
        # Escapes may stand anywhere in the value, so all of it is written again.
        return _Edit(start, end, json.dumps(pin.applied_to(reference), ensure_ascii=False))
    name, at, ref = reference.text.partition("@")
    tail = at + ref if at else name
    if written.startswith("'"):
        tail = tail.replace("'", "''")
    tail_start = start + written.rindex(tail)
    tail_end = tail_start + len(tail)
    return _Edit(tail_start if at else tail_end, tail_end, f"@{pin.value}")


def _comment_edit(text: str, place: int, reference: Reference, label: str) -> _Edit:
    """The label takes the place of a comment that only names a version, and goes before any other."""
    existing = _ONE_WORD_COMMENT.match(text, place)
    if existing and (
        existing["word"] in (label, reference.text.partition("@")[2]) or names_version(existing["word"])
    ):
        return _Edit(*existing.span("word"), label)
    return _Edit(place, place, f" # {label}")
