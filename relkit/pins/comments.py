"""Where the comment that belongs to a reference stands, or can be put."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

import yaml

from relkit.pins.references import Action, Reference

# The second part skips what Renovate, pin-github-action and ratchet write before a version.
_COMMENT = re.compile(r"[ \t]*#[ \t]*(?:tag=|pin ?@|ratchet:[^@\s]*@)?(?P<word>[^\s#,;]+)")

_BLOCK_HEADER = re.compile(r"[|>][-+0-9]*")


def comment_places(text: str, references: Sequence[Reference]) -> dict[Reference, int]:
    """For each action, the offset at which the YAML of its line ends.

    An action has none if it shares its line with another, or if a value runs on from there to the next line.
    """
    actions = {item.place.end: item for item in references if isinstance(item.target, Action)}
    line_of: dict[Reference, int] = {}
    end_of_line: dict[int, int | None] = {}
    for token in _written_tokens(text) if actions else ():
        start, end = token.start_mark, token.end_mark
        is_scalar = isinstance(token, yaml.ScalarToken)
        if is_scalar and (header := _BLOCK_HEADER.match(text, start.index)):
            line, place = start.line, header.end()
        else:
            end_of_line[start.line] = None
            line, place = end.line, end.index
        end_of_line[line] = place
        if is_scalar and end.index in actions:
            line_of[actions[end.index]] = line
    sharing = Counter(line_of.values())
    places = {action: end_of_line[line] for action, line in line_of.items() if sharing[line] == 1}
    return {action: place for action, place in places.items() if place is not None}


def first_words(text: str, references: Sequence[Reference]) -> dict[Reference, str]:
    """How each action's comment starts."""
    matches = {
        action: _COMMENT.match(text, place) for action, place in comment_places(text, references).items()
    }
    return {action: match["word"].rstrip(".:") for action, match in matches.items() if match}


def _written_tokens(text: str) -> Iterator[Any]:
    tokens = yaml.scan(text, yaml.CBaseLoader)
    return (token for token in tokens if token.end_mark.index > token.start_mark.index)
