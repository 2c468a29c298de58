"""Finds the images that building a Dockerfile pulls, by BuildKit's rules.

The Actions runner passes no build arguments, so an ARG's default is its value.
"""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import takewhile

from relkit.pins.parse.references import (
    LENGTH_LIMIT,
    REFERENCE_LIMIT,
    Reference,
    UnknownTarget,
    parse_image,
)
from relkit.system.errors import InputError
from relkit.system.files import KIB
from relkit.system.yaml_tree import Place

DOCKERFILE_LIMIT = 256 * KIB

_INSTRUCTION = re.compile(
    "ADD|ARG|CMD|COPY|ENTRYPOINT|ENV|EXPOSE|FROM|HEALTHCHECK|LABEL|MAINTAINER|RUN|SHELL|STOPSIGNAL|USER"
    "|VOLUME|WORKDIR"
)
_DIRECTIVE = re.compile(r"\s*#\s*(?P<key>syntax|escape|check)\s*=\s*(?P<value>\S+)", re.IGNORECASE)
_HEREDOC = re.compile(r"[0-9]*<<(?P<strips_tabs>-?)\s*(?P<name>[^<]+)")
_MOUNT_SOURCE = re.compile(r"(?:^--mount=|,)from=(?P<source>[^,]+)", re.IGNORECASE)
_VARIABLE = re.compile(r"\$(?P<bare>\w+)|\$\{(?P<name>\w+)(?:(?P<operator>:?[-+])(?P<word>[^${}]*))?\}")
_MENTION = re.compile(r"\$\{?(\w+)")
_PLATFORM_VARIABLE = re.compile("(BUILD|TARGET)(PLATFORM|OS|OSVERSION|ARCH|VARIANT|STAGE)")

# A `$` that is left after expansion marks a value as unknown.
_UNKNOWN_VALUE = "$"
_FROM_VARIABLE = UnknownTarget("its value is known only when the image is built")


@dataclass
class _Span:
    """Text that may be spread over several lines, with the offset in the file of each character."""

    line: int
    text: str = ""
    offsets: list[int] = field(default_factory=list)

    def part(self, start: int, end: int | None = None) -> "_Span":
        return _Span(self.line, self.text[start:end], self.offsets[start:end])

    def without(self, characters: str) -> "_Span":
        kept = [index for index, character in enumerate(self.text) if character not in characters]
        text = "".join(self.text[index] for index in kept)
        return _Span(self.line, text, [self.offsets[index] for index in kept])

    @property
    def place(self) -> Place:
        return Place(self.line, self.offsets[0], self.offsets[-1] + 1)


@dataclass(frozen=True)
class _Instruction:
    line: int
    name: str
    flags: list[_Span]
    arguments: list[_Span]


def find_images(text: str, source: str) -> list[Reference]:
    """List the images of `# syntax=`, FROM, `COPY --from` and `RUN --mount=from=`, in the file's order.

    A digest belongs at the end of each one's place.
    """
    lines = _split_lines(text)
    instructions = list(_InstructionReader(lines, source).read())
    stages = [instruction for instruction in instructions if instruction.name == "FROM"]
    if not stages:
        raise InputError(f"{source} has no FROM, so it is no Dockerfile")
    found = [
        *_syntax_images(lines),
        *_base_images(stages, _BuildArguments(instructions, text)),
        *_copied_images(instructions, stages),
    ]
    if len(found) > REFERENCE_LIMIT:
        raise InputError(f"{source} holds more than the limit of {REFERENCE_LIMIT:,} references")
    return sorted(dict.fromkeys(found), key=lambda reference: reference.place.start)


def _syntax_images(lines: list[_Span]) -> Iterator[Reference]:
    """Yield the frontend's image, which runs the whole build. Only this directive may follow a `#!` line."""
    if lines[0].text.startswith("#!"):
        lines = lines[1:]
    if frontend := _directives(lines).get("syntax"):
        yield _image_reference(frontend.text, frontend)


def _base_images(stages: list[_Instruction], arguments: "_BuildArguments") -> Iterator[Reference]:
    earlier_stages: set[str] = set()
    for stage in stages:
        written = stage.arguments[0]
        image = arguments.expand(written.text)
        if image != "scratch" and image.lower() not in earlier_stages:
            yield _image_reference(image, arguments.default_that_is(written.text) or written)
        earlier_stages |= _stage_names([stage])


def _copied_images(instructions: list[_Instruction], stages: list[_Instruction]) -> Iterator[Reference]:
    not_images = {"scratch", *_stage_names(stages)}
    for instruction in instructions:
        for flag in instruction.flags:
            sources = []
            if flag.text.startswith("--mount="):
                sources = [flag.part(*match.span("source")) for match in _MOUNT_SOURCE.finditer(flag.text)]
            elif match := re.fullmatch("--from=(?![0-9]+$)(.+)", flag.text):  # A number is a stage's.
                sources = [flag.part(*match.span(1))]
            for source in sources:
                if source.text.lower() not in not_images:
                    yield _image_reference(source.text, source)


def _stage_names(stages: list[_Instruction]) -> set[str]:
    """Return the names in `FROM IMAGE AS NAME`."""
    return {stage.arguments[2].text.lower() for stage in stages if len(stage.arguments) == 3}


def _image_reference(image: str, written: _Span) -> Reference:
    if _UNKNOWN_VALUE in image:
        return Reference(written.text[:LENGTH_LIMIT], _FROM_VARIABLE, written.place)
    return Reference(image[:LENGTH_LIMIT], parse_image(image), written.place)


class _BuildArguments:
    """The ARGs before the first FROM, which alone can stand in a FROM."""

    def __init__(self, instructions: list[_Instruction], text: str) -> None:
        self._values: dict[str, str] = {}
        self._defaults: dict[str, _Span] = {}
        for instruction in takewhile(lambda instruction: instruction.name != "FROM", instructions):
            for argument in instruction.arguments:
                name, equals, default = argument.text.partition("=")
                if instruction.name == "ARG" and equals:
                    self._values[name] = self.expand(default)
                    self._defaults[name] = argument.part(len(name) + 1)
        bases = (instruction.arguments[0].text for instruction in instructions if instruction.name == "FROM")
        self._other_uses = Counter(_MENTION.findall(text)) - Counter(map(_sole_variable, bases))

    def expand(self, text: str) -> str:
        """Fill in the variables. The result holds a `$` if one of them is unknown."""
        if len(text) > LENGTH_LIMIT:
            return _UNKNOWN_VALUE
        expanded = _VARIABLE.sub(self._substitute, text)
        if len(expanded) > LENGTH_LIMIT:
            return _UNKNOWN_VALUE
        return expanded

    def default_that_is(self, image: str) -> _Span | None:
        """Return the default that is this whole image, if a digest there would change nothing else."""
        name = _sole_variable(image)
        default = self._defaults.get(name)
        if default is None or not default.text or self._other_uses[name]:
            return None
        return default

    def _substitute(self, match: re.Match[str]) -> str:
        name, operator = match["bare"] or match["name"], match["operator"] or ""
        value = self._values.get(name, "")
        if _PLATFORM_VARIABLE.fullmatch(name) or _UNKNOWN_VALUE in value:
            return _UNKNOWN_VALUE
        is_set = bool(value) or (name in self._values and not operator.startswith(":"))
        if (operator.endswith("-") and not is_set) or (operator.endswith("+") and is_set):
            return match["word"]
        return value


def _sole_variable(text: str) -> str:
    """Return the name in a text that is one `$NAME` or `${NAME}`, or else nothing."""
    match = _VARIABLE.fullmatch(text)
    if match is None or match["operator"]:
        return ""
    return match["bare"] or match["name"]


class _InstructionReader:
    """Joins continued lines into instructions, and passes over comments and here-documents."""

    def __init__(self, lines: list[_Span], source: str) -> None:
        self._lines = iter(lines)
        self._source = source
        self._escape = "\\"
        if (directive := _directives(lines).get("escape")) and directive.text == "`":
            self._escape = "`"
        escape = re.escape(self._escape)
        self._continuation = re.compile(rf"(?<!{escape}){escape}[ \t]*+$")
        quoted = rf"""'[^']*+'|"(?:{escape}.|[^"])*+\""""
        self._word = re.compile(rf"(?:{escape}.|{quoted}|<<-?[ \t]*|\S)++")

    def read(self) -> Iterator[_Instruction]:
        while (joined := self._join_next()) is not None:
            words = [joined.part(*match.span()) for match in self._word.finditer(joined.text)]
            if len(words) > 1 and words[0].text.upper() == "ONBUILD":
                words = words[1:]
            if not words:
                continue
            instruction = self._instruction(joined.line, words)
            yield instruction
            if instruction.name in ("RUN", "COPY", "ADD"):
                self._skip_heredocs(words)

    def _join_next(self) -> _Span | None:
        parts = []
        for line in self._lines:
            if not line.text.strip() or line.text.lstrip().startswith("#"):
                continue
            continuation = self._continuation.search(line.text)
            if continuation is None:
                parts.append(line)
                break
            parts.append(line.part(0, continuation.start()))
        if not parts:
            return None
        offsets = [offset for part in parts for offset in part.offsets]
        return _Span(parts[0].line, "".join(part.text for part in parts), offsets)

    def _instruction(self, line: int, words: list[_Span]) -> _Instruction:
        name = words[0].text.upper()
        # A line that was misread, or is meant for another frontend, must not hide an image.
        if not _INSTRUCTION.fullmatch(name):
            raise self._error(line, f"{words[0].text[:40]} is no instruction that relkit knows")
        unquoted = [word.without(f"'\"{self._escape}") for word in words[1:]]
        flags = list(takewhile(lambda word: word.text.startswith("--"), unquoted))
        arguments = unquoted[len(flags) :]
        if name == "FROM" and not (len(arguments) in (1, 3) and arguments[0].text):
            raise self._error(line, "write it as FROM IMAGE, or FROM IMAGE AS NAME")
        return _Instruction(line, name, flags, arguments)

    def _skip_heredocs(self, words: list[_Span]) -> None:
        for word in words:
            if heredoc := _HEREDOC.fullmatch(word.text):
                name = re.sub(r"""['"\\]""", "", heredoc["name"])
                indent = "\t" * len(heredoc["strips_tabs"])
                if not any(line.text.lstrip(indent) == name for line in self._lines):
                    raise self._error(word.line, f"the here-document {name[:40]} never ends")

    def _error(self, line: int, problem: str) -> InputError:
        return InputError(f"{self._source}, line {line}: {problem}")


def _split_lines(text: str) -> list[_Span]:
    lines = []
    start = 0
    for number, whole_line in enumerate(text.split("\n"), 1):
        line = whole_line.rstrip("\r")
        lines.append(_Span(number, line, list(range(start, start + len(line)))))
        start += len(whole_line) + 1
    return lines


def _directives(lines: list[_Span]) -> dict[str, _Span]:
    """Return the values of the directives, such as `# escape=`, which count only at the very top."""
    found: dict[str, _Span] = {}
    for line in lines:
        match = _DIRECTIVE.match(line.text)
        if match is None:
            break
        found.setdefault(match["key"].lower(), line.part(*match.span("value")))
    return found
