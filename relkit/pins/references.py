"""What the value of `uses` or `image` points at."""

import posixpath
import re
from dataclasses import dataclass
from typing import TypeAlias

from relkit.system.yaml_tree import Place

LENGTH_LIMIT = 1000
DOCKER = "docker://"
# Not `str.strip`'s own set: a branch's name may end in a space from outside ASCII.
BLANKS = " \t\r\n"

_COMMIT = re.compile("[0-9a-fA-F]{40}")
_NAME = r"(?!\.\.?[/@])[\w.-]+"
_ACTION = re.compile(rf"(?P<repository>{_NAME}/{_NAME})(/(?P<path>[^@]*))?@(?P<ref>\S+)", re.ASCII)
_IMAGE = re.compile(
    r"(?P<name>(\w[\w.-]*(:\d+)?/)?\w[\w.-]*(/\w[\w.-]*)*)(:(?P<tag>\w[\w.-]*))?"
    r"(@(?P<digest>sha256:[0-9a-fA-F]{64}))?",
    re.ASCII,
)


@dataclass(frozen=True, slots=True)
class Action:
    """An action or reusable workflow in a repository that it names."""

    repository: str
    path: str
    ref: str
    is_workflow: bool

    @property
    def is_pinned(self) -> bool:
        return bool(_COMMIT.fullmatch(self.ref))


@dataclass(frozen=True, slots=True)
class Image:
    name: str
    tag: str | None
    digest: str | None


@dataclass(frozen=True, slots=True)
class Local:
    path: str
    is_workflow: bool
    in_workspace: bool
    """A step's `./path` is in the job's workspace; the other forms are in the file's own repository."""


@dataclass(frozen=True, slots=True)
class Dockerfile:
    pass


@dataclass(frozen=True, slots=True)
class Malformed:
    expected: str


@dataclass(frozen=True, slots=True)
class Unknown:
    why: str


Target: TypeAlias = Action | Image | Local | Dockerfile | Malformed | Unknown

FROM_EXPRESSION = Unknown("its value is known only when the job runs")
_TOO_LONG = Unknown(f"it is longer than the limit of {LENGTH_LIMIT:,} characters")


@dataclass(frozen=True, slots=True)
class Reference:
    text: str
    target: Target
    place: Place
    editable: bool = True
    """False where a matrix value is only a part of the image, or has other uses too."""


def parse_uses(text: str, *, is_workflow: bool) -> Target:
    if text.lower().startswith(DOCKER):
        return parse_image(text)
    if unknown := _unknown(text):
        return unknown
    slashed = text.replace("\\", "/")
    if slashed.startswith(("./", "$/")):
        return Local(_normal(slashed[2:]), is_workflow, in_workspace=text[0] == "." and not is_workflow)
    match = _ACTION.fullmatch(slashed)
    path = _normal(match["path"] or "") if match else "."
    if not match or not text.isprintable() or path.partition("/")[0] == "..":
        return Malformed("OWNER/REPO[/PATH]@COMMIT")
    return Action(match["repository"], path, match["ref"], is_workflow)


def parse_image(text: str) -> Target:
    if unknown := _unknown(text):
        return unknown
    match = _IMAGE.fullmatch(text[len(DOCKER) :] if text.lower().startswith(DOCKER) else text)
    return (
        Image(match["name"], match["tag"], match["digest"])
        if match
        else Malformed("IMAGE[:TAG]@sha256:DIGEST")
    )


def parse_action_image(text: str) -> Target:
    """The `runs.image` of an action, which the runner builds if it is named like a Dockerfile."""
    name = text.lower().rpartition("/")[2]
    is_built = name.startswith("dockerfile.") or name.endswith("dockerfile")
    return Dockerfile() if is_built and not text.lower().startswith(DOCKER) else parse_image(text)


def _unknown(text: str) -> Unknown | None:
    if len(text) > LENGTH_LIMIT:
        return _TOO_LONG
    return FROM_EXPRESSION if "${{" in text else None


def _normal(path: str) -> str:
    return posixpath.normpath(path.lstrip("/"))
