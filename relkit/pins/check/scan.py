"""Reads files of one tree, with the local actions, workflows and Dockerfiles that they lead to."""

import posixpath
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from relkit.git.tree import Tree
from relkit.model.report import Result, Status
from relkit.pins.check.judge import Exceptions, PinVerdict, apply_exceptions, judge
from relkit.pins.parse.dockerfile import DOCKERFILE_LIMIT, find_images
from relkit.pins.parse.references import (
    WORKFLOWS,
    Dockerfile,
    LocalCall,
    Reference,
    RunnerFile,
    find_called_file,
    find_dockerfile,
    is_action_file,
)
from relkit.pins.parse.workflow import find_references
from relkit.system.errors import IncompleteError, InputError
from relkit.system.yaml_tree import SIZE_LIMIT, yaml_text

_SELF_CONTAINED = PinVerdict(Status.PASS, "names no action, workflow or image from elsewhere")


@dataclass(frozen=True)
class ParsedFile:
    """A file's bytes, its text, and the references in that text."""

    data: bytes
    text: str
    references: list[Reference]


@dataclass(frozen=True)
class ScannedFile:
    """A file with the offline verdict on each of its references, exceptions applied."""

    file: RunnerFile
    parsed: ParsedFile
    verdicts: list[tuple[Reference, PinVerdict]] = field(default_factory=list)
    whole_verdict: PinVerdict = _SELF_CONTAINED
    """Counts where there are no others: the file names nothing, or could not be read."""

    def results(self, prefix: str) -> list[Result]:
        """Return the report's rows, of which there is always one."""
        name = prefix + self.file.name
        if not self.verdicts:
            return [self.whole_verdict.as_result(name)]
        return [verdict.as_result(name, reference) for reference, verdict in self.verdicts]


def parse_file(tree: Tree, file: RunnerFile) -> ParsedFile:
    """Read a file and find its references. Raises InputError or IncompleteError if that fails."""
    data = tree.read(file.name, DOCKERFILE_LIMIT if file.is_dockerfile else SIZE_LIMIT)
    text = yaml_text(data, file.name)
    if file.is_dockerfile:
        return ParsedFile(data, text, find_images(text, file.name))
    return ParsedFile(data, text, find_references(text, file.name))


def scan(
    tree: Tree, files: Iterable[RunnerFile], exceptions: Exceptions, *, follows_calls: bool
) -> Iterator[ScannedFile]:
    """Yield the files and then those that they lead to, each once.

    Without `follows_calls`, local calls are left out. An action's Dockerfile is a part of it, and never is.
    """
    pending = deque(files)
    seen = set(pending)
    while pending:
        file = pending.popleft()
        try:
            parsed = parse_file(tree, file)
        except (InputError, IncompleteError) as error:
            unread = apply_exceptions(PinVerdict(Status.UNCHECKED, str(error)), exceptions, file.name)
            yield ScannedFile(file, ParsedFile(b"", "", []), whole_verdict=unread)
            continue
        verdicts = []
        for reference in parsed.references:
            if isinstance(reference.target, LocalCall) and not follows_calls:
                continue
            called = _find_local_file(tree, file.name, reference)
            if called is None:
                verdict = apply_exceptions(judge(reference), exceptions, file.name, reference)
            else:
                verdict = PinVerdict(Status.PASS, f"local; {called.name} has results of its own")
                if called not in seen:
                    seen.add(called)
                    pending.append(called)
            verdicts.append((reference, verdict))
        yield ScannedFile(file, parsed, verdicts)


def _find_local_file(tree: Tree, caller: str, reference: Reference) -> RunnerFile | None:
    """Return the file of this tree that a reference leads to, if it leads to one."""
    target = reference.target
    if isinstance(target, Dockerfile):
        return find_dockerfile(tree.names, caller, target)
    if not isinstance(target, LocalCall) or target.replaced_on_line:
        return None
    path = target.path
    # Workflows below the top, as in a template, belong to the folder that holds their .github.
    top, is_nested, _ = caller.rpartition(f"/{WORKFLOWS}/")
    if is_nested and not is_action_file(caller):
        path = posixpath.join(top, path)
    return find_called_file(tree.names, path, is_workflow=target.is_workflow)
