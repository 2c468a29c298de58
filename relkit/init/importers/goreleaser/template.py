"""Evaluates the common forms of Go's templates, with GoReleaser's functions.

What only a release knows, such as its version, is carried through as a mark that becomes one of relkit's
placeholders. Whatever would depend on a mark's value is refused, so a result is never a guess.
"""

import json
import posixpath
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from relkit.model.placeholders import placeholders_in

LONGEST_TEXT = 20_000

_MARK = re.compile(r"\0([a-z]+)\0")
_STRING = r'"(?:[^"\\]|\\.)*"|`[^`]*`'
_ACTION = re.compile(
    rf"\{{\{{(?P<trim_before>-\s)?(?P<code>/\*.*?\*/|(?:{_STRING}|[^\"`])*?)(?P<trim_after>\s-)?\}}\}}",
    re.DOTALL,
)
_TOKEN = re.compile(rf"{_STRING}|:=|[()|=]|[^\s()|=:\"`]+|\S")
_LAYOUTS = {"2006-01-02": "date", "2006-01-02T15:04:05Z07:00": "datetime", "2006-01-02T15:04:05Z": "datetime"}
# These may be 0, which a template takes for false.
_NUMBERS = ("major", "minor", "patch")


class TemplateError(ValueError):
    """A template that cannot be evaluated without a release, or by this evaluator."""


def mark(placeholder: str) -> str:
    """Return the value that stands for one of relkit's placeholders."""
    return f"\0{placeholder}\0"


def format_time(layout: str) -> str:
    """Return the release's time in one of Go's layouts."""
    if layout not in _LAYOUTS:
        raise TemplateError(f"it writes a time as {layout!r}, and relkit has {{date}} and {{datetime}}")
    return mark(_LAYOUTS[layout])


def evaluate(template: str, fields: Mapping[str, Any]) -> str:
    """Return a template's text, with marks in it."""
    if "\0" in template or len(template) > LONGEST_TEXT:
        raise TemplateError("it is too long, or holds a NUL character")
    try:
        return _Evaluation(fields).run(_parse(template), fields)
    except RecursionError as error:
        raise TemplateError("it is nested too deeply") from error


def with_placeholders(marked: str) -> str:
    """Turn marks into placeholders, or refuse a text that relkit.toml would read in another way."""
    text = _MARK.sub(r"{\1}", marked)
    if placeholders_in(text) != _MARK.findall(marked) or placeholders_in(_MARK.sub(" ", marked)):
        raise TemplateError("relkit would misread its braces")
    return text


@dataclass
class _Block:
    """An `if` or a `with`."""

    keyword: str
    condition: list[str]
    body: list["_Node"] = field(default_factory=list)
    otherwise: list["_Node"] = field(default_factory=list)
    is_chained: bool = False
    """Whether it is an `else if`, which shares its `end`."""


_Node = str | list[str] | _Block
"""Plain text, the tokens of an action, or a block."""


def _parse(template: str) -> list[_Node]:
    top: list[_Node] = []
    nodes = top
    open_blocks: list[tuple[_Block, list[_Node]]] = []
    for piece in _pieces(template):
        if isinstance(piece, str) or piece[0] not in ("if", "with", "else", "end"):
            nodes.append(piece)
            continue
        if piece[0] in ("else", "end") and not open_blocks:
            raise TemplateError(f"its {piece[0]} belongs to no if or with")
        if piece[0] == "end":
            block, nodes = open_blocks.pop()
            while block.is_chained:
                block, nodes = open_blocks.pop()
            continue
        is_chained = piece[0] == "else"
        if is_chained:
            nodes = open_blocks[-1][0].otherwise
            del piece[0]
        if piece:
            block = _Block(piece[0], piece[1:], is_chained=is_chained)
            nodes.append(block)
            open_blocks.append((block, nodes))
            nodes = block.body
    if open_blocks:
        raise TemplateError("it lacks an end")
    return top


def _pieces(template: str) -> list[str | list[str]]:
    """Split a template into its texts, trimmed as the actions ask, and the tokens of each action."""
    pieces: list[str | list[str]] = []
    rest = template
    while "{{" in rest:
        text = rest[: rest.index("{{")]
        action = _ACTION.match(rest, len(text))
        if action is None:
            raise TemplateError("an action is not closed")
        pieces.append(text.rstrip() if action["trim_before"] else text)
        if not action["code"].startswith("/*"):
            pieces.append(_TOKEN.findall(action["code"]) or ["nothing"])
        rest = rest[action.end() :]
        if action["trim_after"]:
            rest = rest.lstrip()
        if pieces[-1][:1] in (["range"], ["define"], ["template"], ["block"]):
            raise TemplateError(f"it uses {pieces[-1][0]}")
    return [*pieces, rest]


class _Evaluation:
    def __init__(self, fields: Mapping[str, Any]) -> None:
        self._variables: dict[str, Any] = {"$": fields}
        env = fields.get("Env", {})
        self._functions: dict[str, Callable[..., Any]] = _FUNCTIONS | {
            "isEnvSet": lambda name: bool(_index(env, name)),
            "envOrDefault": lambda name, _default: _index(env, name),
        }

    def run(self, nodes: list[_Node], dot: Any) -> str:
        text = ""
        for node in nodes:
            if isinstance(node, str):
                text += node
            elif isinstance(node, _Block):
                text += self._block(node, dot)
            elif node[1:2] in ([":="], ["="]):
                self._assign(node[0], node[1], self._pipeline(node[2:], dot))
            else:
                text += _printed(self._pipeline(node, dot))
            _require_short(len(text))
        return text

    def _assign(self, name: str, operator: str, value: Any) -> None:
        if operator == ":=" and name in self._variables:
            raise TemplateError(f"it declares {name} twice")
        self._variables[name] = value

    def _block(self, block: _Block, dot: Any) -> str:
        value = self._pipeline(block.condition, dot)
        if not _is_true(value):
            return self.run(block.otherwise, dot)
        if block.keyword == "with":
            return self.run(block.body, value)
        return self.run(block.body, dot)

    def _pipeline(self, tokens: list[str], dot: Any) -> Any:
        piped: list[Any] = []
        for command in _commands(tokens):
            piped = [self._command(command, piped, dot)]
        return piped[0]

    def _command(self, operands: list[str | list[str]], piped: list[Any], dot: Any) -> Any:
        first, *rest = operands
        if first in ("and", "or") and not piped:
            # Go stops at the first operand that settles it.
            value = None
            for operand in rest:
                value = self._operand(operand, dot)
                if _is_true(value) == (first == "or"):
                    break
            return value
        function = self._functions.get(str(first)) or self._operand(first, dot)
        arguments = [*(self._operand(operand, dot) for operand in rest), *piped]
        if not arguments and not callable(function):
            return function
        try:
            value = function(*arguments)
        except TemplateError:
            raise
        except (TypeError, AttributeError, ValueError) as error:
            raise TemplateError(f"{first} cannot take those arguments") from error
        _require_short(len(str(value)))
        return value

    def _operand(self, operand: str | list[str], dot: Any) -> Any:
        if isinstance(operand, list):
            return self._pipeline(operand, dot)
        if operand[0] in '"`':
            return _string(operand)
        if re.fullmatch("0|-?[1-9][0-9]{0,17}|true|false", operand):
            return json.loads(operand)
        start, *names = operand.rstrip(".").split(".")
        if start and start not in self._variables:
            raise TemplateError(f"it uses {start}")
        value = self._variables[start] if start else dot
        for name in names:
            if not isinstance(value, Mapping) or name not in value:
                raise TemplateError(f"it uses {operand}, whose value relkit cannot know")
            value = value[name]
        return value


def _commands(tokens: list[str]) -> list[list[str | list[str]]]:
    """Split a pipeline at each `|`. What stands in parentheses is one operand."""
    commands: list[list[str | list[str]]] = [[]]
    inner: list[str] = []
    depth = 0
    for token in tokens:
        depth += (token == "(") - (token == ")")
        if depth > 0:
            inner.append(token)
        elif token == ")":
            commands[-1].append(inner[1:])
            inner = []
        elif token == "|":
            commands.append([])
        else:
            commands[-1].append(token)
    if depth or not all(commands):
        raise TemplateError("an action is incomplete")
    return commands


def _string(literal: str) -> str:
    if literal[0] == "`":
        return literal[1:-1]
    try:
        text: str = json.loads(literal)
    except ValueError as error:
        raise TemplateError(f"it has an unusual escape in {literal}") from error
    if re.search(r"[\0\ud800-\udfff]", text):
        raise TemplateError(f"it has an unusual escape in {literal}")
    return text


def _require_short(length: int) -> None:
    if length > LONGEST_TEXT:
        raise TemplateError("its result is too long")


def _printed(value: Any) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    if not isinstance(value, str | int):
        raise TemplateError("it prints something that is not text")
    return str(value)


def _is_true(value: Any) -> bool:
    if value in map(mark, _NUMBERS):
        _known(value)
    return bool(value)


def _known(value: Any) -> Any:
    """Return a value, or refuse one that only a release knows."""
    if isinstance(value, str) and (found := _MARK.search(value)):
        raise TemplateError(f"it computes with the release's {found[1]}")
    return value


def _index(collection: Any, key: Any) -> Any:
    try:
        return _known(collection)[_known(key)]
    except LookupError as error:
        raise TemplateError(f"it uses {key}, whose value relkit cannot know") from error


def _has_plain_marks(text: str) -> bool:
    """Tell whether a text's marks stand only for lower-case letters, digits, dots and hyphens."""
    return set(_MARK.findall(text)) <= {"version", "commit", "shortcommit", "date", "timestamp", *_NUMBERS}


def _replace(text: str, old: str, new: str) -> str:
    if not _has_plain_marks(text) or re.search("[0-9a-z.-]|^$", _known(old)):
        _known(text)
    _require_short(text.count(old) * len(new))
    return text.replace(old, new)


def _trim_prefix(text: str, prefix: str) -> str:
    head, *marked = text.split("\0")
    if marked and _known(prefix).startswith(head) and prefix != head:
        # Every version starts with a digit.
        if marked[0] != "version" or prefix[len(head)].isdigit():
            _known(text)
        return text
    return text.removeprefix(_known(prefix))


def _trim_suffix(text: str, suffix: str) -> str:
    tail = text.rpartition("\0")[2]
    if _known(suffix).endswith(tail) and suffix != tail:
        _known(text)
    return text.removesuffix(suffix)


def _lower(text: str) -> str:
    if not _has_plain_marks(text):
        _known(text)
    return text.lower()


def _title(text: str) -> str:
    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9]*([ -][A-Za-z][A-Za-z0-9]*)*|", _known(text)):
        raise TemplateError(f"it asks for the title case of {text!r}")
    return re.sub(r"\w+", lambda word: word[0].capitalize(), text)


def _printf(layout: str, *values: Any) -> str:
    first, *rest = re.split(r"%[svd]", _known(layout))
    if len(rest) != len(values) or "%" in "".join([first, *rest]):
        raise TemplateError(f"it formats with {layout!r}")
    _require_short(sum(len(_printed(value)) for value in values))
    return first + "".join(_printed(value) + text for value, text in zip(values, rest, strict=True))


_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "eq": lambda first, *others: _known(first) in map(_known, others),
    "ne": lambda first, second: _known(first) != _known(second),
    "not": lambda value: not _is_true(value),
    "index": _index,
    "print": lambda *texts: "".join(texts),
    "printf": _printf,
    "replace": _replace,
    "trimprefix": _trim_prefix,
    "trimsuffix": _trim_suffix,
    "trim": str.strip,
    "tolower": _lower,
    "toupper": lambda text: _known(text).upper(),
    "title": _title,
    "contains": lambda text, part: _known(part) in _known(text),
    "split": lambda text, separator: _known(text).split(_known(separator)),
    "base": lambda path: posixpath.basename(path.rstrip("/")),
    "dir": lambda path: posixpath.dirname(path) or ".",
    "map": lambda *pairs: dict(zip(map(_known, pairs[::2]), pairs[1::2], strict=False)),
    "indexOrDefault": lambda table, key, default: table.get(_known(key), default),
    "time": format_time,
}
