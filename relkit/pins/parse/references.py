"""What a `uses` or an image points at, and which files of a repository the Actions runner reads for it."""

import posixpath
import re
from collections.abc import Set
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

from relkit.system.yaml_tree import Place

WORKFLOWS = ".github/workflows"
DOCKER = "docker://"
LENGTH_LIMIT = 1000
REFERENCE_LIMIT = 20_000

# In the order in which the runner looks for them.
_ACTION_FILES = ("action.yml", "action.yaml")
_DOCKERFILES = ("Dockerfile", "dockerfile")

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
        """Tell whether the ref is a whole commit SHA."""
        return bool(_COMMIT.fullmatch(self.ref))


@dataclass(frozen=True, slots=True)
class ContainerImage:
    """An image in a registry."""

    name: str
    tag: str | None
    digest: str | None


@dataclass(frozen=True, slots=True)
class LocalCall:
    """An action or reusable workflow that is named by its path."""

    path: str
    is_workflow: bool
    in_workspace: bool
    """A step's `./path` is in the job's workspace; the other forms are in the file's own repository."""
    replaced_on_line: int | None = None
    """The line of an earlier step that checks out other files over it."""


@dataclass(frozen=True, slots=True)
class Dockerfile:
    """The file that the runner builds an action's image from."""

    path: str
    """From the action's folder."""


@dataclass(frozen=True, slots=True)
class MalformedTarget:
    """Text that names no action or image."""

    expected: str


@dataclass(frozen=True, slots=True)
class UnknownTarget:
    """Something that cannot be told from the file."""

    why: str


ReferenceTarget: TypeAlias = (
    Action | ContainerImage | LocalCall | Dockerfile | MalformedTarget | UnknownTarget
)

FROM_EXPRESSION = UnknownTarget("its value is known only when the job runs")
_TOO_LONG = UnknownTarget(f"it is longer than the limit of {LENGTH_LIMIT:,} characters")


@dataclass(frozen=True, slots=True)
class Reference:
    """One place where a file names an action, a workflow or an image."""

    text: str
    target: ReferenceTarget
    place: Place
    editable: bool = True
    """False where a matrix value is only a part of the image, or has other uses too."""


class RunnerFile(NamedTuple):
    """A file that the runner reads: a workflow, an action's metadata, or a Dockerfile."""

    name: str
    """From the top of its repository."""
    is_dockerfile: bool = False


def parse_uses(text: str, *, is_workflow: bool) -> ReferenceTarget:
    """Parse the `uses` of a step or, with `is_workflow`, of a job."""
    if text.lower().startswith(DOCKER):
        return parse_image(text)
    if unknown := _unknown(text):
        return unknown
    slashed = text.replace("\\", "/")
    if slashed.startswith(("./", "$/")):
        in_workspace = slashed.startswith("./") and not is_workflow
        return LocalCall(_normalise(slashed[2:]), is_workflow, in_workspace)
    match = _ACTION.fullmatch(slashed)
    if match and text.isprintable():
        path = _normalise(match["path"]) if match["path"] else "."
        if path.partition("/")[0] != "..":
            return Action(match["repository"], path, match["ref"], is_workflow)
    return MalformedTarget("OWNER/REPO[/PATH]@COMMIT")


def parse_image(text: str) -> ReferenceTarget:
    """Parse the name of an image, with or without `docker://`."""
    if unknown := _unknown(text):
        return unknown
    if text.lower().startswith(DOCKER):
        text = text[len(DOCKER) :]
    if match := _IMAGE.fullmatch(text):
        return ContainerImage(match["name"], match["tag"], match["digest"])
    return MalformedTarget("IMAGE[:TAG]@sha256:DIGEST")


def parse_action_image(text: str) -> ReferenceTarget:
    """Parse an action's `runs.image`, which the runner builds if it is named like a Dockerfile."""
    if is_named_like_dockerfile(text) and not text.lower().startswith(DOCKER):
        return _unknown(text) or Dockerfile(text)
    return parse_image(text)


def is_yaml(path: str) -> bool:
    """Tell whether a file is named as YAML."""
    return path.lower().endswith((".yml", ".yaml"))


def is_action_file(path: str) -> bool:
    """Tell whether a file is named as an action's metadata."""
    return posixpath.basename(path).lower() in _ACTION_FILES


def is_named_like_dockerfile(path: str) -> bool:
    """Tell whether the runner would take this name for a Dockerfile's."""
    name = posixpath.basename(path).lower()
    return name.startswith("dockerfile.") or name.endswith("dockerfile")


def find_called_file(names: Set[str], path: str, *, is_workflow: bool) -> RunnerFile | None:
    """Return the one of a repository's files that the runner reads for a call to `path`."""
    if is_workflow:
        candidates = [RunnerFile(posixpath.normpath(path))]
    else:
        candidates = [
            RunnerFile(posixpath.normpath(posixpath.join(path, name)), name in _DOCKERFILES)
            for name in _ACTION_FILES + _DOCKERFILES
        ]
    return next((candidate for candidate in candidates if candidate.name in names), None)


def find_dockerfile(names: Set[str], action_file: str, dockerfile: Dockerfile) -> RunnerFile | None:
    """Return the one of a repository's files that an action's `runs.image` names."""
    name = posixpath.normpath(posixpath.join(posixpath.dirname(action_file), dockerfile.path))
    if name not in names:
        return None
    return RunnerFile(name, is_dockerfile=True)


def _unknown(text: str) -> UnknownTarget | None:
    if len(text) > LENGTH_LIMIT:
        return _TOO_LONG
    if "${{" in text:
        return FROM_EXPRESSION
    return None


def _normalise(path: str) -> str:
    return posixpath.normpath(path.lstrip("/"))
