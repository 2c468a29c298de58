"""The values that a job's static matrix gives an expression."""

import re
from collections import Counter
from functools import cached_property

from relkit.pins.references import LENGTH_LIMIT
from relkit.system.yaml_tree import COMPUTED_KEY, Node, Scalar, scalars, values

# GitHub's own limit on the jobs of a matrix.
JOB_LIMIT = 256

_EXPRESSION = re.compile(r"\$\{\{\s*matrix\.([\w.-]+)\s*\}\}", re.IGNORECASE)
_MENTION = re.compile(r"\bmatrix(?:\.([\w.-]+)|\s*[\[)}])", re.IGNORECASE)


class Matrix:
    def __init__(self, job: Node) -> None:
        self._job = job
        self._tables = [table for strategy in values(job, "strategy") for table in values(strategy, "matrix")]

    def whole_values(self, text: str) -> list[Node] | None:
        """The values of a text that is one `${{ matrix.KEY }}` and no more, if they are all known."""
        match = _EXPRESSION.fullmatch(text)
        return self._values(match[1]) if match else None

    def expansions(self, text: str) -> list[str] | None:
        """Each text that the matrix can make of one with expressions in it, if they are all known."""
        first, *rest = _EXPRESSION.split(text)
        if not rest or len(text) > LENGTH_LIMIT:
            return None
        made = [first]
        for path, between in zip(rest[::2], rest[1::2], strict=True):
            texts = self._texts(path)
            if not 0 < len(made) * len(texts) <= JOB_LIMIT:
                return None
            made = [start + value + between for start in made for value in texts]
        return made if max(map(len, made)) <= LENGTH_LIMIT else None

    def is_sole_use(self, text: str) -> bool:
        """Whether nothing else in the job would change with the values of this `${{ matrix.KEY }}`."""
        keys = _MENTION.findall(text)[0].lower().split(".")
        uses = sum(self._mentions[".".join(keys[:length])] for length in range(len(keys) + 1))
        return uses == 1 and not any(values(table, "exclude") for table in self._tables)

    @cached_property
    def _mentions(self) -> Counter[str]:
        return Counter(key.lower() for scalar in scalars(self._job) for key in _MENTION.findall(scalar.value))

    def _texts(self, path: str) -> list[str]:
        found = self._values(path) or []
        texts = [node.value for node in found if isinstance(node, Scalar) and len(node.value) <= LENGTH_LIMIT]
        return list(dict.fromkeys(texts)) if len(texts) == len(found) else []

    def _values(self, path: str) -> list[Node] | None:
        if self._rows is None:
            return None
        found = self._rows
        for key in path.lower().split("."):
            if not all(_is_written_out(node) for node in found):
                return None
            found = [value for node in found for value in values(node, key)]
        return found if 0 < len(found) <= JOB_LIMIT else None

    @cached_property
    def _rows(self) -> list[Node] | None:
        """A mapping for each value of an axis and each `include` entry. An expression stands as its text."""
        rows: list[Node] = []
        for table in self._tables:
            if not (isinstance(table, dict) and _is_written_out(table)):
                return None
            for key, axes in table.items():
                given = [value for axis in axes for value in (axis if isinstance(axis, list) else [axis])]
                if key != "exclude":
                    rows.extend(given if key == "include" else ({key: [value]} for value in given))
        return rows if len(rows) <= JOB_LIMIT else None


def _is_written_out(node: Node) -> bool:
    """False for an expression, and for a mapping to which an expression adds keys."""
    return isinstance(node, dict) and COMPUTED_KEY not in node
