"""Puts pins into a file's text by offset, so that all else in it stays."""

import json
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from relkit.pins.parse.references import Reference
from relkit.pins.parse.workflow import comment_places
from relkit.pins.remote import names_version

# An anchor, a tag, and the comments between them and the value.
_PROPERTIES = re.compile(r"(?:[&!]\S*|#[^\r\n\x85\u2028\u2029]*|\s)*")
_ONE_WORD_COMMENT = re.compile(r"[ \t]+#[ \t]*(?P<word>[^\s#]+)(?=[ \t]*(?:#|\r|\n|\Z))")


class Pin(NamedTuple):
    """What a reference is to be pinned to."""

    value: str
    """A commit, or `sha256:` and a digest."""
    label: str | None = None
    """The version or branch, for the comment."""
    is_on_side_branch: bool = False

    def applied_to(self, reference: Reference) -> str:
        """Return the reference's text once it is pinned."""
        return f"{reference.text.partition('@')[0]}@{self.value}"


class _TextEdit(NamedTuple):
    start: int
    end: int
    text: str


def rewrite_yaml(text: str, references: Sequence[Reference], pins: Mapping[Reference, Pin]) -> str:
    """Pin a workflow or an action. `references` are all those of the text, and `pins` says which change."""
    places = comment_places(text, references)
    edits = set()
    for reference, pin in pins.items():
        edits.add(_value_edit(text, reference, pin))
        if pin.label and reference in places:
            edits.add(_comment_edit(text, places[reference], reference, pin.label))
    return _apply(text, edits)


def rewrite_dockerfile(text: str, pins: Mapping[Reference, Pin]) -> str:
    """Put a digest after each image."""
    ends = {reference.place.end: pin for reference, pin in pins.items()}
    return _apply(text, (_TextEdit(end, end, f"@{pin.value}") for end, pin in ends.items()))


def _apply(text: str, edits: Iterable[_TextEdit]) -> str:
    pieces = []
    done = 0
    for edit in sorted(edits):
        pieces += [text[done : edit.start], edit.text]
        done = edit.end
    return "".join(pieces) + text[done:]


def _value_edit(text: str, reference: Reference, pin: Pin) -> _TextEdit:
    _, start, end = reference.place
    written = _PROPERTIES.sub("", text[start:end], count=1)
    start = end - len(written)
    if written.startswith('"') and "\\" in written:
        # Escapes may stand anywhere in the value, so all of it is written again.
        return _TextEdit(start, end, json.dumps(pin.applied_to(reference), ensure_ascii=False))
    _, at, ref = reference.text.partition("@")
    tail = at + ref or reference.text
    if written.startswith("'"):
        tail = tail.replace("'", "''")
    tail_start = start + written.rindex(tail)
    tail_end = tail_start + len(tail)
    if at:
        return _TextEdit(tail_start, tail_end, f"@{pin.value}")
    return _TextEdit(tail_end, tail_end, f"@{pin.value}")


def _comment_edit(text: str, place: int, reference: Reference, label: str) -> _TextEdit:
    """Put the label in place of a comment that only names a version, and before any other."""
    if existing := _ONE_WORD_COMMENT.match(text, place):
        old_ref = reference.text.partition("@")[2]
        if existing["word"] in (label, old_ref) or names_version(existing["word"]):
            return _TextEdit(*existing.span("word"), label)
    return _TextEdit(place, place, f" # {label}")
