"""The verdict on one reference, from its text and the exceptions alone."""

import re
from collections.abc import Sequence
from fnmatch import fnmatchcase
from typing import TYPE_CHECKING, NamedTuple, TypeAlias

from relkit.model.report import Result, Status
from relkit.pins.parse.references import (
    DOCKER,
    Action,
    ContainerImage,
    Dockerfile,
    LocalCall,
    MalformedTarget,
    Reference,
    UnknownTarget,
)

if TYPE_CHECKING:
    from relkit.config.pins import PinException

Exceptions: TypeAlias = Sequence["PinException"]

CHECK = "pin"

_SLSA_GENERATOR = "slsa-framework/slsa-github-generator"


class PinVerdict(NamedTuple):
    """What was found, and how to fix it."""

    status: Status
    finding: str
    fix: str = ""

    @property
    def detail(self) -> str:
        """Return both as one sentence."""
        if self.fix:
            return f"{self.finding}; {self.fix}"
        return self.finding

    def as_result(self, file: str, reference: Reference | None = None) -> Result:
        """Return the report's row for a reference or, with none, for the whole file."""
        if reference is None:
            return Result(CHECK, self.status, file, self.detail, file)
        return Result(CHECK, self.status, reference.text, self.detail, file, reference.place.line)


_PINNED_TO_COMMIT = PinVerdict(Status.PASS, "pinned to a commit")


def judge(reference: Reference) -> PinVerdict:
    """Judge a reference by its text. A local call or a Dockerfile is judged as one that was not found."""
    match reference.target:
        case Action() as action:
            return _judge_action(action)
        case ContainerImage(digest=None) if reference.editable:
            return PinVerdict(Status.FAIL, "not pinned to a digest", "run `relkit pin`")
        case ContainerImage(digest=None):
            return PinVerdict(Status.FAIL, "not pinned to a digest", "add @sha256:DIGEST in the matrix")
        case ContainerImage():
            return PinVerdict(Status.PASS, "pinned to a digest")
        case MalformedTarget(expected):
            return PinVerdict(Status.FAIL, "not pinned", f"write it as {expected}")
        case UnknownTarget(why):
            return PinVerdict(Status.UNCHECKED, why, "write it out, or add an exception to [pins]")
        case LocalCall(replaced_on_line=int(line)):
            return PinVerdict(
                Status.UNCHECKED,
                f"line {line} checks out another repository or ref over it, so what it runs is unknown",
                "give that checkout another `path`, write $/ for ./, or add an exception to [pins]",
            )
        case LocalCall() | Dockerfile():
            return PinVerdict(
                Status.UNCHECKED,
                "not among the repository's files, so what it runs is unknown",
                "commit it, or if the job puts it there, add an exception to [pins]",
            )


def needs_its_tag(action: Action) -> bool:
    """Tell whether an action stops working once it is pinned to a commit."""
    return action.repository.lower() == _SLSA_GENERATOR


def apply_exceptions(
    verdict: PinVerdict, exceptions: Exceptions, file: str, reference: Reference | None = None
) -> PinVerdict:
    """Return `ignored` if an exception covers the reference or, with none, the whole file."""
    if verdict.status in (Status.PASS, Status.IGNORED):
        return verdict
    for exception in exceptions:
        if exception.file and not _covers_file(exception.file, file):
            continue
        if not exception.uses or (reference and _covers_reference(exception.uses, reference)):
            return PinVerdict(Status.IGNORED, f"excepted in [pins]: {exception.reason}")
    return verdict


def _judge_action(action: Action) -> PinVerdict:
    if action.is_pinned:
        return _PINNED_TO_COMMIT
    if not needs_its_tag(action):
        return PinVerdict(Status.FAIL, "not pinned to a full commit SHA", "run `relkit pin`")
    if re.fullmatch(r"v[0-9]+\.[0-9]+\.[0-9]+", action.ref):
        return PinVerdict(Status.IGNORED, "the SLSA generator works only at a vX.Y.Z tag")
    return PinVerdict(Status.FAIL, "not pinned", "the SLSA generator works only at a vX.Y.Z tag, so name one")


def _covers_file(pattern: str, file: str) -> bool:
    pattern = pattern.removeprefix("./").rstrip("/")
    return _matches(pattern, file) or _matches(f"{pattern}/*", file)


def _covers_reference(pattern: str, reference: Reference) -> bool:
    return any(_matches(pattern.lower(), spelling.lower()) for spelling in _spellings(reference))


def _spellings(reference: Reference) -> list[str]:
    """List the ways in which an exception can name a reference."""
    match reference.target:
        case Action(repository):
            return [reference.text, reference.text.partition("@")[0], repository]
        case ContainerImage(name):
            bare = [reference.text.removeprefix(DOCKER), name]
            with_scheme = [DOCKER + text for text in bare]
            # acme/tool on Docker Hub need not belong to whoever has acme/tool on GitHub.
            if re.match(r"[\w-]+/", name):
                return with_scheme
            return with_scheme + bare
    return [reference.text]


def _matches(pattern: str, text: str) -> bool:
    return fnmatchcase(text, pattern.replace("[", "[[]"))
