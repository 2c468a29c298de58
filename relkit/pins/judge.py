"""The verdict on one reference, from its text and the exceptions alone."""

import re
from collections.abc import Sequence
from fnmatch import fnmatchcase
from typing import TYPE_CHECKING, NamedTuple, TypeAlias

from relkit.model.report import Status
from relkit.pins.references import DOCKER, Action, Dockerfile, Image, Local, Malformed, Reference, Unknown

if TYPE_CHECKING:
    from relkit.config.pins import PinException

Exceptions: TypeAlias = Sequence["PinException"]

CHECK = "pin"

_SLSA_GENERATOR = "slsa-framework/slsa-github-generator"


class Verdict(NamedTuple):
    status: Status
    finding: str
    fix: str = ""

    @property
    def detail(self) -> str:
        return f"{self.finding}; {self.fix}" if self.fix else self.finding


BUILT_FROM_DOCKERFILE = Verdict(
    Status.WARN, "built from a Dockerfile, whose base images relkit does not read"
)


def judge(reference: Reference) -> Verdict:
    """A local call is judged here as one whose file was not found."""
    match reference.target:
        case Action() as action:
            return _judge_action(action)
        case Image(digest=None) if reference.editable:
            return Verdict(Status.FAIL, "not pinned to a digest", "run `relkit pin`")
        case Image(digest=None):
            return Verdict(Status.FAIL, "not pinned to a digest", "add @sha256:DIGEST in the matrix")
        case Image():
            return Verdict(Status.PASS, "pinned to a digest")
        case Dockerfile():
            return BUILT_FROM_DOCKERFILE
        case Malformed(expected):
            return Verdict(Status.FAIL, "not pinned", f"write it as {expected}")
        case Unknown(why):
            return Verdict(Status.UNCHECKED, why, "write it out, or add an exception to [pins]")
        case Local():
            return Verdict(
                Status.UNCHECKED,
                "not among the repository's files, so what it runs is unknown",
                "commit it, or if the job checks it out there, add an exception to [pins]",
            )


def needs_its_tag(action: Action) -> bool:
    return action.repository.lower() == _SLSA_GENERATOR


def excuse(
    verdict: Verdict, exceptions: Exceptions, file: str, reference: Reference | None = None
) -> Verdict:
    """The verdict once the exceptions are applied. With no reference, it is about the whole file."""
    if verdict.status in (Status.PASS, Status.IGNORED):
        return verdict
    for exception in exceptions:
        in_file = not exception.file or _covers(exception.file.removeprefix("./").rstrip("/"), file)
        if in_file and (not exception.uses or (reference and _names(exception.uses, reference))):
            return Verdict(Status.IGNORED, f"excepted in [pins]: {exception.reason}")
    return verdict


def _judge_action(action: Action) -> Verdict:
    if action.is_pinned:
        return Verdict(Status.PASS, "pinned to a commit")
    if not needs_its_tag(action):
        return Verdict(Status.FAIL, "not pinned to a full commit SHA", "run `relkit pin`")
    if re.fullmatch(r"v[0-9]+\.[0-9]+\.[0-9]+", action.ref):
        return Verdict(Status.IGNORED, "the SLSA generator works only at a vX.Y.Z tag")
    return Verdict(Status.FAIL, "not pinned", "the SLSA generator works only at a vX.Y.Z tag, so name one")


def _covers(pattern: str, file: str) -> bool:
    return _matches(pattern, file) or _matches(f"{pattern}/*", file)


def _names(pattern: str, reference: Reference) -> bool:
    return any(_matches(pattern.lower(), spelling.lower()) for spelling in _spellings(reference))


def _spellings(reference: Reference) -> list[str]:
    match reference.target:
        case Action(repository):
            return [reference.text, reference.text.partition("@")[0], repository]
        case Image(name):
            bare = [reference.text.removeprefix(DOCKER), name]
            # acme/tool on Docker Hub need not belong to whoever has acme/tool on GitHub.
            like_an_action = re.match(r"[\w-]+/", name)
            return [DOCKER + text for text in bare] + ([] if like_an_action else bare)
    return [reference.text]


def _matches(pattern: str, text: str) -> bool:
    return fnmatchcase(text, pattern.replace("[", "[[]"))
