"""Finds the references of a workflow or an action, in the places where the runner reads them."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

from relkit.pins.matrix import Matrix
from relkit.pins.references import (
    BLANKS,
    FROM_EXPRESSION,
    LENGTH_LIMIT,
    Reference,
    Target,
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

REFERENCE_LIMIT = 20_000

_NULLS = ("", "~", "null", "Null", "NULL")


class _ShapeError(Exception):
    def __init__(self, node: Node, problem: str) -> None:
        first = next(scalars(node), None)
        super().__init__(f", line {place_of(first).line}: {problem}" if first else f": {problem}")


def find_references(text: str, source: str) -> list[Reference]:
    """In the order of the file, and once each, however many aliases repeat them."""
    documents = parse_yaml(text, source)
    if not any(values(document, "jobs") or values(document, "runs") for document in documents):
        raise InputError(f"{source} has neither `jobs` nor `runs`, so it is no workflow or action")
    found: dict[tuple[int, str, Target], Reference] = {}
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
        for jobs in values(document, "jobs"):
            for job in children(_mapping(jobs, "`jobs`")):
                yield from _in_job(_mapping(job, "a job"))
        for runs in values(document, "runs"):
            yield from _in_steps(_mapping(runs, "`runs`"))
            yield from _under(runs, "image", parse_action_image)


def _in_job(job: Node) -> Iterator[Reference]:
    yield from _under(job, "uses", partial(parse_uses, is_workflow=True))
    yield from _in_steps(job)
    matrix = Matrix(job)
    for container in values(job, "container"):
        yield from _in_container(container, matrix)
    for services in values(job, "services"):
        if not isinstance(services, Scalar):
            for service in children(services):
                yield from _in_container(service, matrix)
        elif services.value not in _NULLS:
            yield _reference(services, lambda _text: FROM_EXPRESSION)


def _in_steps(owner: Node) -> Iterator[Reference]:
    pending = list(values(owner, "steps"))
    while pending:
        steps = pending.pop()
        if not isinstance(steps, list):
            raise _ShapeError(steps, "steps should be a list")
        for step in steps:
            yield from _under(_mapping(step, "a step"), "uses", _parse_step)
            pending.extend(values(step, "parallel"))


def _parse_step(text: str) -> Target:
    return parse_uses(text, is_workflow=False)


def _in_container(container: Node, matrix: Matrix) -> Iterator[Reference]:
    for written in _images(container):
        whole = matrix.whole_values(written.text) if written.target == FROM_EXPRESSION else None
        if whole:
            editable = matrix.is_sole_use(written.text)
            yield from (replace(image, editable=editable) for value in whole for image in _images(value))
        elif written.target == FROM_EXPRESSION and (texts := matrix.expansions(written.text)):
            yield from (Reference(text, parse_image(text), written.place, editable=False) for text in texts)
        else:
            yield written


def _images(container: Node) -> list[Reference]:
    """A container is an image or a mapping with one. An empty image means no container."""
    if isinstance(container, Scalar):
        found = [_reference(container, parse_image)]
    else:
        found = _under(_mapping(container, "a container"), "image", parse_image)
    return [reference for reference in found if reference.text not in _NULLS]


def _under(node: Node, key: str, parse: Callable[[str], Target]) -> list[Reference]:
    found = []
    for value in values(node, key):
        if not isinstance(value, Scalar):
            raise _ShapeError(value, f"`{key}` should be text")
        found.append(_reference(value, parse))
    return found


def _reference(scalar: Scalar, parse: Callable[[str], Target]) -> Reference:
    text = scalar.value.strip(BLANKS)
    return Reference(text[:LENGTH_LIMIT], parse(text), place_of(scalar))


def _mapping(node: Node, what: str) -> Node:
    if not isinstance(node, dict) or COMPUTED_KEY in node:
        raise _ShapeError(node, f"{what} should be a mapping whose keys are written out")
    return node
