"""Finds the references of a workflow or an action where the runner reads them, and their comments."""

import posixpath
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import yaml

from relkit.pins.parse.matrix import Matrix
from relkit.pins.parse.references import (
    FROM_EXPRESSION,
    LENGTH_LIMIT,
    REFERENCE_LIMIT,
    Action,
    LocalCall,
    Reference,
    ReferenceTarget,
    parse_action_image,
    parse_image,
    parse_uses,
)
from relkit.system.errors import InputError
from relkit.system.yaml_tree import (
    COMPUTED_KEY,
    Node,
    Scalar,
    children,
    parse_yaml,
    place_of,
    scalars,
    values,
)

CHECKOUT_LIMIT = 100

_NULLS = ("", "~", "null", "Null", "NULL")
# Not `str.strip`'s own set: a branch's name may end in a space from outside ASCII.
_BLANKS = " \t\r\n"

# The inputs of actions/checkout that give the files of the run itself, without their spaces.
_OWN_SOURCE = {"", "${{github.repository}}", "${{github.sha}}", "${{github.ref}}", "${{github.ref_name}}"}
_PULL_REQUEST_SOURCE = {
    "${{github.head_ref}}",
    "${{github.event.pull_request.head.sha}}",
    "${{github.event.pull_request.head.sha||github.sha}}",
    "${{github.event.pull_request.head.ref}}",
    "${{github.event.pull_request.head.repo.full_name}}",
}
_WORKSPACE_PREFIX = re.compile(r"\$\{\{\s*github\.workspace\s*\}\}", re.IGNORECASE)

# The second part skips what Renovate, pin-github-action and ratchet write before a version.
_COMMENT = re.compile(r"[ \t]*#[ \t]*(?:tag=|pin ?@|ratchet:[^@\s]*@)?(?P<word>[^\s#,;]+)")
_BLOCK_HEADER = re.compile(r"[|>][-+0-9]*")

_parse_job_uses = partial(parse_uses, is_workflow=True)
_parse_step_uses = partial(parse_uses, is_workflow=False)


class _ShapeError(Exception):
    """A node is not what the runner expects. The message goes after the file's name."""

    def __init__(self, node: Node, problem: str) -> None:
        if first := next(scalars(node), None):
            super().__init__(f", line {place_of(first).line}: {problem}")
        else:
            super().__init__(f": {problem}")


@dataclass(frozen=True)
class _CheckoutStep:
    step: Node
    line: int


def find_references(text: str, source: str) -> list[Reference]:
    """List a file's references in its order, and once each, however many aliases repeat them."""
    documents = parse_yaml(text, source)
    if not any(values(document, "jobs") or values(document, "runs") for document in documents):
        raise InputError(f"{source} has neither `jobs` nor `runs`, so it is no workflow or action")
    found: dict[tuple[int, str, ReferenceTarget], Reference] = {}
    try:
        for count, reference in enumerate(_in_documents(documents)):
            if count == REFERENCE_LIMIT:
                raise InputError(f"{source} holds more than the limit of {REFERENCE_LIMIT:,} references")
            key = (reference.place.start, reference.text, reference.target)
            if key not in found or not reference.editable:
                found[key] = reference
    except _ShapeError as error:
        raise InputError(f"{source}{error}") from error
    return sorted(found.values(), key=lambda reference: reference.place.start)


def _in_documents(documents: list[Node]) -> Iterator[Reference]:
    for document in documents:
        own_sources = _own_sources(document)
        for jobs in values(document, "jobs"):
            for job in children(_require_mapping(jobs, "`jobs`")):
                yield from _under(_require_mapping(job, "a job"), "uses", _parse_job_uses)
                yield from _in_steps(job, own_sources)
                if values(job, "container") or values(job, "services"):
                    yield from _in_containers(job)
        for runs in values(document, "runs"):
            yield from _in_steps(_require_mapping(runs, "`runs`"), own_sources)
            yield from _under(runs, "image", parse_action_image)


def _in_steps(owner: Node, own_sources: set[str]) -> Iterator[Reference]:
    checkouts: list[_CheckoutStep] = []
    for step in _steps_in_order(owner):
        for reference in _under(step, "uses", _parse_step_uses):
            target = reference.target
            if isinstance(target, LocalCall) and target.in_workspace:
                yield replace(reference, target=_after_checkouts(target, checkouts, own_sources))
                continue
            if isinstance(target, Action) and target.repository.lower() == "actions/checkout":
                checkouts.append(_CheckoutStep(step, reference.place.line))
            yield reference


def _steps_in_order(owner: Node) -> Iterator[Node]:
    """Yield the steps, and those of `parallel` groups, which aliases can nest too deep for recursion."""
    pending = _listed_steps(owner, "steps")[::-1]
    while pending:
        step = _require_mapping(pending.pop(), "a step")
        yield step
        if values(step, "parallel"):
            pending.extend(reversed(_listed_steps(step, "parallel")))


def _listed_steps(owner: Node, key: str) -> list[Node]:
    found: list[Node] = []
    for steps in values(owner, key):
        if not isinstance(steps, list):
            raise _ShapeError(steps, "steps should be a list")
        found += steps
    return found


def _own_sources(document: Node) -> set[str]:
    """Return the inputs of actions/checkout that give the files which are being checked.

    A pull request's head counts, except where the workflow comes from the base and the head is a stranger's.
    """
    for triggers in values(document, "on"):
        if isinstance(triggers, dict):
            events = list(triggers)
        else:
            events = [event.value for event in scalars(triggers)]
        if "pull_request_target" in events:
            return _OWN_SOURCE
    return _OWN_SOURCE | _PULL_REQUEST_SOURCE


def _after_checkouts(call: LocalCall, checkouts: list[_CheckoutStep], own_sources: set[str]) -> LocalCall:
    """Return what a step's `./path` means once the earlier steps have checked things out."""
    if len(checkouts) > CHECKOUT_LIMIT:
        raise _ShapeError(checkouts[-1].step, f"a job has more than the limit of {CHECKOUT_LIMIT} checkouts")
    meaning = call
    for checkout in checkouts:
        folder = posixpath.normpath(_WORKSPACE_PREFIX.sub(".", _step_input(checkout.step, "path")))
        sources = {"".join(_step_input(checkout.step, key).lower().split()) for key in ("repository", "ref")}
        if not sources <= own_sources:
            if _may_hold(folder, call.path):
                meaning = replace(call, replaced_on_line=checkout.line)
        elif meaning.replaced_on_line and values(checkout.step, "if"):
            continue  # It may be skipped, and then brings nothing back.
        elif folder == ".":
            meaning = call
        elif f"{call.path}/".startswith(f"{folder}/"):
            meaning = replace(call, path=posixpath.normpath(f".{call.path.removeprefix(folder)}"))
    return meaning


def _may_hold(folder: str, path: str) -> bool:
    """Tell whether a checkout into `folder` may replace the files at `path`."""
    known_start, expression, _ = folder.lower().partition("${{")
    if expression:
        return path.lower().startswith(known_start)
    is_unknown = posixpath.isabs(folder) or folder.startswith("..")
    return folder == "." or is_unknown or f"{path.lower()}/".startswith(f"{known_start}/")


def _step_input(step: Node, name: str) -> str:
    """Return a step's input as text. One that is not written out once reads as an expression."""
    given: list[Node] = []
    for inputs in values(step, "with"):
        if not isinstance(inputs, dict) or COMPUTED_KEY in inputs:
            return COMPUTED_KEY
        given += values(inputs, name)
    if not given:
        return ""
    if len(given) > 1 or not isinstance(given[0], Scalar) or len(given[0].value) > LENGTH_LIMIT:
        return COMPUTED_KEY
    return str(given[0].value).strip().replace("\\", "/")


def _in_containers(job: Node) -> Iterator[Reference]:
    matrix = Matrix(job)
    for container in values(job, "container"):
        yield from _in_container(container, matrix)
    for services in values(job, "services"):
        if not isinstance(services, Scalar):
            for service in children(services):
                yield from _in_container(service, matrix)
        elif services.value not in _NULLS:
            yield _reference(services, lambda _text: FROM_EXPRESSION)


def _in_container(container: Node, matrix: Matrix) -> Iterator[Reference]:
    for written in _images(container):
        if written.target != FROM_EXPRESSION:
            yield written
        elif whole_values := matrix.whole_values(written.text):
            editable = matrix.is_sole_use(written.text)
            for value in whole_values:
                yield from (replace(image, editable=editable) for image in _images(value))
        elif texts := matrix.expansions(written.text):
            yield from (Reference(text, parse_image(text), written.place, editable=False) for text in texts)
        else:
            yield written


def _images(container: Node) -> list[Reference]:
    """List the images of a container, which is an image or a mapping with one. An empty one is none."""
    if isinstance(container, Scalar):
        found = [_reference(container, parse_image)]
    else:
        found = _under(_require_mapping(container, "a container"), "image", parse_image)
    return [reference for reference in found if reference.text not in _NULLS]


def _under(node: Node, key: str, parse: Callable[[str], ReferenceTarget]) -> list[Reference]:
    found = []
    for value in values(node, key):
        if not isinstance(value, Scalar):
            raise _ShapeError(value, f"`{key}` should be text")
        found.append(_reference(value, parse))
    return found


def _reference(scalar: Scalar, parse: Callable[[str], ReferenceTarget]) -> Reference:
    text = scalar.value.strip(_BLANKS)
    return Reference(text[:LENGTH_LIMIT], parse(text), place_of(scalar))


def _require_mapping(node: Node, what: str) -> Node:
    if not isinstance(node, dict) or COMPUTED_KEY in node:
        raise _ShapeError(node, f"{what} should be a mapping whose keys are written out")
    return node


def comment_places(text: str, references: Sequence[Reference]) -> dict[Reference, int]:
    """Return for each action the offset at which the YAML of its line ends, and a comment can start.

    An action has none if it shares its line with another, or if a value runs on from there to the next line.
    """
    actions_by_end = {
        reference.place.end: reference for reference in references if isinstance(reference.target, Action)
    }
    if not actions_by_end:
        return {}
    line_of: dict[Reference, int] = {}
    end_of_line: dict[int, int] = {}
    for token in _written_tokens(text):
        start, end = token.start_mark, token.end_mark
        is_scalar = isinstance(token, yaml.ScalarToken)
        if is_scalar and (header := _BLOCK_HEADER.match(text, start.index)):
            line = start.line
            end_of_line[line] = header.end()
        else:
            end_of_line.pop(start.line, None)
            line = end.line
            end_of_line[line] = end.index
        if is_scalar and end.index in actions_by_end:
            line_of[actions_by_end[end.index]] = line
    actions_on_line = Counter(line_of.values())
    return {
        action: end_of_line[line]
        for action, line in line_of.items()
        if actions_on_line[line] == 1 and line in end_of_line
    }


def first_words(text: str, references: Sequence[Reference]) -> dict[Reference, str]:
    """Return the first word of each action's comment, which is where its version stands."""
    words = {}
    for action, place in comment_places(text, references).items():
        if match := _COMMENT.match(text, place):
            words[action] = match["word"].rstrip(".:")
    return words


def _written_tokens(text: str) -> Iterator[Any]:
    tokens = yaml.scan(text, yaml.CBaseLoader)
    return (token for token in tokens if token.end_mark.index > token.start_mark.index)
