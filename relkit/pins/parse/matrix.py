"""The values that a job's static matrix gives an expression."""

import re
from collections import Counter
from functools import cached_property

from relkit.pins.parse.references import LENGTH_LIMIT
from relkit.system.yaml_tree import COMPUTED_KEY, Node, Scalar, scalars, values

# GitHub's own limit on the jobs of a matrix.
JOB_LIMIT = 256

_EXPRESSION = re.compile(r"\$\{\{\s*matrix\.([\w.-]+)\s*\}\}", re.IGNORECASE)
_MENTION = re.compile(r"\bmatrix(?:\.([\w.-]+)|\s*[\[)}])", re.IGNORECASE)


class Matrix:
    """The matrix of one job. Each method gives an empty list unless every value is known."""

    def __init__(self, job: Node) -> None:
        self._job = job
        self._tables = [table for strategy in values(job, "strategy") for table in values(strategy, "matrix")]

    def whole_values(self, text: str) -> list[Node]:
        """Return the values of a text that is one `${{ matrix.KEY }}` and no more."""
        if match := _EXPRESSION.fullmatch(text):
            return self._values(match[1])
        return []

    def expansions(self, text: str) -> list[str]:
        """Return every text that the matrix can make of one with expressions in it."""
        first, *rest = _EXPRESSION.split(text)
        if not rest or len(text) > LENGTH_LIMIT:
            return []
        expanded = [first]
        for path, following in zip(rest[::2], rest[1::2], strict=True):
            texts = self._texts(path)
            if not 0 < len(expanded) * len(texts) <= JOB_LIMIT:
                return []
            expanded = [start + value + following for start in expanded for value in texts]
        if max(map(len, expanded)) > LENGTH_LIMIT:
            return []
        return expanded

    def is_sole_use(self, text: str) -> bool:
        """Tell whether nothing else in the job would change with the values of this `${{ matrix.KEY }}`."""
        keys = _MENTION.findall(text)[0].lower().split(".")
        uses = sum(self._mentions[".".join(keys[:length])] for length in range(len(keys) + 1))
        return uses == 1 and not any(values(table, "exclude") for table in self._tables)

    @cached_property
    def _mentions(self) -> Counter[str]:
        return Counter(key.lower() for scalar in scalars(self._job) for key in _MENTION.findall(scalar.value))

    def _texts(self, path: str) -> list[str]:
        texts = []
        for node in self._values(path):
            if not isinstance(node, Scalar) or len(node.value) > LENGTH_LIMIT:
                return []
            texts.append(node.value)
        return list(dict.fromkeys(texts))

    def _values(self, path: str) -> list[Node]:
        found = self._rows
        for key in path.lower().split("."):
            if not all(_is_written_out(node) for node in found):
                return []
            found = [value for node in found for value in values(node, key)]
        if len(found) > JOB_LIMIT:
            return []
        return found

    @cached_property
    def _rows(self) -> list[Node]:
        """List a mapping for each value of an axis, and each `include` entry. An expression stays text."""
        rows: list[Node] = []
        for table in self._tables:
            if not (isinstance(table, dict) and _is_written_out(table)):
                return []
            for key, axes in table.items():
                given = [value for axis in axes for value in _as_list(axis)]
                if key == "include":
                    rows.extend(given)
                elif key != "exclude":
                    rows.extend({key: [value]} for value in given)
        if len(rows) > JOB_LIMIT:
            return []
        return rows


def _as_list(node: Node) -> list[Node]:
    if isinstance(node, list):
        return node
    return [node]


def _is_written_out(node: Node) -> bool:
    """Return False for an expression, and for a mapping to which an expression adds keys."""
    return isinstance(node, dict) and COMPUTED_KEY not in node
